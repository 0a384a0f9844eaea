"""The second stage: from observations to people."""

from dataclasses import dataclass, replace

import numpy as np

from kinesphere.geometry.vectors import compute_lengths
from kinesphere.lenses.lens import Lens
from kinesphere.models.features import WINDOW_RATE
from kinesphere.motion.motion import Person
from kinesphere.observations.observations import Observations, Tracklet
from kinesphere.observations.shot_geometry import BackgroundTracks, ShotGeometry
from kinesphere.reconstruction.assembly import assemble_person
from kinesphere.reconstruction.camera import estimate_camera_motion, estimate_floor_normal
from kinesphere.reconstruction.camera_travel import attach_camera_path
from kinesphere.reconstruction.config import ReconstructionConfig
from kinesphere.reconstruction.contacts import find_fixed_frames
from kinesphere.reconstruction.face import add_face
from kinesphere.reconstruction.flips import correct_left_right_flips
from kinesphere.reconstruction.gravity import estimate_gravity
from kinesphere.reconstruction.hidden_arms import lower_hidden_arms
from kinesphere.reconstruction.inverse_kinematics import BoneOffsetEstimator
from kinesphere.reconstruction.lifting_models import LiftingModels
from kinesphere.reconstruction.measurements import build_sequence
from kinesphere.reconstruction.sequence import Gravity, PoseSequence, ReconstructionContext
from kinesphere.reconstruction.spikes import reject_spikes
from kinesphere.reconstruction.stabilization import Stabilizer
from kinesphere.reconstruction.stages import FITTING_STAGES, LIFTING_STAGES, run_stages
from kinesphere.reconstruction.windows import compute_grid_indices

_GRAVITY_TRACKLET_COUNT = 3
_GRAVITY_SAMPLE_COUNT = 300


def reconstruct_people(
    observations: Observations,
    lens: Lens,
    models: LiftingModels,
    world_axes: np.ndarray | None = None,
    config: ReconstructionConfig | None = None,
) -> tuple[Person, ...]:
    """Return everyone in the order of their ids: those given, or else by image size × duration, after the wearer.

    Args:
        world_axes: (3, 3) columns of a calibration's world frame, one of which may be vertical.
    """
    config = config or ReconstructionConfig()
    tracklets = sorted(
        observations.tracks, key=lambda track: (track.person_id or 0, not track.wearer, -compute_prominence(track))
    )
    tracklets_by_shot: dict[tuple[int, bool], list[Tracklet]] = {}
    for index, tracklet in enumerate(tracklets):
        identified = replace(tracklet, person_id=index) if tracklet.person_id is None else tracklet
        tracklets_by_shot.setdefault((tracklet.shot_index, tracklet.wearer), []).append(identified)
    reconstructor = _ShotReconstructor(observations, lens, models, world_axes, config)
    people = [person for group in tracklets_by_shot.values() for person in reconstructor.reconstruct_shot(group)]
    return tuple(sorted(people, key=lambda person: person.id))


def prepare_tracklet(
    tracklet: Tracklet,
    observations: Observations,
    models: LiftingModels,
    gravity: Gravity | None,
    config: ReconstructionConfig,
    stabilizer: Stabilizer | None = None,
) -> tuple[PoseSequence, ReconstructionContext]:
    """Return the input of the first stage and the context of all stages, along the scene's axes with a `stabilizer`."""
    sample_times = observations.times[tracklet.frame_indices]
    if stabilizer:
        tracklet = stabilizer.stabilize_tracklet(tracklet, sample_times)
    tracklet = reject_spikes(correct_left_right_flips(tracklet, sample_times), sample_times)
    tracklet = lower_hidden_arms(tracklet, sample_times)
    grid_indices = compute_grid_indices(sample_times, WINDOW_RATE)
    sequence = build_sequence(tracklet, sample_times, grid_indices)
    is_camera_fixed = not (tracklet.wearer or observations.shots[tracklet.shot_index].camera_moves)
    if stabilizer:
        sequence = stabilizer.stabilize_sequence(sequence)
        is_camera_fixed = bool(find_fixed_frames(sequence).any())
    return sequence, ReconstructionContext(tracklet, grid_indices, models, gravity, is_camera_fixed, config)


@dataclass(frozen=True, eq=False)
class _ShotReconstructor:
    """Its methods take the tracklets of one shot in the order of their ids: all wearers, or all others."""

    observations: Observations
    lens: Lens
    models: LiftingModels
    world_axes: np.ndarray | None
    config: ReconstructionConfig

    def reconstruct_shot(self, tracklets: list[Tracklet]) -> list[Person]:
        if tracklets[0].wearer:
            return [self._reconstruct_person(tracklet, None) for tracklet in tracklets]
        shot = self.observations.shots[tracklets[0].shot_index]
        if shot.camera_moves and shot.background and len(shot.background.times) > 1:
            return self._reconstruct_moving_shot(tracklets, shot, shot.background)
        sequences = self._prepare_gravity_sequences(tracklets)
        if shot.camera_moves:  # the first image's axes are then unrelated to the others'
            gravity = estimate_gravity(sequences, self.models.body, ShotGeometry(camera_moves=True), None)
        else:
            gravity = estimate_gravity(sequences, self.models.body, shot, self.world_axes)
        return [self._reconstruct_person(tracklet, gravity) for tracklet in tracklets]

    def _reconstruct_moving_shot(
        self, tracklets: list[Tracklet], shot: ShotGeometry, background: BackgroundTracks
    ) -> list[Person]:
        stabilizer, floor_flow = estimate_camera_motion(
            background,
            self.lens,
            self.models.body,
            lambda stabilizer: (self._prepare_sequence(tracklet, stabilizer) for tracklet in tracklets),
        )
        gravity_times = self.observations.times[tracklets[0].frame_indices[:_GRAVITY_SAMPLE_COUNT]]
        stabilizer = stabilizer.center_on_typical_pose(gravity_times)
        sequences = self._prepare_gravity_sequences(tracklets, stabilizer)
        first_rotation = stabilizer.rotations[0]
        is_translating = not all(find_fixed_frames(sequence).all() for sequence in sequences)
        gravity = estimate_gravity(
            sequences,
            self.models.body,
            ShotGeometry(is_translating, shot.lines @ first_rotation.T),
            None if self.world_axes is None else first_rotation @ self.world_axes,
            estimate_floor_normal(floor_flow, stabilizer, gravity_times),
        )
        people = [self._reconstruct_person(tracklet, gravity, stabilizer) for tracklet in tracklets]
        return attach_camera_path(people, stabilizer, floor_flow, self.observations, tracklets[0].shot_index)

    def _prepare_sequence(self, tracklet: Tracklet, stabilizer: Stabilizer | None) -> PoseSequence:
        return prepare_tracklet(tracklet, self.observations, self.models, None, self.config, stabilizer)[0]

    def _prepare_gravity_sequences(
        self, tracklets: list[Tracklet], stabilizer: Stabilizer | None = None
    ) -> list[PoseSequence]:
        return [
            self._prepare_sequence(tracklet.select(slice(_GRAVITY_SAMPLE_COUNT)), stabilizer)
            for tracklet in tracklets[:_GRAVITY_TRACKLET_COUNT]
        ]

    def _reconstruct_person(
        self, tracklet: Tracklet, gravity: Gravity | None, stabilizer: Stabilizer | None = None
    ) -> Person:
        """The face is most of a result, so it is added only after the fit's arrays are freed."""
        times = self.observations.times
        person = add_face(self._reconstruct_body(tracklet, gravity, stabilizer), tracklet, times)
        return stabilizer.unzoom_face(person, times) if stabilizer else person

    def _reconstruct_body(self, tracklet: Tracklet, gravity: Gravity | None, stabilizer: Stabilizer | None) -> Person:
        assert tracklet.person_id is not None
        observations = self.observations
        sequence, context = prepare_tracklet(tracklet, observations, self.models, gravity, self.config, stabilizer)
        sequence = run_stages((*LIFTING_STAGES, *FITTING_STAGES), sequence, context)
        if stabilizer:
            return stabilizer.assemble_person(tracklet.person_id, sequence, context, observations)
        return assemble_person(tracklet.person_id, sequence, context, observations, self.lens, BoneOffsetEstimator())


def compute_prominence(tracklet: Tracklet) -> float:
    """Return the angular size of the keypoints in the image, summed over the samples."""
    is_inside = (tracklet.confidence > 0)[..., None]
    counts = np.maximum(is_inside.sum(1, keepdims=True), 1)
    centers = (tracklet.rays * is_inside).sum(1, keepdims=True) / counts
    return float((compute_lengths((tracklet.rays - centers) * is_inside).sum(1) / counts.ravel()).sum())
