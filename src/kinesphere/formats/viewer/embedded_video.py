"""The tracked frames of a clip as an MP4 that browsers play, and that is small enough to embed in a page."""

from contextlib import closing
from pathlib import Path

import av
import numpy as np

from kinesphere.concurrency import acquire_cpu_slot, prefetch
from kinesphere.lenses.reoriented import Orientation
from kinesphere.motion.motion import Motion
from kinesphere.motion.resampling import estimate_frame_rate, find_time_gaps
from kinesphere.video.source import Source
from kinesphere.video.video_file import VideoFile
from kinesphere.video.writing import VideoWriter
from kinesphere.visualization.overlay_files import iter_tracked_images

_MAX_REMUX_BYTES = 100_000_000
_MAX_IMAGE_SIZE = 960
_MAX_FULL_SIZE_FRAME_COUNT = 10_000  # longer clips are downscaled to the same total pixel count


def write_embedded_video(motion: Motion, source: Source, playback_times: np.ndarray, path: Path) -> None:
    """Write the tracked frames at `playback_times`, without audio or metadata such as the recording location."""
    if _can_remux(motion, source):
        _remux_video(source.path, path)
    else:
        _encode_video(motion, source, playback_times, path)


def _can_remux(motion: Motion, source: Source) -> bool:
    """Return whether `source` is browser-compatible H.264 of exactly the tracked frames, stored as displayed."""
    if not isinstance(source, VideoFile) or source.path.stat().st_size > _MAX_REMUX_BYTES:
        return False
    if (source.orientation, source.stored_size) != (Orientation(), source.size):
        return False
    if motion.fps_override or find_time_gaps(motion.times).any():
        return False
    with av.open(source.path) as container:
        stream, *other_streams = container.streams.video
        codec = stream.codec_context
        return (
            not other_streams
            and container.format.name.startswith("mov")
            and stream.frames == len(motion.frames)
            and codec.name == "h264"
            and codec.pix_fmt in ("yuv420p", "yuvj420p")
            and "stereo_3d" not in codec.coded_side_data
        )


def _remux_video(input_path: Path, output_path: Path) -> None:
    with av.open(input_path) as container, av.open(output_path, "w", format="mp4") as output:
        input_stream = container.streams.video[0]
        output_stream = output.add_stream_from_template(input_stream)
        start_time = input_stream.start_time or 0
        for packet in container.demux(input_stream):
            if packet.pts is not None and packet.dts is not None:
                packet.pts -= start_time
                packet.dts -= start_time
                packet.stream = output_stream
                output.mux(packet)


def _encode_video(motion: Motion, source: Source, playback_times: np.ndarray, path: Path) -> None:
    max_size = _MAX_IMAGE_SIZE * min(1, (_MAX_FULL_SIZE_FRAME_COUNT / len(motion.frames)) ** 0.5)
    zoom = min(1, max_size / max(source.size))
    width, height = (max(2, 2 * round(length * zoom / 2)) for length in source.size)
    with (
        closing(iter_tracked_images(motion, source)) as images,
        closing(prefetch(images)) as prefetched_images,
        VideoWriter(path, (width, height), estimate_frame_rate(motion.times), quality=28, preset="superfast") as writer,
    ):
        for time, image in zip(playback_times, prefetched_images, strict=True):
            with acquire_cpu_slot():
                writer.write(image.resized(width, height), float(time))
