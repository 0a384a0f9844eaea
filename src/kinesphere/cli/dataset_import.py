"""`kinesphere dataset import`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from kinesphere.cli.console import print_status


def add_parser(actions: argparse._SubParsersAction) -> None:
    formats = actions.add_parser("import", help="import a public dataset").add_subparsers(required=True, metavar="KIND")
    human36m = formats.add_parser("human36m", help="Human3.6M, as downloaded or as h36m-fetch extracts it")
    panoramas = formats.add_parser("panoramas", help="worn panoramas with tables of 12 normalized joints")
    for parser, run in ((human36m, _run_human36m), (panoramas, _run_panoramas)):
        parser.set_defaults(run=run)
        parser.add_argument("source", type=Path, metavar="SOURCE", help="holds a directory for each person")
        parser.add_argument(
            "output_directory", type=Path, metavar="OUT", help="the dataset directory; running again resumes"
        )
    human36m.add_argument(
        "--protocol",
        choices=("today", "paper"),
        default="today",
        help="today (default): test on S9 and S11. paper: train on them, and validate on S5 and S6",
    )
    panoramas.add_argument(
        "--axes",
        default="x,y,z",
        help="the table's axes to the wearer's left, down and back, as in --axes=-x,-y,z (default: x,y,z)",
    )
    for split in ("validation", "test"):
        panoramas.add_argument(f"--{split}", action="append", default=[], metavar="PERSON", help="repeatable")


def _run_human36m(arguments: argparse.Namespace) -> None:
    from kinesphere.datasets.importers.human36m import import_human36m

    _print_progress(
        import_human36m(arguments.source, arguments.output_directory, arguments.protocol), arguments.output_directory
    )


def _run_panoramas(arguments: argparse.Namespace) -> None:
    from kinesphere.datasets.importers.panorama_tables import import_panoramas
    from kinesphere.datasets.panorama_clips import CONTACT_SHEET_FILE

    output_directory = arguments.output_directory
    clips = import_panoramas(arguments.source, output_directory, arguments.axes, arguments.validation, arguments.test)
    _print_progress(clips, output_directory)
    print_status(f"Inspect the labels in {output_directory / 'clips' / '*' / CONTACT_SHEET_FILE}.")


def _print_progress(clips: Iterator[Path], output_directory: Path) -> None:
    from tqdm import tqdm

    print_status(f"{output_directory}: {sum(1 for _ in tqdm(clips, unit='clip', disable=None))} clips")
