import numpy as np
import pytest

import kinesphere
from kinesphere.motion.skeleton import (
    DEFAULT_SKELETON,
    JOINTS,
    REST_OFFSETS,
    Skeleton,
    compute_forward_kinematics,
    compute_standing_height,
    get_bilateral_names,
    get_flip_indices,
    get_joint_indices,
)

T_POSE = compute_forward_kinematics(np.zeros(3), np.tile(np.eye(3), (len(JOINTS), 1, 1)), REST_OFFSETS)


def test_t_pose_has_the_documented_axes():
    nose, left_wrist, head_top, heel = T_POSE[get_joint_indices("nose", "left_wrist", "head_top", "left_heel")]
    assert nose[2] < -0.1
    assert left_wrist[0] > 0.6
    assert heel[1] - head_top[1] == pytest.approx(1.68, abs=0.005)


def test_t_pose_is_symmetric():
    assert T_POSE[get_flip_indices(JOINTS)] * (-1, 1, 1) == pytest.approx(T_POSE)


def test_standing_height_follows_the_bones_with_or_without_legs():
    lengths = np.linalg.norm(REST_OFFSETS, axis=1) * 1.1 / 1.7
    assert compute_standing_height(lengths) == pytest.approx(1.1)
    lengths[get_joint_indices(*get_bilateral_names("knee", "ankle"))] = np.nan
    assert compute_standing_height(lengths) == pytest.approx(1.1)


def test_create_subset_keeps_the_t_pose():
    names = ["pelvis", "neck", "left_shoulder", "left_wrist"]
    skeleton = DEFAULT_SKELETON.create_subset(names)
    assert skeleton.parents == (-1, 0, 0, 2)
    xyz = skeleton.compute_positions(np.zeros(3), np.tile(np.eye(3), (4, 1, 1)), skeleton.rest_offsets)
    assert xyz == pytest.approx(T_POSE[get_joint_indices(*names)])


def test_skeleton_rejects_a_child_before_its_parent():
    with pytest.raises(ValueError, match="precede"):
        Skeleton(("pelvis", "knee", "hip"), (-1, 2, 0), np.zeros((3, 3)))


def get_names(joint_set):
    return kinesphere.to_joint_set(np.array([JOINTS]), joint_set)[0].tolist()


def test_joint_sets_have_their_published_order():
    assert [len(get_names(name)) for name in ("miura12", "h36m17", "coco17")] == [12, 17, 17]
    assert get_names("coco17")[:6] == ["nose", "left_eye", "right_eye", "left_ear", "right_ear", "left_shoulder"]
    assert get_names("h36m17")[:5] == ["pelvis", "right_hip", "right_knee", "right_ankle", "left_hip"]


def test_to_joint_set_rejects_an_unknown_name():
    with pytest.raises(kinesphere.KinesphereError, match="coco17"):
        get_names("coco")
