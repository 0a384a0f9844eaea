"""The egocentric example's ground truth, with known noise for each camera."""

import numpy as np
from labelled import load_example

from kinesphere.datasets.pairing.merging import merge_labels
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS
from kinesphere.motion.metrics import compute_joint_errors

GROUND_TRUTH = np.tile(load_example("worn")[1].select(NECK_CAMERA_JOINTS).xyz.astype(float), (4, 1, 1))
SKELETON_RAYS = normalize_vectors(GROUND_TRUTH - (1.5, 0, -1))
CONFIDENCE = np.ones(GROUND_TRUTH.shape[:2])


def add_noise(seed, rays, depth_std, isotropic_std):
    rng = np.random.default_rng(seed)
    return (
        GROUND_TRUTH
        + rays * rng.normal(0, depth_std, (*CONFIDENCE.shape, 1))
        + rng.normal(0, isotropic_std, GROUND_TRUTH.shape)
    )


def compute_mpjpe(xyz):
    return compute_joint_errors(xyz, GROUND_TRUTH).mean()


def test_merge_labels_reduces_depth_errors_of_both_cameras():
    skeleton = add_noise(0, SKELETON_RAYS, 0.06, 0.01)
    predicted = add_noise(1, normalize_vectors(GROUND_TRUTH), 0.05, 0.01)
    assert compute_mpjpe(merge_labels(skeleton, SKELETON_RAYS, 1.2 * predicted, CONFIDENCE)) < 0.7 * min(
        compute_mpjpe(skeleton), compute_mpjpe(predicted)
    )


def test_merge_labels_downweights_model_outliers():
    skeleton = add_noise(0, SKELETON_RAYS, 0.01, 0.015)
    predicted = add_noise(1, normalize_vectors(GROUND_TRUTH), 0.04, 0.015)
    predicted[::4] = np.roll(predicted, 45, 0)[::4]
    assert compute_mpjpe(merge_labels(skeleton, SKELETON_RAYS, predicted, CONFIDENCE)) < compute_mpjpe(skeleton)
