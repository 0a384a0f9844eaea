"""The two stages of tracking a file: frames to `Observations`, and those to a `Motion`."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from itertools import islice, takewhile

import numpy as np

from kinesphere.concurrency import limit_library_threads
from kinesphere.errors import KinesphereError
from kinesphere.lenses.lens import Lens
from kinesphere.motion.motion import Motion, Person
from kinesphere.observations.observations import Observations
from kinesphere.perception.crop_models import CropModel, add_crop_poses
from kinesphere.pipeline.guesses import list_guesses, list_travel_guesses
from kinesphere.pipeline.job import TrackingJob
from kinesphere.pipeline.perception_setup import create_tracking_session, release_perception_models
from kinesphere.reconstruction.field_of_view import estimate_view_factor, rescale_observations
from kinesphere.reconstruction.lifting_models import LiftingModels
from kinesphere.reconstruction.people import reconstruct_people
from kinesphere.tracking.identities import resolve_identities
from kinesphere.tracking.resuming import get_resume_time, join_observations

type ProgressCallback = Callable[[int], None]

_MIN_LONG_FRAME_COUNT = 5000  # the result then needs the 2D models' memory, and reloading them costs under 2%


class ObservationExtractor:
    """The first stage of a job. Its observations stay available after an exception.

    Args:
        previous: The observations of an interrupted run of the same job, which this run resumes.
    """

    def __init__(self, job: TrackingJob, previous: Observations | None = None) -> None:
        self._job = job
        self._previous = previous
        self._session = create_tracking_session(job)

    def run(self, progress: ProgressCallback | None = None, stop_event: threading.Event | None = None) -> None:
        """Track until the job's end or `stop_event`. `progress` is called with the number of frames read."""
        start = self._job.options.start
        previous_frame_count = 0
        if self._previous:
            start = get_resume_time(self._previous)
            previous_frame_count = int(np.searchsorted(self._previous.times, start))
        with (
            closing(self._job.source.frames(start, self._job.options.end)) as frames,
            ThreadPoolExecutor(1) as executor,
        ):
            executor.submit(prepare_reconstruction, self._job)
            self._session.track_frames(
                takewhile(lambda _: not (stop_event and stop_event.is_set()), frames),
                progress and (lambda frame_count: progress(previous_frame_count + frame_count)),
                self._job.source.frames,
            )

    def get_observations(self) -> Observations:
        """Return everything tracked so far, including `previous`."""
        observations = self._session.get_observations()
        return join_observations(self._previous, observations) if self._previous else observations


def prepare_reconstruction(job: TrackingJob) -> None:
    """Load what the second stage needs, during the first. A failure is raised again at first use."""
    models = job.lifting_models
    (models.wearer if job.options.worn else models.body).warm_up()
    if job.options.hands:
        models.hand.warm_up()
    if not job.source.is_still:
        import_module("scipy.linalg")


def run_job(job: TrackingJob, progress: ProgressCallback | None = None) -> Motion:
    """Run both stages and the edits, with no checkpoint."""
    return job.apply_edits(reconstruct_motion(job, extract_observations(job, progress)))


def extract_observations(job: TrackingJob, progress: ProgressCallback | None = None) -> Observations:
    """Run the first stage."""
    extractor = ObservationExtractor(job)
    extractor.run(progress)
    return extractor.get_observations()


def reconstruct_motion(job: TrackingJob, observations: Observations) -> Motion:
    """Run the second stage. `TrackingJob.apply_edits` then selects and scales people."""
    options = job.options
    if not len(observations.frames):
        raise KinesphereError(
            f"{job.source.path} has no frame between start={options.start} and end={options.end}: give earlier times."
        )
    if len(observations.frames) > _MIN_LONG_FRAME_COUNT:
        release_perception_models()
    if "body" in job.models:
        with limit_library_threads(), closing(job.source.frames(options.start, options.end)) as frames:
            tracked_frames = islice(frames, len(observations.frames))
            observations = add_crop_poses(observations, tracked_frames, job.lens, CropModel(job.models))
    elif job.lens_selection.has_assumed_pinhole_fov:
        job, observations = _refine_field_of_view(job, observations)
    motion = reconstruct_recording(observations, job.lens, job.lifting_models, job.world_axes)
    return _add_provenance(motion, job, observations)


def reconstruct_recording(
    observations: Observations, lens: Lens, models: LiftingModels, world_axes: np.ndarray | None
) -> Motion:
    """Run the part of the second stage that needs no source. The result has no provenance."""
    with limit_library_threads():
        people = reconstruct_people(resolve_identities(observations), lens, models, world_axes)
    return _create_motion(observations, lens, people)


def build_motion(job: TrackingJob, observations: Observations, people: tuple[Person, ...]) -> Motion:
    """Combine `people` with the job's provenance."""
    return _add_provenance(_create_motion(observations, job.lens, people), job, observations)


def _refine_field_of_view(job: TrackingJob, observations: Observations) -> tuple[TrackingJob, Observations]:
    """Replace an assumed field of view by the estimate from the motion, if there is one."""
    with limit_library_threads():
        factor = estimate_view_factor(observations, job.lifting_models)
    selection = job.lens_selection
    if factor == 1 or selection.fov_degrees is None:
        return job, observations
    degrees = float(2 * np.degrees(np.arctan(factor * np.tan(np.radians(selection.fov_degrees / 2)))))
    reason = (
        f"pinhole, {degrees:.0f}° across the longer side, estimated from the motion: "
        "give fov or a calibration if it is known"
    )
    selection = replace(
        selection,
        lens=selection.with_fov(degrees),
        reason="; ".join(filter(None, (reason, selection.ambiguity))),
        fov_origin="detected",
        fov_degrees=degrees,
    )
    return replace(job, lens_selection=selection), rescale_observations(observations, factor)


def _create_motion(observations: Observations, lens: Lens, people: tuple[Person, ...]) -> Motion:
    guesses = list_travel_guesses(people)
    return Motion(people, observations.frames, observations.times, lens, cuts=observations.cuts, guesses=guesses)


def _add_provenance(motion: Motion, job: TrackingJob, observations: Observations) -> Motion:
    return replace(
        motion,
        lens_reason=job.lens_selection.reason,
        complete=not job.source.damage,
        damage=job.source.damage,
        source=job.source.path.resolve().name,
        fingerprint=job.source.fingerprint,
        options=job.options.to_json(),
        models=job.model_hashes,
        guesses=list_guesses(job, observations, motion.people) + motion.guesses,
        fps_override=job.options.fps,
    )
