"""The interface between the training loop and each kind of network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kinesphere.models.spec import ModelSpec

Batch = dict[str, np.ndarray]
Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class TrainingTask:
    """A network with its data, loss and metric.

    Attributes:
        network: Is called on a batch's `input`, with uint8 images scaled to 0..1.
        sample: Draws a training batch of a given size, using only the given random generator.
        validation: Fixed batches, of frames that training never sees.
        loss: From the network's output and the batch. It takes constant tensors through `get_device_constant`.
        error: From the same arguments, the mean error in meters, which selects the best weights.
        info: The specification of the exported model.
        for_tracking: Wraps the network for export, where tracking needs other outputs than training.
        samples: The number of samples in an epoch, for a recipe that counts in epochs.
        reinitializable_prefixes: Name prefixes of the weights that keep their initialization if `start_from` has
            none of the same shape.
    """

    network: nn.Module
    sample: Callable[[np.random.Generator, int], Batch]
    validation: Sequence[Batch]
    loss: Callable[[Any, Tensors], Tensor]
    error: Callable[[Any, Tensors], Tensor]
    info: ModelSpec
    for_tracking: Callable[[nn.Module], nn.Module] = nn.Sequential
    samples: int = 0
    reinitializable_prefixes: tuple[str, ...] = ()


def batch_to_tensors(batch: Batch, device: torch.device | str) -> Tensors:
    """Move `batch` to `device`. Images are transferred as uint8 and scaled to 0..1 there."""
    tensors = {key: torch.as_tensor(array).to(device, non_blocking=True) for key, array in batch.items()}
    return {key: tensor / 255 if tensor.dtype == torch.uint8 else tensor for key, tensor in tensors.items()}


@cache
def get_device_constant(constant: Tensor | tuple[float, ...], device: torch.device) -> Tensor:
    """Return `constant` on `device`. It is copied once, since a CUDA graph cannot copy from the host."""
    return torch.as_tensor(constant).to(device)


def compute_norms(vectors: Tensor) -> Tensor:
    """Return Euclidean norms with a finite gradient at zero."""
    return (vectors.square().sum(-1) + 1e-7).sqrt()
