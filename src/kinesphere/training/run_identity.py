"""What identifies a training run: its recipe, its data and its initial weights."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kinesphere.datasets.folder import CLIP_CONTENT_FILES, DATASET_FILE, read_clips
from kinesphere.errors import KinesphereError
from kinesphere.fileio.hashing import compute_sha256
from kinesphere.models.spec import find_model_directory, read_model
from kinesphere.training.recipe import DURATION_KEYS, Recipe

type RunIdentity = dict[str, Any]

_HASH_KEYS = ("data", "start_from")


def compute_run_identity(recipe: Recipe, run_directory: Path) -> RunIdentity:
    """Return everything that must be unchanged for a run to resume."""
    identity = {key: value for key, value in recipe.to_dict().items() if key not in DURATION_KEYS}
    identity["data"] = compute_data_fingerprint(recipe.data, run_directory)
    identity["start_from"] = None
    if recipe.start_from is not None:
        identity["start_from"] = compute_sha256(read_model(find_model_directory(recipe.start_from)).graph)
    return identity


def check_run_identity(stored: RunIdentity, current: RunIdentity, run_directory: Path) -> None:
    """Raise if a key of `stored` has another value in `current`."""
    differences = [
        f"{key} has other content" if key in _HASH_KEYS else f"{key}={value!r}, not {current.get(key)!r}"
        for key, value in stored.items()
        if current.get(key) != value
    ]
    if differences:
        raise KinesphereError(
            f"{run_directory} holds a different run ({'; '.join(differences)}). Repeat its settings and data to "
            "resume it, or use a new output directory, with start_from to continue from its model."
        )


def compute_data_fingerprint(data_paths: Iterable[Path], run_directory: Path) -> str:
    """Return a hash of the training files' content, which does not change when the data is moved or cached."""
    digest = hashlib.sha256()
    for data_path in data_paths:
        for path in _list_data_files(data_path.resolve(), run_directory.resolve()):
            digest.update(compute_sha256(path).encode())
    return digest.hexdigest()


def _list_data_files(data_path: Path, run_directory: Path) -> list[Path]:
    if data_path.is_file():
        return [data_path]
    if (data_path / DATASET_FILE).is_file():
        paths = [clip.folder / name for clip in read_clips(data_path) for name in CLIP_CONTENT_FILES]
    else:
        paths = sorted(data_path.glob("**/[!.]*", recurse_symlinks=True))
        paths = [path for path in paths if not path.is_relative_to(run_directory)]
    return [path for path in paths if path.is_file()]
