"""Motion on the skeleton of a motion capture file."""

from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.rotations import rotvec_to_matrix


@dataclass(frozen=True, eq=False)
class Capture:
    """A parsed file, in its own axes and unit of length.

    Attributes:
        names: The name of each bone, parents before children.
        parents: The index of each bone's parent, or -1.
        rest_xyz: (bones, 3) bone origins in the rest pose.
        xyz: (frames, bones, 3) bone origins.
        rotations: (frames, bones, 3, 3) global rotations relative to the rest pose.
        frame_rate: Frames per second.
    """

    names: tuple[str, ...]
    parents: tuple[int, ...]
    rest_xyz: np.ndarray
    xyz: np.ndarray
    rotations: np.ndarray
    frame_rate: float


def euler_to_matrix(axes: str, degrees: np.ndarray) -> np.ndarray:
    """Convert (..., len(axes)) angles to (..., 3, 3) matrices. `axes="zxy"` gives Rz · Rx · Ry."""
    matrix = np.broadcast_to(np.eye(3), (*degrees.shape[:-1], 3, 3))
    for index, axis in enumerate(axes.lower()):
        matrix = matrix @ rotvec_to_matrix(np.radians(degrees[..., index, None]) * np.eye(3)["xyz".index(axis)])
    return matrix
