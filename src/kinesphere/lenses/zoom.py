"""A lens whose focal length has changed."""

from dataclasses import dataclass

import numpy as np

from kinesphere.lenses.lens import Lens


@dataclass(frozen=True, eq=False)
class ZoomedLens:
    """`lens` with its image magnified about the optical axis.

    Attributes:
        zoom: The magnification: one value, or an array that broadcasts against the pixels (..., 2).
    """

    lens: Lens
    zoom: float | np.ndarray

    @property
    def name(self) -> str:
        return self.lens.name

    @property
    def size(self) -> tuple[int, int]:
        return self.lens.size

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        return self.lens.pixels_to_rays(magnify_pixels(self.lens, uv, 1 / self.zoom))

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        return magnify_pixels(self.lens, self.lens.rays_to_pixels(rays), self.zoom)


def magnify_pixels(lens: Lens, uv: np.ndarray, zoom: float | np.ndarray) -> np.ndarray:
    """Return the pixels (..., 2) scaled about the principal point. A `zoom` of 1 changes no bit."""
    principal_point = lens.rays_to_pixels(np.array([0.0, 0.0, 1.0]))
    return (uv + (zoom - 1) * (uv - principal_point)).astype(uv.dtype)
