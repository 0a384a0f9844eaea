"""Observations of motion whose answer is known, for the second stage alone."""

from functools import cache

import numpy as np
from clips import WALK_LENS

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.models.spec import select_models
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import JOINTS, PARENTS, REST_OFFSETS, compute_forward_kinematics, get_joint_indices
from kinesphere.observations.observations import Observations, Tracklet
from kinesphere.reconstruction.lifting_models import LiftingModels
from kinesphere.reconstruction.measurements import HAND_INDICES
from kinesphere.reconstruction.people import reconstruct_people

UP = np.array([0.0, -1.0, 0.0])


@cache
def load_lifting_models():
    return LiftingModels.from_models(select_models())


def make_poses(times, root=(0, 0.3, 3.5), **rotvecs):
    """Return (times, JOINTS, 3) of someone with lowered arms, and these local rotation vectors: one, or one a frame."""
    rotvecs = {"left_shoulder": (0, 0, 1.3), "right_shoulder": (0, 0, -1.3)} | rotvecs
    rotations = np.empty((len(times), len(JOINTS), 3, 3))
    for joint, name in enumerate(JOINTS):
        local = rotvec_to_matrix(np.array(rotvecs.get(name, (0, 0, 0)), float))
        rotations[:, joint] = rotations[:, PARENTS[joint]] @ local if joint else local
    return compute_forward_kinematics(np.array(root), rotations, REST_OFFSETS)


def make_rotvecs(axis, angles):
    return np.outer(angles, np.eye(3)["xyz".index(axis)])


def make_tracklet(xyz, noise=0.0, has_hands=False):
    """Return the rays of (frames, JOINTS, 3) joints, with Gaussian `noise` in meters on the body's."""
    keypoints = xyz[:, get_joint_indices(*BODY_KEYPOINTS_2D)]
    rays = normalize_vectors(keypoints + np.random.default_rng(0).normal(0, noise, keypoints.shape)).astype(np.float32)
    confidence = np.ones(rays.shape[:2], np.float32)
    hands = xyz[:, HAND_INDICES].astype(np.float32)
    hands /= compute_lengths(hands[:, :, :1])[..., None] if has_hands else np.nan
    hand_confidence = np.full((len(xyz), 2), has_hands, np.float32)
    return Tracklet(np.arange(len(xyz)), rays, confidence, confidence * np.nan, hands, hand_confidence)


def reconstruct_tracklet(tracklet, times, **options):
    frames = np.arange(len(times))
    observations = Observations(frames, times, frames, (), [tracklet])
    return reconstruct_people(observations, WALK_LENS, load_lifting_models(), **options)[0]


def reconstruct_poses(xyz, times, noise=0.0, has_hands=False, **options):
    return reconstruct_tracklet(make_tracklet(xyz, noise, has_hands), times, **options)
