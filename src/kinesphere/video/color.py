"""Conversion of YUV code values to 8-bit RGB, with HDR tone-mapped to SDR."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

# The numbers are code points of ITU-T H.273, which FFmpeg uses too.
_PQ = 16
_HLG = 18
_BT2020_PRIMARIES = 9
_BT601 = (0.299, 0.114)  # the luma weights of red and blue
_BT709 = (0.2126, 0.0722)
_BT2020 = (0.2627, 0.0593)
_MATRICES = {1: _BT709, 4: (0.30, 0.11), 5: _BT601, 6: _BT601, 7: (0.212, 0.087), 9: _BT2020, 10: _BT2020}
_BT2020_TO_BT709 = np.array(  # ITU-R BT.2407
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_WHITE_NITS = 203  # HDR reference white, ITU-R BT.2408
_KNEE = 0.6  # luminance above this fraction of reference white is compressed
_SQRT_TO_GAMMA = np.round(255 * np.linspace(0, 1, 256) ** (2 / 2.4)).astype(np.uint8)


@dataclass(frozen=True)
class ColorSpace:
    """A frame's color encoding. `matrix`, `transfer` and `primaries` are H.273 code points."""

    bits: int
    is_full_range: bool
    matrix: int
    transfer: int
    primaries: int
    is_high_definition: bool

    def to_rgb(self, yuv: np.ndarray) -> np.ndarray:
        """Convert code values (height, width, 3), uint8 or uint16, to uint8 RGB."""
        rgb = cv2.transform(yuv, _build_yuv_to_rgb_matrix(self))
        if rgb.dtype != np.uint8:
            rgb = cv2.convertScaleAbs(rgb)
        if self.transfer not in (_PQ, _HLG):
            return rgb
        light = cv2.LUT(rgb, _build_tone_mapping_table(self.transfer))
        if self.primaries == _BT2020_PRIMARIES:
            light = np.maximum(cv2.transform(light, _BT2020_TO_BT709), 0)
        return cv2.LUT(cv2.convertScaleAbs(cv2.sqrt(light), alpha=255), _SQRT_TO_GAMMA)


@cache
def _build_yuv_to_rgb_matrix(color_space: ColorSpace) -> np.ndarray:
    """Return the affine map (3, 4) to R'G'B' in 0 to 255. Untagged video is BT.709 if HD, otherwise BT.601."""
    red, blue = _MATRICES.get(color_space.matrix, _BT709 if color_space.is_high_definition else _BT601)
    green = 1 - red - blue
    matrix = np.array(
        [
            [1, 0, 2 - 2 * red],
            [1, -blue * (2 - 2 * blue) / green, -red * (2 - 2 * red) / green],
            [1, 2 - 2 * blue, 0],
        ]
    )
    code_scale = 2 ** (color_space.bits - 8)
    offsets = np.array([0 if color_space.is_full_range else 16, 128, 128]) * code_scale
    code_ranges = (
        np.full(3, 2**color_space.bits - 1) if color_space.is_full_range else np.array([219, 224, 224]) * code_scale
    )
    matrix = 255 * matrix / code_ranges
    return np.c_[matrix, -matrix @ offsets].astype(np.float32)


@cache
def _build_tone_mapping_table(transfer: int) -> np.ndarray:
    """Return linear light from 0 to 1 for each of 256 HDR signal levels, by the curves of ITU-R BT.2100."""
    signal = np.linspace(0, 1, 256)
    if transfer == _HLG:
        logarithmic_segment = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, logarithmic_segment) ** 1.2
    else:
        power = signal ** (1 / 78.84375)
        nits = 10000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.15930176)
    light = nits / _WHITE_NITS
    excess = np.maximum(light - _KNEE, 0)
    return (np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))).astype(np.float32)
