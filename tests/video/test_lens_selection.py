import math
import struct

import cv2
import numpy as np
import pytest
from PIL import Image

from kinesphere.errors import KinesphereError
from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.video.lens_selection import select_lens
from kinesphere.video.source import open_source
from kinesphere.video.writing import VideoWriter

SIZE = (512, 256)


def render_scene(lens):
    """Render a smooth random pattern on the sphere through `lens`."""
    uv = np.stack(np.meshgrid(*map(np.arange, lens.size)), -1).astype(np.float32) + 0.5
    rng = np.random.default_rng(0)
    waves = np.sin(lens.pixels_to_rays(uv) @ rng.normal(0, 8, (3, 24)).astype(np.float32) + np.arange(24, dtype="f4"))
    return np.nan_to_num((140 + 12 * waves @ rng.normal(size=(24, 3))).clip(50, 255)).astype(np.uint8)


@pytest.fixture
def open_photo(tmp_path):
    def save_and_open(rgb, **tags):
        Image.fromarray(rgb).save(tmp_path / "a.jpg", quality=92, **tags)
        return open_source(tmp_path / "a.jpg")

    return save_and_open


def write_video(path, images):
    with VideoWriter(path, images[0].shape[1::-1], 30) as writer:
        for image in images:
            writer.write(image)
    return path


def make_box(kind, payload):
    return struct.pack(">I4s", len(payload) + 8, kind) + payload


def append_box(path, parents, new_box):
    """Append a box to the last of the nested `parents` of an MP4 whose index precedes its frames."""
    data = bytearray(path.read_bytes())

    def grow_size_field(offset):
        size = struct.unpack_from(">I", data, offset)[0]
        struct.pack_into(">I", data, offset, size + len(new_box))
        return size

    grow_size_field(data.index(b"stco") + 12)  # the one chunk's offset
    offset = 0
    for kind in parents:
        offset = data.index(kind, offset) - 4
        end = offset + grow_size_field(offset)
    path.write_bytes(data[:end] + new_box + data[end:])
    return open_source(path)


def tag_spherical_v2(path, projection):
    header = make_box(b"svhd", bytes(5)) + make_box(b"proj", make_box(b"prhd", bytes(16)) + projection)
    return append_box(path, [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"], make_box(b"sv3d", header))


@pytest.mark.parametrize(
    "lens",
    [
        Equirectangular(SIZE),
        Fisheye.from_fov(SIZE, 180),
        Fisheye.from_fov((300, 300), 180),
        Pinhole.from_fov(SIZE, 65),
    ],
    ids=lambda lens: lens.name,
)
def test_select_lens_detects_projection(open_photo, lens):
    assert select_lens(open_photo(render_scene(lens))).lens == lens


@pytest.mark.parametrize("circle", [(250, 132, 115), (256, 128, 160)])
def test_select_lens_measures_image_circle(open_photo, circle):
    lens = select_lens(open_photo(render_scene(Fisheye.from_fov(SIZE, 190, circle))), fov=190).lens
    np.testing.assert_allclose([*lens.center, lens.focal[0] * lens.max_angle], circle, atol=1.5)


@pytest.mark.parametrize("rolls", [(0, 0), (0, 90), (90, 90), (90, -90), (-90, 83)])
def test_select_lens_matches_overlap(open_photo, rolls):
    source = open_photo(render_scene(DualFisheye.from_fov(SIZE, 200, rolls)))
    lens = select_lens(source).lens
    assert lens.fov == pytest.approx(200, abs=1)
    assert lens.roll_degrees == pytest.approx((0, sum(rolls)), abs=0.6)
    assert select_lens(source, turn=rolls[0]).lens.roll_degrees == pytest.approx(rolls, abs=0.6)


def test_select_lens_locates_circles_above_black_band(open_photo):
    lens = select_lens(
        open_photo(np.pad(render_scene(DualFisheye.from_fov(SIZE, 190)), ((0, 32), (0, 0), (0, 0))))
    ).lens
    np.testing.assert_allclose(lens.circles, [(128, 128, 128), (384, 128, 128)], atol=1.5)


def test_select_lens_keeps_difficult_images_pinhole(open_photo):
    image = render_scene(Pinhole.from_fov(SIZE, 65))
    distance = np.hypot(np.arange(512) - 256, np.arange(256)[:, None] - 128)[..., None]
    backdrop = np.full_like(image, 180)
    backdrop[170:] = 90
    images = {
        "letterbox": np.pad(image[30:-30], ((30, 30), (0, 0), (0, 0))),
        "black backdrop": cv2.ellipse(image * 0, (256, 200), (50, 150), 0, 0, 360, (200, 150, 120), cv2.FILLED),
        "dark": image // 7,
        "black": image * 0,
        "torch": (200 * np.exp(-((distance / 80) ** 2))).repeat(3, 2).astype(np.uint8),
        "studio": cv2.rectangle(backdrop, (230, 40), (280, 230), (20, 30, 90), cv2.FILLED),
    }
    for name, rgb in images.items():
        assert select_lens(open_photo(rgb)).lens == Pinhole.from_fov(SIZE, 65), name


def test_select_lens_skips_black_frames(tmp_path):
    sphere = render_scene(Equirectangular(SIZE))
    source = open_source(write_video(tmp_path / "a.mp4", [sphere * 0] * 10 + [sphere]))
    assert select_lens(source).lens == Equirectangular(SIZE)


def test_select_lens_rejects_untagged_stereo(open_photo):
    source = open_photo(np.vstack([render_scene(Equirectangular(SIZE))] * 2))
    for name in (None, "equirectangular"):
        with pytest.raises(KinesphereError, match="stereo"):
            select_lens(source, name)


def test_full_frame_fisheye_spans_longer_side(open_photo):
    lens = select_lens(open_photo(render_scene(Pinhole.from_fov(SIZE, 65))), "fisheye", 180).lens
    np.testing.assert_allclose(lens.rays_to_pixels(np.array([1.0, 0, 0])), [512, 128])
    assert np.isfinite(lens.pixels_to_rays(np.zeros(2))).all()


def test_select_lens_reads_exif_focal_length(open_photo):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0xA405] = 18
    source = open_photo(np.zeros((200, 300, 3), np.uint8), exif=exif)
    assert select_lens(source).lens.focal[0] == pytest.approx(150)  # 90° across 36 mm
    assert select_lens(source, fov=40).lens == Pinhole.from_fov((300, 200), 40)


CROP_FIELDS = {
    "ProjectionType": "equirectangular",
    "FullPanoWidthPixels": 4000,
    "FullPanoHeightPixels": 2000,
    "CroppedAreaImageWidthPixels": 2000,
    "CroppedAreaImageHeightPixels": 1000,
    "CroppedAreaLeftPixels": 1000,
    "CroppedAreaTopPixels": 0,
}
BLACK = np.zeros((32, 64, 3), np.uint8)


def assert_cropped(source):
    selection = select_lens(source)
    lens = selection.lens
    np.testing.assert_allclose([*lens.longitudes, *lens.latitudes], np.array([-1, 1, -1, 0]) * math.pi / 2, atol=1e-6)
    assert selection.lens_origin == "read"


@pytest.mark.parametrize("field", ['GPano:{0}="{1}" ', "<GPano:{0}>{1}</GPano:{0}>\n"])
def test_select_lens_reads_gpano(open_photo, field):
    source = open_photo(BLACK, xmp="".join(field.format(*item) for item in CROP_FIELDS.items()).encode())
    assert_cropped(source)
    assert select_lens(source, "pinhole").lens.name == "pinhole"


def test_select_lens_reads_spherical_v1(tmp_path):
    fields = {"Spherical": "true", "Stitched": "true", "StitchingSoftware": "test", **CROP_FIELDS}
    xml = "".join(f"<GSpherical:{key}>{value}</GSpherical:{key}>" for key, value in fields.items())
    payload = bytes.fromhex("ffcc8263f8554a938814587a02521fdd") + f"{xml}</rdf:SphericalVideo>".encode()
    assert_cropped(append_box(write_video(tmp_path / "a.mp4", [BLACK]), [b"moov", b"trak"], make_box(b"uuid", payload)))


def test_select_lens_reads_spherical_v2(tmp_path):
    bounds = struct.pack(">5I", 0, 0, 2**31, 2**30, 2**30)  # flags, top, bottom, left, right
    assert_cropped(tag_spherical_v2(write_video(tmp_path / "a.mp4", [BLACK]), make_box(b"equi", bounds)))
    full_sphere = tag_spherical_v2(write_video(tmp_path / "b.mp4", [BLACK]), make_box(b"equi", bytes(20)))
    assert select_lens(full_sphere).lens == Equirectangular((64, 32))
    with pytest.raises(KinesphereError, match="cubemap"):
        select_lens(tag_spherical_v2(write_video(tmp_path / "c.mp4", [BLACK]), make_box(b"cbmp", bytes(12))))


@pytest.mark.parametrize(
    "options",
    [
        {"lens": "cylinder"},
        {"fov": 0},
        {"fov": math.nan},
        {"fov": 60, "calibration": "a.yaml"},
        {"lens": "equirectangular", "fov": 90},
        {"lens": "pinhole", "turn": 90},
        {"lens": "dual-fisheye", "fov": 0},
    ],
)
def test_select_lens_rejects_invalid_options(open_photo, options):
    with pytest.raises(KinesphereError):
        select_lens(open_photo(BLACK), **options)


@pytest.mark.parametrize("name", ["GPFR0012.MP4", "GPBK0012.MP4", "VID_20200101_00_001.insv"])
def test_select_lens_reports_single_raw_lens(tmp_path, name):
    path = write_video(tmp_path / "a.mp4", [render_scene(Pinhole.from_fov((256, 248), 90))] * 2).rename(tmp_path / name)
    selection = select_lens(open_source(path))
    assert selection.lens.name == "fisheye"
    assert "half of the sphere" in selection.reason


def add_bars(content, size, color=0):
    image = np.full((size[1], size[0], 3), color, np.uint8)
    top, left = (np.array(image.shape[:2]) - content.shape[:2]) // 2
    image[top : top + content.shape[0], left : left + content.shape[1]] = content
    return image


def make_logo(size):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    return cv2.circle(image, (size[0] // 2, size[1] // 2), round(0.45 * size[1]), (30, 90, 200), cv2.FILLED)


@pytest.mark.parametrize(
    "lens", [Pinhole.from_fov((320, 180), 65), Equirectangular(SIZE), Fisheye.from_fov(SIZE, 180)], ids=lambda x: x.name
)
@pytest.mark.parametrize("preset", ["ultrafast", "veryfast"], ids=["one-keyframe", "scene-cuts"])
def test_select_lens_ignores_opening_logo(tmp_path, lens, preset):
    with VideoWriter(path := tmp_path / "a.mp4", lens.size, 30, preset=preset) as writer:
        for image in [make_logo(lens.size)] * 15 + [render_scene(lens)] * 30:
            writer.write(image)
    selection = select_lens(open_source(path))
    assert selection.lens == lens
    assert selection.ambiguity == ""


def test_select_lens_samples_frame_directory(tmp_path):
    lens = Pinhole.from_fov((320, 180), 65)
    for index, image in enumerate([render_scene(Fisheye.from_fov(lens.size, 180))] * 2 + [render_scene(lens)] * 8):
        Image.fromarray(image).save(tmp_path / f"{index}.png")
    assert select_lens(open_source(tmp_path, fps=30)).lens == lens


def test_select_lens_names_options_for_mixed_clip(tmp_path, caplog):
    images = [render_scene(lens) for lens in (Fisheye.from_fov((320, 180), 180), Pinhole.from_fov((320, 180), 65))]
    selection = select_lens(open_source(write_video(tmp_path / "a.mp4", [images[0]] * 12 + [images[1]] * 18)))
    assert selection.reason.endswith("set lens to pinhole or fisheye")
    assert selection.ambiguity in caplog.text


def test_select_lens_names_options_for_seamless_2_to_1_image(open_photo):
    source = open_photo(render_scene(Pinhole.from_fov(SIZE, 65)))
    assert "pinhole or equirectangular" in select_lens(source).ambiguity
    assert select_lens(source, "pinhole").ambiguity == ""


@pytest.mark.parametrize("content_size", [(202, 360), (480, 360), (400, 300), (640, 272)])
@pytest.mark.parametrize("color", [0, 255])
def test_pinhole_fov_spans_content_inside_bars(open_photo, content_size, color):
    content_lens = Pinhole.from_fov(content_size, 65)
    selection = select_lens(open_photo(add_bars(render_scene(content_lens), (640, 360), color)))
    assert selection.lens.focal == pytest.approx(content_lens.focal, rel=0.01)
    assert selection.lens.center == (320, 180)
    assert selection.with_fov(90).focal[0] == pytest.approx(max(content_size) / 2, rel=0.01)


def test_pinhole_fov_spans_content_inside_blurred_bars(open_photo):
    content = cv2.resize(np.random.default_rng(0).integers(0, 256, (90, 50, 3), np.uint8), (202, 360))
    image = cv2.GaussianBlur(cv2.resize(content, (640, 360)), (0, 0), 15) // 2
    image[:, 219:421] = content
    assert select_lens(open_photo(image)).content_size == pytest.approx((202, 360), abs=2)


@pytest.mark.parametrize("size", [(512, 288), (512, 384), (640, 256)])
def test_select_lens_detects_panorama_inside_bars(open_photo, size):
    lens = select_lens(open_photo(add_bars(render_scene(Equirectangular(SIZE)), size))).lens
    rays = np.array([[1.0, -1, -1], [-1, 2, 0.5]])
    expected = Equirectangular(SIZE).rays_to_pixels(rays) + np.subtract(size, SIZE) / 2
    np.testing.assert_allclose(lens.rays_to_pixels(rays), expected, atol=1)


@pytest.mark.parametrize("patch", ["logo", "black caps"])
def test_select_lens_detects_panorama_with_polar_patch(open_photo, patch):
    image = render_scene(Equirectangular(SIZE))
    if patch == "logo":
        image[-40:] = np.random.default_rng(0).integers(0, 256, (40, 512, 1))
    else:
        image[:20] = image[-20:] = 0
    assert select_lens(open_photo(image)).lens == Equirectangular(SIZE)


@pytest.mark.parametrize("peak_level", [40, 70])
def test_select_lens_detects_fisheye_with_flare(open_photo, peak_level):
    image = render_scene(Fisheye.from_fov((400, 300), 180, (200, 150, 135)))
    flare = np.linspace(30, peak_level, 400).astype(np.uint8)[None, :, None]
    lens = select_lens(open_photo(np.where(image.any(-1, keepdims=True), image, flare))).lens
    np.testing.assert_allclose([*lens.center, lens.focal[0] * lens.max_angle], (200, 150, 135), atol=2)


@pytest.mark.parametrize(
    ("lens", "options", "expected_origins"),
    [
        (Pinhole.from_fov(SIZE, 65), {}, ("assumed", "assumed", True)),
        (Pinhole.from_fov(SIZE, 65), {"lens": "pinhole"}, ("given", "assumed", True)),
        (Pinhole.from_fov(SIZE, 65), {"fov": 50}, ("assumed", "given", False)),
        (Fisheye.from_fov(SIZE, 180), {}, ("detected", "assumed", False)),
        (DualFisheye.from_fov(SIZE, 200), {}, ("detected", "detected", False)),
    ],
)
def test_select_lens_reports_origins(open_photo, lens, options, expected_origins):
    selection = select_lens(open_photo(render_scene(lens)), **options)
    assert (selection.lens_origin, selection.fov_origin, selection.has_assumed_pinhole_fov) == expected_origins
