import pytest
import torch

from kinesphere.networks.temporal import apply_temporal_filter


def test_apply_temporal_filter_skips_missing_frames():
    values = torch.full((1, 8, 1, 2), 3.0)
    is_observed = torch.ones(1, 8, 1)
    values[0, 4] = 0
    is_observed[0, 4] = 0
    assert apply_temporal_filter(values, is_observed, torch.zeros(1, 8, 7)).numpy() == pytest.approx(3, abs=1e-3)
