import numpy as np
import pytest

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.motion.skeleton import (
    JOINTS,
    REST_OFFSETS,
    compute_forward_kinematics,
    get_bilateral_names,
    get_joint_indices,
)
from kinesphere.reconstruction.inverse_kinematics import BoneOffsetEstimator, solve_inverse_kinematics


def test_inverse_kinematics_recovers_skeleton_with_unequal_legs_across_chunks():
    rng = np.random.default_rng(0)
    offsets = REST_OFFSETS.copy()
    offsets[JOINTS.index("left_knee")] *= 0.9
    rotations = rotvec_to_matrix(rng.normal(0, 0.5, (2500, len(JOINTS), 3)))
    rotations[:, get_joint_indices(*get_bilateral_names("collar"))] = rotations[:, get_joint_indices("spine")]
    xyz = compute_forward_kinematics(rng.normal(size=(2500, 3)), rotations, offsets)
    bones = BoneOffsetEstimator()
    solved, _ = solve_inverse_kinematics(xyz, bones)
    assert abs(solved - xyz).max() < 1e-5
    assert bones.offsets == pytest.approx(offsets, abs=1e-6)
