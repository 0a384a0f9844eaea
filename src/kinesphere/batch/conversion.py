"""The function behind `kinesphere convert`. It imports no inference runtime unless it reads a checkpoint."""

import logging
from collections.abc import Sequence
from pathlib import Path

from kinesphere.batch.outputs import ExportOptions, SavedMotion, expand_templates, write_outputs
from kinesphere.batch.reporting import list_warnings
from kinesphere.errors import KinesphereError
from kinesphere.formats.files import EXPORTERS, load
from kinesphere.motion.editing import Heights, edit
from kinesphere.motion.motion import Motion
from kinesphere.pipeline.options import ImagePoint, PathLike, to_path_list

logger = logging.getLogger(__name__)


def convert(
    result: PathLike,
    outputs: PathLike | Sequence[PathLike],
    *,
    video: PathLike | None = None,
    height: Heights | None = None,
    people: int | None = None,
    person: int | None = None,
    at: ImagePoint | None = None,
    merge: Sequence[Sequence[int]] = (),
    in_place: bool = False,
    character: PathLike | None = None,
    overwrite: bool = False,
) -> SavedMotion:
    """Write a stored result in other formats. The other keywords are those of `track` and `track_file`.

    Args:
        result: An NPZ file, or the checkpoint of a live recording.
        outputs: Paths in which `{stem}` stands for the result's name.
        video: The tracked clip, for an overlay or the viewer. By default, the file of that name beside `result`.
    """
    result = Path(result)
    motion = edit(_load_result(result), people, person, height, at=at, merge=merge)
    video = _find_video(motion, result) if video is None else Path(video)
    source_name = motion.source or "the tracked clip"
    if video is not None and not video.exists():
        raise KinesphereError(f"{video} does not exist: give {source_name} as the video.")
    export_options = ExportOptions(in_place, overwrite, character)
    export_options.check_character(to_path_list(outputs))
    planned_outputs = expand_templates(to_path_list(outputs), result.stem, export_options)
    for output in planned_outputs:
        output.check([result, video or result])
        if video is None and EXPORTERS[output.format].requires_source:
            raise KinesphereError(f"{output.path} is an overlay, which needs images: give {source_name} as the video.")

    saved = write_outputs(motion, planned_outputs, video)
    for guess in motion.guesses:
        if guess.subject == "scale":
            logger.info("%s", guess.reason)
    for warning in list_warnings(motion):
        logger.warning("%s: %s", result, warning)
    if video is None and any(output.format == ".html" for output in planned_outputs):
        logger.warning("The viewer has no video: give %s as the video.", source_name)
    return saved


def _load_result(path: Path) -> Motion:
    if path.suffix != ".checkpoint":
        return load(path)
    from kinesphere.batch.recovery import recover_motion

    return recover_motion(path)


def _find_video(motion: Motion, result_path: Path) -> Path | None:
    path = result_path.parent / Path(motion.source).name
    return path if motion.source and path.exists() else None
