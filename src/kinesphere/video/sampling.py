"""Sampling of a frame at a lens's pixel coordinates."""

import numpy as np

from kinesphere.lenses.lens import Lens
from kinesphere.video.picture import Picture


def sample_image(image: Picture, lens: Lens, pixel_map: np.ndarray, repeat_border: bool = False) -> np.ndarray:
    """Return the RGB values at `pixel_map` (height, width, 2), wrapping at a panorama's seam."""
    return image.sample(pixel_map, getattr(lens, "wraps", False), repeat_border)
