"""The perspective camera."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.lenses.distortion import Distortion
from kinesphere.lenses.plane import Pair, mask_invalid, normalize_components, pixels_to_plane, plane_to_pixels


@dataclass(frozen=True)
class Pinhole:
    """A perspective camera. `distortion` is in OpenCV's order: k1 k2 p1 p2 k3 k4 k5 k6 s1-s4 τx τy."""

    name: ClassVar[str] = "pinhole"
    size: tuple[int, int]
    focal: Pair
    center: Pair
    distortion: tuple[float, ...] = ()

    @classmethod
    def from_fov(cls, size: tuple[int, int], degrees: float) -> Self:
        """Return a centered lens with no distortion that spans `degrees` across the longer side."""
        if not 0 < degrees < 180:
            raise KinesphereError(
                f"Invalid fov for a pinhole lens: expected 0 < fov < 180 degrees, got {degrees:g}. "
                "For a wider view, set lens to fisheye."
            )
        focal = max(size) / 2 / math.tan(math.radians(degrees) / 2)
        return cls(size, (focal, focal), (size[0] / 2, size[1] / 2))

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        x, y = pixels_to_plane(uv, self.focal, self.center)
        if any(self.distortion):
            x, y = self._distortion.remove(x, y)
        return normalize_components(x, y, 1.0)

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        z = mask_invalid(rays[..., 2] > 1e-9, rays[..., 2])
        x, y = rays[..., 0] / z, rays[..., 1] / z
        if any(self.distortion):
            x, y = self._distortion.apply(x, y)
        return plane_to_pixels(x, y, self.focal, self.center)

    @cached_property
    def _distortion(self) -> Distortion:
        return Distortion(*map(float, self.distortion))
