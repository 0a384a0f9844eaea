"""Live sources: a camera, a network stream, or the caller's arrays."""

import itertools
import os
import re
import sys
import time
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import av
import certifi
import cv2
import numpy as np

from kinesphere.concurrency import prefetch
from kinesphere.errors import KinesphereError
from kinesphere.lenses.reoriented import Orientation
from kinesphere.video.clip import DEFAULT_FRAME_RATE, Frame, Source, validate_image_size
from kinesphere.video.clock import FrameClock
from kinesphere.video.decoding import CODEC_OPTIONS, DEMUXER_OPTIONS, VideoDecoder
from kinesphere.video.display_format import DisplayFormat, select_video_stream
from kinesphere.video.metadata import Metadata, parse_video_metadata
from kinesphere.video.picture import Picture
from kinesphere.video.urls import is_url, split_url

type FrameArrays = Iterable[np.ndarray | tuple[float, np.ndarray]]

DEFAULT_LINUX_CAMERA_SIZE = (1280, 720)
_SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "rtp", "tcp", "tls", "udp")
_TIMEOUT_SECONDS = 10.0
_BUFFERED_FRAME_COUNT = 2
_MAX_LOOKAHEAD_PIXELS = 120 * 10**6  # 2 s at 1080p and 30 frames/s
_MAX_CLOCK_LEAD_SECONDS = 10.0  # a live timestamp that gains more than this on the wall clock is a restart
_UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "h264", "hevc")  # FFmpeg generates their timestamps, at 25 frames/s


class Stream(Source):
    """A source that can be read once, with `iter_frames`. Until then, `frames` yields the buffered opening frames.

    Attributes:
        drops_frames: Whether frames are dropped when the consumer falls behind.
        dropped_frame_count: How many have been dropped so far.
    """

    def __init__(self, name: str, drops_frames: bool) -> None:
        self.path = Path(name)
        self.drops_frames = drops_frames
        self.dropped_frame_count = 0
        self.orientation = Orientation()
        self.metadata = Metadata()
        self.frame_rate = DEFAULT_FRAME_RATE
        self.expected_frame_count = None
        self.fingerprint = ""

    def _start(self, frames: Generator[Frame]) -> None:
        """Read the first frame, which defines the size."""
        self._unread_frames = frames
        self._buffered_frames = list(itertools.islice(frames, 1))
        if not self._buffered_frames:
            raise KinesphereError(f"{self.path} delivered no frame: check that it is on and not in use.")
        self.first_image = self._buffered_frames[0].picture
        self.size = self.stored_size = self.first_image.size
        validate_image_size(self.path, self.size)

    def sample_images(self, positions: Sequence[float], keyframes_only: bool = False) -> Generator[Picture]:
        yield from ()  # reading ahead would add latency

    def _read_frames(self, start: float) -> Generator[Frame]:
        yield from self._buffered_frames

    def iter_frames(self) -> Generator[Frame]:
        """Yield the frames as they arrive."""
        frames = self._unread_frames
        if self.drops_frames:
            frames = prefetch(frames, _BUFFERED_FRAME_COUNT, drop_oldest=True)
        with closing(frames):
            next_index = len(self._buffered_frames)
            while self._buffered_frames:
                yield self._buffered_frames.pop(0)
            for frame in frames:
                self.dropped_frame_count += frame.index - next_index
                next_index = frame.index + 1
                yield frame


class _ArrayStream(Stream):
    def __init__(self, name: str, arrays: FrameArrays, fps: float | None, drops_frames: bool) -> None:
        super().__init__(name, drops_frames)
        self.frame_rate = fps or DEFAULT_FRAME_RATE
        self._start(self._convert_arrays(arrays))

    def _convert_arrays(self, arrays: FrameArrays) -> Generator[Frame]:
        first_timestamp = last_timestamp = -np.inf
        for index, item in enumerate(arrays):
            timestamp, rgb = item if isinstance(item, tuple) else (index / self.frame_rate, item)
            try:
                image = Picture.from_rgb(np.array(rgb))  # a copy, since callers reuse their buffers
            except ValueError as error:
                raise KinesphereError(f"{error}: convert each frame to 8-bit RGB.") from error
            if index == 0:
                first_timestamp = timestamp
            elif image.size != self.size:
                raise KinesphereError(f"Frame {index} of {self.path} has size {image.size}: expected {self.size}.")
            if not timestamp > last_timestamp:
                raise KinesphereError(f"Frame {index} has time {timestamp}: expected strictly increasing times.")
            last_timestamp = timestamp
            yield Frame(index, timestamp - first_timestamp, image)


class _NetworkStream(Stream):
    """No message may contain the URL, and no error may chain FFmpeg's, which does."""

    def __init__(self, url: str) -> None:
        scheme, host = split_url(url)
        super().__init__(f"{scheme}-{host or 'stream'}", drops_frames=True)
        if scheme not in _SCHEMES:
            raise KinesphereError(f"The {scheme}:// protocol is not supported: expected one of {', '.join(_SCHEMES)}.")
        self._start(self._decode_url(scheme + url[len(scheme) :]))
        self.stored_size = self._display.stored_size

    def sample_images(self, positions: Sequence[float], keyframes_only: bool = False) -> Generator[Picture]:
        """A finite file is sampled over its opening frames, which are buffered."""
        if self.drops_frames or keyframes_only:
            return
        missing_count = _MAX_LOOKAHEAD_PIXELS // (self.size[0] * self.size[1]) - len(self._buffered_frames)
        max_count = round(_TIMEOUT_SECONDS * self.frame_rate)
        self._buffered_frames += itertools.islice(self._unread_frames, max(0, min(missing_count, max_count)))
        for position in positions:
            yield self._buffered_frames[int(position * len(self._buffered_frames))].picture

    def _decode_url(self, url: str) -> Generator[Frame]:
        with self._connect(url) as container:
            decoder = VideoDecoder(self.path, select_video_stream(self.path, container), self._record_damage)
            is_untimed = container.format.name in _UNTIMED_FORMATS
            has_length = url.startswith("http") and (container.size or 0) > 0 and container.format.name != "mpjpeg"
            self.drops_frames = not (has_length or decoder.duration)
            self.frame_rate = decoder.frame_rate
            self.expected_frame_count = decoder.stream.frames or None
            yield from self._decode_frames(decoder, use_wall_clock=is_untimed and self.drops_frames)

    def _decode_frames(self, decoder: VideoDecoder, use_wall_clock: bool) -> Generator[Frame]:
        stream = decoder.stream
        spherical_mapping = stream.codec_context.coded_side_data.get("spherical")
        self.metadata = parse_video_metadata(None, spherical_mapping, stream.container.metadata | stream.metadata)
        clock = FrameClock(self.frame_rate)
        previous_lead = np.inf
        index = None
        for index, frame in enumerate(decoder.decode(decoder.iter_packets(), is_lossy=self.drops_frames)):
            if index == 0:
                self._display = DisplayFormat(self.path, stream, frame)
                self.orientation = self._display.orientation
            timestamp = time.monotonic() if use_wall_clock else decoder.to_seconds(frame.best_effort_timestamp)
            is_restart = decoder.is_join(frame)
            if self.drops_frames and timestamp is not None:
                lead = timestamp - time.monotonic()
                is_restart = lead - previous_lead > _MAX_CLOCK_LEAD_SECONDS
                previous_lead = lead
            yield Frame(index, clock.advance(timestamp, is_restart), self._display.create_image(frame, stream))
        if index is None and not self.drops_frames:
            raise KinesphereError(f"No frame of {self.path} can be decoded without seeking: download it first.")

    def _connect(self, url: str) -> av.container.InputContainer:
        options = DEMUXER_OPTIONS | {
            "protocol_whitelist": ",".join([*_SCHEMES, "crypto"]),  # no local files
            "analyzeduration": "200000",
            "rtsp_flags": "prefer_tcp",
            "tls_verify": "1",
            # The TLS library in PyAV's wheel looks for certificates only where Red Hat keeps them.
            "ca_file": os.environ.get("SSL_CERT_FILE") or certifi.where(),
        }
        try:
            # Which options apply is known only after any redirect.
            with warnings.catch_warnings(action="ignore", category=av.UnusedOptionWarning):
                return av.open(url, container_options=options, options=CODEC_OPTIONS, timeout=_TIMEOUT_SECONDS)
        except av.FFmpegError as error:
            cause = error.strerror
        hint = ", and set SSL_CERT_FILE if its certificate is private" if re.match(r"(https|rt..s|tls):", url) else ""
        raise KinesphereError(f"Cannot open the stream {self.path} ({cause}): check its address{hint}.")


def is_live(name: str) -> bool:
    """Return whether `name` is a URL, or a camera such as `camera:0` or `/dev/video0`."""
    return is_url(name) or re.fullmatch(r"camera:\d+|/dev/video\d+", name) is not None


def open_stream(
    source: str | FrameArrays, fps: float | None = None, camera_size: tuple[int, int] | None = None
) -> Stream:
    """Open a live source and read its first frame.

    Args:
        source: A name that `is_live`, or RGB arrays, each alone or in a tuple after its time in seconds.
        fps: The frame rate of arrays that have no times.
        camera_size: The width and height to request from a camera, which selects its nearest mode.
    """
    if camera_size is not None and (not isinstance(source, str) or is_url(source)):
        raise KinesphereError("camera_size applies only to a camera: omit it.")
    if not isinstance(source, str):
        return _ArrayStream("arrays", source, fps, drops_frames=False)
    if is_url(source):
        return _NetworkStream(source)
    return _ArrayStream(source.replace(":", "-"), _capture_frames(source, camera_size), None, drops_frames=True)


def _capture_frames(name: str, size: tuple[int, int] | None) -> Iterator[tuple[float, np.ndarray]]:
    camera = cv2.VideoCapture(int(name.removeprefix("camera:")) if name.startswith("camera:") else name)
    try:
        if sys.platform == "linux":
            # V4L2 defaults to 640×480, and uncompressed USB video is limited to about 10 frames/s at 720p.
            camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
            size = size or DEFAULT_LINUX_CAMERA_SIZE
        if size is not None:
            camera.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            camera.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        while True:
            has_frame, bgr = camera.read()
            if not has_frame:
                return
            yield time.monotonic(), bgr[..., ::-1]
    finally:
        camera.release()
