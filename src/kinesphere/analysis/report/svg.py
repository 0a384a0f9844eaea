"""A plot as inline SVG. page.css holds its colors."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import numpy as np

from kinesphere.analysis.report.report import Curve, Intervals, Plot

_NARROW_SIZE = (350, 230)
_WIDE_SIZE = (1080, 250)
_LEFT_MARGIN = 52
_RIGHT_MARGIN = 14
_TOP_MARGIN = 8
_BOTTOM_MARGIN = 40
_PIXELS_PER_X_TICK = 60
_Y_TICK_COUNT = 6
_Y_PADDING_FRACTION = 0.05
_SERIES_CLASS_COUNT = 6
_MAX_POINT_COUNT = 4000


@dataclass(frozen=True)
class _Axis:
    """Maps values from `low` to `high` onto pixels from `start` to `stop`."""

    low: float
    high: float
    start: float
    stop: float

    def to_pixels(self, values: np.ndarray) -> np.ndarray:
        return self.start + (values - self.low) / (self.high - self.low) * (self.stop - self.start)

    def iter_ticks(self, max_count: int) -> Iterator[tuple[float, str]]:
        """Yield the pixel and the label of each multiple of 1, 2 or 5 times a power of ten."""
        min_step = (self.high - self.low) / max_count
        steps = 10 ** np.floor(np.log10(min_step)) * np.array([1, 2, 5, 10])
        step = steps[steps >= min_step * (1 - 1e-9)][0]
        values = np.arange(np.ceil(self.low / step), np.floor(self.high / step + 1e-9) + 1) * step
        return zip(self.to_pixels(values).tolist(), (f"{value:z.8g}" for value in values), strict=True)


def render_plot(plot: Plot) -> str:
    """Return a `<figure>` with the title, the chart and the legend."""
    width, height = _WIDE_SIZE if plot.is_wide else _NARROW_SIZE
    x_values = [curve.x for curve in plot.curves]
    x_values += [bounds for intervals in plot.intervals for bounds in (intervals.starts, intervals.ends)]
    y_values = [bound for curve in plot.curves for bound in (curve.y, *_compute_band(curve))]
    x_axis = _Axis(*_compute_range(x_values, 0), _LEFT_MARGIN, width - _RIGHT_MARGIN)
    y_axis = _Axis(*_compute_range(y_values, _Y_PADDING_FRACTION), height - _BOTTOM_MARGIN, _TOP_MARGIN)

    shapes = [_render_axes(plot, x_axis, y_axis, width // _PIXELS_PER_X_TICK)]
    legend = []
    for index, intervals in enumerate(plot.intervals):
        color_class = _get_color_class(intervals.side, index)
        shapes.append(_render_intervals(intervals, color_class, x_axis, y_axis))
        legend.append(f'<span><i class="interval {color_class}"></i>{escape(intervals.label)}</span>')
    for index, curve in enumerate(plot.curves):
        classes = _get_color_class(curve.side, index) + " inferred" * curve.is_inferred
        shapes.append(_render_curve(curve, classes, x_axis, y_axis))
        legend.append(f'<span><i class="line {classes}"></i>{escape(curve.label)}</span>')
    return (
        f'<figure class="{"wide" if plot.is_wide else "narrow"}"><figcaption>{escape(plot.title)}</figcaption>'
        f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(plot.title)}">{"".join(shapes)}</svg>'
        f'<div class="legend">{"".join(legend)}</div></figure>'
    )


def _get_color_class(side: str, index: int) -> str:
    return escape(side) or f"series{index % _SERIES_CLASS_COUNT}"


def _compute_band(curve: Curve) -> tuple[np.ndarray, ...]:
    return () if curve.spread is None else (curve.y - curve.spread, curve.y + curve.spread)


def _compute_range(arrays: list[np.ndarray], padding_fraction: float) -> tuple[float, float]:
    values = np.concatenate([np.empty(0), *arrays])
    values = values[np.isfinite(values)]
    if not len(values):
        return 0, 1
    padding = np.ptp(values) * padding_fraction if np.ptp(values) > 1e-9 else 1
    return values.min() - padding, values.max() + padding


def _render_axes(plot: Plot, x_axis: _Axis, y_axis: _Axis, x_tick_count: int) -> str:
    elements = []
    for x, label in x_axis.iter_ticks(x_tick_count):
        elements.append(f'<path class="grid" d="M{x:.1f} {y_axis.start}V{y_axis.stop}"/>')
        elements.append(f'<text x="{x:.1f}" y="{y_axis.start + 16}">{label}</text>')
    for y, label in y_axis.iter_ticks(_Y_TICK_COUNT):
        elements.append(f'<path class="grid" d="M{x_axis.start} {y:.1f}H{x_axis.stop}"/>')
        elements.append(f'<text class="y-tick" x="{x_axis.start - 6}" y="{y + 4:.1f}">{label}</text>')
    center_x = (x_axis.start + x_axis.stop) / 2
    center_y = (y_axis.start + y_axis.stop) / 2
    elements.append(f'<text x="{center_x}" y="{y_axis.start + 34}">{escape(plot.x_label)}</text>')
    elements.append(f'<text transform="translate(12 {center_y}) rotate(-90)">{escape(plot.y_label)}</text>')
    return "".join(elements)


def _render_intervals(intervals: Intervals, color_class: str, x_axis: _Axis, y_axis: _Axis) -> str:
    """Shade the full height, or for a side its half of it: the upper half for the left."""
    middle = (y_axis.start + y_axis.stop) / 2
    top = middle if intervals.side == "right" else y_axis.stop
    bottom = middle if intervals.side == "left" else y_axis.start
    bounds = x_axis.to_pixels(np.column_stack([intervals.starts, intervals.ends]))
    bounds = bounds[np.isfinite(bounds).all(1)].tolist()
    path = "".join(f"M{start:.1f} {top}H{max(end, start + 1):.1f}V{bottom}H{start:.1f}Z" for start, end in bounds)
    return f'<path class="interval {color_class}" d="{path}"/>'


def _render_curve(curve: Curve, classes: str, x_axis: _Axis, y_axis: _Axis) -> str:
    indices = _decimate(curve.y)
    x = x_axis.to_pixels(curve.x[indices])
    elements = []
    if band := _compute_band(curve):
        lower, upper = (y_axis.to_pixels(bound[indices]) for bound in band)
        path = "".join(
            _format_polyline(np.append(x[run], x[run][::-1]), np.append(lower[run], upper[run][::-1])) + "Z"
            for run in _split_finite_runs(lower)
        )
        elements.append(f'<path class="band {classes}" d="{path}"/>')
    y = y_axis.to_pixels(curve.y[indices])
    path = "".join(_format_polyline(x[run], y[run]) for run in _split_finite_runs(x + y))
    return "".join([*elements, f'<path class="line {classes}" d="{path}"/>'])


def _decimate(values: np.ndarray) -> np.ndarray:
    """Return the indices to draw: of a long curve, each bin's minimum, maximum and first NaN."""
    if len(values) <= _MAX_POINT_COUNT:
        return np.arange(len(values))
    bin_size = -(-2 * len(values) // _MAX_POINT_COUNT)
    bins = np.pad(values, (0, -len(values) % bin_size), "edge").reshape(-1, bin_size)
    is_missing = np.isnan(bins)
    offsets = [np.where(is_missing, np.inf, sign * bins).argmin(1) for sign in (1, -1)]
    indices = np.array([*offsets, np.where(is_missing.any(1), is_missing.argmax(1), offsets[0])])
    return np.unique((indices + bin_size * np.arange(len(bins))).clip(max=len(values) - 1))


def _split_finite_runs(values: np.ndarray) -> list[np.ndarray]:
    indices = np.flatnonzero(np.isfinite(values))
    return np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1) if len(indices) else []


def _format_polyline(x: np.ndarray, y: np.ndarray) -> str:
    """Return SVG path data. The zero-length segment at the end makes a single point visible."""
    return "M" + "L".join(map("{:.1f} {:.1f}".format, x.tolist(), y.tolist(), strict=True)) + "h0"
