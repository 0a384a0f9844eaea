"""The functions behind `kinesphere track`. docs/api.md is their reference."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

from kinesphere.batch.checkpoints import CheckpointStore
from kinesphere.batch.outputs import ExportOptions, SavedMotion
from kinesphere.batch.planning import expand_inputs, plan_tasks
from kinesphere.batch.recording import Recorder
from kinesphere.batch.recovery import RecoverableLive
from kinesphere.batch.reporting import log_result
from kinesphere.batch.resumable import track_resumably
from kinesphere.batch.runner import run_batch
from kinesphere.batch.task import TaskResult, run_task
from kinesphere.motion.editing import Heights
from kinesphere.motion.motion import Motion
from kinesphere.pipeline.job import TrackingJob, prepare_job
from kinesphere.pipeline.live import Live, LiveFrame
from kinesphere.pipeline.options import ImagePoint, PathLike, TrackOptions, to_path_list
from kinesphere.video.streams import FrameArrays, is_live, open_stream

_DEFAULT_OPTIONS = TrackOptions()


def track(
    path: PathLike,
    *,
    lens: str | None = None,
    fov: float | None = None,
    calibration: PathLike | None = None,
    turn: float | None = None,
    worn: bool | None = None,
    camera: Literal["fixed", "moving"] | None = None,
    height: Heights | None = None,
    people: int | None = None,
    person: int | None = None,
    at: ImagePoint | None = None,
    merge: Sequence[Sequence[int]] = (),
    mirrored: bool = False,
    fps: float | None = None,
    model: PathLike | Sequence[PathLike] = (),
    hands: bool = True,
    face: bool = True,
    start: float | None = None,
    end: float | None = None,
    progress: Callable[[int], None] | None = None,
) -> Motion:
    """Track everyone in a video, a GIF, a still image or a directory of numbered frames.

    After an error or an interrupt, the observations remain in the user's cache, and the next call on the same input
    resumes from them.

    Args:
        path: A local file or directory.
        lens: `pinhole`, `fisheye`, `equirectangular` or `dual-fisheye`. By default it is detected.
        fov: The field of view in degrees, across the longer side or across one image circle.
        calibration: A calibration file, or `FILE:NAME` for one of its cameras.
        turn: For dual fisheye, the clockwise roll of the left circle in degrees.
        worn: Whether a 360° camera hangs in front of person 0's neck. By default it is detected.
        camera: Whether the camera is `fixed` or `moving`. By default it is detected in each shot.
        height: The standing height in meters of the first selected person, or heights by person id.
        people: Keep only this many people, ranked by image size × duration.
        person: Keep only the person with this id.
        at: Keep only the person at this pixel: (x, y), or (x, y, seconds).
        merge: Groups of ids that are one person.
        mirrored: Whether the image is mirrored, as in a selfie. Left and right are then restored.
        fps: The true frame rate of slow motion, or that of a directory of frames.
        model: Model directories, each of which replaces the default model of its role.
        hands: Whether to track fingers.
        face: Whether to track the face mesh, `Person.face`.
        start: The start of the range to track, in seconds.
        end: The exclusive end of that range.
        progress: Called with the number of frames read.

    Raises:
        KinesphereError: If the input or an option is invalid.
    """
    options = TrackOptions(
        lens=lens,
        fov=fov,
        calibration=calibration,
        turn=turn,
        worn=worn,
        camera=camera,
        height=height,
        people=people,
        person=person,
        at=at,
        merge=merge,
        mirrored=mirrored,
        fps=fps,
        model=model,
        hands=hands,
        face=face,
        start=start,
        end=end,
    )
    job = prepare_job(path, options)
    with track_resumably(job, CheckpointStore(job), progress) as motion:
        log_result(motion)
        return motion


def live(
    source: PathLike | FrameArrays,
    *,
    lens: str | None = None,
    fov: float | None = None,
    calibration: PathLike | None = None,
    turn: float | None = None,
    worn: bool | None = None,
    camera: Literal["fixed", "moving"] | None = None,
    height: Heights | None = None,
    people: int | None = None,
    person: int | None = None,
    at: ImagePoint | None = None,
    merge: Sequence[Sequence[int]] = (),
    mirrored: bool = False,
    fps: float | None = None,
    model: PathLike | Sequence[PathLike] = (),
    hands: bool = True,
    face: bool = True,
    start: float | None = None,
    end: float | None = None,
    camera_size: tuple[int, int] | None = None,
) -> Live:
    """Track frame by frame. Iterating over the result yields `LiveFrame`s, and its `finish()` returns the `Motion`.

    The other keywords are those of `track`.

    Args:
        source: A camera (`"camera:0"`), a stream's URL, a file, or an iterable of (height, width, 3) uint8 RGB
            arrays. Arrays are timed by `fps` (30 by default), or each is a tuple of its time in seconds and the array.
        camera_size: The width and height to request from a camera.
    """
    options = TrackOptions(
        lens=lens,
        fov=fov,
        calibration=calibration,
        turn=turn,
        worn=worn,
        camera=camera,
        height=height,
        people=people,
        person=person,
        at=at,
        merge=merge,
        mirrored=mirrored,
        fps=fps,
        model=model,
        hands=hands,
        face=face,
        start=start,
        end=end,
    )
    return RecoverableLive(_prepare_live_job(source, options, camera_size))


def track_file(
    path: PathLike,
    outputs: PathLike | Sequence[PathLike] = (),
    options: TrackOptions = _DEFAULT_OPTIONS,
    *,
    in_place: bool = False,
    character: PathLike | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
) -> SavedMotion:
    """Track one input and write its outputs, as `kinesphere track FILE` does.

    Args:
        outputs: Paths in which `{stem}` stands for the input's name. By default, an NPZ and an overlay.
        in_place: Drop the travel over the ground from the exports.
        character: A skinned GLB or VRM humanoid that performs the motion in GLB outputs.
        overwrite: Let a derived name replace a file that kinesphere did not write.
        progress: Called with the number of frames read and the number expected, if that is known.
    """
    (task,) = plan_tasks([Path(path)], to_path_list(outputs), options, ExportOptions(in_place, overwrite, character))
    return run_task(task, progress)


def track_batch(
    inputs: PathLike | Iterable[PathLike],
    outputs: PathLike | Sequence[PathLike] = (),
    options: TrackOptions = _DEFAULT_OPTIONS,
    *,
    in_place: bool = False,
    character: PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
) -> list[TaskResult]:
    """Track many inputs in worker processes, and skip the outputs that are up to date.

    A failing input does not raise: its result has the status `failed`. Workers are spawned, so a script must make this
    call under `if __name__ == "__main__":`. The other arguments are those of `track_file`.

    Args:
        inputs: Files, directories and glob patterns.
        jobs: The number of worker processes. By default, one for each core.
        cluster: The address of a Dask scheduler whose workers run the tasks.

    Returns:
        One result for each input file, in order.
    """
    paths = expand_inputs(to_path_list(inputs), options)
    return run_batch(
        plan_tasks(paths, to_path_list(outputs), options, ExportOptions(in_place, overwrite, character)), jobs, cluster
    )


def record(
    source: PathLike | FrameArrays,
    outputs: PathLike | Sequence[PathLike] = (),
    options: TrackOptions = _DEFAULT_OPTIONS,
    *,
    in_place: bool = False,
    character: PathLike | None = None,
    overwrite: bool = False,
    camera_size: tuple[int, int] | None = None,
    on_frame: Callable[[LiveFrame], bool | None] | None = None,
) -> SavedMotion:
    """Track a live source until it ends or Ctrl-C is pressed, and write the outputs.

    They are also written before an exception propagates, and before SIGTERM or SIGHUP ends the process. The other
    arguments are those of `live` and `track_file`.

    Args:
        outputs: Paths in which `{stem}` stands for `live-DATE-TIME`. By default, an NPZ.
        on_frame: Called with each frame. Returning False ends the recording.
    """
    recorder = Recorder(to_path_list(outputs), ExportOptions(in_place, overwrite, character))
    return recorder.record(_prepare_live_job(source, options, camera_size), on_frame)


def _prepare_live_job(
    source: PathLike | FrameArrays, options: TrackOptions, camera_size: tuple[int, int] | None
) -> TrackingJob:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and not is_live(source)):
        return prepare_job(source, options)
    return prepare_job(open_stream(source, options.fps, camera_size), options)
