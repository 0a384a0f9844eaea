"""Signers with known hand poses. Positions and directions are in the signer frame: x left, y up, z forward."""

from dataclasses import dataclass, replace

import numpy as np
from motions import LEGS, TILT, make_motion, make_person, make_rotations, mask_joints

from kinesphere.geometry.rotations import build_look_at_rotation, compute_rotation_between, rotvec_to_matrix
from kinesphere.motion.skeleton import FINGERS, JOINTS, REST_OFFSETS, SIDES, get_hand_joints, get_joint_indices

FRAME_RATE = 30
WORN_CAMERA = rotvec_to_matrix(np.array([0.3, 2.4, 0.2]))
UP = (0, 1, 0)
DOWN = (0, -1, 0)
FORWARD = (0, 0, 1)
BACKWARD = (0, 0, -1)
LEFT = (1, 0, 0)
RIGHT = (-1, 0, 0)
NOSE = np.array([0, 0.175, 0.125])

# Each finger's closure from 0 to 1, from thumb to pinky.
OPEN = (0, 0, 0, 0, 0)
FIST = (1, 1, 1, 1, 1)
INDEX = (1, 0, 1, 1, 1)
TWO_FINGERS = (1, 0, 0, 1, 1)

_CLOSED_FLEXION = np.radians([75, 170, 225])  # of each bone, from the palm
_CLOSED_THUMB = np.array([(0.75, 0.55, -0.2), (0.6, 0.3, 0.7), (0.1, 0, 1)])
_SIGNER_TO_ROOM = np.array([1, -1, -1])


@dataclass(frozen=True)
class Hand:
    """The wrist's position, the directions from the wrist to the knuckles and out of the palm, and the closure."""

    wrist: tuple
    direction: tuple = UP
    palm: tuple = FORWARD
    shape: tuple = OPEN

    def reflect(self):
        return Hand(
            *(np.multiply(vector, (-1, 1, 1)) for vector in (self.wrist, self.direction, self.palm)), self.shape
        )


RIGHT_REST = Hand((-0.2, -0.52, 0.03), DOWN, LEFT, (0.2,) * 5)
LEFT_REST = RIGHT_REST.reflect()


def make_signer(times, right=(RIGHT_REST,), left=(LEFT_REST,), *, size=1.0, camera=TILT, ground=(0, 3), **degrees):
    """Return a person whose hands pass through keyframes at `times`. A hand with one keyframe is static.

    `degrees` are rotation vectors by joint, as for `make_rotations`.
    """
    frame_times = np.arange(round(times[-1] * FRAME_RATE) + 1) / FRAME_RATE
    person = make_person(make_rotations(len(frame_times), **degrees), ground, size=size, camera=camera)
    origin = person.xyz[:, get_joint_indices("left_shoulder", "right_shoulder")].mean(1, keepdims=True)
    axes = camera @ rotvec_to_matrix(np.radians(degrees.get("pelvis", (0.0, 0, 0)))) * _SIGNER_TO_ROOM
    for side, keyframes in zip(SIDES, (left, right), strict=True):
        positions = np.interp(frame_times, times, np.arange(len(times))).clip(0, len(keyframes) - 1)
        hand = _pose_hand(side, keyframes, positions)
        shoulder = np.array([0.175 if side == "left" else -0.175, 0, 0])
        elbow = _solve_elbow(shoulder, hand[:, 0])
        joints = get_joint_indices(f"{side}_elbow", *get_hand_joints(side))
        person.xyz[:, joints] = origin + size * np.concatenate([elbow[:, None], hand], 1) @ axes.T
    return replace(person, height=size * person.height)


def make_wearer(times, right=(RIGHT_REST,), left=(LEFT_REST,), **options):
    """Return a signer without legs, 0.2 m from a rotated camera, who faces it."""
    person = make_signer(times, right, left, camera=WORN_CAMERA, ground=(0, 0.2), **options)
    mask_joints(person, slice(None), LEGS)
    return replace(person, wearer=True, camera_moves=True, floor=None, up=(0.0, -1.0, 0.0))


def make_static_motion(right=RIGHT_REST, left=LEFT_REST, **options):
    return make_motion(make_signer([0, 0.5], [right], [left], **options))


def mask_fingers(person, side, frames=slice(None)):
    mask_joints(person, frames, get_joint_indices(*get_hand_joints(side)[1:]))


def _pose_hand(side, keyframes, positions):
    """Return (frames, 21, 3) at fractional keyframe `positions`, with smooth steps between them."""
    previous = positions.astype(int)
    weights = np.sin((positions - previous) * np.pi / 2)[:, None] ** 2

    def interpolate(name):
        values = np.array([getattr(hand if side == "left" else hand.reflect(), name) for hand in keyframes], float)
        return values[previous] * (1 - weights) + values[np.minimum(previous + 1, len(values) - 1)] * weights

    joints = [np.zeros((len(positions), 1, 3))]
    for finger, closure in zip(FINGERS, interpolate("shape").T[..., None], strict=True):
        base = JOINTS.index(f"left_{finger}_1")
        bones = REST_OFFSETS[base + 1 : base + 4]
        if finger == "thumb":
            rotations = compute_rotation_between(
                bones, (1 - closure[..., None]) * (0.6, 0, -0.8) + closure[..., None] * _CLOSED_THUMB
            )
        else:
            rotations = rotvec_to_matrix((closure * _CLOSED_FLEXION)[..., None] * (0, 0, 1))
        bones = np.einsum("fjab,jb->fja", rotations, bones)
        joints.append(REST_OFFSETS[base] + np.concatenate([0 * bones[:, :1], bones.cumsum(1)], 1))
    rest_axes = build_look_at_rotation(np.array([1.0, 0, 0]), np.array([0, 1.0, 0]))
    rotations = build_look_at_rotation(interpolate("direction"), interpolate("palm")) @ rest_axes.T
    hand = interpolate("wrist")[:, None] + np.concatenate(joints, 1) @ rotations.mT
    return hand if side == "left" else hand * (-1, 1, 1)


def _solve_elbow(shoulder, wrist):
    """Return the elbow of an arm with two bones of 0.265 m, below and outside the line to the wrist."""
    offset = wrist - shoulder
    bend = np.sqrt((0.265**2 - np.vecdot(offset, offset) / 4).clip(0))[:, None]
    return shoulder + offset / 2 + bend * build_look_at_rotation(offset, shoulder * 3 + (0, -1, -0.3))[..., 1]
