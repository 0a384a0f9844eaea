"""Reconstruction of the latest frames of a track, for live use."""

from dataclasses import replace

import numpy as np

from kinesphere.lenses.lens import Lens
from kinesphere.motion.motion import Person
from kinesphere.observations.observations import Observations, Tracklet
from kinesphere.reconstruction.assembly import assemble_person
from kinesphere.reconstruction.config import ReconstructionConfig
from kinesphere.reconstruction.face import add_face
from kinesphere.reconstruction.inverse_kinematics import BoneOffsetEstimator
from kinesphere.reconstruction.lifting_models import LiftingModels
from kinesphere.reconstruction.people import prepare_tracklet
from kinesphere.reconstruction.stages import FITTING_STAGES, LIFTING_STAGES, run_stages

_CONTEXT_FRAME_COUNT = 4  # grid frames before the requested ones that the fit also solves
_DEFAULT = ReconstructionConfig()
_CONFIG = replace(
    _DEFAULT,
    body=replace(_DEFAULT.body, iteration_count=2),
    wearer=replace(_DEFAULT.wearer, iteration_count=2),
    hand=replace(_DEFAULT.hand, iteration_count=1),
)


class IncrementalReconstructor:
    """Reconstructs one person repeatedly on a short window, and refines their proportions with each call."""

    def __init__(self, person_id: int, lens: Lens, models: LiftingModels) -> None:
        self._person_id = person_id
        self._lens = lens
        self._models = models
        self._bones = BoneOffsetEstimator()

    def reconstruct(self, tracklet: Tracklet, observations: Observations, first_frame_index: int) -> Person:
        """Return a person whose span covers their frames from `first_frame_index` on. Earlier frames are context."""
        sequence, context = prepare_tracklet(tracklet, observations, self._models, None, _CONFIG)
        sequence = run_stages(LIFTING_STAGES, sequence, context)
        first_sample = max(int(np.searchsorted(tracklet.frame_indices, first_frame_index, "right")) - 1, 0)
        start = max(int(context.grid_indices[first_sample]) - _CONTEXT_FRAME_COUNT, 0)
        sequence = run_stages(FITTING_STAGES, sequence.select(slice(start, None)), context)
        person = assemble_person(self._person_id, sequence, context, observations, self._lens, self._bones)
        return add_face(person, tracklet, observations.times)
