"""Compares the latency of the shipped egocentric model with the paper's HRNet-W24 in eager PyTorch, on one core.

python benchmarks/wearer.py
"""

import timeit

import numpy as np
import torch

from kinesphere.models.inference import InferenceSession
from kinesphere.models.spec import SHIPPED_DIRECTORY, read_model
from kinesphere.networks.registry import ARCHITECTURES


def measure_latency_ms(network, sample):
    return 1e3 * np.median(timeit.repeat(lambda: network(sample), number=1, repeat=100))


torch.set_num_threads(1)
model = read_model(SHIPPED_DIRECTORY / "wearer")
panorama = np.random.default_rng(0).integers(0, 256, (*model.info.input_size[::-1], 3), np.uint8)
shipped_ms = measure_latency_ms(InferenceSession(model.graph, pixel_range=(0, 1)), panorama)
hrnet = ARCHITECTURES["hrnet-w24"]
with torch.no_grad():
    hrnet_ms = measure_latency_ms(hrnet.build().eval(), torch.rand(1, *hrnet.sample))
print(f"wearer {shipped_ms:.2f} ms, HRNet-W24 {hrnet_ms:.1f} ms, ratio {hrnet_ms / shipped_ms:.1f}")
