"""Training motion for the body lifting model: captured windows with varied posture, gait, proportions and side."""

import numpy as np

from kinesphere.datasets.synthetic.arm_augmentation import add_gestures, add_waving, swap_arms
from kinesphere.datasets.synthetic.exercises import generate_exercises
from kinesphere.datasets.synthetic.motion_bank import HINGE_JOINTS, MotionBank, MotionWindows
from kinesphere.datasets.synthetic.noise import generate_smooth_noise, select_windows
from kinesphere.geometry.rotations import rotate_vectors, rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.joint_sets import LIFTED_JOINTS
from kinesphere.motion.skeleton import (
    ADULT_HEIGHT,
    BODY_JOINTS,
    JOINTS,
    PARENTS,
    REST_OFFSETS,
    SIDES,
    compute_forward_kinematics,
    compute_standing_height,
    get_bilateral_names,
    get_flip_indices,
    get_joint_indices,
)

_KNUCKLES = get_joint_indices(*get_bilateral_names("index_1", "pinky_1"))
_LIFTED_ORDER = [[*range(len(BODY_JOINTS)), *_KNUCKLES].index(joint) for joint in get_joint_indices(*LIFTED_JOINTS)]
_FEET = get_joint_indices(*get_bilateral_names("heel", "toe"))
_X, _Y, _Z = np.eye(3, dtype=np.float32)

_EXERCISE_PROBABILITY = 0.12
_SEATED_PROBABILITY = 0.19  # of upright windows
_TIPPED_PROBABILITY = 0.03  # of upright windows
_STIFF_KNEE_PROBABILITY = 0.1
_STRAIGHT_ELBOW_PROBABILITY = 0.07
_GESTURE_PROBABILITY = 0.06
_SEATED_GESTURE_PROBABILITY = 0.35

# Joints, the standard deviation of their log bone length, and its shift in a small child.
_PROPORTIONS = (
    (get_bilateral_names("knee", "ankle"), 0.055, -0.15),
    (get_bilateral_names("elbow", "wrist"), 0.05, -0.05),
    (get_bilateral_names("shoulder"), 0.1, 0.0),
    (get_bilateral_names("hip"), 0.12, 0.0),
    (get_bilateral_names("heel", "toe"), 0.1, 0.0),
    (("nose", "head_top", *get_bilateral_names("eye", "ear")), 0.06, 0.35),
    (("spine",), 0.1, 0.0),
)
# Fractions of body mass, with each segment's mass split between its ends.
_LIMB_MASSES = {"shoulder": 0.016, "elbow": 0.021, "wrist": 0.013, "hip": 0.057, "knee": 0.069, "ankle": 0.035}
_MASSES = {"head": 0.081, "neck": 0.12, "spine": 0.227, "pelvis": 0.15} | {
    f"{side}_{part}": mass for side in SIDES for part, mass in _LIMB_MASSES.items()
}
_JOINT_MASSES = np.array([_MASSES.get(name, 0) for name in LIFTED_JOINTS], np.float32)


def sample_motion(bank: MotionBank, rng: np.random.Generator, window_count: int, frame_count: int) -> np.ndarray:
    """Return augmented (windows, frames, LIFTED_JOINTS, 3) positions, as `compute_joint_positions` does."""
    windows = bank.sample_windows(rng, window_count, frame_count)
    rotations = windows.rotations
    _vary_flexion(windows, rng)
    _vary_ankles(rotations, rng)
    swap_arms(rotations, bank, rng)
    add_waving(rotations, rng)

    is_exercise = rng.random(window_count) < _EXERCISE_PROBABILITY
    is_upright = (rotations[:, :, 0, 1, 1].min(1) > 0.85) & ~is_exercise
    seated = select_windows(rng, window_count, _SEATED_PROBABILITY * is_upright)
    _sit_or_squat(windows, seated, rng)
    gesture_probability = _GESTURE_PROBABILITY * is_upright
    gesture_probability[seated] = _SEATED_GESTURE_PROBABILITY
    add_gestures(rotations, select_windows(rng, window_count, gesture_probability), rng)
    _tip_over(windows, select_windows(rng, window_count, _TIPPED_PROBABILITY * is_upright), rng)
    if exercise_count := int(is_exercise.sum()):
        rotations[is_exercise], windows.root[is_exercise] = generate_exercises(rng, exercise_count, frame_count)

    xyz = compute_joint_positions(rotations, windows.root, rng)
    _balance_stance(xyz, rng)
    is_flipped = rng.random(window_count) < 0.5
    xyz[is_flipped] = xyz[is_flipped][:, :, get_flip_indices(LIFTED_JOINTS)] * np.array([-1, 1, 1], np.float32)
    return xyz


def compute_joint_positions(rotations: np.ndarray, root: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return float32 (windows, frames, LIFTED_JOINTS, 3) for people of `ADULT_HEIGHT` with random proportions."""
    offsets = _sample_bone_offsets(rng, len(root))[:, None]
    xyz = compute_forward_kinematics(root, rotations, offsets)
    wrists = [PARENTS[joint] for joint in _KNUCKLES]
    knuckles = xyz[:, :, wrists] + rotate_vectors(rotations[:, :, wrists], offsets[:, :, _KNUCKLES])
    return np.concatenate([xyz, knuckles], 2)[:, :, _LIFTED_ORDER]


def _balance_stance(xyz: np.ndarray, rng: np.random.Generator) -> None:
    """Pitch people who stand or squat in place about their ankles, until their center of mass is near the midfoot.

    Marker bias, replaced limbs and random proportions all upset balance, which is a cue to depth.
    """
    ankles, heels, toes = (
        [LIFTED_JOINTS.index(name) for name in get_bilateral_names(part)] for part in ("ankle", "heel", "toe")
    )
    pivot = xyz[:, :, ankles].mean(2)
    forward = normalize_vectors((xyz[:, :, toes] - xyz[:, :, heels]).mean((1, 2)) * (1 - _Y))[:, None]
    center_of_mass = _JOINT_MASSES @ xyz - pivot
    imbalance = np.vecdot(center_of_mass, forward) - rng.normal(0.045, 0.015, (len(xyz), 1))
    height = -center_of_mass[..., 1]
    is_in_place = np.ptp(xyz[:, :, ankles], axis=1).max((1, 2)) < 0.2
    selected = np.flatnonzero(is_in_place & (abs(imbalance).max(1) < 0.17) & (height.min(1) > 0.35))
    pitch = 0.8 * imbalance[selected] / height[selected]
    rotations = rotvec_to_matrix(np.cross(_Y, forward[selected]) * pitch[..., None])
    balanced = (xyz[selected] - pivot[selected, :, None]) @ rotations.swapaxes(-1, -2) + pivot[selected, :, None]
    balanced[:, :, ankles + heels + toes] = xyz[selected][:, :, ankles + heels + toes]
    xyz[selected] = balanced


def _vary_flexion(windows: MotionWindows, rng: np.random.Generator) -> None:
    """Remove a random part of each take's flexion bias, straighten some elbows and stiffen some left knees."""
    rotations = windows.rotations
    shape = (len(rotations), 1)
    bias_fraction = rng.uniform(0, 1.4, shape).clip(max=1.05)
    for hinge_index, name in enumerate(HINGE_JOINTS):
        joint = JOINTS.index(name)
        is_knee = name.endswith("knee")
        bone_axis = 1 if is_knee else 0
        upper = rotations[:, :, PARENTS[joint], :, bone_axis]
        lower = rotations[:, :, joint, :, bone_axis]
        normal = np.cross(lower, upper)
        flexion = np.arctan2(np.linalg.norm(normal, axis=-1), np.vecdot(upper, lower))
        bias = windows.flexion_bias[:, hinge_index, None] * bias_fraction
        extension = np.minimum(bias * ((np.pi * 0.6 - flexion) / (np.pi * 0.6 - bias)).clip(0, 1), flexion)
        probability = _STIFF_KNEE_PROBABILITY * (name == "left_knee") if is_knee else _STRAIGHT_ELBOW_PROBABILITY
        stiffness = (rng.random(shape) < probability) * rng.uniform(0.25 if is_knee else 0.8, 1.1, shape).clip(max=1)
        axis = normalize_vectors(normal)
        # Splitting the extension between both bones preserves the direction of the limb.
        upper_rotation = rotvec_to_matrix((-axis * extension[..., None] / 2).astype(np.float32))
        lower_angle = extension / 2 + stiffness * (flexion - extension)
        lower_rotation = rotvec_to_matrix((axis * lower_angle[..., None]).astype(np.float32))
        rotations[:, :, PARENTS[joint]] = upper_rotation @ rotations[:, :, PARENTS[joint]]
        rotations[:, :, joint] = lower_rotation @ rotations[:, :, joint]
        follows = np.flatnonzero(stiffness[:, 0] > 0) if is_knee else slice(None)  # other feet stay flat on the floor
        rotations[follows, :, joint + 1] = lower_rotation[follows] @ rotations[follows, :, joint + 1]


def _vary_ankles(rotations: np.ndarray, rng: np.random.Generator) -> None:
    """Add independent plantarflexion and toe-out to some feet, so that the model measures them."""
    for ankle in get_joint_indices(*get_bilateral_names("ankle")):
        selected = select_windows(rng, len(rotations), 0.35)
        count = len(selected)
        pitch = generate_smooth_noise(rng, (count, rotations.shape[1], 1), 0.3) * rng.uniform(0, 0.3, (count, 1, 1))
        pitch = np.where(pitch < 0, 0.5 * pitch, pitch) + rng.normal(0.03, 0.08, (count, 1, 1))
        yaw = rng.normal(0, 0.15, (count, 1, 1))
        rotations[selected, :, ankle] @= rotvec_to_matrix(pitch * _X + yaw * _Y)


def _sit_or_squat(windows: MotionWindows, selected: np.ndarray, rng: np.random.Generator) -> None:
    """Replace the legs of the `selected` upright windows with those of sitting, rising, squatting or standing still."""
    rotations = windows.rotations
    count = len(selected)
    noise_shape = (count, rotations.shape[1], 1)

    def sample_uniform(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (count, 1, 1))

    descent_logit = sample_uniform(0, 3) * generate_smooth_noise(rng, noise_shape, 0.8) + sample_uniform(-1.5, 3)
    descent = 0.5 + 0.5 * np.tanh(descent_logit)
    lateral_axis = rotations[selected, :, 0, :, 0]
    heading = rotvec_to_matrix(np.arctan2(-lateral_axis[..., 2], lateral_axis[..., 0])[..., None] * _Y)
    # The trunk leans most near seat-off, and some people rock while seated.
    seat_off = np.exp(-(((descent_logit - sample_uniform(0, 1.6)) / sample_uniform(1, 2)) ** 2))
    rocking = sample_uniform(-0.4, 0.6).clip(0) * np.tanh(generate_smooth_noise(rng, noise_shape, 0.7) ** 2)
    lean = (sample_uniform(-0.3, 0.35) + rocking) * descent + sample_uniform(0, 0.8) * seat_off
    lean_fractions = np.ones((count, 1, len(BODY_JOINTS)))  # the gaze may stay level, and the arms may hang
    lean_fractions[..., get_joint_indices("neck", "head")] = sample_uniform(0, 1)
    arms = get_joint_indices(*get_bilateral_names("shoulder", "elbow", "wrist"))
    lean_fractions[..., arms] = sample_uniform(-0.3, 1.6).clip(max=1)
    lean_rotations = rotvec_to_matrix(((lean * lean_fractions)[..., None] * _X).astype(np.float32))
    unrotated = heading[:, :, None].swapaxes(-1, -2) @ rotations[selected]
    rotations[selected] = heading[:, :1, None] @ lean_rotations @ unrotated

    thigh_pitch = sample_uniform(1.1, 1.75)
    shank_pitch = sample_uniform(-0.35, 0.6)
    for side, sign in zip(SIDES, (1, -1), strict=True):
        foot = heading[:, :1] @ rotvec_to_matrix(-sign * sample_uniform(-0.1, 0.45) * _Y)
        leg_plane = foot @ rotvec_to_matrix(-sign * sample_uniform(-0.04, 0.12) * _Z)
        thigh = -(thigh_pitch + sample_uniform(-0.06, 0.06)) * descent
        shank = (shank_pitch + sample_uniform(-0.15, 0.15)) * descent + sample_uniform(0, 0.1)
        hip, knee, ankle = get_joint_indices(f"{side}_hip", f"{side}_knee", f"{side}_ankle")
        rotations[selected, :, hip] = leg_plane @ rotvec_to_matrix(thigh * _X)
        rotations[selected, :, knee] = leg_plane @ rotvec_to_matrix(shank * _X)
        rotations[selected, :, ankle] = foot
    xyz = compute_forward_kinematics(np.zeros(3), rotations[selected], REST_OFFSETS)
    windows.root[selected] = -xyz[:, :, _FEET].mean(2)


def _tip_over(windows: MotionWindows, selected: np.ndarray, rng: np.random.Generator) -> None:
    """Rotate the `selected` upright windows onto the back, front or side, so that pose alone does not imply gravity."""
    count = len(selected)
    azimuth = rng.uniform(-np.pi, np.pi, (count, 1))
    rotvecs = (np.cos(azimuth) * _X + np.sin(azimuth) * _Z) * rng.normal(np.pi / 2, 0.15, (count, 1))
    windows.rotations[selected] = rotvec_to_matrix(rotvecs)[:, None, None] @ windows.rotations[selected]
    windows.root[selected] = -rng.uniform(0.15, 0.7, (count, 1, 1)) * _Y


def _sample_bone_offsets(rng: np.random.Generator, count: int) -> np.ndarray:
    """Return (count, JOINTS, 3) offsets with random proportions, at times a child's, and slightly varied posture."""
    scale = rng.lognormal(0, 0.035, (count, len(JOINTS)))
    scale = (scale + scale[:, get_flip_indices(JOINTS)]) / 2
    child_fraction = rng.random((count, 1)) * (rng.random((count, 1)) < 0.1)
    for names, std, child_shift in _PROPORTIONS:
        scale[:, get_joint_indices(*names)] *= np.exp(rng.normal(0, std, (count, 1)) + child_shift * child_fraction)
    offsets = REST_OFFSETS * scale[..., None]
    posture = rng.normal(0, 0.04, offsets.shape) * np.linalg.norm(offsets, axis=-1, keepdims=True)
    posture[:, get_joint_indices(*get_bilateral_names("hip"))] = 0
    posture[:, get_joint_indices(*get_bilateral_names("elbow", "wrist", "knee", "ankle"))] *= 0.4
    offsets += posture
    offsets *= ADULT_HEIGHT / compute_standing_height(np.linalg.norm(offsets, axis=-1))[:, None, None]
    return offsets.astype(np.float32)
