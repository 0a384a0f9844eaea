"""The stitched panorama of a 360° camera."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kinesphere.lenses.plane import Pair, mask_invalid, stack_components


@dataclass(frozen=True)
class Equirectangular:
    """Columns are longitudes, atan2(x, z), and rows are latitudes, which grow downward like y.

    `longitudes` (left, right) and `latitudes` (top, bottom) are those of the image's edges, in
    radians. A cropped panorama or a half sphere has narrower ones, and keeps the full sphere's frame.
    A panorama between black bars has wider ones.
    """

    name: ClassVar[str] = "equirectangular"
    size: tuple[int, int]
    longitudes: Pair = (-math.pi, math.pi)
    latitudes: Pair = (-math.pi / 2, math.pi / 2)

    @property
    def wraps(self) -> bool:
        """Whether the left and right edges meet."""
        return abs(self.longitudes[1] - self.longitudes[0] - math.tau) < 1e-6

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        left, right = self.longitudes
        top, bottom = self.latitudes
        longitude = uv[..., 0] * ((right - left) / self.size[0]) + left
        latitude = uv[..., 1] * ((bottom - top) / self.size[1]) + top
        horizontal_length = np.cos(latitude)
        return stack_components(
            horizontal_length * np.sin(longitude), np.sin(latitude), horizontal_length * np.cos(longitude)
        )

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        left, right = self.longitudes
        top, bottom = self.latitudes
        x, y, z = rays[..., 0], rays[..., 1], rays[..., 2]
        horizontal_length = np.sqrt(x * x + z * z)
        y = mask_invalid((horizontal_length > 0) | (y != 0), y)
        longitude = np.arctan2(x, z) + 0 * y
        if center_longitude := (left + right) / 2:  # a crop may straddle ±π
            longitude = (longitude - center_longitude + math.pi) % math.tau + (center_longitude - math.pi)
        u = (longitude - left) * (self.size[0] / (right - left))
        v = (np.arctan2(y, horizontal_length) - top) * (self.size[1] / (bottom - top))
        return stack_components(u, v)
