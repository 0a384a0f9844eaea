"""Non-manual signals: the head's rotation, and the brows, eyes and mouth."""

import numpy as np

from kinesphere.analysis.signing.signer_pose import SignerPose
from kinesphere.geometry.rotations import build_look_at_rotation, quaternion_to_matrix
from kinesphere.geometry.vectors import compute_lengths
from kinesphere.motion.face import FACE_CONTOURS, FACE_LANDMARKS
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import SIDES

FACE_SIGNALS = (
    "left_brow_raise",
    "right_brow_raise",
    "left_eye_opening",
    "right_eye_opening",
    "mouth_opening",
    "mouth_width",
)

_EYELIDS = {"left": (386, 374), "right": (159, 145)}  # the mesh indices of the upper and the lower lid
_INNER_LIPS = (13, 14)
_FOREHEAD = 10
_NOSE_BASE = 2
_T_POSE_TO_SIGNER = np.array([1, -1, -1], np.float32)


def compute_head_axes(person: Person, pose: SignerPose) -> np.ndarray:
    """Return (frames, 3, 3): the head's left, up and forward axes as columns, in the signer frame."""
    skeleton = person.skeleton
    (joint,) = skeleton.get_indices("head")
    rotations = np.diag(_T_POSE_TO_SIGNER)
    while joint >= 0:
        rotations = quaternion_to_matrix(person.rotations[:, joint]) @ rotations
        joint = skeleton.parents[joint]
    return pose.axes.mT @ rotations


def compute_head_angles(head_axes: np.ndarray) -> np.ndarray:
    """Return (frames, 3) degrees: yaw towards the signer's left, pitch upwards, and roll towards the left shoulder."""
    forward = head_axes[..., 2]
    yaw = np.arctan2(forward[:, 0], forward[:, 2])
    pitch = np.arcsin(forward[:, 1].clip(-1, 1))
    roll = np.arctan2(-head_axes[:, 1, 0], head_axes[:, 1, 1])
    return np.degrees(np.column_stack([yaw, pitch, roll]))


def compute_face_signals(person: Person) -> dict[str, np.ndarray]:
    """Return each of `FACE_SIGNALS` as (frames,) percentages of the distance between the outer eye corners.

    Brow raise is relative to the person's median. All are NaN where there is no face.
    """
    face = person.face
    if face is None or np.isnan(face[:, 0, 0]).all():
        return {name: np.full(len(person.xyz), np.nan) for name in FACE_SIGNALS}

    def compute_distance(first: int, second: int) -> np.ndarray:
        return compute_lengths(face[:, first] - face[:, second])

    left_corner = FACE_LANDMARKS["left_eye_outer"]
    right_corner = FACE_LANDMARKS["right_eye_outer"]
    lateral = face[:, left_corner] - face[:, right_corner]
    up = build_look_at_rotation(lateral, face[:, _FOREHEAD] - face[:, _NOSE_BASE])[..., 1]
    scale = 100 / compute_lengths(lateral)
    signals = {
        "mouth_opening": scale * compute_distance(*_INNER_LIPS),
        "mouth_width": scale * compute_distance(FACE_LANDMARKS["mouth_left"], FACE_LANDMARKS["mouth_right"]),
    }
    for side in SIDES:
        eye = face[:, [FACE_LANDMARKS[f"{side}_eye_inner"], FACE_LANDMARKS[f"{side}_eye_outer"]]].mean(1)
        brow = face[:, FACE_CONTOURS[f"{side}_eyebrow_upper"]].mean(1)
        brow_height = scale * np.vecdot(brow - eye, up)
        signals[f"{side}_brow_raise"] = brow_height - np.nanmedian(brow_height)
        signals[f"{side}_eye_opening"] = scale * compute_distance(*_EYELIDS[side])
    return {name: signals[name] for name in FACE_SIGNALS}
