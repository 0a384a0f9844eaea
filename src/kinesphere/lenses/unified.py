"""Kalibr's wide-angle models, which project through a sphere.

The formulas and their valid ranges are from Usenko, Demmel and Cremers, "The Double Sphere Camera
Model" (2018).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from kinesphere.lenses.distortion import Distortion
from kinesphere.lenses.plane import Pair, mask_invalid, normalize_components, pixels_to_plane, plane_to_pixels


@dataclass(frozen=True)
class Unified:
    """Mei's model, Kalibr's `omni`: a pinhole `xi` behind the unit sphere's center, with distortion."""

    name: ClassVar[str] = "unified"
    size: tuple[int, int]
    focal: Pair
    center: Pair
    xi: float
    distortion: tuple[float, ...] = ()

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        x, y = pixels_to_plane(uv, self.focal, self.center)
        if any(self.distortion):
            x, y = self._distortion.remove(x, y)
        r2 = x * x + y * y
        gain = (self.xi + _sqrt_or_nan(1 + (1 - self.xi**2) * r2)) / (1 + r2)
        return normalize_components(gain * x, gain * y, gain - self.xi)

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        z = rays[..., 2]
        length = np.linalg.norm(rays, axis=-1)
        cosine_limit = 1 / self.xi if self.xi > 1 else self.xi
        denominator = mask_invalid(z > -cosine_limit * length, z + self.xi * length)
        x, y = rays[..., 0] / denominator, rays[..., 1] / denominator
        if any(self.distortion):
            x, y = self._distortion.apply(x, y)
        return plane_to_pixels(x, y, self.focal, self.center)

    @cached_property
    def _distortion(self) -> Distortion:
        return Distortion(*map(float, self.distortion))


@dataclass(frozen=True)
class ExtendedUnified:
    """Khomutenko's model, Kalibr's `eucm`: the sphere becomes an ellipsoid."""

    name: ClassVar[str] = "extended-unified"
    size: tuple[int, int]
    focal: Pair
    center: Pair
    alpha: float
    beta: float

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        x, y = pixels_to_plane(uv, self.focal, self.center)
        return normalize_components(x, y, _solve_z(self.beta * (x * x + y * y), self.alpha))

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        x, y, z = rays[..., 0], rays[..., 1], rays[..., 2]
        denominator = _compute_denominator(self.beta * (x * x + y * y), z, self.alpha)
        return plane_to_pixels(x / denominator, y / denominator, self.focal, self.center)


@dataclass(frozen=True)
class DoubleSphere:
    """Usenko's model, Kalibr's `ds`: two unit spheres, `xi` apart."""

    name: ClassVar[str] = "double-sphere"
    size: tuple[int, int]
    focal: Pair
    center: Pair
    xi: float
    alpha: float

    def pixels_to_rays(self, uv: np.ndarray) -> np.ndarray:
        x, y = pixels_to_plane(uv, self.focal, self.center)
        r2 = x * x + y * y
        z = _solve_z(r2, self.alpha)
        gain = (z * self.xi + _sqrt_or_nan(z * z + (1 - self.xi**2) * r2)) / (z * z + r2)
        return normalize_components(gain * x, gain * y, gain * z - self.xi)

    def rays_to_pixels(self, rays: np.ndarray) -> np.ndarray:
        x, y = rays[..., 0], rays[..., 1]
        denominator = _compute_denominator(
            x * x + y * y, rays[..., 2] + self.xi * np.linalg.norm(rays, axis=-1), self.alpha
        )
        return plane_to_pixels(x / denominator, y / denominator, self.focal, self.center)


def _sqrt_or_nan(values: np.ndarray) -> np.ndarray:
    return np.sqrt(mask_invalid(values >= 0, values))


def _compute_denominator(squared_radius: np.ndarray, z: np.ndarray, alpha: float) -> np.ndarray:
    """Return the denominator of the unified projection in its alpha form; NaN for rays outside its valid range."""
    length = np.sqrt(squared_radius + z * z)
    cosine_limit = alpha / (1 - alpha) if alpha <= 0.5 else (1 - alpha) / alpha
    return mask_invalid(z > -cosine_limit * length, alpha * length + (1 - alpha) * z)


def _solve_z(r2: np.ndarray, alpha: float) -> np.ndarray:
    """Return the z for which `_compute_denominator` is 1."""
    return (1 - alpha**2 * r2) / (alpha * _sqrt_or_nan(1 - (2 * alpha - 1) * r2) + 1 - alpha)
