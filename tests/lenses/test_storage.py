"""The stored dictionaries are those of result format 1 and dataset format 1."""

import pytest

from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.ocam import OCam
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.reoriented import Orientation, Reoriented
from kinesphere.lenses.storage import lens_from_dict, lens_to_dict
from kinesphere.lenses.unified import DoubleSphere, ExtendedUnified, Unified

SIZE = (64, 48)
INTRINSICS = (SIZE, (50.0, 51.0), (32.5, 23.5))
STORED_INTRINSICS = {"size": [64, 48], "focal": [50.0, 51.0], "centre": [32.5, 23.5]}
PINHOLE = Pinhole(*INTRINSICS, (0.1, 0.2, 0.3, 0.4))
STORED_PINHOLE = {"model": "pinhole", **STORED_INTRINSICS, "distortion": [0.1, 0.2, 0.3, 0.4]}
CASES = [
    (PINHOLE, STORED_PINHOLE),
    (Fisheye(*INTRINSICS, (0.1,), 1.5), {"model": "fisheye", **STORED_INTRINSICS, "distortion": [0.1], "rim": 1.5}),
    (
        Equirectangular(SIZE, (-1.0, 2.0), (-0.5, 0.25)),
        {"model": "equirectangular", "size": [64, 48], "longitudes": [-1.0, 2.0], "latitudes": [-0.5, 0.25]},
    ),
    (
        DualFisheye(SIZE, 195.0, ((1, 2, 3), (4, 5, 6)), (9, -8)),
        {"model": "dual-fisheye", "size": [64, 48], "fov": 195.0, "circles": [[1, 2, 3], [4, 5, 6]], "turns": [9, -8]},
    ),
    (Unified(*INTRINSICS, 1.2), {"model": "unified", **STORED_INTRINSICS, "xi": 1.2, "distortion": []}),
    (
        ExtendedUnified(*INTRINSICS, 0.6, 1.1),
        {"model": "extended-unified", **STORED_INTRINSICS, "alpha": 0.6, "beta": 1.1},
    ),
    (DoubleSphere(*INTRINSICS, -0.2, 0.6), {"model": "double-sphere", **STORED_INTRINSICS, "xi": -0.2, "alpha": 0.6}),
    (
        OCam(SIZE, (3, 4), (16, 0.5), ((1, 0.1), (0.2, 1))),
        {"model": "ocam", "size": [64, 48], "centre": [3, 4], "depth": [16, 0.5], "stretch": [[1, 0.1], [0.2, 1]]},
    ),
    (
        Reoriented(PINHOLE, Orientation(True, False, True)),
        {"model": "reoriented", "stored": STORED_PINHOLE, "transposed": True, "flip_u": False, "flip_v": True},
    ),
]
parametrize_models = pytest.mark.parametrize(("lens", "stored"), CASES, ids=[stored["model"] for _, stored in CASES])


@parametrize_models
def test_lens_to_dict_writes_format_1(lens, stored):
    assert lens_to_dict(lens) == stored


@parametrize_models
def test_lens_from_dict_reads_format_1(lens, stored):
    assert lens_from_dict(stored) == lens


def test_lens_from_dict_rejects_unknown_key():
    with pytest.raises(KeyError, match="skew"):
        lens_from_dict(STORED_PINHOLE | {"skew": 1})
