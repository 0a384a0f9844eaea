"""One training step, which a GPU captures once as a CUDA graph and then replays."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from kinesphere.training.tasks.task import Tensors, TrainingTask

StepFunction = Callable[[Tensors], Tensor]
_WARMUP_STEPS = 3  # They allocate the optimizers' state and copy the losses' constants to the device.


def create_step_function(
    task: TrainingTask,
    module: nn.Module,
    optimizers: list[torch.optim.Optimizer],
    clip_gradients: bool,
    use_bfloat16: bool,
) -> StepFunction:
    """Return a function that trains on a batch and returns its loss, which is NaN if a clipped gradient is."""

    def run_step(batch: Tensors) -> Tensor:
        module.zero_grad()
        with torch.autocast(batch["input"].device.type, torch.bfloat16, enabled=use_bfloat16, cache_enabled=False):
            output = module(batch["input"])
        loss = task.loss(output, batch)
        loss.backward()
        gradient_norm = nn.utils.clip_grad_norm_(module.parameters(), 1.0) if clip_gradients else 0
        for optimizer in optimizers:
            optimizer.step()
        return loss.detach() + 0 * gradient_norm

    is_single_process = not isinstance(module, nn.parallel.DistributedDataParallel)
    return _CudaGraphStep(run_step) if is_single_process and next(module.parameters()).is_cuda else run_step


@dataclass
class _CudaGraphStep:
    """A step as a CUDA graph. The networks have many small kernels, so launch overhead dominates without one.

    The step must not read values back or copy them from the host, and all batches must have one shape.
    """

    step: StepFunction
    call_count: int = 0
    stream: torch.cuda.Stream = field(default_factory=torch.cuda.Stream)
    graph: torch.cuda.CUDAGraph = field(default_factory=torch.cuda.CUDAGraph)
    batch: Tensors = field(default_factory=dict)
    loss: Tensor = field(default_factory=Tensor)

    def __call__(self, batch: Tensors) -> Tensor:
        self.call_count += 1
        if self.call_count <= _WARMUP_STEPS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream):
                loss = self.step(batch)
            torch.cuda.synchronize()
            return loss
        if not self.batch:
            self.batch = {key: value.clone() for key, value in batch.items()}
            # The loader's thread pins memory meanwhile, which the default mode forbids.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.loss = self.step(self.batch)
        for key, value in batch.items():
            self.batch[key].copy_(value)
        self.graph.replay()
        return self.loss
