"""The options that `track` and `convert` share."""

import argparse
from collections.abc import Sequence
from typing import Any

OUTPUT_HELP = (
    "repeatable; the extension selects the format: .npz .csv .angles.csv .bvh .cm.bvh .glb .trc .static.trc "
    ".c3d .pose .eaf, the viewer .html, an overlay .mp4 .jpg .jpeg .png, or without the video .skeleton.html "
    ".skeleton.mp4; .inferred.angles.csv .inferred.trc .inferred.c3d include inferred values; "
    "{stem} is the input's name"
)
"""A literal, so that `--help` imports no exporter. A test compares it with `EXPORTERS`."""


def add_edit_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of `kinesphere.edit`."""
    group = parser.add_argument_group("people")
    group.add_argument(
        "--height",
        action=_HeightAction,
        metavar="[ID=]METRES",
        help="the standing height of the first selected person, or, repeatably, of person ID (default: an adult's)",
    )
    group.add_argument("--people", type=int, metavar="N", help="keep the first N, by image size × duration")
    group.add_argument("--person", type=int, metavar="ID", help="keep only this person")
    group.add_argument("--at", type=_parse_point, metavar="X,Y[,SECONDS]", help="keep only the person at this pixel")
    group.add_argument(
        "--merge",
        type=_parse_ids,
        action="append",
        default=[],
        metavar="ID,ID",
        help="repeatable; join tracks that are one person",
    )


def add_export_options(parser: argparse.ArgumentParser) -> None:
    """Add `--in-place`, `--character` and `--overwrite`."""
    parser.add_argument("--in-place", action="store_true", help="BVH, GLB, TRC, C3D and HTML: drop the travel")
    parser.add_argument("--character", metavar="FILE", help="GLB: animate this skinned GLB or VRM humanoid")
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="let a default, {stem} or .personN name replace a file that kinesphere did not write",
    )


class _HeightAction(argparse.Action):
    """Stores a float for METRES, or accumulates a dict for ID=METRES."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        person_id, separator, meters = str(values).rpartition("=")
        previous = namespace.height
        if previous is not None and isinstance(previous, dict) != bool(separator):
            raise argparse.ArgumentError(self, "give either METRES or ID=METRES, not both")
        try:
            namespace.height = (previous or {}) | {int(person_id): float(meters)} if separator else float(meters)
        except ValueError:
            raise argparse.ArgumentError(self, f"expected METRES or ID=METRES, got {values!r}") from None


def _parse_point(text: str) -> tuple[float, ...]:
    try:
        x, y, *seconds = map(float, text.split(",", 2))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected X,Y or X,Y,SECONDS, got {text!r}") from None
    return x, y, *seconds


def _parse_ids(text: str) -> list[int]:
    try:
        return list(map(int, text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected ids such as 0,2, got {text!r}") from None
