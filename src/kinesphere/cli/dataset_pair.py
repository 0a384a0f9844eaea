"""`kinesphere dataset pair`."""

import argparse
from pathlib import Path

from kinesphere.cli.console import print_status


def add_parser(actions: argparse._SubParsersAction) -> None:
    parser = actions.add_parser("pair", help="label a worn video with the skeleton from a second camera")
    parser.set_defaults(run=_run_pair)
    add = parser.add_argument
    add("video", type=Path, metavar="VIDEO", help="from the 360° camera at the neck")
    add("skeleton", type=Path, metavar="SKELETON", help="a Nuitrack .csv, an Azure Kinect .json or a tracked .npz")
    add("output_directory", type=Path, metavar="OUT", help="the dataset directory, to which the take is added")
    add("--person", required=True, metavar="NAME", help="who wears the camera")
    add("--test", action="store_true", help="use the take for testing (default: 5:1 training and validation)")
    add("--body", type=int, metavar="ID", help="the wearer in the skeleton file (default: the one with most frames)")
    add("--offset", type=float, metavar="SECONDS", help="skeleton time minus video time (default: estimated)")
    add("--flip", action="store_true", help="negate the skeleton's x")
    add("--swap-sides", action="store_true", help="exchange the skeleton's left and right")
    add = parser.add_argument_group("as in `track`").add_argument
    add("--lens", choices=("equirectangular", "dual-fisheye"))
    add("--fov", type=float, metavar="DEGREES")
    add("--turn", type=float, metavar="DEGREES")
    add("--model", type=Path, action="append", default=[], metavar="DIR")
    add("--start", type=float, metavar="SECONDS")
    add("--end", type=float, metavar="SECONDS")


def _run_pair(arguments: argparse.Namespace) -> None:
    from kinesphere.datasets.pairing.pairing import pair_recordings

    result = pair_recordings(
        arguments.video,
        arguments.skeleton,
        arguments.output_directory,
        person=arguments.person,
        test=arguments.test,
        body=arguments.body,
        offset=arguments.offset,
        flip=arguments.flip,
        swap_sides=arguments.swap_sides,
        lens=arguments.lens,
        fov=arguments.fov,
        turn=arguments.turn,
        model=arguments.model,
        start=arguments.start,
        end=arguments.end,
    )
    mount = result.mount
    print_status(f"Offset: {result.offset:+.3f} s; the arm motion correlates by {result.correlation:.2f}.")
    print_status(f"Rotation: the wearer is at longitude {mount.yaw_degrees:.0f}°, tilted by {mount.tilt_degrees:.0f}°.")
    print_status(
        f"Kept {result.labeled_frame_count} frames and dropped {result.dropped_frame_count} with no complete skeleton."
    )
    print_status(f"The skeleton lies {result.median_residual * 1e3:.0f} mm from the wearer model's arms (median).")
    print_status(f"Inspect the labels in {' and '.join(map(str, result.contact_sheets))}.")
