"""The training loop: any task, on a CPU or GPU, in one process or several under torchrun."""

import copy
import logging
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import distributed, nn

from kinesphere.concurrency import get_cpu_count
from kinesphere.errors import KinesphereError
from kinesphere.fileio.interrupts import StopEvent, catch_stop_signals
from kinesphere.training.export import export_model, load_weights
from kinesphere.training.history import ValidationRecord, write_history
from kinesphere.training.optimizer import compute_learning_rate, create_optimizers, share_learning_rate
from kinesphere.training.recipe import Recipe
from kinesphere.training.run_directory import (
    MODEL_DIRECTORY,
    name_components,
    read_export_record,
    resume_run,
    write_checkpoint,
)
from kinesphere.training.run_identity import compute_run_identity
from kinesphere.training.step import create_step_function
from kinesphere.training.tasks.task import Batch, Tensors, TrainingTask, batch_to_tensors

type ValidationCallback = Callable[[ValidationRecord], None]

_MAX_CHECKPOINT_INTERVAL_SECONDS = 600
_MAX_LOADER_WORKERS = 14

logger = logging.getLogger(__name__)


def train_network(
    task: TrainingTask, recipe: Recipe, run_directory: Path, on_validation: ValidationCallback | None = None
) -> Path:
    """Train into `run_directory`, resuming from its checkpoint if it has one, and return the model directory.

    Batches are seeded by the step, so a resumed run ends with the weights of an uninterrupted one.

    Raises:
        KinesphereError: The directory holds a different run, or one that has no step left to do.
        KeyboardInterrupt, SystemExit: A stop signal arrived. The completed steps are in the checkpoint.
    """
    with _join_process_group() as (rank, device):
        recipe = recipe.resolve_steps(task.samples // int(os.environ.get("WORLD_SIZE", 1)))
        trainer = _Trainer(task, recipe, run_directory, rank, device, on_validation)
        progress = trainer.progress
        if progress.is_finished(recipe) and read_export_record(run_directory).get("steps") == progress.step:
            raise KinesphereError(
                f"Nothing was trained: {run_directory} already finished at step {progress.step}. To continue it, "
                f"raise its limit (steps={recipe.steps}, minutes={recipe.minutes}, patience={recipe.patience})."
            )
        if progress.step:
            logger.info("Resuming %s from step %d.", run_directory, progress.step)
        with catch_stop_signals() as stop_event:
            try:
                trainer.run_steps(stop_event)
            finally:
                trainer.save_checkpoint()
        if rank == 0:
            write_history(progress.history, run_directory)
            export_model(task, trainer.best_network, recipe, progress.history, run_directory / MODEL_DIRECTORY)
        stop_event.raise_if_set()  # A signal during the last validation must still stop the caller.
    return run_directory / MODEL_DIRECTORY


class _Trainer:
    """One process's network, optimizers and progress."""

    def __init__(
        self,
        task: TrainingTask,
        recipe: Recipe,
        run_directory: Path,
        rank: int,
        device: torch.device,
        on_validation: ValidationCallback | None,
    ) -> None:
        self._task = task
        self._recipe = recipe
        self._run_directory = run_directory
        self._rank = rank
        self._device = device
        self._on_validation = on_validation
        self._identity = compute_run_identity(recipe, run_directory)

        if recipe.start_from:
            load_weights(task.network, recipe.start_from, task.reinitializable_prefixes)
        network = task.network.to(device).train()
        use_bfloat16 = (
            torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
        )
        optimizers = create_optimizers(network, recipe, torch.bfloat16 if use_bfloat16 else torch.float32)
        self.best_network = copy.deepcopy(network)
        self._components = name_components(network, self.best_network, optimizers)
        self.progress = resume_run(run_directory, self._components, self._identity)
        run_directory.mkdir(parents=True, exist_ok=True)
        self._can_save = False  # True while the state is unsaved and lies between two steps.
        self._checkpoint_seconds = self.progress.elapsed_seconds

        module = nn.parallel.DistributedDataParallel(network) if distributed.is_initialized() else network
        self._learning_rate = share_learning_rate(optimizers, device)
        self._step_function = create_step_function(task, module, optimizers, recipe.optimiser == "muon", use_bfloat16)

    def run_steps(self, stop_event: StopEvent) -> None:
        progress = self.progress
        start_time = time.monotonic() - progress.elapsed_seconds
        batches = iter_batches(self._task, self._recipe, progress.step, self._rank, self._device)
        self._validate_if_due()
        while not progress.is_finished(self._recipe):
            self._run_step(next(batches))
            progress.elapsed_seconds, stop_requested = _reduce_max(
                [time.monotonic() - start_time, stop_event.is_set()], self._device
            )
            if stop_requested:
                self.save_checkpoint()
                logger.info("Saved step %d in %s. Repeat the run to resume it.", progress.step, self._run_directory)
                stop_event.set()  # The signal may have reached another process only.
                stop_event.raise_if_set()
            self._validate_if_due()
            if progress.elapsed_seconds - self._checkpoint_seconds > _MAX_CHECKPOINT_INTERVAL_SECONDS:
                self.save_checkpoint()

    def save_checkpoint(self) -> None:
        """Save the completed steps. After a step that failed midway, the previous checkpoint is kept."""
        if self._can_save and self._rank == 0:
            write_checkpoint(self._run_directory, self._components, self.progress, self._identity)
        self._can_save = False
        self._checkpoint_seconds = self.progress.elapsed_seconds

    def _run_step(self, batch: Tensors) -> None:
        progress = self.progress
        self._can_save = False
        fraction = progress.compute_fraction(self._recipe)
        self._learning_rate.fill_(compute_learning_rate(self._recipe, progress.step, fraction))
        loss = self._step_function(batch).item()
        if not math.isfinite(loss):
            raise KinesphereError(
                f"Training diverged at step {progress.step}: lower learning_rate={self._recipe.learning_rate:g}, "
                "in a new output directory."
            )
        progress.pending_losses.append(loss)
        progress.step += 1
        self._can_save = True

    def _validate_if_due(self) -> None:
        progress = self.progress
        if not progress.is_validation_due(self._recipe):
            return
        (error,) = _reduce_max([_compute_validation_error(self._task, self._device)], self._device)
        record = ValidationRecord(
            progress.step, progress.elapsed_seconds, float(np.mean(progress.pending_losses)), error
        )
        progress.history.append(record)
        progress.pending_losses = []
        if progress.count_validations_since_best() == 0:
            self.best_network.load_state_dict(self._task.network.state_dict())
        self._can_save = True
        self.save_checkpoint()
        if self._rank == 0:
            write_history(progress.history, self._run_directory)
            if self._on_validation:
                self._on_validation(record)


@contextmanager
def _join_process_group() -> Iterator[tuple[int, torch.device]]:
    """Yield this process's rank and device."""
    has_cuda = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if has_cuda else torch.device("cpu")
    if "WORLD_SIZE" not in os.environ:
        yield 0, device
        return
    distributed.init_process_group("nccl" if has_cuda else "gloo", device_id=device if has_cuda else None)
    try:
        yield distributed.get_rank(), device
    finally:
        distributed.destroy_process_group()


def _reduce_max(values: list[float], device: torch.device) -> list[float]:
    """Return each value's maximum over all processes, so that they all stop at the same step."""
    if not distributed.is_initialized():
        return values
    tensor = torch.tensor(values, dtype=torch.float64, device=device)
    distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
    return tensor.tolist()


@dataclass(frozen=True)
class _BatchesByStep(torch.utils.data.Dataset):
    sample_batch: Callable[[np.random.Generator, int], Batch]
    recipe: Recipe
    rank: int

    def __getitem__(self, step: int) -> Batch:
        return self.sample_batch(np.random.default_rng([self.recipe.seed, self.rank, step]), self.recipe.batch)


def iter_batches(
    task: TrainingTask, recipe: Recipe, first_step: int, rank: int, device: torch.device
) -> Iterator[Tensors]:
    """Yield each step's batch. Worker processes feed a GPU; on a CPU they would compete with the network."""
    worker_count = 0
    if device.type == "cuda":
        worker_count = min(get_cpu_count() // torch.cuda.device_count(), _MAX_LOADER_WORKERS)
    loader = torch.utils.data.DataLoader(
        _BatchesByStep(task.sample, recipe, rank),
        batch_size=None,
        sampler=range(first_step, recipe.steps),
        num_workers=worker_count,
        pin_memory=worker_count > 0,
        worker_init_fn=_limit_worker_threads,
    )
    for batch in loader:
        yield batch_to_tensors(batch, device)


def _limit_worker_threads(worker_id: int) -> None:
    cv2.setNumThreads(1)


@torch.no_grad()
def _compute_validation_error(task: TrainingTask, device: torch.device) -> float:
    task.network.eval()
    batches = (batch_to_tensors(batch, device) for batch in task.validation)
    errors = [task.error(task.network(batch["input"]), batch).item() for batch in batches]
    task.network.train()
    return float(np.mean(errors))
