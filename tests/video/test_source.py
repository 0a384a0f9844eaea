import re
import struct
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from kinesphere.errors import KinesphereError
from kinesphere.video.picture import Picture
from kinesphere.video.source import open_source
from kinesphere.video.writing import VideoWriter

QUADRANT_COLORS = np.array([[(200, 40, 40), (40, 200, 40)], [(40, 40, 200), (200, 200, 200)]], np.uint8)
TEST_CARD = QUADRANT_COLORS.repeat(24, 0).repeat(32, 1)


def encode_video(path, images, *, ticks=None, codec="libx264", options=None, setup=None, **context):
    """`ticks` are the frames' times in thirtieths of a second."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 30, options or {})
        height, width = images[0].shape[:2]
        for name, value in {"width": width, "height": height, "pix_fmt": "yuv420p", **context}.items():
            setattr(stream.codec_context, name, value)
        if setup:
            setup(stream)
        for tick, image in zip(ticks or range(len(images)), images, strict=True):
            frame = av.VideoFrame.from_ndarray(image)
            frame.pts, frame.time_base = tick, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def make_indexed_images(count):
    return [np.full((48, 64, 3), 4 * index, np.uint8) for index in range(count)]


def read_index(frame):
    return round(frame.picture.thumbnail().mean() / 4)


def make_noise_images(count):
    return list(np.random.default_rng(0).integers(0, 256, (count, 48, 64, 3), np.uint8))


def read_first_image(path):
    return next(open_source(path).frames()).picture


def make_pixel_centers(width, height):
    return np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1).astype(np.float32) + 0.5


def assert_quadrants_equal(picture, expected, tolerance=4):
    """Assert that every accessor returns the four quadrant colors of `expected`."""
    assert picture.size == expected.shape[1::-1]

    def get_quadrants(image):
        rows, columns = image.shape[:2]
        return image[rows // 4 :: rows // 2, columns // 4 :: columns // 2].astype(int)

    for image in (
        picture.rgb(),
        picture.resized(16, 16),
        picture.thumbnail(),
        picture.sample(make_pixel_centers(*picture.size)),
    ):
        np.testing.assert_allclose(get_quadrants(image), get_quadrants(expected), atol=tolerance)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_source_applies_display_matrix(tmp_path, degrees, mirror):
    path = encode_video(tmp_path / "a.mov", [TEST_CARD], setup=lambda s: s.set_display_rotation(degrees, hflip=mirror))
    rotated = np.rot90(TEST_CARD, degrees // 90)
    assert_quadrants_equal(read_first_image(path), rotated[:, ::-1] if mirror else rotated)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_source_applies_exif_orientation(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(TEST_CARD).save(path := tmp_path / f"a.{suffix}", exif=exif)
    with Image.open(path) as image:
        assert_quadrants_equal(read_first_image(path), np.asarray(ImageOps.exif_transpose(image)))
    assert open_source(path).is_still


def test_source_applies_pixel_aspect(tmp_path):
    wide = encode_video(tmp_path / "дом 手話 %d é.MP4", [TEST_CARD], sample_aspect_ratio=Fraction(2))
    assert_quadrants_equal(read_first_image(wide), TEST_CARD.repeat(2, 1))


def test_source_keeps_odd_size(tmp_path):
    odd = encode_video(tmp_path / "odd.mkv", [TEST_CARD[:47, :63].copy()], codec="ffv1")
    assert read_first_image(odd).rgb().shape == (47, 63, 3)


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p10le", "yuv444p", "bgr0"])
def test_picture_converts_pixel_formats(tmp_path, pix_fmt):
    assert_quadrants_equal(
        read_first_image(encode_video(tmp_path / "a.mkv", [TEST_CARD], codec="ffv1", pix_fmt=pix_fmt)), TEST_CARD
    )


def decode_uniform_frame(path, codes, pix_fmt, **tags):
    frame = av.VideoFrame(64, 48, pix_fmt)
    for plane, code in zip(frame.planes, codes, strict=True):
        np.frombuffer(plane, "<u2" if "10" in pix_fmt else np.uint8)[:] = code
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", 30, width=64, height=48, pix_fmt=pix_fmt)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
            setattr(frame, name, value)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return read_first_image(path).rgb()[0, 0]


@pytest.mark.parametrize(
    ("codes", "matrix", "color_range"),
    [((81, 90, 240), 6, 1), ((63, 102, 240), 1, 1), ((76, 85, 255), 6, 2)],
)
def test_picture_applies_color_matrix(tmp_path, codes, matrix, color_range):
    rgb = decode_uniform_frame(tmp_path / "a.mkv", codes, "yuv420p", colorspace=matrix, color_range=color_range)
    np.testing.assert_allclose(rgb, (255, 0, 0), atol=2)


@pytest.mark.parametrize(("transfer", "gray", "white"), [(18, 0.38, 0.75), (16, 0.38, 0.58)])
def test_picture_tone_maps_hdr(tmp_path, transfer, gray, white):
    """The signal levels of an 18% gray card and of diffuse white are those of ITU-R BT.2408."""
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer, "color_range": 1}
    levels = [
        decode_uniform_frame(tmp_path / "a.mkv", (round(64 + 876 * level), 512, 512), "yuv420p10le", **tags)[1]
        for level in (0, gray, white, 1)
    ]
    assert levels[0] == 0
    assert 100 < levels[1] < 125
    assert 225 < levels[2] < levels[3]


def test_picture_uses_one_field(tmp_path):
    interlaced = np.zeros((48, 64, 3), np.uint8)
    interlaced[::2] = 200
    path = encode_video(tmp_path / "a.mp4", [interlaced] * 2, options={"x264-params": "tff=1", "crf": "5"})
    assert np.ptp(read_first_image(path).rgb()) < 10


def test_sample_handles_image_borders():
    picture = Picture.from_rgb(TEST_CARD)
    uv = np.array([[(0, 0), (64, 48), (-1, 5), (5, 49), (np.nan, 5), (-1e9, -1e9), (np.inf, 5)]], np.float32)
    np.testing.assert_array_equal(
        picture.sample(uv)[0], [QUADRANT_COLORS[0, 0], QUADRANT_COLORS[1, 1], *[(0, 0, 0)] * 5]
    )
    wrapped = picture.sample(np.array([[(0, 0), (-8, 0), (72, 48), (-1e4, 5)]], np.float32), wrap=True)[0]
    np.testing.assert_array_equal(wrapped, [(120, 120, 40), QUADRANT_COLORS[0, 1], QUADRANT_COLORS[1, 0], (0, 0, 0)])


def test_sample_is_exact_in_any_thread():
    image = make_noise_images(1)[0]
    picture = Picture.from_rgb(image)
    with ThreadPoolExecutor(4) as pool:
        for sampled in pool.map(picture.sample, [make_pixel_centers(64, 48)] * 8):
            np.testing.assert_array_equal(sampled, image)
    np.testing.assert_allclose(picture.resized(8, 6), image.reshape(6, 8, 8, 8, 3).mean((1, 3)), atol=1.5)
    assert not np.shares_memory(picture.rgb(), image)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_frames_keep_variable_timestamps(tmp_path, suffix):
    ticks = [300, 301, 302, 305, 310, 311]
    source = open_source(encode_video(tmp_path / f"a.{suffix}", make_indexed_images(6), ticks=ticks))
    frames = list(source.frames())
    assert [frame.index for frame in frames] == [read_index(frame) for frame in frames] == list(range(6))
    np.testing.assert_allclose([frame.time for frame in frames], (np.array(ticks) - 300) / 30, atol=1e-3)
    assert source.damage == ""


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
@pytest.mark.parametrize("open_gop", [0, 1])
def test_frames_keep_indices_within_time_range(tmp_path, suffix, open_gop):
    options = {"x264-params": f"keyint=10:scenecut=0:bframes=3:b-adapt=0:open-gop={open_gop}"}
    source = open_source(encode_video(tmp_path / f"a.{suffix}", make_indexed_images(50), options=options))
    for first in (1, 9, 10, 11, 29, 35):
        frames = list(source.frames((first - 0.2) / 30, (first + 4.8) / 30))
        assert [f.index for f in frames] == [read_index(f) for f in frames] == list(range(first, first + 5))
        assert frames[0].time == pytest.approx(first / 30, abs=1e-3)
        assert source.damage == ""
    assert list(source.frames(60)) == []


def test_fps_overrides_timestamps(tmp_path):
    source = open_source(encode_video(tmp_path / "a.mp4", make_indexed_images(30)), fps=240)
    assert source.frame_rate == 240
    assert [(frame.index, frame.time) for frame in source.frames(0.1, 0.105)] == [(24, 0.1), (25, 25 / 240)]


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
def test_source_reports_truncation(tmp_path, suffix):
    path = tmp_path / "a.mp4"
    with VideoWriter(path, (64, 48), 30) as writer:
        for image in make_noise_images(60):
            writer.write(image)
    path = path if suffix == "mp4" else encode_video(tmp_path / "a.mkv", make_noise_images(60))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    source = open_source(path)
    assert len(list(source.frames(end=0.5))) == 15
    assert source.damage == ""
    frame_count = len(list(source.frames()))
    assert 25 < frame_count < 45
    reported_time = float(re.search(r"(\d+\.\d+) s", source.damage)[1])
    assert reported_time == pytest.approx(frame_count / 30, abs=0.15)
    damage = source.damage
    list(source.frames(end=0.5))
    assert source.damage == damage


def test_source_ignores_wrong_frame_count(tmp_path):
    path = encode_video(tmp_path / "a.avi", make_indexed_images(10), codec="mpeg4")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"strh") + 40, 600)
    path.write_bytes(data)
    source = open_source(path)
    assert (source.expected_frame_count, len(list(source.frames())), source.damage) == (600, 10, "")


def test_elementary_stream_uses_coded_frame_rate(tmp_path):
    frames = open_source(encode_video(tmp_path / "a.h264", make_indexed_images(10))).frames()
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(10) / 30, atol=1e-3)


def test_source_pads_frames_of_another_size(tmp_path):
    parts = [
        encode_video(tmp_path / f"{n}.ts", [image] * 10)
        for n, image in enumerate([TEST_CARD, TEST_CARD[:, 16:48].copy()])
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = list(open_source(path).frames())
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(20) / 30, atol=1e-3)
    last = frames[-1].picture
    for image in (last.rgb(), last.sample(make_pixel_centers(64, 48))):
        np.testing.assert_allclose(image[10, [4, 20, 44]], [(0, 0, 0), *QUADRANT_COLORS[0]], atol=5)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_animation_keeps_frame_durations(tmp_path, suffix):
    first, *rest = map(Image.fromarray, make_indexed_images(40)[::10])
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=rest, duration=[100, 200, 50, 50])
    source = open_source(path)
    np.testing.assert_allclose([frame.time for frame in source.frames()], [0, 0.1, 0.3, 0.35], atol=1e-3)
    assert not source.is_still
    assert source.damage == ""


def test_directory_skips_unreadable_frames(tmp_path):
    for index, image in enumerate(make_indexed_images(12)):
        Image.fromarray(image).save(tmp_path / f"frame{index}.png")
    (tmp_path / "._frame0.png").write_bytes(b"a resource fork")
    (tmp_path / "frame5.png").write_bytes(b"damaged")
    with pytest.raises(KinesphereError, match="set fps"):
        open_source(tmp_path)
    source = open_source(tmp_path, fps=10)
    read = [(frame.index, frame.time, read_index(frame)) for frame in source.frames(0.4)]
    assert read == [(index, index / 10, index) for index in (4, 6, 7, 8, 9, 10, 11)]
    assert "frame5.png" in source.damage


def test_source_selects_left_eye(tmp_path):
    stereo_image = np.vstack([TEST_CARD, 255 - TEST_CARD])
    path = encode_video(tmp_path / "a.mkv", [stereo_image], setup=lambda s: s.metadata.update(stereo_mode="top_bottom"))
    assert_quadrants_equal(read_first_image(path), TEST_CARD)


def test_source_rejects_two_stream_recording(tmp_path):
    with av.open(path := tmp_path / "a.insv", "w", format="mp4") as container:
        for stream in [container.add_stream("libx264", 30, width=48, height=48) for _ in range(2)]:
            container.mux([*stream.encode(av.VideoFrame.from_ndarray(TEST_CARD[:, :48].copy())), *stream.encode(None)])
    with pytest.raises(KinesphereError, match="equirectangular"):
        open_source(path)


def test_source_rejects_audio_with_cover_art(tmp_path):
    with av.open(path := tmp_path / "a.m4a", "w", format="mp4") as container:
        audio = container.add_stream("aac", 8000, layout="mono")
        cover = container.add_stream("mjpeg", width=64, height=48, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        samples.sample_rate, samples.pts = 8000, 0
        container.mux(
            [*cover.encode(av.VideoFrame.from_ndarray(TEST_CARD)), *audio.encode(samples), *audio.encode(None)]
        )
    with pytest.raises(KinesphereError, match="no video"):
        open_source(path)


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("notes.txt", b"Some notes.\n" * 400, "not a video"),
        ("empty.mp4", b"", "not a video"),
        ("text.jpg", b"Some notes.", "not an image"),
        ("phone.jpg", struct.pack(">I", 24) + b"ftypheic" + bytes(12), "damaged"),
        ("list.mp4", b"ffconcat version 1.0\nfile real.ts\n", "not a video"),
        (
            "list.m3u8",
            b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n",
            "not a video",
        ),
        ("wide.png", cv2.imencode(".png", np.zeros((1, 20000), np.uint8))[1].tobytes(), "scale it down"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_source_rejects_other_files_in_one_line(tmp_path, name, content, expected_message):
    encode_video(tmp_path / "real.ts", make_indexed_images(30))
    (tmp_path / name).write_bytes(content)
    with pytest.raises(KinesphereError, match=expected_message) as error_info:
        open_source(tmp_path / name)
    assert "\n" not in str(error_info.value)


def test_source_rejects_missing_input(tmp_path):
    with pytest.raises(KinesphereError, match="no video"):
        open_source(tmp_path)
    with pytest.raises(KinesphereError, match="does not exist"):
        open_source(tmp_path / "a.mp4")
    with pytest.raises(KinesphereError, match="URL"):
        open_source(tmp_path.as_uri())


def test_fingerprint_ignores_file_name(tmp_path):
    one = encode_video(tmp_path / "a.mp4", make_indexed_images(3))
    other = encode_video(tmp_path / "b.mp4", make_indexed_images(4))
    (copy := tmp_path / "c.mp4").write_bytes(one.read_bytes())
    assert open_source(copy).fingerprint == open_source(one).fingerprint != open_source(other).fingerprint


def test_writer_round_trips_odd_sized_frames(tmp_path):
    times = [0, 1 / 240, 0.1, 0.5]
    with VideoWriter(path := tmp_path / "a.mp4", (63, 47), 30, quality=10) as writer:
        for time in times:
            writer.write(TEST_CARD[:47, :63], time)
    with av.open(path) as container:
        frames = list(container.decode(video=0))
    np.testing.assert_allclose([frame.time for frame in frames], times, atol=1e-4)
    assert_quadrants_equal(Picture.from_rgb(frames[0].to_ndarray(format="rgb24")), TEST_CARD)


def test_source_selects_color_track_of_depth_camera(tmp_path):
    with av.open(path := tmp_path / "kinect.mkv", "w") as container:
        color = container.add_stream("ffv1", 30, width=64, height=48)
        depth_streams = [container.add_stream("ffv1", 30, width=96, height=96, pix_fmt="gray16le") for _ in range(2)]
        for stream in (color, *depth_streams):
            container.mux([*stream.encode(av.VideoFrame.from_ndarray(TEST_CARD)), *stream.encode(None)])
    assert_quadrants_equal(read_first_image(path), TEST_CARD)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
@pytest.mark.parametrize("keyframe_interval", [7, 250])
def test_sample_images_spreads_over_clip(tmp_path, suffix, keyframe_interval):
    options = {"x264-params": f"keyint={keyframe_interval}:scenecut=0"}
    source = open_source(encode_video(tmp_path / f"a.{suffix}", make_indexed_images(60), options=options))
    indices = [image.thumbnail().mean() / 4 for image in source.sample_images([0.1, 0.5, 0.8])]
    np.testing.assert_allclose(indices, [6, 30, 48], atol=8)
