"""The requirements of CUDA graph capture and loader workers on every recipe, checked without a GPU."""

import pickle
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from labelled import make_example_dataset
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from kinesphere.datasets.mocap.takes import Take
from kinesphere.motion.skeleton import JOINTS
from kinesphere.training.optimizer import create_optimizers, share_learning_rate
from kinesphere.training.recipe import CROP_NETWORKS, RECIPES
from kinesphere.training.run import create_task
from kinesphere.training.step import create_step_function
from kinesphere.training.tasks.task import batch_to_tensors

# Its tensors hold no values, so that reading one back fails.
DEVICE = torch.device("meta")


class RejectHostTensors(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        assert all(tensor.is_meta or tensor.dim() == 0 for tensor in tensors), operation
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("name", ["time", "wearer-time", "hand-time", "wearer", "vnect-resnet50", "hrnet-w24", "cnn3d"])
def test_step_needs_no_host_transfer(name, tmp_path, monkeypatch):
    standing = Take("", np.tile(np.eye(3, dtype="f4"), (90, len(JOINTS), 1, 1)), np.full((90, 3), (0, -0.9, 0), "f4"))
    monkeypatch.setattr("kinesphere.training.tasks.body_lifting.read_takes", lambda _: [standing] * 2)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it knows no meta device
    data = ()
    if not name.endswith("-time"):
        data = (make_example_dataset(tmp_path, "walk" if name in CROP_NETWORKS else "worn"),)
    recipe = replace(RECIPES[name], data=data, steps=1, start_from=Path("wearer"))
    task = create_task(recipe)
    batch = pickle.loads(pickle.dumps(task.sample))(np.random.default_rng(0), 3)

    network = task.network.to(DEVICE)
    batch = batch_to_tensors(batch, DEVICE)
    custom_optimizers = create_optimizers(network, recipe, torch.float32)[:-1]  # The last is PyTorch's own.
    share_learning_rate(custom_optimizers, DEVICE)
    step = create_step_function(task, network, custom_optimizers, clip_gradients=False, use_bfloat16=False)
    step(batch)
    with RejectHostTensors():
        assert step(batch).shape == ()
