"""Motions with known answers: people posed in a room, in the frame of a tilted camera."""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.rotations import matrix_to_quaternion, quaternion_to_matrix, rotvec_to_matrix
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.motion.face import FACE_LANDMARK_COUNT, FACE_LANDMARKS
from kinesphere.motion.motion import JOINT_ARRAYS, Motion, Person
from kinesphere.motion.skeleton import (
    JOINTS,
    PARENTS,
    REST_OFFSETS,
    compute_forward_kinematics,
    get_bilateral_names,
    get_joint_indices,
)

LENS = Pinhole.from_fov((320, 240), 70)
CAMERA_HEIGHT = 1.4
PELVIS_HEIGHT = 0.895
"""Of the T-pose on the ground."""
TILT = rotvec_to_matrix(np.radians([0, 0, 9])) @ rotvec_to_matrix(np.radians([14, 0, 0]))
"""From the room (x right, y down, z ahead, with the camera at the origin) to the camera frame."""
LEGS = get_joint_indices(*get_bilateral_names("hip", "knee", "ankle", "heel", "toe"))


def make_rotations(frame_count, **degrees):
    """Return local rotations (frames, joints, 3, 3) from rotation vectors by joint: one, or one per frame."""
    rotvecs = np.zeros((frame_count, len(JOINTS), 3))
    for joint, rotvec in degrees.items():
        rotvecs[:, JOINTS.index(joint)] = np.radians(rotvec)
    return rotvec_to_matrix(rotvecs)


def make_random_rotations(times, seed=0):
    """Return local rotations in which every joint oscillates about all of its axes."""
    maxima = np.reshape([0.45, 7, 7], (3, 1, 1, 1))
    amplitude, frequency, phase = np.random.default_rng(seed).uniform(0, maxima, (3, 1, len(JOINTS), 3))
    return rotvec_to_matrix(amplitude * np.sin(frequency * times[:, None, None] + phase))


def compute_global_rotations(local_rotations):
    global_rotations = local_rotations.copy()
    for joint in range(1, len(JOINTS)):
        global_rotations[:, joint] = global_rotations[:, PARENTS[joint]] @ local_rotations[:, joint]
    return global_rotations


def compute_posed_joints(pose):
    """Return the positions that the root, `rotations` and `offsets` of a `Person` or `WorldPose` give."""
    global_rotations = compute_global_rotations(quaternion_to_matrix(pose.rotations))
    return compute_forward_kinematics(pose.xyz[:, 0], global_rotations, pose.offsets)


def make_person(local_rotations, ground=(0, 3), person_id=0, start=0, size=1.0, camera=TILT):
    """Return a person whose pelvis is at standing height above `ground`: (right, ahead), once or per frame."""
    right, ahead = np.broadcast_to(ground, (len(local_rotations), 2)).T
    pelvis = np.stack([right, np.full_like(right, CAMERA_HEIGHT - size * PELVIS_HEIGHT, float), ahead], -1)
    local_rotations = local_rotations.copy()
    local_rotations[:, 0] = camera @ local_rotations[:, 0]
    offsets = np.float32(size * REST_OFFSETS)
    xyz = np.float32(compute_forward_kinematics(pelvis @ camera.T, compute_global_rotations(local_rotations), offsets))
    return Person(
        id=person_id,
        start=start,
        xyz=xyz,
        uv=LENS.rays_to_pixels(xyz),
        confidence=np.full(xyz.shape[:2], 0.75, np.float32),
        seen=np.ones(xyz.shape[:2], bool),
        rotations=matrix_to_quaternion(local_rotations).astype(np.float32),
        offsets=offsets,
        up=tuple((-camera[:, 1]).tolist()),
        floor=-CAMERA_HEIGHT,
    )


def add_face(person):
    """Return `person` with random face landmarks around the nose, whose named ones are on the correct side."""
    offsets = np.random.default_rng(0).uniform(-0.05, 0.05, (FACE_LANDMARK_COUNT, 3))
    for name, index in FACE_LANDMARKS.items():
        offsets[index, 0] = 0.04 if "left" in name else -0.04
    head_rotations = compute_global_rotations(quaternion_to_matrix(person.rotations))[:, JOINTS.index("head")]
    return replace(person, face=np.float32(person.xyz[:, get_joint_indices("nose")] + offsets @ head_rotations.mT))


def remove_joints(motion, *names):
    """Return `motion` on a skeleton without the named joints."""
    skeleton = motion.skeleton.create_subset([name for name in motion.joints if name not in names])
    indices = motion.skeleton.get_indices(*skeleton.joints)
    people = []
    for person in motion.people:
        arrays = {name: getattr(person, name)[:, indices] for name in JOINT_ARRAYS}
        people.append(replace(person, **arrays, offsets=person.offsets[indices], skeleton=skeleton))
    return replace(motion, people=tuple(people))


def transform_to_room(person, origin=(0, 3)):
    """Return the joints with x right, y up and z towards the camera, from the floor at `origin` (right, ahead)."""
    return (person.xyz @ TILT - [origin[0], CAMERA_HEIGHT, origin[1]]) * [1, -1, -1]


def mask_joints(person, frames, joints=slice(None)):
    """Make `joints` missing in a slice of frames, in place."""
    for values in (person.xyz, person.uv, person.confidence, person.rotations):
        values[frames, joints] = np.nan
    person.seen[frames, joints] = False


def make_motion(*people, times=None, rate=30):
    times = np.arange(max(person.span.stop for person in people)) / rate if times is None else times
    return Motion(people, np.arange(len(times)), times, LENS)


def make_paused_motion(pause_seconds, rate=30):
    """Return 30 frames with a pause after the 15th, during which the person moves 1 m to the right."""
    is_after_pause = np.arange(30) >= 15
    person = make_person(make_rotations(30), np.outer(is_after_pause, [1, 0]) + np.array([0, 3]))
    return make_motion(person, times=np.arange(30) / rate + pause_seconds * is_after_pause)


def make_egocentric_motion(local_rotations):
    """Return a wearer whose camera is rotated, so that its axes do not reveal the facing direction."""
    camera = rotvec_to_matrix(np.array([0.3, 2.4, 0.2]))
    person = make_person(local_rotations, (0, 0.2), camera=camera)
    mask_joints(person, slice(None), LEGS)
    person.offsets[LEGS] = np.nan
    lens = Equirectangular((320, 160))
    person = replace(person, uv=lens.rays_to_pixels(person.xyz), wearer=True, floor=None, camera_moves=True)
    return replace(make_motion(person), lens=lens)


def make_two_person_motion(frame_count=40, rate=30000 / 1001):
    """Return person 0, who travels and is lost briefly, and a smaller person 1 with a shorter span and no fingers."""
    times = np.arange(frame_count) / rate
    local_rotations = make_random_rotations(times)
    arm_twist = np.outer(np.linspace(0, 200, frame_count), [1, 0, 0])
    local_rotations[:, JOINTS.index("left_shoulder")] = rotvec_to_matrix(np.radians(arm_twist))
    first = make_person(local_rotations, np.outer(times, [0.6, 0.3]) + np.array([0, 3]))
    mask_joints(first, slice(10, 14))
    first.seen[20:25, get_joint_indices("left_toe", "right_pinky_4")] = False
    second = make_person(make_random_rotations(times[5:-5], 1), (-1, 4), person_id=1, start=5, size=0.8)
    fingers = [index for index, name in enumerate(JOINTS) if name[-1].isdigit() and "middle_1" not in name]
    mask_joints(second, slice(None), fingers)
    return make_motion(first, second, times=times)
