"""From a fitted `PoseSequence` on its time grid to a `Person` at the video's frames."""

from collections.abc import Callable

import numpy as np

from kinesphere.geometry.interpolation import interpolate_cubic
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors, remove_component
from kinesphere.lenses.lens import Lens, is_in_image
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import BODY_JOINTS, JOINTS, SIDES, get_bilateral_names, get_joint_indices
from kinesphere.observations.estimates import MIN_VISIBLE_CONFIDENCE
from kinesphere.observations.observations import Observations, Tracklet
from kinesphere.reconstruction.contacts import estimate_floor_height
from kinesphere.reconstruction.inverse_kinematics import BoneOffsetEstimator, solve_inverse_kinematics
from kinesphere.reconstruction.measurements import HAND_INDICES
from kinesphere.reconstruction.sequence import PoseSequence, ReconstructionContext
from kinesphere.reconstruction.subframes import add_fast_motion, has_subframes, measure_subframe_keypoints

_ALWAYS_REPORTED = [*range(len(BODY_JOINTS)), *get_joint_indices(*get_bilateral_names("middle_1"))]
_LEGS = get_joint_indices(*get_bilateral_names("hip", "knee", "ankle", "heel", "toe"))
_PELVIS, _NECK = get_joint_indices("pelvis", "neck")
_CONFIDENCE_SOURCE_JOINTS = {  # a joint that no model measures has the least confidence of the joints around it
    "pelvis": get_bilateral_names("hip"),
    "spine": get_bilateral_names("hip", "shoulder"),
    "neck": get_bilateral_names("shoulder"),
    "head": ("nose", *get_bilateral_names("ear")),
    "head_top": ("nose", *get_bilateral_names("ear")),
    **{f"{side}_collar": get_bilateral_names("shoulder") for side in SIDES},
    **{f"{side}_middle_1": (f"{side}_index_1", f"{side}_pinky_1") for side in SIDES},
}
_MAX_SAMPLE_SECONDS = 0.1  # a sample represents later frames for no longer than this
_REJECTED_CONFIDENCE = 0.25
_CHUNK_FRAME_COUNT = 2000


def assemble_person(
    person_id: int,
    sequence: PoseSequence,
    context: ReconstructionContext,
    observations: Observations,
    lens: Lens,
    bones: BoneOffsetEstimator,
) -> Person:
    """Pose one skeleton, whose offsets `bones` measures further, in every frame that a sample of `sequence` represents.

    `sequence` may lack the first frames of the tracklet's grid.
    """
    tracklet = context.tracklet
    grid_indices = context.grid_indices - (context.grid_indices[-1] + 1 - len(sequence.times))
    frame_indices = _find_represented_frames(tracklet.frame_indices[grid_indices >= 0], observations)
    sample_indices = np.searchsorted(tracklet.frame_indices, observations.sample_indices[frame_indices])
    grid_indices = grid_indices[sample_indices]
    positions = np.interp(observations.times[frame_indices], sequence.times, np.arange(len(sequence.times)))
    targets = _resample_joints(sequence.xyz, positions)
    is_reported = _find_reported_joints(targets, tracklet.wearer)
    is_sampled = tracklet.frame_indices[sample_indices] == frame_indices
    keypoints = _map_chunks(lambda indices: lens.rays_to_pixels(sequence.rays[indices]), grid_indices)
    is_measured = _find_measured_keypoints(tracklet, sample_indices) & (sequence.confidence[grid_indices] > 0)
    keypoints[~(is_measured & is_sampled[:, None])] = np.nan
    if has_subframes(tracklet):
        keypoints[~is_sampled] = measure_subframe_keypoints(sequence, tracklet, frame_indices, positions, lens)[
            ~is_sampled
        ]
        targets = add_fast_motion(targets, keypoints, is_sampled, observations.times[frame_indices], lens)
    xyz, rotations = solve_inverse_kinematics(targets, bones)
    del targets

    uv = _map_chunks(lens.rays_to_pixels, xyz)
    confidence = _compute_confidence(sequence, context.config.max_ray_distance)[grid_indices] * is_in_image(lens, uv)
    contacts = sequence.contacts[grid_indices]
    up = context.gravity.up if context.gravity else normalize_vectors((xyz[:, _NECK] - xyz[:, _PELVIS]).mean(0))
    floor = None if tracklet.wearer else estimate_floor_height(xyz, contacts, confidence, up)
    for values in (xyz, uv, confidence, rotations):
        values[~is_reported] = np.nan
    offsets = bones.offsets.astype(np.float32)
    if tracklet.wearer:
        offsets[_LEGS] = np.nan
    person = Person(
        id=person_id,
        start=int(frame_indices[0]),
        xyz=xyz,
        uv=uv,
        confidence=confidence,
        seen=confidence >= MIN_VISIBLE_CONFIDENCE,
        rotations=rotations,
        offsets=offsets,
        wearer=tracklet.wearer,
        up=(float(up[0]), float(up[1]), float(up[2])),
        floor=floor,
        camera_moves=not context.is_camera_fixed,
        keypoints=keypoints,
        contacts=contacts,
    )
    return person.map_frame_arrays(lambda values: _scatter_to_span(values, frame_indices - frame_indices[0]))


def _map_chunks(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """Return the float32 result of `function` on all frames, whose temporary arrays would outweigh the result."""
    starts = range(0, len(values), _CHUNK_FRAME_COUNT)
    return np.concatenate([function(values[start : start + _CHUNK_FRAME_COUNT]) for start in starts], dtype=np.float32)


def _find_represented_frames(sampled_frames: np.ndarray, observations: Observations) -> np.ndarray:
    stop = np.searchsorted(observations.times, observations.times[sampled_frames[-1]] + _MAX_SAMPLE_SECONDS)
    is_represented = np.isin(observations.sample_indices[sampled_frames[0] : stop], sampled_frames)
    return sampled_frames[0] + np.flatnonzero(is_represented)


def _resample_joints(xyz: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate at fractional grid `positions`. Next to a gap in a finger, its latest offset from the wrist holds."""
    latest = np.floor(positions + 1e-6).astype(int)
    if np.allclose(positions, latest, rtol=0, atol=1e-6):
        return xyz[latest]
    resampled = interpolate_cubic(xyz, positions)
    for wrist, *fingers in HAND_INDICES:
        frames = np.flatnonzero(np.isnan(resampled[:, fingers[0], 0]) & np.isfinite(xyz[latest, fingers[0], 0]))
        shifts = resampled[frames, wrist] - xyz[latest[frames], wrist]
        resampled[np.ix_(frames, fingers)] = xyz[np.ix_(latest[frames], fingers)] + shifts[:, None]
    return resampled


def _find_reported_joints(targets: np.ndarray, is_wearer: bool) -> np.ndarray:
    """Return (frames, JOINTS): the body, but no wearer's legs, and the fingers of whole hands."""
    is_reported = np.isfinite(targets[..., 0])
    for _, *fingers in HAND_INDICES:
        is_reported[:, fingers] = is_reported[:, fingers].all(1, keepdims=True)
    is_reported[:, _ALWAYS_REPORTED] = True
    is_reported[:, _LEGS] = not is_wearer
    return is_reported


def _compute_confidence(sequence: PoseSequence, max_ray_distance: float) -> np.ndarray:
    """Return (grid frames, JOINTS). A keypoint that the fit left far from its joint is no longer trusted."""
    confidence = sequence.confidence.copy()
    distances = _map_chunks(
        lambda frames: compute_lengths(remove_component(sequence.xyz[frames], sequence.rays[frames])),
        np.arange(len(confidence)),
    )
    confidence[distances > max_ray_distance] *= _REJECTED_CONFIDENCE
    for name, sources in _CONFIDENCE_SOURCE_JOINTS.items():
        joint = JOINTS.index(name)
        inferred = confidence[:, get_joint_indices(*sources)].min(1)
        confidence[:, joint] = np.where(sequence.confidence[:, joint] > 0, confidence[:, joint], inferred)
    return confidence


def _find_measured_keypoints(tracklet: Tracklet, sample_indices: np.ndarray) -> np.ndarray:
    """Return (frames, JOINTS): false where the tracker interpolated a body instead of measuring it."""
    is_measured = np.ones((len(sample_indices), len(JOINTS)), bool)
    if tracklet.is_interpolated is not None:
        is_measured[tracklet.is_interpolated[sample_indices]] = False
    for side_index, indices in enumerate(HAND_INDICES):
        is_measured[np.ix_(tracklet.hand_confidence[sample_indices, side_index] > 0, indices)] = True
    return is_measured


def _scatter_to_span(values: np.ndarray, span_indices: np.ndarray) -> np.ndarray:
    if len(span_indices) == span_indices[-1] + 1:
        return values
    spanned = np.full(
        (span_indices[-1] + 1, *values.shape[1:]), False if values.dtype == bool else np.nan, values.dtype
    )
    spanned[span_indices] = values
    return spanned
