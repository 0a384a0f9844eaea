"""Grinciunaite et al.'s experiments: 3D against 2D convolution, output averaging, and the upper-body network."""

from functools import partial

import numpy as np

from kinesphere.datasets.folder import read_clips
from kinesphere.datasets.selection import Selection, limit_frames
from kinesphere.models.spec import select_models
from kinesphere.networks.registry import compute_network_cost
from kinesphere.training.evaluation.exocentric import (
    AVERAGED_TITLE,
    NOT_AVERAGED_TITLE,
    compute_pose_metrics,
    load_ground_truth,
    score_crop_models,
    score_exocentric_tracking,
)
from kinesphere.training.evaluation.metrics_table import OVERALL_ROW, MetricsTable, aggregate_by_action
from kinesphere.training.experiments.runner import ExperimentRunner, get_training_cost, plot_bars
from kinesphere.training.recipe import CROP_NETWORKS
from kinesphere.training.tasks.crop_cnn import compute_mean_pose, select_crop_frames

_CONFIGURATIONS = {"cnn2d": ("cnn2d",), "cnn3d": ("cnn3d",), "cnn3d with upper body": ("cnn3d", "cnn3d-upper")}


def reproduce_grinciunaite(runner: ExperimentRunner, sample_count: int | None = None) -> dict[str, MetricsTable]:
    """Train and evaluate the networks, write the tables and plots, and return the tables by title.

    Each network trains on `sample_count` samples, or by default until the paper's early stopping. The metrics are
    on the test split, or on the validation split if there is none.
    """
    recipe = runner.create_recipe("cnn3d")
    split = "test" if read_clips(runner.dataset_directory, "test") else "validation"
    selection = limit_frames(select_crop_frames(recipe, split), runner.max_scored_frames)
    trained = {name: runner.train_model(name, runner.create_recipe(name, sample_count)) for name in CROP_NETWORKS}

    mean_pose = compute_mean_pose(select_crop_frames(recipe, "train"))
    model_tables = {"mean pose": _score_constant_pose(mean_pose, selection)}
    timings = {}
    for label, names in _CONFIGURATIONS.items():
        models = {trained[name].info.role: trained[name] for name in names}
        compute_scores = partial(score_crop_models, models, selection, runner.create_batch_runner)
        scores = runner.load_cached_scores("+".join(names), list(models.values()), compute_scores)
        model_tables[f"{label}, not averaged"] = scores.tables[NOT_AVERAGED_TITLE]
        model_tables[label] = scores.tables[AVERAGED_TITLE]
        timings[label] = {"ms": scores.milliseconds}
    shipped = select_models()
    compute_scores = partial(score_exocentric_tracking, shipped, selection)
    scores = runner.load_cached_scores("shipped", list(shipped.values()), compute_scores)
    model_tables["shipped"] = scores.tables[AVERAGED_TITLE]
    timings["shipped"] = {"ms": scores.milliseconds}

    overall = {
        label: {name: value for name, value in table[OVERALL_ROW].items() if "fingers" not in name}
        | timings.get(label, {})
        for label, table in model_tables.items()
    }
    compared_tables = {label: model_tables[label] for label in ("mean pose", *_CONFIGURATIONS, "shipped")}
    tables = {
        "Networks": {name: compute_network_cost(name) | get_training_cost(model) for name, model in trained.items()},
        f"MPJPE, {split}": overall,
        f"Root-aligned mm by action, {split}": _compare_by_action(compared_tables, "root_aligned_mm"),
    }
    runner.write_tables(tables)
    plot_bars(overall, ["root_aligned_mm", "procrustes_mm", "wrists_mm"], runner.output_directory / "networks.png")
    runner.plot_histories(list(CROP_NETWORKS), runner.output_directory / "network-curves.png")
    return tables


def _score_constant_pose(pose: np.ndarray, selection: Selection) -> MetricsTable:
    labels = [(clip.action, load_ground_truth(clip, frame_indices)) for clip, frame_indices in selection]
    return aggregate_by_action([(action, compute_pose_metrics(pose + 0 * xyz, xyz)) for action, xyz in labels])


def _compare_by_action(model_tables: dict[str, MetricsTable], metric: str) -> MetricsTable:
    return {
        action: {label: table[action][metric] for label, table in model_tables.items() if metric in table[action]}
        for action in model_tables["mean pose"]
    }
