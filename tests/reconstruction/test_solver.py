import numpy as np
import pytest

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.reconstruction.optimization.solver import Stencil, solve_trajectory
from kinesphere.reconstruction.optimization.terms import (
    build_half_space_term,
    build_length_term,
    build_prior_term,
    build_reprojection_term,
)

POSITIONS = Stencil(np.eye(2)[None])
LINK = Stencil(np.array([[[-1.0, 1.0]]]))
NO_AXIS = np.zeros(3)


def test_solver_matches_dense_least_squares():
    rng = np.random.default_rng(0)
    shape = (3, 7, 3)
    terms = []
    rows = []
    right_side = []
    basis = np.eye(np.prod(shape)).reshape(-1, *shape)
    for span in (1, 2, 3):
        stencil = Stencil(rng.normal(size=(span, 4, 3)))
        targets = rng.normal(size=(4, 8 - span, 3))
        axes = normalize_vectors(rng.normal(size=targets.shape))
        terms.append(build_prior_term(stencil, targets, axes, 0.02, 0.05))
        whitening = np.eye(3) / 0.05 + (1 / 0.02 - 1 / 0.05) * axes[..., None] * axes[..., None, :]
        rows.append(np.array([np.matvec(whitening, stencil.apply(vector)).ravel() for vector in basis]).T)
        right_side.append(np.matvec(whitening, targets).ravel())
    expected = np.linalg.lstsq(np.concatenate(rows), np.concatenate(right_side))[0].reshape(shape)
    assert solve_trajectory(np.zeros(shape), terms, 3) == pytest.approx(expected, abs=1e-4)


def test_rays_and_a_known_length_determine_depth():
    expected = np.array([[[0.0, 0.0, 3.0]], [[0.2, 0.1, 3.3]]])
    initial = expected + np.array([[[0, 0, 0]], [[0.05, 0, -0.12]]])
    terms = [
        build_reprojection_term(POSITIONS, normalize_vectors(expected), np.full((2, 1), 0.001), np.full((2, 1), 3), 50),
        build_length_term(LINK, compute_lengths(expected[1] - expected[0]), 0.001),
        build_prior_term(POSITIONS, initial, NO_AXIS, np.array([[0.001], [1.0]]), np.array([[0.001], [1.0]])),
    ]
    assert solve_trajectory(initial, terms, 8) == pytest.approx(expected, abs=1e-3)


def test_reprojection_term_rejects_an_outlier():
    expected = np.tile([0.0, 0.0, 3.0], (2, 9, 1))
    measured = expected.copy()
    measured[:, 4, 0] = 0.5
    terms = [
        build_reprojection_term(POSITIONS, normalize_vectors(measured), np.full((2, 9), 0.01), np.full((2, 9), 3), 2.5),
        build_prior_term(POSITIONS.differentiate(1), NO_AXIS, NO_AXIS, 0.02, 0.02),
    ]
    assert solve_trajectory(expected, terms, 5) == pytest.approx(expected, abs=0.01)


def test_half_space_term_acts_on_one_side_only():
    initial = np.array([[[0.0, -0.02, 0.0]], [[0.0, 0.3, 0.0]]])
    terms = [
        build_prior_term(POSITIONS, initial, NO_AXIS, 0.1, 0.1),
        build_half_space_term(POSITIONS, np.array([0.0, 1.0, 0.0]), 0.0, 0.001),
    ]
    assert solve_trajectory(initial, terms, 5)[:, 0, 1] == pytest.approx([0, 0.3], abs=1e-3)
