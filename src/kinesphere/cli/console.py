"""Output to stderr: status lines, the library's log records, and the summary of a result."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kinesphere.batch.outputs import SavedMotion
    from kinesphere.motion.motion import Motion, Person

_MAX_LISTED_PEOPLE = 8
_URL_USER_INFO = re.compile(r"(?<=\w{3}:/)(/?)\S*@")  # `Path` collapses a URL's two slashes
_URL_QUERY = re.compile(r"(\w{3}:/[^\s?]*\?)\S+")


def print_status(message: str) -> None:
    """Print to stderr, above any progress bar. Credentials in URLs are removed."""
    from tqdm import tqdm

    message = _URL_QUERY.sub(r"\1…", _URL_USER_INFO.sub(r"\1", message))
    with suppress(OSError):  # after SIGHUP the terminal is gone, and the run must still save its work
        tqdm.write(message, file=sys.stderr)


class _StatusHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_status(record.getMessage())


@contextmanager
def print_log_records() -> Iterator[None]:
    """Print the library's log records of level INFO and above within the block."""
    logger = logging.getLogger("kinesphere")
    handler = _StatusHandler()
    previous_level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.setLevel(previous_level)
        logger.removeHandler(handler)


def print_summary(saved: SavedMotion) -> None:
    """Print who was found, and the files written."""
    from kinesphere.batch.outputs import describe_files

    motion = saved.motion
    for person in motion.people[:_MAX_LISTED_PEOPLE]:
        print_status(_describe_person(motion, person))
    if len(motion.people) > _MAX_LISTED_PEOPLE:
        print_status(f"… and {len(motion.people) - _MAX_LISTED_PEOPLE} more.")
    if motion.cuts:
        print_status(f"Scene cuts: {len(motion.cuts)}. People get new ids after each.")
    print_status(describe_files(saved.files))


def _describe_person(motion: Motion, person: Person) -> str:
    from kinesphere.motion.skeleton import get_bilateral_names

    frame_count = int(person.present.sum())
    line = f"Person {person.id}{' (wearer)' if person.wearer else ''}: {frame_count} of {len(motion.frames)} frames"
    if len(motion.frames) > 1:
        times = motion.times[person.span]
        line += f", {times[0]:.1f} to {times[-1]:.1f} s"
    if motion.options.get("hands"):
        thumb_indices = motion.skeleton.get_indices(*get_bilateral_names("thumb_1"))
        left, right = person.seen[:, thumb_indices].sum(0) / max(frame_count, 1)
        line += f"; fingers seen in {left:.0%} (left) and {right:.0%} (right)"
    return line
