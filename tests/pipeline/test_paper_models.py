from types import SimpleNamespace

import numpy as np
import pytest
from clips import load_ground_truth

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import compute_angle_between, normalize_vectors
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS, normalize_pose
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import get_joint_indices
from kinesphere.perception.crop_models import SlidingWindows, fit_translations
from kinesphere.perception.crops import (
    FRAMING_JOINTS,
    compute_box_roi,
    compute_frame_windows,
    compute_joints_roi,
    sample_crop,
)
from kinesphere.perception.location_maps import compute_ground_truth_cells, decode_location_maps
from kinesphere.video.picture import Picture

LENS = Pinhole.from_fov((480, 270), 65)


def load_joints(name, joints):
    return load_ground_truth(name)[:, get_joint_indices(*joints)].astype(float)


def test_normalize_pose_follows_the_papers_four_steps():
    normalized = normalize_pose(load_joints("worn", NECK_CAMERA_JOINTS))
    joints = dict(zip(NECK_CAMERA_JOINTS, normalized.swapaxes(0, 1), strict=True))
    shoulder_axis = joints["left_shoulder"] - joints["right_shoulder"]
    assert abs(joints["neck"] - (0, -0.1, 0.4)).max() < 1e-9
    assert abs(normalize_vectors(joints["spine"] - joints["neck"]) - (0, 1, 0)).max() < 1e-9
    assert abs(np.linalg.norm(shoulder_axis, axis=1) - 1).max() < 1e-9
    assert shoulder_axis[:, 0].min() > 0.95
    assert joints["left_wrist"][:, 2].mean() < 0


def test_normalize_pose_is_invariant_to_a_similarity_transform():
    xyz = load_joints("worn", NECK_CAMERA_JOINTS)
    transformed = 3 * xyz @ rotvec_to_matrix(np.ones(3)) + 2
    np.testing.assert_allclose(normalize_pose(transformed), normalize_pose(xyz), atol=1e-9)


def test_decode_location_maps_rotates_joints_onto_their_heatmaps():
    aligned = normalize_pose(load_joints("worn", NECK_CAMERA_JOINTS)[40])
    rotated = aligned @ rotvec_to_matrix(np.array([0.2, 2.0, 0]))
    estimate = decode_location_maps(aligned, compute_ground_truth_cells(rotated, (48, 24)), np.ones((12, 4, 24, 48)))
    rays = estimate.rays[[EGOCENTRIC_JOINTS.index(name) for name in NECK_CAMERA_JOINTS]]
    assert np.degrees(compute_angle_between(rays, rotated)).max() < 3
    assert estimate.confidence[EGOCENTRIC_JOINTS.index("nose")] < 0.5


def test_compute_box_roi_extends_a_box_to_a_square():
    rgb = np.zeros((270, 480, 3), np.uint8)
    rgb[50:250, 300:400] = 255
    roi = compute_box_roi(LENS, np.array([300, 50, 400, 250]))
    is_white = sample_crop(Picture.from_rgb(rgb), LENS, roi, 128)[..., 0] > 127
    assert is_white[:, 32:96].all()
    assert is_white.sum() == 128 * 64


def test_compute_joints_roi_faces_a_person_on_the_seam():
    xyz = load_joints("walk", FRAMING_JOINTS)[45] * (-1, 1, -1)
    roi = compute_joints_roi(Equirectangular((512, 256)), xyz)
    assert roi.axes[2, 2] < -0.9
    assert abs(roi.from_rays(xyz)).max() == pytest.approx(0.8)


def test_compute_frame_windows_takes_every_fourth_frame_at_50_hz():
    windows = compute_frame_windows(np.arange(30) / 50, 5, 12.5)
    assert windows[[0, 10]].tolist() == [[0, 0, 0, 4, 8], [2, 6, 10, 14, 18]]


class BrightnessModel:
    """Returns each crop's brightness, plus the square of its index in the window."""

    info = SimpleNamespace(frames=5, rate=12.5, input_size=(16, 16))

    def __call__(self, crops):
        return (crops.mean((2, 3, 4)) + np.arange(5) ** 2)[..., None, None] * np.ones((17, 3))


@pytest.mark.parametrize("batch_size", [1, 7, 100])
@pytest.mark.parametrize("target_indices", [None, np.array([20])])
def test_sliding_windows_average_the_five_outputs_of_a_frame(target_indices, batch_size):
    rois = [VirtualCamera(np.eye(3), 0.1)] * 40
    windows = SlidingWindows(BrightnessModel(), LENS, rois, np.arange(40) / 50, target_indices, batch_size)
    for index in range(40):
        windows.add(Picture.from_rgb(np.full((270, 480, 3), index, np.uint8)))
    assert windows.center_poses[20, 0, 0] == 20 + 4
    assert windows.mean_poses[20, 0, 0] == 20 + 6


def test_fit_translations_recovers_the_pelvis_position():
    xyz = load_joints("walk", ("pelvis", *FRAMING_JOINTS))
    translations = fit_translations(xyz[:, 1:] - xyz[:, :1], normalize_vectors(xyz[:, 1:]), np.ones((90, 13)))
    assert (np.linalg.norm(translations - xyz[:, 0], axis=1) / xyz[:, 0, 2]).max() < 0.03
