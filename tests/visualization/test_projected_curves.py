import numpy as np
import pytest

from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.visualization.projected_curves import project_segments


@pytest.mark.parametrize(
    ("lens", "start", "end"),
    [
        (Equirectangular((800, 400)), (0.5, 0.2, -1), (-0.5, 0.2, -1)),
        (Equirectangular((800, 400)), (0.5, 1, 0), (-0.5, 1, 1e-5)),
        (DualFisheye.from_fov((800, 400), 190), (0, 1, 0.5), (0, 1, -0.5)),
    ],
    ids=["seam", "pole", "image_circles"],
)
def test_project_segments_splits_at_discontinuity(lens, start, end):
    lines, _ = project_segments(lens, np.array([start], float), np.array([end], float))
    pieces = np.split(lines, np.flatnonzero((lines[1:, 0] != lines[:-1, 1]).any(-1)) + 1)
    assert len(pieces) == 2
    np.testing.assert_allclose([lines[0, 0], lines[-1, 1]], lens.rays_to_pixels(np.array([start, end])), atol=0.01)
    assert max(np.ptp(piece[..., 0]) for piece in pieces) < 100
