"""Reads directories and archives of motion capture as takes on the project's skeleton."""

import logging
import tarfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePosixPath

import numpy as np

from kinesphere.datasets.mocap.amc import parse_amc
from kinesphere.datasets.mocap.bvh import parse_bvh
from kinesphere.datasets.mocap.capture import Capture
from kinesphere.datasets.mocap.retargeting import retarget_capture
from kinesphere.errors import KinesphereError
from kinesphere.fileio.limits import MAX_TABLE_BYTES, check_byte_count
from kinesphere.geometry.interpolation import interpolate_cubic
from kinesphere.geometry.rotations import matrix_to_quaternion, quaternion_to_matrix

logger = logging.getLogger(__name__)

TAKE_RATE = 30.0

_MIN_FRAME_RATE = 5.0
_PARSE_ERRORS = (KinesphereError, ValueError, LookupError, StopIteration, ZeroDivisionError, RecursionError, OSError)


@dataclass(frozen=True, eq=False)
class Take:
    """One recording at `TAKE_RATE`, for a body with `REST_OFFSETS`; y is down and the floor is at 0.

    Attributes:
        name: The file's path within its directory or archive.
        rotations: (frames, joints, 3, 3) float32 global rotations relative to the T-pose: of `JOINTS` if the
            recording has fingers, and otherwise of `BODY_JOINTS`.
        root: (frames, 3) float32 pelvis positions.
    """

    name: str
    rotations: np.ndarray
    root: np.ndarray


@dataclass(frozen=True)
class _TextFile:
    """A file or an archive member that has not been read yet."""

    name: PurePosixPath
    byte_count: int
    read_bytes: Callable[[], bytes]

    def read_text(self) -> str:
        check_byte_count(self.name, self.byte_count, MAX_TABLE_BYTES)
        return self.read_bytes().decode("utf-8-sig", errors="replace")


def read_takes(paths: Iterable[Path], amc_rate: float = TAKE_RATE) -> list[Take]:
    """Return every BVH and AMC take of 1 s or longer in some directories and tar archives.

    Files are read one at a time. An invalid file is skipped with a warning, unless its path has no valid one.
    AMC does not record its frame rate, so `amc_rate` gives it: CMU's and HDM05's originals have 120 frames/s.
    """
    return [take for path in paths for take in _read_path(Path(path), amc_rate)]


def _read_path(path: Path, amc_rate: float) -> list[Take]:
    takes = []
    errors = []
    file_count = 0
    for source in [path, *sorted(path.rglob("[!.]*.tar*"))] if path.is_dir() else [path]:
        load_skeletons = cache(partial(_read_skeletons, source))
        try:
            for file in _iter_files(source, (".bvh", ".amc")):
                file_count += 1
                try:
                    capture = _parse_file(file, load_skeletons, amc_rate)
                    if len(capture.xyz) >= capture.frame_rate:
                        takes.append(_build_take(capture, str(file.name)))
                except _PARSE_ERRORS as error:
                    errors.append(f"Cannot read {file.name} in {source} ({error})")
        except (OSError, EOFError, tarfile.TarError) as error:
            errors.append(f"Cannot read {source} as a directory or tar archive ({error})")
    if errors and not takes:
        raise KinesphereError(f"{errors[0]}. No valid take is left in {path}.")
    if not file_count:
        raise KinesphereError(f"{path} holds no BVH or AMC file: expected a directory or tar archive of them.")
    for message in errors:
        logger.warning("%s. Skipped it.", message)
    return sorted(takes, key=lambda take: PurePosixPath(take.name))


def _iter_files(source: Path, suffixes: tuple[str, ...]) -> Iterator[_TextFile]:
    """Yield the files with one of `suffixes` in a directory or archive. Read each before requesting the next."""

    def is_selected(name: PurePosixPath) -> bool:
        return name.suffix.lower() in suffixes and not name.name.startswith(".")

    if source.is_dir():
        for path in sorted(source.rglob("*")):
            if is_selected(name := PurePosixPath(path.relative_to(source).as_posix())) and path.is_file():
                yield _TextFile(name, path.stat().st_size, path.read_bytes)
        return
    with tarfile.open(source) as archive:
        for member in archive:
            if is_selected(name := PurePosixPath(member.name)) and (stream := archive.extractfile(member)):
                yield _TextFile(name, member.size, stream.read)


def _read_skeletons(source: Path) -> dict[PurePosixPath, str]:
    return {file.name: file.read_text() for file in _iter_files(source, (".asf",))}


def _parse_file(file: _TextFile, load_skeletons: Callable[[], dict[PurePosixPath, str]], amc_rate: float) -> Capture:
    if file.name.suffix.lower() == ".bvh":
        return parse_bvh(file.read_text())
    skeletons = load_skeletons()
    return parse_amc(file.read_text(), skeletons[_select_skeleton(file.name, list(skeletons))], amc_rate)


def _select_skeleton(motion: PurePosixPath, skeletons: list[PurePosixPath]) -> PurePosixPath:
    """Return the ASF file whose name starts that of `motion`, as `HDM_bd.asf` does, or the only one beside it."""
    siblings = [skeleton for skeleton in skeletons if skeleton.parent == motion.parent]
    for group in (siblings, skeletons):
        matches = [skeleton for skeleton in group if f"{motion.stem}_".startswith(f"{skeleton.stem}_")]
        if matches:
            return max(matches, key=lambda skeleton: len(skeleton.stem))
        if len(siblings) == 1:
            return siblings[0]
    raise ValueError("expected an ASF skeleton whose name starts its name, or exactly one in its directory")


def _build_take(capture: Capture, name: str) -> Take:
    if not capture.frame_rate >= _MIN_FRAME_RATE:
        raise ValueError(f"expected at least {_MIN_FRAME_RATE:g} frames/s, got {capture.frame_rate:g}")
    frame_count = len(capture.xyz)
    step = capture.frame_rate / TAKE_RATE
    positions = np.arange(0, frame_count - 0.5, step)
    if abs(step - round(step)) < 0.01:
        rotations, root = retarget_capture(capture, positions.round().astype(int))
    else:
        rotations, root = retarget_capture(capture, np.arange(frame_count))
        rotations = quaternion_to_matrix(matrix_to_quaternion(interpolate_cubic(rotations, positions)))
        root = interpolate_cubic(root, positions)
    if not (np.isfinite(rotations).all() and np.isfinite(root).all()):
        raise ValueError("its joint positions are not finite")
    return Take(name, rotations, root)
