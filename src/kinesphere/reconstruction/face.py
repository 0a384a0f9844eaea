"""The face mesh in the second stage: it measures the head's pose, and is placed at the head's distance."""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.alignment import fit_rotation
from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.motion.face import FACE_LANDMARK_COUNT, FACE_LANDMARKS, get_face_flip_indices
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import REST_OFFSETS, get_bilateral_names, get_joint_indices
from kinesphere.observations.faces import HEAD_KEYPOINT_LANDMARKS, MIDLINE_LANDMARKS, get_measured_indices
from kinesphere.observations.observations import Tracklet
from kinesphere.reconstruction.sequence import PoseSequence, ReconstructionContext

_MAX_GAP_SECONDS = 0.22  # between two measurements, for the frames between them to be interpolated
_MAX_HOLD_SECONDS = 0.05  # from a measurement, for a frame that has none on its other side
_SIGMA_SECONDS = 0.025  # of the rotation's smoothing, which keeps 80% of a nod at 4 Hz
_FADE_SECONDS = 0.4
_CHUNK_FRAME_COUNT = 256

_HEAD, _NOSE = get_joint_indices("head", "nose")
_HEAD_KEYPOINTS = get_joint_indices("nose", *get_bilateral_names("eye", "ear"))
_HEAD_CHILDREN = [*_HEAD_KEYPOINTS, *get_joint_indices("head_top")]
_EAR_OFFSET = np.array([0, 0, 0.22])  # from the mesh's edge, in distances between the outer eye corners

# Landmarks that no expression moves, in meters, on an average face in the T-pose's axes.
_MIDLINE_TEMPLATE = {4: (0, 0.005, -0.076), 2: (0, 0.021, -0.061), 168: (0, -0.033, -0.052), 10: (0, -0.083, -0.045)}
_RIGHT_TEMPLATE = {
    33: (-0.044, -0.027, -0.032),
    133: (-0.019, -0.026, -0.038),
    234: (-0.077, -0.007, 0.024),
    127: (-0.077, -0.024, 0.02),
}
_LEFT_TEMPLATE = {int(get_face_flip_indices()[index]): (-x, y, z) for index, (x, y, z) in _RIGHT_TEMPLATE.items()}
_TEMPLATE = _MIDLINE_TEMPLATE | _RIGHT_TEMPLATE | _LEFT_TEMPLATE
_TOUCH_LANDMARKS = [MIDLINE_LANDMARKS[name] for name in ("nose_tip", "lower_lip", "chin", "forehead")]
_KEY_LANDMARKS = list(dict.fromkeys([*_TOUCH_LANDMARKS, *_TEMPLATE]))


def _get_key_indices(landmarks: object) -> np.ndarray:
    return np.vectorize(_KEY_LANDMARKS.index)(landmarks)


_TOUCH_KEYS = _get_key_indices(_TOUCH_LANDMARKS)
_TEMPLATE_KEYS = _get_key_indices(list(_TEMPLATE))
_HEAD_KEYPOINT_KEYS = _get_key_indices(HEAD_KEYPOINT_LANDMARKS)
_EYE_CORNER_KEYS = _get_key_indices([FACE_LANDMARKS["left_eye_outer"], FACE_LANDMARKS["right_eye_outer"]])


def sample_face_points(tracklet: Tracklet, sample_times: np.ndarray, times: np.ndarray) -> np.ndarray | None:
    """Return `PoseSequence.face_points` at `times`, or None if the face was never measured."""
    if tracklet.faces is None or not tracklet.faces.astype(bool).any():
        return None
    return _interpolate_meshes(tracklet.faces, sample_times, times, _KEY_LANDMARKS)


def align_head_to_face(sequence: PoseSequence, context: ReconstructionContext) -> PoseSequence:
    """Where the face was measured, give the lifted head its rotation, and take the head's keypoints from it.

    A wearer is left unchanged, since only their nose is estimated.
    """
    if sequence.face_points is None or context.tracklet.wearer:
        return sequence
    frames = np.flatnonzero(np.isfinite(sequence.face_points[:, 0, 0]))
    if not len(frames):
        return sequence
    points = sequence.face_points[frames]
    face_rotations = _fit_centered_rotation(np.array(list(_TEMPLATE.values())), points[:, _TEMPLATE_KEYS])
    face_rotations = fit_rotation(np.eye(3), smooth_gaussian(face_rotations, sequence.times[frames], _SIGMA_SECONDS).mT)

    xyz = sequence.xyz.copy()
    offsets = xyz[np.ix_(frames, _HEAD_CHILDREN)] - xyz[frames, _HEAD, None]
    head_rotations = fit_rotation(normalize_vectors(REST_OFFSETS[_HEAD_CHILDREN]), normalize_vectors(offsets))
    corrections = offsets @ head_rotations @ face_rotations.mT - offsets
    xyz[:, _HEAD_CHILDREN] += _extend_corrections(corrections, frames, sequence.times)

    keypoints = points[:, _HEAD_KEYPOINT_KEYS].mean(2)
    eye_distances = compute_lengths(np.diff(points[:, _EYE_CORNER_KEYS], axis=1))
    keypoints[:, -2:] += (eye_distances * (face_rotations @ _EAR_OFFSET))[:, None]
    rays = sequence.rays.copy()
    head_rays = rays[:, _HEAD_KEYPOINTS]
    is_measured = head_rays.any(-1, keepdims=True)
    corrections = (normalize_vectors(keypoints) - head_rays[frames]) * is_measured[frames]
    head_rays += _extend_corrections(corrections, frames, sequence.times)
    rays[:, _HEAD_KEYPOINTS] = normalize_vectors(head_rays) * is_measured
    confidence = sequence.confidence.copy()
    confidence[np.ix_(frames, _HEAD_KEYPOINTS)] = confidence[np.ix_(frames, _HEAD_KEYPOINTS)] > 0
    return replace(sequence, xyz=xyz, rays=rays, confidence=confidence)


def locate_touch_points(face_points: np.ndarray, nose_xyz: np.ndarray) -> np.ndarray:
    """Return the (frames, 4, 3) nose tip, mouth, chin and forehead in meters, NaN where the face was not measured."""
    points = face_points[:, _TOUCH_KEYS]
    return points * (compute_lengths(nose_xyz) / compute_lengths(points[:, 0]))[:, None, None]


def add_face(person: Person, tracklet: Tracklet, times: np.ndarray) -> Person:
    """Return `person` with their face on its measured rays, with its nose tip at the distance of the joint `nose`.

    Args:
        times: `Observations.times`.
    """
    if tracklet.faces is None or not tracklet.faces.astype(bool).any():
        return person
    landmarks = list(range(FACE_LANDMARK_COUNT))
    face = _interpolate_meshes(tracklet.faces, times[tracklet.frame_indices], times[person.span], landmarks)
    face *= (compute_lengths(person.xyz[:, _NOSE]) / compute_lengths(face[:, MIDLINE_LANDMARKS["nose_tip"]]))[
        :, None, None
    ]
    return replace(person, face=face)


def _extend_corrections(corrections: np.ndarray, frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (times, points, 3) from `corrections` at `frames`. They fade out, so that a lost face causes no jump."""
    positions = np.interp(times, times[frames], np.arange(len(frames)))
    earlier = np.floor(positions).astype(int)
    later = np.ceil(positions).astype(int)
    fractions = (positions - earlier)[:, None, None]
    weights = np.exp(-(((times - times[frames[np.round(positions).astype(int)]]) / _FADE_SECONDS) ** 2))
    return weights[:, None, None] * ((1 - fractions) * corrections[earlier] + fractions * corrections[later])


def _interpolate_meshes(
    faces: np.ndarray, sample_times: np.ndarray, times: np.ndarray, landmarks: list[int]
) -> np.ndarray:
    """Return (times, landmarks, 3) float32, NaN far from any measurement. No other array of that size is allocated."""
    measured = get_measured_indices(faces)
    measured_times = sample_times[measured]
    positions = np.interp(times, measured_times, np.arange(len(measured)))
    earlier = np.floor(positions).astype(int)
    later = np.ceil(positions).astype(int)
    nearest = np.round(positions).astype(int)
    is_bridged = (later > earlier) & (measured_times[later] - measured_times[earlier] < _MAX_GAP_SECONDS)
    weights = np.where(is_bridged, positions - earlier, nearest - earlier).astype(np.float32)
    weights[~is_bridged & (abs(measured_times[nearest] - times) > _MAX_HOLD_SECONDS)] = np.nan

    result = np.empty((len(times), len(landmarks), 3), np.float32)
    landmark_indices = np.array(landmarks)
    for start in range(0, len(times), _CHUNK_FRAME_COUNT):
        frames = slice(start, start + _CHUNK_FRAME_COUNT)
        first = earlier[start]
        meshes = faces[measured[first : later[frames][-1] + 1]]
        points = np.array([mesh.center + mesh.offsets[landmark_indices] for mesh in meshes])
        earlier_points = points[earlier[frames] - first]
        result[frames] = earlier_points + weights[frames, None, None] * (points[later[frames] - first] - earlier_points)
    return result


def _fit_centered_rotation(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return fit_rotation(source - source.mean(-2, keepdims=True), target - target.mean(-2, keepdims=True))
