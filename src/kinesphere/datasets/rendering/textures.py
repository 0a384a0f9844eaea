"""Procedural colors and textures. Colors are sRGB from 0 to 1, and textures are RGBA uint8.

An outfit is painted on a chart: a frontal projection of the T-pose, in metres from the neck.
"""

import colorsys
from functools import cache

import cv2
import numpy as np

CHART_SHOULDER_X = 0.18
CHART_WRIST_X = 0.70
CHART_HIP_Y = 0.55
CHART_ANKLE_Y = 1.38
_CHART_ORIGIN = np.array([-0.9, -0.25])
_CHART_SIZE = 1.8
_TRANSPARENT = (0, 0, 0, 0)
_SKIN_TONES = np.array(
    [(0.25, 0.15, 0.11), (0.45, 0.28, 0.2), (0.68, 0.47, 0.34), (0.83, 0.63, 0.51), (0.93, 0.78, 0.7)]
)
# The saturation and value ranges of dark, pale, gray, muted and vivid colors.
_COLOR_RANGES = (
    ((0, 0.5), (0.05, 0.22)),
    ((0, 0.15), (0.8, 0.97)),
    ((0, 0.1), (0.25, 0.75)),
    ((0.15, 0.6), (0.2, 0.8)),
    ((0.5, 0.95), (0.35, 0.95)),
)
_COLOR_PROBABILITIES = (0.2, 0.14, 0.1, 0.3, 0.19, 0.07)  # the last is that of a skin tone
# The chart x at which a sleeve ends: sleeveless, short, three-quarter and long.
_CUFF_RANGES = ((0.12, 0.2), (0.26, 0.4), (0.42, 0.6), (0.66, 0.71))
_CUFF_PROBABILITIES = (0.12, 0.33, 0.15, 0.4)


def chart_to_uv(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return ((np.stack([x, y], -1) - _CHART_ORIGIN) / _CHART_SIZE).clip(0.002, 0.998)


def color_to_rgba(color: np.ndarray) -> tuple[int, ...]:
    return (*(255 * color).clip(0, 255).astype(int).tolist(), 255)


def gray_to_rgba(values: np.ndarray) -> np.ndarray:
    return cv2.cvtColor((255 * values).clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGBA)


def sample_skin_tone(rng: np.random.Generator) -> np.ndarray:
    position = (len(_SKIN_TONES) - 1) * rng.beta(1.2, 0.9)
    tone = np.array([np.interp(position, range(len(_SKIN_TONES)), channel) for channel in _SKIN_TONES.T])
    return (tone * rng.normal(1, (0.025, 0.03, 0.05))).clip(0, 1)


def sample_color(rng: np.random.Generator) -> np.ndarray:
    """Sample a typical clothing color, or occasionally a skin tone."""
    category = rng.choice(len(_COLOR_PROBABILITIES), p=_COLOR_PROBABILITIES)
    if category == len(_COLOR_RANGES):
        return sample_skin_tone(rng)
    saturation, value = (rng.uniform(*limits) for limits in _COLOR_RANGES[category])
    return np.array(colorsys.hsv_to_rgb(rng.random(), saturation, value))


def sample_value_noise(rng: np.random.Generator, grid_size: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
    """Sample smooth float32 noise of about unit variance. `grid_size` and `size` are (columns, rows)."""
    return cv2.resize(rng.standard_normal(grid_size[::-1], np.float32), size, interpolation=cv2.INTER_CUBIC)


def sample_fabric(rng: np.random.Generator, size: int, plain_probability: float = 0.5) -> np.ndarray:
    """Sample (size, size, 4) plain, mottled, striped, checked, dotted or blotched fabric, 1.8 m across."""
    colors = np.array([sample_color(rng) for _ in range(3)])
    if rng.random() < 0.35:  # monochrome
        colors[1:] = colors[0] * rng.uniform(0.5, 1.4, (2, 1))
    is_plain = rng.random() < plain_probability
    pattern = "plain" if is_plain else rng.choice(["mottle", "stripe", "check", "dot", "blotch"])
    period = np.exp(rng.uniform(np.log(0.015), np.log(0.12)))
    phase = np.arange(size, dtype=np.float32) * np.float32(_CHART_SIZE / size / period) % 1
    stripes = (phase < rng.uniform(0.15, 0.6)).astype(np.uint8)
    match pattern:
        case "stripe":
            is_vertical = rng.random() < 0.4
            indices = np.tile(127 * stripes, (size, 1)) if is_vertical else np.tile(127 * stripes[:, None], size)
        case "check":
            indices = 127 * (stripes + stripes[:, None])
        case "dot":
            indices = 255 * stripes * stripes[:, None]
        case "blotch":
            noise = sample_value_noise(rng, (round(_CHART_SIZE / period),) * 2, (size, size))
            indices = 127 * (noise + 1.2).clip(0, 2).astype(np.uint8)
        case "mottle":
            noise = sample_value_noise(rng, (size // 4, size // 2), (size, size))
            indices = (25 * noise + 40).clip(0, 255).astype(np.uint8)
        case _:
            indices = np.zeros((size, size), np.uint8)
    gradient = np.transpose([np.interp(range(256), (0, 127, 255), channel) for channel in colors.T])
    palette = np.full((256, 4), 255, np.uint8)
    palette[:, :3] = 255 * gradient.clip(0, 1)
    return palette.view(np.uint32).take(indices).view(np.uint8).reshape(size, size, 4)


@cache
def generate_crease_texture(seed: int) -> np.ndarray:
    """Return a grayscale texture of fabric creases, with a mean of about 0.8."""
    rng = np.random.default_rng(seed)
    grid_size = int(rng.integers(12, 30)), int(rng.integers(30, 70))
    horizontal, vertical, selector, grain = (
        sample_value_noise(rng, size, (512, 512)) for size in (grid_size, grid_size[::-1], (20, 20), (200, 200))
    )
    creases = np.exp(-4 * abs(horizontal)) * selector.clip(0, 1) + np.exp(-4 * abs(vertical)) * (-selector).clip(0, 1)
    return gray_to_rgba(0.83 - rng.uniform(0.05, 0.4) * creases + 0.025 * horizontal + rng.uniform(0, 0.025) * grain)


def paint_outfit_chart(rng: np.random.Generator, fabric: np.ndarray, is_topless: bool = False) -> np.ndarray:
    """Return a top of `fabric` (size, size, 4) and trousers, transparent where the skin is bare."""
    chart = fabric.copy()

    def fill_polygon(points: np.ndarray, color: tuple[int, ...]) -> None:
        cv2.fillPoly(chart, [((points - _CHART_ORIGIN) * len(chart) / _CHART_SIZE).round().astype(np.int32)], color)

    def fill_symmetric(points: list[tuple[float, float]], color: tuple[int, ...]) -> None:
        for sign in (1, -1):
            fill_polygon(np.array(points) * (sign, 1), color)

    def fill_rectangles(x: tuple[float, float], y: tuple[float, float], color: tuple[int, ...]) -> None:
        fill_symmetric([(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])], color)

    def sample_rgba() -> tuple[int, ...]:
        return color_to_rgba(sample_color(rng))

    hem_y = rng.uniform(0.42, 0.6)
    if rng.random() < 0.22:  # contrasting sleeves or side panels
        top_x = rng.uniform(0.06, 0.2)
        bottom_x = rng.uniform(0.08, 0.25)
        fill_symmetric([(top_x, -0.2), (0.9, -0.2), (0.9, hem_y), (bottom_x, hem_y)], sample_rgba())
    if rng.random() < 0.3:  # a print
        center = rng.normal((0, 0.2), 0.04)
        for _ in range(rng.integers(1, 6)):
            fill_polygon(rng.normal(center, rng.uniform(0.01, 0.05), (5, 2)), sample_rgba())
    if rng.random() < 0.3:  # an open jacket
        depth = rng.uniform(0.15, 0.9)
        width = rng.uniform(0, 0.08)
        fill_symmetric([(0, -0.1), (rng.uniform(0.05, 0.11), -0.1), (width, depth), (0, depth)], sample_rgba())
    if rng.random() < 0.25:  # a zipper or a tie
        fill_rectangles((0, rng.uniform(0.002, 0.025)), (0, rng.uniform(0.15, hem_y)), sample_rgba())
    elif rng.random() < 0.3:  # buttons
        button_color = sample_rgba()
        for y in np.arange(0.08, hem_y, 0.08):
            fill_rectangles((0, 0.004), (y, y + 0.008), button_color)
    fill_rectangles((0, 0.9), (hem_y, 1.6), sample_rgba())
    cuff_x = rng.uniform(*_CUFF_RANGES[rng.choice(len(_CUFF_RANGES), p=_CUFF_PROBABILITIES)])
    if rng.random() < 0.25:  # contrasting cuffs
        fill_rectangles((cuff_x - rng.uniform(0.015, 0.06), cuff_x), (-0.2, 0.2), sample_rgba())
    fill_rectangles((cuff_x, 0.9), (-0.25, 0.2), _TRANSPARENT)
    trouser_hem_y = CHART_ANKLE_Y - 0.04 if rng.random() < 0.8 else rng.uniform(0.7, 1)
    fill_rectangles((0, 0.9), (trouser_hem_y, CHART_ANKLE_Y), _TRANSPARENT)
    fill_rectangles((0, 0.9), (CHART_ANKLE_Y, 1.6), sample_rgba())
    if rng.random() < 0.93:  # a round or V neckline; otherwise a turtleneck
        width = rng.triangular(0.07, 0.07, 0.12)
        depth = rng.triangular(0.03, 0.04, 0.16)
        exponent = rng.uniform(1, 3)
        neckline = [(width * fraction, depth * (1 - fraction**exponent)) for fraction in np.linspace(0, 1, 8)]
        fill_symmetric([*neckline, (width, -0.2), (0, -0.2)], _TRANSPARENT)
    if is_topless:
        fill_rectangles((0, 0.9), (-0.25, hem_y), _TRANSPARENT)
    return chart
