"""The interface between `save` and the writer of each format."""

import copy
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.motion.motion import Motion
from kinesphere.motion.resampling import ResamplingGrid, at_fixed_rate
from kinesphere.motion.world import WorldPose, stand_up

if TYPE_CHECKING:
    from kinesphere.video.source import Source

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class ExportContext:
    """The arguments of one `save`, and the values derived from them, which are computed on first use.

    Attributes:
        motion: The whole result, in the camera frame.
        source: The clip that was tracked, if it was given.
        in_place: Whether `poses` have no travel over the ground.
        character: The GLB or VRM file that a GLB output animates, instead of the mannequin.
        output_path: The name that the output gets, for a format that refers to other files.
    """

    motion: Motion
    source: Source | Path | None = None
    in_place: bool = False
    character: Path | None = None
    output_path: Path = field(default_factory=Path)

    @cached_property
    def poses(self) -> list[WorldPose]:
        """The people to write, in the world frame. A per-person exporter gets exactly one."""
        return stand_up(self.motion, self.in_place)

    @cached_property
    def grid(self) -> ResamplingGrid:
        """The whole clip's samples at a fixed rate."""
        return at_fixed_rate(self.motion.times)

    def select_person(self, index: int) -> ExportContext:
        """Return a context whose `poses` hold only `motion.people[index]`, and that shares the derived values."""
        context = copy.copy(self)
        context.poses = [self.poses[index]]
        context.grid = self.grid
        return context

    def open_source(self) -> Source:
        """Return the source, after checking that it is the clip that was tracked."""
        from kinesphere.video.source import open_source  # the decoders are slow to import

        motion = self.motion
        expected_name = motion.source or "the clip that was tracked"
        if self.source is None:
            raise KinesphereError(f"This format needs the images: give {expected_name} as the source.")
        source = open_source(self.source, motion.fps_override) if isinstance(self.source, Path) else self.source
        if source.size != motion.lens.size or (
            motion.fingerprint and not source.matches_fingerprint(motion.fingerprint)
        ):
            raise KinesphereError(f"{source.path} is not the clip that was tracked: give {expected_name}, unchanged.")
        return source


@dataclass(frozen=True)
class Exporter:
    """One output format.

    Attributes:
        write: Writes one file. `save` handles atomic replacement and file names.
        signature: A regular expression that matches near the start or the end of every file that `write`
            produces, and not in other programs' files of this format.
        per_person: Whether a file holds one person, so that `write` is called for each.
        requires_source: Whether the format cannot be written without the clip's images.
        sidecars: The signatures of the other files that `write` produces, by their suffixes.
        is_editable: Whether users add their own work to the file, so that even a name that they typed does not
            replace one without the signature.
    """

    write: Callable[[ExportContext, Path], None]
    signature: bytes
    per_person: bool = False
    requires_source: bool = False
    sidecars: Mapping[str, bytes] = field(default_factory=dict)
    is_editable: bool = False


def get_sidecar_path(path: Path, suffix: str) -> Path:
    """Return `path` with `suffix` in place of its extension."""
    return path.with_name(path.stem + suffix)


def warn_of_shortened_gaps(grid: ResamplingGrid, format_name: str) -> None:
    """Log the gaps that a format without timestamps stores shorter than they were."""
    steps = np.diff(grid.numbers)
    shortened = np.flatnonzero(steps > 1)
    if len(shortened):
        logger.warning(
            "%s has no timestamps, and this clip's pauses are too long to pad: %.1f s are omitted from %d pause(s), "
            "starting at %.1f s, so later samples are early. NPZ, CSV, TRC and GLB keep the true times.",
            format_name,
            (steps[shortened] - 1).sum() / grid.rate,
            len(shortened),
            grid.numbers[shortened[0]] / grid.rate,
        )
