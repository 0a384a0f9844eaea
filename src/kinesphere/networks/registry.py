"""The registry of architectures by recipe name, and their computational cost."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from kinesphere.models.features import BODY_FEATURE_COUNT, EGOCENTRIC_FEATURE_COUNT, HAND_FEATURE_COUNT, WINDOW_FRAMES
from kinesphere.models.roles import CROP_JOINTS, UPPER_JOINTS
from kinesphere.networks.crop_cnn import CROP_FRAMES, CROP_SIZE, CropCNN
from kinesphere.networks.egocentric import INPUT_SIZE, EgocentricNet
from kinesphere.networks.hrnet import HRNet
from kinesphere.networks.location_maps import PANORAMA_SIZE
from kinesphere.networks.temporal import BodyLifter, EgocentricLifter, HandLifter
from kinesphere.networks.vnect import VNect


@dataclass(frozen=True)
class Architecture:
    """The constructor of an untrained network, and the shape of one input sample."""

    build: Callable[..., nn.Module]
    sample: tuple[int, ...]


_PANORAMA_SHAPE = (*PANORAMA_SIZE[::-1], 3)
_CROPS_SHAPE = (CROP_FRAMES, CROP_SIZE, CROP_SIZE, 3)
ARCHITECTURES = {
    "time": Architecture(BodyLifter, (WINDOW_FRAMES, BODY_FEATURE_COUNT)),
    "wearer": Architecture(EgocentricNet, (*INPUT_SIZE[::-1], 3)),
    "wearer-time": Architecture(EgocentricLifter, (WINDOW_FRAMES, EGOCENTRIC_FEATURE_COUNT)),
    "hand-time": Architecture(HandLifter, (WINDOW_FRAMES, HAND_FEATURE_COUNT)),
    "vnect-resnet50": Architecture(partial(VNect, 50), _PANORAMA_SHAPE),
    "vnect-resnet101": Architecture(partial(VNect, 101), _PANORAMA_SHAPE),
    "hrnet-w24": Architecture(partial(HRNet, 24), _PANORAMA_SHAPE),
    "hrnet-w32": Architecture(partial(HRNet, 32), _PANORAMA_SHAPE),
    "cnn3d": Architecture(partial(CropCNN, len(CROP_JOINTS)), _CROPS_SHAPE),
    "cnn2d": Architecture(partial(CropCNN, len(CROP_JOINTS), is_temporal=False), _CROPS_SHAPE),
    "cnn3d-upper": Architecture(partial(CropCNN, len(UPPER_JOINTS)), _CROPS_SHAPE),
}


def compute_network_cost(name: str) -> dict[str, float]:
    """Return millions of parameters and billions of multiply-adds per sample, counted in a forward pass.

    Miura & Sako's networks also get the "GFLOPs" of HRNet's counter, which their paper reports: the weights
    of each convolution times the area of its output, over 1024³.
    """
    architecture = ARCHITECTURES[name]
    operation_counts = []
    network = architecture.build().eval()

    def count_operations(layer: nn.Module, _: object, output: Tensor) -> None:
        operation_counts.append(layer.get_parameter("weight").numel() * output.shape[-2] * output.shape[-1])

    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.register_forward_hook(count_operations)
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network.requires_grad_(False)(torch.zeros(1, *architecture.sample))
    parameter_count = sum(weight.numel() for weight in network.parameters())
    cost = {"parameters_M": parameter_count / 1e6, "GMAC": counter.get_total_flops() / 2e9}
    return cost | ({"paper_GFLOPs": sum(operation_counts) / 1024**3} if architecture.sample == _PANORAMA_SHAPE else {})
