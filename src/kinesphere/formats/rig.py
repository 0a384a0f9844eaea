"""The animation rig that BVH and GLB share: the usual humanoid bone names, and a pose in every frame."""

from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.interpolation import fill_gaps, fill_rotation_gaps
from kinesphere.motion.resampling import MAX_INTERPOLATED_SECONDS, find_time_gaps
from kinesphere.motion.skeleton import FINGERS, SIDES, Skeleton, get_bilateral_names
from kinesphere.motion.world import WorldPose

_CENTER_BONES = {"pelvis": "Hips", "spine": "Spine", "neck": "Neck", "head": "Head", "head_top": "HeadTop_End"}
_SIDE_BONES = {
    **{"collar": "Shoulder", "shoulder": "Arm", "elbow": "ForeArm", "wrist": "Hand"},
    **{f"{finger}_{segment}": f"Hand{finger.title()}{segment}" for finger in FINGERS for segment in (1, 2, 3, 4)},
    **{"hip": "UpLeg", "knee": "Leg", "ankle": "Foot", "toe": "ToeBase"},
}
BONE_NAMES = _CENTER_BONES | {
    f"{side}_{part}": side.title() + name for side in SIDES for part, name in _SIDE_BONES.items()
}
"""Mixamo's and MotionBuilder's name for the bone that starts at each joint."""
_SURFACE_LANDMARKS = ("nose", *get_bilateral_names("eye", "ear", "heel"))


@dataclass(frozen=True)
class Rig:
    """The joints of a skeleton that are bones. Both mappings are by joint index, in depth-first order.

    Attributes:
        names: Each bone's name in `BONE_NAMES`, or else its joint's name.
        children: Each bone's child bones.
    """

    names: dict[int, str]
    children: dict[int, list[int]]

    @classmethod
    def from_skeleton(cls, skeleton: Skeleton) -> Rig:
        rig = cls({}, {})
        pending = [0]
        while pending:
            joint = pending.pop()
            rig.names[joint] = BONE_NAMES.get(skeleton.joints[joint], skeleton.joints[joint])
            rig.children[joint] = [
                child
                for child, parent in enumerate(skeleton.parents)
                if parent == joint and (skeleton.joints[child] not in _SURFACE_LANDMARKS or child in skeleton.parents)
            ]
            pending += reversed(rig.children[joint])
        return rig

    @property
    def joints(self) -> list[int]:
        return list(self.names)


@dataclass(frozen=True, eq=False)
class Keyframes:
    """A pose for every frame of a person's span, with no NaN.

    Attributes:
        root: (frames, 3), the root's position.
        rotations: (frames, bones, 4), in the order of `Rig.joints`.
        is_gap: (frames,) bool: the interval from this frame to the next is not measured, and must not be
            interpolated. That is a pause in the timestamps, or a loss of the person that is as long as one.
    """

    root: np.ndarray
    rotations: np.ndarray
    is_gap: np.ndarray


def build_keyframes(pose: WorldPose, rig: Rig, times: np.ndarray, frame_rate: float) -> Keyframes:
    """Fill the missing values of `pose`, whose frames are at `times`.

    Brief dropouts are interpolated, and the last measured pose is held through a gap. A joint that was never found
    stays as in the T-pose.
    """
    present_indices = np.flatnonzero(pose.person.present)
    previous_present = (np.cumsum(pose.person.present) - 1).clip(0)
    is_gap = np.append(find_time_gaps(times[present_indices], frame_rate), False)[previous_present]
    source_indices = np.where(is_gap, present_indices[previous_present], np.arange(len(times)))

    rotations = np.empty((len(times), len(rig.joints), 4), np.float32)
    for bone_index, (joint, children) in enumerate(rig.children.items()):
        quaternions = pose.rotations[:, joint]
        if len(children) == 1 and np.isfinite(pose.xyz[:, joint, 0]).any():
            # A bone's direction is undefined while its only child is missing.
            quaternions = np.where(np.isnan(pose.xyz[:, children[0], :1]), np.nan, quaternions)
        held_times = _compute_held_times(times, np.isfinite(quaternions[:, 0]))
        rotations[:, bone_index] = fill_rotation_gaps(quaternions, held_times)[source_indices]
    return Keyframes(fill_gaps(pose.xyz[:, 0], times)[source_indices], rotations, is_gap)


def _compute_held_times(times: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Return interpolation times that hold the last known value until shortly before the next one."""
    known_times = times[is_known]
    if len(known_times) in (0, len(times)):
        return times
    known_counts = np.cumsum(is_known)
    previous_times = known_times[(known_counts - 1).clip(0)]
    next_times = known_times[known_counts.clip(max=len(known_times) - 1)]
    transition_starts = np.maximum(previous_times, next_times - MAX_INTERPOLATED_SECONDS)
    progress = ((times - transition_starts) / np.maximum(next_times - transition_starts, 1e-9)).clip(0, 1)
    return previous_times + progress * (next_times - previous_times)
