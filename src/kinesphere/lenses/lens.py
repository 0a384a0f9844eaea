"""The interface of every lens.

Rays are in the camera frame: x right, y down and z forward through the image's center. Pixel
coordinates are continuous, with (0, 0) at the top-left corner of the displayed image, so the
center of the first pixel is (0.5, 0.5). Both directions keep the float type of their input.
"""

from typing import Protocol

import numpy as np


class Lens(Protocol):
    """A mapping between the displayed image and the directions that it shows."""

    @property
    def name(self) -> str:
        """The lens model, such as "pinhole" or "equirectangular"."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the displayed image."""

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        """Unit rays (..., 3) of pixels (..., 2); NaN outside the lens's image circle."""

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        """Pixels (..., 2) of rays (..., 3) of any length; NaN where the lens does not cover the ray.

        A pixel may lie beyond the image's rectangle, as far as the model is valid.
        """


def is_in_image(lens: Lens, uv: np.ndarray) -> np.ndarray:
    """Return whether each of the pixels (..., 2) lies in the image's rectangle; false for NaN."""
    u, v = uv[..., 0], uv[..., 1]
    return (u >= 0) & (u <= lens.size[0]) & (v >= 0) & (v <= lens.size[1])
