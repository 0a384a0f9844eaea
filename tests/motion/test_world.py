from dataclasses import replace

import numpy as np
import pytest
from motions import (
    PELVIS_HEIGHT,
    TILT,
    compute_posed_joints,
    make_egocentric_motion,
    make_motion,
    make_person,
    make_random_rotations,
    make_rotations,
    make_two_person_motion,
    transform_to_room,
)

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.motion.editing import unmirror_motion
from kinesphere.motion.world import stand_up

TIMES = np.arange(90) / 30
JUMP = np.maximum(0, 0.3 - 4.9 * (TIMES - 1.5) ** 2)


def make_jumping_person(rise=JUMP, **fields):
    person = make_person(make_rotations(90), np.outer(TIMES, [1, 0]) + np.array([0, 3]))
    return replace(person, xyz=np.float32(person.xyz - rise[:, None, None] * TILT[:, 1]), **fields)


def test_stand_up_recovers_the_room_positions():
    motion = make_two_person_motion()
    for pose, person in zip(stand_up(motion), motion.people, strict=True):
        np.testing.assert_allclose(pose.xyz, transform_to_room(person), atol=1e-5)


@pytest.mark.parametrize(
    "motion",
    [
        make_two_person_motion(),
        unmirror_motion(make_two_person_motion()),
        make_egocentric_motion(make_random_rotations(TIMES)),
    ],
    ids=["pair", "mirrored", "worn"],
)
def test_stand_up_keeps_rotations_consistent_with_positions(motion):
    for pose in stand_up(motion):
        is_known = np.isfinite(pose.xyz)
        np.testing.assert_allclose(compute_posed_joints(pose)[is_known], pose.xyz[is_known], atol=1e-5)


@pytest.mark.parametrize(
    ("person", "in_place", "travel"),
    [
        (make_jumping_person(), False, TIMES),
        (make_jumping_person(floor=None), False, TIMES),
        (make_jumping_person(), True, 0),
        (make_jumping_person(camera_moves=True), False, 0),
    ],
    ids=["plain", "no floor", "in place", "moving camera"],
)
def test_stand_up_keeps_a_jump(person, in_place, travel):
    (pose,) = stand_up(make_motion(person), in_place)
    expected = np.stack(np.broadcast_arrays(travel, PELVIS_HEIGHT + JUMP, 0), -1)
    np.testing.assert_allclose(pose.xyz[:, 0], expected, atol=1e-4)


def test_stand_up_removes_the_vertical_drift_of_a_moving_camera():
    (pose,) = stand_up(make_motion(make_jumping_person(0.4 * TIMES, camera_moves=True)))
    np.testing.assert_allclose(pose.xyz[:, 0, 1], PELVIS_HEIGHT, atol=1e-4)


def test_stand_up_gives_an_overhead_shot_its_own_world_frame():
    overhead = make_person(
        make_rotations(2), (0.5, 0), person_id=1, start=2, camera=rotvec_to_matrix(np.radians([90, 0, 0]))
    )
    first, second = stand_up(replace(make_motion(make_person(make_rotations(2)), overhead), cuts=(2,)))
    np.testing.assert_allclose(first.xyz, second.xyz, atol=1e-5)
