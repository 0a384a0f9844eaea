import numpy as np
import pytest
import torch

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.networks.circular_conv import CircularConv
from kinesphere.networks.egocentric import EgocentricDecoder, EgocentricNet, decode_maps
from kinesphere.networks.sphere_maps import SphereGrid

GRID = SphereGrid(32, 16)
JOINT_XYZ = torch.tensor([[[0.01, 0.05, -0.3], [0.1, -0.2, 0.17]]])  # The first is on the seam.


def make_maps(heatmaps):
    maps = torch.zeros(1, 2, 5, 512)
    maps[:, :, 0] = (heatmaps + 1e-30).log()
    maps[:, :, 3] = JOINT_XYZ.norm(dim=-1, keepdim=True)
    return maps


@torch.no_grad()
def test_egocentric_net_is_equivariant_to_yaw():
    torch.manual_seed(0)
    network = EgocentricNet()
    panoramas = torch.rand(2, 128, 256, 3)
    torch.nn.init.normal_(network.head.weight, std=0.1)
    decoder = EgocentricDecoder(network).train()
    xyz, rotated_xyz = (decoder(panoramas.roll(shift, 2))[0].numpy() for shift in (0, 96))
    assert abs(xyz).max() > 0.05
    assert rotated_xyz == pytest.approx(xyz @ rotvec_to_matrix(np.array([0, 2 * np.pi * 96 / 256, 0])).T, abs=2e-3)


def test_circular_conv_gradient_matches_finite_differences():
    torch.manual_seed(0)
    inputs = torch.rand(2, 2, 3, 6).double().requires_grad_()
    assert torch.autograd.gradcheck(CircularConv(2, 2, 5, relu=False).double(), inputs)


def test_decode_maps_has_subcell_precision():
    decoded = decode_maps(GRID, make_maps(GRID.render_gaussians(JOINT_XYZ, np.radians(6.5))))
    assert (decoded.xyz - JOINT_XYZ).norm(dim=-1).max() < 0.008  # A cell is 0.06 m wide at this distance.


def test_decode_maps_gives_low_confidence_to_bimodal_heatmap():
    unimodal = GRID.render_gaussians(JOINT_XYZ, np.radians(6.5))
    bimodal = (unimodal + unimodal.flip(1)) / 2
    assert decode_maps(GRID, make_maps(unimodal)).confidence_logits.sigmoid().min() > 0.8
    assert decode_maps(GRID, make_maps(bimodal)).confidence_logits.sigmoid().max() < 0.5
