import numpy as np
import pytest
import torch
from torch.nn import functional

from kinesphere.networks.crop_cnn import CropCNN, FoldedConv3d, normalize_contrast
from kinesphere.networks.hrnet import HRNet
from kinesphere.networks.location_maps import compute_location_loss, decode_maps, render_gaussians
from kinesphere.networks.registry import ARCHITECTURES, compute_network_cost
from kinesphere.networks.vnect import VNect
from kinesphere.training.tasks.location_maps import compute_map_loss


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "parameters", "gflops"),
    [
        ("hrnet-w24", 16.7, 1.70),
        ("hrnet-w32", 29.3, 2.70),
        ("vnect-resnet50", 14.5, 1.70),
        ("vnect-resnet101", 33.5, 2.97),
    ],
)
def test_network_cost_matches_papers_table_2(name, parameters, gflops):
    cost = compute_network_cost(name)
    assert (round(cost["parameters_M"], 1), round(cost["paper_GFLOPs"], 2)) == (parameters, gflops)


@pytest.mark.parametrize(("scale", "size"), [(1, (24, 48)), (2, (12, 24)), (4, (6, 12))])
def test_hrnet_outputs_papers_map_sizes(scale, size):
    assert HRNet(2, scale).eval()(torch.zeros(1, 96, 192, 3))[0].shape == (1, 12, 4, *size)


def test_crop_cnn_head_has_papers_shape():
    head = ARCHITECTURES["cnn3d"].build().head
    assert (head.in_features, head.out_features) == (9680, 255)


def test_folded_conv_matches_conv3d():
    conv = FoldedConv3d(3, 4, (3, 5, 5))
    clips = torch.rand(2, 5, 9, 8, 3)
    expected = functional.conv3d(clips.permute(0, 4, 1, 2, 3), conv.weight, conv.bias)
    torch.testing.assert_close(conv(clips), expected.transpose(1, 2).flatten(0, 1))


def test_normalize_contrast_standardizes_each_channel():
    crops = normalize_contrast(torch.rand(2, 5, 16, 16, 3) * torch.rand(2, 1, 1, 1, 3).add(0.3) + 0.2)
    torch.testing.assert_close(crops.mean((1, 2, 3)), torch.zeros(2, 3), atol=1e-4, rtol=0)
    torch.testing.assert_close(crops.std((1, 2, 3)), torch.ones(2, 3), atol=1e-2, rtol=0)


@pytest.mark.parametrize("is_temporal", [True, False])
def test_crop_cnn_mixes_frames_only_if_temporal(is_temporal):
    crops = torch.rand(1, 5, 128, 128, 3)
    changed = torch.cat([crops[:, :4], crops[:, 4:].flip(2)], 1)
    network = CropCNN(17, is_temporal)
    assert ((network(crops) - network(changed))[0, 0].abs().max() > 1e-5) == is_temporal


def test_decode_maps_reads_locations_at_peak():
    maps = torch.rand(1, 2, 4, 6, 12)
    maps[0, 0, 0, 5, 3] = maps[0, 1, 0, 0, 11] = 2
    xyz, cells = decode_maps(maps)
    assert cells.tolist() == [[[3, 5], [11, 0]]]
    torch.testing.assert_close(xyz[0], torch.stack([maps[0, 0, 1:, 5, 3], maps[0, 1, 1:, 0, 11]]))


def test_location_loss_matches_equation_3():
    locations = torch.zeros(1, 1, 3, 24, 48)
    mask = render_gaussians(torch.tensor([[[20.0, 10]]]), locations, variance=4)
    assert mask[0, 0, 10, 20] == 1
    assert mask[0, 0, 10, 22] == pytest.approx(np.exp(-0.5))
    loss = compute_location_loss(locations, torch.tensor([[[1.0, -2, 0]]]), mask)
    assert loss == pytest.approx(3 * np.sqrt(4 * np.pi), rel=1e-3)  # the squared mask sums to π × variance


@pytest.mark.parametrize("build", [lambda: HRNet(24), lambda: VNect(50)], ids=["hrnet", "vnect"])
def test_map_networks_overfit_two_samples(build):
    network = build().to(memory_format=torch.channels_last)
    batch = {"input": torch.rand(2, 32, 64, 3), "xyz": torch.rand(2, 12, 3) - 0.5, "uv": torch.rand(2, 12, 2)}
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    for step in range(45):
        optimizer.param_groups[0]["lr"] = 0.006 * (1 - step / 45)
        optimizer.zero_grad()
        compute_map_loss(1, 1, output := network(batch["input"]), batch).backward()
        optimizer.step()
    error = (decode_maps(output[0])[0] - batch["xyz"]).norm(dim=-1).mean()
    assert error < 0.4 * (batch["xyz"] - batch["xyz"].mean(0)).norm(dim=-1).mean()


@pytest.mark.parametrize("is_temporal", [True, False], ids=["3d", "2d"])
def test_crop_networks_overfit_two_samples(is_temporal):
    network = CropCNN(17, is_temporal)
    xyz = 0.2 * torch.randn(2, 1, 17, 3)
    crops = torch.rand(2, 1, 4, 4, 3).repeat(1, 5, 1, 1, 1).repeat_interleave(32, 2).repeat_interleave(32, 3)
    optimizer = torch.optim.Adam(network.parameters())
    for step in range(30):
        optimizer.param_groups[0]["lr"] = 1e-3 * (1 - step / 30)
        optimizer.zero_grad()
        (error := (network(crops) - xyz).norm(dim=-1).mean()).backward()
        optimizer.step()
    assert error < 0.25 * (xyz - xyz.mean(0)).norm(dim=-1).mean()
