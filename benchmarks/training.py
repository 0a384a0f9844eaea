"""Samples per second in kinesphere's training loop, beside the same recipe as a plain float32 PyTorch loop.

    python benchmarks/training.py hrnet-w24 data/neck WORK

Both draw the same batches with the same loader workers, so only the steps differ. The plain loop has PyTorch's
defaults: no autocast, no recorded graph, and channels first. The first steps of each are not counted.
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path

import torch

from kinesphere.training import trainer
from kinesphere.training.recipe import CROP_NETWORKS, MAP_NETWORKS, RECIPES
from kinesphere.training.run import create_task

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("recipe", choices=(*MAP_NETWORKS, *CROP_NETWORKS))
parser.add_argument("data", type=Path)
parser.add_argument("work", type=Path)
parser.add_argument("--steps", type=int, default=100, help="counted, after as many that are not")
arguments = parser.parse_args()
steps = arguments.steps
recipe = replace(
    RECIPES[arguments.recipe], data=(arguments.data,), steps=2 * steps, validate_every=steps, validation_batches=1
)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def time_kinesphere_loop():
    """Time from the end of one validation and checkpoint to the start of the next, as the plain loop has neither."""
    task = create_task(recipe)
    times = []
    shutil.rmtree(run_directory := arguments.work / arguments.recipe, ignore_errors=True)

    def record_time(output, batch):
        times.append(time.monotonic())
        return task.error(output, batch)

    trainer.train_network(
        replace(task, error=record_time), recipe, run_directory, lambda _: times.append(time.monotonic())
    )
    return times[2] - times[1]


def time_plain_loop():
    task = create_task(recipe)
    network = task.network.to(device, memory_format=torch.contiguous_format).train_network()
    if recipe.optimiser == "adam":
        optimizer = torch.optim.Adam(network.parameters(), recipe.learning_rate)
    else:
        optimizer = torch.optim.SGD(network.parameters(), recipe.learning_rate, momentum=0.9, nesterov=True)
    times = []
    for batch in trainer.iter_batches(task, recipe, 0, 0, device):
        optimizer.zero_grad()
        loss = task.loss(network(batch["input"]), batch)
        loss.backward()
        optimizer.step()
        loss.item()
        times.append(time.monotonic())
    return times[-1] - times[steps - 1]


if __name__ == "__main__":
    kinesphere_rate, plain_rate = (
        steps * recipe.batch / seconds for seconds in (time_kinesphere_loop(), time_plain_loop())
    )
    name = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    ratio = kinesphere_rate / plain_rate
    print(f"{arguments.recipe} on {name}: {kinesphere_rate:.0f} samples/s, plain {plain_rate:.0f}, ratio {ratio:.2f}")
