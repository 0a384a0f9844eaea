"""Joint angles and the center of mass as CSV, with one row for each person and frame."""

from pathlib import Path

import numpy as np

from kinesphere.formats.exporter import ExportContext
from kinesphere.formats.markers import build_laboratory_axes
from kinesphere.formats.tables import format_rows
from kinesphere.motion.angles import ANGLES, compute_angle_visibility, joint_angles
from kinesphere.motion.center_of_mass import compute_center_of_mass, compute_center_of_mass_visibility
from kinesphere.motion.extended_angles import (
    EXTENDED_ANGLES,
    compute_extended_angle_visibility,
    compute_extended_angles,
)
from kinesphere.motion.world import WorldPose

ANGLES_SIGNATURE = rb"\Aframe,time,person,left_hip_flexion,right_hip_flexion,"

_ANGLE_COLUMNS = (*ANGLES, *EXTENDED_ANGLES)
_CENTER_COLUMNS = ("com_forward", "com_up", "com_right")
_VALUE_COLUMNS = (*_ANGLE_COLUMNS, *_CENTER_COLUMNS)


def write_angles(context: ExportContext, path: Path, inferred: bool = False) -> None:
    """Write degrees and metres, ordered by person.

    A value whose joints are not `seen` is empty. With `inferred` it is written, and its `NAME_inferred` column is 1.
    """
    motion = context.motion
    flag_columns = [f"{name}_inferred" for name in _VALUE_COLUMNS] if inferred else []
    value_template = ",%.1f" * len(_ANGLE_COLUMNS) + ",%.4f" * len(_CENTER_COLUMNS) + ",%d" * len(flag_columns)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(["frame", "time", "person", *_VALUE_COLUMNS, *flag_columns]) + "\n")
        for pose in context.poses:
            person = pose.person
            values, is_visible = _compute_values(pose)
            cells = [values, ~is_visible & np.isfinite(values)] if inferred else [np.where(is_visible, values, np.nan)]
            table = np.column_stack([motion.frames[person.span], motion.times[person.span], *cells])
            template = f"%d,%.6f,{person.id}{value_template}\n"
            file.writelines(text.replace("nan", "") for text in format_rows(template, table[person.present]))


def _compute_values(pose: WorldPose) -> tuple[np.ndarray, np.ndarray]:
    """Return (frames, value columns) including inferred values, and whether the joints of each are `seen`."""
    person = pose.person
    center = compute_center_of_mass(pose.xyz, person.skeleton) @ build_laboratory_axes(pose.forward).T
    values = [joint_angles(person, inferred=True), compute_extended_angles(person, inferred=True), center]
    visibility = [compute_angle_visibility(person), compute_extended_angle_visibility(person)]
    visibility += [compute_center_of_mass_visibility(person)] * len(_CENTER_COLUMNS)
    return np.column_stack(values), np.column_stack(visibility)
