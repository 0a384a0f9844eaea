"""The keys that decide whether stored observations or outputs are valid for a job."""

import os
from importlib.metadata import version
from typing import Any

from kinesphere.fileio.hashing import compute_json_sha256, compute_sha256
from kinesphere.lenses.storage import lens_to_dict
from kinesphere.pipeline.job import TrackingJob

_OBSERVATION_OPTIONS = ("worn", "camera", "fps", "hands", "face", "start")  # the lens itself covers its options


def compute_observations_key(job: TrackingJob) -> str:
    """Hash what determines the first stage. A checkpoint records `end` itself, and edits come after it."""
    options = job.options.to_json()
    return compute_json_sha256(_describe_job(job) | {"options": {name: options[name] for name in _OBSERVATION_OPTIONS}})


def compute_result_key(job: TrackingJob) -> str:
    """Hash what determines the job's `Motion`."""
    world_axes = None if job.world_axes is None else job.world_axes.tolist()
    return compute_json_sha256(_describe_job(job) | {"options": job.options.to_json(), "world_axes": world_axes})


def _describe_job(job: TrackingJob) -> dict[str, Any]:
    return {
        "version": version("kinesphere"),
        "fingerprint": job.source.fingerprint,
        "lens": lens_to_dict(job.lens),
        "models": job.model_hashes,
        "model_specs": {
            role: compute_sha256(model.graph.with_name("model.json")) for role, model in job.models.items()
        },
        "float32": bool(os.environ.get("KINESPHERE_FLOAT32")),
    }
