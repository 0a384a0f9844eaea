"""BVH: one person's skeleton and its rotations at a fixed rate, with y up."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinesphere.formats.exporter import ExportContext, warn_of_shortened_gaps
from kinesphere.formats.rig import Rig, build_keyframes
from kinesphere.formats.tables import format_rows
from kinesphere.geometry.vectors import normalize_vectors

logger = logging.getLogger(__name__)

# BVH has no comments, so the signature is the root's layout, the single spine bone and the frame time's precision.
BVH_SIGNATURE = (
    rb"\AHIERARCHY\nROOT Hips\n\{\n\tOFFSET 0\.000000 0\.000000 0\.000000\n"
    rb"\tCHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation\n\tJOINT Spine\n"
    rb"(?:[^\n]*\n){3}\t\tJOINT Neck\n.*\nFrame Time: \d+\.\d{9}\n"
)

_ROTATION_CHANNELS = "Zrotation Xrotation Yrotation"
_END_SITE_LENGTH = 0.01  # metres, since importers reject a bone of length 0


def write_bvh(context: ExportContext, path: Path, units_per_meter: float = 1) -> None:
    """Write the person's own span. BVH has no missing value, so the pose is held through a gap."""
    (pose,) = context.poses
    person = pose.person
    rig = Rig.from_skeleton(person.skeleton)
    grid = context.grid.within(person.span)
    warn_of_shortened_gaps(grid, "BVH")
    keyframes = build_keyframes(pose, rig, context.motion.times[person.span], grid.rate)
    if len(grid):
        grid = replace(grid, weights=np.where(keyframes.is_gap[grid.before], 0, np.nan_to_num(grid.weights)))
        root = grid.blend(keyframes.root)
        rotations = grid.blend(keyframes.rotations)
    else:  # the whole span lies between two samples
        root = keyframes.root[:1]
        rotations = keyframes.rotations[:1]
    if person.start:
        logger.info("The BVH of person %d starts at %.3f s of the clip.", person.id, context.motion.times[person.start])

    table = np.empty((len(root), 1 + len(rig.joints), 3), np.float32)
    table[:, 0] = root * units_per_meter
    table[:, 1:] = np.degrees(quaternions_to_continuous_zxy(rotations))
    template = " ".join(["%.5f"] * 3 + ["%.3f"] * 3 * len(rig.joints)) + "\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("HIERARCHY\n")
        file.writelines(f"{line}\n" for line in _format_hierarchy(rig, 0, pose.offsets, units_per_meter))
        file.write(f"MOTION\nFrames: {len(table)}\nFrame Time: {1 / grid.rate:.9f}\n")
        file.writelines(format_rows(template, table.reshape(len(table), -1)))


def quaternions_to_continuous_zxy(quaternions: np.ndarray) -> np.ndarray:
    """Return radians (frames, ..., 3) of Rz·Rx·Ry that are continuous along the frames, through gimbal lock too.

    SciPy's `as_euler` is discontinuous there: it confines the middle angle to ±90°, and zeroes the last at the lock.
    With half angles, (w + x) + i(z + y) has the phase z + y and the length cos x + sin x, and (w - x) + i(z - y) has
    the phase z - y and the length cos x - sin x. At gimbal lock one length changes sign, and its phase is continuous.
    """
    x, y, z, w = np.moveaxis(quaternions, -1, 0)
    phases = []
    lengths = []
    for real, imaginary in ((w + x, z + y), (w - x, z - y)):
        phase = _unwrap_angles(np.arctan2(imaginary, real), np.pi)
        phases.append(phase)
        lengths.append(real * np.cos(phase) + imaginary * np.sin(phase))
    angles = np.stack([phases[0] + phases[1], 2 * np.arctan2(*lengths) - np.pi / 2, phases[0] - phases[1]], -1)
    # Of the two equivalent solutions, keep the one nearer to the T-pose.
    use_alternative = np.cos(angles).sum((0, -1))[..., None] < 0
    alternative = np.pi + angles * np.array([1, -1, 1], np.float32)
    return _unwrap_angles(np.where(use_alternative, alternative, angles), 2 * np.pi)


def _unwrap_angles(radians: np.ndarray, period: float) -> np.ndarray:
    """Like `np.unwrap` along the frames, but starting near 0, and with no accumulated rounding error."""
    steps = np.diff(radians, axis=0, prepend=np.zeros_like(radians[:1]))
    return radians - period * np.cumsum(np.round(steps / period), axis=0)


def _format_hierarchy(rig: Rig, joint: int, offsets: np.ndarray, scale: float) -> Iterator[str]:
    def format_offset(vector: np.ndarray) -> str:
        return "\tOFFSET {:z.6f} {:z.6f} {:z.6f}".format(*vector * scale)

    yield from (f"{'JOINT' if joint else 'ROOT'} {rig.names[joint]}", "{", format_offset(offsets[joint]))
    yield f"\tCHANNELS {'3' if joint else '6 Xposition Yposition Zposition'} {_ROTATION_CHANNELS}"
    for child in rig.children[joint]:
        yield from (f"\t{line}" for line in _format_hierarchy(rig, child, offsets, scale))
    if not rig.children[joint]:
        end_offset = _END_SITE_LENGTH * normalize_vectors(offsets[joint])
        yield from ("\tEnd Site", "\t{", "\t" + format_offset(end_offset), "\t}")
    yield "}"
