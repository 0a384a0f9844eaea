"""MobileNetV4-Conv-Small (Qin et al. 2024) without its classifier, with circular padding."""

from typing import Self

from torch import Tensor, nn

from kinesphere.errors import KinesphereError
from kinesphere.networks.circular_conv import CircularConv

PRETRAINED_REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
FEATURE_CHANNELS = (64, 96, 128)
"""At strides 8, 16 and 32."""

type _BlockConfig = tuple[int, int, int]
"""The first depthwise kernel size, the expanded channel count and the second kernel size; 0 omits the layer."""
_STRIDE_16_BLOCKS = ((5, 192, 5), (0, 192, 3), (0, 192, 3), (0, 192, 3), (0, 192, 3), (3, 384, 0))
_STRIDE_32_BLOCKS = ((3, 576, 3), (5, 512, 5), (0, 512, 5), (0, 384, 5), (0, 512, 3), (0, 512, 3))


class _InvertedBottleneck(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, config: _BlockConfig) -> None:
        super().__init__()
        start_kernel_size, hidden_channels, middle_kernel_size = config
        self.has_residual = in_channels == out_channels
        stride = 1 if self.has_residual else 2
        self.dw_start = _create_depthwise_conv(in_channels, start_kernel_size, stride=1, relu=False)
        self.pw_exp = CircularConv(in_channels, hidden_channels, 1)
        self.dw_mid = _create_depthwise_conv(hidden_channels, middle_kernel_size, stride, relu=True)
        self.pw_proj = CircularConv(hidden_channels, out_channels, 1, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        y = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(x))))
        return x + y if self.has_residual else y


def _create_depthwise_conv(channels: int, kernel_size: int, stride: int, relu: bool) -> nn.Module:
    return CircularConv(channels, channels, kernel_size, stride, channels, relu) if kernel_size else nn.Identity()


def _create_stage(in_channels: int, out_channels: int, configs: tuple[_BlockConfig, ...]) -> nn.Sequential:
    first = _InvertedBottleneck(in_channels, out_channels, configs[0])
    return nn.Sequential(first, *(_InvertedBottleneck(out_channels, out_channels, config) for config in configs[1:]))


class MobileNet(nn.Module):
    """Maps normalized (batch, 3, height, width) images to features at strides 8, 16 and 32."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = CircularConv(3, 32, 3, 2)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(CircularConv(32, 32, 3, 2), CircularConv(32, 32, 1)),
                nn.Sequential(CircularConv(32, 96, 3, 2), CircularConv(96, 64, 1)),
                _create_stage(64, 96, _STRIDE_16_BLOCKS),
                _create_stage(96, 128, _STRIDE_32_BLOCKS),
            ]
        )
        self._frozen_modules = (self.stem, self.blocks[0])  # They keep the features learned from real photos.
        for module in self._frozen_modules:
            module.requires_grad_(False)
        for module in self.modules():  # Depthwise kernels are frozen because their gradients are slow on a CPU.
            if isinstance(module, nn.Conv2d) and module.groups > 1:
                module.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen_modules:
            module.eval()
        return self

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [self.stem(images)]
        for stage in self.blocks:
            features.append(stage(features[-1]))
        return features[2:]

    def load_pretrained(self) -> None:
        """Load the ImageNet weights from Hugging Face."""
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        try:
            pretrained = load_file(hf_hub_download(PRETRAINED_REPOSITORY, "model.safetensors"))
        except Exception as error:  # The hub's errors have no common base class.
            raise KinesphereError(
                f"Cannot download {PRETRAINED_REPOSITORY}: check the internet connection, or set start_from to a model."
            ) from error
        weights = {}
        for name, weight in pretrained.items():
            name = f"stem.{name}" if name.startswith("bn1") else name.replace("conv_stem", "stem.conv")
            weights[name.replace("bn1", "bn")] = weight
        self.load_state_dict({name: weights[name] for name in self.state_dict()})
