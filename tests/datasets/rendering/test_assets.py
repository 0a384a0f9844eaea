import json

import cv2
import numpy as np
import pytest

from kinesphere.datasets.rendering.assets import load_assets
from kinesphere.datasets.rendering.body import load_body_model
from kinesphere.datasets.rendering.garments import read_garment
from kinesphere.datasets.rendering.render_spec import compose_render_spec, render_frames
from kinesphere.errors import KinesphereError
from kinesphere.lenses.equirectangular import Equirectangular

MHCLO = """# a comment
obj_file patch.obj
x_scale 5399 11998 2
y_scale 791 881 2
z_scale 962 5320 2
verts 0
material patch.mhmat
10
10 11 12 0.5 0.5 0 0 0 0
12 12 12 1 0 0 0 1 0
delete_verts
3 - 5 9
"""


def make_right_hand_with_flexed_knuckles():
    """In WebXR's frame the fingers point along -z and the palm faces -y."""
    thumb = [(-10 * k, 0, 0) for k in range(1, 5)]
    fingers = [(x, y, z) for x in (-20, 0, 20, 40) for y, z in [(0, -40), *((-20 * k, -90) for k in range(4))]]
    return {"handedness": "right", "jointPositions": [(0, 0, 0), *thumb, *fingers]}


@pytest.fixture
def assets_directory(tmp_path):
    png = cv2.imencode(".png", np.full((8, 16, 3), (0, 0, 200), np.uint8))[1].tobytes()
    files = {f"{category}/red.png": png for category in ("panoramas", "skins", "surfaces")}
    files["handshapes/right.json"] = json.dumps([make_right_hand_with_flexed_knuckles()]).encode()
    for category, name in (("clothes", "suit"), ("clothes", "shoes"), ("hair", "bob")):
        files[f"{category}/{name}/{name}.mhclo"] = MHCLO.encode()
        files[f"{category}/{name}/patch.obj"] = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"
        files[f"{category}/{name}/patch.mhmat"] = b"diffuseTexture patch.png\n"
        files[f"{category}/{name}/patch.png"] = png
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    return tmp_path


def test_load_assets_classifies_garments(assets_directory):
    assets = load_assets([assets_directory])
    assert [path.stem for path in assets.outfits + assets.shoes + assets.hair] == ["suit", "shoes", "bob"]


@pytest.mark.parametrize("seed", range(3))
def test_render_frames_shows_asset_panorama(assets_directory, seed):
    assets = load_assets([assets_directory])
    spec = compose_render_spec(seed, np.zeros(1), Equirectangular((64, 32)), assets, worn=True, clean=True)
    image, _ = next(render_frames(spec))
    assert (image == (200, 0, 0)).all(-1).any()


def test_load_assets_preserves_hand_shape_flexion(assets_directory):
    (shape,) = load_assets([assets_directory]).hand_shapes
    np.testing.assert_allclose(shape[:9], [0, 0, -1] * 3, atol=1e-9)
    np.testing.assert_allclose(shape[9:], [0, *[np.pi / 2] * 3] * 4, atol=1e-9)


def test_read_garment_binds_vertices_to_body(assets_directory):
    body = load_body_model().vertices
    garment = read_garment(assets_directory / "clothes/suit/suit.mhclo")
    y_scale = abs(body[791, 1] - body[881, 1]) / 2
    expected = [body[10], body[10:12].mean(0), body[12] - (0, y_scale, 0)]
    np.testing.assert_allclose(garment.binding.compute_vertices(body), expected, atol=1e-6)


def test_read_garment_expands_hidden_vertex_ranges(assets_directory):
    assert read_garment(assets_directory / "clothes/suit/suit.mhclo").hidden_vertices.tolist() == [3, 4, 5, 9]


def test_read_garment_rejects_missing_mesh(assets_directory):
    (assets_directory / "hair/bob/patch.obj").unlink()
    with pytest.raises(KinesphereError, match=r"bob\.mhclo"):
        read_garment(assets_directory / "hair/bob/bob.mhclo")


def test_load_assets_rejects_missing_directory(tmp_path):
    with pytest.raises(KinesphereError, match="not a directory"):
        load_assets([tmp_path / "missing"])


def test_load_assets_rejects_empty_directory(tmp_path):
    with pytest.raises(KinesphereError, match="contains no assets"):
        load_assets([tmp_path])
