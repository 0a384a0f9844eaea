"""Joints as the markers of a gait laboratory, which TRC and C3D share."""

import numpy as np

from kinesphere.formats.exporter import ExportContext
from kinesphere.motion.resampling import ResamplingGrid


def sample_markers(context: ExportContext, inferred: bool) -> tuple[ResamplingGrid, np.ndarray, np.ndarray]:
    """Return the person's span at a fixed rate, its markers, and (samples, joints) bool: whether they are `seen`.

    The markers are (samples, joints, 3) metres forward, up and to the right. They are NaN where tracking was lost,
    in a gap between frames and, unless `inferred`, where the joint is not `seen`.
    """
    (pose,) = context.poses
    grid = context.grid.within(pose.person.span)
    xyz = grid.blend(pose.xyz) @ build_laboratory_axes(pose.forward).T
    is_visible = pose.person.seen[grid.before] & pose.person.seen[grid.after] & np.isfinite(xyz[..., 0])
    if not inferred:
        xyz[~is_visible] = np.nan
    return grid, xyz, is_visible


def build_laboratory_axes(forward: np.ndarray) -> np.ndarray:
    """Return rows (3, 3) in the world frame: forward, up and right, as the ISB recommends."""
    up = np.array([0, 1, 0])
    return np.array([forward, up, np.cross(forward, up)], np.float32)
