"""The command's entry point."""

import argparse
import atexit
import gc
import os
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import kinesphere
from kinesphere.cli.console import print_log_records, print_status
from kinesphere.errors import KinesphereError

COMMANDS = ("track", "convert", "analyze", "search", "dataset", "train", "evaluate", "reproduce", "models")
"""Modules of this package. Each has `add_parser(commands)`, which sets `run`, and defers its slow imports."""

TRAIN_EXTRA_MODULES = {
    "anny",
    "cdflib",
    "h5py",
    "huggingface_hub",
    "matplotlib",
    "numba",
    "onnx",
    "safetensors",
    "torch",
}

_EXIT_ERROR = 1
_EXIT_USAGE = 2
_EXIT_INTERRUPTED = 130


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_status(f"kinesphere: {message}; see `{self.prog} --help`.")
        self.exit(_EXIT_USAGE)


class _VersionAction(argparse.Action):
    """Unlike argparse's, reads the package metadata only when the option is given."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        print(f"kinesphere {kinesphere.__version__}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = _ArgumentParser(prog="kinesphere", description="3D human motion from the video of one camera.")
    parser.add_argument("--version", action=_VersionAction, nargs=0, default=argparse.SUPPRESS, help="show the version")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        import_module(f"kinesphere.cli.{name}").add_parser(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    arguments = build_parser().parse_args(argv)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # saves starting a thread pool that small matrices never need
    atexit.register(gc.freeze)  # the interpreter's last collections would only delay the exit
    try:
        with print_log_records():
            return arguments.run(arguments) or 0
    except KinesphereError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        if error.name not in TRAIN_EXTRA_MODULES:
            raise
        message = f"This command needs {error.name}: install the `train` extra, as in pip install '.[train]'."
    except OSError as error:
        message = (
            f"Cannot use {error.filename or 'a file'} ({error.strerror or error}): "
            "check the path, its permissions and the free space."
        )
    except KeyboardInterrupt as interrupt:
        print_status(f"kinesphere: Interrupted. {interrupt}".rstrip())
        return _EXIT_INTERRUPTED
    print_status(f"kinesphere: {message}")
    return _EXIT_ERROR
