"""The pose of a moving camera in each frame of a shot."""

from dataclasses import dataclass, replace

import numpy as np

from kinesphere.geometry.rotations import quaternion_to_matrix


@dataclass(frozen=True, eq=False)
class CameraPath:
    """A camera's poses in the scene frame, which is at rest.

    That frame has the camera's axes in a typical frame of the shot, and its origin at the camera's first position.

    Attributes:
        start: The frame index at which the arrays begin.
        rotations: (frames, 4) xyzw, from the camera frame to the scene frame.
        positions: (frames, 3) meters.
        zoom: (frames,) the image's magnification relative to `Motion.lens`.
        is_translating: (frames,) bool. In the other frames the camera rotates and zooms, and only its height changes,
            to keep the floor level.
        is_floor_tracked: (frames,) bool: the flow of the floor's texture measured the translation. Feet alone
            underestimate it.
        is_travel_known: (frames,) bool. It is false where the camera translates and no foot rests in view, and where
            the ground moves under the feet.
    """

    start: int
    rotations: np.ndarray
    positions: np.ndarray
    zoom: np.ndarray
    is_translating: np.ndarray
    is_floor_tracked: np.ndarray
    is_travel_known: np.ndarray

    @property
    def span(self) -> slice:
        """The frame indices."""
        return slice(self.start, self.start + len(self.zoom))

    def get_local_span(self, span: slice) -> slice:
        """Return the positions in this path's arrays of the frame indices in `span`."""
        return slice(span.start - self.start, span.stop - self.start)

    def select(self, span: slice) -> CameraPath:
        """Return a view of the frame indices in `span`, such as a person's."""
        frames = self.get_local_span(span)
        return replace(
            self,
            start=span.start,
            rotations=self.rotations[frames],
            positions=self.positions[frames],
            zoom=self.zoom[frames],
            is_translating=self.is_translating[frames],
            is_floor_tracked=self.is_floor_tracked[frames],
            is_travel_known=self.is_travel_known[frames],
        )

    def rotate_to_scene(self, xyz: np.ndarray) -> np.ndarray:
        """Return (frames, points, 3) of each frame's camera frame along the scene's axes, relative to the camera."""
        return xyz @ quaternion_to_matrix(self.rotations).mT.astype(xyz.dtype)

    def transform_to_scene(self, xyz: np.ndarray) -> np.ndarray:
        """Return (frames, points, 3) of each frame's camera frame in the scene frame."""
        return self.rotate_to_scene(xyz) + self.positions[:, None].astype(xyz.dtype)
