"""The fisheye lens of Kannala and Brandt (2006), which OpenCV and Kalibr also use."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.lenses.plane import (
    Pair,
    evaluate_polynomial,
    interpolate_table,
    mask_invalid,
    pixels_to_plane,
    plane_to_pixels,
    stack_components,
    trim_to_increasing,
)

Circle = tuple[float, float, float]
"""An image circle in pixels: u and v of its center, and its radius."""

ANGLE_TOLERANCE = 1e-6  # radians: keeps a pixel on the image circle valid despite rounding


def validate_fisheye_fov(degrees: float) -> None:
    if not 0 < degrees <= 360:
        raise KinesphereError(f"Invalid fov for a fisheye lens: expected 0 < fov <= 360 degrees, got {degrees:g}.")


@dataclass(frozen=True)
class Fisheye:
    """A ray θ off the axis lands θ(1 + k1 θ² + k2 θ⁴ + ...) focal lengths from the center.

    With no `distortion` the lens is equidistant. It covers up to `max_angle` radians off the axis, which may
    be more than a right angle, or up to where the polynomial stops increasing.
    """

    name: ClassVar[str] = "fisheye"
    size: tuple[int, int]
    focal: Pair
    center: Pair
    distortion: tuple[float, ...] = ()
    max_angle: float = math.pi

    @classmethod
    def from_fov(cls, size: tuple[int, int], degrees: float, circle: Circle | None = None) -> Self:
        """Return an equidistant lens spanning `degrees` across `circle`, by default the largest that fits."""
        validate_fisheye_fov(degrees)
        u, v, radius = circle or (size[0] / 2, size[1] / 2, min(size) / 2)
        max_angle = math.radians(degrees) / 2
        return cls(size, (radius / max_angle, radius / max_angle), (u, v), max_angle=max_angle)

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        x, y = pixels_to_plane(uv, self.focal, self.center)
        radius = np.maximum(np.sqrt(x * x + y * y), 1e-12)
        if any(self.distortion):
            angles, radii = self._radius_table
            angle = interpolate_table(radius, radii, angles)
        else:
            angle = mask_invalid(radius <= self.max_angle + ANGLE_TOLERANCE, radius)
        gain = np.sin(angle) / radius
        return stack_components(x * gain, y * gain, np.cos(angle))

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        x, y, z = rays[..., 0], rays[..., 1], rays[..., 2]
        axis_distance = np.sqrt(x * x + y * y)
        angle = np.arctan2(axis_distance, z)
        limit = float(self._radius_table[0][-1]) if any(self.distortion) else self.max_angle
        radius = mask_invalid((angle <= limit + ANGLE_TOLERANCE) & ((axis_distance > 0) | (z > 0)), angle)
        if any(self.distortion):
            radius = self._angle_to_radius(radius)
        gain = radius / np.maximum(axis_distance, 1e-20)
        return plane_to_pixels(x * gain, y * gain, self.focal, self.center)

    def _angle_to_radius(self, angle: np.ndarray) -> np.ndarray:
        return angle * evaluate_polynomial((1.0, *self.distortion), angle * angle)

    @cached_property
    def _radius_table(self) -> tuple[np.ndarray, np.ndarray]:
        angles = np.linspace(0, self.max_angle, 4096)
        return trim_to_increasing(angles, self._angle_to_radius(angles))
