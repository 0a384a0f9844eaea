"""The bones and face contours that are drawn, and their colors. The overlay and the viewer share them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kinesphere.motion.face import FACE_CONTOURS
from kinesphere.motion.skeleton import BODY_JOINTS, DEFAULT_SKELETON, FINGERS, SIDES, Skeleton

type Color = tuple[int, int, int]

# Okabe and Ito's orange and sky blue are distinguishable under every common color vision deficiency.
COLORS: dict[str, Color] = {"left": (230, 159, 0), "right": (86, 180, 233), "center": (240, 240, 240)}
FINGER_COLORS: dict[str, tuple[Color, ...]] = {
    "left": ((255, 246, 190), (255, 214, 40), (250, 150, 20), (235, 80, 30), (190, 30, 70)),
    "right": ((205, 255, 240), (70, 230, 215), (60, 165, 255), (85, 100, 250), (150, 60, 215)),
}
"""From thumb to pinky. Lightness decreases in that order, so that hue is not the only cue."""

FACE_COLOR: Color = (150, 240, 170)
FACE_REPLACED_JOINTS = ("nose", "head_top")
"""The bones to these joints would cover the face, so they are omitted in frames that have one."""

_NOSE_CONTOURS = ((168, 197, 5, 1), (98, 2, 327))
FACE_EDGES = np.array([edge for contour in (*FACE_CONTOURS.values(), *_NOSE_CONTOURS) for edge in pairwise(contour)])
"""(edges, 2) indices into the face mesh."""

_UNDRAWN_JOINT_SUFFIXES = ("collar", "eye", "ear")


@dataclass(frozen=True)
class Bone:
    """A drawn segment between the joint indices `start` and `end`. Fingers and the nose are thin."""

    start: int
    end: int
    color: Color
    is_thin: bool


def get_drawn_bones(joints: tuple[str, ...], skeleton: Skeleton = DEFAULT_SKELETON) -> tuple[Bone, ...]:
    """Return the bones of `skeleton` among `joints`, with the shoulders joined to the neck and the feet closed."""
    pairs = [
        (skeleton.joints[parent], joint)
        for joint, parent in zip(skeleton.joints[1:], skeleton.parents[1:], strict=True)
    ]
    pairs = [pair for pair in pairs if not any(name.endswith(_UNDRAWN_JOINT_SUFFIXES) for name in pair)]
    for side in SIDES:
        pairs += [("neck", f"{side}_shoulder"), (f"{side}_heel", f"{side}_toe")]
    return tuple(
        Bone(joints.index(start), joints.index(end), _get_joint_color(end), end not in BODY_JOINTS or end == "nose")
        for start, end in pairs
        if start in joints and end in joints
    )


def _get_joint_color(joint: str) -> Color:
    side, _, part = joint.partition("_")
    if side not in SIDES:
        return COLORS["center"]
    finger = part.partition("_")[0]
    return FINGER_COLORS[side][FINGERS.index(finger)] if finger in FINGERS else COLORS[side]
