"""Finds the bones of a capture that correspond to the skeleton's joints."""

from collections.abc import Sequence

from kinesphere.motion.bone_names import match_bone_names
from kinesphere.motion.skeleton import FINGERS, get_bilateral_names

_LIMB_JOINTS = get_bilateral_names("shoulder", "elbow", "wrist", "hip", "knee", "ankle")


def find_bones(names: Sequence[str], parents: Sequence[int]) -> dict[str, int]:
    """Return `match_bone_names`, completed from the hierarchy with the pelvis, the spine and the fingertips.

    Raises:
        ValueError: A limb bone is missing.
    """
    bones = match_bone_names(names)
    if missing := [joint for joint in _LIMB_JOINTS if joint not in bones]:
        raise ValueError(f"no bone name matches {', '.join(missing)}")

    def list_ancestors(bone: int) -> list[int]:
        return [] if parents[bone] < 0 else [parents[bone], *list_ancestors(parents[bone])]

    for joint, part in (("pelvis", "hip"), ("spine", "shoulder")):
        left, right = (list_ancestors(bones[name]) for name in get_bilateral_names(part))
        bones[joint] = next(bone for bone in left if bone in right and bone != bones.get("neck"))
    for finger in get_bilateral_names(*FINGERS):
        if bones.get(f"{finger}_3") in parents:
            bones.setdefault(f"{finger}_4", parents.index(bones[f"{finger}_3"]))
    return bones
