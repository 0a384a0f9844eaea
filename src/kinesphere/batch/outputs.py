"""Output files: their names, their checks before a run, and their writing."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kinesphere.concurrency import limit_library_threads
from kinesphere.errors import KinesphereError
from kinesphere.formats.files import CHARACTER_FORMAT, check_output, get_format, save
from kinesphere.formats.retargeting.character import load_character
from kinesphere.motion.motion import Motion
from kinesphere.pipeline.options import PathLike
from kinesphere.video.source import Source

logger = logging.getLogger(__name__)

STEM_PLACEHOLDER = "{stem}"


@dataclass(frozen=True)
class ExportOptions:
    """The options that apply to every output of a run.

    Attributes:
        in_place: Whether exports drop the travel over the ground.
        overwrite: Whether a derived name may replace a file that kinesphere did not write.
        character: The GLB or VRM humanoid that GLB outputs animate.
    """

    in_place: bool = False
    overwrite: bool = False
    character: PathLike | None = None

    def check_character(self, templates: Iterable[PathLike]) -> None:
        """Raise `KinesphereError` if `character` cannot be animated, or if none of the output `templates` uses it."""
        if self.character is None:
            return
        if CHARACTER_FORMAT not in map(get_format, templates):
            raise KinesphereError(f"character={self.character} requires a {CHARACTER_FORMAT} output: add one.")
        load_character(Path(self.character))


@dataclass(frozen=True)
class Output:
    """One requested output.

    Attributes:
        format: The extension that selects the exporter, from the template and never from the input's name.
        is_derived: Whether the name was built from a default or `{stem}`, as opposed to typed by the user.
    """

    path: Path
    format: str
    is_derived: bool
    options: ExportOptions

    @property
    def is_npz(self) -> bool:
        return self.format == ".npz"

    @property
    def character(self) -> Path | None:
        """The character that this output animates."""
        character = self.options.character
        return Path(character) if character is not None and self.format == CHARACTER_FORMAT else None

    def check(self, inputs: Iterable[PathLike] = ()) -> None:
        """Raise `KinesphereError` if this output is not writable, or would replace a file that must be kept."""
        inputs = [*inputs, self.character] if self.character else inputs
        check_output(
            self.path, inputs, format=self.format, is_derived=self.is_derived, overwrite=self.options.overwrite
        )

    def write(self, motion: Motion, source: Source | PathLike | None = None) -> list[Path]:
        """Save `motion`, and return the files written."""
        self.check()  # a file may have appeared during tracking
        with limit_library_threads():
            return save(
                motion,
                self.path,
                source,
                in_place=self.options.in_place,
                character=self.character,
                format=self.format,
                overwrite=self.options.overwrite,
            )


@dataclass(frozen=True, eq=False)
class SavedMotion:
    """A result and its files.

    Attributes:
        files: The files written for each output path: one for each person in a single-person format.
    """

    motion: Motion
    files: dict[Path, list[Path]]


def expand_templates(templates: Iterable[PathLike], stem: str, options: ExportOptions) -> list[Output]:
    """Return an output for each distinct template, with `{stem}` replaced. NPZ files come first."""
    outputs = [
        Output(
            path=Path(template.replace(STEM_PLACEHOLDER, stem)),
            format=get_format(template),
            is_derived=STEM_PLACEHOLDER in template,
            options=options,
        )
        for template in dict.fromkeys(os.fspath(template) for template in templates)
    ]
    return sorted(outputs, key=lambda output: not output.is_npz)


def write_outputs(
    motion: Motion,
    outputs: Sequence[Output],
    source: Source | PathLike | None = None,
    on_written: Callable[[Output, list[Path], Motion], None] | None = None,
) -> SavedMotion:
    """Write every output that can be written, and then raise the first error if there was one."""
    files = {}
    errors = []
    for output in outputs:
        try:
            files[output.path] = output.write(motion, source)
            if on_written:
                on_written(output, files[output.path], motion)
        except Exception as error:
            errors.append(error)
    if not errors:
        return SavedMotion(motion, files)
    for later_error in errors[1:]:
        logger.error("%s", later_error if isinstance(later_error, KinesphereError) else repr(later_error))
    if files:
        logger.info("%s", describe_files(files))
    raise errors[0]


def describe_files(files: dict[Path, list[Path]]) -> str:
    """Return one line that lists the files of each output."""
    names = [_abbreviate_paths(paths) for paths in files.values() if paths]
    empty_outputs = [str(output_path) for output_path, paths in files.items() if not paths]
    sentences = [f"Wrote {', '.join(names)}"] if names else []
    if empty_outputs:
        sentences.append(f"Nobody to write to {', '.join(empty_outputs)}")
    return ". ".join(sentences)


def _abbreviate_paths(paths: list[Path], max_count: int = 3) -> str:
    if len(paths) > max_count:
        return f"{paths[0]} and {len(paths) - 1} more, up to {paths[-1].name}"
    return ", ".join(map(str, paths))
