"""Temporal convolutional networks, which map a window of per-frame features to an output for each frame.

Submodule attribute names are the keys of the weights in model directories: renaming one breaks `start_from`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kinesphere.models.features import (
    BODY_FEATURE_COUNT,
    EGOCENTRIC_FEATURE_COUNT,
    EGOCENTRIC_POINTS,
    HAND_FEATURE_COUNT,
    HAND_POINTS,
    TYPICAL_JOINT_DISTANCE,
)
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D, EGOCENTRIC_JOINTS, LIFTED_JOINTS

_STRIDE = 4
_TAP_COUNT = 7


def _shift_frames(sequence: Tensor, tap_count: int, dilation: int = 1) -> list[Tensor]:
    """Return `tap_count` copies of (batch, frames, ...), shifted along the frames and padded with zeros."""
    radius = tap_count // 2 * dilation
    frame_count = sequence.shape[1]
    padded = functional.pad(sequence, (0, 0) * (sequence.dim() - 2) + (radius, radius))
    return [padded[:, tap * dilation : tap * dilation + frame_count] for tap in range(tap_count)]


class _Block(nn.Module):
    """A residual three-tap convolution, computed as one matrix product, which is faster on CPUs."""

    def __init__(self, width: int, dilation: int, has_global_context: bool) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.through_time = nn.Linear(3 * width, width)
        self.whole_window = nn.Linear(width, width, bias=False) if has_global_context else None
        self.mix = nn.Linear(width, width)
        nn.init.zeros_(self.mix.weight)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        y = self.through_time(torch.cat(_shift_frames(normed, 3, self.dilation), -1))
        if self.whole_window is not None:
            y = y + self.whole_window(normed.mean(1, keepdim=True))
        return x + self.mix(functional.silu(y))


class TemporalBackbone(nn.Module):
    """Maps (batch, frames, input_size) to (batch, frames, output_size), mostly at a quarter of the frame rate."""

    def __init__(
        self, input_size: int, output_size: int, slow_width: int, fast_width: int, dilations: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.enter = nn.Linear(input_size, fast_width)
        self.before = _Block(fast_width, 1, False)
        self.down = nn.Linear(_STRIDE * fast_width, slow_width)
        self.slow = nn.Sequential(
            *(_Block(slow_width, dilation, index % 2 == 1) for index, dilation in enumerate(dilations))
        )
        self.up = nn.Linear(slow_width, _STRIDE * fast_width)
        self.after = _Block(fast_width, 2, False)
        self.head = nn.Linear(fast_width, output_size)
        nn.init.zeros_(self.head.weight)

    def forward(self, features: Tensor) -> Tensor:
        return self.head(self.compute_hidden(features)).float()

    def compute_hidden(self, features: Tensor) -> Tensor:
        """Return the (batch, frames, fast_width) input of `head`."""
        frame_count = features.shape[1]
        fast = self.before(self.enter(features))
        slow = self.slow(self.down(fast.reshape(-1, frame_count // _STRIDE, _STRIDE * fast.shape[2])))
        return self.after(fast + self.up(slow).reshape(-1, frame_count, fast.shape[2]))


def apply_temporal_filter(values: Tensor, is_observed: Tensor, logits: Tensor) -> Tensor:
    """Return each joint's average over the neighboring frames in which it is observed, weighted by `logits`.

    Args:
        values: (batch, frames, joints, channels).
        is_observed: (batch, frames, joints), 1 or 0.
        logits: (batch, frames, tap_count × joints).
    """
    joint_count = is_observed.shape[2]
    tap_count = logits.shape[2] // joint_count
    prior_logits = -0.7 * (torch.arange(tap_count, device=logits.device) - tap_count // 2).abs()[:, None]
    weights = torch.exp(4 * torch.tanh(logits.unflatten(2, (tap_count, joint_count)) / 4) + prior_logits)
    weights = weights * torch.stack(_shift_frames(is_observed, tap_count), 2)
    neighbors = torch.stack(_shift_frames(values.transpose(2, 3), tap_count), 2)
    total = (weights[:, :, :, None] * neighbors).sum(2) / (weights.sum(2)[:, :, None] + 1e-5)
    return total.transpose(2, 3)


class BodyLifter(nn.Module):
    """Maps `encode_body`'s features to (batch, frames, BODY_OUTPUTS, 3) meters in the following camera's frame."""

    def __init__(self, slow_width: int = 320, fast_width: int = 160) -> None:
        super().__init__()
        self.output_sizes = [_TAP_COUNT * len(BODY_KEYPOINTS_2D), 3 * len(LIFTED_JOINTS), 1, 3]
        self.trunk = TemporalBackbone(
            BODY_FEATURE_COUNT, sum(self.output_sizes), slow_width, fast_width, (1, 2, 4, 1, 2)
        )
        # Positions of keypoints with no observation among the filter's taps. Without it, one output would have to
        # switch between a small correction and a whole position whenever a keypoint crosses the image border.
        self.unobserved_head = nn.Linear(fast_width, 2 * len(BODY_KEYPOINTS_2D))
        nn.init.zeros_(self.unobserved_head.weight)
        nn.init.zeros_(self.unobserved_head.bias)

    def forward(self, features: Tensor) -> Tensor:
        joint_count = len(BODY_KEYPOINTS_2D)
        plane = features[..., : 2 * joint_count].unflatten(2, (joint_count, 2))
        is_observed = (features[..., 2 * joint_count : 3 * joint_count] > 0).float()
        size = features[..., 3 * joint_count, None, None]
        hidden = self.trunk.compute_hidden(features)
        logits, offsets, log_unit, tilt = self.trunk.head(hidden).float().split(self.output_sizes, -1)
        offsets = offsets.unflatten(2, (-1, 3)) * 0.3
        is_unobserved = torch.stack(_shift_frames(is_observed, _TAP_COUNT), 2).sum(2) < 0.5
        inferred = 0.5 * self.unobserved_head(hidden).float().unflatten(2, (joint_count, 2))
        plane = apply_temporal_filter(plane, is_observed, logits) + is_unobserved[..., None] * inferred
        plane = functional.pad(plane, (0, 0, 0, len(LIFTED_JOINTS) - joint_count))
        meters_per_unit = 0.45 * torch.exp(0.3 * log_unit[..., None])
        depth = meters_per_unit / size + offsets[..., 2:]
        up = 0.5 * tilt + functional.pad(-torch.ones_like(tilt[..., :1]), (1, 1))
        up = up / (up.square().sum(-1, keepdim=True) + 1e-6).sqrt()
        return torch.cat([torch.cat([(plane + offsets[..., :2]) * size * depth, depth], -1), up[:, :, None]], 2)


class EgocentricLifter(nn.Module):
    """Maps `encode_egocentric`'s features to (batch, frames, EGOCENTRIC_JOINTS, 3) meters in the window's axes."""

    def __init__(self, slow_width: int = 160, fast_width: int = 112) -> None:
        super().__init__()
        self.output_sizes = [_TAP_COUNT * len(EGOCENTRIC_POINTS), 4 * len(EGOCENTRIC_JOINTS), 2 * len(HAND_POINTS)]
        self.trunk = TemporalBackbone(
            EGOCENTRIC_FEATURE_COUNT, sum(self.output_sizes), slow_width, fast_width, (1, 2, 4, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        point_count = len(EGOCENTRIC_POINTS)
        hand_count = len(HAND_POINTS)
        polar = features[..., : 4 * point_count].unflatten(2, (point_count, 4))
        is_observed = (features[..., 4 * point_count : 5 * point_count] > 0).float()
        logits, offsets, gates = self.trunk(features).split(self.output_sizes, -1)
        filtered = apply_temporal_filter(polar, is_observed, logits)
        trunk, coarse, fine = filtered.split([point_count - 2 * hand_count, hand_count, hand_count], 2)
        gates = gates.unflatten(2, (hand_count, 2)).sigmoid() * is_observed[:, :, -hand_count:, None]
        gates = torch.cat([gates[..., :1].expand(-1, -1, -1, 3), gates[..., 1:]], -1)  # ray, then distance
        polar = torch.cat([trunk, coarse + gates * (fine - coarse)], 2) + 0.3 * offsets.unflatten(2, (-1, 4))
        rays = polar[..., :3] / (polar[..., :3].square().sum(-1, keepdim=True) + 1e-4).sqrt()
        return rays * TYPICAL_JOINT_DISTANCE * torch.exp(polar[..., 3:] / 2)


class HandLifter(nn.Module):
    """Maps `encode_hand`'s features to (batch, frames, 20, 3) meters from the wrist, for a hand of adult size."""

    def __init__(self, slow_width: int = 192, fast_width: int = 160) -> None:
        super().__init__()
        self.trunk = TemporalBackbone(HAND_FEATURE_COUNT, 61, slow_width, fast_width, (1, 2, 1))

    def forward(self, features: Tensor) -> Tensor:
        offsets, log_scale = self.trunk(features).split([60, 1], -1)
        return 0.1 * (features[..., :60] * torch.exp(0.3 * log_scale) + 0.5 * offsets).unflatten(2, (20, 3))
