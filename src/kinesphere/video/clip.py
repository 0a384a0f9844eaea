"""The interface and the limits that all inputs share."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kinesphere.errors import KinesphereError
from kinesphere.lenses.reoriented import Orientation
from kinesphere.video.metadata import Metadata
from kinesphere.video.picture import Picture

MAX_IMAGE_LENGTH = 16384
MAX_PIXEL_COUNT = 16384 * 8192
DEFAULT_FRAME_RATE = 30.0
_TIME_TOLERANCE_SECONDS = 1e-6
_SAMPLED_DIGEST_LENGTH = 32
_SAMPLED_BLOCK_COUNT = 8
_SAMPLED_BLOCK_BYTES = 1 << 16


@dataclass(frozen=True, eq=False)
class Frame:
    """`index` counts decoded frames from the first, and `time` is in seconds since the first."""

    index: int
    time: float
    picture: Picture


class Source(ABC):
    """A video, a still image or a directory of frames. It holds no file open between calls of `frames`.

    Attributes:
        path: The file or directory.
        size: Width and height of the displayed image.
        stored_size: The same before rotation and stretching.
        orientation: How the stored frames are rotated and mirrored for display.
        frame_rate: Mean frames per second. It is nominal for a still image.
        is_still: Whether this is a single image.
        expected_frame_count: The frame count that the file declares, which may be wrong.
        metadata: The file's lens metadata.
        first_image: The image of frame 0, which is decoded on opening.
        damage: One line on the first decoding error of any pass over `frames`, or an empty string.
    """

    path: Path
    size: tuple[int, int]
    stored_size: tuple[int, int]
    orientation: Orientation
    frame_rate: float
    is_still: bool = False
    expected_frame_count: int | None
    metadata: Metadata
    first_image: Picture
    damage: str = ""

    def frames(self, start: float | None = None, end: float | None = None) -> Generator[Frame]:
        """Yield the frames with `start` <= time < `end`, in seconds. They keep their index and time.

        Each call reads the file again. Times increase strictly.
        """
        min_time = (start or 0.0) - _TIME_TOLERANCE_SECONDS
        for frame in self._read_frames(min_time):
            if end is not None and frame.time >= end - _TIME_TOLERANCE_SECONDS:
                return
            if frame.time >= min_time:
                yield frame

    @abstractmethod
    def sample_images(self, positions: Sequence[float], keyframes_only: bool = False) -> Generator[Picture]:
        """Yield at most one image near each of the increasing `positions`, which are fractions of the duration.

        The cost is bounded, and `damage` is not affected. With `keyframes_only`, images that would need other
        frames decoded first are replaced by the preceding keyframe, unless that was yielded or is `first_image`.
        """

    @cached_property
    def fingerprint(self) -> str:
        """A hash of every byte of the input, whatever its name."""
        digest = hashlib.sha256()
        for path in self._get_files():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def matches_fingerprint(self, fingerprint: str) -> bool:
        """Return whether a result's `fingerprint` is this input's. Format 1 stored a sampled digest."""
        if len(fingerprint) == _SAMPLED_DIGEST_LENGTH:
            return fingerprint == self._compute_sampled_digest()
        return fingerprint == self.fingerprint

    def _compute_sampled_digest(self) -> str:
        """Hash the length and a few blocks of each sampled file."""
        digest = hashlib.sha256()
        for path in self._get_sampled_files():
            byte_count = path.stat().st_size
            digest.update(byte_count.to_bytes(8))
            with path.open("rb") as file:
                for block_index in range(_SAMPLED_BLOCK_COUNT):
                    file.seek(max(0, byte_count - _SAMPLED_BLOCK_BYTES) * block_index // (_SAMPLED_BLOCK_COUNT - 1))
                    digest.update(file.read(_SAMPLED_BLOCK_BYTES))
        return digest.hexdigest()[:_SAMPLED_DIGEST_LENGTH]

    def _get_files(self) -> list[Path]:
        return [self.path]

    def _get_sampled_files(self) -> list[Path]:
        return [self.path]

    def _record_damage(self, message: str) -> None:
        self.damage = self.damage or message

    @abstractmethod
    def _read_frames(self, start: float) -> Generator[Frame]:
        """Yield every frame from `start` on. Earlier ones may be skipped."""


def validate_image_size(path: Path, size: tuple[int, int]) -> None:
    """Reject an image that is too large to hold in memory and sample."""
    if max(size) > MAX_IMAGE_LENGTH or size[0] * size[1] > MAX_PIXEL_COUNT:
        raise KinesphereError(
            f"{path} has {size[0]}×{size[1]} pixels: scale it down to at most {MAX_IMAGE_LENGTH} per side "
            f"and {MAX_PIXEL_COUNT // 10**6} million in total."
        )
