"""The OpenVINO CPU backend: reads and compiles graphs, and creates inference requests.

No other module imports OpenVINO.
"""

import io
import os
import sys
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kinesphere.errors import KinesphereError

# Importing OpenVINO sends usage data, unless its telemetry package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402
from openvino.opset13 import gather  # noqa: E402
from openvino.preprocess import PrePostProcessor  # noqa: E402

type Shape = tuple[int | None, ...]
"""A tensor's dimensions, with None for a dynamic one."""

_DEVICE = "CPU"
# With no streams, inference runs in the calling thread and OpenVINO starts no worker threads for a model. It would
# otherwise reuse idle workers, which do not exist in a forked child, and deadlock there.
_SINGLE_THREAD_CONFIG = {"NUM_STREAMS": 0, "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
# OpenVINO initializes its NumPy types on first use, and deadlocks if two threads do so at once.
_FIRST_USE_LOCK = threading.Lock()
_BOTTLENECK_LAYERS = ("Convolution", "Clamp", "Add", "GroupConvolution", "Clamp", "Add", "Convolution")  # backward
_MAX_IGNORED_WEIGHT = 1e-4
_CHANNEL_ALIGNMENT = 16  # the widest vector of floats


@dataclass(frozen=True)
class CompileOptions:
    """How a graph is edited and compiled.

    Attributes:
        output_indices: The outputs to compute. Empty for all.
        pixel_range: The input values for black and white. If set, the compiled graph takes uint8 pixels.
        use_bfloat16: Whether to run in bfloat16 instead of float32.
        prune_channels: Whether to remove the channels of inverted bottlenecks that have no effect.
        split_head: Whether to remove the dense layer that produces the first output, and return its parameters.
    """

    output_indices: tuple[int, ...] = ()
    pixel_range: tuple[float, float] | None = None
    use_bfloat16: bool = False
    prune_channels: bool = False
    split_head: bool = False


class InferenceRequest:
    """One instance of a compiled graph, for one thread at a time."""

    def __init__(self, blob: np.ndarray, options: CompileOptions) -> None:
        self._blob = blob  # the imported graph reads its weights from it
        model = _get_core().import_model(ov.Tensor(blob, shared_memory=True), _DEVICE, _build_config(options))
        with _FIRST_USE_LOCK:
            self._request = model.create_infer_request()
            self._input = self._request.get_input_tensor().data

    def run(self, sample: np.ndarray) -> list[np.ndarray]:
        """Return the outputs for one sample, all without a batch axis."""
        self._input[0] = sample
        return [output[0] for output in self._request.infer().values()]


def is_bfloat16_enabled() -> bool:
    """Return whether the CPU supports bfloat16 and KINESPHERE_FLOAT32 is not set."""
    if os.environ.get("KINESPHERE_FLOAT32"):
        return False
    return "BF16" in _get_core().get_property(_DEVICE, "OPTIMIZATION_CAPABILITIES")


def describe_compiler() -> str:
    """Return a string that changes whenever compiled graphs may become incompatible."""
    properties = [_get_core().get_property(_DEVICE, name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    return repr((ov.get_version(), properties, _SINGLE_THREAD_CONFIG))


def read_graph_shapes(path: Path) -> tuple[list[Shape], list[Shape]]:
    """Return the shapes of a graph's inputs and of its outputs. A tensor of unknown rank has the shape ()."""

    def get_shape(port: ov.Output) -> Shape:
        shape = port.get_partial_shape()
        if shape.rank.is_dynamic:
            return ()
        return tuple(dimension.get_length() if dimension.is_static else None for dimension in shape)

    graph = _read_graph(path)
    return [get_shape(port) for port in graph.inputs], [get_shape(port) for port in graph.outputs]


def compile_graph(path: Path, options: CompileOptions) -> dict[str, np.ndarray]:
    """Return the compiled graph as `blob`, with `head_weights` and `head_bias`, which are empty unless split."""
    graph = _read_graph(path)
    head_weights = head_bias = np.zeros(0, np.float32)
    if options.output_indices:
        outputs = [graph.get_results()[index].input_value(0) for index in options.output_indices]
        if options.split_head:
            outputs[0], head_weights, head_bias = _split_dense_layer(outputs[0])
        graph = ov.Model(outputs, graph.get_parameters())
    if options.prune_channels:
        _prune_channels(graph)
    if options.pixel_range is not None:
        graph = _add_pixel_scaling(graph, *options.pixel_range)
    stream = io.BytesIO()
    try:
        _get_core().compile_model(graph, _DEVICE, _build_config(options)).export_model(stream)
    except RuntimeError as error:
        raise KinesphereError(f"OpenVINO cannot compile {path}: export it with standard operators only.") from error
    return {"blob": np.frombuffer(stream.getbuffer(), np.uint8), "head_weights": head_weights, "head_bias": head_bias}


@cache
def _get_core() -> ov.Core:
    return ov.Core()


def _build_config(options: CompileOptions) -> dict[str, Any]:
    return {"INFERENCE_PRECISION_HINT": "bf16" if options.use_bfloat16 else "f32", **_SINGLE_THREAD_CONFIG}


def _read_graph(path: Path) -> ov.Model:
    try:
        return _get_core().read_model(path)
    except RuntimeError as error:
        raise KinesphereError(f"{path} is damaged or is not a supported graph: replace the file.") from error


def _add_pixel_scaling(graph: ov.Model, black: float, white: float) -> ov.Model:
    processor = PrePostProcessor(graph)
    processor.input().tensor().set_element_type(ov.Type.u8)
    steps = processor.input().preprocess().convert_element_type(ov.Type.f32)
    if black:
        steps.mean(-255 * black / (white - black))
    steps.scale(255 / (white - black))
    return processor.build()


def _split_dense_layer(output: ov.Output) -> tuple[ov.Output, np.ndarray, np.ndarray]:
    """Return the input, the weights (outputs, inputs) and the bias of the dense layer that produces `output`."""
    bias_node = output.get_node()
    while bias_node.get_type_name() != "Add":
        bias_node = bias_node.input_value(0).get_node()
    layer = bias_node.input_value(0).get_node()
    weights, bias = _evaluate_constants([layer.input_value(1), bias_node.input_value(1)])
    return layer.input_value(0), weights.reshape(bias.size, -1), bias.ravel()


def _evaluate_constants(outputs: list[ov.Output]) -> list[np.ndarray]:
    with _FIRST_USE_LOCK:
        return list(
            _get_core().compile_model(ov.Model(outputs, []), _DEVICE, _build_config(CompileOptions()))().values()
        )


def _prune_channels(graph: ov.Model) -> None:
    """Remove the channels that a bottleneck's projection ignores, in place: a ninth of the hand model's work."""
    bottlenecks = [layers for node in graph.get_ordered_ops() if (layers := _find_bottleneck(node))]
    if not bottlenecks:
        return
    projection_weights = _evaluate_constants([layers[0].input_value(1) for layers in bottlenecks])
    for layers, weights in zip(bottlenecks, projection_weights, strict=True):
        magnitudes = abs(weights).max((0, 2, 3))
        count = -(-int((magnitudes > _MAX_IGNORED_WEIGHT).sum()) // _CHANNEL_ALIGNMENT) * _CHANNEL_ALIGNMENT
        channels = np.sort(np.argsort(-magnitudes)[:count])
        for layer in layers:
            if layer.get_type_name() != "Clamp" and count < len(magnitudes):
                axis = int(layer is layers[0] or layer.get_type_name() == "Add")
                layer.input(1).replace_source_output(gather(layer.input_value(1), channels, axis).output(0))
    graph.validate_nodes_and_infer_types()


def _find_bottleneck(projection: ov.Node) -> list[ov.Node]:
    """Return the layers from `projection` back to its expansion, or none if it is no such layer."""
    layers = [projection]
    for type_name in _BOTTLENECK_LAYERS[:-1]:
        if layers[-1].get_type_name() != type_name or len(layers[-1].input_value(0).get_target_inputs()) > 1:
            return []
        layers.append(layers[-1].input_value(0).get_node())
    return layers if layers[-1].get_type_name() == _BOTTLENECK_LAYERS[-1] else []
