"""Losses over windows of frames, shared by the temporal lifting models."""

from torch import Tensor

from kinesphere.training.tasks.task import compute_norms, get_device_constant


def compute_position_error(residual: Tensor, frame_weights: Tensor, joint_weights: Tensor | None = None) -> Tensor:
    """Return the weighted mean norm of a (windows, frames, joints, n) `residual`."""
    errors = compute_norms(residual)
    if joint_weights is None:
        weights = errors.new_ones(errors.shape[2])
    else:
        weights = get_device_constant(joint_weights, residual.device)
    return (errors @ weights * frame_weights).sum() / (frame_weights.sum() * weights.sum() + 1e-6)


def compute_velocity_error(residual: Tensor, frame_weights: Tensor, joint_weights: Tensor | None = None) -> Tensor:
    """Return `compute_position_error` of frame differences, which penalizes both jitter and oversmoothing."""
    return compute_position_error(residual.diff(dim=1), frame_weights[:, 1:] * frame_weights[:, :-1], joint_weights)
