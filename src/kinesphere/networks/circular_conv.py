"""Convolutions with circular padding in longitude, for equirectangular images."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def _pad_circular(x: Tensor, padding: int) -> Tensor:
    return torch.cat([x[..., -padding:], x, x[..., :padding]], -1)


class _CircularPad(torch.autograd.Function):
    """`_pad_circular` with a gradient that preserves the memory format. Autograd's own is over ten times slower."""

    @staticmethod
    def forward(context: Any, x: Tensor, padding: int) -> Tensor:
        context.padding = padding
        return _pad_circular(x, padding)

    @staticmethod
    def backward(context: Any, output_gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        padding = context.padding
        gradient = output_gradient[..., padding:-padding].clone()
        gradient[..., -padding:] += output_gradient[..., :padding]
        gradient[..., :padding] += output_gradient[..., -padding:]
        return gradient, None


class CircularConv(nn.Module):
    """Convolution, batch norm and optional ReLU, with circular padding in width and zero padding in height."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: int, stride: int = 1, groups: int = 1, relu: bool = True
    ) -> None:
        super().__init__()
        self.padding = kernel_size // 2
        self.relu = relu
        self.conv = nn.Conv2d(
            in_channels, out_channels, kernel_size, stride, (self.padding, 0), groups=groups, bias=False
        )
        self.bn = nn.BatchNorm2d(out_channels)

    def forward(self, x: Tensor) -> Tensor:
        if self.padding:
            needs_gradient = x.requires_grad and self.training
            x = _CircularPad.apply(x, self.padding) if needs_gradient else _pad_circular(x, self.padding)
        if self.conv.groups > 1 and self.conv.stride[0] > 1:  # Its bfloat16 gradient is very slow on a CPU.
            with torch.autocast(x.device.type, enabled=False):
                x = self.conv(x.float()).to(x.dtype)
        else:
            x = self.conv(x)
        x = self.bn(x)
        return functional.relu_(x) if self.relu else x
