"""The unstitched image of a 360° camera: two fisheye circles side by side."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from kinesphere.lenses.fisheye import ANGLE_TOLERANCE, Circle, validate_fisheye_fov
from kinesphere.lenses.plane import Pair, mask_invalid, stack_components


@dataclass(frozen=True)
class DualFisheye:
    """Two equidistant lenses back to back: the left circle faces +z, the right -z.

    Each spans `fov` degrees across its circle. `roll_degrees` is the clockwise rotation of each
    circle's content from upright. Where the lenses overlap, a ray maps to the one with the nearer axis.
    """

    name: ClassVar[str] = "dual-fisheye"
    size: tuple[int, int]
    fov: float
    circles: tuple[Circle, Circle]
    roll_degrees: Pair = (0.0, 0.0)

    @classmethod
    def from_fov(
        cls,
        size: tuple[int, int],
        degrees: float,
        roll_degrees: Pair = (0.0, 0.0),
        circles: tuple[Circle, Circle] | None = None,
    ) -> Self:
        """By default each circle is the largest that fits in its half of the image."""
        validate_fisheye_fov(degrees)
        width, height = size
        radius = min(width / 4, height / 2)
        circles = circles or ((width / 4, height / 2, radius), (3 * width / 4, height / 2, radius))
        return cls(size, degrees, circles, roll_degrees)

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        is_left = uv[..., 0] < (self.circles[0][0] + self.circles[1][0]) / 2
        u, v, focal, cos, sin, z_sign = self._gather_circle_parameters(is_left, uv)
        du, dv = (uv[..., 0] - u) / focal, (uv[..., 1] - v) / focal
        angle = np.maximum(np.sqrt(du * du + dv * dv), 1e-12)
        angle = mask_invalid(angle <= self._max_angle + ANGLE_TOLERANCE, angle)
        gain = np.sin(angle) / angle
        x, y = (cos * du + sin * dv) * gain, (cos * dv - sin * du) * gain
        return stack_components(z_sign * x, y, z_sign * np.cos(angle))

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        u, v, focal, cos, sin, z_sign = self._gather_circle_parameters(rays[..., 2] >= 0, rays)
        x, y, z = z_sign * rays[..., 0], rays[..., 1], np.abs(rays[..., 2])
        axis_distance = np.sqrt(x * x + y * y)
        angle = np.arctan2(axis_distance, z)
        angle = mask_invalid((angle <= self._max_angle + ANGLE_TOLERANCE) & (axis_distance + z > 0), angle)
        gain = focal * angle / np.maximum(axis_distance, 1e-20)
        return stack_components(u + (cos * x - sin * y) * gain, v + (sin * x + cos * y) * gain)

    @property
    def _max_angle(self) -> float:
        return math.radians(self.fov) / 2

    def _gather_circle_parameters(self, is_left: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return each point's circle (6, ...): center u and v, focal length, cos and sin of the roll, and ±1."""
        table = [
            (u, v, radius / self._max_angle, math.cos(roll), math.sin(roll), z_sign)
            for (u, v, radius), roll, z_sign in zip(
                self.circles, map(math.radians, self.roll_degrees), (1, -1), strict=True
            )
        ]
        columns = np.array(table, np.result_type(points, np.float32)).T
        if is_left.all():
            return columns[:, 0]
        if not is_left.any():
            return columns[:, 1]
        return columns.take(~is_left, axis=1)
