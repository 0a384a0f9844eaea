"""Virtual pinhole cameras, which give a model a perspective image from any lens."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from kinesphere.lenses.lens import Lens

_CELL_SIZE = 16  # pixels between the grid points at which the lens is evaluated
_MAX_RELATIVE_CURVATURE = 0.08  # second difference over first difference, for a cell to be interpolated
_MAX_CURVATURE_FRACTION = 0.02  # second difference over the source image's width


@dataclass(frozen=True, eq=False)
class VirtualCamera:
    """A square image. Its points run from -1 to 1, left to right and top to bottom.

    Attributes:
        axes: (3, 3), the view's x, y and z as columns in the camera frame.
        half_extent: Half the square's width, on the plane z = 1.
        center: The square's center on that plane, which may be off the optical axis.
    """

    axes: np.ndarray
    half_extent: float
    center: tuple[float, float] = (0.0, 0.0)

    def to_plane(self, points: np.ndarray) -> np.ndarray:
        """Map (..., 2) points to (..., 3) in the camera frame, on the view's plane z = 1."""
        return (points * self.half_extent + self.center) @ self.axes[:, :2].T + self.axes[:, 2]

    def from_rays(self, rays: np.ndarray) -> np.ndarray:
        """Map (..., 3) rays to (..., 2) points. Rays from behind land far outside."""
        local = rays @ self.axes
        return (local[..., :2] / np.maximum(local[..., 2:], 1e-3) - self.center) / self.half_extent

    def compute_pixel_map(self, lens: Lens, size: int) -> np.ndarray:
        """Return (size, size, 2) float32: each virtual pixel's position in the source image, or NaN.

        `size` is a multiple of 16. The lens is evaluated on a coarse grid, and at every pixel only in the
        cell_count that a seam, a pole or an image-circle boundary crosses.
        """
        cell_count = size // _CELL_SIZE
        coarse = lens.rays_to_pixels(self.to_plane(_create_grid(cell_count, 1)).astype(np.float32))
        inner = slice(_CELL_SIZE, _CELL_SIZE + size)
        uv = cv2.resize(coarse, None, fx=_CELL_SIZE, fy=_CELL_SIZE, interpolation=cv2.INTER_LINEAR)[inner, inner]
        cell_centers = coarse[1:-1, 1:-1]
        curvature = abs(coarse[2:, 1:-1] + coarse[:-2, 1:-1] - 2 * cell_centers) + abs(
            coarse[1:-1, 2:] + coarse[1:-1, :-2] - 2 * cell_centers
        )
        gradient = abs(coarse[2:, 2:] - cell_centers) + abs(coarse[:-2, :-2] - cell_centers)
        is_nonlinear = ~(
            curvature.sum(-1)
            < np.minimum(_MAX_RELATIVE_CURVATURE * gradient.sum(-1), _MAX_CURVATURE_FRACTION * lens.size[0])
        )
        if is_nonlinear.any():
            is_undefined = np.isnan(coarse[..., 0])
            is_nonlinear |= (
                is_undefined[2:, 2:] | is_undefined[2:, :-2] | is_undefined[:-2, 2:] | is_undefined[:-2, :-2]
            )
            is_nonlinear = cv2.dilate(is_nonlinear.view(np.uint8), None).view(bool)  # type: ignore[call-overload]
            is_nonlinear &= ~cv2.erode(is_undefined.view(np.uint8), None).view(bool)[1:-1, 1:-1]  # type: ignore[call-overload]
            block_shape = (cell_count, _CELL_SIZE, cell_count, _CELL_SIZE, 2)
            points = _create_grid(size, 0).reshape(block_shape).swapaxes(1, 2)[is_nonlinear]
            uv = np.ascontiguousarray(uv)
            exact = lens.rays_to_pixels(self.to_plane(points.reshape(-1, 2)).astype(np.float32))
            uv.reshape(block_shape).swapaxes(1, 2)[is_nonlinear] = exact.reshape(points.shape)
        return np.ascontiguousarray(uv)


@cache
def _create_grid(cell_count: int, margin: int) -> np.ndarray:
    """Return the centers of `cell_count` × `cell_count` cell_count and of `margin` more on every border."""
    coordinates = ((np.arange(-margin, cell_count + margin) + 0.5) * 2 / cell_count - 1).astype(np.float32)
    return np.stack(np.meshgrid(coordinates, coordinates), -1)
