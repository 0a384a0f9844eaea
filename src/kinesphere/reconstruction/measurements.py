"""From a tracklet's keypoints to measurements of the skeleton's joints."""

import numpy as np

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D, EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import JOINTS, SIDES, get_hand_joints, get_joint_indices
from kinesphere.observations.observations import Tracklet
from kinesphere.reconstruction.face import sample_face_points
from kinesphere.reconstruction.sequence import PoseSequence

HAND_INDICES = [get_joint_indices(*get_hand_joints(side)) for side in SIDES]
"""The 21 joints of the left hand and of the right, with the wrist first."""


def build_sequence(tracklet: Tracklet, sample_times: np.ndarray, grid_indices: np.ndarray) -> PoseSequence:
    """Return the measurements on the grid. The hand model's wrist and knuckles replace the body model's."""
    frame_count = grid_indices[-1] + 1
    rays = np.zeros((frame_count, len(JOINTS), 3), np.float32)
    confidence = np.zeros((frame_count, len(JOINTS)), np.float32)
    has_hand = np.zeros((frame_count, len(SIDES)), bool)
    body = np.ix_(grid_indices, get_joint_indices(*(EGOCENTRIC_JOINTS if tracklet.wearer else BODY_KEYPOINTS_2D)))
    rays[body] = tracklet.rays
    confidence[body] = tracklet.confidence
    for side_index, joint_indices in enumerate(HAND_INDICES):
        is_found = tracklet.hand_confidence[:, side_index] > 0
        hand = np.ix_(grid_indices[is_found], joint_indices)
        rays[hand] = normalize_vectors(tracklet.hands[is_found, side_index])
        confidence[hand] = np.maximum(confidence[hand], tracklet.hand_confidence[is_found, side_index, None])
        has_hand[grid_indices, side_index] = is_found
    times = np.interp(np.arange(frame_count), grid_indices, sample_times)
    return PoseSequence(
        times=times,
        rays=rays,
        confidence=confidence,
        has_hand=has_hand,
        xyz=np.broadcast_to(np.float32(np.nan), rays.shape),
        contacts=np.zeros(confidence.shape, bool),
        face_points=sample_face_points(tracklet, sample_times, times),
    )


def move_onto_rays(xyz: np.ndarray, rays: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Return (..., 3) points moved toward their rays at the same distance, all the way at confidence 1."""
    return xyz + confidence[..., None] * (rays * np.sqrt(np.vecdot(xyz, xyz))[..., None] - xyz)
