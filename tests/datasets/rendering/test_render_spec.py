from dataclasses import replace

import numpy as np
import pytest

from kinesphere.datasets.mocap.takes import Take
from kinesphere.datasets.rendering.assets import Assets
from kinesphere.datasets.rendering.body import sample_body
from kinesphere.datasets.rendering.render_spec import compose_render_spec, render_frames
from kinesphere.datasets.rendering.rig import create_t_pose_rotations
from kinesphere.datasets.rendering.scripted import compose_scripted_spec, create_subject
from kinesphere.datasets.rendering.sensor import Sensor
from kinesphere.datasets.rendering.staging import worn_truth
from kinesphere.datasets.rendering.stills import compose_still_specs
from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.lens import is_in_image
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.motion.skeleton import JOINTS, get_bilateral_names, get_joint_indices

TIME = np.arange(3) / 2
EQUIRECTANGULAR = Equirectangular((256, 128))
UPPER_BODY = get_joint_indices("head", *get_bilateral_names("shoulder", "elbow", "wrist"))
NECK = JOINTS.index("neck")


def render_silhouettes(spec):
    """Render the people in black on white, without props."""
    is_person = spec.scene.bones[spec.scene.triangles[:, 0], 0] < spec.transforms.shape[1] - 1
    scene = spec.scene._replace(
        triangles=spec.scene.triangles[is_person],
        uv=spec.scene.uv[is_person],
        material_indices=spec.scene.material_indices[is_person],
    )
    lighting = replace(spec.lighting, colors=np.zeros((4, 3)), ambient=np.zeros(3))
    spec = replace(spec, scene=scene, lighting=lighting, panorama=np.full((2, 4, 4), 255, np.uint8), sensor=Sensor())
    return [image[..., 0] for image, _ in render_frames(spec)]


def assert_joints_on_silhouette(lens, silhouette, xyz):
    uv = lens.rays_to_pixels(xyz[UPPER_BODY])
    assert is_in_image(lens, uv).all()
    columns, rows = uv.astype(int).T
    assert (silhouette[rows, columns] < 200).all()
    assert (silhouette == 255).mean() > 0.1


@pytest.fixture(scope="module")
def stills():
    return [spec for seed in range(4) for spec in compose_still_specs(seed, 16, EQUIRECTANGULAR, Assets())]


@pytest.mark.parametrize(
    ("lens", "worn"),
    [
        (EQUIRECTANGULAR, True),
        (DualFisheye.from_fov((256, 128), 195), True),
        (Pinhole.from_fov((240, 320), 65), False),
        (Fisheye.from_fov((400, 400), 160), False),
    ],
)
def test_render_frames_draws_person_at_joints(lens, worn):
    spec = compose_render_spec(5, TIME, lens, Assets(), worn=worn, clean=True)
    for silhouette, xyz in zip(render_silhouettes(spec), spec.xyz, strict=True):
        assert_joints_on_silhouette(lens, silhouette, xyz)


def test_render_frames_antialiases_edges():
    spec = compose_render_spec(5, TIME[:1], EQUIRECTANGULAR, Assets(), worn=True, clean=True)
    assert len(np.unique(render_silhouettes(spec))) == 5  # 0 to 4 subsamples


def test_render_frames_orients_panorama():
    spec = compose_render_spec(5, TIME, EQUIRECTANGULAR, Assets(), worn=True, clean=True)
    rays = EQUIRECTANGULAR.pixels_to_rays(np.stack(np.meshgrid(np.arange(256), np.arange(128)), -1) + 0.5)
    panorama = np.dstack([127.5 + 127 * rays, np.ones((128, 256))]).round().astype(np.uint8)
    image, _ = next(render_frames(replace(spec, panorama=panorama)))
    expected = 127.5 + 127 * rays @ spec.layout.camera_to_world[0].T
    assert abs(image - expected)[render_silhouettes(spec)[0] == 255].max() < 3


def test_worn_truth_matches_rendered_clip():
    spec = compose_render_spec((1, 2), TIME, EQUIRECTANGULAR, Assets(), worn=True, clean=True)
    np.testing.assert_array_equal(spec.xyz, worn_truth((1, 2), 3, Assets(), rate=2))


def test_render_frames_labels_occluded_joints():
    specs = (compose_render_spec(seed, TIME, EQUIRECTANGULAR, Assets(), worn=True, clean=True) for seed in range(5))
    visibility = np.array([is_visible for spec in specs for _, is_visible in render_frames(spec)])
    assert visibility[:, get_joint_indices(*get_bilateral_names("wrist"))].mean() > 0.6
    assert visibility[:, get_joint_indices(*get_bilateral_names("heel"))].mean() < 0.6


def test_compose_render_spec_omits_labels_without_wearer(monkeypatch):
    monkeypatch.setattr("kinesphere.datasets.rendering.render_spec.NO_WEARER_PROBABILITY", 1)
    spec = compose_render_spec(0, TIME, EQUIRECTANGULAR, Assets(), worn=True)
    assert spec.action == "no wearer"
    assert np.isnan(spec.xyz).all()
    assert not any(is_visible.any() for _, is_visible in render_frames(spec))


def test_compose_scripted_spec_draws_every_subject_at_given_position():
    lens = Pinhole.from_fov((320, 240), 70)
    take = Take("t-pose", create_t_pose_rotations(31), np.tile([0, -0.9, 0], (31, 1)))
    body = sample_body(np.random.default_rng(0))
    subjects = [create_subject(body, take, TIME[:1], position=(x, 0, 0)) for x in (-1, 1)]
    spec = compose_scripted_spec(0, TIME[:1], lens, Assets(), subjects, (0, -1, -3), (0, -1, 0))
    (silhouette,) = render_silhouettes(spec)
    for subject, x in zip(subjects, (-1, 1), strict=True):
        (xyz,) = spec.layout.compute_joints_in_camera(subject)
        assert xyz[0, ::2] == pytest.approx([x, 3])
        assert_joints_on_silhouette(lens, silhouette, xyz)


def test_compose_still_specs_draws_wearer_at_joints(stills):
    worn_stills = [spec for spec in stills[::5] if np.isfinite(spec.xyz).all()]
    assert len(worn_stills) > 5
    for spec in worn_stills:
        assert_joints_on_silhouette(EQUIRECTANGULAR, render_silhouettes(spec)[0], spec.xyz[0])


def test_compose_still_specs_omits_labels_only_for_distant_camera(stills):
    distances = np.array([np.linalg.norm(spec.layout.compute_joints_in_camera()[0, NECK]) for spec in stills])
    is_labeled = np.array([np.isfinite(spec.xyz).all() for spec in stills])
    assert distances[is_labeled].max() < 0.45 < distances[~is_labeled].min()
