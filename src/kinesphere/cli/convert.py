"""`kinesphere convert`."""

import argparse
from pathlib import Path

import kinesphere
from kinesphere.cli.arguments import OUTPUT_HELP, add_edit_options, add_export_options
from kinesphere.cli.console import print_status


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("convert", help="write a result in other formats, without tracking again")
    parser.set_defaults(run=run_convert)
    parser.add_argument("result", type=Path, help="an NPZ from `track`, or the checkpoint of a live recording")
    parser.add_argument("-o", "--output", action="append", required=True, metavar="PATH", help=OUTPUT_HELP)
    parser.add_argument(
        "--video", type=Path, help="the tracked clip, for an overlay or the viewer (default: beside the result)"
    )
    add_export_options(parser)
    add_edit_options(parser)


def run_convert(arguments: argparse.Namespace) -> None:
    from kinesphere.batch.outputs import describe_files

    saved = kinesphere.convert(
        arguments.result,
        arguments.output,
        video=arguments.video,
        height=arguments.height,
        people=arguments.people,
        person=arguments.person,
        at=arguments.at,
        merge=arguments.merge,
        in_place=arguments.in_place,
        character=arguments.character,
        overwrite=arguments.overwrite,
    )
    print_status(describe_files(saved.files))
