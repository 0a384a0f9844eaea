"""OpenCV's distortion of the normalized image plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinesphere.lenses.plane import interpolate_table, mask_invalid, trim_to_increasing

COEFFICIENT_COUNTS = (4, 5, 8, 12, 14)
_DECENTERING_ITERATIONS = 5


@dataclass(frozen=True)
class Distortion:
    """Radial, tangential, thin-prism and tilt terms, in OpenCV's order.

    A polynomial fitted inside the image folds back somewhere outside it, and would project
    far off-axis rays into the image. Both directions return NaN beyond that radius.
    """

    k1: float = 0.0
    k2: float = 0.0
    p1: float = 0.0
    p2: float = 0.0
    k3: float = 0.0
    k4: float = 0.0
    k5: float = 0.0
    k6: float = 0.0
    s1: float = 0.0
    s2: float = 0.0
    s3: float = 0.0
    s4: float = 0.0
    tilt_x: float = 0.0
    tilt_y: float = 0.0

    def apply(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map ideal coordinates (...) to distorted ones."""
        r2 = x * x + y * y
        r2 = mask_invalid(r2 <= float(self._radius_table[0][-1]) ** 2, r2)
        gain = self._compute_radial_gain(r2)
        dx, dy = self._compute_decentering(x, y, r2)
        x = x * gain + dx
        y = y * gain + dy
        return _apply_homography(self._tilt_homography, x, y) if self.tilt_x or self.tilt_y else (x, y)

    def remove(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map distorted coordinates (...) to ideal ones."""
        if self.tilt_x or self.tilt_y:
            x, y = _apply_homography(np.linalg.inv(self._tilt_homography), x, y)
        ideal = self._remove_radial(x, y)
        if any((self.p1, self.p2, self.s1, self.s2, self.s3, self.s4)):
            for _ in range(_DECENTERING_ITERATIONS):
                dx, dy = self._compute_decentering(*ideal, ideal[0] ** 2 + ideal[1] ** 2)
                ideal = self._remove_radial(x - dx, y - dy)
        return ideal

    def _compute_radial_gain(self, r2: np.ndarray) -> np.ndarray:
        gain = 1 + r2 * (self.k1 + r2 * (self.k2 + r2 * self.k3))
        if self.k4 or self.k5 or self.k6:
            gain = gain / (1 + r2 * (self.k4 + r2 * (self.k5 + r2 * self.k6)))
        return gain

    def _compute_decentering(self, x: np.ndarray, y: np.ndarray, r2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tangential = 2 * self.p1 * y + 2 * self.p2 * x
        return (
            x * tangential + r2 * (self.p2 + self.s1 + self.s2 * r2),
            y * tangential + r2 * (self.p1 + self.s3 + self.s4 * r2),
        )

    def _remove_radial(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ideal, distorted = self._radius_table
        radius = np.maximum(np.sqrt(x * x + y * y), 1e-12)
        gain = interpolate_table(radius, distorted, ideal) / radius
        return x * gain, y * gain

    @cached_property
    def _radius_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Ideal and distorted radii, over the range in which the mapping is monotonic."""
        ideal = np.tan(np.linspace(0, np.radians(89), 4096))
        return trim_to_increasing(ideal, ideal * self._compute_radial_gain(ideal * ideal))

    @cached_property
    def _tilt_homography(self) -> np.ndarray:
        """The homography of a tilted sensor, as in the documentation of OpenCV's calib3d."""
        cx, cy = np.cos([self.tilt_x, self.tilt_y])
        sx, sy = np.sin([self.tilt_x, self.tilt_y])
        rotation = np.array([[cy, sy * sx, -sy * cx], [0, cx, sx], [sy, -cy * sx, cy * cx]])
        return (
            np.array([[rotation[2, 2], 0, -rotation[0, 2]], [0, rotation[2, 2], -rotation[1, 2]], [0, 0, 1]]) @ rotation
        )


def _apply_homography(matrix: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    u, v, w = (a * x + b * y + c for a, b, c in matrix.tolist())
    return u / w, v / w
