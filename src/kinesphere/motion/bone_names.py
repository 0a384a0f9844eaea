"""Maps the bone names of common rigs to the skeleton's joints.

It covers Acclaim, Mixamo, MotionBuilder, Daz, Xsens, Rigify, Unreal, VRoid, Character Creator, 3ds Max Biped and SMPL.
"""

import re
from collections.abc import Sequence

from kinesphere.motion.skeleton import FINGERS, SIDES

_PREFIX = re.compile(r".*:|^(?:def|org)[-_]|^mixamorig\d*_?|^bip\d*|^character\d*_|^j_bip_(?:c_)?|^cc_base_")
_SEPARATORS = re.compile(r"[\W_]")

# For each joint, the names of the bone that starts there, in order of preference.
_CENTER_NAMES = {"neck": ("upperneck", "neck", "neck01", "necktwist01", "spine004"), "head": ("head", "spine006")}
_SEGMENT_NAMES = {
    "collar": ("clavicle", "collar", "shoulder"),
    "shoulder": ("humerus", "upperarm", "uparm", "arm", "shldr", "shldrbend"),
    "elbow": ("radius", "forearm", "lowerarm", "lowarm", "forearmbend"),
    "wrist": ("hand",),
    "hip": ("femur", "upleg", "upperleg", "thigh", "thighbend"),
    "knee": ("tibia", "lowerleg", "lowleg", "shin", "calf", "leg"),
    "ankle": ("foot",),
}
_TOE_NAMES = {"toe": ("toebase", "toes", "toe", "ball", "toe0")}
# Xsens and SMPL name each bone after the joint at which it starts, so their `shoulder` is the upper arm.
_JOINT_NAMES = {part: (part,) for part in _SEGMENT_NAMES}
_FINGER_NAMES = {
    f"{finger}_{number}": tuple(
        f"{prefix}{spelling}{padding}{number}"
        for spelling in (finger, {"middle": "mid", "pinky": "little"}.get(finger, finger))
        for prefix in ("", "hand", "f")
        for padding in ("", "0")
    )
    + ((f"{finger}tip",) if number == 4 else ())
    for finger in FINGERS
    for number in (1, 2, 3, 4)
}


def normalize_bone_name(name: str) -> str:
    """Return `name` in lower case, without its rig's prefix and without separators."""
    return _SEPARATORS.sub("", _PREFIX.sub("", name.lower()))


def match_bone_names(names: Sequence[str], include_toes: bool = False) -> dict[str, int]:
    """Return the index in `names` of the bone that starts at each joint, for the joints that have one.

    A toe bone starts at the ball of the foot, whereas the skeleton's toe joint is at the tip.
    """
    normalized = [normalize_bone_name(name) for name in names]
    is_named_by_joint = any(name in normalized for name in _add_side("left", ("elbow",)))
    candidates: dict[str, tuple[str, ...]] = dict(_CENTER_NAMES)
    limb_names = _JOINT_NAMES if is_named_by_joint else _SEGMENT_NAMES
    for side in SIDES:
        for part, stems in (limb_names | _FINGER_NAMES | (_TOE_NAMES if include_toes else {})).items():
            candidates[f"{side}_{part}"] = _add_side(side, stems)
    matches = {joint: [name for name in options if name in normalized] for joint, options in candidates.items()}
    return {joint: normalized.index(found[0]) for joint, found in matches.items() if found}


def _add_side(side: str, stems: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for stem in stems for marker in (side, side[0]) for name in (marker + stem, stem + marker))
