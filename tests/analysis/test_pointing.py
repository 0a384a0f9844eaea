"""Pointing in scenes with known targets."""

from dataclasses import replace

import numpy as np
import pytest
from motions import TILT, make_motion, make_person, make_rotations, mask_joints
from signers import (
    BACKWARD,
    DOWN,
    FIST,
    FORWARD,
    INDEX,
    LEFT_REST,
    OPEN,
    RIGHT_REST,
    TWO_FINGERS,
    UP,
    WORN_CAMERA,
    Hand,
    make_signer,
    make_static_motion,
    make_wearer,
    mask_fingers,
)

from kinesphere.analysis.signing.report import analyze_signing
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors

TIMES = [0, 0.4, 0.9, 1.3]
WRIST = np.array([-0.15, -0.15, 0.35])
AT_CHEST = Hand((-0.1, -0.15, 0.29), (0.4, 0, -0.9), DOWN, INDEX)


def make_scene(hand, positions, side="right", is_worn=True):
    """Return a signer who raises `hand`, and people 1, 2, ... at (left, forward) `positions` relative to them."""
    keyframes = [RIGHT_REST, hand, hand, RIGHT_REST] if side == "right" else [LEFT_REST, hand, hand, LEFT_REST]
    signer = (make_wearer if is_worn else make_signer)(TIMES, **{side: keyframes})
    camera, depth = (WORN_CAMERA, 0.2) if is_worn else (TILT, 3)
    others = [
        make_person(make_rotations(len(signer.xyz)), (left, depth - forward), person_id, camera=camera)
        for person_id, (left, forward) in enumerate(positions, 1)
    ]
    return make_motion(signer, *others)


def aim_at(position, side="right"):
    """Return a hand that is 0.38 m from the shoulder on `side` towards `position`, and points there."""
    shoulder = np.array([0.175 if side == "left" else -0.175, 0, 0])
    target = np.array([position[0], -0.1, position[1]])
    wrist = shoulder + 0.38 * normalize_vectors(target - shoulder) + (0, -0.1, 0)
    return Hand(wrist, target - wrist, DOWN, INDEX)


def list_targets(motion):
    return analyze_signing(motion).get_table("points")["target"].tolist()


@pytest.mark.parametrize("is_worn", [True, False])
@pytest.mark.parametrize("side", ["left", "right"])
def test_pointing_finds_the_target_despite_aiming_error(side, is_worn):
    rng = np.random.default_rng(0)
    for trial in range(12):
        bearings = np.radians(np.array([-55, 0, 55]) + rng.uniform(-8, 8, 3))
        positions = np.column_stack([np.sin(bearings), np.cos(bearings)]) * rng.uniform(1.3, 3, (3, 1))
        hand = aim_at(positions[trial % 3], side)
        hand = replace(hand, direction=rotvec_to_matrix(rng.normal(0, 0.1, 3)) @ hand.direction)
        assert list_targets(make_scene(hand, positions, side, is_worn)) == [f"person {trial % 3 + 1}"]


@pytest.mark.parametrize("is_worn", [True, False])
def test_pointing_at_the_chest_hits_the_signer_before_a_person_behind(is_worn):
    assert list_targets(make_scene(AT_CHEST, [(0.6, -1.3)], is_worn=is_worn)) == ["signer"]


def test_pointing_finds_a_person_behind_the_shoulder():
    hand = Hand((-0.4, 0.05, 0.2), (-0.4, 0, -0.9), DOWN, INDEX)
    assert list_targets(make_scene(hand, [(-1.1, -1.4)])) == ["person 1"]


def test_pointing_between_people_hits_nobody():
    assert list_targets(make_scene(aim_at((0, 2)), [(-1.6, 1.6), (1.6, 1.6)])) == ["nobody"]


def test_pointing_hits_the_nearer_of_two_aligned_people():
    assert list_targets(make_scene(aim_at((-0.15, 2)), [(-0.15, 3), (-0.15, 1.5)])) == ["person 2"]


def test_pointing_ignores_a_person_who_is_not_tracked_then():
    motion = make_scene(aim_at((0, 2)), [(0, 2)])
    mask_joints(motion.people[1], slice(5, None))
    assert list_targets(motion) == ["nobody"]


def test_pointing_aligns_people_with_different_spans():
    signer, other = make_scene(aim_at((0, 2)), [(0, 2)]).people
    assert list_targets(make_motion(signer.slice_frames(4, 40), other.slice_frames(18, 24))) == ["person 1"]


def test_pointing_separates_two_targets_of_one_extended_finger():
    positions = [(-1.5, 1.5), (1.5, 1.5)]
    first, second = map(aim_at, positions)
    _, *others = make_scene(first, positions).people
    assert list_targets(make_motion(make_wearer(TIMES, [first, first, second, second]), *others)) == [
        "person 1",
        "person 2",
    ]


@pytest.mark.parametrize(
    ("is_worn", "positions", "expected_targets"),
    [(True, [(1.6, 1.6), (0, 2)], ["person 2"]), (True, [(1.6, 1.6)], []), (False, [(0, 2)], [])],
    ids=["wearer", "wearer without a target", "frontal"],
)
def test_pointing_without_fingers_uses_only_a_wearers_arm(is_worn, positions, expected_targets):
    motion = make_scene(aim_at((0, 2)), positions, is_worn=is_worn)
    mask_fingers(motion.people[0], "right")
    assert list_targets(motion) == expected_targets


@pytest.mark.parametrize("changes", [{"shape": OPEN}, {"direction": UP, "palm": BACKWARD}], ids=["flat", "numeral"])
def test_pointing_ignores_a_wearers_extended_arm_with_another_hand_pose(changes):
    assert list_targets(make_scene(replace(aim_at((0, 2)), **changes), [(0, 2)])) == []


def test_pointing_reports_the_direction():
    points = analyze_signing(make_static_motion(Hand(WRIST, (-1, 0.5, 1), DOWN, INDEX))).get_table("points")
    assert [*points["azimuth_deg"], *points["elevation_deg"]] == pytest.approx([-45, 19.5], abs=0.5)


@pytest.mark.parametrize(
    "hand",
    [
        *(Hand(WRIST, FORWARD, DOWN, shape) for shape in (OPEN, FIST, TWO_FINGERS, (0, 0, 1, 1, 0))),
        Hand(WRIST, UP, BACKWARD, INDEX),
        replace(RIGHT_REST, shape=INDEX),
    ],
    ids=["flat", "fist", "two fingers", "ILY", "numeral", "resting"],
)
def test_pointing_ignores_other_poses(hand):
    assert list_targets(make_static_motion(hand)) == []
