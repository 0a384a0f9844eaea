"""Writing H.264 video that is compatible with common players."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from kinesphere.concurrency import is_cpu_count_limited

_TICKS_PER_SECOND = 90000  # exact for every common frame rate
_BT601 = 6  # ITU-T H.273 code points
_BT709 = 1


class VideoWriter:
    """An MP4 file whose frames keep their timestamps. Use it in a `with` block.

    Args:
        path: The file. It is MP4 whatever its name.
        size: Width and height of the frames. An odd one is padded at the right or the bottom, so
            pixel coordinates stay as they are.
        frame_rate: The nominal frames per second.
        quality: x264's constant rate factor: 0 is lossless, 18 visually lossless, and 51 is the worst.
        preset: x264's trade-off between speed and file size.
    """

    def __init__(
        self,
        path: str | Path,
        size: tuple[int, int],
        frame_rate: float,
        quality: int = 23,
        preset: str = "veryfast",
    ) -> None:
        self._size = size
        self._frame_rate = frame_rate
        self._last_tick = -1
        self._frame_count = 0
        self._container = av.open(Path(path), "w", format="mp4", container_options={"movflags": "+faststart"})
        options = {"crf": str(quality), "preset": preset}
        self._stream = self._container.add_stream("libx264", Fraction(frame_rate).limit_denominator(1001), options)
        assert isinstance(self._stream, av.VideoStream)
        context = self._stream.codec_context
        context.width, context.height = size[0] + size[0] % 2, size[1] + size[1] % 2
        if is_cpu_count_limited():
            context.thread_count = 1
        context.pix_fmt = "yuv420p"
        context.time_base = self._stream.time_base = Fraction(1, _TICKS_PER_SECOND)
        context.colorspace = _BT601  # as OpenCV converts
        context.color_range = ColorRange.MPEG
        context.color_primaries = context.color_trc = _BT709
        context.max_b_frames = 0  # with them, MP4 misstates the duration of variable-rate video

    def write(self, rgb: np.ndarray, time: float | None = None) -> None:
        """Append a (height, width, 3) uint8 frame at `time` seconds; by default at `frame_rate`."""
        width, height = self._size
        if rgb.shape != (height, width, 3):
            raise ValueError(f"Expected a frame of shape {(height, width, 3)}, not {rgb.shape}")
        if width % 2 or height % 2:
            rgb = cv2.copyMakeBorder(rgb, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
        time = self._frame_count / self._frame_rate if time is None else time
        frame.pts = self._last_tick = max(round(time * _TICKS_PER_SECOND), self._last_tick + 1)
        frame.time_base = Fraction(1, _TICKS_PER_SECOND)
        self._frame_count += 1
        self._encode(frame)

    def close(self) -> None:
        """Flush the encoder and write the index."""
        with self._container:
            self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = round(_TICKS_PER_SECOND / self._frame_rate)  # used only for the last frame
            self._container.mux(packet)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
