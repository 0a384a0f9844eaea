"""The files of a training run: its checkpoint, history and exported model."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write
from kinesphere.models.spec import read_model
from kinesphere.training.history import HISTORY_COLUMNS, HISTORY_FILE, HISTORY_PLOT_FILE, ValidationRecord
from kinesphere.training.recipe import Recipe
from kinesphere.training.run_identity import RunIdentity, check_run_identity

CHECKPOINT_FILE = "checkpoint.pt"
MODEL_DIRECTORY = "model"

type Components = Mapping[str, nn.Module | torch.optim.Optimizer]

logger = logging.getLogger(__name__)


@dataclass
class TrainingProgress:
    """How far a run has come. `pending_losses` are those of the steps since the last validation."""

    step: int = 0
    elapsed_seconds: float = 0.0
    history: list[ValidationRecord] = field(default_factory=list)
    pending_losses: list[float] = field(default_factory=list)

    def compute_fraction(self, recipe: Recipe) -> float:
        """Return the completed fraction of `recipe.steps` or `recipe.minutes`, whichever is larger."""
        return max(self.step / recipe.steps, self.elapsed_seconds / 60 / (recipe.minutes or np.inf))

    def count_validations_since_best(self) -> int:
        errors = np.nan_to_num([record.error for record in reversed(self.history)], nan=np.inf)
        return int(errors.argmin()) if self.history else 0

    def is_finished(self, recipe: Recipe) -> bool:
        return self.compute_fraction(recipe) >= 1 or self.count_validations_since_best() >= recipe.patience

    def is_validation_due(self, recipe: Recipe) -> bool:
        return bool(self.pending_losses) and (self.step % recipe.validate_every == 0 or self.is_finished(recipe))

    def to_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "seconds": self.elapsed_seconds,
            "points": [record.to_dict() for record in self.history],
            "losses": self.pending_losses,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> TrainingProgress:
        history = [ValidationRecord.from_dict(record) for record in stored["points"]]
        return cls(stored["step"], stored["seconds"], history, stored.get("losses", []))


def name_components(network: nn.Module, best_network: nn.Module, optimizers: list[torch.optim.Optimizer]) -> Components:
    """Return the stateful objects of a run by their keys in the checkpoint."""
    numbered = {f"optimiser{index}": optimizer for index, optimizer in enumerate(optimizers)}
    return {"network": network, "best": best_network, **numbered}


def write_checkpoint(
    run_directory: Path, components: Components, progress: TrainingProgress, identity: RunIdentity
) -> None:
    checkpoint = {name: component.state_dict() for name, component in components.items()}
    checkpoint |= {"identity": identity, "progress": progress.to_dict()}
    with atomic_write(run_directory / CHECKPOINT_FILE) as temporary_path, temporary_path.open("wb") as file:
        torch.save(checkpoint, file)


def resume_run(run_directory: Path, components: Components, identity: RunIdentity) -> TrainingProgress:
    """Load the directory's checkpoint into `components`, or start a new run if there is none.

    Raises:
        KinesphereError: The directory holds a different run, or a file that this run would wrongly replace.
    """
    path = run_directory / CHECKPOINT_FILE
    if foreign_paths := _find_foreign_outputs(run_directory):
        raise KinesphereError(
            f"{foreign_paths[0]} does not belong to a checkpoint in {run_directory}, and training would replace it: "
            "move it, or use another output directory."
        )
    if not path.exists():
        return TrainingProgress()
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        progress = TrainingProgress.from_dict(checkpoint["progress"])
        stored_identity = checkpoint.get("identity") or _recover_identity(checkpoint, run_directory, identity)
    except Exception as error:  # PyTorch raises arbitrary exception types for a corrupt file.
        raise KinesphereError(
            f"{path} is corrupt or not a kinesphere checkpoint: use another output directory."
        ) from error
    check_run_identity(stored_identity, identity, run_directory)
    try:
        for name, component in components.items():
            component.load_state_dict(checkpoint[name])
    except (RuntimeError, ValueError, KeyError) as error:
        raise KinesphereError(f"{path} holds a different architecture: use another output directory.") from error
    if "identity" not in checkpoint:
        logger.warning("%s does not record its data or learning rate, so they cannot be verified.", path)
    return progress


def read_export_record(run_directory: Path) -> dict[str, Any]:
    """Return the `training` entry of the run's exported model, which is empty if there is no complete model."""
    try:
        return read_model(run_directory / MODEL_DIRECTORY).info.training
    except KinesphereError:
        return {}


def _recover_identity(checkpoint: dict[str, Any], run_directory: Path, current: RunIdentity) -> RunIdentity:
    """Return the part of the identity that a run directory of release 0.1.0 records."""
    identity = {"name": checkpoint["recipe"], "batch": read_export_record(run_directory).get("batch", current["batch"])}
    if settings := checkpoint["settings"]:
        variance, location_variance = settings["variances"]
        identity |= {"scale": settings["scale"], "leave_out": settings["leave_out"], "variance": variance}
        if location_variance != (current["location_variance"] or variance):
            identity["location_variance"] = location_variance
    return identity


def _find_foreign_outputs(run_directory: Path) -> list[Path]:
    """Return the files with the name of an output that this run did not write. Its first file is the checkpoint."""
    history_path = run_directory / HISTORY_FILE
    history_paths = [history_path, run_directory / HISTORY_PLOT_FILE]
    model_directory = run_directory / MODEL_DIRECTORY
    model_paths = [model_directory / "model.json", model_directory / "model.onnx"]
    candidates = [model_directory] if model_directory.is_file() else []
    has_checkpoint = (run_directory / CHECKPOINT_FILE).exists()
    header = ",".join(HISTORY_COLUMNS).encode()
    if not (has_checkpoint and history_path.is_file() and history_path.read_bytes().startswith(header)):
        candidates += history_paths
    if not has_checkpoint or (model_paths[0].exists() and "recipe" not in read_export_record(run_directory)):
        candidates += model_paths
    return [path for path in candidates if path.exists()]
