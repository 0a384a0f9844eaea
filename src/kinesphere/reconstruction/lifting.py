"""The stage that proposes 3D body joints from rays, by a temporal lifting model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.interpolation import interpolate_cubic
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.models.features import (
    BODY_OUTPUTS,
    EGOCENTRIC_POINTS,
    HAND_POINTS,
    WINDOW_FRAMES,
    encode_body,
    encode_egocentric,
)
from kinesphere.models.inference import InferenceSession
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D, EGOCENTRIC_JOINTS, LIFTED_JOINTS
from kinesphere.motion.skeleton import JOINTS, PARENTS, SIDES, get_flip_indices, get_hand_joints, get_joint_indices
from kinesphere.reconstruction.fingers import estimate_hand_distance
from kinesphere.reconstruction.sequence import PoseSequence, ReconstructionContext
from kinesphere.reconstruction.windows import run_windowed_model, scatter_to_grid

MIRROR_X = np.array([-1, 1, 1], np.float32)
_DEBOUNCE_SIGMA_FRAMES = 8
_OFF_IMAGE_CONFIDENCE = 0.3  # the body model extrapolates well just beyond the border
_KEYPOINT_INDICES = get_joint_indices(*BODY_KEYPOINTS_2D)


def lift_body(sequence: PoseSequence, context: ReconstructionContext) -> PoseSequence:
    """Estimate the body's joints for a person of `ADULT_HEIGHT`."""
    xyz = np.full(sequence.xyz.shape, np.nan, np.float32)
    if context.tracklet.wearer:
        xyz[:, get_joint_indices(*EGOCENTRIC_JOINTS)] = _run_egocentric_model(context)
    else:
        up = context.gravity.up if context.gravity and context.gravity.is_measured else np.zeros(3)
        xyz[:, get_joint_indices(*LIFTED_JOINTS)] = run_body_model(context.models.body, sequence, up)[:, :-1]
    if context.tracklet.xyz is not None:
        positions = np.interp(np.arange(len(xyz)), context.grid_indices, np.arange(len(context.grid_indices)))
        xyz = replace_joints(xyz, interpolate_cubic(context.tracklet.xyz, positions))
    return replace(sequence, xyz=xyz)


def run_body_model(model: InferenceSession, sequence: PoseSequence, up: np.ndarray) -> np.ndarray:
    """Return (frames, BODY_OUTPUTS, 3) in the camera frame. `up` is zero if it is unknown."""
    encode = partial(encode_body, up=np.stack([up, up * MIRROR_X]))
    inputs = (sequence.rays[:, _KEYPOINT_INDICES], _debounce_visibility(sequence.confidence[:, _KEYPOINT_INDICES]))
    return _run_with_mirroring(model, encode, inputs, BODY_KEYPOINTS_2D, BODY_OUTPUTS)


def replace_joints(xyz: np.ndarray, replacements: np.ndarray) -> np.ndarray:
    """Return (frames, JOINTS, 3) `xyz` with the finite `replacements`. Every other joint moves with its parent."""
    shifts = replacements - xyz
    shifts[:, 0] = np.nan_to_num(shifts[:, 0])
    for joint in range(1, len(JOINTS)):
        np.copyto(shifts[:, joint], shifts[:, PARENTS[joint]], where=np.isnan(shifts[:, joint]))
    shifts += xyz
    np.copyto(shifts, replacements, where=np.isfinite(replacements))
    return shifts


def _debounce_visibility(confidence: np.ndarray) -> np.ndarray:
    """Return (frames, keypoints) confidences in which a keypoint at the image's border does not flicker in and out."""
    samples = np.flatnonzero(confidence.any(1))
    is_inside = (confidence[samples] > 0).astype(np.float32)
    is_mostly_inside = smooth_gaussian(is_inside, samples, _DEBOUNCE_SIGMA_FRAMES) > 0.5
    is_mostly_inside |= ~is_mostly_inside.any(1, keepdims=True) & (is_inside > 0)
    debounced = confidence.copy()
    debounced[samples] = np.where(is_inside > 0, confidence[samples], _OFF_IMAGE_CONFIDENCE) * is_mostly_inside
    return debounced


def _run_egocentric_model(context: ReconstructionContext) -> np.ndarray:
    tracklet = context.tracklet
    names = [name.removesuffix("_close") for name in HAND_POINTS]
    side_indices = [SIDES.index(name.partition("_")[0]) for name in names]
    point_indices = [get_hand_joints(SIDES[side]).index(name) for side, name in zip(side_indices, names, strict=True)]
    hand_points = tracklet.hands[:, side_indices, point_indices]
    hand_points = hand_points * estimate_hand_distance(tracklet.hands)[:, side_indices, None]
    samples = (
        np.concatenate([tracklet.rays, normalize_vectors(hand_points)], 1),
        np.concatenate([tracklet.confidence, tracklet.hand_confidence[:, side_indices] > 0], 1),
        np.concatenate([tracklet.distance, compute_lengths(hand_points)], 1),
    )
    inputs = tuple(scatter_to_grid(values, context.grid_indices) for values in samples)
    return _run_with_mirroring(context.models.wearer, encode_egocentric, inputs, EGOCENTRIC_POINTS, EGOCENTRIC_JOINTS)


def _run_with_mirroring(
    model: InferenceSession,
    encode: Callable[..., tuple[np.ndarray, np.ndarray]],
    inputs: tuple[np.ndarray, ...],
    input_joints: tuple[str, ...],
    output_joints: tuple[str, ...],
) -> np.ndarray:
    """Average each window's prediction with that of its mirror image, so that neither side is favored."""
    input_flip = get_flip_indices(input_joints)
    output_flip = get_flip_indices(output_joints)

    def predict(rays: np.ndarray, *scalars: np.ndarray) -> np.ndarray:
        features, axes = encode(
            np.stack([rays, rays[:, input_flip] * MIRROR_X]),
            *(np.stack([values, values[:, input_flip]]) for values in scalars),
        )
        unflipped, flipped = (model(features[index])[0] @ axes[index].mT for index in (0, 1))
        return ((unflipped + flipped[:, output_flip] * MIRROR_X) / 2).astype(np.float32)

    return run_windowed_model(predict, inputs, WINDOW_FRAMES)
