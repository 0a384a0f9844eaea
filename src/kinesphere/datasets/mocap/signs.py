"""Reads recorded signs, which are takes with fingers."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from kinesphere.datasets.mocap.hand_retargeting import HAND_JOINTS, retarget_hands
from kinesphere.datasets.mocap.takes import Take, read_takes
from kinesphere.errors import KinesphereError
from kinesphere.geometry.rotations import build_look_at_rotation, compute_rotation_between, rotate_vectors
from kinesphere.motion.bone_names import match_bone_names
from kinesphere.motion.skeleton import JOINTS, REST_OFFSETS, SIDES, get_bilateral_names, get_joint_indices

_VALIDATION_INTERVAL = 5
_Z_UP_TO_Y_DOWN = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], float)
_MAX_STEP_METERS = 0.2  # between frames; a larger step at the start is the exporter's T-pose
_MIN_STEP_METERS = 0.001  # smaller steps at the end are padding
_PELVIS_HEIGHT = REST_OFFSETS[get_joint_indices("left_knee", "left_ankle", "left_toe"), 1].sum()
_REQUIRED_JOINTS = (*get_bilateral_names("shoulder", "elbow"), *HAND_JOINTS)


def read_signs(directories: Iterable[Path]) -> list[Take]:
    """Return the signs in the NPZ files under `directories`, and their loose BVH takes that have fingers.

    An NPZ file holds `joints`, the bone names of a common rig with the pelvis first, and one (frames, joints, 3) array
    per sign: meters at 30 frames/s, z up, facing -y. Its signers get straight legs. A file without `joints` is ignored.
    """
    signs = []
    for directory in map(Path, directories):
        for path in sorted(directory.rglob("[!.]*.npz")):
            try:
                signs += _read_npz(path)
            except (ValueError, LookupError, OSError, EOFError, zipfile.BadZipFile) as error:
                raise KinesphereError(f"Cannot read the signs in {path} ({error}): fix or remove the file.") from error
        if any(directory.rglob("[!.]*.bvh", case_sensitive=False)):
            signs += [take for take in read_takes([directory]) if take.rotations.shape[1] == len(JOINTS)]
    return signs


def split_signs(signs: list[Take]) -> tuple[list[Take], list[Take]]:
    """Return the training signs and the validation signs, which are every fifth."""
    training_signs = [sign for index, sign in enumerate(signs) if index % _VALIDATION_INTERVAL != 1]
    return training_signs, signs[1::_VALIDATION_INTERVAL]


def _read_npz(path: Path) -> list[Take]:
    with np.load(path) as arrays:
        if "joints" not in arrays:
            return []
        names = arrays["joints"].tolist()
        bones = match_bone_names(names)
        if missing := [joint for joint in _REQUIRED_JOINTS if joint not in bones]:
            raise ValueError(f"no bone name matches {', '.join(missing)}")
        bones["pelvis"] = 0
        signs = []
        for gloss in sorted(set(arrays) - {"joints"}):
            points = _trim_padding(arrays[gloss] @ _Z_UP_TO_Y_DOWN)
            rotations = _compute_rotations({joint: points[:, bone] for joint, bone in bones.items()})
            root = np.full((len(points), 3), (0, -_PELVIS_HEIGHT, 0), np.float32)
            signs.append(Take(f"{path.stem}/{gloss}", rotations, root))
        return signs


def _trim_padding(points: np.ndarray) -> np.ndarray:
    steps = abs(np.diff(points, axis=0)).max((1, 2))
    moving = np.flatnonzero((steps > _MIN_STEP_METERS) & (steps < _MAX_STEP_METERS))
    if not len(moving) or not np.isfinite(points).all():
        raise ValueError("expected finite positions in meters that change over time")
    return points[moving[0] : moving[-1] + 2]


def _compute_rotations(xyz: dict[str, np.ndarray]) -> np.ndarray:
    left, right = (xyz[name] for name in get_bilateral_names("shoulder"))
    down = xyz["pelvis"] - (left + right) / 2
    trunk = build_look_at_rotation(np.cross(left - right, down), down)
    rotations = np.tile(trunk[:, None], (1, len(JOINTS), 1, 1))
    rotations[:, get_joint_indices(*get_bilateral_names("hip", "knee", "ankle", "heel", "toe"))] = np.eye(3)
    for side, sign in zip(SIDES, (1, -1), strict=True):
        shoulder, elbow, wrist = (xyz[f"{side}_{part}"] for part in ("shoulder", "elbow", "wrist"))
        lateral = np.array([sign, 0.0, 0.0])
        # At rest the elbow flexes toward -z. The trunk's forward axis decides the twist of a straight arm.
        flexion_direction = wrist - elbow - 0.03 * trunk[..., 2]
        rest_frame = build_look_at_rotation(lateral, np.array([0, 0, -1.0]))
        upper_arm = build_look_at_rotation(elbow - shoulder, flexion_direction) @ rest_frame.T
        forearm = compute_rotation_between(rotate_vectors(upper_arm, lateral), wrist - elbow) @ upper_arm
        rotations[:, JOINTS.index(f"{side}_shoulder")] = upper_arm
        rotations[:, JOINTS.index(f"{side}_elbow")] = forearm
    retarget_hands(rotations, xyz)
    return rotations.astype(np.float32)
