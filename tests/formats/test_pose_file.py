"""`.pose`, as pose-format reads and draws it."""

from dataclasses import replace

import numpy as np
import pytest
from motions import (
    LENS,
    add_face,
    make_egocentric_motion,
    make_motion,
    make_person,
    make_rotations,
    make_two_person_motion,
)
from readers import run_python_reader

from kinesphere.formats.files import save
from kinesphere.motion.editing import unmirror_motion
from kinesphere.motion.skeleton import JOINTS

RIGHT_HAND_FORWARD = make_rotations(3, right_shoulder=[0, -60, 0])
SIGNER = add_face(make_person(RIGHT_HAND_FORWARD, camera=np.eye(3)))
SIGNER.face[2] = np.nan


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pose")
    plain = make_motion(SIGNER)
    worn = make_egocentric_motion(RIGHT_HAND_FORWARD)
    motions = {
        "pair": make_two_person_motion(),
        "plain": plain,
        "mirrored": unmirror_motion(plain),
        "worn": replace(worn, people=(add_face(worn.people[0]),)),
        "nobody": replace(plain, people=()),
        "consecutive": make_motion(
            make_person(make_rotations(250)), make_person(make_rotations(20), (1, 3), person_id=1, start=252)
        ),
    }
    for name, motion in motions.items():
        save(motion, directory / f"{name}.pose")
    return {name.removesuffix(".pose"): file for name, file in run_python_reader("read_pose.py", directory).items()}


def get_point(file, name):
    """Return (frames, people, 3)."""
    return np.array(file["points"][name])


def test_pose_has_the_holistic_layout(files):
    assert list(files["pair"]["components"].items()) == [
        ("POSE_LANDMARKS", 33),
        ("FACE_LANDMARKS", 468),
        ("LEFT_HAND_LANDMARKS", 21),
        ("RIGHT_HAND_LANDMARKS", 21),
        ("POSE_WORLD_LANDMARKS", 33),
    ]
    assert (files["pair"]["layout"], files["pair"]["size"]) == ("holistic", list(LENS.size))
    assert files["pair"]["fps"] == pytest.approx(30000 / 1001)


def test_pose_masks_the_face_of_a_person_without_one(files):
    assert not [name for name in files["pair"]["points"] if "FACE" in name or "MOUTH" in name]


def test_pose_holds_the_face_in_pixels(files):
    face = np.stack([get_point(files["plain"], f"FACE_LANDMARKS.{index}")[:, 0] for index in range(468)], 1)
    np.testing.assert_allclose(face[..., :2], LENS.rays_to_pixels(SIGNER.face), atol=1e-3)
    assert np.corrcoef(face[0, :, 2], SIGNER.face[0, :, 2])[0, 1] > 0.99
    assert face[0, :, 2].mean() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("name", ["plain", "worn", "mirrored"])
@pytest.mark.parametrize(
    ("landmark", "face_index"), [("MOUTH_LEFT", 291), ("LEFT_EYE_INNER", 362), ("LEFT_EYE_OUTER", 263)]
)
def test_pose_takes_the_bodys_mouth_and_eye_corners_from_the_face(files, name, landmark, face_index):
    body_point = get_point(files[name], f"POSE_LANDMARKS.{landmark}")[0, 0]
    np.testing.assert_allclose(body_point[:2], get_point(files[name], f"FACE_LANDMARKS.{face_index}")[0, 0, :2])
    assert body_point[0] > get_point(files[name], "POSE_LANDMARKS.NOSE")[0, 0, 0] + 1


def test_pose_is_fully_masked_if_nobody_was_found(files):
    assert (files["nobody"]["shape"], files["nobody"]["drawn"]) == ([3, 1, 576, 3], 0)


def test_pose_holds_each_persons_joints(files):
    for axis_index, person in enumerate(make_two_person_motion().people):
        knee = JOINTS.index("left_knee")
        pixels, metres = (
            get_point(files["pair"], f"POSE{kind}_LANDMARKS.LEFT_KNEE")[:, axis_index] for kind in ("", "_WORLD")
        )
        np.testing.assert_allclose(pixels[person.span, :2], person.uv[:, knee], atol=1e-3)
        np.testing.assert_allclose(metres[person.span], person.xyz[:, knee] - person.xyz[:, 0], atol=1e-5)
        assert np.isfinite(pixels[:, 0]).sum() == person.present.sum()
    tip = get_point(files["pair"], "RIGHT_HAND_LANDMARKS.INDEX_FINGER_TIP")
    np.testing.assert_allclose(
        tip[:, 0, :2], make_two_person_motion().people[0].uv[:, JOINTS.index("right_index_4")], atol=1e-3
    )
    assert np.isnan(get_point(files["pair"], "RIGHT_HAND_LANDMARKS.WRIST")[:, 1]).all()


def test_pose_shares_an_index_between_consecutive_people(files):
    u = get_point(files["consecutive"], "POSE_LANDMARKS.NOSE")[..., 0]
    assert u.shape == (272, 1)
    assert np.flatnonzero(np.isnan(u)).tolist() == [250, 251]
    assert u[:250].max() + 50 < u[252:].min()


@pytest.mark.parametrize(("name", "nearer"), [("plain", "RIGHT"), ("worn", "RIGHT"), ("mirrored", "LEFT")])
def test_pose_shows_a_signer_from_the_front(files, name, nearer):
    file = files[name]
    width, height = file["size"]
    left, right, nose, wrist = (
        get_point(file, f"POSE_LANDMARKS.{joint}")[0, 0]
        for joint in ("LEFT_SHOULDER", "RIGHT_SHOULDER", "NOSE", f"{nearer}_WRIST")
    )
    assert 0 < right[0] < nose[0] < left[0] < width
    assert 0 < nose[1] < left[1] == pytest.approx(right[1], abs=0.01)
    assert left[1] < height
    # The wrist is 0.46 m ahead of shoulders that are 0.35 m apart, and z is on the scale of x over the width.
    assert (left[2] - wrist[2]) * width / (left[0] - right[0]) == pytest.approx(0.46 / 0.35, rel=0.05)
    assert file["drawn"] > 500
    assert np.isfinite(file["hands"]).all()
