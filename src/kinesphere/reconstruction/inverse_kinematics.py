"""From joint positions to the skeleton: one offset for each bone, and a rotation for each joint and frame.

The solution runs from the pelvis outward. Each bone aims from its parent's solved position at its child's target,
so errors do not accumulate along a limb.
"""

from dataclasses import dataclass, field

import numpy as np

from kinesphere.geometry.alignment import fit_rotation
from kinesphere.geometry.rotations import (
    build_look_at_rotation,
    compute_rotation_between,
    matrix_to_quaternion,
    rotate_vectors,
)
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.skeleton import (
    JOINTS,
    PARENTS,
    REST_OFFSETS,
    SIDES,
    compute_forward_kinematics,
    get_bilateral_names,
    get_joint_indices,
)

_CHILDREN = [[child for child, parent in enumerate(PARENTS) if parent == joint] for joint in range(len(JOINTS))]
_PARENTS = np.array(PARENTS)
_JOINTS_BY_DEPTH = [np.array(_CHILDREN[0])]
while _next_level := [child for joint in _JOINTS_BY_DEPTH[-1] for child in _CHILDREN[joint]]:
    _JOINTS_BY_DEPTH.append(np.array(_next_level))
_REST_XYZ = compute_forward_kinematics(np.zeros(3), np.tile(np.eye(3), (len(JOINTS), 1, 1)), REST_OFFSETS)
_FORWARD = np.array([0.0, 0.0, -1.0])
_SPINE = JOINTS.index("spine")
_RIGID_PARTS = {  # the joints whose positions determine the rotation of each rigid part
    joint: _CHILDREN[joint] for joint in get_joint_indices("pelvis", "head", *get_bilateral_names("wrist", "ankle"))
} | {_SPINE: get_joint_indices("neck", *get_bilateral_names("shoulder"))}
_TWIST_CUES = {  # weighted pairs of joints; at rest the vector from the first to the second points forward
    JOINTS.index(f"{side}_{part}"): [
        (JOINTS.index(f"{side}_{start}"), JOINTS.index(f"{side}_{end}"), weight) for start, end, weight in cues
    ]
    for side in SIDES
    for part, cues in {
        "shoulder": [("elbow", "wrist", 4.0)],
        "elbow": [("pinky_1", "index_1", 4.0)],
        "hip": [("ankle", "knee", 4.0), ("heel", "toe", 1.0)],
        "knee": [("heel", "toe", 1.0)],
    }.items()
}
_CHUNK_FRAME_COUNT = 1000


@dataclass(eq=False)
class BoneOffsetEstimator:
    """A running estimate of one person's (joints, 3) T-pose `offsets`, from `counts` frames each."""

    offsets: np.ndarray = field(default_factory=REST_OFFSETS.copy)
    counts: np.ndarray = field(default_factory=lambda: np.zeros(len(JOINTS)))

    def update(self, joints: np.ndarray, offsets: np.ndarray) -> None:
        """Include the medians of (frames, `joints`, 3) `offsets`, which are NaN where unknown."""
        counts = np.isfinite(offsets[..., 0]).sum(0)
        sorted_offsets = np.sort(offsets, 0)  # np.nanmedian is far slower
        medians = sorted_offsets[[(counts - 1) // 2, counts // 2], np.arange(len(joints))].mean(0)
        self.counts[joints] += counts
        weights = counts / np.maximum(self.counts[joints], 1)
        self.offsets[joints] += np.nan_to_num(medians - self.offsets[joints]) * weights[:, None]


def solve_inverse_kinematics(targets: np.ndarray, bones: BoneOffsetEstimator) -> tuple[np.ndarray, np.ndarray]:
    """Update `bones` from (frames, JOINTS, 3) `targets`, and pose that skeleton on them.

    A joint whose target is NaN follows its parent as in the rest pose.

    Returns:
        The positions (frames, JOINTS, 3) and the local rotations (frames, JOINTS, 4), both float32.
    """
    stride = -(-len(targets) // _CHUNK_FRAME_COUNT)
    measured = _solve_frames(targets[::stride], bones, update_bones=True)
    xyz = np.empty(targets.shape, np.float32)
    quaternions = np.empty((*targets.shape[:2], 4), np.float32)
    for start in range(0, len(targets), _CHUNK_FRAME_COUNT):
        frames = slice(start, start + _CHUNK_FRAME_COUNT)
        xyz[frames], rotations = measured if stride == 1 else _solve_frames(targets[frames], bones, update_bones=False)
        rotations[:, 1:] = rotations[:, PARENTS[1:]].mT @ rotations[:, 1:]
        quaternions[frames] = matrix_to_quaternion(rotations)
    return xyz, quaternions


def _solve_frames(targets: np.ndarray, bones: BoneOffsetEstimator, update_bones: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return positions and global rotations."""
    xyz = np.empty(targets.shape)
    rotations = np.empty((*targets.shape[:2], 3, 3))
    xyz[:, 0] = targets[:, 0]
    rotations[:, 0] = _fit_rigid_part(0, targets, xyz[:, 0], np.eye(3))
    for joints in _JOINTS_BY_DEPTH:
        origins = xyz[:, _PARENTS[joints]]
        parent_rotations = rotations[:, _PARENTS[joints]]
        if update_bones:
            bones.update(joints, rotate_vectors(parent_rotations.mT, targets[:, joints] - origins))
        xyz[:, joints] = origins + rotate_vectors(parent_rotations, bones.offsets[joints])
        rotations[:, joints] = parent_rotations
        constrained = [joint for joint in joints.tolist() if np.isfinite(targets[:, _CHILDREN[joint], 0]).any()]
        for joint in _RIGID_PARTS.keys() & constrained:
            rotations[:, joint] = _fit_rigid_part(joint, targets, xyz[:, joint], rotations[:, joint])
        if aimed := [joint for joint in constrained if joint not in _RIGID_PARTS]:
            rotations[:, aimed] = _aim_bones(aimed, targets, xyz[:, aimed], rotations[:, aimed])
    return xyz, rotations


def _fit_rigid_part(joint: int, targets: np.ndarray, origin: np.ndarray, parent_rotation: np.ndarray) -> np.ndarray:
    rest_directions = normalize_vectors(_REST_XYZ[_RIGID_PARTS[joint]] - _REST_XYZ[joint])
    directions = normalize_vectors(targets[:, _RIGID_PARTS[joint]] - origin[:, None])
    if joint == 0:  # a wearer has no hips, and their pelvis rotates with the shoulders
        parent_rotation = _fit_rigid_part(_SPINE, targets, targets[:, _SPINE], parent_rotation)
    fallback = 1e-3 * rest_directions @ parent_rotation.mT
    return fit_rotation(rest_directions, np.where(np.isnan(directions), fallback, directions))


def _aim_bones(joints: list[int], targets: np.ndarray, origins: np.ndarray, parent_rotations: np.ndarray) -> np.ndarray:
    """Swing each bone onto its child's target. A limb then twists to follow the next hinge, the hand or the foot."""
    children = [_CHILDREN[joint][0] for joint in joints]
    rest_bones = REST_OFFSETS[children]
    unrotated_bones = rotate_vectors(parent_rotations, rest_bones)
    target_bones = targets[:, children] - origins
    target_bones = np.where(np.isnan(target_bones), unrotated_bones, target_bones)
    rotations = compute_rotation_between(unrotated_bones, target_bones) @ parent_rotations
    if limbs := [index for index, joint in enumerate(joints) if joint in _TWIST_CUES]:
        forward = rotations @ _FORWARD
        for index in limbs:
            for start, end, weight in _TWIST_CUES[joints[index]]:
                forward[:, index] += weight * np.nan_to_num(normalize_vectors(targets[:, end] - targets[:, start]))
        rest_axes = build_look_at_rotation(rest_bones[limbs], _FORWARD)
        rotations[:, limbs] = build_look_at_rotation(target_bones[:, limbs], forward[:, limbs]) @ rest_axes.mT
    return rotations
