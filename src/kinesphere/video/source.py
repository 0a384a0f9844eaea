"""Opening any local input: a video, an animation, a still image or a directory of frames."""

import math
from contextlib import suppress
from os import PathLike
from pathlib import Path

from kinesphere.errors import KinesphereError
from kinesphere.video.clip import Frame, Source
from kinesphere.video.image_files import is_heif
from kinesphere.video.still_images import (
    IMAGE_SUFFIXES,
    ImageSequence,
    MultiPageImage,
    get_natural_sort_key,
    is_ffmpeg_animation,
    is_overlay_image,
    list_frame_pages,
)
from kinesphere.video.urls import is_url, redact_url
from kinesphere.video.video_file import VideoFile

__all__ = ["Frame", "Source", "list_media_files", "open_source"]

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".vob", ".wmv"}
    | {".flv", ".3gp", ".ogv", ".mxf", ".dv", ".y4m", ".h264", ".h265", ".hevc", ".gif", ".insv", ".360"}
)


def open_source(path: str | PathLike[str], fps: float | None = None) -> Source:
    """Validate a local file or directory, and read its size, frame rate and metadata.

    `fps` is the capture rate of slow motion, or the frame rate of a directory or a TIFF stack, which need one.
    """
    if fps is not None and not 0 < fps < math.inf:
        raise KinesphereError(f"Invalid fps: expected a positive number of frames per second, got {fps:g}.")
    if is_url(path):
        raise KinesphereError(f"{redact_url(path)} is a URL: download it, or track it alone as a live source.")
    path = Path(path)
    try:
        return _open_directory(path, fps) if path.is_dir() else _open_file(path, fps)
    except OSError as error:
        raise KinesphereError(f"Cannot read {path} ({error.strerror}): check the path and its permissions.") from error


def list_media_files(directory: Path) -> list[Path]:
    """Return the videos and images directly in `directory`, in natural order, without overlay images."""
    suffixes = VIDEO_SUFFIXES | IMAGE_SUFFIXES
    paths = (path for path in directory.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted((path for path in paths if path.is_file() and not is_overlay_image(path)), key=get_natural_sort_key)


def _open_file(path: Path, fps: float | None) -> Source:
    if not path.is_file():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()  # raises the cause, such as a permission error, which `exists` would hide
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise KinesphereError(f"{path} {problem}: expected a video, an image or a directory of frames.")
    is_image = path.suffix.lower() in IMAGE_SUFFIXES or is_heif(path)
    if not is_image or is_ffmpeg_animation(path):
        return VideoFile(path, fps)
    page_indices = list_frame_pages(path)
    return MultiPageImage(path, page_indices, fps) if len(page_indices) > 1 else ImageSequence(path, [path], fps)


def _open_directory(path: Path, fps: float | None) -> Source:
    files = list_media_files(path)
    frame_files = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    if not files:
        raise KinesphereError(f"{path} contains no video and no images: check the path.")
    if not frame_files:
        raise KinesphereError(f"{path} contains no image frames: name one of its videos, such as {files[0].name}.")
    if fps is None:
        raise KinesphereError(
            f"{path} is a directory of frames, which have no timestamps: set fps to their frame rate."
        )
    return ImageSequence(path, frame_files, fps)
