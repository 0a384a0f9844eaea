"""Demuxing and decoding of one video stream, for files and URLs alike."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av
from av.container import InputContainer

from kinesphere.concurrency import get_cpu_count, is_cpu_count_limited
from kinesphere.video.clip import MAX_PIXEL_COUNT

# With its wraparound correction, FFmpeg turns a restart of MPEG timestamps into a jump of 26.5 hours.
DEMUXER_OPTIONS = {"correct_ts_overflow": "0"}
CODEC_OPTIONS = {"max_pixels": str(MAX_PIXEL_COUNT)}

_MAX_SINGLE_THREAD_PIXELS = 2048 * 1088  # up to this size one thread outruns tracking, at the lowest cost
_MAX_THREAD_COUNT = 6  # each holds its own frames
_FALLBACK_FRAME_RATE = 25.0
_MAX_FRAME_RATE = 1000
_DURATION_TOLERANCE_SECONDS = 0.25
_MIN_JOIN_JUMP_SECONDS = 10.0  # FFmpeg's own threshold for a timestamp discontinuity
_MAX_MPEG_PAUSE_SECONDS = 3600.0
_CONTINUITY_ERROR_LAG_PACKETS = 3  # the parser attributes the error to a packet shortly before the join


class VideoDecoder:
    """One pass over a stream of an open container. `on_damage` receives a one-line message for each error."""

    def __init__(self, path: Path, stream: av.VideoStream, on_damage: Callable[[str], None] | None = None) -> None:
        assert isinstance(stream.container, InputContainer)
        self.stream = stream
        self._container = stream.container
        self._path = path
        self._on_damage = on_damage or (lambda _: None)
        self._start_time = self.to_seconds(stream.start_time) or 0.0
        # MPEG transport and program streams can be joined by concatenation, and declare no duration.
        self._is_joinable = bool(self._container.format.flags & av.format.Flags.ts_discont.value)
        self._join_timestamps: set[int] = set()
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = 1
        stream.codec_context.options = {"skip_loop_filter": "noref"}  # 10% faster; no other frame refers to those

    @property
    def duration(self) -> float:
        """The declared or estimated seconds, or 0 if unknown."""
        return max(self._container.duration or 0, 0) / av.time_base

    @property
    def frame_rate(self) -> float:
        # Variable-rate recorders often declare their clock rate, 1000 or 90000, instead.
        candidates = [self.stream.average_rate, self.stream.guessed_rate]
        if self._container.format.name in ("h264", "hevc"):  # an elementary stream's average is always 25
            candidates.insert(0, self.stream.codec_context.framerate)
        return next((float(rate) for rate in candidates if rate and 0 < rate < _MAX_FRAME_RATE), _FALLBACK_FRAME_RATE)

    def enable_threads(self) -> None:
        """Decode large frames in parallel, which delays the first frame. Call it before decoding."""
        context = self.stream.codec_context
        if context.width * context.height > _MAX_SINGLE_THREAD_PIXELS and not is_cpu_count_limited():
            context.thread_count = min(get_cpu_count(), _MAX_THREAD_COUNT)

    def to_seconds(self, timestamp: int | None) -> float | None:
        return None if timestamp is None else timestamp * float(self.stream.time_base or 0)

    def is_join(self, frame: av.VideoFrame) -> bool:
        """Return whether `frame` begins an appended recording whose timestamps lie ahead."""
        return frame.pts in self._join_timestamps

    def iter_packets(self) -> Iterator[av.Packet]:
        """Yield the stream's packets as far as the container can be read, and report a truncated one."""
        container_end = stream_end = 0.0
        packet_count = 0
        last_corrupt_index = -_CONTINUITY_ERROR_LAG_PACKETS
        previous_end = None
        try:
            # All streams count towards the declared duration, since audio may outlast the video.
            for packet in self._container.demux():
                timestamp = packet.pts if packet.pts is not None else packet.dts
                end = (timestamp + (packet.duration or 0)) * float(packet.time_base or 0) if timestamp else 0.0
                container_end = max(container_end, end)
                if packet.stream_index != self.stream.index or not packet.size:
                    continue
                stream_end = max(stream_end, end - self._start_time)
                packet_count += 1
                if packet.is_corrupt:
                    last_corrupt_index = packet_count
                if packet.pts is not None:
                    has_continuity_error = packet_count - last_corrupt_index <= _CONTINUITY_ERROR_LAG_PACKETS
                    if previous_end is not None and self._starts_join(packet, end - previous_end, has_continuity_error):
                        self._join_timestamps.add(packet.pts)
                    previous_end = end
                yield packet
        except av.FFmpegError as error:
            if not 0 < self.stream.frames <= packet_count:
                self._on_damage(f"{self._path} is unreadable after {stream_end:.2f} s ({error.strerror}).")
            return
        if self._is_truncated(container_end, packet_count):
            self._on_damage(f"{self._path} is truncated at {stream_end:.2f} s of {self.duration:.2f} s.")

    def decode(self, packets: Iterable[av.Packet], is_lossy: bool = False) -> Iterator[av.VideoFrame]:
        """Yield the frames in display order. Decoding continues after a corrupt packet.

        With `is_lossy`, as for a live stream, corrupt packets are expected and not reported.
        """
        last_time = None
        for packet in itertools.chain(packets, [None]):
            try:
                frames = self.stream.codec_context.decode(packet)
                is_corrupt = any(frame.is_corrupt or frame.decode_error_flags for frame in frames)
            except av.FFmpegError:
                frames = []
                # A stream that was cut between keyframes begins with packets that cannot be decoded.
                is_corrupt = last_time is not None
            if frames:
                last_time = max((self.to_seconds(frames[0].best_effort_timestamp) or 0) - self._start_time, 0)
            if is_corrupt and not is_lossy:
                self._on_damage(f"{self._path} is damaged near {last_time:.2f} s: frames there are missing or corrupt.")
            yield from frames

    def _starts_join(self, packet: av.Packet, jump_seconds: float, has_continuity_error: bool) -> bool:
        """A muxer's continuity counters run on through a pause, and packet loss rarely ends at a keyframe."""
        if not self._is_joinable or jump_seconds < _MIN_JOIN_JUMP_SECONDS:
            return False
        return (packet.is_keyframe and has_continuity_error) or jump_seconds > _MAX_MPEG_PAUSE_SECONDS

    def _is_truncated(self, container_end: float, packet_count: int) -> bool:
        if self._is_joinable or 0 < self.stream.frames <= packet_count:
            return False
        ends_early = 0 < container_end < self.duration - _DURATION_TOLERANCE_SECONDS - 2 / self.frame_rate
        return ends_early and not self._is_complete_avi()

    def _is_complete_avi(self) -> bool:
        """AVI writers often misstate the frame count, but not the file's length."""
        if self._container.format.name != "avi" or not self._path.is_file():
            return False
        with self._path.open("rb") as file:
            header = file.read(8)
        return int.from_bytes(header[4:], "little") + len(header) == self._path.stat().st_size
