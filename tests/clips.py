"""The rendered examples, clips derived from them, and error metrics."""

from functools import cache
from pathlib import Path

import numpy as np

import kinesphere
from kinesphere.datasets.folder import read_truth
from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.motion.skeleton import get_bilateral_names, get_joint_indices
from kinesphere.video.picture import Picture
from kinesphere.video.source import open_source
from kinesphere.video.writing import VideoWriter

EXAMPLES = Path(__file__).parent.parent / "examples"
WALK_LENS = Pinhole.from_fov((1280, 720), 65)
LIMBS = get_joint_indices(*get_bilateral_names("shoulder", "elbow", "wrist", "hip", "knee", "ankle"))
LEG_JOINTS = ("hip", "knee", "ankle")
ARMS = get_joint_indices(*get_bilateral_names("shoulder", "elbow", "wrist", "middle_1"))


@cache
def load_images(name, count=30):
    return [frame.picture.rgb() for frame in open_source(EXAMPLES / f"{name}.mp4").frames(end=count / 30)]


@cache
def load_ground_truth(name):
    return read_truth(EXAMPLES / f"{name}.truth.npz").xyz


@cache
def track_example(name):
    return kinesphere.track(EXAMPLES / f"{name}.mp4", worn=name == "worn" or None)


def write_video(path, frames, rate=30):
    with VideoWriter(path, frames[0].shape[1::-1], rate, quality=16, preset="ultrafast") as writer:
        for frame in frames:
            writer.write(np.ascontiguousarray(frame))
    return path


def reproject_frames(frames, source_lens, target_lens, rotation):
    """Return `frames` as seen through `target_lens`, with the scene rotated by the matrix `rotation`."""
    centers = np.stack(np.meshgrid(*map(np.arange, target_lens.size)), -1).astype(np.float32) + 0.5
    uv = source_lens.rays_to_pixels(target_lens.pixels_to_rays(centers) @ rotation.astype(np.float32))
    return [Picture.from_rgb(frame).sample(uv, wrap=source_lens.name == "equirectangular") for frame in frames]


def compute_mpjpe(xyz, ground_truth):
    """Return the pelvis-relative mean error of the limb joints, in meters."""
    residual = xyz - ground_truth[: len(xyz)]
    return np.linalg.norm(residual[:, LIMBS] - residual[:, :1], axis=-1).mean()


def compute_arm_error(xyz, ground_truth):
    """Return the mean error of a wearer's arm joints after fitting one scale, in meters."""
    predicted = xyz[:, ARMS]
    expected = ground_truth[: len(xyz), ARMS]
    scale = (predicted * expected).sum() / (predicted * predicted).sum()
    return np.linalg.norm(scale * predicted - expected, axis=-1).mean()


def make_frozen_pose(ground_truth):
    """Return the trivial baseline: the mean pose of `ground_truth`, held constant for all its frames."""
    return np.broadcast_to(ground_truth.mean(0), ground_truth.shape)


def assert_accurate(xyz, ground_truth, max_error, compute_error=compute_mpjpe):
    """Assert that `xyz` is within `max_error` of `ground_truth`, and that the frozen mean pose is not.

    `ground_truth` may be another tracking result, to compare a variant of a clip with the plain one.
    """
    ground_truth = ground_truth[: len(xyz)]
    baseline_error = compute_error(make_frozen_pose(ground_truth), ground_truth)
    assert max_error < baseline_error, f"The frozen pose ({baseline_error:.4f}) passes max_error={max_error}"
    error = compute_error(xyz, ground_truth)
    assert error < max_error, f"error={error:.4f}, max_error={max_error}"


def compute_knee_correlation(xyz, ground_truth):
    """Return the lower of the two knees' correlations between predicted and true flexion."""

    def compute_flexion(joints):
        hips, knees, ankles = (joints[:, get_joint_indices(*get_bilateral_names(name))] for name in LEG_JOINTS)
        return compute_angle_between(knees - hips, ankles - knees).T

    pairs = zip(compute_flexion(xyz), compute_flexion(ground_truth[: len(xyz)]), strict=True)
    return min(np.corrcoef(predicted, expected)[0, 1] for predicted, expected in pairs)
