"""Rotations by multiples of 90° and mirroring of an image, and of the lens that goes with it."""

from dataclasses import dataclass

import numpy as np

from kinesphere.lenses.lens import Lens
from kinesphere.lenses.plane import stack_components


@dataclass(frozen=True)
class Orientation:
    """How a stored image is displayed: first `transposed`, then flipped along the displayed axes."""

    transposed: bool = False
    flip_u: bool = False
    flip_v: bool = False

    def transform_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Convert a stored size to the displayed size, or the reverse."""
        return (size[1], size[0]) if self.transposed else size

    def to_displayed(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert offsets from the stored image's center to offsets from the displayed image's."""
        x, y = (y, x) if self.transposed else (x, y)
        return -x if self.flip_u else x, -y if self.flip_v else y

    def to_stored(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Invert `to_displayed`."""
        x, y = -x if self.flip_u else x, -y if self.flip_v else y
        return (y, x) if self.transposed else (x, y)


@dataclass(frozen=True)
class Reoriented:
    """A lens that was calibrated on the stored frames of a video that players rotate or mirror."""

    stored: Lens
    orientation: Orientation

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def size(self) -> tuple[int, int]:
        return self.orientation.transform_size(self.stored.size)

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        x, y = self.orientation.to_stored(uv[..., 0] - self.size[0] / 2, uv[..., 1] - self.size[1] / 2)
        rays = self.stored.pixels_to_rays(stack_components(x + self.stored.size[0] / 2, y + self.stored.size[1] / 2))
        return stack_components(*self.orientation.to_displayed(rays[..., 0], rays[..., 1]), rays[..., 2])

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        stored_rays = stack_components(*self.orientation.to_stored(rays[..., 0], rays[..., 1]), rays[..., 2])
        uv = self.stored.rays_to_pixels(stored_rays)
        width, height = self.stored.size
        x, y = self.orientation.to_displayed(uv[..., 0] - width / 2, uv[..., 1] - height / 2)
        return stack_components(x + self.size[0] / 2, y + self.size[1] / 2)
