"""Video files and GIFs, decoded by FFmpeg."""

import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import av

from kinesphere.errors import KinesphereError
from kinesphere.video.clip import Frame, Source
from kinesphere.video.clock import FrameClock
from kinesphere.video.decoding import CODEC_OPTIONS, DEMUXER_OPTIONS, VideoDecoder
from kinesphere.video.display_format import DisplayFormat, select_video_stream
from kinesphere.video.metadata import parse_video_metadata
from kinesphere.video.picture import Picture

# Only containers that hold their own frames: a playlist or a concat script would open other files or URLs.
_CONTAINER_OPTIONS = DEMUXER_OPTIONS | {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf,flv,ogg,mxf,dv,nut,ivf,rm,wtv,dhav,"
    "h264,hevc,m4v,obu,mjpeg,mpjpeg,yuv4mpegpipe,gif,gif_pipe,apng,webp_anim",
    "protocol_whitelist": "file",
    "fflags": "-genpts",  # generated timestamps are out of order in AVI files with B-frames
}
_ONE_PACKET_PER_FRAME_CODECS = ("h264", "hevc", "prores", "mjpeg", "ffv1")
_MIN_BYTES_PER_FRAME = 8  # with fewer, the duration is wrong, as that of joined MPEG streams is
_MAX_DECODED_PIXELS_PER_SAMPLE = 40 * 10**6  # 20 frames at 1080p
_MAX_KEYFRAME_SEARCH_PACKETS = 600


class VideoFile(Source):
    """The main video stream of a file. With `fps`, frame n is at n / fps whatever its timestamp."""

    def __init__(self, path: Path, fps: float | None) -> None:
        self.path = path
        self._fps = fps
        with self._open_decoder() as decoder:
            stream = decoder.stream
            spherical_mapping = stream.codec_context.coded_side_data.get("spherical")
            first_frame = next(decoder.decode(decoder.iter_packets()), None)
            if first_frame is None:
                raise KinesphereError(f"No frame of {path} can be decoded: copy or export the video again.")
            self.metadata = parse_video_metadata(path, spherical_mapping, stream.container.metadata | stream.metadata)
            self._display = DisplayFormat(path, stream, first_frame)
            self.orientation = self._display.orientation
            self.stored_size = self._display.stored_size
            self.size = self._display.size
            self.first_image = self._display.create_image(first_frame, stream)
            self._first_timestamp = first_frame.best_effort_timestamp

            container_name = stream.container.format.name
            self._can_count_packets = (
                stream.codec_context.name in _ONE_PACKET_PER_FRAME_CODECS
                and not first_frame.interlaced_frame
                and container_name.startswith(("mov", "matroska"))
            )
            self.frame_rate = fps or decoder.frame_rate
            frame_count = stream.frames or round(decoder.duration * decoder.frame_rate)
            is_plausible = stream.frames or 0 < frame_count * _MIN_BYTES_PER_FRAME < path.stat().st_size
            self.expected_frame_count = frame_count if is_plausible else None
            self.is_still = container_name.startswith("gif") and stream.frames == 1

    def sample_images(self, positions: Sequence[float], keyframes_only: bool = False) -> Generator[Picture]:
        with self._open_decoder() as decoder:
            duration_ticks = decoder.duration / (decoder.to_seconds(1) or 1)
            targets = [(self._first_timestamp or 0) + round(position * duration_ticks) for position in positions]
            frames = (
                self._sample_keyframes(decoder, targets) if keyframes_only else self._sample_frames(decoder, targets)
            )
            for frame in frames:
                yield self._display.create_image(frame, decoder.stream)

    def _sample_keyframes(self, decoder: VideoDecoder, targets: list[int]) -> Iterator[av.VideoFrame]:
        last_timestamp = self._first_timestamp or 0
        for target in targets:
            keyframe = next(_seek_keyframe(decoder, target), None)
            if keyframe is not None and keyframe.pts is not None and keyframe.pts > last_timestamp:
                last_timestamp = keyframe.pts
                decoder.stream.codec_context.flush_buffers()
                yield from itertools.islice(decoder.decode([keyframe]), 1)

    def _sample_frames(self, decoder: VideoDecoder, targets: list[int]) -> Iterator[av.VideoFrame]:
        """Decode towards each target within a budget, after a seek if that skips frames."""
        max_frame_count = max(1, _MAX_DECODED_PIXELS_PER_SAMPLE // (self.size[0] * self.size[1]))
        last_timestamp = self._first_timestamp or 0
        frames = decoder.decode(decoder.iter_packets())
        with self._open_decoder() as probe:
            for target in targets:
                keyframe = next(_seek_keyframe(probe, target), None)
                if keyframe is not None and keyframe.pts is not None and keyframe.pts > last_timestamp:
                    decoder.stream.codec_context.flush_buffers()
                    frames = decoder.decode(_seek_keyframe(decoder, target))
                frame = None
                for frame in itertools.islice(frames, max_frame_count):
                    last_timestamp = frame.best_effort_timestamp or last_timestamp
                    if decoder.duration and last_timestamp >= target:
                        break
                if frame is not None:
                    yield frame

    def _read_frames(self, start: float) -> Generator[Frame]:
        with self._open_decoder(self._record_damage) as decoder:
            decoder.enable_threads()
            packets = decoder.iter_packets()
            first_index = 0
            if start > 0 and self._can_count_packets and not self._fps:
                packets, first_index = self._skip_packets(packets, start)
            clock = FrameClock(decoder.frame_rate, decoder.to_seconds(self._first_timestamp))
            for index, frame in enumerate(decoder.decode(packets), first_index):
                time = clock.advance(decoder.to_seconds(frame.best_effort_timestamp), decoder.is_join(frame))
                image = self._display.create_image(frame, decoder.stream)
                yield Frame(index, index / self._fps if self._fps else time, image)

    @contextmanager
    def _open_decoder(self, on_damage: Callable[[str], None] | None = None) -> Iterator[VideoDecoder]:
        try:
            container = av.open(self.path, container_options=_CONTAINER_OPTIONS, options=CODEC_OPTIONS)
        except av.FFmpegError as error:
            raise KinesphereError(
                f"{self.path} is not a video or an image, or its recording was never finalized: "
                "expected a playable file such as an MP4, MOV, MKV or JPEG."
            ) from error
        with container:
            yield VideoDecoder(self.path, select_video_stream(self.path, container), on_damage)

    def _skip_packets(self, packets: Iterator[av.Packet], start: float) -> tuple[Iterator[av.Packet], int]:
        """Return the packets from the last keyframe before `start`, and the number of frames before that keyframe.

        Counting packets is cheap, and preserves the frame indices that seeking would lose.
        """
        origin = self._first_timestamp
        if origin is None:
            return packets, 0
        pending: list[av.Packet] = []
        skipped_count = 0
        keyframe_timestamp = origin
        for packet in packets:
            if packet.pts is None or (packet.pts - origin) * float(packet.time_base or 0) > start:
                pending.append(packet)
                break
            if packet.is_keyframe and packet.pts > origin:
                skipped_count += sum((other.pts or 0) >= origin and not other.is_discard for other in pending)
                pending = []
                keyframe_timestamp = packet.pts
            if origin <= packet.pts < keyframe_timestamp:  # a leading frame of an open GOP
                skipped_count += 1
            else:
                pending.append(packet)
        return itertools.chain(pending, packets), skipped_count


def _seek_keyframe(decoder: VideoDecoder, timestamp: int) -> Iterator[av.Packet]:
    """Yield the packets from a keyframe near `timestamp`, or none if the container cannot seek there."""
    with suppress(av.FFmpegError):
        decoder.stream.container.seek(timestamp, stream=decoder.stream)  # type: ignore[attr-defined]
        packets = decoder.iter_packets()
        for packet in itertools.islice(packets, _MAX_KEYFRAME_SEARCH_PACKETS):
            if packet.is_keyframe:
                yield packet
                yield from packets
