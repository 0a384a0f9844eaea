"""The recipes' optimizers and learning rate schedules.

The shipped models use Muon (Jordan et al. 2024), which helps most in short runs. It replaces a matrix's momentum
with the nearest orthogonal matrix. PyTorch's implementation does not accept convolution kernels.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from kinesphere.training.recipe import Recipe

# Miura & Sako give only the initial rate. These fractions of a run are from Miura's later code.
_DECAY_MILESTONES = (45 / 70, 60 / 70)
_WARMUP_STEPS = 60
_DECAY_FRACTION = 0.7
_MUON_MOMENTUM = 0.92
_ADAMW_UPDATE_RMS = 0.2
_MIN_MUON_DIMENSION = 9
_NEWTON_SCHULZ_ITERATIONS = 4
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the magnitude of AdamW's, so the two share a learning rate."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                momentum = self.state[weight]["momentum"]
                momentum.lerp_(weight.grad, 1 - _MUON_MOMENTUM)
                update = _orthogonalize_matrix(weight.grad.lerp(momentum, _MUON_MOMENTUM).flatten(1).to(self.dtype))
                update_scale = _ADAMW_UPDATE_RMS * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.addcmul_(update.reshape(weight.shape), group["lr"], value=-update_scale)


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Bring every singular value close to 1 with Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize_matrix(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def is_muon_parameter(name: str, weight: Tensor) -> bool:
    """Return whether `weight` is a hidden layer's matrix.

    Output layers, which have `head` in their name, depthwise kernels, norms and biases are left to AdamW.
    """
    return weight.dim() > 1 and min(weight.shape[:2]) >= _MIN_MUON_DIMENSION and "head" not in name


def create_optimizers(network: nn.Module, recipe: Recipe, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    learning_rate = recipe.learning_rate
    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    if recipe.optimiser == "adam":
        return [torch.optim.Adam(weights.values(), learning_rate, fused=True)]
    if recipe.optimiser == "nesterov":
        return [torch.optim.SGD(weights.values(), learning_rate, momentum=0.9, nesterov=True, fused=True)]
    muon_weights = [weight for name, weight in weights.items() if is_muon_parameter(name, weight)]
    adamw_weights = [weight for name, weight in weights.items() if not is_muon_parameter(name, weight)]
    return [
        Muon(muon_weights, learning_rate, recipe.weight_decay, dtype),
        torch.optim.AdamW(adamw_weights, learning_rate, betas=(0.9, 0.98), weight_decay=0, fused=True),
    ]


def share_learning_rate(optimizers: list[torch.optim.Optimizer], device: torch.device) -> Tensor:
    """Give the optimizers one learning rate tensor on `device`, which can change between CUDA graph replays."""
    learning_rate = torch.zeros((), device=device)
    for optimizer in optimizers:
        optimizer.param_groups[0] |= {"lr": learning_rate, "capturable": device.type == "cuda"}
    return learning_rate


def compute_learning_rate(recipe: Recipe, step: int, completed_fraction: float) -> float:
    if recipe.schedule == "trapezoid":
        warmup = (step + 1) / _WARMUP_STEPS
        decay = (1.01 - completed_fraction) / _DECAY_FRACTION
        return recipe.learning_rate * min(warmup, decay, 1)
    if recipe.schedule == "steps":
        return recipe.learning_rate / 10 ** sum(completed_fraction >= milestone for milestone in _DECAY_MILESTONES)
    return recipe.learning_rate
