"""Thread-safe inference sessions."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from kinesphere.concurrency import acquire_cpu_slot, get_cpu_count
from kinesphere.models.compiled_cache import load_compiled_graph
from kinesphere.models.openvino_backend import CompileOptions, InferenceRequest, compile_graph, is_bfloat16_enabled
from kinesphere.models.spec import Model, is_builtin_graph

BatchRunner = Callable[[np.ndarray], list[np.ndarray]]
"""Maps a stack of samples to one stack for each output."""
_MAX_REQUEST_COUNT = 4  # each holds a copy of the graph, of up to 60 MB


class InferenceSession:
    """A graph that any number of threads may call at once, each on one core. It is compiled on first use.

    Args:
        path: An ONNX or TensorFlow Lite file.
        output_indices: The outputs to compute. By default all.
        pixel_range: For a graph that takes an image, its input values for black and white. The session then takes
            uint8 pixels, and may run in bfloat16.
        has_coordinate_head: Whether the first of `output_indices` is pixel coordinates, which bfloat16 would round
            to integers. A built-in graph computes only that layer in float32, and any other runs wholly in float32.
    """

    def __init__(
        self,
        path: Path,
        output_indices: Sequence[int] = (),
        pixel_range: tuple[float, float] | None = None,
        has_coordinate_head: bool = False,
    ) -> None:
        self._path = path
        self._is_builtin = is_builtin_graph(path)
        allows_bfloat16 = pixel_range is not None and (self._is_builtin or not has_coordinate_head)
        self._options = CompileOptions(
            output_indices=tuple(output_indices),
            pixel_range=pixel_range,
            use_bfloat16=allows_bfloat16 and is_bfloat16_enabled(),
            prune_channels=pixel_range is not None and self._is_builtin,
            split_head=has_coordinate_head and self._is_builtin,
        )
        self._compiled: dict[str, np.ndarray] = {}
        self._compile_lock = threading.Lock()
        self._idle_requests: list[InferenceRequest] = []
        self._request_limit = threading.Semaphore(min(get_cpu_count(), _MAX_REQUEST_COUNT))

    def __call__(self, sample: np.ndarray) -> list[np.ndarray]:
        """Return the outputs for one sample, all without a batch axis."""
        with acquire_cpu_slot(), self._request_limit:
            try:
                request = self._idle_requests.pop()
            except IndexError:
                request = self._create_request()
            outputs = request.run(sample)
            self._idle_requests.append(request)
        if self._options.split_head:
            features = outputs[0].ravel()
            outputs[0] = np.einsum("oi,i->o", self._compiled["head_weights"], features) + self._compiled["head_bias"]
        return outputs

    def warm_up(self) -> None:
        """Compile the graph now instead of at the first call."""
        with acquire_cpu_slot(), self._request_limit:
            if not self._idle_requests:
                self._idle_requests.append(self._create_request())

    def _create_request(self) -> InferenceRequest:
        with self._compile_lock:
            if not self._compiled:
                # Users' graphs are not cached, since each training run would add one.
                load = load_compiled_graph if self._is_builtin else compile_graph
                self._compiled = load(self._path, self._options)
        return InferenceRequest(self._compiled["blob"], self._options)


def create_sequential_runner(model: Model) -> BatchRunner:
    """Return a runner for stacks of uint8 images, which runs `model` on one sample at a time."""
    session = InferenceSession(model.graph, pixel_range=(0, 1))
    session.warm_up()
    return lambda samples: [np.stack(outputs) for outputs in zip(*map(session, samples), strict=True)]
