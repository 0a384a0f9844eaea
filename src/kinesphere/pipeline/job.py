"""A validated input with its lens and models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.lenses.coverage import is_omnidirectional
from kinesphere.lenses.lens import Lens
from kinesphere.models.spec import Model, compute_model_hashes, select_models
from kinesphere.motion.editing import edit, unmirror_motion
from kinesphere.motion.motion import Motion
from kinesphere.pipeline.options import PathLike, TrackOptions
from kinesphere.reconstruction.lifting_models import LiftingModels
from kinesphere.video.lens_selection import LensSelection, select_lens
from kinesphere.video.source import Source, open_source


@dataclass(frozen=True, eq=False)
class TrackingJob:
    """An opened and validated input, with its lens and models.

    Attributes:
        world_axes: (3, 3), the calibration's world axes in the camera frame, or None.
    """

    source: Source
    options: TrackOptions
    lens_selection: LensSelection
    models: dict[str, Model]
    world_axes: np.ndarray | None = None

    @property
    def lens(self) -> Lens:
        return self.lens_selection.lens

    def apply_edits(self, motion: Motion) -> Motion:
        """Apply the options that unmirror, merge, select and scale people."""
        options = self.options
        motion = unmirror_motion(motion) if options.mirrored else motion
        return edit(motion, options.people, options.person, options.height, at=options.at, merge=options.merge)

    def apply_edits_by_id(self, motion: Motion) -> Motion:
        """Apply those options to a part of a result, from which anyone may be absent. Ignores `at` and `merge`."""
        options = self.options
        motion = unmirror_motion(motion) if options.mirrored else motion
        people = tuple(
            person
            for person in motion.people
            if options.person in (None, person.id) and (options.people is None or person.id < options.people)
        )
        heights = options.height if isinstance(options.height, Mapping) else {options.person or 0: options.height}
        present_heights = {person.id: height for person in people if (height := heights.get(person.id))}
        return edit(replace(motion, people=people), height=present_heights or None)

    @cached_property
    def lifting_models(self) -> LiftingModels:
        return LiftingModels.from_models(self.models)

    @cached_property
    def model_hashes(self) -> dict[str, str]:
        """The SHA-256 of each model, by role."""
        return compute_model_hashes(self.models)


def prepare_job(source: PathLike | Source, options: TrackOptions) -> TrackingJob:
    """Open `source`, and select its lens and models.

    Raises:
        KinesphereError: If the input or the options are invalid.
    """
    if not isinstance(source, Source):
        source = open_source(source, options.fps)
    selection = select_lens(source, options.lens, options.fov, options.calibration, options.turn)
    lens = selection.lens
    if options.worn and not is_omnidirectional(lens):
        raise KinesphereError(
            f"worn=True needs a 360° image, and the lens of {source.path} is {lens.name}: "
            "set lens to equirectangular or dual-fisheye, or omit worn."
        )
    world_axes = None
    if options.calibration is not None:
        from kinesphere.lenses.calibration.reader import read_world_axes  # its parsers are slow to import

        world_axes = read_world_axes(options.calibration, source.path.stem, lens)
    return TrackingJob(source, options, selection, select_models(options.model_directories), world_axes)
