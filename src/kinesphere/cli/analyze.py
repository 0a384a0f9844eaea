"""`kinesphere analyze`."""

import argparse
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple


class AnalysisKind(NamedTuple):
    """One subcommand.

    Attributes:
        function: `module:name` of `(motion, *, person, height, start, end) -> Report`, imported when it runs.
        table_keys: The keys of the report's tables.
        options: The function's further keywords, which take a string, each with its help.
    """

    function: str
    description: str
    table_keys: tuple[str, ...]
    options: tuple[tuple[str, str], ...] = ()


KINDS = {
    "gait": AnalysisKind(
        "kinesphere.analysis.gait.report:analyze_gait",
        "walking or running: cadence, step length, stance time, symmetry and cycle curves",
        ("steps", "cycles"),
    ),
    "jump": AnalysisKind("kinesphere.analysis.jump.report:analyze_jump", "jumps: flight time and height", ("jumps",)),
    "repetitions": AnalysisKind(
        "kinesphere.analysis.repetitions.report:analyze_repetitions",
        "an exercise: count, tempo and range of motion",
        ("repetitions",),
        (("angle", "the joint angle to count, such as knee_flexion (default: detected)"),),
    ),
    "signing": AnalysisKind(
        "kinesphere.analysis.signing.report:analyze_signing",
        "sign language: hand location, shape and orientation, contacts, pointing and the face",
        ("frames", "intervals", "points"),
    ),
}


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("analyze", help=f"write a report on a result: {', '.join(KINDS)}")
    subparsers = parser.add_subparsers(required=True, metavar="KIND")
    for name, kind in KINDS.items():
        subparser = subparsers.add_parser(name, help=kind.description, description=kind.description)
        subparser.set_defaults(run=run_analyze, kind=kind)
        _add_arguments(subparser, kind)


def _add_arguments(parser: argparse.ArgumentParser, kind: AnalysisKind) -> None:
    table_extensions = " ".join(f".{key}.csv" for key in kind.table_keys)
    parser.add_argument("result", type=Path, help="an NPZ from `track`")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help=f"repeatable; .html for a page with plots, .json, .csv for the measures, or a table: {table_extensions}",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of the summary")
    parser.add_argument("--person", type=int, metavar="ID", help="the person to analyze (default: the first)")
    parser.add_argument("--height", type=float, metavar="METRES", help="that person's standing height")
    parser.add_argument("--start", type=float, metavar="SECONDS", help="the start of the range to analyze")
    parser.add_argument("--end", type=float, metavar="SECONDS", help="its exclusive end")
    for name, description in kind.options:
        parser.add_argument(f"--{name}", metavar="NAME", help=description)


def run_analyze(arguments: argparse.Namespace) -> None:
    from kinesphere.analysis.report.files import check_report_path, save_report
    from kinesphere.analysis.report.text import format_json, format_summary
    from kinesphere.formats.npz_file import read_npz  # `load` would also import every exporter

    for path in arguments.output:
        check_report_path(path)
    report = resolve_name(arguments.kind.function)(
        read_npz(arguments.result),
        person=arguments.person,
        height=arguments.height,
        start=arguments.start,
        end=arguments.end,
        **{name: getattr(arguments, name) for name, _ in arguments.kind.options},
    )
    for path in arguments.output:
        save_report(report, path)
    sys.stdout.write(format_json(report) if arguments.json else format_summary(report))
    if arguments.output:
        # `print_status` would import the progress bar, which takes longer than the analysis.
        print(f"Wrote {', '.join(map(str, arguments.output))}", file=sys.stderr)
