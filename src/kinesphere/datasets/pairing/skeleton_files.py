"""Readers of a second camera's skeleton: Nuitrack CSV, Azure Kinect JSON, or a kinesphere result NPZ."""

import json
import logging
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinesphere.datasets.folder import Truth
from kinesphere.datasets.joint_table import JointTable, read_joint_table
from kinesphere.errors import KinesphereError
from kinesphere.fileio.limits import MAX_TABLE_BYTES, check_file_size
from kinesphere.formats.npz_file import read_npz
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS, compute_shoulder_width
from kinesphere.motion.skeleton import get_bilateral_names

_KINECT_JOINTS = (
    *("HEAD", "NECK", "SPINE_CHEST", "PELVIS"),
    *(f"{part}_{side}" for side in ("LEFT", "RIGHT") for part in ("SHOULDER", "ELBOW", "WRIST", "HAND")),
)
_MIN_SHOULDER_WIDTH = 0.15
_MAX_SHOULDER_WIDTH = 0.7
# Nuitrack documents microseconds, and some of its recordings count 100 ns. The range of frame rates spans less
# than a factor of 10, so at most one unit fits.
_NUITRACK_TICK_RATES = (1e6, 1e7)
_MIN_SENSOR_FRAME_RATE = 9.7
_MAX_SENSOR_FRAME_RATE = 97.0

logger = logging.getLogger(__name__)


class _SkeletonRows(NamedTuple):
    """For each row of a file: its body's id, seconds, and (NECK_CAMERA_JOINTS, 3) meters."""

    body_ids: np.ndarray
    times: np.ndarray
    xyz: np.ndarray


def is_depth_camera_file(path: Path) -> bool:
    return path.suffix.lower() != ".npz"


def read_skeleton(path: Path, body: int | None = None) -> Truth:
    """Return one body's NECK_CAMERA_JOINTS in the second camera's frame, timed from the file's first row.

    Frames with a missing joint are NaN. `body` defaults to the id with the most frames.
    """
    readers = {".csv": _read_nuitrack_csv, ".json": _read_kinect_json, ".npz": _read_result_npz}
    if not path.is_file():
        raise KinesphereError(f"The skeleton file {path} does not exist.")
    if path.suffix.lower() not in readers:
        raise KinesphereError(
            f"{path} is not a skeleton file: expected a Nuitrack .csv, an Azure Kinect .json or a tracking result .npz."
        )
    rows = readers[path.suffix.lower()](path)
    row_indices = np.flatnonzero(rows.body_ids == _select_body(path, rows.body_ids, body))
    times, first_indices = np.unique(rows.times[row_indices], return_index=True)  # Nuitrack repeats rows.
    xyz = rows.xyz[row_indices[first_indices]]
    is_complete = np.isfinite(xyz).all((1, 2)) & xyz.any(-1).all(1)  # A sensor writes zeros for a lost joint.
    if is_complete.sum() < 2:
        raise KinesphereError(f"{path} has no frames with all 12 joints: keep the head and both arms in view.")
    xyz[~is_complete] = np.nan
    shoulder_width = np.nanmedian(compute_shoulder_width(xyz))
    if not _MIN_SHOULDER_WIDTH < shoulder_width < _MAX_SHOULDER_WIDTH:
        raise KinesphereError(f"{path} has a shoulder width of {shoulder_width:.3g} m: keep the recorder's units.")
    return Truth(NECK_CAMERA_JOINTS, xyz, times, np.isfinite(xyz[..., 0]))


def _select_body(path: Path, body_ids: np.ndarray, body: int | None) -> int:
    row_counts = Counter(body_ids.tolist())
    if not row_counts:
        raise KinesphereError(f"{path} has no body: record it again with the wearer in view.")
    if body is None:
        body = row_counts.most_common(1)[0][0]
        if len(row_counts) > 1:
            logger.info("Using body %d of %s in %s, which has the most frames.", body, sorted(row_counts), path)
    elif body not in row_counts:
        raise KinesphereError(f"Invalid body={body}: {path} has the bodies {sorted(row_counts)}.")
    return body


def _read_nuitrack_csv(path: Path) -> _SkeletonRows:
    """Read meters with y up."""
    table = read_joint_table(path, numeric_columns=("id", "timestamp"), text_columns=("serial",))
    body_ids = table.numeric_columns["id"]
    timestamps = table.numeric_columns["timestamp"]
    if (is_missing := np.isnan(body_ids + timestamps)).any():
        line_number = table.line_numbers[int(is_missing.argmax())]
        raise KinesphereError(f"{path} has no id or timestamp in line {line_number}: remove that line.")
    if len(serials := {serial.lstrip("0") for serial in table.text_columns.get("serial", ()) if serial}) > 1:
        raise KinesphereError(f"{path} mixes the sensors {sorted(serials)}: keep the rows of one serial.")
    table.xyz[..., 1] *= -1
    return _SkeletonRows(body_ids.astype(int), (timestamps - timestamps.min()) / _detect_tick_rate(table), table.xyz)


def _detect_tick_rate(table: JointTable) -> float:
    """Return the timestamps' ticks per second, judged by the sensor's frame interval."""
    intervals = np.diff(np.unique(table.numeric_columns["timestamp"]))
    interval = np.quantile(intervals, 0.1) if len(intervals) else np.inf  # Dropped frames lengthen the others.
    for tick_rate in _NUITRACK_TICK_RATES:
        if _MIN_SENSOR_FRAME_RATE <= (frame_rate := tick_rate / interval) < _MAX_SENSOR_FRAME_RATE:
            logger.info("The timestamps of %s count %g ns, at %.0f frames/s.", table.path, 1e9 / tick_rate, frame_rate)
            return tick_rate
    raise KinesphereError(
        f"The timestamps of {table.path} step by {interval:g}, expected 10 to 90 frames/s in units of 1 µs or 100 ns. "
        "If a spreadsheet rounded them, use the original file."
    )


def _read_kinect_json(path: Path) -> _SkeletonRows:
    """Read microseconds and millimeters, as the SDK's offline processor writes them."""
    try:
        recording = json.loads(check_file_size(path, MAX_TABLE_BYTES).read_bytes(), object_hook=_compact_kinect_body)
        if missing := [name for name in _KINECT_JOINTS if name not in recording["joint_names"]]:
            raise ValueError(f"joint_names lacks {missing[0]}")
        joint_indices = [recording["joint_names"].index(name) for name in _KINECT_JOINTS]
        rows = [(frame, body) for frame in recording["frames"] for body in frame["bodies"]]
        start = min((float(frame["timestamp_usec"]) for frame in recording["frames"]), default=0)
        timestamps = np.array([frame["timestamp_usec"] for frame, _ in rows], float)
        xyz = np.array([body["joint_positions"][joint_indices] for _, body in rows])
        body_ids = np.array([body["body_id"] for _, body in rows], int)
        return _SkeletonRows(body_ids, (timestamps - start) / 1e6, xyz.reshape(len(rows), len(joint_indices), 3) / 1e3)
    except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
        raise KinesphereError(
            f"{path} is not an Azure Kinect recording ({error}): expected the offline processor's JSON."
        ) from error


def _compact_kinect_body(entry: dict[str, Any]) -> dict[str, Any]:
    """Convert a body as soon as it is parsed, since Python floats take several times the memory of an array."""
    if "joint_positions" not in entry:
        return entry
    return {"body_id": entry["body_id"], "joint_positions": np.array(entry["joint_positions"], float)}


def _read_result_npz(path: Path) -> _SkeletonRows:
    """Read a tracking result. A frame in which an arm is inferred rather than seen counts as missing."""
    motion = read_npz(path)
    joint_indices = motion.skeleton.get_indices(*NECK_CAMERA_JOINTS)
    arm_indices = motion.skeleton.get_indices(*get_bilateral_names("shoulder", "elbow", "wrist"))
    rows = [
        (person.id, time, xyz[joint_indices] * (1 if is_visible[arm_indices].all() else np.nan))
        for person in motion.people
        for time, xyz, is_visible in zip(motion.times[person.span], person.xyz, person.seen, strict=True)
    ]
    return _SkeletonRows(*(np.array([row[column] for row in rows]) for column in range(3)))
