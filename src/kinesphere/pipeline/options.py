"""The options of tracking, shared by the command and the API."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.motion.editing import Heights, validate_edits

type PathLike = str | os.PathLike[str]
type ImagePoint = tuple[float, float] | tuple[float, float, float]
"""(x, y) in pixels, or (x, y, seconds)."""


def to_path_list(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    """Return one path or many as a list."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


@dataclass(frozen=True, kw_only=True)
class TrackOptions:
    """The options of tracking. `kinesphere.track` documents each as its keyword of the same name."""

    lens: str | None = None
    fov: float | None = None
    calibration: PathLike | None = None
    turn: float | None = None
    worn: bool | None = None
    camera: Literal["fixed", "moving"] | None = None
    height: Heights | None = None
    people: int | None = None
    person: int | None = None
    at: ImagePoint | None = None
    merge: Sequence[Sequence[int]] = ()
    mirrored: bool = False
    fps: float | None = None
    model: PathLike | Sequence[PathLike] = ()
    hands: bool = True
    face: bool = True
    start: float | None = None
    end: float | None = None

    def __post_init__(self) -> None:
        validate_edits(self.people, self.person, self.height, at=self.at, merge=self.merge)
        if self.camera not in (None, "fixed", "moving"):
            raise KinesphereError(f"Invalid camera={self.camera!r}: expected 'fixed' or 'moving'.")
        if not 0 <= (self.start or 0) < (math.inf if self.end is None else self.end):
            raise KinesphereError(
                f"Invalid time range: expected 0 <= start < end, got start={self.start} and end={self.end}."
            )

    @property
    def model_directories(self) -> list[Path]:
        return list(map(Path, to_path_list(self.model)))

    @property
    def selects_only_first_person(self) -> bool:
        """Whether only person 0 is kept. Egocentric tracking then skips everyone but the wearer."""
        return self.people == 1 or self.person == 0

    def to_json(self) -> dict[str, Any]:
        """Return the options as a result stores them. Paths are reduced to their names, since results are shared."""
        height: object = self.height
        if isinstance(self.height, Mapping):
            height = {str(person_id): float(meters) for person_id, meters in self.height.items()}
        options = {
            "lens": self.lens,
            "fov": self.fov,
            "calibration": None if self.calibration is None else Path(self.calibration).name,
            "turn": self.turn,
            "worn": self.worn,
            "camera": self.camera,
            "height": height,
            "people": self.people,
            "person": self.person,
            "at": None if self.at is None else list(map(float, self.at)),
            "merge": [list(map(int, group)) for group in self.merge],
            "mirrored": self.mirrored,
            "fps": self.fps,
            "model": [directory.name for directory in self.model_directories],
            "hands": self.hands,
            "face": self.face,
            "start": self.start,
            "end": self.end,
        }
        return {name: value.item() if isinstance(value, np.generic) else value for name, value in options.items()}
