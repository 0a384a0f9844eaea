import json

import cv2
import numpy as np
import pytest
import yaml

from kinesphere.errors import KinesphereError
from kinesphere.lenses.calibration.reader import read_calibration, read_world_axes
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.reoriented import Orientation, Reoriented
from kinesphere.lenses.unified import DoubleSphere, ExtendedUnified, Unified

SIZE = (1920, 1080)
FOCAL = (1400.0, 1410.0)
CENTER = (950.5, 545.5)
MATRIX = [[1400.0, 0.0, 950.0], [0.0, 1410.0, 545.0], [0.0, 0.0, 1.0]]
FIVE_COEFFICIENTS = (-0.1, 0.02, 1e-05, 0.002, 0.003)
FOUR_COEFFICIENTS = FIVE_COEFFICIENTS[:4]
LENS = Pinhole(SIZE, FOCAL, CENTER, FIVE_COEFFICIENTS)
RAY = np.array([0.3, -0.2, 1.0])


@pytest.fixture
def write_json(tmp_path):
    def write_file(**changes):
        entries = {"image_width": 1920, "image_height": 1080, "camera_matrix": MATRIX, "dist_coeffs": FIVE_COEFFICIENTS}
        (tmp_path / "a.json").write_text(json.dumps({k: v for k, v in (entries | changes).items() if v is not None}))
        return tmp_path / "a.json"

    return write_file


@pytest.mark.parametrize("suffix", ["yaml", "json", "xml"])
def test_reader_reads_opencv_file_storage(tmp_path, suffix):
    storage = cv2.FileStorage(str(path := tmp_path / f"a.{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 1920)
    storage.write("image_height", 1080)
    storage.write("camera_matrix", np.array(MATRIX))
    storage.write("distortion_coefficients", np.array([FIVE_COEFFICIENTS]))
    storage.release()
    assert read_calibration(path, SIZE) == LENS


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_reader_accepts_any_line_ending(tmp_path, newline):
    text = f"%YAML:1.0\nimageSize: [1920, 1080]\ncameraMatrix: {MATRIX}\ndistCoeffs: {list(FIVE_COEFFICIENTS)}\n"
    (path := tmp_path / "a.yml").write_text(text, encoding="utf-8-sig", newline=newline)
    assert read_calibration(path, SIZE) == LENS


def test_reader_needs_model_for_four_coefficients(write_json):
    with pytest.raises(KinesphereError, match="pinhole or fisheye"):
        read_calibration(write_json(dist_coeffs=FOUR_COEFFICIENTS), SIZE)
    for lens_class in (Pinhole, Fisheye):
        assert read_calibration(write_json(dist_coeffs=FOUR_COEFFICIENTS), SIZE, model=lens_class.name) == lens_class(
            SIZE, FOCAL, CENTER, FOUR_COEFFICIENTS
        )
    assert (
        read_calibration(write_json(dist_coeffs=FOUR_COEFFICIENTS, distortion_model="equidistant"), SIZE).name
        == "fisheye"
    )
    with pytest.raises(KinesphereError, match="describes a pinhole"):
        read_calibration(write_json(), SIZE, model="fisheye")


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"camera_matrix": None}, "no camera_matrix"),
        ({"dist_coeffs": None}, "no distortion_coefficients"),
        ({"image_height": None}, "no image_height"),
        ({"dist_coeffs": [0, 0, 0]}, "3 numbers"),
        ({"dist_coeffs": ["0,1", 0, 0, 0, 0]}, "non-numeric"),
        ({"camera_matrix": [0, 0, 950, 0, 0, 545, 0, 0, 1]}, "positive"),
        ({"image_width": 1440}, "1440×1080"),
        ({"image_width": 1080, "image_height": 1920}, "same orientation"),
        ({"distortion_model": "fov"}, "'fov'"),
    ],
)
def test_reader_names_invalid_entry(write_json, changes, expected_message):
    with pytest.raises(KinesphereError, match=expected_message):
        read_calibration(write_json(**changes), SIZE)


@pytest.mark.parametrize("suffix", ["yaml", "json", "xml", "toml", "txt", "mat"])
def test_reader_rejects_other_files_in_one_line(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    for content in (None, b"", b"[a: <\nb", b"\xff\xd8\xff"):
        if content is not None:
            path.write_bytes(content)
        with pytest.raises(KinesphereError) as error_info:
            read_calibration(path, SIZE)
        assert "\n" not in str(error_info.value)


def test_reader_rescales_to_image_size(write_json):
    np.testing.assert_allclose(
        read_calibration(write_json(), (960, 540)).rays_to_pixels(RAY), LENS.rays_to_pixels(RAY) / 2
    )
    assert read_calibration(write_json(image_height=1088), SIZE) == LENS


def test_reader_applies_calibration_of_stored_frames(write_json):
    u, v = LENS.rays_to_pixels(RAY)
    clockwise = read_calibration(write_json(), (1080, 1920), orientation=Orientation(transposed=True, flip_u=True))
    np.testing.assert_allclose(clockwise.rays_to_pixels(np.array([-RAY[1], RAY[0], 1])), [1080 - v, u])
    stretched = read_calibration(write_json(), (3840, 1080), stored_size=SIZE)
    np.testing.assert_allclose(stretched.rays_to_pixels(RAY), [2 * u, v])


def test_reader_selects_camera_by_name(tmp_path):
    table = "[{0}]\nname = '{0}'\nsize = [1920.0, 1080.0]\nmatrix = {1}\ndistortions = {2}\n{3}\n"
    text = table.format("cam_01", MATRIX, list(FOUR_COEFFICIENTS), "") + table.format(
        "cam_10", MATRIX, list(FOUR_COEFFICIENTS), "fisheye = true"
    )
    (path := tmp_path / "a.toml").write_text(text + "[metadata]\nerror = 0.3\n")
    assert read_calibration(path, SIZE, stem="trial3-Cam1") == Pinhole(SIZE, FOCAL, CENTER, FOUR_COEFFICIENTS)
    assert read_calibration(f"{path}:cam_10", SIZE, stem="cam_01") == Fisheye(SIZE, FOCAL, CENTER, FOUR_COEFFICIENTS)
    for name in (path, f"{path}:cam_02"):
        with pytest.raises(KinesphereError, match="cam_01, cam_10"):
            read_calibration(name, SIZE, stem="walk")


@pytest.mark.parametrize(
    ("model", "shape", "distortion", "expected"),
    [
        ("pinhole", [], "radtan", Pinhole(SIZE, FOCAL, CENTER, FOUR_COEFFICIENTS)),
        ("pinhole", [], "equidistant", Fisheye(SIZE, FOCAL, CENTER, FOUR_COEFFICIENTS)),
        ("omni", [1.2], "radtan", Unified(SIZE, FOCAL, CENTER, 1.2, FOUR_COEFFICIENTS)),
        ("ds", [-0.2, 0.6], "none", DoubleSphere(SIZE, FOCAL, CENTER, xi=-0.2, alpha=0.6)),
        ("eucm", [0.6, 1.1], "none", ExtendedUnified(SIZE, FOCAL, CENTER, alpha=0.6, beta=1.1)),
    ],
)
def test_reader_reads_kalibr_models(tmp_path, model, shape, distortion, expected):
    camera = {
        "camera_model": model,
        "intrinsics": [*shape, 1400, 1410, 950, 545],
        "distortion_model": distortion,
        "distortion_coeffs": [] if distortion == "none" else list(FOUR_COEFFICIENTS),
        "resolution": list(SIZE),
    }
    (path := tmp_path / "camchain.yaml").write_text(yaml.safe_dump({"cam0": camera}))
    assert read_calibration(path, SIZE) == expected


def test_reader_matches_ocamcalib_cam2world(tmp_path):
    (path := tmp_path / "calib_results.txt").write_text(
        "#direct\n\n3 -2.0e+02 0.0 1.5e-03 \n\n#inverse\n\n2 300 150\n\n"
        "#center: row and column\n\n380.0 510.0\n\n#affine\n\n1.01 0.002 -0.003\n\n#size\n\n768 1024\n"
    )
    row, column = 100, 800
    y, x = np.linalg.solve([[1.01, 0.002], [-0.003, 1]], [row - 380, column - 510])
    ray = np.array([x, y, 200 - 1.5e-3 * (y**2 + x**2)])
    for scale in (1, 2):
        lens = read_calibration(path, (1024 * scale, 768 * scale))
        actual = lens.pixels_to_rays(np.array([column + 0.5, row + 0.5]) * scale)
        np.testing.assert_allclose(actual, ray / np.linalg.norm(ray))


@pytest.mark.parametrize("seed", range(12))
def test_reader_matches_opencv_projection(tmp_path, seed):
    rng = np.random.default_rng(seed)
    matrix = np.array(MATRIX) * rng.uniform(0.9, 1.1, (3, 3))
    matrix[2, 2] = 1
    coefficients = rng.normal(0, 10.0 ** rng.integers(-7, -1), (1, rng.choice([5, 8, 12, 14])))
    storage = cv2.FileStorage(str(path := tmp_path / f"a.{('yaml', 'json', 'xml')[seed % 3]}"), cv2.FILE_STORAGE_WRITE)
    entries = {
        "image_width": 1920,
        "image_height": 1080,
        "camera_matrix": matrix,
        "distortion_coefficients": coefficients,
    }
    for key in rng.permutation(list(entries)).tolist():
        storage.write(key, entries[key])
    storage.release()
    rays = np.column_stack([rng.uniform(-0.35, 0.35, (20, 2)), np.ones(20)])
    expected = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, coefficients)[0][:, 0] + 0.5
    assert read_calibration(path, SIZE).rays_to_pixels(rays) == pytest.approx(expected, abs=1e-3)


def read_text_calibration(path, text, size=SIZE, **options):
    path.write_text(text)
    return read_calibration(path, size, **options)


def test_reader_applies_omnidir_xi(write_json):
    lens = read_calibration(write_json(xi=1.87, dist_coeffs=[0, 0, 0, 0]), SIZE)
    angle = np.radians(60)
    u = CENTER[0] + FOCAL[0] * np.sin(angle) / (np.cos(angle) + 1.87)
    np.testing.assert_allclose(lens.pixels_to_rays(np.array([u, CENTER[1]])), [np.sin(angle), 0, np.cos(angle)])


ROS_HEADER = "header:\n  seq: 3\n  frame_id: cam\nheight: 1080\nwidth: 1920\n"
ROS_MATRIX = np.ravel(MATRIX).tolist()


@pytest.mark.parametrize("suffix", ["yaml", "txt"])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (f"distortion_model: plumb_bob\nD: {list(FIVE_COEFFICIENTS)}\nK: {ROS_MATRIX}\n", LENS),
        (f"distortion_model: plumb_bob\nD: {FIVE_COEFFICIENTS}\nK: {tuple(ROS_MATRIX)}\n", LENS),
        (yaml.safe_dump({"d": list(FIVE_COEFFICIENTS), "k": ROS_MATRIX}), LENS),
        (f"distortion_model: ''\nD: []\nK: {ROS_MATRIX}\n", Pinhole(SIZE, FOCAL, CENTER)),
        (
            f"distortion_model: equidistant\nD: {[*FOUR_COEFFICIENTS, 0.0]}\nK: {ROS_MATRIX}\n",
            Fisheye(SIZE, FOCAL, CENTER, FOUR_COEFFICIENTS),
        ),
    ],
    ids=["ros1", "tuples", "ros2", "no-distortion", "padded-fisheye"],
)
def test_reader_reads_ros_topic_echo(tmp_path, suffix, fields, expected):
    text = f"{ROS_HEADER}{fields}---\n" * 2 + "header:\n  seq: [5"
    assert read_text_calibration(tmp_path / f"echo.{suffix}", text) == expected


def test_reader_applies_ros_roi(tmp_path):
    text = f"{ROS_HEADER}D: []\nK: {ROS_MATRIX}\nroi: {{x_offset: 100, y_offset: 40, width: 960, height: 540}}\n"
    assert read_text_calibration(tmp_path / "a.yaml", text, (960, 540)) == Pinhole((960, 540), FOCAL, (850.5, 505.5))


def test_reader_reads_ros_ost(tmp_path):
    camera = (
        "# oST version 5.0 parameters\n\n[image]\n\nwidth\n1920\n\nheight\n1080\n\n[narrow_stereo/{}]\n\n"
        "camera matrix\n{} 0 950\n0 1410 545\n0 0 1\n\ndistortion\n-0.1 0.02 0.00001 0.002 0.003\n\n"
        "rectification\n1 0 0\n0 1 0\n0 0 1\n\nprojection\n1300 0 940 0\n0 1300 540 0\n0 0 1 0\n"
    )
    path = tmp_path / "ost.txt"
    assert read_text_calibration(path, camera.format("left", 1400)) == LENS
    path.write_text(camera.format("left", 900) + camera.format("right", 1400))
    assert read_calibration(f"{path}:right", SIZE) == LENS


@pytest.mark.parametrize(
    ("model", "parameters", "expected"),
    [
        ("SIMPLE_RADIAL", "1400 950.5 545.5 0.1", Pinhole(SIZE, (1400, 1400), CENTER, (0.1, 0, 0, 0))),
        ("PINHOLE", "1400 1410 950.5 545.5", Pinhole(SIZE, FOCAL, CENTER, (0, 0, 0, 0))),
        ("OPENCV", "1400 1410 950.5 545.5 -0.1 0.02 1e-05 0.002", Pinhole(SIZE, FOCAL, CENTER, FOUR_COEFFICIENTS)),
        ("RADIAL_FISHEYE", "1400 950.5 545.5 0.1 0.2", Fisheye(SIZE, (1400, 1400), CENTER, (0.1, 0.2, 0, 0))),
    ],
)
def test_reader_reads_colmap_cameras(tmp_path, model, parameters, expected):
    text = f"# Camera list\n1 SIMPLE_PINHOLE 640 480 500 320 240\n2 {model} 1920 1080 {parameters}\n"
    assert read_text_calibration(tmp_path / "cameras.txt", text, stem="cam2") == expected


GYROFLOW_PROFILE = {
    "name": "Wide 16:9",
    "camera_model": "HERO8 Black",
    "calib_dimension": {"w": 1920, "h": 1080},
    "input_horizontal_stretch": 1.0,
    "distortion_model": None,
    "fisheye_params": {"RMS_error": 0.5, "camera_matrix": MATRIX, "distortion_coeffs": FOUR_COEFFICIENTS},
}


def test_reader_reads_gyroflow_profile(tmp_path):
    lens = read_text_calibration(tmp_path / "a.json", json.dumps(GYROFLOW_PROFILE))
    assert lens == Fisheye(SIZE, FOCAL, CENTER, FOUR_COEFFICIENTS)


def test_reader_rejects_gyroflow_digital_lens(tmp_path):
    with pytest.raises(KinesphereError, match="digital_lens"):
        read_text_calibration(tmp_path / "a.json", json.dumps(GYROFLOW_PROFILE | {"digital_lens": "gopro_superview"}))


ROTATION_VECTOR = [np.pi / 2, 0.0, 0.0]
ROTATION_MATRIX = [[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]]


def write_rig(directory, *rotations):
    path = directory / "rig.toml"
    tables = (f"[cam_{index}]\nmatrix = {MATRIX}\nrotation = {rotation}\n" for index, rotation in enumerate(rotations))
    path.write_text("".join(tables))
    return path


@pytest.mark.parametrize("rotation", [ROTATION_VECTOR, ROTATION_MATRIX])
def test_world_axes_are_columns_in_camera_frame(tmp_path, rotation):
    axes = read_world_axes(write_rig(tmp_path, rotation, [0.0, 1.0, 0.0], '"null"'), "cam_0", LENS)
    np.testing.assert_allclose(axes, ROTATION_MATRIX, atol=1e-12)


def test_world_axes_follow_display_rotation(tmp_path):
    lens = Reoriented(LENS, Orientation(transposed=True, flip_u=True))
    axes = read_world_axes(write_rig(tmp_path, ROTATION_VECTOR), "", lens)
    np.testing.assert_allclose(axes[:, 2], [1, 0, 0], atol=1e-12)


@pytest.mark.parametrize("stem", ["cam_0", "cam_1"])
@pytest.mark.parametrize("identity", [[0, 0, 0], [-0.016, 0.002, -0.001], np.eye(3).tolist()])
def test_world_axes_are_none_for_reference_camera_frame(tmp_path, identity, stem):
    assert read_world_axes(write_rig(tmp_path, identity, ROTATION_VECTOR), stem, LENS) is None


def test_world_axes_are_none_without_extrinsics(write_json):
    assert read_world_axes(write_json(), "", LENS) is None


def test_world_axes_reject_non_orthonormal_matrix(tmp_path):
    with pytest.raises(KinesphereError, match="not a rotation matrix"):
        read_world_axes(write_rig(tmp_path, MATRIX), "", LENS)
