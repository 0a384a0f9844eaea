import numpy as np

from kinesphere.geometry.alignment import fit_scale
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.motion.metrics import compute_pck, compute_procrustes_errors, compute_root_aligned_errors

POSES = np.random.default_rng(0).normal(size=(3, 17, 3))


def test_root_aligned_errors_ignore_only_translation():
    moved = POSES + 5
    moved[:, 4] += (0, 3, 4)
    np.testing.assert_allclose(compute_root_aligned_errors(moved, POSES), np.tile(5 * np.eye(17)[4], (3, 1)), atol=1e-9)


def test_procrustes_errors_ignore_a_similarity_transform():
    assert compute_procrustes_errors(0.3 * POSES @ rotvec_to_matrix(np.array([1.0, 2, 0.5])) + 7, POSES).max() < 1e-9


def test_procrustes_errors_count_a_reflection():
    assert compute_procrustes_errors(POSES * (-1, 1, 1), POSES).mean() > 0.5


def test_metrics_are_nan_for_a_pose_that_lacks_a_joint():
    poses = POSES.copy()
    poses[1, 2] = np.nan
    errors = compute_procrustes_errors(poses, POSES)
    assert np.isnan(errors).all(1).tolist() == [False, True, False]
    np.testing.assert_equal(compute_pck(errors, 0.1), [100, np.nan, 100])
    np.testing.assert_allclose(fit_scale(poses[1] / 4, POSES[1]), 4)


def test_pck_counts_joints_below_the_threshold():
    assert compute_pck(np.array([0.05, 0.1, 0.15, 0.4]), 0.2) == 75
