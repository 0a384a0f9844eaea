"""The rendered recordings that benchmarks/signing.py scores: captured signs, and wearers who point."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinesphere.datasets.mocap.takes import TAKE_RATE, Take
from kinesphere.datasets.rendering.assets import Assets
from kinesphere.datasets.rendering.body import sample_body
from kinesphere.datasets.rendering.collisions import resolve_arm_collisions
from kinesphere.datasets.rendering.hands import apply_hand_shapes, create_relaxed_hand_shape
from kinesphere.datasets.rendering.render_spec import RenderSpec, render_frames
from kinesphere.datasets.rendering.rig import (
    DOWN,
    build_y_rotation,
    build_z_rotation,
    create_t_pose_rotations,
    mirror_to_side,
    orthonormalize,
)
from kinesphere.datasets.rendering.scripted import compose_scripted_spec, create_subject
from kinesphere.datasets.rendering.staging import Subject
from kinesphere.datasets.rendering.worn_camera import sample_worn_camera
from kinesphere.geometry.rotations import build_look_at_rotation, compute_rotation_between
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.motion.skeleton import (
    JOINTS,
    REST_OFFSETS,
    SIDES,
    compute_forward_kinematics,
    get_bilateral_names,
    get_flip_indices,
    get_joint_indices,
)
from kinesphere.video.writing import VideoWriter

FRAME_RATE = 15
_FRONTAL_LENS = Pinhole.from_fov((384, 384), 45)
_WORN_LENS = Equirectangular((1024, 512))
_SPEEDS = {"corpus": (1.4, 1.4, 1.4), "frontal": (1.1, 1.75, 2.0), "worn": (1.75, 2.0, 1.1)}
_YAW_DEGREES = {"corpus": (0, 10, -10), "frontal": (-25, 25, 15)}
_LEFT_HANDED_RECORDING = 1
_MIN_RAISED_HEIGHT = 0.06  # metres above the hand's lowest position
_TRANSITION_FRAMES = 8
_POINT_FRAMES = 30
_AIM_STD = 0.05  # radians
_INDEX_SHAPE = np.array(
    [0.65, 0.7, -0.3, 0.7, 0.65, 0.25, 0.5, 0.3, 0.8, 0, 0.1, 0.2, 0.25, *[0, 1.3, 3.0, 3.8] * 3],
)
_LATERAL = np.array([1.0, 0, 0])
_SPINE, _NECK = get_joint_indices("spine", "neck")


def render_signs(path: Path, kind: str, index: int, signs: Sequence[Take], assets: Assets) -> None:
    """Render `signs` in sequence on one body. `kind` is `corpus`, `frontal` or `worn`, and `index` is 0 to 2."""
    seed = (list(_SPEEDS).index(kind), index)
    rng = np.random.default_rng(seed)
    speed = _SPEEDS[kind][index]
    take, boundaries = _concatenate_signs(signs)
    if kind != "corpus" and index == _LEFT_HANDED_RECORDING:
        take = replace(take, rotations=mirror_to_side("right", take.rotations[:, get_flip_indices(JOINTS)]))
    time = np.arange(0, boundaries[-1] / speed, 1 / FRAME_RATE)
    subject = create_subject(sample_body(rng), take, time * speed)
    if kind == "worn":
        spec = _compose_worn_spec(rng, seed, time, assets, [subject])
    else:
        target = subject.compute_node_positions()[0, _NECK] + (0, 0.08, 0)
        position = target + build_y_rotation(np.radians(_YAW_DEGREES[kind][index])) @ (0, rng.uniform(-0.2, 0.2), -1.4)
        spec = compose_scripted_spec(seed, time, _FRONTAL_LENS, assets, [subject], position, target)
    labels = [
        {"gloss": sign.name, "start": start / speed, "end": end / speed}
        for sign, start, end in zip(signs, boundaries, boundaries[1:], strict=False)
    ]
    _write_recording(path, spec, labels)


def render_pointing(path: Path, index: int, assets: Assets) -> None:
    """Render a wearer who points at each of three people and at their own chest, in a random order."""
    seed = (len(_SPEEDS), index)
    rng = np.random.default_rng(seed)
    side = "left" if index % 3 == 2 else "right"
    bearings = np.radians(np.array([-55, 0, 55]) + rng.uniform(-10, 10, 3) + rng.uniform(-15, 15))
    positions = -build_y_rotation(bearings)[..., 2] * rng.uniform(1.3, 2.4, (3, 1))
    order = rng.permutation(4).tolist()
    rest = _create_standing_rotations()
    poses = [_create_pointing_rotations(rng, side, positions[target] if target < 3 else None) for target in order]
    weights = np.sin(np.linspace(0, 1.25 * np.pi, _POINT_FRAMES).clip(0, np.pi / 2))[:, None, None, None] ** 2
    rotations = np.concatenate([a + weights * (b - a) for a, b in zip([rest, *poses], poses, strict=False)])
    time = np.arange(0, (len(rotations) - 1) / TAKE_RATE, 1 / FRAME_RATE)
    wearer = create_subject(sample_body(rng), _create_take(orthonormalize(rotations)), time)
    others = [
        create_subject(sample_body(rng), _create_take(np.stack([rest, rest])), time, bearing + np.pi, position)
        for bearing, position in zip(bearings, positions, strict=True)
    ]
    spec = _compose_worn_spec(rng, seed, time, assets, [wearer, *others])
    labels = []
    for position, target in enumerate(order):
        start, end = (np.array([0.5, 1]) + position) * _POINT_FRAMES / TAKE_RATE
        frame_index = round(start * FRAME_RATE)
        neck = spec.layout.compute_joints_in_camera(others[target])[frame_index, _NECK].tolist() if target < 3 else None
        labels.append({"side": side, "start": start, "end": end, "target_neck": neck})
    _write_recording(path, spec, labels)


def _create_take(rotations: np.ndarray) -> Take:
    return Take("scripted", rotations, np.zeros((len(rotations), 3)))


def _concatenate_signs(signs: Sequence[Take]) -> tuple[Take, list[float]]:
    """Return one take of `signs` without their rest poses, and the seconds at which each starts and the last ends."""
    segments = []
    for sign in signs:
        xyz = compute_forward_kinematics(sign.root, sign.rotations, REST_OFFSETS)
        heights = -xyz[:, get_joint_indices(*get_bilateral_names("middle_1")), 1].min(1)
        raised = np.flatnonzero(heights > heights.min() + _MIN_RAISED_HEIGHT)
        segments.append(sign.rotations[raised[0] : raised[-1] + 1])
    weights = np.linspace(0, 1, _TRANSITION_FRAMES)[:, None, None, None]
    segments = [
        np.concatenate([segment, orthonormalize(segment[-1] + weights * (following[0] - segment[-1]))])
        for segment, following in zip(segments, [*segments[1:], segments[0]], strict=True)
    ]
    boundaries = np.cumsum([0, *map(len, segments)]) / TAKE_RATE
    return _create_take(np.concatenate(segments)), boundaries.tolist()


def _create_standing_rotations() -> np.ndarray:
    rotations = create_t_pose_rotations(1)
    for side in SIDES:
        arm = get_joint_indices(f"{side}_shoulder", f"{side}_elbow", f"{side}_wrist")
        rotations[:, arm] = mirror_to_side(side, build_z_rotation(1.4))
        apply_hand_shapes(rotations, side, create_relaxed_hand_shape()[None])
    return rotations[0]


def _create_pointing_rotations(rng: np.random.Generator, side: str, position: np.ndarray | None) -> np.ndarray:
    """Return the (joints, 3, 3) pose that points at a person who stands at `position`, or at the chest if None."""
    if position is None:
        upper_arm = np.array([0.35, 0.75, -0.55])
        forearm = np.array([-0.8, -0.45, -0.3])
        hand = np.array([-0.6, 0, 0.8])
        palm = np.array([0.8, 0.2, 0.6])
    else:
        target = position * (1 if side == "left" else -1, 1, 1) - (0.17, 0, 0)  # from a left shoulder
        aim = normalize_vectors(target)
        upper_arm = normalize_vectors(aim + DOWN * rng.uniform(0.4, 1.5))
        forearm = normalize_vectors(aim - DOWN * rng.uniform(0.1, 0.5))
        hand = normalize_vectors(target - 0.28 * upper_arm - 0.25 * forearm) + rng.normal(0, _AIM_STD, 3)
        palm = DOWN - _LATERAL * rng.uniform(0, 1.5)
    shoulder_rotation = build_look_at_rotation(upper_arm, forearm)
    shoulder_rotation = shoulder_rotation @ build_look_at_rotation(_LATERAL, np.array([0, 0, -1.0])).T
    elbow_rotation = compute_rotation_between(upper_arm, forearm) @ shoulder_rotation
    wrist_rotation = build_look_at_rotation(hand, palm) @ build_look_at_rotation(_LATERAL, DOWN).T
    rotations = _create_standing_rotations()[None]
    arm = get_joint_indices(f"{side}_shoulder", f"{side}_elbow", f"{side}_wrist")
    rotations[0, arm] = mirror_to_side(side, np.stack([shoulder_rotation, elbow_rotation, wrist_rotation]))
    apply_hand_shapes(rotations, side, _INDEX_SHAPE[None])
    return rotations[0]


def _compose_worn_spec(
    rng: np.random.Generator, seed: tuple[int, int], time: np.ndarray, assets: Assets, subjects: list[Subject]
) -> RenderSpec:
    wearer, *others = subjects
    chest = wearer.performance.rotations[:, _SPINE]
    position, camera_to_world, _ = sample_worn_camera(rng, wearer.body, wearer.compute_node_positions(), chest, time)
    wearer = replace(wearer, performance=resolve_arm_collisions(wearer.rig, wearer.performance, time, position))
    target = position + camera_to_world[..., 2]
    return compose_scripted_spec(seed, time, _WORN_LENS, assets, [wearer, *others], position, target)


def _write_recording(path: Path, spec: RenderSpec, labels: list[dict[str, object]]) -> None:
    """Write the video, and then its labels to a JSON file of the same name."""
    with VideoWriter(path, spec.lens.size, FRAME_RATE, quality=20) as writer:
        for image, _ in render_frames(spec):
            writer.write(image)
    path.with_suffix(".json").write_text(json.dumps(labels))
