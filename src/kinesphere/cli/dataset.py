"""`kinesphere dataset`, and its action `render`."""

import argparse
import os
import re
from pathlib import Path

from kinesphere.cli import dataset_import, dataset_pair
from kinesphere.cli.console import print_status
from kinesphere.errors import KinesphereError
from kinesphere.lenses.defaults import LENS_NAMES


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    actions = commands.add_parser("dataset", help="create training data").add_subparsers(
        required=True, metavar="ACTION"
    )
    parser = actions.add_parser(
        "render",
        help="render people with exact ground truth",
        description="Render one clip for each generated person. Run it again to resume or to add people.",
    )
    parser.set_defaults(run=_run_render)
    add = parser.add_argument
    add("output_directory", type=Path, metavar="OUT", help="the dataset directory")
    add("--worn", action="store_true", help="the camera hangs in front of the neck (default: it is in the room)")
    add("--aligned", action="store_true", help="align a worn camera with the body, as in Miura & Sako's labels")
    add("--stills", action="store_true", help="with --worn: sample every frame independently, to train `wearer`")
    add("--lens", choices=LENS_NAMES, help="default: equirectangular if worn, otherwise pinhole")
    add("--fov", type=float, metavar="DEGREES", help="across the longer side or one image circle")
    add("--size", metavar="WxH", help="in pixels; the default depends on the lens")
    add("--people", type=int, default=100, metavar="N", help="default: %(default)s")
    add("--frames", type=int, default=16, metavar="N", help="in each clip (default: %(default)s)")
    add("--fps", type=float, default=2.0, metavar="N", help="default: %(default)s, so that frames differ")
    add("--seed", type=int, default=0, metavar="N", help="another seed gives other people")
    add("--validation", type=float, default=0.03, metavar="FRACTION", help="of people (default: %(default)s)")
    add("--test", type=float, default=0.0, metavar="FRACTION", help="of people (default: %(default)s)")
    add("--assets", type=Path, action="append", default=[], metavar="DIR", help="motion, clothes, photos; repeatable")
    add("--amc-fps", type=float, default=30.0, metavar="N", help="frame rate of AMC takes (default: 30; CMU's: 120)")
    add("--clean", action="store_true", help="no sensor artifacts, clutter or bystanders")
    add("--studio", action="store_true", help="plain gray surroundings, as in a capture studio")
    add("--quality", type=int, metavar="CRF", help="H.264 rate factor (default: random for each clip)")
    add("--workers", type=int, default=1, metavar="N", help="processes (default: %(default)s)")
    dataset_import.add_parser(actions)
    dataset_pair.add_parser(actions)


def _run_render(arguments: argparse.Namespace) -> None:
    for library in ("OMP", "OPENBLAS", "MKL"):  # The matrices are small, and the workers fill the cores.
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    from tqdm import tqdm

    from kinesphere.concurrency import limit_library_threads
    from kinesphere.datasets.render_lens import create_render_lens
    from kinesphere.datasets.rendering.batch import RenderSettings, render_dataset

    size = None if arguments.size is None else _parse_size(arguments.size)
    settings = RenderSettings(
        lens=create_render_lens(arguments.worn, arguments.lens, size, arguments.fov),
        worn=arguments.worn,
        frames=arguments.frames,
        rate=arguments.fps,
        seed=arguments.seed,
        validation=arguments.validation,
        test=arguments.test,
        assets=tuple(arguments.assets),
        amc_rate=arguments.amc_fps,
        clean=arguments.clean,
        quality=arguments.quality,
        aligned=arguments.aligned,
        studio=arguments.studio,
        stills=arguments.stills,
    )
    with limit_library_threads():
        clips = render_dataset(arguments.output_directory, settings, arguments.people, arguments.workers)
        clip_count = sum(1 for _ in tqdm(clips, total=arguments.people, unit="clip", disable=None))
    print_status(f"{arguments.output_directory}: {clip_count} × {arguments.frames} frames")


def _parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[x×](\d+)", text.lower())
    if match is None:
        raise KinesphereError(f"Invalid --size {text}: expected two even numbers, such as 256x128.")
    return int(match[1]), int(match[2])
