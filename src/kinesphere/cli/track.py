"""`kinesphere track`."""

import argparse
import threading
import time
from collections import Counter
from pathlib import Path

import kinesphere
from kinesphere.cli.arguments import OUTPUT_HELP, add_edit_options, add_export_options
from kinesphere.cli.console import print_status, print_summary
from kinesphere.fileio.interrupts import exit_on_termination
from kinesphere.lenses.defaults import LENS_NAMES


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("track", help="turn video into 3D motion")
    parser.set_defaults(run=run_track)
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a video, GIF or photo, a directory or glob, a camera or a stream")
    add("-o", "--output", action="append", default=[], metavar="PATH", help=f"{OUTPUT_HELP} (default: NPZ and overlay)")
    add_export_options(parser)

    add = parser.add_argument_group("camera").add_argument
    add("--lens", choices=LENS_NAMES, help="default: detected from the file")
    add("--fov", type=float, metavar="DEGREES", help="across the longer side, or across one image circle")
    add("--calibration", metavar="FILE", help="a camera calibration; FILE:NAME selects one of its cameras")
    add("--turn", type=float, metavar="DEGREES", help="dual fisheye: the left circle's clockwise roll")
    add("--worn", action=argparse.BooleanOptionalAction, help="a 360° camera hangs in front of person 0's neck")
    add("--camera", choices=("fixed", "moving"), help="default: detected from the background of each shot")
    add("--mirrored", action="store_true", help="a mirrored selfie: restores left and right")
    add("--fps", type=float, metavar="N", help="the true rate of slow motion, or of a directory of frames")

    add = parser.add_argument_group("tracking").add_argument
    add("--model", action="append", default=[], metavar="DIR", help="repeatable; replaces the model of its role")
    add("--no-hands", dest="hands", action="store_false", help="no fingers, which is faster")
    add("--no-face", dest="face", action="store_false", help="no face mesh, which is faster and makes a smaller result")
    add("--start", type=float, metavar="SECONDS", help="default: the first frame")
    add("--end", type=float, metavar="SECONDS", help="default: the last frame")
    add_edit_options(parser)

    add = parser.add_argument_group("a camera or a stream").add_argument
    add("--no-window", dest="window", action="store_false", help="show no preview")
    add("--camera-size", type=_parse_size, metavar="WxH", help="the resolution to request from a camera")

    add = parser.add_argument_group("many inputs").add_argument
    add("--jobs", type=int, metavar="N", help="the number of worker processes (default: one for each core)")
    add("--cluster", metavar="ADDRESS", help="run on the workers of this Dask scheduler")


def run_track(arguments: argparse.Namespace) -> int:
    from kinesphere.batch.planning import expand_inputs
    from kinesphere.batch.runner import validate_job_count
    from kinesphere.video.streams import is_live

    options = _build_options(arguments)
    validate_job_count(arguments.jobs)
    if len(arguments.inputs) == 1 and is_live(arguments.inputs[0]):
        return _track_live(arguments, options)
    paths = expand_inputs(arguments.inputs, options)
    if paths == [Path(arguments.inputs[0])] and not arguments.cluster:
        return _track_file(paths[0], arguments, options)
    return _track_batch(paths, arguments, options)


def _parse_size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    if not (width.isdecimal() and height.isdecimal()):
        raise argparse.ArgumentTypeError(f"expected a size such as 1280x720, got {text!r}")
    return int(width), int(height)


def _build_options(arguments: argparse.Namespace) -> kinesphere.TrackOptions:
    return kinesphere.TrackOptions(
        lens=arguments.lens,
        fov=arguments.fov,
        calibration=arguments.calibration,
        turn=arguments.turn,
        worn=arguments.worn,
        camera=arguments.camera,
        height=arguments.height,
        people=arguments.people,
        person=arguments.person,
        at=arguments.at,
        merge=arguments.merge,
        mirrored=arguments.mirrored,
        fps=arguments.fps,
        model=arguments.model,
        hands=arguments.hands,
        face=arguments.face,
        start=arguments.start,
        end=arguments.end,
    )


def _track_file(path: Path, arguments: argparse.Namespace, options: kinesphere.TrackOptions) -> int:
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # the default lock is shared between processes, and starts one to clean it up
    start_time = time.perf_counter()
    with exit_on_termination(), tqdm(desc=path.name, unit=" frames", disable=None, leave=False) as progress_bar:

        def show_progress(frame_count: int, expected_frame_count: int | None) -> None:
            progress_bar.total = expected_frame_count
            progress_bar.update(frame_count - progress_bar.n)

        saved = kinesphere.track_file(
            path,
            arguments.output,
            options,
            in_place=arguments.in_place,
            character=arguments.character,
            overwrite=arguments.overwrite,
            progress=show_progress,
        )
    frame_count = len(saved.motion.frames)
    elapsed_seconds = time.perf_counter() - start_time
    print_status(f"{path}: {frame_count} frame{'s' if frame_count > 1 else ''} in {elapsed_seconds:.1f} s.")
    print_summary(saved)
    return 0


def _track_batch(paths: list[Path], arguments: argparse.Namespace, options: kinesphere.TrackOptions) -> int:
    results = kinesphere.track_batch(
        paths,
        arguments.output,
        options,
        in_place=arguments.in_place,
        character=arguments.character,
        overwrite=arguments.overwrite,
        jobs=arguments.jobs,
        cluster=arguments.cluster,
    )
    counts = Counter(result.status for result in results)
    totals = [f"{counts['done']} done"]
    totals += [f"{counts[status]} {status}" for status in ("empty", "incomplete") if counts[status]]
    totals += [f"{counts['skipped']} skipped", f"{counts['failed']} failed"]
    problems = [result for result in results if result.status not in ("done", "skipped")]
    print_status(", ".join(totals) + (":" if problems else "."))
    for result in problems:
        cause = result.message if result.status == "failed" else " ".join(result.warnings)
        print_status(f"  {cause}" if str(result.path) in cause else f"  {result.path}: {cause}")
    return 1 if counts["failed"] else 0


def _track_live(arguments: argparse.Namespace, options: kinesphere.TrackOptions) -> int:
    from kinesphere.cli.window import PreviewWindow

    window = PreviewWindow() if arguments.window else None
    is_first_frame = True

    def show_frame(frame: kinesphere.LiveFrame) -> bool:
        nonlocal is_first_frame
        if is_first_frame:
            print_status(f"Lens: {frame.motion.lens_reason.rstrip('.')}. Ctrl-C stops and saves.")
            is_first_frame = False
        return window is None or window.show_frame(frame)

    saved = kinesphere.record(
        arguments.inputs[0],
        arguments.output,
        options,
        in_place=arguments.in_place,
        character=arguments.character,
        overwrite=arguments.overwrite,
        camera_size=arguments.camera_size,
        on_frame=show_frame,
    )
    frame_numbers = saved.motion.frames
    dropped_count = frame_numbers[-1] + 1 - frame_numbers[0] - len(frame_numbers)
    print_status(f"{len(frame_numbers)} frames tracked, {dropped_count} dropped.")
    print_summary(saved)
    return 0
