"""Tracks one file so that an error or a signal at any later point loses nothing."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from kinesphere.batch import checkpoints
from kinesphere.batch.checkpoints import Checkpoint, CheckpointStore
from kinesphere.fileio.interrupts import catch_stop_signals
from kinesphere.motion.motion import Motion
from kinesphere.pipeline.job import TrackingJob
from kinesphere.pipeline.offline import ObservationExtractor, ProgressCallback, reconstruct_motion

logger = logging.getLogger(__name__)


@contextmanager
def track_resumably(
    job: TrackingJob,
    store: CheckpointStore,
    progress: ProgressCallback | None = None,
    save_partial: Callable[[Motion], None] | None = None,
) -> Iterator[Motion]:
    """Yield the job's result. Its observations stay in `store` unless the block succeeds.

    Args:
        save_partial: Called with the incomplete result if an error or a signal stops tracking.
    """
    try:
        checkpoint = store.read()
        if checkpoint is None or checkpoint.end < (job.options.end or math.inf):
            checkpoint = _extend_checkpoint(job, store, checkpoint, progress, save_partial)
        else:
            logger.info("Reusing the observations of an earlier run.")
        motion = reconstruct_motion(job, checkpoint.observations)
        damage = checkpoint.damage or motion.damage
        yield job.apply_edits(replace(motion, complete=not damage, damage=damage))
    except BaseException:
        if store.path:
            logger.warning("The observations are saved in %s. The next run on this input reuses them.", store.path)
        raise
    store.remove()


def _extend_checkpoint(
    job: TrackingJob,
    store: CheckpointStore,
    previous: Checkpoint | None,
    progress: ProgressCallback | None,
    save_partial: Callable[[Motion], None] | None,
) -> Checkpoint:
    """Track from the end of `previous` to the job's end, and store the observations however that ends."""
    if previous:
        logger.info("Resuming from %.1f s, where an earlier run stopped.", previous.end)
    extractor = ObservationExtractor(job, previous.observations if previous else None)
    last_write_time = time.monotonic()

    def write_checkpoint(is_finished: bool) -> Checkpoint:
        nonlocal last_write_time
        observations = extractor.get_observations()
        end = (job.options.end or math.inf) if is_finished else float(observations.times.max(initial=0))
        checkpoint = Checkpoint(observations, end, (previous and previous.damage) or job.source.damage)
        store.write(checkpoint)
        last_write_time = time.monotonic()
        return checkpoint

    def report_progress(frame_count: int) -> None:
        if time.monotonic() - last_write_time > checkpoints.CHECKPOINT_INTERVAL_SECONDS:
            write_checkpoint(is_finished=False)
        if progress:
            progress(frame_count)

    with catch_stop_signals() as stop_event:
        try:
            extractor.run(report_progress, stop_event)
            stop_event.raise_if_set()
        except BaseException:
            checkpoint = write_checkpoint(is_finished=False)
            if save_partial and len(checkpoint.observations.frames):
                _deliver_partial_result(job, checkpoint, save_partial)
            raise
        checkpoint = write_checkpoint(is_finished=True)
    stop_event.raise_if_set()
    return checkpoint


def _deliver_partial_result(job: TrackingJob, checkpoint: Checkpoint, save_partial: Callable[[Motion], None]) -> None:
    try:
        motion = job.apply_edits_by_id(reconstruct_motion(job, checkpoint.observations))
        save_partial(replace(motion, complete=False, damage=f"Tracking was interrupted at {checkpoint.end:.2f} s."))
    except Exception as error:  # must not mask the cause of the stop
        logger.warning("The incomplete result was not written. %s", error)
