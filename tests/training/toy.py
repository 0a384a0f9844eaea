"""A task that trains in a moment. Run as a script, it trains into a directory and saves this process's weights."""

import os
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from kinesphere.models.spec import ModelSpec
from kinesphere.training.recipe import Recipe
from kinesphere.training.tasks.task import TrainingTask
from kinesphere.training.trainer import train_network

RECIPE = Recipe("time", steps=60, batch=16, learning_rate=0.05, validate_every=10)


def _sample_batch(rng, batch_size):
    points = rng.normal(size=(batch_size, 12)).astype(np.float32)
    return {"input": points, "xyz": points[:, :3] - points[:, 3:6]}


def _compute_loss(output, batch):
    return (output - batch["xyz"]).square().mean()


def make_toy_task(seed=0, width=16):
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(12, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, 3))
    validation = [_sample_batch(np.random.default_rng(9), 64)]
    return TrainingTask(
        network, _sample_batch, validation, _compute_loss, _compute_loss, ModelSpec("time", ("pelvis",), "camera")
    )


if __name__ == "__main__":
    rank = int(os.environ["RANK"])
    run_directory = Path(sys.argv[1])
    task = make_toy_task(seed=rank)
    train_network(task, RECIPE, run_directory)
    np.save(run_directory / f"rank{rank}.npy", task.network[0].weight.detach().numpy())
