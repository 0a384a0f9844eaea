"""An exported image model, loaded back into PyTorch for evaluation in batches."""

import numpy as np
import torch
from torch import nn

from kinesphere.errors import KinesphereError
from kinesphere.models.inference import BatchRunner
from kinesphere.models.spec import Model
from kinesphere.networks.egocentric import EgocentricDecoder
from kinesphere.networks.hrnet import HRNet
from kinesphere.networks.location_maps import LocationMapDecoder
from kinesphere.networks.registry import ARCHITECTURES
from kinesphere.training.export import load_weights
from kinesphere.training.recipe import CROP_NETWORKS, MAP_NETWORKS
from kinesphere.training.tasks.task import batch_to_tensors

_DECODERS = {
    **dict.fromkeys(("wearer", "fine-tune"), EgocentricDecoder),
    **dict.fromkeys(MAP_NETWORKS, LocationMapDecoder),
    **dict.fromkeys(CROP_NETWORKS, nn.Sequential),
}


def create_torch_runner(device: str, model: Model) -> BatchRunner:
    """Return a function that runs whole batches on `device` in float32."""
    recipe = model.info.training.get("recipe")
    scale = model.info.training.get("scale", 1)
    if recipe not in _DECODERS:
        raise KinesphereError(f"{model.graph.parent} was not trained by a kinesphere recipe: omit device.")
    build = ARCHITECTURES[recipe if recipe in ARCHITECTURES else model.info.role].build
    network = build(scale) if scale > 1 else build()
    load_weights(network, model.graph.parent, HRNet.SCALE_DEPENDENT_PREFIXES if isinstance(network, HRNet) else ())
    try:
        network = _DECODERS[recipe](network).to(device).eval()
    except (RuntimeError, AssertionError) as error:
        raise KinesphereError(f"Invalid device={device!r}: expected an available one, such as cpu.") from error

    @torch.no_grad()
    def run_batch(samples: np.ndarray) -> list[np.ndarray]:
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = network(batch_to_tensors({"input": samples}, device)["input"])
        return [output.cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else (outputs,))]

    return run_batch
