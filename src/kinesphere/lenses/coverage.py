"""Angular coverage and resolution of a lens."""

import numpy as np

from kinesphere.lenses.lens import Lens, is_in_image


def is_in_view(lens: Lens, rays: np.ndarray) -> np.ndarray:
    """Return whether each of (..., 3) rays is in the image."""
    return is_in_image(lens, lens.rays_to_pixels(rays))


def is_omnidirectional(lens: Lens) -> bool:
    """Return whether the lens covers the whole sphere."""
    return bool(is_in_view(lens, np.concatenate([np.eye(3), -np.eye(3)]) + 0.1).all())


def compute_pixels_per_radian(lens: Lens, ray: np.ndarray) -> float:
    """Return the image resolution around a unit ray, in its coarsest direction. 0 outside the lens's view."""
    step = 1e-3
    uv = lens.rays_to_pixels(ray + step * np.concatenate([np.zeros((1, 3)), np.eye(3)]))
    return float(np.nan_to_num(np.sort(np.linalg.norm(uv[1:] - uv[0], axis=-1))[1] / step))
