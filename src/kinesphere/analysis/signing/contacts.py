"""Contact of a hand with the other hand, the face and the body, each of which is a set of capsules."""

from typing import NamedTuple

import numpy as np

from kinesphere.analysis.signing.hand_pose import MIDDLE_KNUCKLE, WRIST
from kinesphere.analysis.signing.signer_pose import MIRROR, SignerPose
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import ADULT_HEIGHT, SIDES

# Distances are in metres, for an adult.
_MAX_CONTACT_DISTANCE = 0.02  # from a joint's center, so it includes the finger's radius
_DEPTH_TOLERANCE = 0.035  # along the camera's ray, where one camera measures poorly
_FINGER_RADIUS = 0.008
_PALM_RADIUS = 0.02
_FACE_REGION_RADIUS = 0.012
_TRUNK_RADIUS = 0.11
_TRUNK_HALF_WIDTH = 0.05
_CHUNK_FRAMES = 512
_TOUCHING_JOINTS = [4, 5, 6, 8, 10, 12, 16, 17, 20]  # the fingertips, and the knuckles of a fist

_FACE_REGIONS = (  # name, mesh index, and offset from the nose in the head's axes for a person without a face mesh
    ("forehead", 151, (0, 0.08, -0.02)),
    ("temple", 251, (0.06, 0.065, -0.06)),
    ("temple", 21, (-0.06, 0.065, -0.06)),
    ("eye", 374, (0.032, 0.033, -0.03)),
    ("eye", 145, (-0.032, 0.033, -0.03)),
    ("nose", 4, (0, 0, 0)),
    ("cheek", 411, (0.05, -0.015, -0.04)),
    ("cheek", 187, (-0.05, -0.015, -0.04)),
    ("ear", 454, (0.075, 0.015, -0.105)),
    ("ear", 234, (-0.075, 0.015, -0.105)),
    ("mouth", 13, (0, -0.033, -0.015)),
    ("chin", 199, (0, -0.068, -0.022)),
    ("jaw", 365, (0.048, -0.055, -0.065)),
    ("jaw", 136, (-0.048, -0.055, -0.065)),
)


class Capsule(NamedTuple):
    """The points within `radius` metres of the segment from (frames, 3) `start` to `end`."""

    name: str
    start: np.ndarray
    end: np.ndarray
    radius: float


def build_face_capsules(person: Person, pose: SignerPose, head_axes: np.ndarray) -> list[Capsule]:
    """Return the regions of the face: from its mesh, or in frames without one from the head's pose."""
    names, mesh_indices, offsets = zip(*_FACE_REGIONS, strict=True)
    scale = person.height / ADULT_HEIGHT
    centers = pose.get_joint("nose")[:, None] + scale * np.array(offsets, np.float32) @ head_axes.mT
    if person.face is not None:
        landmarks = pose.transform_points(person.face[:, mesh_indices])
        centers = np.where(np.isfinite(landmarks), landmarks, centers)
    return [
        Capsule(name, centers[:, index], centers[:, index], _FACE_REGION_RADIUS) for index, name in enumerate(names)
    ]


def build_body_capsules(pose: SignerPose, side: str, scale: float) -> list[Capsule]:
    """Return the parts that the hand on `side` can touch: the trunk, the neck, both shoulders and the other arm."""
    other_side = SIDES[1 - SIDES.index(side)]
    shoulder, elbow, wrist = (pose.get_joint(f"{other_side}_{part}") for part in ("shoulder", "elbow", "wrist"))
    near_shoulder = pose.get_joint(f"{side}_shoulder")
    pelvis = pose.get_joint("pelvis")  # the signer frame's origin is the other end of the trunk
    capsules = [
        Capsule("neck", pose.get_joint("neck"), pose.get_joint("head"), 0.055),
        Capsule("shoulder", near_shoulder, near_shoulder, 0.055),
        Capsule("shoulder", shoulder, shoulder, 0.055),
        Capsule("upper arm", (2 * shoulder + elbow) / 3, elbow, 0.045),
        Capsule("forearm", elbow, (elbow + 4 * wrist) / 5, 0.035),
    ]
    offset = np.array([scale * _TRUNK_HALF_WIDTH, 0, 0], np.float32)
    for lateral in (offset, offset * MIRROR):
        capsules.append(Capsule("chest", 0.15 * pelvis + lateral, 0.45 * pelvis + lateral, _TRUNK_RADIUS))
        capsules.append(Capsule("abdomen", 0.65 * pelvis + lateral, 0.85 * pelvis + lateral, _TRUNK_RADIUS))
    return capsules


def build_hand_capsules(pose: SignerPose, side: str) -> list[Capsule]:
    """Return the palm and fingers of the hand on `side`."""
    hand = pose.get_hand(side)
    capsules = []
    for base in range(1, hand.shape[1], 4):
        capsules.append(Capsule("hand", hand[:, WRIST], hand[:, base], _PALM_RADIUS))
        capsules.append(Capsule("hand", hand[:, base], hand[:, base + 1], _FINGER_RADIUS))
        capsules.append(Capsule("hand", hand[:, base + 1], hand[:, base + 3], _FINGER_RADIUS))
    return capsules


def find_contacts(
    pose: SignerPose, side: str, capsules: list[Capsule], is_candidate: np.ndarray, scale: float
) -> np.ndarray:
    """Return (frames,) strings: the name of the capsule that the hand on `side` touches, or an empty one.

    Args:
        is_candidate: (frames,) bool, the frames to test.
        scale: The person's size relative to an adult's.
    """
    hand = pose.get_hand(side)
    names = np.array([*(capsule.name for capsule in capsules), ""])
    radii = scale * np.array([capsule.radius for capsule in capsules], np.float32)
    nearest = np.full(len(hand), len(capsules))
    candidates = np.flatnonzero(is_candidate)
    for start in range(0, len(candidates), _CHUNK_FRAMES):
        frames = candidates[start : start + _CHUNK_FRAMES]
        palm = hand[frames][:, [WRIST, MIDDLE_KNUCKLE]].mean(1, keepdims=True)
        points = np.concatenate([hand[frames][:, _TOUCHING_JOINTS], palm], 1)
        rays = normalize_vectors(points - pose.transform_points(np.zeros((len(frames), 1, 3), np.float32), frames))
        starts = np.stack([capsule.start[frames] for capsule in capsules], 1)
        ends = np.stack([capsule.end[frames] for capsule in capsules], 1)
        distances = _compute_axis_distances(points, rays, starts, ends, scale * _DEPTH_TOLERANCE) - radii
        is_contact = distances.min(1) < scale * _MAX_CONTACT_DISTANCE
        nearest[frames[is_contact]] = distances[is_contact].argmin(1)
    return names[nearest]


def _compute_axis_distances(
    points: np.ndarray, rays: np.ndarray, starts: np.ndarray, ends: np.ndarray, depth_tolerance: float
) -> np.ndarray:
    """Return (frames, segments) distances from the nearest of `points` to each segment, or infinity if unknown.

    Each of (frames, points, 3) `points` may move by `depth_tolerance` along its unit vector in `rays`.
    """
    axes = (ends - starts)[:, None]
    offsets = points[:, :, None] - starts[:, None]
    fractions = np.einsum("...a,...a", offsets, axes) / np.maximum(np.vecdot(axes, axes), 1e-9)
    offsets -= fractions.clip(0, 1)[..., None] * axes
    depths = abs(np.einsum("fpsa,fpa->fps", offsets, rays))
    squared_distances = np.einsum("...a,...a", offsets, offsets) - depths**2 + (depths - depth_tolerance).clip(0) ** 2
    return np.sqrt(np.fmin.reduce(squared_distances, 1, initial=np.inf).clip(0))
