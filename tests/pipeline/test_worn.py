"""Egocentric tracking, on a rendered signer with exact ground truth."""

import logging

import numpy as np
import pytest
from clips import (
    ARMS,
    EXAMPLES,
    assert_accurate,
    compute_arm_error,
    load_ground_truth,
    load_images,
    reproject_frames,
    track_example,
    write_video,
)

import kinesphere
from kinesphere.datasets.folder import read_truth
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.motion.skeleton import SIDES, get_bilateral_names, get_hand_joints, get_joint_indices

SPHERE = Equirectangular((1280, 640))


def make_empty_panoramas(count):
    room = np.median(load_images("walk", 90)[::9], 0).astype(np.uint8)[40:-40, ::2]
    return [np.roll(np.hstack([room, room[:, ::-1]]), 9 * index, 1) for index in range(count)]


def compute_finger_error(xyz, ground_truth):
    """Return the wrist-relative mean error of one hand's (frames, 21, 3) joints, over the frames that have them."""
    residual = xyz - ground_truth
    return np.nanmean(np.linalg.norm(residual[:, 1:] - residual[:, :1], axis=-1))


def test_wearer_is_the_only_person():
    (person,) = track_example("worn").people
    assert person.wearer
    assert person.id == 0
    assert person.present.all()
    assert person.camera_moves


def test_wearer_has_no_legs():
    leg_indices = get_joint_indices(*get_bilateral_names("hip", "knee", "ankle", "heel", "toe"))
    assert np.isnan(track_example("worn").people[0].xyz[:, leg_indices]).all()


def test_wearer_arms_are_accurate():
    assert_accurate(track_example("worn").people[0].xyz, load_ground_truth("worn"), 0.06, compute_arm_error)


def test_wearer_arms_are_accurate_without_fitting_a_scale():
    def compute_absolute_error(xyz, ground_truth):
        return np.linalg.norm((xyz - ground_truth)[:, ARMS], axis=-1).mean()

    assert_accurate(track_example("worn").people[0].xyz, load_ground_truth("worn"), 0.06, compute_absolute_error)


@pytest.mark.parametrize("side", SIDES)
def test_wearer_fingers_are_found_where_the_hand_is_visible(side):
    knuckle, tip = get_joint_indices(f"{side}_middle_1", f"{side}_index_4")
    is_visible = read_truth(EXAMPLES / "worn.truth.npz").seen[:, knuckle]
    assert np.isfinite(track_example("worn").people[0].xyz[is_visible, tip, 0]).mean() > 0.95


@pytest.mark.parametrize("side", SIDES)
def test_wearer_fingers_are_accurate(side):
    indices = get_joint_indices(*get_hand_joints(side))
    xyz = track_example("worn").people[0].xyz[:, indices]
    assert_accurate(xyz, load_ground_truth("worn")[:, indices], 0.05, compute_finger_error)


@pytest.mark.parametrize(
    ("lens", "options"),
    [(SPHERE, {}), (DualFisheye.from_fov((1280, 640), 195), {"lens": "dual-fisheye", "fov": 195, "turn": 0})],
    ids=["equirectangular", "dual-fisheye"],
)
def test_wearer_is_independent_of_yaw_and_lens(tmp_path, lens, options):
    rotation = rotvec_to_matrix(np.array([0, 2.3, 0]))
    path = write_video(tmp_path / "a.mp4", reproject_frames(load_images("worn"), SPHERE, lens, rotation))
    (person,) = kinesphere.track(path, worn=True, people=1, hands=False, **options).people
    assert_accurate(person.xyz @ rotation, load_ground_truth("worn"), 0.065, compute_arm_error)


def test_track_detects_a_wearer_without_the_option(caplog):
    with caplog.at_level(logging.INFO):
        motion = kinesphere.track(EXAMPLES / "worn.mp4", end=0.3, hands=False)
    assert [person.wearer for person in motion.people] == [True]
    assert "tracked as worn" in caplog.text
    assert [guess.value for guess in motion.guesses if guess.subject == "worn"] == [True]


def test_track_finds_a_wearer_who_appears_late(tmp_path):
    path = write_video(tmp_path / "a.mp4", make_empty_panoramas(21) + load_images("worn"))
    (person,) = kinesphere.track(path, lens="equirectangular", hands=False).people
    assert person.wearer
    assert person.start == 21
    assert_accurate(person.xyz, load_ground_truth("worn"), 0.065, compute_arm_error)


def test_track_reports_no_wearer_in_an_empty_room(tmp_path):
    path = write_video(tmp_path / "a.mp4", make_empty_panoramas(6))
    assert kinesphere.track(path, worn=True, lens="equirectangular").people == ()
