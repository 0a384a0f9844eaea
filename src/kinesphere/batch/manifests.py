"""Records what each output of a batch run was made from, so that a later run can skip it."""

import json
from pathlib import Path
from typing import Any

from kinesphere.batch.cache_keys import compute_result_key
from kinesphere.batch.outputs import Output
from kinesphere.batch.state_directory import STATE_DIRECTORY_NAME
from kinesphere.batch.summary_statistics import compute_statistics
from kinesphere.fileio.atomic import atomic_write
from kinesphere.fileio.hashing import compute_sha256
from kinesphere.formats.files import EXPORTERS
from kinesphere.motion.motion import Motion
from kinesphere.pipeline.job import TrackingJob


class ManifestStore:
    """The manifests of one job's outputs, each in a hidden directory beside its output."""

    def __init__(self, job: TrackingJob) -> None:
        self._result_key = compute_result_key(job)

    def write(self, output: Output, files: list[Path], motion: Motion) -> None:
        """Record that `motion` was written to `output` as `files`."""
        manifest = self._build_manifest(output, files) | {"statistics": compute_statistics(motion)}
        with atomic_write(_get_manifest_path(output.path)) as temporary_path:
            temporary_path.write_text(json.dumps(manifest), encoding="utf-8")

    def is_current(self, output: Output) -> bool:
        """Return whether `output` was made by this job, and its files are unchanged."""
        try:
            manifest = json.loads(_get_manifest_path(output.path).read_bytes())
            del manifest["statistics"]
            return manifest == self._build_manifest(output, [output.path.with_name(name) for name in manifest["files"]])
        except OSError, ValueError, KeyError, TypeError:
            return False

    def read_statistics(self, output: Output) -> dict[str, float]:
        """Return `compute_statistics` of the result in `output`, which must be current."""
        return json.loads(_get_manifest_path(output.path).read_bytes())["statistics"]

    def _build_manifest(self, output: Output, files: list[Path]) -> dict[str, Any]:
        signatures = {file.name: _get_file_signature(file) for file in files}
        if EXPORTERS[output.format].is_editable:  # the files must exist, and a user's annotations keep them current
            signatures = {name: [] for name in signatures}
        return {
            "cache_key": self._result_key,
            "format": output.format,
            "in_place": output.options.in_place and not output.is_npz,
            "character": output.character and compute_sha256(output.character),
            "files": signatures,
        }


def _get_manifest_path(output_path: Path) -> Path:
    return output_path.parent / STATE_DIRECTORY_NAME / f"{output_path.name}.json"


def _get_file_signature(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
