"""Saving and loading motion, in the format that a file's extension names."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write, create_temporary_sibling
from kinesphere.formats.angles_file import write_angles
from kinesphere.formats.bvh_file import write_bvh
from kinesphere.formats.c3d_file import write_c3d
from kinesphere.formats.csv_file import write_csv
from kinesphere.formats.glb_file import write_glb
from kinesphere.formats.npz_file import read_npz, write_npz
from kinesphere.formats.pose_file import write_pose
from kinesphere.formats.trc_file import write_static_trc, write_trc
from kinesphere.formats.viewer.writer import write_viewer
from kinesphere.motion.motion import Motion
from kinesphere.motion.world import WorldPose, stand_up
from kinesphere.video.source import Source, open_source
from kinesphere.video.still_images import IMAGE_SUFFIXES
from kinesphere.visualization.overlay import write_overlay_jpeg, write_overlay_png, write_overlay_video

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Exporter:
    """A format has one of these writers, by what it is made from.

    Attributes:
        write: From the motion, in the camera frame.
        write_all: From everyone in the world frame.
        write_one: From one person in the world frame, so each gets a file.
        show: From everyone in the world frame, and the clip's pictures if there are any.
        draw: Over the clip's pictures.
    """

    write: Callable[[Motion, Path], None] | None = None
    write_all: Callable[[Motion, list[WorldPose], Path], None] | None = None
    write_one: Callable[[Motion, WorldPose, Path], None] | None = None
    show: Callable[[Motion, list[WorldPose], Source | None, Path], None] | None = None
    draw: Callable[[Motion, Source, Path], None] | None = None


EXPORTERS = {
    ".npz": Exporter(write=write_npz),
    ".csv": Exporter(write=write_csv),
    ".angles.csv": Exporter(write=write_angles),
    ".bvh": Exporter(write_one=write_bvh),
    ".cm.bvh": Exporter(write_one=partial(write_bvh, units_per_metre=100)),
    ".glb": Exporter(write_all=write_glb),
    ".trc": Exporter(write_one=write_trc),
    ".static.trc": Exporter(write_one=write_static_trc),
    ".c3d": Exporter(write_one=write_c3d),
    ".pose": Exporter(write=write_pose),
    ".html": Exporter(show=write_viewer),
    ".mp4": Exporter(draw=write_overlay_video),
    ".jpg": Exporter(draw=write_overlay_jpeg),
    ".jpeg": Exporter(draw=write_overlay_jpeg),
    ".png": Exporter(draw=write_overlay_png),
}


def save(
    motion: Motion, path: PathLike, source: Source | PathLike | None = None, *, in_place: bool = False
) -> list[Path]:
    """Writes `motion` to `path`, whole or not at all.

    Args:
        motion: What `track` or `load` gave.
        path: Its extension picks the format. In a format for one person it holds the first, and the others
            go beside it, as in `walk.person1.bvh`.
        source: The clip that was tracked, which an overlay needs and the viewer shows.
        in_place: Drops the travel over the ground, in the formats that have a ground.

    Returns:
        The files written. There are none if the format is for one person and nobody was found.
    """
    path = Path(path)
    kind = EXPORTERS[_extension(path)]
    check_output(path, [] if source is None else [source.path if isinstance(source, Source) else source])
    if kind.write_one:
        paths = [_for_person(path, person.id) if k else path for k, person in enumerate(motion.people)]
        for own in paths[1:]:
            check_output(own)
        for figure, own in zip(stand_up(motion, in_place), paths, strict=True):
            with atomic_write(own) as scratch:
                kind.write_one(motion, figure, scratch)
        return paths
    with atomic_write(path) as scratch:
        if kind.write:
            kind.write(motion, scratch)
        elif kind.write_all:
            kind.write_all(motion, stand_up(motion, in_place), scratch)
        elif kind.show:
            clip = None if source is None else _tracked_clip(motion, path, source)
            kind.show(motion, stand_up(motion, in_place), clip, scratch)
        elif kind.draw:
            kind.draw(motion, _tracked_clip(motion, path, source), scratch)
    return [path]


def load(path: PathLike) -> Motion:
    """Reads an NPZ file that `save` wrote."""
    path = Path(path)
    if path.suffix.lower() != ".npz":
        raise KinesphereError(f"Motion cannot be loaded from {path}: give a .npz file that kinesphere wrote.")
    return read_npz(path)


def needs_source(path: PathLike) -> bool:
    """Whether the format of `path` cannot be written without the clip's pictures."""
    return EXPORTERS[_extension(Path(path))].draw is not None


def get_first_person_path(path: Path) -> Path:
    """The path for which `save` might write `path` as a further person's file, or else `path` itself."""
    extension = _extension(path)
    stem = re.sub(r"\.person\d+$", "", path.name[: -len(extension)])
    return path.with_name(stem + path.name[-len(extension) :]) if EXPORTERS[extension].write_one else path


def _for_person(path: Path, number: int) -> Path:
    length = len(_extension(path))
    return path.with_name(f"{path.name[:-length]}.person{number}{path.name[-length:]}")


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raises now what would stop `save` later, and makes the missing folders.

    `inputs` are files, or folders of frames, that must not be overwritten.
    """
    path = Path(path)
    _extension(path)
    with create_temporary_sibling(path):
        try:
            mode = path.stat().st_mode  # `exists` would hide that a name is too long
        except FileNotFoundError:
            return
        if not stat.S_ISREG(mode):
            raise KinesphereError(f"{path} is a folder or a device: give the name of a file to write.")
        for given in map(Path, inputs):
            if _overwrites(path, given):
                raise KinesphereError(f"Writing {path} would overwrite the input {given}: choose another name.")
        if not os.access(path, os.W_OK):
            raise KinesphereError(f"{path} is read-only: choose another name, or allow writing to it.")


def _overwrites(path: Path, given: Path) -> bool:
    if given.is_dir():
        return path.suffix.lower() in IMAGE_SUFFIXES and path.resolve().parent.samefile(given)
    return given.exists() and path.samefile(given)


def _extension(path: Path) -> str:
    """The longest key of `EXPORTERS` that ends the name."""
    fitting = [extension for extension in EXPORTERS if path.name.lower().endswith(extension)]
    if not fitting:
        raise KinesphereError(f"{path} names no format: end it with one of {', '.join(EXPORTERS)}.")
    return max(fitting, key=len)


def _tracked_clip(motion: Motion, path: Path, source: Source | PathLike | None) -> Source:
    tracked = motion.source or "the clip that was tracked"
    if source is None:
        raise KinesphereError(f"{path} is an overlay, which needs the pictures: give {tracked} as the source.")
    clip = source if isinstance(source, Source) else open_source(source, motion.options.get("fps"))
    if clip.size != motion.lens.size or (motion.fingerprint and motion.fingerprint != clip.fingerprint):
        raise KinesphereError(f"{clip.path} is not what this motion was tracked in: give {tracked}, unchanged.")
    return clip
