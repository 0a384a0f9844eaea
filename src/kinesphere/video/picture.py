"""One frame's pixels, converted lazily.

Tracking samples a few small regions of some frames, so no whole frame is converted unless requested:
rotation, mirroring and pixel aspect apply to the coordinates, and color conversion to the sampled pixels.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from kinesphere.lenses.reoriented import Orientation
from kinesphere.video.color import ColorSpace

Eye = Literal["left", "right", "top", "bottom"]
"""The half of a stored stereo frame that holds the left eye's image."""

_PLANAR_YUV = re.compile(r"yuv[ja]?4\d\dp(\d+le)?")
_EDGE_TOLERANCE = 0.01  # pixels: keeps a pole or a seam in bounds despite rounding
_BORDER_INSET = 0.001  # pixels
_MAX_COORDINATE = 1e9
_THUMBNAIL_SIZE = 32
_MAX_STRETCH = 1.02  # a frame within this factor of the clip's aspect ratio is stretched, not padded


@dataclass(frozen=True)
class Layout:
    """How a stored frame is displayed.

    Attributes:
        size: Width and height of the displayed image.
        orientation: The rotation and mirroring.
        eye: The half that is shown, for a stereo frame.
        extent: Width and height of the centered part of the image that the frame fills, when a
            frame has another shape than the clip's first. The rest is black.
    """

    size: tuple[int, int]
    orientation: Orientation = Orientation()  # noqa: RUF009 (frozen)
    eye: Eye | None = None
    extent: tuple[float, float] | None = None

    def fit_frame(self, size: tuple[int, int]) -> Layout:
        """Return the layout that fits a frame whose own displayed size is `size`."""
        scales = self.size[0] / size[0], self.size[1] / size[1]
        if max(scales) < _MAX_STRETCH * min(scales):
            return self
        return Layout(self.size, self.orientation, self.eye, (size[0] * min(scales), size[1] * min(scales)))


class Picture:
    """A displayed image. It is immutable, and so thread-safe."""

    def __init__(self, pixels: av.VideoFrame | np.ndarray, layout: Layout) -> None:
        self._pixels = pixels
        self._layout = layout

    @classmethod
    def from_rgb(cls, rgb: np.ndarray) -> Self:
        """Wrap a (height, width, 3) uint8 array, which must not change afterwards."""
        if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8:
            raise ValueError(f"Expected a (height, width, 3) uint8 array, not {rgb.shape} {rgb.dtype}")
        return cls(np.ascontiguousarray(rgb), Layout((rgb.shape[1], rgb.shape[0])))

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as displayed."""
        return self._layout.size

    def sample(self, uv: np.ndarray, wrap: bool = False, repeat_border: bool = False) -> np.ndarray:
        """Return the colors (h, w, 3), uint8 RGB, at the displayed pixels `uv` (h, w, 2), interpolated.

        They are black where `uv` is NaN, and outside the image unless `repeat_border` is set. `wrap` joins the left
        and right edges, and u may then lie up to one width beyond either.
        """
        u, v = cv2.split(np.ascontiguousarray(uv, np.float32))
        width, height = self._layout.extent or self.size
        margin = _MAX_COORDINATE if repeat_border else _EDGE_TOLERANCE
        inside_mask = cv2.bitwise_and(
            _find_within(u, self.size[0] / 2, width * (1.5 if wrap else 0.5) + margin),
            _find_within(v, self.size[1] / 2, height / 2 + margin),
        )
        if cv2.countNonZero(inside_mask) == inside_mask.size:
            return self._sample_rgb(u, v, wrap)
        return cv2.copyTo(self._sample_rgb(cv2.copyTo(u, inside_mask), cv2.copyTo(v, inside_mask), wrap), inside_mask)

    def sample_luma(self, u: np.ndarray, v: np.ndarray, wrap: bool = False) -> np.ndarray:
        """Like `sample` for finite float32 (h, w) coordinates, but uint8 brightness with the borders repeated."""
        (values,) = self._sample_planes(self._planes[:1], u, v, wrap)
        if values.ndim == 3:
            return cv2.cvtColor(values, cv2.COLOR_RGB2GRAY)
        return values if values.dtype == np.uint8 else (values >> (self._color_space.bits - 8)).astype(np.uint8)

    def resized(self, width: int, height: int) -> np.ndarray:
        """Return the whole image as (height, width, 3) uint8 RGB, averaged over areas."""
        extent = self._layout.extent or self.size
        content_size = (
            max(1, round(width * extent[0] / self.size[0])),
            max(1, round(height * extent[1] / self.size[1])),
        )
        stored_size = self._layout.orientation.transform_size(content_size)
        rgb = self._to_rgb([self._orient_plane(_resize_plane(plane, *stored_size)) for plane in self._planes])
        if content_size == (width, height):
            return rgb
        left, top = (width - content_size[0]) // 2, (height - content_size[1]) // 2
        return np.pad(rgb, ((top, height - content_size[1] - top), (left, width - content_size[0] - left), (0, 0)))

    def thumbnail(self) -> np.ndarray:
        """Return (32, 32, 3) uint8 RGB. Each cell has the mean brightness of 16 pixels, and the color of 4."""
        size = _THUMBNAIL_SIZE
        sparse = (
            cv2.resize(plane, (factor * size, factor * size), interpolation=cv2.INTER_NEAREST)
            for plane, factor in zip(self._planes, (4, 2, 2), strict=False)
        )
        return self._to_rgb([self._orient_plane(_resize_plane(plane, size, size)) for plane in sparse])

    def rgb(self) -> np.ndarray:
        """Return the whole image as a new (height, width, 3) uint8 array."""
        return self.resized(*self.size)

    def _sample_rgb(self, u: np.ndarray, v: np.ndarray, wrap: bool) -> np.ndarray:
        return self._to_rgb(self._sample_planes(self._planes, u, v, wrap))

    def _sample_planes(self, planes: list[np.ndarray], u: np.ndarray, v: np.ndarray, wrap: bool) -> list[np.ndarray]:
        width, height = self._layout.extent or self.size
        orientation = self._layout.orientation
        border = cv2.BORDER_WRAP if wrap else cv2.BORDER_REPLICATE
        maps: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = {}
        for plane in planes:
            if plane.shape not in maps:
                columns, rows = orientation.transform_size((plane.shape[1], plane.shape[0]))
                scale_u = -columns / width if orientation.flip_u else columns / width
                scale_v = -rows / height if orientation.flip_v else rows / height
                x = cv2.addWeighted(u, scale_u, u, 0, (columns - 1 - self.size[0] * scale_u) / 2)
                y = cv2.addWeighted(v, scale_v, v, 0, (rows - 1 - self.size[1] * scale_v) / 2)
                # OpenCV is several times slower on a border, and would also join a panorama's top to its bottom.
                np.clip(y, 0, max(rows - 1 - _BORDER_INSET, 0), out=y)
                if not wrap:
                    np.clip(x, 0, max(columns - 1 - _BORDER_INSET, 0), out=x)
                maps[plane.shape] = (y, x) if orientation.transposed else (x, y)
        return [cv2.remap(plane, *maps[plane.shape], cv2.INTER_LINEAR, borderMode=border) for plane in planes]

    def _orient_plane(self, plane: np.ndarray) -> np.ndarray:
        orientation = self._layout.orientation
        if orientation.transposed:
            plane = cv2.transpose(plane)
        if orientation.flip_u:
            plane = cv2.flip(plane, 1)
        return cv2.flip(plane, 0) if orientation.flip_v else plane

    def _to_rgb(self, channels: list[np.ndarray]) -> np.ndarray:
        return channels[0] if len(channels) == 1 else self._color_space.to_rgb(cv2.merge(channels))

    @cached_property
    def _planes(self) -> list[np.ndarray]:
        """Views of the Y, U and V planes, or one RGB image, in the stored orientation."""
        frame = self._pixels
        if isinstance(frame, np.ndarray):
            return [frame]
        if _PLANAR_YUV.fullmatch(frame.format.name):
            dtype = np.dtype(np.uint8 if frame.format.components[0].bits <= 8 else "<u2")
            planes = [
                np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)[:, : plane.width]
                for plane in frame.planes[:3]
            ]
        else:  # GIFs, screen recordings and raw webcam video
            planes = [VideoReformatter().reformat(frame, format="rgb24", threads=1).to_ndarray()]
        if frame.interlaced_frame:  # the two fields have different capture times
            planes = [plane[::2] for plane in planes]
        return [_crop_to_eye(plane, self._layout.eye) for plane in planes]

    @cached_property
    def _color_space(self) -> ColorSpace:
        frame = self._pixels
        assert isinstance(frame, av.VideoFrame)
        return ColorSpace(
            bits=frame.format.components[0].bits,
            is_full_range=frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj"),
            matrix=int(frame.colorspace),
            transfer=int(frame.color_trc),
            primaries=int(frame.color_primaries),
            is_high_definition=max(frame.width, frame.height) >= 1280,
        )


def _find_within(values: np.ndarray, center: float, radius: float) -> np.ndarray:
    return cv2.inRange(values, (center - radius,), (center + radius,))  # type: ignore[call-overload]


def _crop_to_eye(plane: np.ndarray, eye: Eye | None) -> np.ndarray:
    if eye is None:
        return plane
    rows, columns = plane.shape[0] // 2, plane.shape[1] // 2
    halves = {
        "left": plane[:, :columns],
        "right": plane[:, -columns:],
        "top": plane[:rows],
        "bottom": plane[-rows:],
    }
    return halves[eye]


def _resize_plane(plane: np.ndarray, width: int, height: int) -> np.ndarray:
    # OpenCV averages areas some twenty times faster when the factor is exactly two.
    rows, columns = plane.shape[:2]
    while rows > 2 * height and columns > 2 * width and rows % 2 == columns % 2 == 0:
        rows, columns = rows // 2, columns // 2
        plane = cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)
    is_downscaling = columns > 1.5 * width or rows > 1.5 * height
    return cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA if is_downscaling else cv2.INTER_LINEAR)
