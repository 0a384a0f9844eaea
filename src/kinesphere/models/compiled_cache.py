"""The cache of compiled graphs. Loading one takes a fifth of the time of compiling it."""

import hashlib
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write
from kinesphere.fileio.hashing import compute_sha256
from kinesphere.models.openvino_backend import CompileOptions, compile_graph, describe_compiler


def load_compiled_graph(graph_path: Path, options: CompileOptions) -> dict[str, np.ndarray]:
    """Return `compile_graph(graph_path, options)`, cached. A corrupt entry or an unwritable cache is a miss."""
    key = repr((compute_sha256(graph_path), options, describe_compiler()))
    cache_path = user_cache_path("kinesphere") / "compiled" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    with (
        suppress(OSError, zipfile.BadZipFile, EOFError, KeyError, ValueError, NotImplementedError),
        cache_path.open("rb") as input_file,
        np.lib.npyio.NpzFile(input_file) as stored,  # verifies each array's CRC
    ):
        return {name: stored[name] for name in ("blob", "head_weights", "head_bias")}
    arrays = compile_graph(graph_path, options)
    with suppress(KinesphereError), atomic_write(cache_path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
    return arrays
