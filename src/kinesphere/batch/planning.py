"""Expands input directories and globs, and assigns each input its outputs."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from kinesphere.batch.outputs import STEM_PLACEHOLDER, ExportOptions, Output, expand_templates
from kinesphere.batch.task import TrackingTask
from kinesphere.errors import KinesphereError
from kinesphere.formats.files import get_first_person_path
from kinesphere.pipeline.options import PathLike, TrackOptions
from kinesphere.video.source import list_media_files
from kinesphere.video.still_images import IMAGE_SUFFIXES, get_natural_sort_key

_OVERLAY_SUFFIX = ".overlay"


def expand_inputs(inputs: Iterable[PathLike], options: TrackOptions) -> list[Path]:
    """Return the distinct clips. With `options.fps`, a directory of images is one clip."""
    paths = (path for name in inputs for path in _expand_input(str(name), options.fps is not None))
    return list({path.resolve(): path for path in paths}.values())


def plan_tasks(
    paths: Sequence[Path],
    templates: Sequence[PathLike],
    options: TrackOptions,
    export_options: ExportOptions,
) -> list[TrackingTask]:
    """Return a task for each input. With no `templates`, the outputs are an NPZ and an overlay.

    Raises:
        KinesphereError: If two outputs are the same file, or an output is an input.
    """
    export_options.check_character(templates)
    conflicts = {_normalize_path(path): f"the input {path}: choose another name" for path in paths}
    tasks = []
    for path, stem in _assign_stems(paths).items():
        is_image = path.suffix.lower() in IMAGE_SUFFIXES
        overlay_template = STEM_PLACEHOLDER + _OVERLAY_SUFFIX + (".jpg" if is_image else ".mp4")
        outputs = expand_templates(templates or [f"{STEM_PLACEHOLDER}.npz", overlay_template], stem, export_options)
        for output in outputs:
            key = _normalize_path(get_first_person_path(output.path, output.format))
            if key in conflicts:
                raise KinesphereError(f"Writing {output.path} for {path} would overwrite {conflicts[key]}.")
            conflicts[key] = f"the result for {path}: {_get_conflict_hint(output, is_image)}"
        tasks.append(TrackingTask(path, outputs, options))
    return tasks


def _get_conflict_hint(output: Output, is_image: bool) -> str:
    hint = "track them separately, or rename one" if output.is_derived else "put {stem} in the output name"
    return f"{hint}, or give fps for a directory of frames" if is_image else hint


def _assign_stems(paths: Sequence[Path]) -> dict[Path, str]:
    """Return each input's `{stem}`. Equal stems get the parent names and the extension that distinguish them."""
    stems = {path: path.resolve().name if path.is_dir() else path.stem for path in paths}
    paths_by_stem = defaultdict(list)
    for path, stem in stems.items():
        paths_by_stem[stem.casefold()].append(path)
    for group in paths_by_stem.values():
        if len(group) == 1:
            continue
        reversed_parents = [path.absolute().parent.resolve().parts[:0:-1] for path in group]
        directory_count = len(set(reversed_parents))
        depth = 0
        while len({parents[:depth] for parents in reversed_parents}) < directory_count:
            depth += 1
        for path, parents in zip(group, reversed_parents, strict=True):
            extension = [path.suffix[1:]] if directory_count < len(group) else []
            stems[path] = "_".join([*reversed(parents[:depth]), stems[path], *extension])
    return stems


def _normalize_path(path: Path) -> str:
    return str(path.resolve()).casefold()  # file names are case-insensitive on Windows and macOS


def _expand_input(name: str, is_frame_directory_a_clip: bool) -> list[Path]:
    if "://" in name:  # not quoted in the message, since it may contain credentials
        raise KinesphereError("One of the inputs is a URL, and a stream is tracked alone: give it as the only input.")
    path = Path(name)
    if not path.exists() and glob.escape(name) != name:
        return [clip for match in _match_glob(name) for clip in _expand_input(str(match), is_frame_directory_a_clip)]
    if not path.is_dir():
        return [path]
    files = _list_clips(path)
    has_only_images = all(file.suffix.lower() in IMAGE_SUFFIXES for file in files)
    return [path] if not files or (is_frame_directory_a_clip and has_only_images) else files


def _match_glob(pattern: str) -> list[Path]:
    """Return the matching videos and images, and the matching directories that contain any."""
    candidates = [Path(name) for name in glob.glob(pattern, recursive=True)]  # noqa: PTH207 (it may be absolute)
    clips = {file for directory in {path.parent for path in candidates} for file in _list_clips(directory)}
    matches = [path for path in candidates if path in clips or (path.is_dir() and _list_clips(path))]
    if not matches:
        raise KinesphereError(f"No video or photo matches {pattern}: check the path.")
    return sorted(matches, key=lambda path: (path.parent, get_natural_sort_key(path)))


def _list_clips(directory: Path) -> list[Path]:
    return [file for file in list_media_files(directory) if not file.stem.endswith(_OVERLAY_SUFFIX)]
