from dataclasses import fields, replace

import pytest
import torch

from kinesphere.errors import KinesphereError
from kinesphere.networks.registry import ARCHITECTURES
from kinesphere.training.optimizer import Muon, compute_learning_rate, create_optimizers
from kinesphere.training.recipe import RECIPES, Recipe


def test_miura_sako_recipe_follows_paper():
    recipe = RECIPES["hrnet-w24"].resolve_steps(94_713)
    assert (recipe.batch, recipe.validate_every, recipe.steps) == (64, 1479, 50 * 1479)
    learning_rates = [compute_learning_rate(recipe, 0, fraction) for fraction in (0, 0.7, 0.9)]
    assert learning_rates == pytest.approx([1e-3, 1e-4, 1e-5])


def test_grinciunaite_recipe_follows_paper():
    recipe = RECIPES["cnn3d"].resolve_steps(400_000)
    assert (recipe.batch, recipe.validate_every, recipe.validation_batches, recipe.patience) == (10, 20_000, 2_000, 15)
    assert compute_learning_rate(recipe, 0, 0) == compute_learning_rate(recipe, 10**6, 0.99)


def test_recipe_dict_covers_every_setting():
    assert RECIPES["time"].to_dict().keys() | {"data", "start_from"} == {field.name for field in fields(Recipe)}


@pytest.mark.parametrize(
    ("name", "changes", "expected_message"),
    [
        ("time", {"steps": 0}, "steps=0"),
        ("cnn3d", {"learning_rate": float("nan")}, "learning_rate=nan"),
        ("vnect-resnet50", {"scale": 2}, "scale=2"),
        ("wearer", {"leave_out": "ann"}, "not to the recipe wearer"),
    ],
)
def test_recipe_rejects_invalid_settings(name, changes, expected_message):
    with pytest.raises(KinesphereError, match=expected_message):
        replace(RECIPES[name], **changes)


@pytest.mark.parametrize(
    ("name", "output_layer", "hidden_layer"),
    [
        ("time", "trunk.head", "trunk.down"),
        ("wearer-time", "trunk.head", "trunk.down"),
        ("hand-time", "trunk.head", "trunk.down"),
        ("wearer", "head", "context"),
        ("wearer", "coarse_head", "context"),
        ("wearer", "presence_head", "context"),
    ],
)
def test_create_optimizers_keeps_output_layers_out_of_muon(name, output_layer, hidden_layer):
    network = ARCHITECTURES[name].build()
    optimizers = create_optimizers(network, RECIPES[name], torch.float32)
    owners = {weight: type(optimizer) for optimizer in optimizers for weight in optimizer.param_groups[0]["params"]}
    assert owners[network.get_parameter(f"{output_layer}.weight")] is torch.optim.AdamW
    assert owners[network.get_parameter(f"{hidden_layer}.weight")] is Muon
