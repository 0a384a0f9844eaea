"""Miura & Sako's experiments: four networks, then variances and scales fine-tuned from HRNet-W24."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kinesphere.datasets.selection import Selection, limit_frames
from kinesphere.models.spec import SHIPPED_DIRECTORY, Model, read_model
from kinesphere.motion.body_frame import normalize_pose
from kinesphere.networks.registry import compute_network_cost
from kinesphere.training.evaluation.egocentric import (
    BODY_FRAME_TITLE,
    compute_body_frame_metrics,
    load_ground_truth,
    score_egocentric_frames,
)
from kinesphere.training.evaluation.map_plots import plot_maps
from kinesphere.training.evaluation.metrics_table import OVERALL_ROW, MetricsTable, aggregate_by_action
from kinesphere.training.experiments.miura_sako_claims import check_scale_claim, check_variance_claims
from kinesphere.training.experiments.runner import ExperimentRunner, get_training_cost, plot_bars
from kinesphere.training.recipe import MAP_NETWORKS
from kinesphere.training.tasks.location_maps import select_map_frames

_BASE_NETWORK = "hrnet-w24"
_BASE_EPOCHS = 50
_TUNING_EPOCHS = 30
_VARIANTS: dict[str, dict[str, Any]] = {
    "variance-1": {},
    "variance-4": {"variance": 4.0},
    "variance-8": {"variance": 8.0},
    "variance-1-and-4": {"location_variance": 4.0},
    "scale-2x": {"scale": 2},
    "scale-4x": {"scale": 4},
}
_SPLITS = ("validation", "test")


def reproduce_miura_sako(
    runner: ExperimentRunner,
    sample_count: int | None = None,
    *,
    base_sample_count: int | None = None,
    tuning_sample_count: int | None = None,
    leave_out: Sequence[str] = (),
) -> dict[str, MetricsTable]:
    """Train and evaluate the networks, write the tables and plots, and return the tables by title.

    Args:
        sample_count: Training samples for each of the four networks. Defaults to the paper's 50 epochs.
        base_sample_count: Further samples for HRNet-W24 alone, before it is fine-tuned.
        tuning_sample_count: Samples for each variant. Defaults to 3/5 of `sample_count`, or the paper's 30 epochs.
        leave_out: The test person of each fold. The networks' metrics are averaged over the folds, and the variants
            use the first, as in the paper. By default there is one fold, which tests on the test split.
    """
    if sample_count and not tuning_sample_count:
        tuning_sample_count = sample_count * _TUNING_EPOCHS // _BASE_EPOCHS
    folds = [_Fold(runner, person) for person in leave_out] or [_Fold(runner, None)]
    fold_models = [{name: fold.train_model(name, name, sample_count) for name in MAP_NETWORKS} for fold in folds]
    fold_tables = [fold.score_with_baselines(models) for fold, models in zip(folds, fold_models, strict=True)]
    first_fold = folds[0]
    networks = fold_models[0]
    variants = _train_variants(first_fold, networks[_BASE_NETWORK], base_sample_count, tuning_sample_count)
    variant_tables = first_fold.score_models(variants)

    tables = {"Networks": {name: compute_network_cost(name) | get_training_cost(networks[name]) for name in networks}}
    tables |= {f"Networks, {split}": _average_tables([fold[split] for fold in fold_tables]) for split in _SPLITS}
    tables["Variances and scales"] = {name: get_training_cost(model) for name, model in variants.items()}
    tables |= {f"Variances and scales, {split}": variant_tables[split] for split in _SPLITS}
    tables |= {f"Claims on variance, {split}": check_variance_claims(variant_tables[split]) for split in _SPLITS}
    tables["Claim on scale, test"] = check_scale_claim(variant_tables["test"])
    runner.write_tables(tables)

    directory = runner.output_directory
    plot_bars(tables["Networks, test"], ["all_sw", "hands_sw", "pck0.1_pct"], directory / "networks.png")
    plot_bars(variant_tables["test"], ["all_sw", "hands_sw", "2DJLE", "std2DJLE"], directory / "variants.png")
    first_fold.runner.plot_histories(list(MAP_NETWORKS), directory / "network-curves.png")
    first_fold.runner.plot_histories(list(_VARIANTS), directory / "variant-curves.png")
    clip, frame_indices = first_fold.selections["test"][0]
    rows = [(name, model, "right_middle_1") for name, model in (networks | variants).items()]
    plot_maps(rows, clip, int(frame_indices[len(frame_indices) // 2]), directory / "maps.png")
    return tables


class _Fold:
    """The runs and the evaluated frames of one leave-one-person-out fold."""

    def __init__(self, runner: ExperimentRunner, leave_out: str | None) -> None:
        self.runner = replace(runner, output_directory=runner.output_directory / f"fold-{leave_out or 'test'}")
        self._leave_out = leave_out
        recipe = runner.create_recipe(_BASE_NETWORK, leave_out=leave_out)
        self.selections = {
            split: limit_frames(select_map_frames(recipe, split), runner.max_scored_frames) for split in _SPLITS
        }
        poses = [normalize_pose(load_ground_truth(*selected)) for selected in select_map_frames(recipe, "train")]
        self._mean_pose = np.concatenate(poses).mean(0)

    def train_model(self, run_name: str, network: str, sample_count: int | None, **settings: Any) -> Model:
        recipe = self.runner.create_recipe(network, sample_count, leave_out=self._leave_out, **settings)
        return self.runner.train_model(run_name, recipe)

    def score_models(self, models: dict[str, Model]) -> dict[str, MetricsTable]:
        """Return a table for each split."""
        return {
            split: {name: self._score_model(f"{name}-{split}", model, selection) for name, model in models.items()}
            for split, selection in self.selections.items()
        }

    def score_with_baselines(self, models: dict[str, Model]) -> dict[str, MetricsTable]:
        """Return a table for each split that also has the training set's mean pose and the shipped model."""
        tables = self.score_models(models | {"shipped": read_model(SHIPPED_DIRECTORY / "wearer")})
        return {
            split: {"mean pose": self._score_mean_pose(selection)} | tables[split]
            for split, selection in self.selections.items()
        }

    def _score_model(self, cache_name: str, model: Model, selection: Selection) -> dict[str, float]:
        compute_scores = partial(score_egocentric_frames, model, selection, self.runner.create_batch_runner)
        scores = self.runner.load_cached_scores(cache_name, [model], compute_scores)
        return scores.tables[BODY_FRAME_TITLE][OVERALL_ROW] | {"ms": scores.milliseconds}

    def _score_mean_pose(self, selection: Selection) -> dict[str, float]:
        clip_metrics = [
            (clip.action, compute_body_frame_metrics(self._mean_pose, load_ground_truth(clip, frame_indices)))
            for clip, frame_indices in selection
        ]
        return aggregate_by_action(clip_metrics)[OVERALL_ROW]


def _train_variants(
    fold: _Fold, base: Model, base_sample_count: int | None, tuning_sample_count: int | None
) -> dict[str, Model]:
    models = {}
    if base_sample_count:
        run_name = f"{_BASE_NETWORK}-longer"
        base = fold.train_model(run_name, _BASE_NETWORK, base_sample_count, start_from=base.graph.parent, seed=1)
        models[run_name] = base
    tuning = {"start_from": base.graph.parent, "seed": 2, "epochs": _TUNING_EPOCHS}
    for run_name, settings in _VARIANTS.items():
        models[run_name] = fold.train_model(run_name, _BASE_NETWORK, tuning_sample_count, **tuning, **settings)
    return models


def _average_tables(tables: list[MetricsTable]) -> MetricsTable:
    return {
        label: {name: float(np.mean([table[label][name] for table in tables])) for name in metrics}
        for label, metrics in tables[0].items()
    }
