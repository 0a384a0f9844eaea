"""The face, with the real models on an enlarged part of the rendered walk."""

from functools import cache

import numpy as np
import pytest
from clips import WALK_LENS, load_ground_truth, load_images, reproject_frames, write_video

import kinesphere
from kinesphere.geometry.rotations import build_look_at_rotation, rotvec_to_matrix
from kinesphere.geometry.vectors import compute_angle_between, compute_lengths
from kinesphere.lenses.factory import create_lens
from kinesphere.motion.skeleton import get_joint_indices
from kinesphere.observations.faces import HEAD_KEYPOINT_LANDMARKS

FRAMES = slice(51, 59)
NOSE_AND_EYES = get_joint_indices("nose", "left_eye", "right_eye")
NECK = get_joint_indices("neck")[0]
VIEWS = {"pinhole": ((480, 480), 20, 0), "fisheye": ((1600, 1600), 70, 0.45)}  # size, fov, radians off the axis


@pytest.fixture(scope="module")
def track_view(tmp_path_factory):
    @cache
    def track_view(lens_name, face=True):
        """Return the person, and their true joints in the same camera frame."""
        size, fov, angle = VIEWS[lens_name]
        xyz = load_ground_truth("walk")[FRAMES]
        rotation = build_look_at_rotation(xyz[:, NECK].mean(0), np.array([0, 1, 0])).T
        rotation = rotvec_to_matrix(np.array([0, angle, 0])) @ rotation
        images = load_images("walk", FRAMES.stop)[FRAMES]
        frames = reproject_frames(images, WALK_LENS, create_lens(lens_name, size, fov), rotation)
        path = write_video(tmp_path_factory.mktemp("face") / "video.mp4", frames)
        (person,) = kinesphere.track(path, lens=lens_name, fov=fov, hands=False, face=face).people
        return person, xyz[person.span] @ rotation.T

    return track_view


@pytest.mark.parametrize("lens_name", VIEWS)
def test_face_lies_on_the_true_rays(track_view, lens_name):
    person, xyz = track_view(lens_name)
    landmarks = person.face[:, HEAD_KEYPOINT_LANDMARKS[:3]].mean(2)
    expected = xyz[:, NOSE_AND_EYES]
    errors = compute_angle_between(landmarks, expected) * compute_lengths(expected)
    assert np.isfinite(errors).mean() > 0.7
    assert np.nanmean(errors) < 0.015  # meters. A head that stayed in place would be over 0.05 off.


def test_face_is_attached_to_the_nose(track_view):
    person, _ = track_view("pinhole")
    assert np.nanmax(compute_lengths(person.face[:, 4] - person.xyz[:, NOSE_AND_EYES[0]])) < 0.02


def test_face_has_the_scale_of_the_skeleton(track_view):
    person, xyz = track_view("pinhole")
    scale = compute_lengths(person.xyz[:, NECK]).mean() / compute_lengths(xyz[:, NECK]).mean()
    face_height = np.nanmean(compute_lengths(person.face[:, 10] - person.face[:, 152]))
    assert face_height / scale == pytest.approx(0.16, abs=0.035)


def test_track_omits_the_face_on_request(track_view):
    assert track_view("pinhole", face=False)[0].face is None
