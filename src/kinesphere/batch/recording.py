"""Records a camera or a stream to output files. Such a source cannot be read again, so every exit path saves."""

import itertools
import logging
import signal
from collections.abc import Callable, Sequence
from dataclasses import replace

from kinesphere.batch.outputs import (
    STEM_PLACEHOLDER,
    ExportOptions,
    Output,
    SavedMotion,
    describe_files,
    expand_templates,
    write_outputs,
)
from kinesphere.batch.recovery import RecoverableLive, create_recording_name
from kinesphere.errors import KinesphereError
from kinesphere.fileio.interrupts import catch_stop_signals
from kinesphere.formats.files import EXPORTERS
from kinesphere.motion.motion import Motion
from kinesphere.pipeline.job import TrackingJob
from kinesphere.pipeline.live import LiveFrame
from kinesphere.pipeline.options import PathLike

logger = logging.getLogger(__name__)

_DEFAULT_TEMPLATES = (f"{STEM_PLACEHOLDER}.npz",)


class Recorder:
    """Validates a recording's outputs when it is constructed, before the source is opened."""

    def __init__(self, templates: Sequence[PathLike], export_options: ExportOptions) -> None:
        self._templates = templates or _DEFAULT_TEMPLATES
        export_options.check_character(self._templates)
        self._export_options = export_options
        self._name = create_recording_name()
        for output in self._plan_outputs(self._templates):
            if EXPORTERS[output.format].requires_source:
                raise KinesphereError(
                    f"{output.path} is an overlay, and a live source's video is not stored: choose another format."
                )
            output.check()

    def record(self, job: TrackingJob, on_frame: Callable[[LiveFrame], bool | None] | None = None) -> SavedMotion:
        """Track until the source ends, `on_frame` returns False, or a signal arrives, and then save."""
        live = RecoverableLive(job, self._plan_outputs(self._templates)[0].path.parent)
        with catch_stop_signals() as stop_event:
            try:
                for frame in live:
                    if stop_event.is_set() or (on_frame and on_frame(frame) is False):
                        break
            except BaseException as error:
                self._save_after_error(live, error)
                raise
            saved = self._save(live)
        if stop_event.signal_number != signal.SIGINT:  # Ctrl-C ends the recording; the others end the process too
            logger.info("%s", describe_files(saved.files))
            stop_event.raise_if_set()
        return saved

    def _save_after_error(self, live: RecoverableLive, cause: BaseException) -> None:
        try:
            saved = self._save(live, damage=f"Recording was stopped by {type(cause).__name__}.")
            logger.warning("The recording so far is saved in %s.", ", ".join(map(str, saved.files)))
        except Exception as error:  # must not mask `cause`
            logger.error("%s", error)

    def _save(self, live: RecoverableLive, damage: str = "") -> SavedMotion:
        with live.finish_with_checkpoint() as motion:
            if damage:
                motion = replace(motion, complete=False, damage=damage)
            written_outputs: list[Output] = []
            try:
                outputs = self._plan_outputs(self._templates)
                return write_outputs(motion, outputs, on_written=lambda output, *_: written_outputs.append(output))
            except Exception as error:
                write_error = error
                if not any(output.is_npz for output in written_outputs):
                    self._write_fallback(motion)
        raise write_error

    def _write_fallback(self, motion: Motion) -> None:
        (output,) = self._plan_outputs(_DEFAULT_TEMPLATES)
        output.write(motion)
        logger.warning("An output could not be written, so the recording is saved in %s.", output.path)

    def _plan_outputs(self, templates: Sequence[PathLike]) -> list[Output]:
        """Return outputs whose derived names are unused, since another recording may start in the same second."""
        stems = itertools.chain([self._name], (f"{self._name}-{number}" for number in itertools.count(2)))
        candidates = (expand_templates(templates, stem, self._export_options) for stem in stems)
        return next(
            outputs
            for outputs in candidates
            if not any(output.is_derived and output.path.exists() for output in outputs)
        )
