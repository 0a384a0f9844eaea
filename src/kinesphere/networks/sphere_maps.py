"""Heatmaps and location-maps (Mehta et al. 2017; Miura & Sako 2020) on the sphere.

A cell of a location-map holds a joint's position in that cell's local frame: east, south and outward. A rotation of
the camera about its pole then only translates the maps, to which a convolution is equivariant.
"""

import numpy as np
import torch
from torch import Tensor, nn

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.lenses.equirectangular import Equirectangular

_CONCENTRATION_SIGMA = np.radians(18)


class SphereGrid(nn.Module):
    """The cells of equirectangular maps, flattened in row-major order."""

    rays: Tensor
    axes: Tensor
    log_area: Tensor

    def __init__(self, width: int, height: int) -> None:
        super().__init__()
        centers = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1).reshape(-1, 2) + 0.5
        rays = Equirectangular((width, height)).pixels_to_rays(centers)
        axes = build_look_at_rotation(rays, np.array([0.0, 1.0, 0.0]))
        log_area = np.log(1 - rays[:, 1] ** 2) / 2
        for name, values in (("rays", rays), ("axes", axes.transpose(2, 1, 0)), ("log_area", log_area)):
            self.register_buffer(name, torch.tensor(values.copy(), dtype=torch.float32), persistent=False)

    def local_to_camera(self, local_locations: Tensor) -> Tensor:
        """Rotate (batch, joints, 3, cells) from each cell's local frame to the camera frame."""
        east, south, outward = local_locations.unsqueeze(3).unbind(2)
        return east * self.axes[0] + south * self.axes[1] + outward * self.axes[2]

    def render_gaussians(self, xyz: Tensor, sigma: float) -> Tensor:
        """Return (batch, joints, cells) spherical Gaussians of `sigma` radians around each joint, which sum to 1."""
        return (self._compute_cosines(xyz) / sigma**2 + self.log_area).softmax(-1)

    def decode_heatmaps(self, heatmap_logits: Tensor, locations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the joints (batch, joints, 3) and each heatmap's concentration around its joint, from 0 to 1.

        The papers read the location-maps at the argmax. This averages them under the squared heatmap, which has
        subcell precision and is continuous.
        """
        weights = (2 * heatmap_logits - self.log_area).softmax(-1)
        xyz = (locations * weights[:, :, None]).sum(-1)
        proximity = torch.exp((self._compute_cosines(xyz) - 1) / _CONCENTRATION_SIGMA**2)
        return xyz, (heatmap_logits.softmax(-1) * proximity).sum(-1)

    def _compute_cosines(self, xyz: Tensor) -> Tensor:
        return xyz / (xyz.square().sum(-1, keepdim=True) + 1e-9).sqrt() @ self.rays.T
