"""Takes a moving camera's rotation and zoom out of a person's measurements, and puts them back into the result."""

from dataclasses import dataclass, replace

import numpy as np

from kinesphere.geometry.interpolation import fill_rotation_gaps, interpolate_cubic
from kinesphere.geometry.rotations import matrix_to_quaternion, quaternion_to_matrix
from kinesphere.geometry.vectors import compute_lengths
from kinesphere.lenses.lens import Lens, is_in_image
from kinesphere.lenses.zoom import ZoomedLens, magnify_pixels
from kinesphere.motion.motion import Person
from kinesphere.observations.observations import Observations, Tracklet
from kinesphere.reconstruction.assembly import assemble_person
from kinesphere.reconstruction.inverse_kinematics import BoneOffsetEstimator
from kinesphere.reconstruction.sequence import PoseSequence, ReconstructionContext

_MAX_EXTRAPOLATION_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class Stabilizer:
    """A camera's state at the samples of its background's tracks.

    Attributes:
        times: (samples,) seconds.
        rotations: (samples, 3, 3) from the camera frame to the scene's axes.
        zoom: (samples,) relative to `lens`.
        is_translating: (samples,) bool.
        is_ground_moving: (samples,) bool: feet in stance slide although the camera stays, as on a treadmill.
    """

    lens: Lens
    times: np.ndarray
    rotations: np.ndarray
    zoom: np.ndarray
    is_translating: np.ndarray
    is_ground_moving: np.ndarray

    def interpolate(self, times: np.ndarray) -> Stabilizer:
        """Return the state at other increasing `times`."""
        positions = np.interp(times, self.times, np.arange(len(self.times)))
        nearby = slice(max(int(positions[0]) - 1, 0), int(positions[-1]) + 3)
        known = fill_rotation_gaps(matrix_to_quaternion(self.rotations[nearby]), self.times[nearby])
        quaternions = interpolate_cubic(known, positions - nearby.start)
        if len(known) > 1:  # the shot's last frames may follow its last sample
            slope = (known[-1] - known[-2]) / np.diff(self.times[nearby])[-1]
            quaternions += (times - self.times[-1]).clip(0, _MAX_EXTRAPOLATION_SECONDS)[:, None] * slope
        nearest = np.round(positions).astype(int)
        return Stabilizer(
            lens=self.lens,
            times=times,
            rotations=quaternion_to_matrix(quaternions),
            zoom=np.interp(times, self.times, self.zoom),
            is_translating=self.is_translating[nearest],
            is_ground_moving=self.is_ground_moving[nearest],
        )

    def center_on_typical_pose(self, times: np.ndarray) -> Stabilizer:
        """Return the state along the camera's axes at that one of `times` which is closest to their mean."""
        rotations = self.interpolate(times).rotations
        typical = rotations[np.argmax((rotations * rotations.mean(0)).sum((1, 2)))]
        return replace(self, rotations=typical.T @ self.rotations)

    def stabilize_tracklet(self, tracklet: Tracklet, sample_times: np.ndarray) -> Tracklet:
        """Return `tracklet` along the scene's axes, except for its faces."""
        state = self.interpolate(sample_times)
        hands = np.stack([state._stabilize_points(hand) for hand in tracklet.hands.swapaxes(0, 1)], 1)
        xyz = None if tracklet.xyz is None else state._rotate_points(state._unzoom_points(tracklet.xyz, is_metric=True))
        return replace(tracklet, rays=state._stabilize_points(tracklet.rays), hands=hands, xyz=xyz)

    def stabilize_sequence(self, sequence: PoseSequence) -> PoseSequence:
        """Complete the `sequence` of a stabilized tracklet."""
        state = self.interpolate(sequence.times)
        face_points = None if sequence.face_points is None else state._stabilize_points(sequence.face_points)
        return replace(sequence, face_points=face_points, is_camera_translating=state.is_translating)

    def assemble_person(
        self, person_id: int, sequence: PoseSequence, context: ReconstructionContext, observations: Observations
    ) -> Person:
        """Return the person of a stabilized and fitted `sequence`, in each frame's own camera frame."""
        rotations = self.interpolate(sequence.times).rotations.astype(np.float32)
        sequence = replace(sequence, xyz=sequence.xyz @ rotations, rays=sequence.rays @ rotations)
        widest_zoom = float(self.zoom.min())
        widest_lens = ZoomedLens(self.lens, widest_zoom)
        person = assemble_person(person_id, sequence, context, observations, widest_lens, BoneOffsetEstimator())
        if (self.zoom == 1).all():
            return person
        state = self.interpolate(observations.times[person.span])
        magnification = (state.zoom / widest_zoom)[:, None, None]
        uv = magnify_pixels(self.lens, person.uv, magnification)
        is_inside = is_in_image(self.lens, uv)
        return replace(
            person,
            uv=uv,
            keypoints=magnify_pixels(self.lens, person.keypoints, magnification),
            confidence=person.confidence * is_inside,
            seen=person.seen & is_inside,
        )

    def unzoom_face(self, person: Person, times: np.ndarray) -> Person:
        """Return `person` with their face on the rays of the zoomed lens. `times` are those of `Observations`."""
        if person.face is None or (self.zoom == 1).all():
            return person
        return replace(person, face=self.interpolate(times[person.span])._unzoom_points(person.face))

    def _stabilize_points(self, points: np.ndarray) -> np.ndarray:
        return self._rotate_points(self._unzoom_points(points))

    def _rotate_points(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotations.mT.astype(points.dtype)

    def _unzoom_points(self, points: np.ndarray, is_metric: bool = False) -> np.ndarray:
        """Move (samples, points, 3), which were measured through `lens`, to the rays of the zoomed lens.

        The shape is kept. So is the first point's distance, or else with `is_metric` the size.
        """
        if (self.zoom == 1).all():
            return points
        zoom = self.zoom[:, None, None]
        rays = ZoomedLens(self.lens, zoom).pixels_to_rays(self.lens.rays_to_pixels(points))
        distances = compute_lengths(points)[..., None]
        unzoomed = rays * (distances[:, :1] + (distances - distances[:, :1]) / zoom) * (zoom if is_metric else 1)
        return np.where(np.isfinite(unzoomed), unzoomed, points).astype(points.dtype)
