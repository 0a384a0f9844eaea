"""The `time` recipe: lifting keypoint rays to 3D joints, trained on motion capture with simulated keypoints."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from kinesphere.datasets.mocap.takes import Take, read_takes
from kinesphere.datasets.synthetic.body_keypoints import simulate_body_keypoints
from kinesphere.datasets.synthetic.cameras import CameraViews, sample_cameras, sample_framings, simulate_up_vector
from kinesphere.datasets.synthetic.motion_augmentation import sample_motion
from kinesphere.datasets.synthetic.motion_bank import MotionBank
from kinesphere.datasets.synthetic.noise import compute_track_mask
from kinesphere.errors import KinesphereError
from kinesphere.models.features import BODY_OUTPUTS, WINDOW_FRAMES, WINDOW_RATE, encode_body
from kinesphere.models.spec import ModelSpec
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D, LIFTED_JOINTS
from kinesphere.motion.skeleton import get_bilateral_names
from kinesphere.networks.temporal import BodyLifter
from kinesphere.training.recipe import Recipe
from kinesphere.training.tasks.task import Batch, Tensors, TrainingTask, compute_norms, get_device_constant
from kinesphere.training.tasks.window_losses import compute_position_error, compute_velocity_error

_VALIDATION_INTERVAL = 20
_VALIDATION_BATCH_COUNT = 8
_VALIDATION_BATCH_SIZE = 96
_CROPPED_JOINT_WEIGHT = 0.6

_PELVIS = LIFTED_JOINTS.index("pelvis")
_LIMB_JOINTS = get_bilateral_names("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_LIMB_MASK = torch.tensor([float(name in _LIMB_JOINTS) for name in LIFTED_JOINTS])
_JOINT_WEIGHTS = 0.3 + 0.7 * _LIMB_MASK
# The proximal, middle and distal joints of both arms, both legs and both ankles.
_HINGE_INDICES = [
    torch.tensor([LIFTED_JOINTS.index(name) for name in get_bilateral_names(*parts)])
    for parts in (("shoulder", "hip", "knee"), ("elbow", "knee", "ankle"), ("wrist", "ankle", "toe"))
]
_FLEXION_LEVER_METERS = torch.tensor([0.3, 0.3, 0.45, 0.45, 0.15, 0.15])


def create_body_lifting_task(recipe: Recipe) -> TrainingTask:
    training_takes, validation_takes = split_takes(read_takes(recipe.data))
    validation_bank = MotionBank.from_takes(validation_takes)
    rng = np.random.default_rng(1)
    return TrainingTask(
        network=BodyLifter(),
        sample=partial(_sample_batch, MotionBank.from_takes(training_takes)),
        validation=[
            _sample_batch(validation_bank, rng, _VALIDATION_BATCH_SIZE) for _ in range(_VALIDATION_BATCH_COUNT)
        ],
        loss=_compute_loss,
        error=_compute_mpjpe,
        info=ModelSpec("time", BODY_OUTPUTS, "following", frames=WINDOW_FRAMES, rate=WINDOW_RATE),
        reinitializable_prefixes=("unobserved_head",),
    )


def split_takes(takes: list[Take]) -> tuple[list[Take], list[Take]]:
    """Return the training takes and the validation takes, which are every twentieth."""
    if len(takes) < 2:
        raise KinesphereError(f"Training needs at least 2 motion capture takes of 1 s or longer, got {len(takes)}.")
    training_takes = [take for index, take in enumerate(takes) if index % _VALIDATION_INTERVAL != 1]
    return training_takes, takes[1::_VALIDATION_INTERVAL]


def build_batch(views: CameraViews, rng: np.random.Generator) -> Batch:
    """Return the features of simulated keypoints, with targets in the following camera's frame."""
    rays, confidence = simulate_body_keypoints(views, rng)
    features, axes = encode_body(rays, confidence, simulate_up_vector(views.up, rng))
    joint_weights = np.ones(views.xyz.shape[:3], np.float32)
    joint_weights[..., : len(BODY_KEYPOINTS_2D)][~views.is_in_image] = _CROPPED_JOINT_WEIGHT
    return {
        "input": features,
        "xyz": np.concatenate([views.xyz, views.up[:, :, None]], 2) @ axes,
        "frame_weights": compute_track_mask(confidence),
        "joint_weights": joint_weights,
    }


def _sample_batch(bank: MotionBank, rng: np.random.Generator, window_count: int) -> Batch:
    xyz = sample_motion(bank, rng, window_count, WINDOW_FRAMES)
    return build_batch(sample_cameras(xyz, sample_framings(xyz, rng), rng), rng)


def _compute_loss(predicted: Tensor, batch: Tensors) -> Tensor:
    target = batch["xyz"]
    frame_weights = batch["frame_weights"]
    joint_weights = batch["joint_weights"][..., None]
    residual, up_residual = (predicted - target).split([len(LIFTED_JOINTS), 1], 2)
    root_residual = residual[:, :, _PELVIS, None]
    pose_residual = (residual - root_residual) * joint_weights
    relative_depth_residual = root_residual[..., 2:] / target[:, :, _PELVIS, None, 2:].clamp(min=0.5)
    # Under depth ambiguity, position error alone is minimized by limbs that are too short and too straight.
    shape_residual = (_compute_limb_shapes(predicted) - _compute_limb_shapes(target))[..., None]
    return 10 * (
        compute_position_error(pose_residual, frame_weights, _JOINT_WEIGHTS)
        + 2 * compute_velocity_error(pose_residual, frame_weights, _JOINT_WEIGHTS)
        + 0.5 * compute_position_error(residual[..., :2] * joint_weights, frame_weights, _JOINT_WEIGHTS)
        + 0.25 * compute_position_error(relative_depth_residual, frame_weights)
        + 0.1 * compute_position_error(up_residual, frame_weights)
        + 0.9 * compute_position_error(shape_residual, frame_weights)
    )


def _compute_limb_shapes(xyz: Tensor) -> Tensor:
    """Return the bone lengths at each hinge, and its flexion as a chord length, all in meters."""
    proximal, middle, distal = (xyz.index_select(2, get_device_constant(index, xyz.device)) for index in _HINGE_INDICES)
    upper = middle - proximal
    lower = distal - middle
    upper_length = compute_norms(upper)
    lower_length = compute_norms(lower)
    flexion = compute_norms(upper / upper_length[..., None] - lower / lower_length[..., None])
    lever = get_device_constant(_FLEXION_LEVER_METERS, xyz.device)
    return torch.cat([upper_length[..., :4], lower_length, lever * flexion], -1)


def _compute_mpjpe(predicted: Tensor, batch: Tensors) -> Tensor:
    residual = (predicted - batch["xyz"])[:, :, :-1]
    return compute_position_error(residual - residual[:, :, _PELVIS, None], batch["frame_weights"], _LIMB_MASK)
