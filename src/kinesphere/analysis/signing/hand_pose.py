"""The location, orientation and joint angles of one hand."""

from dataclasses import dataclass

import numpy as np

from kinesphere.analysis.signing.signer_pose import MIRROR, SignerPose
from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import compute_angle_between, compute_lengths

# Indices into the 21 joints of a hand.
WRIST = 0
INDEX_KNUCKLE = 5
INDEX_TIP = 8
MIDDLE_KNUCKLE = 9
PINKY_KNUCKLE = 17
FINGERTIPS = slice(4, None, 4)

# Columns of `HandPose.angles`. The first two have one for each finger from index to pinky.
KNUCKLE_FLEXION = slice(0, 4)
INTERPHALANGEAL_FLEXION = slice(4, 8)
# 8 to 11: the index finger's spread from the middle finger and from the pinky; radial and palmar thumb abduction.
THUMB_FLEXION = 12
ANGLE_COUNT = 13

REST_HEIGHT = -0.36
"""An adult's hand rests below this y in metres, which is at about the navel."""

_MAX_HYPEREXTENSION_DEGREES = 65


@dataclass(frozen=True, eq=False)
class HandPose:
    """One hand in the signer frame. The orientation and angles are NaN while the fingers are not found.

    Attributes:
        center: (frames, 3) metres, the center of the palm. It is inferred where the hand is not visible.
        is_visible: (frames,) bool: whether the wrist is measured or the fingers are found.
        palm_normal: (frames, 3), the unit vector that the palm faces.
        direction: (frames, 3), the unit vector from the wrist to the middle knuckle.
        angles: (frames, ANGLE_COUNT) degrees. A left hand and its mirror image have the same angles.
    """

    center: np.ndarray
    is_visible: np.ndarray
    palm_normal: np.ndarray
    direction: np.ndarray
    angles: np.ndarray

    @property
    def has_fingers(self) -> np.ndarray:
        """(frames,) bool."""
        return np.isfinite(self.angles[:, 0])

    @property
    def flexion(self) -> np.ndarray:
        """(frames, 5) degrees, summed over each finger's joints, from thumb to pinky."""
        fingers = self.angles[:, KNUCKLE_FLEXION] + self.angles[:, INTERPHALANGEAL_FLEXION]
        return np.column_stack([self.angles[:, THUMB_FLEXION], fingers])


def compute_hand_pose(pose: SignerPose, side: str) -> HandPose:
    """Return the pose of the hand on `side`."""
    reflection = MIRROR if side == "right" else np.abs(MIRROR)
    xyz = pose.get_hand(side)
    wrist = xyz[:, WRIST]
    forward = xyz[:, MIDDLE_KNUCKLE] - wrist
    ulnar = xyz[:, PINKY_KNUCKLE] - xyz[:, INDEX_KNUCKLE]
    # The axes of the equivalent left hand: x is palmar, y is ulnar, and z is distal.
    axes = build_look_at_rotation(forward * reflection, ulnar * reflection) * reflection[:, None]
    angles = _compute_angles((xyz[:, 1:] @ axes).reshape(-1, 5, 4, 3))
    has_fingers = np.isfinite(angles.sum(1))
    angles[~has_fingers] = np.nan
    axes[~has_fingers] = np.nan
    is_visible = has_fingers | (pose.get_visibility(f"{side}_wrist") & pose.is_present)
    return HandPose(wrist + np.nan_to_num(forward) / 2, is_visible, axes[..., 0], axes[..., 2], angles)


def _compute_angles(fingers: np.ndarray) -> np.ndarray:
    """Return (frames, ANGLE_COUNT) degrees from (frames, 5 fingers, 4 joints, 3) positions in the hand's axes."""
    proximal = fingers[:, :, 1] - fingers[:, :, 0]
    distal = fingers[:, :, 3] - fingers[:, :, 2]
    knuckle_flexion = _compute_flexion(proximal[:, 1:])
    abduction = _compute_elevation(proximal[:, 1:], 1)
    thumb = fingers[:, 0, 3] - fingers[:, 0, 0]
    return np.column_stack(
        [
            knuckle_flexion,
            _compute_flexion(distal[:, 1:]) - knuckle_flexion,
            abduction[:, 1] - abduction[:, 0],
            abduction[:, 3] - abduction[:, 0],
            np.degrees(np.arctan2(-thumb[:, 1], thumb[:, 2])),
            _compute_elevation(thumb, 0),
            np.degrees(compute_angle_between(proximal[:, 0], distal[:, 0])),
        ]
    )


def _compute_flexion(bones: np.ndarray) -> np.ndarray:
    """Return the degrees from the distal axis towards the palm. A fist's distal bones exceed 180."""
    degrees = np.degrees(np.arctan2(bones[..., 0], bones[..., 2]))
    return np.where(degrees < -_MAX_HYPEREXTENSION_DEGREES, degrees + 360, degrees)


def _compute_elevation(bones: np.ndarray, axis: int) -> np.ndarray:
    """Return the degrees by which `bones` leave the plane that is normal to `axis`."""
    return np.degrees(np.arcsin((bones[..., axis] / np.maximum(compute_lengths(bones), 1e-9)).clip(-1, 1)))
