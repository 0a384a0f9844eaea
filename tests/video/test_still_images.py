import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin

from kinesphere.errors import KinesphereError
from kinesphere.video.source import open_source
from kinesphere.video.still_images import OVERLAY_MARKER

GRADIENT = np.linspace(0, 255, 64).astype(np.uint8)[None, :, None].repeat(48, 0).repeat(3, 2)
PAGES = [Image.new("RGB", (64, 48), (level,) * 3) for level in (0, 60, 120, 180)]


def read_levels(source):
    return [round(frame.picture.rgb().mean() / 60) * 60 for frame in source.frames()]


@pytest.mark.parametrize("name", ["a.heic", "renamed.jpg"])
def test_source_reads_rotated_heic(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8769)[0xA405] = 26
    pillow_heif.from_bytes("RGB", (64, 48), GRADIENT.tobytes()).save(tmp_path / name, quality=95, exif=exif.tobytes())
    source = open_source(tmp_path / name)
    np.testing.assert_allclose(source.first_image.rgb(), np.rot90(GRADIENT, -1), atol=6)
    assert source.metadata.focal_35mm == 26


def test_source_reads_jfif_as_still(tmp_path):
    Image.fromarray(GRADIENT).save(tmp_path / "a.jfif", "JPEG")
    source = open_source(tmp_path / "a.jfif")
    assert source.is_still
    np.testing.assert_allclose(source.first_image.rgb(), GRADIENT, atol=4)


@pytest.mark.parametrize("bit_depth", [10, 12, 16])
@pytest.mark.parametrize("suffix", ["tiff", "png"])
@pytest.mark.parametrize("is_color", [False, True])
def test_source_scales_sensor_bit_depth(tmp_path, bit_depth, suffix, is_color):
    expected = GRADIENT // np.array([1, 2, 4], np.uint8) if is_color else GRADIENT
    pixels = expected.astype(np.uint16) << (bit_depth - 8)
    cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), pixels[..., ::-1] if is_color else pixels[..., 0])
    np.testing.assert_array_equal(open_source(path).first_image.rgb(), expected)


def test_tiff_pages_are_frames(tmp_path):
    PAGES[0].save(path := tmp_path / "a.tiff", save_all=True, append_images=PAGES[1:])
    assert read_levels(open_source(path, fps=10)) == [0, 60, 120, 180]
    assert [frame.time for frame in open_source(path, fps=10).frames(0.15)] == [0.2, 0.3]


def test_tiff_stack_requires_fps(tmp_path):
    PAGES[0].save(path := tmp_path / "a.tiff", save_all=True, append_images=PAGES[1:])
    with pytest.raises(KinesphereError, match=r"4 pages.*set fps"):
        open_source(path)


def test_tiff_thumbnail_is_not_a_frame(tmp_path):
    PAGES[1].save(path := tmp_path / "a.tiff", save_all=True, append_images=[PAGES[1].resize((16, 12))])
    assert open_source(path).is_still


def test_animated_avif_keeps_frame_durations(tmp_path):
    PAGES[0].save(path := tmp_path / "a.avif", save_all=True, append_images=PAGES[1:], duration=[100, 200, 50, 50])
    source = open_source(path)
    assert read_levels(source) == [0, 60, 120, 180]
    np.testing.assert_allclose([frame.time for frame in source.frames()], [0, 0.1, 0.3, 0.35], atol=1e-3)


def test_directory_excludes_overlays(tmp_path):
    PAGES[1].save(tmp_path / "1.jpg")
    PAGES[2].save(tmp_path / "2.jpg")
    PAGES[0].save(tmp_path / "1.overlay.jpg")
    PAGES[0].save(tmp_path / "check.jpg", comment=OVERLAY_MARKER)
    png_text = PngImagePlugin.PngInfo()
    png_text.add_text("Software", OVERLAY_MARKER)
    PAGES[0].save(tmp_path / "check.png", pnginfo=png_text)
    assert read_levels(open_source(tmp_path, fps=30)) == [60, 120]


@pytest.fixture
def frame_directory(tmp_path):
    for index in range(48):
        PAGES[1].save(tmp_path / f"{index}.bmp")
    return tmp_path


def test_fingerprint_covers_every_frame(frame_directory):
    fingerprint = open_source(frame_directory, fps=30).fingerprint
    PAGES[2].save(frame_directory / "1.bmp")
    assert not open_source(frame_directory, fps=30).matches_fingerprint(fingerprint)


def test_fingerprint_covers_every_byte(tmp_path):
    image = Image.new("RGB", (1000, 1000))
    image.save(path := tmp_path / "a.bmp")
    fingerprint = open_source(path).fingerprint
    image.putpixel((0, 930), (1, 0, 0))
    image.save(path)
    assert open_source(path).fingerprint != fingerprint


def test_matches_fingerprint_accepts_format_1(frame_directory):
    assert open_source(frame_directory, fps=30).matches_fingerprint("5fed59ecd369033f067b4dd457ec89eb")
    assert open_source(frame_directory / "0.bmp").matches_fingerprint("9db2815d83f3796d4fa19777dbac78c6")
    assert not open_source(frame_directory / "0.bmp").matches_fingerprint("5fed59ecd369033f067b4dd457ec89eb")
