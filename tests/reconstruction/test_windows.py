import numpy as np
import pytest

from kinesphere.reconstruction.windows import compute_grid_indices, run_windowed_model


def test_grid_indices_follow_variable_frame_rate():
    indices = compute_grid_indices(np.concatenate([np.arange(30) / 30, 1 + np.arange(1, 20) / 10]), 30)
    assert indices[-1] == 87
    assert (np.diff(indices)[30:] == 3).all()


def test_grid_length_does_not_follow_timestamps():
    assert compute_grid_indices(np.array([0, 0.03, 0.06, 1e5, 1e5 + 0.03]), 30)[-1] < 100


@pytest.mark.parametrize("frame_count", [1, 40, 64, 65, 150])
def test_windowed_identity_returns_its_input(frame_count):
    ramp = np.arange(frame_count)[:, None, None] * np.ones((1, 2, 3), np.float32)
    assert run_windowed_model(lambda window: window, (ramp,), 64) == pytest.approx(ramp, abs=1e-3)
