import numpy as np

from kinesphere.datasets.rendering.sensor import Sensor, apply_lens_parallax, compute_gain_map


def test_apply_lens_parallax_removes_slice_between_lenses():
    points = np.array([(1, 0, 0.5), (1, 0, 0.005), (1, 0, -0.5)])
    np.testing.assert_allclose(apply_lens_parallax(Sensor(baseline=0.02), points)[:, 2], [0.49, 0, -0.49])


def test_compute_gain_map_darkens_only_seam():
    rays = np.array([[(0, 0, 1), (1, 0, 0), (0, 0, -1)]])
    np.testing.assert_allclose(compute_gain_map(Sensor(baseline=0.02, vignetting=0.25), rays)[0, :, 0], [1, 0.75, 1])
