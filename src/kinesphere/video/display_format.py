"""Selection of a container's main video stream, and how its frames are displayed."""

import struct
from pathlib import Path

import av
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideDataType
from av.stream import Disposition

from kinesphere.errors import KinesphereError
from kinesphere.lenses.reoriented import Orientation
from kinesphere.video.clip import validate_image_size
from kinesphere.video.picture import Eye, Layout, Picture

_EYES: dict[int, tuple[Eye, Eye]] = {1: ("left", "right"), 2: ("top", "bottom")}  # by AVStereo3DType
_INTERLEAVED_STEREO_TYPES = range(3, 8)
_MIN_CUBE_STRIP_ASPECT = 2.9


class DisplayFormat:
    """The displayed geometry of a video stream, which its first frame and its tags define."""

    def __init__(self, path: Path, stream: av.VideoStream, first_frame: av.VideoFrame) -> None:
        context = stream.codec_context
        stereo = context.coded_side_data.get("stereo_3d") or _get_side_data(first_frame, SideDataType.STEREO3D)
        self._eye = _parse_left_eye(path, stereo)
        self._pixel_aspect = float(stream.sample_aspect_ratio or context.sample_aspect_ratio or 1)
        self._coded_pixel_aspect = float(context.sample_aspect_ratio or 1)
        self._coded_size = first_frame.width, first_frame.height
        self.orientation = _parse_orientation(first_frame)
        self.stored_size = self._get_eye_size(first_frame)
        self.size = self._compute_displayed_size(first_frame, self._pixel_aspect)
        validate_image_size(path, self.size)
        self._layout = Layout(self.size, self.orientation, self._eye)

    def create_image(self, frame: av.VideoFrame, stream: av.VideoStream) -> Picture:
        """Wrap a frame that was just decoded from `stream`. One of another size is fitted to `size`."""
        if (frame.width, frame.height) == self._coded_size:
            return Picture(frame, self._layout)
        aspect_change = float(stream.codec_context.sample_aspect_ratio or 1) / self._coded_pixel_aspect
        frame_size = self._compute_displayed_size(frame, self._pixel_aspect * aspect_change)
        return Picture(frame, self._layout.fit_frame(frame_size))

    def _get_eye_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        column_count = 2 if self._eye in ("left", "right") else 1
        row_count = 2 if self._eye in ("top", "bottom") else 1
        return frame.width // column_count, frame.height // row_count

    def _compute_displayed_size(self, frame: av.VideoFrame, pixel_aspect: float) -> tuple[int, int]:
        width, height = self._get_eye_size(frame)
        return self.orientation.transform_size((max(1, round(width * pixel_aspect)), height))


def select_video_stream(path: Path, container: InputContainer) -> av.VideoStream:
    """Return the largest video stream that is not cover art, or a depth camera's depth or infrared track."""
    still_dispositions = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & still_dispositions]
    if not streams:
        raise KinesphereError(f"{path} contains no video, only audio or data: expected a video or an image.")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise KinesphereError(f"{path} has a video codec that FFmpeg cannot decode: export it as H.264.")
    streams = [stream for stream in streams if not _is_depth_or_infrared(stream)] or streams
    sizes = [(stream.codec_context.width, stream.codec_context.height) for stream in streams]
    width, height = largest_size = max(sizes, key=lambda size: size[0] * size[1])
    # Insta360 and DJI store one square stream per lens, GoPro two strips of three cube faces.
    if sizes.count(largest_size) > 1 and (width == height or width > _MIN_CUBE_STRIP_ASPECT * height):
        raise KinesphereError(
            f"{path} is a raw 360° recording with half of the sphere in each of two streams: "
            "export it as equirectangular video with the camera maker's software."
        )
    validate_image_size(path, largest_size)
    return streams[sizes.index(largest_size)]


def _is_depth_or_infrared(stream: av.VideoStream) -> bool:
    return stream.metadata.get("title") in ("DEPTH", "IR") or (stream.codec_context.pix_fmt or "").startswith("gray")


def _get_side_data(frame: av.VideoFrame, data_type: SideDataType) -> bytes | None:
    return bytes(frame.side_data[data_type]) if data_type in frame.side_data else None


def _parse_orientation(frame: av.VideoFrame) -> Orientation:
    """Parse the display matrix, which maps the stored point (x, y) to (ax + cy, bx + dy)."""
    matrix = _get_side_data(frame, SideDataType.DISPLAYMATRIX)
    if matrix is None:
        return Orientation()
    a, b, _, c, d = struct.unpack_from("=5i", matrix)
    return Orientation(False, a < 0, d < 0) if abs(a) >= abs(b) else Orientation(True, c < 0, b < 0)


def _parse_left_eye(path: Path, stereo: bytes | None) -> Eye | None:
    """Return the half that holds the left eye, from FFmpeg's AVStereo3D."""
    stereo_type, flags = struct.unpack_from("=2i", stereo) if stereo else (0, 0)
    if stereo_type in _INTERLEAVED_STEREO_TYPES:
        raise KinesphereError(f"{path} is stereo video with interleaved eyes: export one eye.")
    return _EYES[stereo_type][flags & 1] if stereo_type in _EYES else None
