"""Frame-by-frame tracking: the same two stages, with the second run repeatedly on the last two seconds."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.models.features import WINDOW_FRAMES, WINDOW_RATE
from kinesphere.motion.editing import edit, unmirror_motion
from kinesphere.motion.motion import Motion, Person
from kinesphere.observations.observations import Observations
from kinesphere.pipeline.job import TrackingJob
from kinesphere.pipeline.offline import build_motion, prepare_reconstruction, reconstruct_motion
from kinesphere.pipeline.perception_setup import create_tracking_session
from kinesphere.reconstruction.incremental import IncrementalReconstructor
from kinesphere.tracking.shot_boundaries import is_blank
from kinesphere.video.clip import Frame
from kinesphere.video.picture import Picture
from kinesphere.video.streams import Stream

logger = logging.getLogger(__name__)

_CONTEXT_SECONDS = (WINDOW_FRAMES - 4) / WINDOW_RATE  # fits in one window of the lifting model


@dataclass(frozen=True, eq=False)
class LiveFrame:
    """One frame's image and result. `motion` is one frame long, so `people[0].xyz[0]` is (joints, 3)."""

    index: int
    time: float
    picture: Picture
    motion: Motion

    @property
    def people(self) -> tuple[Person, ...]:
        """Ordered by id. Ids are assigned in order of appearance, and a wearer from the start has id 0."""
        return self.motion.people


class Live:
    """An iterator of `LiveFrame`s, each at most two frames behind the source at 30 frames/s.

    As a context manager it closes the source on exit. `finish` works before and after that, and after any exception.
    """

    def __init__(self, job: TrackingJob) -> None:
        if "body" in job.models:
            raise KinesphereError("A `body` model needs a second pass over a file, so it cannot be used live.")
        self.job = job
        # `people` is applied here, since it limits how many are reported at a time, whatever their ids.
        self._editing_job = replace(job, options=replace(job.options, people=None))
        self._session = create_tracking_session(job, is_live=True)
        self._empty_motion = build_motion(job, self._session.get_observations(), ())
        self._reconstructors: dict[int, IncrementalReconstructor] = {}
        self._reported_ids: set[int] = set()
        self._pending_frames: list[Frame] = []
        self._live_frames = self._generate_frames()

    def __iter__(self) -> Iterator[LiveFrame]:
        return self._live_frames

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop reading the source, and finish tracking the frames that were read."""
        self._live_frames.close()

    def get_observations(self) -> Observations:
        """Return the first stage's output so far. Tracks that were never reported get the next free ids."""
        observations = self._session.get_observations()
        used_ids = [track.person_id for track in observations.tracks if track.person_id is not None]
        free_ids = count(max([*used_ids, *self._reported_ids], default=-1) + 1)
        tracks = [
            replace(track, person_id=next(free_ids)) if track.person_id is None else track
            for track in observations.tracks
        ]
        return replace(observations, tracks=tracks)

    def finish(self) -> Motion:
        """Close the source, and reconstruct the whole recording with full context. People keep their reported ids.

        If the options select or scale a person who never appeared, they are ignored with a warning, since a recording
        cannot be repeated.
        """
        self.close()
        motion = reconstruct_motion(self.job, self.get_observations())
        if self.job.options.people is not None and self._reported_ids:
            motion = replace(
                motion, people=tuple(person for person in motion.people if person.id in self._reported_ids)
            )
        try:
            return self._editing_job.apply_edits(motion)
        except KinesphereError as error:
            logger.warning("%s The recording keeps everyone instead.", error)
            return edit(unmirror_motion(motion) if self.job.options.mirrored else motion)

    def _generate_frames(self) -> Generator[LiveFrame]:
        """One reconstruction serves all frames up to a keyframe."""
        session = self._session
        with session.activate(), closing(self._read_frames()) as frames:
            prepare_reconstruction(self.job)
            for frame in frames:
                thumbnail = frame.picture.thumbnail()
                sample = session.add_frame(frame, thumbnail)
                self._pending_frames.append(frame)
                if is_blank(thumbnail) or (sample and sample.is_shot_start):
                    session.flush()
                    yield from self._emit_frames()
                elif sample and not sample.is_skippable:
                    session.wait_for_pending()
                    yield from self._emit_frames()
        yield from self._emit_frames()

    def _read_frames(self) -> Generator[Frame]:
        source = self.job.source
        options = self.job.options
        with closing(source.iter_frames() if isinstance(source, Stream) else source.frames()) as frames:
            for frame in frames:
                if options.end is not None and frame.time >= options.end:
                    break
                if frame.time >= (options.start or 0):
                    yield frame

    def _emit_frames(self) -> Iterator[LiveFrame]:
        """Yield the results of the pending frames."""
        frames = self._pending_frames
        if not frames:
            return
        self._pending_frames = []
        first_index = self._session.frame_count - len(frames)
        window_start, window = self._session.report_recent_tracks(first_index, _CONTEXT_SECONDS)
        people = self._reconstruct_people(window, first_index - window_start)
        for index, frame in enumerate(frames, first_index - window_start):
            slices = (person.slice_frames(index, index + 1) for person in people)
            present = [replace(person, start=0) for person in slices if person.present.any()]
            motion = replace(
                self._empty_motion,
                frames=np.array([frame.index]),
                times=np.array([frame.time]),
                people=tuple(present[: self.job.options.people]),
            )
            self._reported_ids.update(person.id for person in motion.people)
            yield LiveFrame(frame.index, frame.time, frame.picture, self._editing_job.apply_edits_by_id(motion))

    def _reconstruct_people(self, window: Observations, first_index: int) -> list[Person]:
        """Return, by id, the people who are present in `window` from its frame `first_index` on."""
        previous_reconstructors = self._reconstructors
        self._reconstructors = {}
        people = []
        for track in window.tracks:
            assert track.person_id is not None
            reconstructor = previous_reconstructors.get(track.person_id) or IncrementalReconstructor(
                track.person_id, self.job.lens, self.job.lifting_models
            )
            self._reconstructors[track.person_id] = reconstructor
            if np.isin(window.sample_indices[first_index:], track.frame_indices).any():
                people.append(reconstructor.reconstruct(track, window, first_index))
        return sorted(people, key=lambda person: person.id)
