"""Scene layout: the people, their motion and the camera's pose, which determine a clip's ground truth."""

from dataclasses import dataclass, replace

import numpy as np

from kinesphere.datasets.mocap.takes import Take
from kinesphere.datasets.rendering.assets import Assets, sample_item
from kinesphere.datasets.rendering.body import Body, sample_body
from kinesphere.datasets.rendering.collisions import resolve_arm_collisions
from kinesphere.datasets.rendering.locomotion import add_finger_motion, generate_walk, sample_take_segment
from kinesphere.datasets.rendering.random_curves import sample_smooth_curves
from kinesphere.datasets.rendering.rig import (
    NODE_INDEX,
    Performance,
    Rig,
    build_y_rotation,
    compute_node_positions,
    fit_rig,
)
from kinesphere.datasets.rendering.signing import SIGNING_ACTION, generate_signing
from kinesphere.datasets.rendering.worn_camera import sample_worn_camera
from kinesphere.geometry.rotations import build_look_at_rotation, rotate_vectors, rotvec_to_matrix
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS, compute_aligned_camera
from kinesphere.motion.skeleton import JOINTS, get_joint_indices

type Seed = int | tuple[int, ...]

FULL_SPHERE_HALF_FOV = 3.0
"""A lens whose half field of view exceeds this many radians in both directions is a 360° camera."""
RECORDED_SIGN_FRACTION = 0.2
"""The fraction of a wearer's signing that is drawn from `Assets.signs`, if there are any."""
_EGOCENTRIC_SIGNING_PROBABILITY = 0.55
_MOSTLY_SIGNING_PROBABILITY = 0.85
_EXOCENTRIC_SIGNING_PROBABILITY = 0.3
_BYSTANDER_SIGNING_PROBABILITY = 0.75
_UPPER_BODY_FRAMING_PROBABILITY = 0.6
_WIDE_ANGLE_HALF_FOV = 0.9


@dataclass(frozen=True)
class Subject:
    """A person's body and motion."""

    body: Body
    rig: Rig
    performance: Performance

    def compute_node_positions(self) -> np.ndarray:
        """Return (frames, nodes, 3) in the world frame. The first nodes are the skeleton's joints."""
        return compute_node_positions(self.rig, self.performance.rotations, self.performance.root)


@dataclass(frozen=True)
class SceneLayout:
    """The labeled subject and the camera.

    Attributes:
        camera_position: (frames, 3) in the world frame.
        camera_to_world: (frames, 3, 3).
        mount_position: (3,), a worn camera's position in the mesh's rest pose. None for an exocentric camera.
    """

    subject: Subject
    camera_position: np.ndarray
    camera_to_world: np.ndarray
    mount_position: np.ndarray | None

    def compute_joints_in_camera(self, subject: Subject | None = None) -> np.ndarray:
        """Return (frames, joints, 3) in the camera frame, of `subject` or by default of the labeled subject."""
        xyz = (subject or self.subject).compute_node_positions()[:, : len(JOINTS)]
        return (xyz - self.camera_position[:, None]) @ self.camera_to_world


def worn_truth(seed: Seed, frames: int, assets: Assets, rate: float = 30.0) -> np.ndarray:
    """Return a wearer's (frames, joints, 3) in the camera frame, in the order of `JOINTS`, without rendering."""
    layout = sample_egocentric_layout(np.random.default_rng(seed), np.arange(frames) / rate, assets)
    return layout.compute_joints_in_camera()


def sample_egocentric_layout(
    rng: np.random.Generator,
    time: np.ndarray,
    assets: Assets,
    aligned: bool = False,
    signing_probability: float | None = None,
) -> SceneLayout:
    """Sample a person who stays at the origin and wears the camera.

    Args:
        aligned: The camera has the pose that Miura & Sako's labels assume.
        signing_probability: By default 0.55, or 0.85 if the camera is `aligned` or there are no captured takes.
    """
    if signing_probability is None:
        is_mostly_signing = aligned or not assets.takes
        signing_probability = _MOSTLY_SIGNING_PROBABILITY if is_mostly_signing else _EGOCENTRIC_SIGNING_PROBABILITY
    subject = _sample_subject(rng, time, assets, signing_probability, assets.signs)
    heading = rng.uniform(0, 2 * np.pi) + sample_smooth_curves(rng, time, 9, 1)[:, 0] * rng.uniform(0.1, 1.2)
    subject = move_subject(subject, heading, np.zeros(3), in_place=True)
    xyz = subject.compute_node_positions()
    chest = subject.performance.rotations[:, NODE_INDEX["spine"]]
    if aligned:
        position, camera_to_world = compute_aligned_camera(xyz[:, get_joint_indices(*NECK_CAMERA_JOINTS)])
        offset = (position[0] - xyz[0, NODE_INDEX["neck"]]) @ chest[0]
    else:
        position, camera_to_world, offset = sample_worn_camera(rng, subject.body, xyz, chest, time)
    subject = replace(subject, performance=resolve_arm_collisions(subject.rig, subject.performance, time, position))
    return SceneLayout(subject, position, camera_to_world, subject.body.nodes[NODE_INDEX["neck"]] + offset)


def sample_exocentric_layout(
    rng: np.random.Generator, time: np.ndarray, assets: Assets, half_fov: np.ndarray, allow_signing: bool = True
) -> SceneLayout:
    """Sample a person in front of a fixed camera with a horizontal and vertical `half_fov` (2,) in radians."""
    subject = _sample_subject(rng, time, assets, _EXOCENTRIC_SIGNING_PROBABILITY * allow_signing)
    is_signing = subject.performance.action == SIGNING_ACTION
    heading = rng.normal(0, 0.5) if is_signing else rng.uniform(0, 2 * np.pi)
    subject = move_subject(subject, heading, np.zeros(3))
    subject = replace(subject, performance=resolve_arm_collisions(subject.rig, subject.performance, time, None))
    xyz = subject.compute_node_positions()[:, : len(JOINTS)]
    if is_signing and rng.random() < _UPPER_BODY_FRAMING_PROBABILITY:
        xyz = xyz[xyz[..., 1] < subject.performance.root[:, 1, None]]
    points = xyz.reshape(-1, 3)
    center = (points.min(0) + points.max(0)) / 2
    subject_half_angle = np.minimum(half_fov, 0.6) * rng.uniform(0.68, 0.88)
    offsets = points - center
    distance = (abs(offsets[:, :2]) / np.tan(subject_half_angle) - offsets[:, 2:]).max()
    position = np.array([center[0], -rng.uniform(0.8, 1.7), center[2] - distance])
    rotation = build_look_at_rotation(center - position, np.array([rng.normal(0, 0.02), 1, 0]))
    if half_fov.min() > _WIDE_ANGLE_HALF_FOV:  # A wide-angle lens need not point at the person.
        max_yaw = np.pi if half_fov.min() > FULL_SPHERE_HALF_FOV else half_fov[0] - 0.8
        rotation = build_y_rotation(rng.uniform(-max_yaw, max_yaw)) @ rotvec_to_matrix(rng.normal(0, 0.05, 3))
    return SceneLayout(subject, np.tile(position, (len(time), 1)), np.tile(rotation, (len(time), 1, 1)), None)


def sample_bystander(rng: np.random.Generator, time: np.ndarray, assets: Assets, layout: SceneLayout) -> Subject:
    """Sample a person near a worn camera and often facing it, or behind the subject of an exocentric camera."""
    bystander = _sample_subject(rng, time, assets, _BYSTANDER_SIGNING_PROBABILITY)
    if layout.mount_position is not None:
        bearing = rng.uniform(0, 2 * np.pi)
        position = build_y_rotation(bearing)[:, 2] * (0.85 + rng.exponential(0.9))
    else:
        bearing = 0.0
        depth = layout.subject.performance.root[:, 2].max() + rng.uniform(1.5, 3)
        position = np.array([rng.choice([-1, 1]) * rng.uniform(1, 3), 0, depth])
    return move_subject(bystander, bearing + rng.normal(0, 0.7), position, in_place=True)


def move_subject(
    subject: Subject, heading: np.ndarray | float, position: np.ndarray, in_place: bool = False
) -> Subject:
    """Rotate the motion by `heading` radians about the vertical, and center its path on `position`.

    `heading` and `position` (3,) may have a leading frame axis. `in_place` removes the horizontal root motion.
    """
    performance = subject.performance
    rotation = build_y_rotation(np.broadcast_to(heading, len(performance.root)))
    root = performance.root - (performance.root if in_place else performance.root.mean(0)) * (1, 0, 1)
    moved = replace(
        performance, rotations=rotation[:, None] @ performance.rotations, root=rotate_vectors(rotation, root) + position
    )
    return replace(subject, performance=moved)


def _sample_subject(
    rng: np.random.Generator,
    time: np.ndarray,
    assets: Assets,
    signing_probability: float,
    signs: tuple[Take, ...] = (),
) -> Subject:
    body = sample_body(rng)
    rig = fit_rig(body.nodes)
    selector = rng.random()
    (motion_rng,) = rng.spawn(1)  # A longer clip consumes more random numbers, which must not change the camera.
    if signs and selector < signing_probability * RECORDED_SIGN_FRACTION:
        performance = sample_take_segment(motion_rng, rig, sample_item(motion_rng, signs), time)
    elif selector < signing_probability:
        performance = generate_signing(motion_rng, rig, time, assets.hand_shapes)
    elif assets.takes:
        performance = sample_take_segment(motion_rng, rig, sample_item(motion_rng, assets.takes), time)
        performance = add_finger_motion(motion_rng, performance, time, assets.hand_shapes)
    else:
        performance = generate_walk(motion_rng, rig, time)
    return Subject(body, rig, performance)
