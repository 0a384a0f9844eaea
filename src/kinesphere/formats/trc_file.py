"""TRC: one person's joints as markers for OpenSim, in metres with x forward, y up and z to the right."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinesphere.formats.exporter import ExportContext
from kinesphere.formats.markers import build_laboratory_axes, sample_markers
from kinesphere.formats.tables import format_rows
from kinesphere.motion.world import compute_t_pose

TRC_SIGNATURE = rb"\APathFileType\t4\t\(X/Y/Z\)\tkinesphere\.trc"
_HEADER_KEYS = "DataRate CameraRate NumFrames NumMarkers Units OrigDataRate OrigDataStartFrame OrigNumFrames"


def write_trc(context: ExportContext, path: Path, inferred: bool = False) -> None:
    """Write the joints that are `seen`, or with `inferred` all of them.

    TRC has no flags, so a joint's inferred samples are marked by repeating them in a marker `JOINT_inferred`.
    """
    grid, xyz, is_visible = sample_markers(context, inferred)
    names = context.motion.joints
    if inferred:
        names += tuple(f"{name}_inferred" for name in names)
        xyz = np.concatenate([xyz, np.where(is_visible[..., None], np.nan, xyz)], 1)
    _write_markers(path, names, grid.numbers, grid.rate, xyz)


def write_static_trc(context: ExportContext, path: Path) -> None:
    """Write one second of the person's T-pose: the static trial by which OpenSim scales a model."""
    (pose,) = context.poses
    xyz = compute_t_pose(pose.offsets, pose.person.skeleton) @ build_laboratory_axes(np.array([0, 0, 1])).T
    _write_markers(path, context.motion.joints, np.arange(2), 1, np.stack([xyz, xyz]))


def _write_markers(
    path: Path, names: tuple[str, ...], sample_numbers: np.ndarray, rate: float, xyz: np.ndarray
) -> None:
    sample_count = len(sample_numbers)
    first_frame = sample_numbers[0] + 1 if sample_count else 1
    header: list[Sequence[object]] = [
        ["PathFileType", "4", "(X/Y/Z)", "kinesphere.trc"],
        _HEADER_KEYS.split(),
        [f"{rate:.6f}", f"{rate:.6f}", sample_count, len(names), "m", f"{rate:.6f}", first_frame, sample_count],
        ["Frame#", "Time", *(f"{name}\t\t" for name in names)],
        ["", "", *(f"{axis}{index + 1}" for index in range(len(names)) for axis in "XYZ")],
        [],
    ]
    table = np.column_stack([sample_numbers + 1, sample_numbers / rate, xyz.reshape(sample_count, 3 * len(names))])
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines("\t".join(map(str, line)) + "\n" for line in header)
        # OpenSim also reads an empty field as missing, but not at the end of a row.
        chunks = format_rows("%d\t%.6f" + "\t%.4f" * 3 * len(names) + "\n", table)
        file.writelines(text.replace("nan", "NaN") for text in chunks)
