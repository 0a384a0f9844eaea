import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinesphere.datasets.mocap.amc import parse_amc
from kinesphere.datasets.mocap.bvh import parse_bvh


@pytest.mark.parametrize("seed", range(12))
def test_parse_bvh_matches_scipy_for_any_channel_order(seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(-180, 180, (4, 3))
    tokens = ["HIERARCHY"]
    expected = [np.zeros(3)]
    rotation = Rotation.identity()
    for index, degrees in enumerate(angles):
        offset = rng.normal(0, 10, 3)
        order = "".join(rng.permutation(list("XYZ")))
        tokens += ["JOINT" if index else "ROOT", f"bone{index}", "{", "OFFSET", *offset, "CHANNELS", 3]
        tokens += [f"{axis}rotation" for axis in order]
        expected.append(expected[-1] + rotation.apply(offset))
        rotation *= Rotation.from_euler(order, degrees, degrees=True)
    tokens += [*"}}}}", "MOTION", "Frames:", 1, "Frame", "Time:", 0.04, *angles.ravel()]
    capture = parse_bvh(rng.choice([" ", "\t", "\r\n", "  \n "]).join(map(str, tokens)))
    assert capture.xyz[0] == pytest.approx(np.array(expected[1:]), abs=1e-4)
    assert capture.frame_rate == 25


@pytest.mark.parametrize("unit", ["deg", "rad"])
@pytest.mark.parametrize("seed", range(6))
def test_parse_amc_matches_scipy_for_any_order_axis_and_unit(seed, unit):
    rng = np.random.default_rng(seed)
    channels = list(rng.permutation(["TX", "TY", "TZ", "RX", "RY", "RZ"]))
    axis_order = "".join(rng.permutation(list("xyz")))
    dof_order = "".join(rng.permutation(list("xyz")))
    root_values = rng.uniform(-3, 3, 6)
    axis_angles, bone_angles = rng.uniform(-3, 3, (2, 3))

    def join(values):
        return " ".join(map(str, values))

    def build_rotation(order, angles):
        return Rotation.from_euler(order, angles, degrees=unit == "deg")

    asf = f""":units\n angle {unit}\n:root\n order {join(channels)}\n axis XYZ\n:bonedata
    begin\n name upper\n direction 1 0 0\n length 2\n axis {join(axis_angles)} {axis_order.upper()}
    dof {join("r" + axis for axis in dof_order)}\n end
    begin\n name lower\n direction 1 0 0\n length 1\n axis 0 0 0 XYZ\n end
    :hierarchy\n begin\n root upper\n upper lower\n end"""
    capture = parse_amc(f"1\nroot {join(root_values)}\nupper {join(bone_angles)}\n", asf, 120)

    root = dict(zip(channels, root_values, strict=True))
    root_order = "".join(channel[1] for channel in channels if channel.startswith("R"))
    root_rotation = build_rotation(root_order.lower(), [root[f"R{axis}"] for axis in root_order])
    axes = build_rotation(axis_order, [axis_angles["xyz".index(axis)] for axis in axis_order])
    rotation = root_rotation * axes * build_rotation(dof_order, bone_angles) * axes.inv()
    assert capture.xyz[0, 2] == pytest.approx(
        rotation.apply([2, 0, 0]) + np.array([root[f"T{axis}"] for axis in "XYZ"])
    )
