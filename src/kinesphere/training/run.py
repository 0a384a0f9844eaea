"""The entry point of training: from a recipe to a model directory."""

from collections.abc import Callable
from pathlib import Path

import torch

from kinesphere.errors import KinesphereError
from kinesphere.training.recipe import CROP_NETWORKS, MAP_NETWORKS, Recipe
from kinesphere.training.tasks.body_lifting import create_body_lifting_task
from kinesphere.training.tasks.crop_cnn import create_crop_task
from kinesphere.training.tasks.egocentric import create_egocentric_task
from kinesphere.training.tasks.egocentric_lifting import create_egocentric_lifting_task
from kinesphere.training.tasks.hand_lifting import create_hand_lifting_task
from kinesphere.training.tasks.location_maps import create_map_task
from kinesphere.training.tasks.task import TrainingTask
from kinesphere.training.trainer import ValidationCallback, train_network

_TASK_FACTORIES: dict[str, Callable[[Recipe], TrainingTask]] = {
    "time": create_body_lifting_task,
    "wearer": create_egocentric_task,
    "wearer-time": create_egocentric_lifting_task,
    "hand-time": create_hand_lifting_task,
    "fine-tune": create_egocentric_task,
    **dict.fromkeys(MAP_NETWORKS, create_map_task),
    **dict.fromkeys(CROP_NETWORKS, create_crop_task),
}


def run_recipe(recipe: Recipe, run_directory: Path, on_validation: ValidationCallback | None = None) -> Path:
    """Train `recipe` into `run_directory`, resuming from any checkpoint there, and return the model directory."""
    return train_network(create_task(recipe), recipe, run_directory, on_validation)


def create_task(recipe: Recipe) -> TrainingTask:
    if not recipe.data and recipe.name not in ("wearer-time", "hand-time"):
        raise KinesphereError(f"The recipe {recipe.name} requires data: pass one or more directories.")
    torch.manual_seed(recipe.seed)
    return _TASK_FACTORIES[recipe.name](recipe)
