"""The shipped network for a 360° camera worn at the neck."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.networks.circular_conv import CircularConv
from kinesphere.networks.mobilenet import FEATURE_CHANNELS, MobileNet
from kinesphere.networks.sphere_maps import SphereGrid

INPUT_SIZE = (256, 128)
CONFIDENCE_RADIUS = 0.15
"""A joint's confidence is the probability that it is visible and within this many metres of the estimate."""
_OUTPUT_STRIDE = 8
_MAPS_PER_JOINT = 5
_IMAGENET_MEAN = 0.45
_IMAGENET_STD = 0.226
_TYPICAL_DISTANCE = 0.3


class DecodedMaps(NamedTuple):
    """`xyz` (batch, joints, 3), `confidence_logits` (batch, joints), and camera-frame `locations` for each cell."""

    xyz: Tensor
    confidence_logits: Tensor
    locations: Tensor


class _UpsamplingBlock(nn.Module):
    """Merges coarse features into fine ones, and adds a positional embedding of each row's latitude."""

    def __init__(self, coarse_channels: int, fine_channels: int, channels: int, row_count: int, depth: int) -> None:
        super().__init__()
        self.coarse = CircularConv(coarse_channels, channels, 1, relu=False)
        self.fine = CircularConv(fine_channels, channels, 1, relu=False)
        self.latitude = nn.Parameter(0.3 * torch.randn(1, channels, row_count, 1))
        self.convs = nn.ModuleList(CircularConv(channels, channels, 3) for _ in range(depth))

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        x = functional.interpolate(self.coarse(coarse), scale_factor=2) + self.fine(fine)
        x = functional.relu(x + self.latitude.to(x.dtype))
        for conv in self.convs:
            x = x + conv(x)
        return x


class EgocentricNet(nn.Module):
    """Maps (batch, height, width, 3) panoramas from 0 to 1 to joint maps and the logit that there is a wearer.

    The maps are (batch, joints, 5, cells): the heatmap logit, the location in metres in the cell's local frame, and
    the confidence logit. The stored weights are matched by the names of the attributes.
    """

    def __init__(self) -> None:
        super().__init__()
        column_count, row_count = (size // _OUTPUT_STRIDE for size in INPUT_SIZE)
        fine_channels, middle_channels, coarse_channels = FEATURE_CHANNELS
        self.backbone = MobileNet()
        self.whole = nn.Sequential(CircularConv(coarse_channels, 256, 1), nn.AdaptiveAvgPool2d(1))
        self.context = nn.Conv2d(256, coarse_channels, 1)
        self.middle = _UpsamplingBlock(coarse_channels, middle_channels, 128, row_count // 2, 3)
        self.fine = _UpsamplingBlock(128, fine_channels, 64, row_count, 2)
        self.head = nn.Conv2d(64, _MAPS_PER_JOINT * len(EGOCENTRIC_JOINTS), 1)
        self.coarse_head = nn.Conv2d(128, len(EGOCENTRIC_JOINTS), 1)
        self.presence_head = nn.Conv2d(256, 1, 1)
        self.grid = SphereGrid(column_count, row_count)
        for head in (self.head, self.coarse_head):
            nn.init.normal_(head.weight, std=0.005)

    def forward(self, panoramas: Tensor) -> tuple[Tensor, Tensor]:
        fine, middle, coarse = self.backbone((panoramas.permute(0, 3, 1, 2) - _IMAGENET_MEAN) / _IMAGENET_STD)
        global_features = self.whole(coarse)
        middle = self.middle(coarse + self.context(global_features), middle)
        maps = self.head(self.fine(middle, fine)).float().flatten(2).unflatten(1, (-1, _MAPS_PER_JOINT))
        heatmap, east, south, log_distance, confidence = maps.unbind(2)
        log_distance = log_distance + functional.interpolate(self.coarse_head(middle), scale_factor=2).flatten(2)
        distance = _TYPICAL_DISTANCE * torch.exp(0.2 * log_distance)
        maps = torch.stack([heatmap, 0.1 * east * distance, 0.1 * south * distance, distance, confidence], 2)
        return maps, self.presence_head(global_features).float().flatten()


def decode_maps(grid: SphereGrid, maps: Tensor) -> DecodedMaps:
    """Decode the maps of `EgocentricNet`.

    The confidence map cannot see a second mode elsewhere in the heatmap, so the logit of the heatmap's concentration
    is added to it. No gradient of the confidence reaches the heatmap.
    """
    heatmap_logits = maps[:, :, 0]
    locations = grid.local_to_camera(maps[:, :, 1:4])
    xyz, concentration = grid.decode_heatmaps(heatmap_logits, locations)
    pooled_logits = (heatmap_logits.detach().softmax(-1) * maps[:, :, 4]).sum(-1)
    concentration = concentration.detach().clamp(1e-3, 1 - 1e-3)
    return DecodedMaps(xyz, pooled_logits + (concentration / (1 - concentration)).log(), locations)


class EgocentricDecoder(nn.Module):
    """The exported model: joints (batch, joints, 3), their confidence, and the probability that there is a wearer."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        assert isinstance(network, EgocentricNet)
        self.network = network

    def forward(self, panoramas: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps, presence_logits = self.network(panoramas)
        decoded = decode_maps(self.network.grid, maps)
        return decoded.xyz, decoded.confidence_logits.sigmoid(), presence_logits.sigmoid()
