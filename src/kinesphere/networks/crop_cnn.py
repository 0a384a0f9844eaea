"""The 3D CNN of Grinciunaite et al. (2016), and its 2D twin.

The paper's text fixes five unpadded convolutions, pooling after the first, second and fifth, and a flatten of
9680. The kernels and widths here are our choice within that.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

CROP_SIZE = 128
CROP_FRAMES = 5
CROP_RATE = 12.5
# Each layer's channels, its kernel in time and in space, and whether it is pooled.
_LAYERS = ((16, 3, 5, True), (32, 2, 5, True), (32, 1, 5, False), (32, 1, 3, False), (40, 1, 3, True))
_FINAL_MAP_SIZE = 11
# Meters. With a larger unit the Xavier-initialized outputs are noise, and training suppresses the features.
_OUTPUT_UNIT = 0.1


def normalize_contrast(crops: Tensor) -> Tensor:
    """Normalize each channel of each (frames, height, width, 3) sample to zero mean and unit variance."""

    def compute_channel_means(values: Tensor) -> Tensor:  # Reducing whole rows first is much faster.
        return values.flatten(3).flatten(1, 2).mean(1).unflatten(1, (-1, 3)).mean(1)

    def tile_along_rows(values: Tensor) -> Tensor:
        return values.repeat(1, crops.shape[3])[:, None, None]

    centered = crops.flatten(3) - tile_along_rows(compute_channel_means(crops))
    return (centered * tile_along_rows((compute_channel_means(centered * centered) + 1e-6).rsqrt())).unflatten(
        3, (-1, 3)
    )


class FoldedConv3d(nn.Conv3d):
    """A 3D convolution of (batch, frames, height, width, channels), computed as a 2D one of stacked frames.

    It gives (batch × frames, channels, height, width). A CPU trains it several times faster this way.
    """

    def forward(self, clips: Tensor) -> Tensor:
        kernel_frames = self.kernel_size[0]
        frame_count = clips.shape[1]
        stacked = (
            torch.cat(
                [clips[:, offset : frame_count - kernel_frames + 1 + offset] for offset in range(kernel_frames)], -1
            )
            if kernel_frames > 1
            else clips
        )
        kernels = self.weight.transpose(1, 2).flatten(1, 2)
        return functional.conv2d(stacked.flatten(0, 1).permute(0, 3, 1, 2), kernels, self.bias)


class CropCNN(nn.Module):
    """(batch, 5, 128, 128, 3) crops from 0 to 1, to (batch, 5, joints, 3) meters relative to the pelvis.

    Without `is_temporal` it is the 2D twin: the same layers, on each frame by itself.
    """

    def __init__(self, joint_count: int, is_temporal: bool = True) -> None:
        super().__init__()
        self.convs = nn.ModuleList()
        self.activations = nn.ModuleList()
        in_channels = 3
        frame_count = CROP_FRAMES if is_temporal else 1
        output_count = frame_count * joint_count * 3
        for width, kernel_frames, kernel_size, _ in _LAYERS:
            kernel_frames = kernel_frames if is_temporal else 1
            self.convs.append(FoldedConv3d(in_channels, width, (kernel_frames, kernel_size, kernel_size)))
            self.activations.append(nn.PReLU(width, init=0.01))
            in_channels = width
            frame_count -= kernel_frames - 1
        self.head = nn.Linear(frame_count * _FINAL_MAP_SIZE**2 * in_channels, output_count)
        for layer in (*self.convs, self.head):
            nn.init.xavier_uniform_(layer.get_parameter("weight"))
            nn.init.zeros_(layer.get_parameter("bias"))

    @torch.no_grad()
    def initialize_output_bias(self, pose: Tensor) -> None:
        """Set the output bias to (joints, 3) meters, so that the features need not carry the mean pose."""
        self.head.bias.view(-1, *pose.shape).copy_(pose / _OUTPUT_UNIT)

    def forward(self, crops: Tensor) -> Tensor:
        x = normalize_contrast(crops)
        batch_size = crops.shape[0]
        for conv, activation, (*_, pooled) in zip(self.convs, self.activations, _LAYERS, strict=True):
            x = conv(x)
            # Pooling first is the same while the slopes are positive, at a quarter of the cost.
            x = activation(functional.max_pool2d(x, 2, ceil_mode=True) if pooled else x)
            x = x.permute(0, 2, 3, 1).unflatten(0, (batch_size, -1))
        xyz = self.head(x.reshape(-1, self.head.in_features)).float()
        return _OUTPUT_UNIT * xyz.reshape(batch_size, CROP_FRAMES, -1, 3)
