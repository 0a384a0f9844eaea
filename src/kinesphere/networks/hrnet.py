"""HRNet (Sun et al. 2019) with location-maps, as proposed by Miura & Sako (2020)."""

from torch import Tensor, nn
from torch.nn import functional

from kinesphere.networks.location_maps import MapHead, standardize_images
from kinesphere.networks.residual import create_basic_block, create_bottleneck_stage, create_conv_norm

SCALES = (1, 2, 4)
"""The paper's 1x, 2x and 4x: maps of 1/4, 1/8 and 1/16 of the image resolution."""
_STAGE_MODULE_COUNTS = (1, 4, 3)  # For the stages with two, three and four branches.


def _create_resampler(widths: list[int], source: int, target: int) -> nn.Module:
    in_channels = widths[source]
    out_channels = widths[target]
    if source == target:
        return nn.Identity()
    if source > target:
        upsample = nn.Upsample(scale_factor=2 ** (source - target))
        return nn.Sequential(create_conv_norm(in_channels, out_channels, 1, relu=False), upsample)
    strided_layers = (create_conv_norm(in_channels, in_channels, 3, 2) for _ in range(target - source - 1))
    return nn.Sequential(*strided_layers, create_conv_norm(in_channels, out_channels, 3, 2, relu=False))


class _Fusion(nn.ModuleList):
    """Sums every branch at the resolution of one."""

    def forward(self, branches: list[Tensor]) -> Tensor:
        first, *rest = (resample(x) for resample, x in zip(self, branches, strict=True))
        return functional.relu(sum(rest, first), inplace=True)


class _MultiResolutionModule(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        levels = range(len(widths))
        self.branches = nn.ModuleList(nn.Sequential(*(create_basic_block(width) for _ in range(4))) for width in widths)
        self.fusions = nn.ModuleList(
            _Fusion(_create_resampler(widths, source, target) for source in levels) for target in levels
        )

    def forward(self, branches: list[Tensor]) -> list[Tensor]:
        branches = [blocks(x) for blocks, x in zip(self.branches, branches, strict=True)]
        return [fuse(branches) for fuse in self.fusions]


class HRNet(nn.Module):
    """(batch, height, width, 3) panoramas from 0 to 1, to a tuple that holds the maps.

    The last module fuses all four resolutions, although the head reads one: only then do the parameter count and
    the cost match the paper's. The other three are not trained, and export drops them.
    """

    SCALE_DEPENDENT_PREFIXES = ("head.", "stages.2.2.fusions.")
    """Name prefixes of the weights that differ between scales."""

    def __init__(self, width: int, scale: int = 1) -> None:
        super().__init__()
        widths = [width << level for level in range(4)]
        self.level = SCALES.index(scale)
        self.stem = nn.Sequential(
            create_conv_norm(3, 64, 3, 2), create_conv_norm(64, 64, 3, 2), create_bottleneck_stage(64, 64, 4)
        )
        self.finest = create_conv_norm(256, width, 3)
        self.coarser = nn.ModuleList(
            create_conv_norm(in_channels, out_channels, 3, 2)
            for in_channels, out_channels in zip([256, *widths[1:3]], widths[1:], strict=True)
        )
        stages = [
            [_MultiResolutionModule(widths[: stage_index + 2]) for _ in range(module_count)]
            for stage_index, module_count in enumerate(_STAGE_MODULE_COUNTS)
        ]
        self.stages = nn.ModuleList(nn.Sequential(*modules) for modules in stages)
        for level, fusion in enumerate(stages[-1][-1].fusions):
            fusion.requires_grad_(level == self.level)
        self.head = MapHead(widths[self.level])

    def forward(self, panoramas: Tensor) -> tuple[Tensor]:
        coarsest = self.stem(standardize_images(panoramas))
        branches = [self.finest(coarsest)]
        for coarser, stage in zip(self.coarser, self.stages, strict=True):
            branches = stage([*branches, coarser(coarsest)])
            coarsest = branches[-1]
        return (self.head.predict_maps(branches[self.level]),)
