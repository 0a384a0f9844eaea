"""Gait, jumps and exercises with known answers. Paths are (forward, up, left) in metres."""

from dataclasses import replace

import numpy as np
from motions import CAMERA_HEIGHT, PELVIS_HEIGHT, TILT, make_motion, make_person, make_rotations, transform_to_room

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.motion.skeleton import JOINTS, SIDES, get_joint_indices

ARMS_DOWN = {"left_shoulder": [0, 0, 80], "right_shoulder": [0, 0, -80]}
ANKLE_HEIGHT = 0.075
BONE_LENGTH = 0.41
STEP_WIDTH = 0.14
GRAVITY = 9.81


def pose_body(times, pelvis, ankles, heading_degrees=0.0):
    """Return an upright person with level feet, who faces the image's right at heading 0 and the camera at -90.

    The paths are rotated about the origin by the heading, which may be given per frame.
    """
    person = make_person(make_rotations(len(times), **ARMS_DOWN))
    standing = transform_to_room(person)[0, :, ::-1]
    xyz = standing - standing[0] + pelvis[:, None]
    for side, ankle in zip(SIDES, ankles, strict=True):
        hip_index, knee_index, *foot_indices = get_joint_indices(
            *(f"{side}_{part}" for part in ("hip", "knee", "ankle", "heel", "toe"))
        )
        leg = ankle - xyz[:, hip_index]
        bend = np.sqrt((BONE_LENGTH**2 - compute_lengths(leg) ** 2 / 4).clip(0))
        xyz[:, knee_index] = ankle - leg / 2 + bend[:, None] * normalize_vectors(np.cross([0, 0, 1], leg))
        xyz[:, foot_indices] = ankle[:, None] + standing[foot_indices] - standing[foot_indices[0]]
    ground = (xyz[..., 0] + 1j * xyz[..., 2]) * np.exp(1j * np.radians(heading_degrees)).reshape(-1, 1)
    room = np.stack([ground.real, CAMERA_HEIGHT - xyz[..., 1], ground.imag + 9], -1)
    return make_motion(replace(person, xyz=np.float32(room @ TILT.T), scale_source="height"), times=times)


def make_gait(
    step_seconds=0.55,
    step_length=0.6,
    stance_fraction=0.62,
    seconds=5.0,
    rate=30,
    is_treadmill=False,
    heading_degrees=0.0,
    left_advance=0.0,
    progress=None,
):
    """Return gait whose left foot strikes at even multiples of `step_seconds`, and the right at odd ones.

    Args:
        left_advance: Metres by which the left footprints are further ahead.
        progress: Maps the clip's times to the gait's own, to pause it.
    """
    times = np.arange(round(seconds * rate)) / rate
    steps = (progress(times) if progress else times) / step_seconds
    is_running = stance_fraction < 0.5
    bounce = np.cos(2 * np.pi * (steps - stance_fraction)) * (-0.03 if is_running else 0.02)
    pelvis = np.column_stack([steps * step_length, (0.87 if is_running else 0.868) + bounce, 0 * steps])
    swing_positions = np.cumsum(np.sqrt(np.sin(np.linspace(0, np.pi, 1001))))
    ankles = []
    for side_index, advance in enumerate([left_advance, 0]):
        strides, phases = np.divmod((steps - side_index) / 2, 1)
        swing = ((phases - stance_fraction) / (1 - stance_fraction)).clip(0)
        travel = np.interp(swing, np.linspace(0, 1, 1001), swing_positions / swing_positions[-1])
        forward = (2 * (strides + travel) + side_index + stance_fraction) * step_length + advance
        lateral = np.full(len(times), STEP_WIDTH * (0.5 - side_index))
        ankles.append(np.column_stack([forward, ANKLE_HEIGHT + 0.12 * np.sin(np.pi * swing), lateral]))
    origin = (pelvis if is_treadmill else pelvis.mean(0)) * [1, 0, 0]
    return pose_body(times, pelvis - origin, [ankle - origin for ankle in ankles], heading_degrees)


def make_run(**options):
    return make_gait(**{"step_seconds": 0.36, "step_length": 1.0, "stance_fraction": 0.35, "seconds": 3.0} | options)


def pose_on_both_feet(times, pelvis_heights):
    """Return a person in place, whose feet follow the pelvis above its standing height."""
    ankle_heights = ANKLE_HEIGHT + (pelvis_heights - PELVIS_HEIGHT).clip(0)
    ankles = [np.outer(ankle_heights, [0, 1, 0]) + np.array([0, 0, lateral]) for lateral in (0.09, -0.09)]
    return pose_body(times, np.outer(pelvis_heights, [0, 1, 0]), ankles)


def make_jumps(heights=(0.3,), rate=30):
    """Return countermovement jumps that take off from tiptoe at 1.5 s, 4.5 s and so on."""
    from scipy.interpolate import CubicHermiteSpline

    take_off_height = PELVIS_HEIGHT + 0.1
    knots = []  # the pelvis's time, height and velocity
    for index, height in enumerate(heights):
        speed = np.sqrt(2 * GRAVITY * height)
        take_off = 1.5 + 3 * index
        landing = take_off + 2 * speed / GRAVITY
        knots += [(take_off - 1.5, PELVIS_HEIGHT, 0), (take_off - 0.9, PELVIS_HEIGHT, 0)]
        knots += [(take_off - 0.7 / speed, take_off_height - 0.35, 0), (take_off, take_off_height, speed)]
        knots += [(landing, take_off_height, -speed), (landing + 0.6 / speed, take_off_height - 0.3, 0)]
        knots += [(take_off + 1.4, PELVIS_HEIGHT, 0)]
    times = np.arange(round(knots[-1][0] * rate)) / rate
    return pose_on_both_feet(times, CubicHermiteSpline(*np.transpose(knots))(times))


def make_squats(cycle_count=5.0, start_phase=0.0, period=2.0):
    """Return squats to 90° of knee flexion, which start standing at phase 0 and at the bottom at phase 0.5."""
    times = np.arange(round(cycle_count * period * 30) + 1) / 30
    flexions = np.pi / 2 * np.sin(np.pi * (times / period + start_phase)) ** 2
    return pose_on_both_feet(times, ANKLE_HEIGHT + 2 * BONE_LENGTH * np.cos(flexions / 2))


def make_curls(left_degrees, right_degrees):
    """Return a standing person with the given elbow flexion in each frame."""
    elbows = {"left_elbow": np.outer(left_degrees, [0, 1, 0]), "right_elbow": np.outer(right_degrees, [0, -1, 0])}
    return make_motion(make_person(make_rotations(len(left_degrees), **ARMS_DOWN, **elbows)))


def replace_person(motion, **changes):
    return replace(motion, people=(replace(motion.people[0], **changes),))


def hide_joints(motion, *affixes):
    """Return `motion` in which the joints whose names start or end with one of `affixes` are not `seen`."""
    is_hidden = [name.startswith(affixes) or name.endswith(affixes) for name in JOINTS]
    return replace_person(motion, seen=motion.people[0].seen & ~np.array(is_hidden))


def add_noise(motion, sigma=0.005):
    xyz = motion.people[0].xyz
    return replace_person(motion, xyz=np.float32(xyz + np.random.default_rng(0).normal(0, sigma, xyz.shape)))


def insert_pause(motion, at_seconds, pause_seconds):
    return replace(motion, times=motion.times + pause_seconds * (motion.times >= at_seconds))
