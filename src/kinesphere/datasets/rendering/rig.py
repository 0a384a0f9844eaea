"""The skinning rig: poses the mesh's bones from the skeleton's global rotations relative to the T-pose."""

from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation, compute_rotation_between, rotate_vectors
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.skeleton import FINGERS, JOINTS, PARENTS, SIDES, get_bilateral_names

NODES = (*JOINTS, "waist", *get_bilateral_names("upper_twist", "lower_twist"))
"""The skeleton's joints, then the helper bones that distribute a bend or a twist over the skin."""
NODE_INDEX = {name: index for index, name in enumerate(NODES)}
T_POSE_THUMB_DIRECTION = np.array([0.8, 0.0, -0.6])
"""The direction of the left thumb."""
DOWN = np.array([0.0, 1.0, 0.0])

_PARENT_NAMES = {
    **{name: JOINTS[parent] for name, parent in zip(JOINTS[1:], PARENTS[1:], strict=True)},
    "waist": "pelvis",
    "spine": "waist",
    **{f"{side}_upper_twist": f"{side}_collar" for side in SIDES},
    **{f"{side}_lower_twist": f"{side}_shoulder" for side in SIDES},
}
_PARENT_INDICES = [0, *(NODE_INDEX[_PARENT_NAMES[name]] for name in NODES[1:])]
_TOPOLOGICAL_ORDER = [NODE_INDEX["waist"], *(NODE_INDEX[name] for name in NODES[1:] if name != "waist")]
# The fraction of a joint's twist that its helper bone undoes (upper arm) or follows (forearm).
_UPPER_TWIST_FRACTION = 0.55
_LOWER_TWIST_FRACTION = 0.6


@dataclass(frozen=True)
class Rig:
    """The bones of one body.

    Attributes:
        rest_positions: (nodes, 3) in the mesh's rest pose.
        rest_to_t_pose: (nodes, 3, 3), each bone's rotation from the rest pose to the T-pose.
        offsets: (nodes, 3) from the parent, in the T-pose.
    """

    rest_positions: np.ndarray
    rest_to_t_pose: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class Performance:
    """Global `rotations` (frames, joints, 3, 3) relative to the T-pose, and the pelvis `root` (frames, 3)."""

    rotations: np.ndarray
    root: np.ndarray
    action: str


def build_x_rotation(angles: np.ndarray | float) -> np.ndarray:
    """Return (..., 3, 3) rotations by `angles` radians about the x axis."""
    return _build_axis_rotation(0, angles)


def build_y_rotation(angles: np.ndarray | float) -> np.ndarray:
    """Return (..., 3, 3) rotations by `angles` radians about the y axis."""
    return _build_axis_rotation(1, angles)


def build_z_rotation(angles: np.ndarray | float) -> np.ndarray:
    """Return (..., 3, 3) rotations by `angles` radians about the z axis."""
    return _build_axis_rotation(2, angles)


def mirror_to_side(side: str, left_rotations: np.ndarray) -> np.ndarray:
    """Return the (..., 3, 3) rotations of a left limb, mirrored if `side` is "right"."""
    return left_rotations if side == "left" else left_rotations * np.outer([-1, 1, 1], [-1, 1, 1])


def fit_rig(rest_positions: np.ndarray) -> Rig:
    """Return the rig of a symmetric body whose nodes are at `rest_positions` (nodes, 3)."""

    def get_bone(start: str, end: str) -> np.ndarray:
        return rest_positions[NODE_INDEX[f"left_{end}"]] - rest_positions[NODE_INDEX[f"left_{start}"]]

    def align_with_x_axis(direction: np.ndarray, backward: np.ndarray) -> np.ndarray:
        return np.swapaxes(build_look_at_rotation(direction, backward)[..., [2, 0, 1]], -1, -2)

    upper_arm = get_bone("shoulder", "elbow")
    forearm = get_bone("elbow", "wrist")
    hinge_axis = normalize_vectors(np.cross(upper_arm, forearm))
    left = {
        "shoulder": align_with_x_axis(upper_arm, np.cross(upper_arm, hinge_axis)),
        "elbow": align_with_x_axis(forearm, np.cross(forearm, hinge_axis)),
        "wrist": align_with_x_axis(get_bone("wrist", "middle_1"), get_bone("index_1", "pinky_1")),
        "hip": compute_rotation_between(get_bone("hip", "knee"), DOWN),
        "knee": compute_rotation_between(get_bone("knee", "ankle"), DOWN),
    }
    left["upper_twist"] = left["shoulder"]
    wrist_twist = _compute_twist_angle(left["wrist"] @ left["elbow"].T)
    left["lower_twist"] = build_x_rotation(_LOWER_TWIST_FRACTION * wrist_twist) @ left["elbow"]
    for finger in FINGERS:
        bones = np.array([get_bone(f"{finger}_{segment}", f"{finger}_{segment + 1}") for segment in (1, 2, 3)])
        if finger == "thumb":
            rotations = compute_rotation_between(bones @ left["wrist"].T, T_POSE_THUMB_DIRECTION) @ left["wrist"]
        else:
            rotations = align_with_x_axis(bones, left["wrist"][2])
        left |= {f"{finger}_{segment}": rotation for segment, rotation in enumerate(rotations, 1)}
    rest_to_t_pose = np.tile(np.eye(3), (len(NODES), 1, 1))
    for side in SIDES:
        indices = [NODE_INDEX[f"{side}_{name}"] for name in left]
        rest_to_t_pose[indices] = mirror_to_side(side, np.array(list(left.values())))
    offsets = rotate_vectors(rest_to_t_pose[_PARENT_INDICES], rest_positions - rest_positions[_PARENT_INDICES])
    return Rig(rest_positions, rest_to_t_pose, offsets)


def compute_node_positions(rig: Rig, rotations: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Return (frames, nodes, 3) from `rotations` (frames, joints, 3, 3) and `root` (frames, 3)."""
    bones = rotate_vectors(_compute_node_rotations(rotations)[:, _PARENT_INDICES], rig.offsets)
    xyz = np.empty_like(bones)
    xyz[:, 0] = root
    for node in _TOPOLOGICAL_ORDER:
        xyz[:, node] = xyz[:, _PARENT_INDICES[node]] + bones[:, node]
    return xyz


def compute_rig_t_pose(rig: Rig) -> np.ndarray:
    """Return (nodes, 3) with the pelvis at the origin."""
    return compute_node_positions(rig, create_t_pose_rotations(1), np.zeros((1, 3)))[0]


def create_t_pose_rotations(frame_count: int) -> np.ndarray:
    """Return (frames, joints, 3, 3) identity rotations."""
    return np.tile(np.eye(3), (frame_count, len(JOINTS), 1, 1))


def compute_bone_transforms(rig: Rig, rotations: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Return (frames, nodes, 3, 4) transforms from the mesh's rest pose to the world."""
    linear = _compute_node_rotations(rotations) @ rig.rest_to_t_pose
    translations = compute_node_positions(rig, rotations, root) - rotate_vectors(linear, rig.rest_positions)
    return np.concatenate([linear, translations[..., None]], -1)


def orthonormalize(matrices: np.ndarray) -> np.ndarray:
    """Return rotations from (..., 3, 3) linear blends of similar rotations."""
    return build_look_at_rotation(matrices[..., 2], matrices[..., 1])


def _build_axis_rotation(axis: int, angles: np.ndarray | float) -> np.ndarray:
    first = (axis + 1) % 3
    second = (axis + 2) % 3
    matrices = np.zeros((*np.shape(angles), 3, 3))
    matrices[..., axis, axis] = 1
    matrices[..., first, first] = matrices[..., second, second] = np.cos(angles)
    matrices[..., second, first] = np.sin(angles)
    matrices[..., first, second] = -matrices[..., second, first]
    return matrices


def _compute_twist_angle(rotations: np.ndarray) -> np.ndarray:
    """Return the angle about x in a swing-twist decomposition."""
    return np.arctan2(rotations[..., 2, 1] - rotations[..., 1, 2], rotations[..., 1, 1] + rotations[..., 2, 2])


def _compute_node_rotations(rotations: np.ndarray) -> np.ndarray:
    """Append the helper bones' rotations to the joints'."""
    helpers = {"waist": orthonormalize(rotations[:, NODE_INDEX["pelvis"]] + rotations[:, NODE_INDEX["spine"]])}
    for side in SIDES:
        collar, shoulder, elbow, wrist = (
            rotations[:, NODE_INDEX[f"{side}_{name}"]] for name in ("collar", "shoulder", "elbow", "wrist")
        )
        # The sine keeps the skin continuous where the twist passes 180 degrees.
        upper_twist = np.sin(_compute_twist_angle(collar.swapaxes(1, 2) @ shoulder))
        lower_twist = _compute_twist_angle(elbow.swapaxes(1, 2) @ wrist)
        helpers[f"{side}_upper_twist"] = shoulder @ build_x_rotation(-_UPPER_TWIST_FRACTION * upper_twist)
        helpers[f"{side}_lower_twist"] = elbow @ build_x_rotation(_LOWER_TWIST_FRACTION * lower_twist)
    return np.concatenate([rotations, np.stack([helpers[name] for name in NODES[len(JOINTS) :]], 1)], 1)
