"""Heatmaps and location-maps as Miura & Sako (2020) use them: planar, decoded by argmax.

Maps are (batch, joints, 4, rows, columns): heatmap, x, y and z. Cells are (column, row).
"""

import torch
from torch import Tensor, nn

from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS

PANORAMA_SIZE = (192, 96)
JOINT_COUNT = len(NECK_CAMERA_JOINTS)
_PIXEL_MEAN = 0.45
_PIXEL_STD = 0.226
_MIN_EXPONENT = -20  # Keeps distant cells out of the subnormal range, which is slow.


def standardize_images(panoramas: Tensor) -> Tensor:
    """Convert (batch, height, width, 3) from 0 to 1 to zero-centered, channels-first images."""
    return (panoramas.permute(0, 3, 1, 2) - _PIXEL_MEAN) / _PIXEL_STD


class MapHead(nn.Conv2d):
    """The last 1×1 convolution, whose maps start near 0."""

    def __init__(self, in_channels: int, bias: bool = True) -> None:
        super().__init__(in_channels, 4 * JOINT_COUNT, 1, bias=bias)
        nn.init.normal_(self.weight, std=0.001)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def predict_maps(self, features: Tensor) -> Tensor:
        return self(features).float().unflatten(1, (JOINT_COUNT, 4))


def render_gaussians(cells: Tensor, reference_maps: Tensor, variance: float) -> Tensor:
    """Return (batch, joints, rows, columns) with a peak of 1 at each of `cells`. `variance` is in cells squared."""
    rows, columns = (torch.arange(count, device=reference_maps.device) for count in reference_maps.shape[-2:])
    squared_dx = (columns - cells[..., :1]).square()
    squared_dy = (rows - cells[..., 1:]).square()
    return torch.exp((-(squared_dy[..., None] + squared_dx[..., None, :]) / (2 * variance)).clamp(min=_MIN_EXPONENT))


def compute_map_norm(maps: Tensor) -> Tensor:
    """Return the L2 norm over rows and columns, with a finite gradient at zero."""
    return (maps.square().sum((-2, -1)) + 1e-10).sqrt()


def compute_location_loss(locations: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """Equation 3 for (batch, joints, k, rows, columns) maps of (batch, joints, k), summed over k."""
    return compute_map_norm(mask[:, :, None] * (locations - target[..., None, None])).sum(-1).mean()


def decode_maps(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Equations 1 and 2: joints (batch, joints, 3) at each heatmap's peak, and those cells."""
    flat = maps.flatten(3)
    columns = int(maps.shape[-1])
    peak_indices = flat[:, :, 0].argmax(-1)
    xyz = flat[:, :, 1:].gather(3, peak_indices[:, :, None, None].expand(-1, -1, 3, 1))[..., 0]
    return xyz, torch.stack([peak_indices % columns, peak_indices // columns], -1)


class LocationMapDecoder(nn.Module):
    """The exported network, which returns the joints, their cells and the maps."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, panoramas: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps = self.network(panoramas)[0]
        return *decode_maps(maps), maps
