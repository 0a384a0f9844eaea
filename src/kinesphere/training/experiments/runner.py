"""What the two papers' experiments share: runs on a budget, cached scores, tables and plots."""

import ast
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write
from kinesphere.fileio.hashing import compute_sha256
from kinesphere.models.inference import BatchRunner
from kinesphere.models.spec import Model, read_model
from kinesphere.training.evaluation.evaluate import get_runner_factory
from kinesphere.training.evaluation.metrics_table import MetricsTable, Scores, format_table
from kinesphere.training.history import read_history, save_figure
from kinesphere.training.recipe import RECIPES, Recipe
from kinesphere.training.run import run_recipe
from kinesphere.training.run_directory import read_export_record
from kinesphere.training.run_identity import check_run_identity, compute_data_fingerprint

_RECIPE_FILE = "recipe.json"
_OUTPUT_FILES = (
    *("tables.md", "tables.json", "scores"),
    *("networks.png", "network-curves.png", "variants.png", "variant-curves.png", "maps.png"),
)
_TRAINING_SAMPLES_PER_VALIDATION_SAMPLE = 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExperimentRunner:
    """The data, output directory and budget of a paper's experiments. Finished runs and scores are reused.

    Attributes:
        batch_size: Replaces the paper's.
        max_scored_frames: The maximum number of frames evaluated in each split.
        validation_count: The number of validations in a run on a budget. They select its weights.
    """

    dataset_directory: Path
    output_directory: Path
    batch_size: int | None = None
    max_scored_frames: int = 20_000
    validation_count: int = 10

    def __post_init__(self) -> None:
        if min(self.max_scored_frames, self.validation_count) < 1:
            raise KinesphereError(
                f"Invalid max_scored_frames={self.max_scored_frames} or validation_count={self.validation_count}: "
                "expected at least 1."
            )
        has_runs = any(self.output_directory.glob(f"**/{_RECIPE_FILE}"))
        for path in (self.output_directory / name for name in _OUTPUT_FILES):
            if path.exists() and not has_runs:
                raise KinesphereError(
                    f"{path} is not from these experiments, which would replace it: use another output directory."
                )

    @cached_property
    def data_fingerprint(self) -> str:
        return compute_data_fingerprint([self.dataset_directory], self.output_directory)

    def create_recipe(self, name: str, sample_count: int | None = None, **settings: Any) -> Recipe:
        """Return the paper's recipe, limited to `sample_count` training samples if that is given."""
        batch_size = self.batch_size or RECIPES[name].batch
        recipe = replace(RECIPES[name], data=(self.dataset_directory,), batch=batch_size, **settings)
        if sample_count is None:
            return recipe
        if sample_count < batch_size:
            raise KinesphereError(f"A budget of {sample_count} samples is less than one batch of {batch_size}.")
        steps = sample_count // batch_size
        validation_size = sample_count // (_TRAINING_SAMPLES_PER_VALIDATION_SAMPLE * self.validation_count)
        return replace(
            recipe,
            steps=steps,
            validate_every=-(-steps // self.validation_count),
            validation_batches=max(1, min(self.max_scored_frames, validation_size) // batch_size),
        )

    def train_model(self, run_name: str, recipe: Recipe) -> Model:
        """Train `recipe` unless the run is finished. Its budget and data must be those that it started with."""
        run_directory = self.output_directory / run_name
        recipe_path = run_directory / _RECIPE_FILE
        settings = recipe.to_dict() | {"data": self.data_fingerprint}
        if recipe_path.exists():
            check_run_identity(_read_settings(recipe_path), settings, run_directory)
        elif any(run_directory.glob("[!.]*")):
            raise KinesphereError(f"{run_directory} is not from these experiments: use another output directory.")
        else:
            _write_json(recipe_path, {"value": settings})
        if not read_export_record(run_directory):
            run_recipe(recipe, run_directory, lambda record: logger.info("%s: %s", run_name, record))
        return read_model(run_directory)

    def create_batch_runner(self, model: Model) -> BatchRunner:
        """Load `model` for evaluation, on the GPU if there is one."""
        return get_runner_factory("cuda" if torch.cuda.is_available() else None)(model)

    def load_cached_scores(self, name: str, models: list[Model], compute_scores: Callable[[], Scores]) -> Scores:
        """Return the result of `compute_scores`, which is called once for the same data and weights."""
        path = self.output_directory / "scores" / f"{name}.json"
        key = [self.data_fingerprint, self.max_scored_frames, *(compute_sha256(model.graph) for model in models)]
        if path.exists() and (stored := json.loads(path.read_bytes()))["key"] == key:
            return Scores(stored["tables"], stored["milliseconds"])
        scores = compute_scores()
        _write_json(path, {"key": key, "tables": scores.tables, "milliseconds": scores.milliseconds})
        return scores

    def write_tables(self, tables: dict[str, MetricsTable]) -> None:
        _write_json(self.output_directory / "tables.json", tables)
        with atomic_write(self.output_directory / "tables.md") as temporary_path:
            temporary_path.write_text(format_tables(tables), encoding="utf-8")

    def plot_histories(self, run_names: list[str], path: Path) -> None:
        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.add_subplot(xlabel="step", ylabel="validation error (mm)")
        for run_name in run_names:
            history = read_history(self.output_directory / run_name)
            steps = [record.step for record in history]
            axes.plot(steps, [1e3 * record.error for record in history], ".-", label=run_name)
        axes.legend()
        save_figure(figure, path)


def format_tables(tables: dict[str, MetricsTable]) -> str:
    return "\n".join(f"## {title}\n\n{format_table(table)}\n" for title, table in tables.items())


def get_training_cost(model: Model) -> dict[str, float]:
    training = model.info.training
    return {"samples": training["steps"] * training["batch"], "minutes": training["minutes"]}


def plot_bars(table: MetricsTable, columns: list[str], path: Path) -> None:
    """Plot a panel for each column, with a bar for each row that has it."""
    figure = Figure(figsize=(2.5 + 2.8 * len(columns), 1 + 0.35 * len(table)), layout="constrained")
    for axes, column in zip(figure.subplots(1, len(columns), sharey=True, squeeze=False)[0], columns, strict=True):
        axes.barh(list(table), [row.get(column, np.nan) for row in table.values()])
        axes.set(xlabel=column, ylim=(len(table) - 0.5, -0.5))
    save_figure(figure, path)


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())["value"]
        if isinstance(stored, dict):
            return stored
        # Release 0.1.0 stored the recipe's repr, without its data.
        keywords = (node for node in ast.walk(ast.parse(stored)) if isinstance(node, ast.keyword))
        return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords if keyword.arg != "data"}
    except (ValueError, KeyError, TypeError, SyntaxError) as error:
        raise KinesphereError(f"{path} is corrupt or not from these experiments: use another directory.") from error


def _write_json(path: Path, value: Any) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(json.dumps(value, indent=1), encoding="utf-8")
