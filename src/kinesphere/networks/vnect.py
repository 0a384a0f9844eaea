"""VNect (Mehta et al. 2017), the network that Miura & Sako compare theirs with."""

import torch
from torch import Tensor, nn

from kinesphere.networks.location_maps import JOINT_COUNT, MapHead, standardize_images
from kinesphere.networks.residual import create_bottleneck, create_bottleneck_stage, create_conv_norm

_RES4_BLOCKS = {50: 6, 101: 23}


class VNect(nn.Module):
    """(batch, height, width, 3) panoramas from 0 to 1, to maps at 1/8 of their resolution, and bone maps.

    The bone maps (batch, joints, 4, rows, columns) hold each joint's offset from its parent, and its length.
    They are supervised, and feed the last two layers.
    """

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.backbone = nn.Sequential(
            create_conv_norm(3, 64, 7, 2),
            nn.MaxPool2d(3, 2, 1),
            create_bottleneck_stage(64, 64, 3),
            create_bottleneck_stage(256, 128, 4, 2),
            create_bottleneck_stage(512, 256, _RES4_BLOCKS[depth], 2),
        )
        self.res5a = create_bottleneck(1024, 512, 1024, project=True)
        self.res5b = nn.Sequential(
            create_conv_norm(1024, 256, 1), create_conv_norm(256, 128, 3), create_conv_norm(128, 256, 1)
        )
        self.offsets = nn.ConvTranspose2d(256, 3 * JOINT_COUNT, 4, 2, 1, bias=False)
        self.features = nn.Sequential(
            nn.ConvTranspose2d(256, 128, 4, 2, 1, bias=False), nn.BatchNorm2d(128), nn.ReLU(inplace=True)
        )
        self.merge = create_conv_norm(128 + 4 * JOINT_COUNT, 128, 3)
        self.head = MapHead(128, bias=False)

    def forward(self, panoramas: Tensor) -> tuple[Tensor, Tensor]:
        x = self.res5b(self.res5a(self.backbone(standardize_images(panoramas))))
        offsets = self.offsets(x).float().unflatten(1, (JOINT_COUNT, 3))
        bones = torch.cat([offsets, (offsets.square().sum(2, keepdim=True) + 1e-6).sqrt()], 2)
        merged = self.merge(torch.cat([self.features(x), bones.flatten(1, 2).to(x.dtype)], 1))
        return self.head.predict_maps(merged), bones
