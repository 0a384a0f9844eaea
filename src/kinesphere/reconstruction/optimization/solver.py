"""Gauss-Newton over the 3D positions of joints in all frames at once.

Every term is a function of linear combinations of joint positions in a few consecutive frames. The normal
equations are therefore banded, and time and memory are proportional to the frame count. Arrays in this package
are joint-major: (joints or groups, frames, 3).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

_DAMPING = 1 / 0.5**2  # Levenberg's, in 1/m²: keeps the normal equations positive definite


@dataclass(frozen=True, eq=False)
class Stencil:
    """Linear combinations of joint positions, such as bone vectors or accelerations.

    Attributes:
        coefficients: (span, groups, joints). Group g at frame t is the sum of
            `coefficients[k, g, j] * xyz[j, t + k]` over k and j.
    """

    coefficients: np.ndarray

    def differentiate(self, order: int) -> Stencil:
        """Return the finite differences over time of a single-frame stencil."""
        taps = np.diff(np.eye(order + 1), order, axis=0)[0]
        return Stencil(taps[:, None, None] * self.coefficients)

    def apply(self, xyz: np.ndarray) -> np.ndarray:
        """Return the (groups, frames - span + 1, 3) combinations of (joints, frames, 3) positions."""
        span, group_count, joint_count = self.coefficients.shape
        frame_count = max(xyz.shape[1] - span + 1, 0)
        total = np.zeros((group_count, 3 * frame_count))
        for lag, coefficients in enumerate(self.coefficients):
            total += coefficients @ xyz[:, lag : lag + frame_count].reshape(joint_count, -1)
        return total.reshape(group_count, frame_count, 3)


@dataclass(frozen=True, eq=False)
class Residuals:
    """A term's quadratic model at the current estimate, with one weight along an axis and another across it.

    Attributes:
        values: (groups, frames, 3), the current value minus the target, in meters.
        axes: Unit vectors that broadcast against `values`.
        axial_weights: Inverse variances along `axes`, which broadcast against (groups, frames).
        radial_weights: The same, perpendicular to `axes`.
    """

    values: np.ndarray
    axes: np.ndarray
    axial_weights: np.ndarray | float = 0.0
    radial_weights: np.ndarray | float = 0.0


@dataclass(frozen=True, eq=False)
class Term:
    """One cost: `linearize` takes the stencil's current values. Robust terms reweight themselves on each call."""

    stencil: Stencil
    linearize: Callable[[np.ndarray], Residuals]


def solve_trajectory(initial_xyz: np.ndarray, terms: Sequence[Term], iteration_count: int) -> np.ndarray:
    """Return the (joints, frames, 3) positions that minimize the sum of `terms`, starting at `initial_xyz`."""
    xyz = initial_xyz.astype(np.float64)
    joint_count, frame_count, _ = xyz.shape
    terms = [term for term in terms if len(term.stencil.coefficients) <= frame_count]
    layout = _build_band_layout(tuple(term.stencil for term in terms))
    for _ in range(iteration_count):
        gradient, blocks = _accumulate_normal_equations(xyz, terms, layout)
        band = np.zeros((frame_count, 3 * joint_count * layout.band_height), np.float32)
        band[:, layout.band_indices] = blocks.swapaxes(0, 1).reshape(frame_count, -1)[:, layout.is_lower]
        band = band.reshape(-1, layout.band_height).T
        band[0] += _DAMPING
        right_side = gradient.swapaxes(0, 1).astype(np.float32, order="C").ravel()
        step = _solve_banded(band, right_side)
        xyz -= step.reshape(frame_count, joint_count, 3).swapaxes(0, 1)
    return xyz


def _solve_banded(band: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    """Solve a symmetric positive definite system in LAPACK's lower band storage, which may be overwritten."""
    if len(band) < len(right_side):
        from scipy.linalg import solveh_banded

        return solveh_banded(band, right_side, overwrite_ab=True, lower=True, check_finite=False)
    # One frame's matrix is dense, and importing SciPy would take a quarter of the time for a photo.
    rows, columns = np.indices((len(right_side),) * 2)
    return np.linalg.solve(band[abs(rows - columns), np.minimum(rows, columns)], right_side)


@dataclass(frozen=True, eq=False)
class _BandLayout:
    """Where the terms' 3×3 Hessian blocks lie in LAPACK's lower band storage, for one frame.

    Attributes:
        products: For each term and each frame of its span: the indices of the blocks that it touches, and the
            (blocks, groups) products of its coefficients.
        is_lower: (blocks × 9,) whether an entry lies on or below the diagonal.
        band_indices: The flat index of each such entry among its frame's columns.
    """

    products: list[list[tuple[np.ndarray, np.ndarray]]]
    is_lower: np.ndarray
    band_indices: np.ndarray
    band_height: int


@cache
def _build_band_layout(stencils: tuple[Stencil, ...]) -> _BandLayout:
    joint_count = stencils[0].coefficients.shape[2]
    block_indices: dict[tuple[int, int], int] = {}  # by row (lag × joints + joint) and column (joint)
    products: list[list[tuple[np.ndarray, np.ndarray]]] = []
    for stencil in stencils:
        products.append([])
        for lag, columns in enumerate(stencil.coefficients):
            rows = np.concatenate(stencil.coefficients[lag:], 1)
            row_joints, column_joints = np.tril(abs(rows).T @ abs(columns)).nonzero()
            keys = zip(row_joints.tolist(), column_joints.tolist(), strict=True)
            indices = np.array([block_indices.setdefault(key, len(block_indices)) for key in keys], int)
            products[-1].append((indices, (rows[:, row_joints] * columns[:, column_joints]).T.astype(np.float32)))
    block_rows, block_columns = 3 * np.array(list(block_indices)).T
    entry_rows = (block_rows[:, None] + np.arange(9) // 3).ravel()
    entry_columns = (block_columns[:, None] + np.arange(9) % 3).ravel()
    diagonals = entry_rows - entry_columns
    band_height = max(int(diagonals.max()) + 1, 3 * joint_count)
    is_lower = diagonals >= 0
    return _BandLayout(products, is_lower, (entry_columns * band_height + diagonals)[is_lower], band_height)


def _accumulate_normal_equations(
    xyz: np.ndarray, terms: Sequence[Term], layout: _BandLayout
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient (joints, frames, 3) and the Hessian's blocks (blocks, frames, 9)."""
    gradient = np.zeros_like(xyz)
    blocks = np.zeros((len(layout.is_lower) // 9, xyz.shape[1], 9), np.float32)
    for term, products in zip(terms, layout.products, strict=True):
        residuals = term.linearize(term.stencil.apply(xyz))
        group_count, frame_count, _ = residuals.values.shape
        radial_weights = np.asarray(residuals.radial_weights)[..., None]
        weighted_axes = (np.asarray(residuals.axial_weights)[..., None] - radial_weights) * residuals.axes
        forces = radial_weights * residuals.values
        forces += weighted_axes * np.vecdot(residuals.values, residuals.axes)[..., None]
        hessians = np.empty((group_count, frame_count, 9), np.float32)
        hessians[:] = np.repeat(weighted_axes, 3, -1) * np.tile(residuals.axes, 3)
        hessians[..., ::4] += radial_weights
        for lag, (indices, factors) in enumerate(products):
            frames = slice(lag, lag + frame_count)
            coefficients = term.stencil.coefficients[lag]
            gradient[:, frames] += (coefficients.T @ forces.reshape(group_count, -1)).reshape(-1, frame_count, 3)
            blocks[indices, frames] += (factors @ hessians.reshape(group_count, -1)).reshape(-1, frame_count, 9)
    return gradient, blocks
