"""ResNet's building blocks (He et al. 2016), which HRNet and VNect share."""

from torch import Tensor, nn
from torch.nn import functional


def create_conv_norm(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1, relu: bool = True
) -> nn.Sequential:
    layers = [
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
    ]
    return nn.Sequential(*layers, *[nn.ReLU(inplace=True)] * relu)


class Residual(nn.Module):
    """A residual block initialized to its shortcut (Goyal et al. 2017), so that deep stacks train from the start."""

    def __init__(self, branch: list[nn.Sequential], shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.branch = nn.Sequential(*branch)
        self.shortcut = shortcut or nn.Identity()
        nn.init.zeros_(branch[-1].get_parameter("1.weight"))

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.branch(x).add_(self.shortcut(x)), inplace=True)


def create_basic_block(width: int) -> Residual:
    return Residual([create_conv_norm(width, width, 3), create_conv_norm(width, width, 3, relu=False)])


def create_bottleneck(
    in_channels: int, width: int, out_channels: int, stride: int = 1, project: bool = False
) -> Residual:
    branch = [
        create_conv_norm(in_channels, width, 1),
        create_conv_norm(width, width, 3, stride),
        create_conv_norm(width, out_channels, 1, relu=False),
    ]
    return Residual(branch, create_conv_norm(in_channels, out_channels, 1, stride, relu=False) if project else None)


def create_bottleneck_stage(in_channels: int, width: int, block_count: int, stride: int = 1) -> nn.Sequential:
    """Return a stage with 4 × `width` output channels."""
    later_blocks = (create_bottleneck(4 * width, width, 4 * width) for _ in range(block_count - 1))
    return nn.Sequential(create_bottleneck(in_channels, width, 4 * width, stride, project=True), *later_blocks)
