"""Scaramuzza's polynomial model, from the OCamCalib toolbox."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from kinesphere.lenses.plane import (
    Pair,
    evaluate_polynomial,
    interpolate_table,
    mask_invalid,
    normalize_components,
    stack_components,
    trim_to_increasing,
)


@dataclass(frozen=True)
class OCam:
    """The sensor point (x, y), ρ from the center, has the ray (x, y, depth(ρ)).

    `depth` is the toolbox's direct polynomial, negated because its z points backwards. `stretch`
    (2, 2) maps a sensor point to its offset from `center` in pixels. The toolbox's inverse
    polynomial is only a fit, so the direct one is inverted instead and round trips are exact.
    """

    name: ClassVar[str] = "ocam"
    size: tuple[int, int]
    center: Pair
    depth: tuple[float, ...]
    stretch: tuple[Pair, Pair] = ((1.0, 0.0), (0.0, 1.0))

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        (a, b), (c, d) = self.stretch
        du, dv = uv[..., 0] - self.center[0], uv[..., 1] - self.center[1]
        x, y = (d * du - b * dv) / (a * d - b * c), (a * dv - c * du) / (a * d - b * c)
        radius = np.sqrt(x * x + y * y)
        radius = mask_invalid(radius <= float(self._angle_table[0][-1]), radius)
        return normalize_components(x, y, evaluate_polynomial(self.depth, radius))

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        (a, b), (c, d) = self.stretch
        x, y, z = rays[..., 0], rays[..., 1], rays[..., 2]
        axis_distance = np.sqrt(x * x + y * y)
        radii, angles = self._angle_table
        radius = interpolate_table(np.arctan2(axis_distance, z), angles, radii)
        gain = mask_invalid((axis_distance > 0) | (z > 0), radius) / np.maximum(axis_distance, 1e-20)
        return stack_components(self.center[0] + (a * x + b * y) * gain, self.center[1] + (c * x + d * y) * gain)

    @cached_property
    def _angle_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Sensor radii out to an image's diagonal, and their angles off the axis."""
        scale = math.sqrt(abs(np.linalg.det(self.stretch)))
        radii = np.linspace(0, math.hypot(*self.size) / scale, 4096)
        return trim_to_increasing(radii, np.arctan2(radii, evaluate_polynomial(self.depth, radii)))
