import numpy as np
import pytest
from motions import make_egocentric_motion, make_person, make_rotations

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.motion.angles import ANGLES, joint_angles
from kinesphere.motion.editing import unmirror_motion
from kinesphere.motion.motion import Motion
from kinesphere.motion.skeleton import JOINTS, get_joint_indices

STANDING = make_rotations(1, pelvis=[10, 70, 0], left_shoulder=[0, 0, 90], right_shoulder=[0, 0, -90])


@pytest.mark.parametrize("degrees", [-25, 40, 140])
@pytest.mark.parametrize(
    ("angle", "axis", "limits"),
    [
        ("hip_flexion", [-1, 0, 0], (-90, 180)),
        ("hip_abduction", [0, 0, -1], (-90, 90)),
        ("knee_flexion", [1, 0, 0], (0, 180)),
        ("ankle_dorsiflexion", [-1, 0, 0], (-90, 90)),
        ("shoulder_flexion", [-1, 0, 0], (-90, 180)),
        ("shoulder_abduction", [0, 0, -1], (-90, 180)),
        ("elbow_flexion", [0, 1, 0], (0, 180)),
    ],
)
def test_joint_angles_isolate_each_movement_on_either_side(angle, axis, limits, degrees):
    degrees = np.clip(degrees, limits[0] + 10, limits[1] - 10)
    rotations = STANDING.copy()
    joint = JOINTS.index(f"left_{angle.partition('_')[0]}")
    rotations[:, joint] = rotvec_to_matrix(np.radians(degrees) * np.array(axis)) @ rotations[:, joint]
    left = make_person(rotations)
    (right,) = unmirror_motion(Motion((left,), np.zeros(1), np.zeros(1), None)).people
    for side, person in {"left": left, "right": right}.items():
        expected = degrees * (np.array(ANGLES) == f"{side}_{angle}")
        np.testing.assert_allclose(
            joint_angles(person)[0], expected, atol=3.1
        )  # the T-pose's segments are slightly tilted


def test_joint_angles_are_missing_where_a_required_joint_is_not_visible():
    def get_missing_angles(person):
        return {name for name, angle in zip(ANGLES, joint_angles(person)[0], strict=True) if np.isnan(angle)}

    person = make_person(STANDING)
    person.seen[:, get_joint_indices("left_ankle", "right_wrist")] = False
    assert get_missing_angles(person) == {"left_knee_flexion", "left_ankle_dorsiflexion", "right_elbow_flexion"}
    assert get_missing_angles(make_egocentric_motion(STANDING).people[0]) == set(ANGLES[:8])
