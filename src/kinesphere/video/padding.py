"""Detection of letterbox and pillarbox bars, whether of one color or a blurred copy of the content."""

import cv2
import numpy as np

from kinesphere.video.picture import Picture

_ANALYSIS_SIZE = 480  # pixels across the longer side
_MIN_BAR_FRACTION = 0.02  # of the frame, for each bar
_MAX_BAR_FRACTION = 0.42
_MIN_EDGE_CONTRAST = 6  # of 255
_MIN_EDGE_FRACTION = 0.55  # of the bar's length
_MAX_UNIFORM_DEVIATION = 3  # of 255
_MIN_UNIFORM_FRACTION = 0.9  # of the bars' pixels, which allows for a watermark
_MIN_BLURRED_EDGE_FRACTION = 0.7
_MIN_SHARPNESS_RATIO = 3.0  # of the content to blurred bars
_STANDARD_ASPECTS = np.array([9 / 16, 3 / 4, 4 / 5, 1, 4 / 3, 16 / 9, 2])
_ASPECT_TOLERANCE = 0.015
_MAX_SNAP_PIXELS = 2.0  # at the analysis size


def detect_content_size(image: Picture) -> tuple[float, float]:
    """Return the width and height of the centered content inside any bars, or else the image's size."""
    scale = min(1.0, _ANALYSIS_SIZE / max(image.size))
    column_count, row_count = (max(1, round(length * scale)) for length in image.size)
    rgb = image.resized(column_count, row_count)
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.int16)
    bar_width = _detect_side_bars(gray)
    bar_height = _detect_side_bars(gray[:, bar_width : column_count - bar_width].T)
    width = image.size[0] * (1 - 2 * bar_width / column_count)
    height = image.size[1] * (1 - 2 * bar_height / row_count)
    aspect = float(_STANDARD_ASPECTS[np.abs(_STANDARD_ASPECTS - width / height).argmin()])
    if bar_width and abs(aspect * height - width) * scale <= _MAX_SNAP_PIXELS:
        return aspect * height, height
    if bar_height and abs(width / aspect - height) * scale <= _MAX_SNAP_PIXELS:
        return width, width / aspect
    return width, height


def _detect_side_bars(gray: np.ndarray) -> int:
    """Return the width of each of two equal bars at the left and right, or 0. Each ends in a long straight edge."""
    row_count, column_count = gray.shape
    content_rows = gray[np.ptp(gray, axis=1) > 2 * _MAX_UNIFORM_DEVIATION]  # excludes a letterbox
    min_width = max(3, round(_MIN_BAR_FRACTION * column_count))
    widths = np.arange(min_width, int(_MAX_BAR_FRACTION * column_count))
    if len(content_rows) < row_count / 4 or not len(widths):
        return 0
    sides = np.stack([content_rows, content_rows[:, ::-1]])
    # Each difference spans three pixels, since scaling blurs the edge and the two bars may differ by a pixel.
    contrast = np.abs(sides[..., widths + 1] - sides[..., widths - 2])
    edge_fractions = (contrast > _MIN_EDGE_CONTRAST).mean(axis=1).min(axis=0)
    for index in np.flatnonzero(edge_fractions > _MIN_EDGE_FRACTION)[:1]:
        nearby_widths = widths[index : index + 4]
        step_sizes = np.abs(sides[..., nearby_widths] - sides[..., nearby_widths - 1]).mean(axis=(0, 1))
        width = int(nearby_widths[step_sizes.argmax()])
        bars = sides[..., : width - 1]
        content = content_rows[:, width + 1 : -width - 1]
        is_standard = np.abs((column_count - 2 * width) / row_count / _STANDARD_ASPECTS - 1).min() < _ASPECT_TOLERANCE
        has_clear_edge = edge_fractions[index : index + 4].max() > _MIN_BLURRED_EDGE_FRACTION
        if _is_uniform(bars) or (is_standard and has_clear_edge and _is_blurred(bars, content)):
            return width
    return 0


def _is_uniform(bars: np.ndarray) -> bool:
    return bool((np.abs(bars - np.median(bars)) <= _MAX_UNIFORM_DEVIATION).mean() > _MIN_UNIFORM_FRACTION)


def _is_blurred(bars: np.ndarray, content: np.ndarray) -> bool:
    bar_sharpness, content_sharpness = (
        np.percentile(np.abs(np.diff(part, 2, axis=-2)), 98) for part in (bars, content)
    )
    return bool(content_sharpness > _MIN_SHARPNESS_RATIO * max(bar_sharpness, 1))
