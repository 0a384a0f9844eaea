"""Hand, head and face signals of signers with known poses."""

import json
from dataclasses import replace

import numpy as np
import pytest
from motions import LEGS, TILT, make_motion, make_paused_motion, make_two_person_motion, mask_joints
from signers import (
    BACKWARD,
    DOWN,
    FIST,
    FORWARD,
    INDEX,
    LEFT,
    NOSE,
    OPEN,
    RIGHT,
    RIGHT_REST,
    TWO_FINGERS,
    UP,
    Hand,
    make_signer,
    make_static_motion,
    make_wearer,
    mask_fingers,
)

import kinesphere
from kinesphere.analysis.signing.hand_shapes import HAND_SHAPE_ANGLES, HAND_SHAPE_NAMES, classify_hand_shapes
from kinesphere.analysis.signing.report import analyze_signing
from kinesphere.cli.main import main
from kinesphere.motion.face import FACE_CONTOURS, FACE_LANDMARK_COUNT
from kinesphere.motion.skeleton import get_hand_joints, get_joint_indices

RAISED = Hand((-0.2, -0.1, 0.3))
HOLD_TIMES = [0, 0.5, 1, 1.5, 2, 2.5]
HOLD_KEYFRAMES = [RIGHT_REST, RIGHT_REST, RAISED, RAISED, RIGHT_REST, RIGHT_REST]
INDEX_TIP_OFFSET = np.array([0.024, 0.174, 0])  # from a right wrist whose fingers point up and palm faces forward


def get_frames(motion):
    return analyze_signing(motion).get_table("frames")


def get_vector(frames, template):
    return np.array([frames[template.format(axis)][0] for axis in "xyz"])


def list_intervals(motion, tier):
    table = analyze_signing(motion).get_table("intervals")
    rows = zip(table["tier"], table["start_s"], table["end_s"], table["value"], strict=True)
    return [(start, end, value) for name, start, end, value in rows if name == tier]


def add_face_mesh(person, brow_heights, eye_opening, mouth_opening):
    """Return `person` with a face whose outer eye corners are 0.1 m apart."""
    face = np.zeros((len(person.xyz), FACE_LANDMARK_COUNT, 3))
    face[:, [263, 33, 362, 133, 291, 61], 0] = (0.05, -0.05, 0.02, -0.02, 0.025, -0.025)
    face[:, [10, 2, 386, 14], 1] = (-0.08, 0.04, -eye_opening, mouth_opening)
    face[:, FACE_CONTOURS["left_eyebrow_upper"], 1] = -brow_heights[:, None]
    return replace(person, face=np.float32(person.xyz[:, get_joint_indices("nose")] + face @ TILT.T))


@pytest.mark.parametrize("make", [make_signer, make_wearer])
@pytest.mark.parametrize("heading", [0, 70])
def test_signing_location_is_relative_to_the_signer(make, heading):
    frames = get_frames(make_motion(make([0, 0.2], [RAISED], pelvis=(0, heading, 0))))
    assert get_vector(frames, "right_{}_m") == pytest.approx([-0.2, -0.055, 0.3], abs=0.003)


def test_signing_frame_uses_gravity_if_the_hips_are_not_seen():
    motion = make_static_motion(RAISED)
    (person,) = motion.people
    person.xyz[:, 0] += TILT @ (0, 0, 0.15)
    error_with_hips = abs(get_frames(motion)["right_y_m"][0] + 0.055)
    person.seen[:, LEGS] = False
    assert abs(get_frames(motion)["right_y_m"][0] + 0.055) < 0.6 * error_with_hips


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("direction", "palm", "expected_name"),
    [(UP, FORWARD, "forward"), (FORWARD, DOWN, "down"), (FORWARD, LEFT, "left"), (RIGHT, BACKWARD, "backward")],
)
def test_signing_reports_palm_orientation(side, direction, palm, expected_name):
    frames = get_frames(make_static_motion(**{side: Hand((0, -0.1, 0.4), direction, palm)}))
    assert get_vector(frames, side + "_palm_{}") == pytest.approx(palm, abs=0.06)
    assert get_vector(frames, side + "_direction_{}") == pytest.approx(direction, abs=0.01)
    assert frames[f"{side}_palm_facing"][0] == expected_name


def test_signing_reports_the_flexion_of_each_finger():
    frames = get_frames(make_static_motion(replace(RAISED, shape=(0, 0, 0.4, 0.8, 1))))
    flexion = [frames[f"right_{finger}_flexion_deg"][0] for finger in ("index", "middle", "ring", "pinky")]
    assert flexion == pytest.approx([0, 90, 180, 225], abs=1)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("shape", "expected_name"),
    [(OPEN, "open B"), (FIST, "S"), (INDEX, "1"), (TWO_FINGERS, "U"), ((0, 0, 1, 1, 1), "L"), ((0, 1, 1, 1, 0), "Y")],
)
def test_signing_names_the_hand_shape(side, shape, expected_name):
    frames = get_frames(make_static_motion(**{side: replace(RAISED, shape=shape)}))
    assert set(frames[f"{side}_shape"]) == {expected_name}


def test_hand_shapes_are_distinct():
    names, _ = classify_hand_shapes(HAND_SHAPE_ANGLES)
    assert tuple(names) == HAND_SHAPE_NAMES


def test_signing_speed_peaks_at_the_known_value():
    person = make_signer([0, 1], [RAISED, replace(RAISED, wrist=(0.2, -0.1, 0.3))])
    assert get_frames(make_motion(person))["right_speed_m_per_s"].max() == pytest.approx(0.4 * np.pi / 2, rel=0.03)


def test_signing_finds_the_active_interval():
    ((start, end, _),) = list_intervals(make_motion(make_signer(HOLD_TIMES, HOLD_KEYFRAMES)), "right activity")
    assert (start, end) == pytest.approx((0.6, 1.95), abs=0.1)


def test_signing_finds_the_hold():
    ((start, end, shape),) = list_intervals(make_motion(make_signer(HOLD_TIMES, HOLD_KEYFRAMES)), "right hold")
    assert (start, end) == pytest.approx((1, 1.5), abs=0.07)
    assert shape == "open B"


def test_signing_finds_no_hold_while_the_fingers_move():
    person = make_signer([0, 0.2, 0.4, 0.6], [RAISED, replace(RAISED, shape=FIST)] * 2)
    assert list_intervals(make_motion(person), "right hold") == []


def test_signing_treats_a_hand_on_a_table_as_resting():
    person = make_signer([0, 4], [Hand((-0.2, -0.28, 0.3), FORWARD, DOWN)])
    assert list_intervals(make_motion(person), "right activity") == []


def test_signing_reports_the_dominant_hand():
    left_handed = make_signer(HOLD_TIMES, left=[hand.reflect() for hand in HOLD_KEYFRAMES])
    assert analyze_signing(make_motion(left_handed))["dominant_hand"] == "left"


@pytest.mark.parametrize(
    ("offset", "expected_region"), [((0, 0, 0.01), "nose"), ((0, -0.07, -0.01), "chin"), ((0, 0, 0.15), "")]
)
def test_signing_finds_face_contact_without_a_mesh(offset, expected_region):
    hand = Hand(NOSE + offset - INDEX_TIP_OFFSET, shape=INDEX)
    assert set(get_frames(make_static_motion(hand))["right_face_contact"]) == {expected_region}


def test_signing_takes_face_regions_from_the_mesh():
    (person,) = make_static_motion(replace(RAISED, shape=INDEX)).people
    face = np.repeat(person.xyz[:, get_joint_indices("nose")], FACE_LANDMARK_COUNT, 1)
    face += np.random.default_rng(0).normal(0, 0.01, face.shape[1:])
    face[:, 151] = person.xyz[:, get_joint_indices("right_index_4")[0]]
    assert set(get_frames(make_motion(replace(person, face=face)))["right_face_contact"]) == {"forehead"}


@pytest.mark.parametrize(("depth", "expected_region"), [(0.125, "chest"), (0.25, "")])
def test_signing_finds_body_contact(depth, expected_region):
    frames = get_frames(make_static_motion(Hand((-0.08, -0.16, depth), LEFT, BACKWARD)))
    assert set(frames["right_body_contact"]) == {expected_region}


@pytest.mark.parametrize(("separation", "is_expected"), [(0.03, True), (0.1, False)])
def test_signing_finds_hand_contact(separation, is_expected):
    right = Hand((-separation / 2, -0.15, 0.3), UP, LEFT)
    assert set(get_frames(make_static_motion(right, right.reflect()))["hand_contact"]) == {is_expected}


@pytest.mark.parametrize(("rotvec", "angle"), [((0, -20, 0), "yaw"), ((-20, 0, 0), "pitch"), ((0, 0, 20), "roll")])
def test_signing_reports_head_rotation_relative_to_the_trunk(rotvec, angle):
    frames = get_frames(make_static_motion(head=rotvec, pelvis=(0, 40, 0)))
    angles = {name: frames[f"head_{name}_deg"][0] for name in ("yaw", "pitch", "roll")}
    assert angles == pytest.approx({"yaw": 0, "pitch": 0, "roll": 0, angle: 20}, abs=0.1)


def test_signing_reports_face_signals_relative_to_the_eye_distance():
    person = make_signer([0, 1])
    brow_heights = np.where(np.arange(len(person.xyz)) < 5, 0.028, 0.02)
    frames = get_frames(make_motion(add_face_mesh(person, brow_heights, eye_opening=0.01, mouth_opening=0.02)))
    names = ("left_brow_raise", "right_brow_raise", "left_eye_opening", "mouth_opening", "mouth_width")
    assert [frames[f"{name}_pct"][0] for name in names] == pytest.approx([8, 0, 10, 20, 50], abs=0.05)


def test_signing_leaves_face_signals_missing_without_a_face():
    assert np.isnan(get_frames(make_static_motion())["mouth_opening_pct"]).all()


def test_signing_labels_what_is_lost():
    person = make_signer([0, 1], [RAISED])
    mask_fingers(person, "right", slice(3, 12))
    person.seen[6:12, get_joint_indices(*get_hand_joints("right"))] = False
    mask_joints(person, slice(9, 12))
    intervals = list_intervals(make_motion(person), "right lost")
    assert intervals == [(0.1, 0.2, "fingers"), (0.2, 0.3, "hand"), (0.3, 0.4, "person")]


def test_signing_keeps_the_location_without_fingers():
    person = make_signer([0, 0.2], [RAISED])
    mask_fingers(person, "right")
    frames = get_frames(make_motion(person))
    assert get_vector(frames, "right_{}_m") == pytest.approx(RAISED.wrist, abs=0.05)
    assert set(frames["right_shape"]) == {""}


def test_signing_intervals_do_not_span_a_pause():
    intervals = list_intervals(make_paused_motion(60), "right activity")
    assert np.array([interval[:2] for interval in intervals]) == pytest.approx(np.array([[0, 0.5], [60.5, 61]]))


def test_signing_analyzes_a_still_image():
    frames = get_frames(make_motion(make_signer([0], [replace(RAISED, shape=FIST)])))
    assert frames["right_shape"].tolist() == ["S"]


def test_analyze_signing_command_writes_every_output(tmp_path, capsys):
    kinesphere.save(make_two_person_motion(), tmp_path / "a.npz")
    names = ["a.html", "a.csv", "a.frames.csv", "a.intervals.csv", "a.points.csv"]
    assert (
        main(["analyze", "signing", str(tmp_path / "a.npz"), "--json", *(f"-o{tmp_path / name}" for name in names)])
        == 0
    )
    assert json.loads(capsys.readouterr().out)["right_hand_found_pct"] == 100
    assert len((tmp_path / "a.frames.csv").read_text().splitlines()) == 41
