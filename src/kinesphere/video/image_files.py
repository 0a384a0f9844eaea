"""Decoding of still image files with Pillow."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile

from kinesphere.errors import KinesphereError
from kinesphere.lenses.reoriented import Orientation
from kinesphere.video.clip import MAX_PIXEL_COUNT, validate_image_size

_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "AVIF")
_HEIF_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1", b"ftyphevc")
_SENSOR_BIT_DEPTHS = (8, 10, 12, 14, 16)
_EXIF_ORIENTATIONS = {
    2: Orientation(flip_u=True),
    3: Orientation(flip_u=True, flip_v=True),
    4: Orientation(flip_v=True),
    5: Orientation(transposed=True),
    6: Orientation(transposed=True, flip_u=True),
    7: Orientation(transposed=True, flip_u=True, flip_v=True),
    8: Orientation(transposed=True, flip_v=True),
}


def is_heif(path: Path) -> bool:
    """Check the content: phones write HEIC under other extensions too, and FFmpeg would decode only one tile."""
    with path.open("rb") as file:
        return file.read(12)[4:] in _HEIF_BRANDS


@contextmanager
def open_image(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Open an image lazily. Decoding errors inside the block become a `KinesphereError`."""
    try:
        formats: tuple[str, ...] = _PILLOW_FORMATS
        if is_heif(path):
            import pillow_heif  # slow to import

            pillow_heif.register_heif_opener()
            formats += ("HEIF",)
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=formats)
        with image:
            validate_image_size(path, image.size)
            yield image
    except Image.DecompressionBombError:
        raise KinesphereError(f"{path} has over {MAX_PIXEL_COUNT // 10**6} million pixels: scale it down.") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise KinesphereError(f"{path} is damaged or is not an image: save it again as JPEG or PNG.") from error


def decode_image(image: ImageFile.ImageFile) -> tuple[np.ndarray, Orientation]:
    """Return the current page's stored pixels (height, width, 3) as uint8 or uint16 RGB, and their orientation."""
    is_16_bit_color = image.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in image.tile)
    image.load()  # this already rotates a TIFF, and removes its tag
    orientation = _EXIF_ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1), Orientation())
    if is_16_bit_color:  # Pillow keeps only the high byte
        _, pages = cv2.imreadmulti(str(image.filename), image.tell(), 1, flags=cv2.IMREAD_UNCHANGED)
        if pages and pages[0].shape[1::-1] == image.size:
            return cv2.cvtColor(pages[0], cv2.COLOR_BGR2RGB), orientation
    if image.mode.startswith("I"):  # Pillow would clip to 255
        gray = np.asarray(image).clip(0, np.iinfo(np.uint16).max).astype(np.uint16)
        return cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB), orientation
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB")), orientation


def estimate_bit_depth(pixels: np.ndarray) -> int:
    """Return the smallest sensor bit depth that holds `pixels`: industrial cameras store 10 to 14 bits in 16."""
    if pixels.dtype == np.uint8:
        return 8
    used_bit_count = int(pixels.max()).bit_length()
    return next(depth for depth in _SENSOR_BIT_DEPTHS if depth >= used_bit_count)


def convert_to_8_bit(pixels: np.ndarray, min_bit_depth: int) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    return (pixels >> (max(min_bit_depth, estimate_bit_depth(pixels)) - 8)).astype(np.uint8)
