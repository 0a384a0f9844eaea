import cv2
import numpy as np
import pytest

from kinesphere.geometry.alignment import fit_rotation
from kinesphere.geometry.rotations import (
    build_look_at_rotation,
    compute_rotation_between,
    matrix_to_quaternion,
    quaternion_to_matrix,
    rotate_vectors,
    rotvec_to_matrix,
)

ROTVECS = np.concatenate(
    [np.random.default_rng(0).normal(0, 2, (200, 3)), np.pi * np.eye(3), [[0, 0, 0], [1e-9, 0, 0]]]
)
MATRICES = rotvec_to_matrix(ROTVECS)
STARTS = MATRICES[:, 0]


def make_directions(sign):
    """Return directions of which half are parallel to STARTS, or opposite."""
    return np.concatenate([MATRICES[1:100, 1], sign * MATRICES[99:, 0]])


def test_rotvec_to_matrix_matches_opencv():
    assert np.array([cv2.Rodrigues(rotvec)[0] for rotvec in ROTVECS]) == pytest.approx(MATRICES)


def test_quaternion_order_is_xyzw():
    quarter_turn = rotvec_to_matrix(np.array([0, 0, np.pi / 2]))
    assert matrix_to_quaternion(quarter_turn) == pytest.approx([0, 0, 0.5**0.5, 0.5**0.5])


def test_quaternion_round_trip():
    assert quaternion_to_matrix(matrix_to_quaternion(MATRICES)) == pytest.approx(MATRICES)


@pytest.mark.parametrize("sign", [1, -1])
def test_rotation_between_handles_parallel_vectors(sign):
    ends = make_directions(sign)
    assert rotate_vectors(compute_rotation_between(STARTS, 2 * ends), STARTS) == pytest.approx(ends)


@pytest.mark.parametrize("sign", [1, -1])
def test_look_at_rotation_handles_parallel_vectors(sign):
    axes = build_look_at_rotation(STARTS, make_directions(sign))
    assert np.linalg.det(axes) == pytest.approx(1)
    assert axes[..., 2] == pytest.approx(STARTS)


def test_fit_rotation_is_no_reflection_for_coplanar_points():
    points = np.random.default_rng(1).normal(size=(5, 3)) * (1, 1, 0)
    assert fit_rotation(points, points @ MATRICES.mT) == pytest.approx(MATRICES)
