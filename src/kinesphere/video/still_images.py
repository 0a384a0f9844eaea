"""Still images, directories of frames, and image files with several pages."""

import itertools
import re
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags

from kinesphere.errors import KinesphereError
from kinesphere.lenses.reoriented import Orientation
from kinesphere.video.clip import DEFAULT_FRAME_RATE, Frame, Source
from kinesphere.video.image_files import convert_to_8_bit, decode_image, estimate_bit_depth, open_image
from kinesphere.video.metadata import parse_image_metadata
from kinesphere.video.picture import Layout, Picture

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif", ".tif", ".tiff", ".bmp"}
    | {".insp"}
)
OVERLAY_MARKER = "kinesphere overlay"
"""The JPEG comment or PNG text that identifies an overlay image."""
_MARKER_SEARCH_BYTES = 512
_SAMPLED_FILE_COUNT = 16


class _ImageSource(Source):
    """Frames that Pillow decodes. The first image of `first_file` defines the size and the metadata."""

    def __init__(self, path: Path, first_file: Path, frame_count: int, frame_rate: float) -> None:
        self.path = path
        self.frame_rate = frame_rate
        self.expected_frame_count = self._frame_count = frame_count
        with open_image(first_file) as image:
            pixels, self.orientation = decode_image(image)
            focal_length = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
            self.metadata = parse_image_metadata(image.info.get("xmp") or b"", focal_length)
        self._bit_depth = estimate_bit_depth(pixels)
        self.stored_size = pixels.shape[1], pixels.shape[0]
        self.size = self.orientation.transform_size(self.stored_size)
        self.first_image = self._create_image(pixels, self.orientation)

    def _create_image(self, pixels: np.ndarray, orientation: Orientation) -> Picture:
        frame_size = orientation.transform_size((pixels.shape[1], pixels.shape[0]))
        return Picture(convert_to_8_bit(pixels, self._bit_depth), Layout(self.size, orientation).fit_frame(frame_size))

    def sample_images(self, positions: Sequence[float], keyframes_only: bool = False) -> Generator[Picture]:
        indices = dict.fromkeys(int(position * self._frame_count) for position in positions)
        for index in indices:
            with suppress(KinesphereError):
                yield self._read_image(index) if index else self.first_image

    def _get_sampled_files(self) -> list[Path]:
        files = self._get_files()
        return [*files[:: max(1, len(files) // _SAMPLED_FILE_COUNT)], files[-1]]

    @abstractmethod
    def _read_image(self, index: int) -> Picture:
        """Decode one frame."""


class ImageSequence(_ImageSource):
    """One still image, or several files at `frame_rate`."""

    def __init__(self, path: Path, files: list[Path], frame_rate: float | None) -> None:
        super().__init__(path, files[0], len(files), frame_rate or DEFAULT_FRAME_RATE)
        self._files = files
        self.is_still = files == [path]

    def _read_image(self, index: int) -> Picture:
        with open_image(self._files[index]) as image:
            return self._create_image(*decode_image(image))

    def _read_frames(self, start: float) -> Generator[Frame]:
        for index, file in enumerate(self._files):
            if index / self.frame_rate < start:
                continue
            try:
                image = self._read_image(index) if index else self.first_image
            except KinesphereError:
                self._record_damage(f"{file} cannot be read; unreadable frames were skipped.")
                continue
            yield Frame(index, index / self.frame_rate, image)

    def _get_files(self) -> list[Path]:
        return self._files


class MultiPageImage(_ImageSource):
    """The `page_indices` of a TIFF stack or an animated AVIF. Without `fps`, each lasts its stored duration."""

    def __init__(self, path: Path, page_indices: list[int], fps: float | None) -> None:
        with open_image(path) as image:
            image.load()
            first_duration_ms = image.info.get("duration")
        if not (fps or first_duration_ms):
            raise KinesphereError(
                f"{path} has {len(page_indices)} pages and no timestamps: set fps to their frame rate."
            )
        super().__init__(path, path, len(page_indices), fps or 1000 / float(first_duration_ms or 1))
        self._page_indices = page_indices
        self._fps = fps

    def _read_image(self, index: int) -> Picture:
        return next(self._iter_pages([self._page_indices[index]]))[1]

    def _read_frames(self, start: float) -> Generator[Frame]:
        frame_indices = itertools.count()
        try:
            for stored_time, image in self._iter_pages(self._page_indices):
                index = next(frame_indices)
                yield Frame(index, index / self._fps if self._fps else stored_time, image)
        except KinesphereError:
            self._record_damage(f"{self.path} is unreadable from frame {next(frame_indices)} on.")

    def _iter_pages(self, page_indices: Iterable[int]) -> Iterator[tuple[float, Picture]]:
        """Yield each page's stored time in seconds, and its image."""
        with open_image(self.path) as image:
            for page_index in page_indices:
                image.seek(page_index)
                pixels, orientation = decode_image(image)
                yield image.info.get("timestamp", 0) / 1000, self._create_image(pixels, orientation)


def is_ffmpeg_animation(path: Path) -> bool:
    """Return whether an image file is an animation that FFmpeg decodes."""
    with open_image(path) as image:
        return image.format in ("PNG", "WEBP") and getattr(image, "is_animated", False)


def list_frame_pages(path: Path) -> list[int]:
    """Return the indices of an image file's frames. Thumbnails, pyramid levels and auxiliary images are not frames."""
    with open_image(path) as image:
        if image.format not in ("TIFF", "AVIF"):
            return [0]
        first_size = image.size
        page_indices = []
        for page_index in range(getattr(image, "n_frames", 1)):
            image.seek(page_index)
            if image.size == first_size:
                page_indices.append(page_index)
        return page_indices


def is_overlay_image(path: Path) -> bool:
    """Return whether `path` is an overlay image, by its default name or its marker."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        return False
    with suppress(OSError), path.open("rb") as file:
        return path.stem.endswith(".overlay") or OVERLAY_MARKER.encode() in file.read(_MARKER_SEARCH_BYTES)
    return False


def get_natural_sort_key(path: Path) -> list[str | int]:
    """Return a sort key that puts frame2 before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name.lower()))]
