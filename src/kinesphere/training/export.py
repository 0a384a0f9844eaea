"""Conversion between a PyTorch network and a model directory."""

import io
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from torch import nn

from kinesphere.errors import KinesphereError
from kinesphere.models.spec import find_model_directory, read_model, write_model
from kinesphere.training.history import ValidationRecord
from kinesphere.training.recipe import Recipe
from kinesphere.training.tasks.task import TrainingTask, batch_to_tensors

_FLOAT16_SUFFIX = ".half"


def export_model(
    task: TrainingTask, network: nn.Module, recipe: Recipe, history: list[ValidationRecord], model_directory: Path
) -> None:
    """Write `network` as ONNX. Weights keep their names and stay unfused, so that `load_weights` can restore them."""
    example = batch_to_tensors(task.validation[0], "cpu")["input"][:1]
    inference_network = task.for_tracking(network.cpu()).eval()
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # The tracer warns about shapes, which are static here.
        torch.onnx.export(
            inference_network,
            (example,),
            stream,  # type: ignore[arg-type]
            input_names=["input"],
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,
        )
    training = task.info.training | {
        "recipe": recipe.name,
        "steps": history[-1].step,
        "batch": recipe.batch,
        "minutes": round(history[-1].elapsed_seconds / 60, 1),
        "validation_error_mm": round(float(np.nanmin([record.error for record in history])) * 1e3, 1),
    }
    graph = _store_as_float16(onnx.load_from_string(stream.getvalue()))
    write_model(model_directory, replace(task.info, training=training), graph.SerializeToString())


def _store_as_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store matrices as float16, with a cast to float32 in the graph."""
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.dims) > 1:
            name = weight.name
            weight.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), name + _FLOAT16_SUFFIX)
            )
            model.graph.node.insert(
                0, helper.make_node("Cast", [name + _FLOAT16_SUFFIX], [name], to=onnx.TensorProto.FLOAT)
            )
    return model


def load_weights(network: nn.Module, model_directory: Path, reinitializable_prefixes: tuple[str, ...] = ()) -> None:
    """Load into `network` the weights that `export_model` wrote for the same architecture.

    Weights whose names start with one of `reinitializable_prefixes` may be missing or have another shape.
    """
    path = read_model(find_model_directory(model_directory)).graph
    try:
        graph = onnx.load_from_string(path.read_bytes()).graph
    except DecodeError as error:
        raise KinesphereError(f"{path} is corrupt or not an ONNX model: replace the file.") from error
    stored = {weight.name.removesuffix(_FLOAT16_SUFFIX): numpy_helper.to_array(weight) for weight in graph.initializer}
    for node in graph.node:  # The exporter deduplicates equal tensors.
        if node.op_type == "Identity" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    weights = {name.partition(".")[2]: torch.tensor(array) for name, array in stored.items()}
    expected = {name: value for name, value in network.state_dict().items() if value.is_floating_point()}
    matching = {
        name: weights[name] for name in expected.keys() & weights if weights[name].shape == expected[name].shape
    }
    if not all(name in matching or name.startswith(reinitializable_prefixes) for name in expected):
        raise KinesphereError(f"{model_directory} holds a different architecture: use a model of the same recipe.")
    network.load_state_dict(matching, strict=False)
