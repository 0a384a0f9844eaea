from fractions import Fraction

import av
import numpy as np
import pytest

from kinesphere.video.source import open_source


def encode_ticks(path, ticks):
    """Return the bytes of a video whose frames are at `ticks` thirtieths of a second, with a keyframe every 10."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"x264-params": "keyint=10:scenecut=0"}, width=64, height=48)
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), tick % 200, np.uint8))
            frame.pts = tick
            frame.time_base = Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path.read_bytes()


@pytest.mark.parametrize("start_seconds", [(100, 1), (1, 100), (1, 1), (1, 90000), (90000, 1)])
def test_joined_transport_streams_continue_in_time(tmp_path, start_seconds):
    parts = [encode_ticks(tmp_path / "part.ts", range(30 * start, 30 * start + 15)) for start in start_seconds]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    source = open_source(path)
    np.testing.assert_allclose([frame.time for frame in source.frames()], np.arange(30) / 30, atol=1e-3)
    assert (source.expected_frame_count or 0) < 10000
    assert source.damage == ""


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts"])
@pytest.mark.parametrize("pause_index", [10, 15])
def test_pause_stays_a_gap(tmp_path, suffix, pause_index):
    ticks = [index + 1800 * (index >= pause_index) for index in range(30)]
    encode_ticks(path := tmp_path / f"a.{suffix}", ticks)
    np.testing.assert_allclose([frame.time for frame in open_source(path).frames()], np.array(ticks) / 30, atol=1e-3)
