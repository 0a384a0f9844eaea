"""The stages that propose 3D fingers from the hand model's keypoints."""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.models.features import WINDOW_FRAMES, encode_hand
from kinesphere.models.inference import InferenceSession
from kinesphere.motion.skeleton import PARENTS, REST_OFFSETS, SIDES, get_bilateral_names, get_joint_indices
from kinesphere.reconstruction.measurements import HAND_INDICES
from kinesphere.reconstruction.sequence import PoseSequence, ReconstructionContext
from kinesphere.reconstruction.windows import run_windowed_model, scatter_to_grid

TO_LEFT_HAND = np.array([[1, 1, 1], [-1, 1, 1]], np.float32)
"""For each side, the factors that make its hand a left hand, and back."""

_FINGER_PARENTS = [HAND_INDICES[0].index(PARENTS[joint]) for joint in HAND_INDICES[0][1:]]
_ADULT_BONE_SUM = float(compute_lengths(REST_OFFSETS[HAND_INDICES[0][1:]]).sum())
_WRISTS = [indices[0] for indices in HAND_INDICES]
_MIDDLE_KNUCKLES = get_joint_indices(*get_bilateral_names("middle_1"))
_ELBOWS = get_joint_indices(*get_bilateral_names("elbow"))
_MAX_COPY_DISTANCE = 0.012  # meters across the line of sight, as a mean over corresponding keypoints
_OWNER_SIGMA_SECONDS = 0.3
_DEPTH_PER_ALIGNMENT = 0.3  # meters nearer the camera that outweigh a difference of 1 in the cosine to the forearm
_MAX_GAP_SECONDS = 0.25  # between two measurements of a hand, across which its fingers are inferred


def estimate_hand_distance(points: np.ndarray) -> np.ndarray:
    """Return the wrist's distance in meters for an adult's hand, from (..., 21, 3) points with the wrist at 1."""
    return _ADULT_BONE_SUM / compute_lengths(points[..., 1:, :] - points[..., _FINGER_PARENTS, :]).sum(-1)


def reject_copied_hands(sequence: PoseSequence, _: ReconstructionContext) -> PoseSequence:
    """Where both hands have the same keypoints, the camera sees only one: drop the other's fingers.

    The visible hand is the one that continues its forearm, and is nearer to the camera.
    """
    distances = compute_lengths(sequence.xyz[:, _WRISTS])
    left_rays, right_rays = (sequence.rays[:, indices] for indices in HAND_INDICES)
    separations = compute_lengths(left_rays - right_rays).mean(1) * distances.min(1)
    is_copy = sequence.has_hand.all(1) & (separations < _MAX_COPY_DISTANCE)
    if not is_copy.any():
        return sequence
    hand_directions = sequence.rays[:, _MIDDLE_KNUCKLES] - sequence.rays[:, _WRISTS]
    forearm_directions = sequence.rays[:, _WRISTS] - normalize_vectors(sequence.xyz[:, _ELBOWS])
    alignments = np.vecdot(normalize_vectors(hand_directions), normalize_vectors(forearm_directions))
    scores = (alignments - distances / _DEPTH_PER_ALIGNMENT) * is_copy[:, None]
    hidden_sides = smooth_gaussian(scores, sequence.times, _OWNER_SIGMA_SECONDS).argmin(1)
    is_hidden = is_copy[:, None] & (hidden_sides[:, None] == np.arange(len(SIDES)))
    confidence = sequence.confidence.copy()
    for side_index, indices in enumerate(HAND_INDICES):
        confidence[np.ix_(is_hidden[:, side_index], indices[1:])] = 0
    return replace(sequence, confidence=confidence, has_hand=sequence.has_hand & ~is_hidden)


def lift_fingers(sequence: PoseSequence, context: ReconstructionContext) -> PoseSequence:
    """Estimate the fingers at an adult's size. They stay NaN while their hand is lost for long."""
    xyz = sequence.xyz.copy()
    for side_index, side in enumerate(SIDES):
        has_hand = sequence.has_hand[:, side_index]
        if not has_hand.any():
            continue
        to_left = TO_LEFT_HAND[side_index]
        points = scatter_to_grid(context.tracklet.hands[:, side_index], context.grid_indices)
        arm = xyz[:, get_joint_indices(*(f"{side}_{part}" for part in ("wrist", "elbow", "index_1", "pinky_1")))]
        fingers = _run_hand_model(context.models.hand, points * to_left, has_hand, arm * to_left)
        wrist_index, *finger_indices = HAND_INDICES[side_index]
        is_usable = _bridge_short_gaps(has_hand, sequence.times)
        xyz[np.ix_(is_usable, finger_indices)] = (fingers * to_left + xyz[:, wrist_index, None])[is_usable]
    return replace(sequence, xyz=xyz)


def _bridge_short_gaps(has_hand: np.ndarray, times: np.ndarray) -> np.ndarray:
    measured_times = np.concatenate([[-np.inf], times[has_hand], [np.inf]])
    following = np.searchsorted(measured_times, times, "right")
    return has_hand | (measured_times[following] - measured_times[following - 1] <= _MAX_GAP_SECONDS)


def _run_hand_model(model: InferenceSession, points: np.ndarray, has_hand: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """Return a left hand's (frames, 20, 3) fingers relative to the wrist."""

    def predict(points: np.ndarray, confidence: np.ndarray, arm: np.ndarray) -> np.ndarray:
        if not confidence.any():
            return np.zeros((WINDOW_FRAMES, 20, 3), np.float32)
        features, axes = encode_hand(points[None], confidence[None], arm[None])
        return (model(features[0])[0] @ axes[0].mT).astype(np.float32)

    return run_windowed_model(predict, (points, has_hand, arm), WINDOW_FRAMES)
