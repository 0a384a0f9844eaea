"""User-supplied motion, meshes and images. Every category is optional."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from kinesphere.datasets.mocap.signs import read_signs, split_signs
from kinesphere.datasets.mocap.takes import TAKE_RATE, Take, read_takes
from kinesphere.datasets.rendering.hands import SHAPE_SIZE, read_hand_shapes
from kinesphere.errors import KinesphereError

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
_MOTION_SUFFIXES = (".bvh", ".amc", ".tar", ".tar.xz", ".tar.gz")
_PHOTO_WIDTH = 1024


@dataclass(frozen=True)
class Assets:
    """Motion, and the paths of images and MakeHuman `.mhclo` files by category.

    Attributes:
        takes: Captured body motion.
        signs: Captured sign language with fingers, without the validation signs.
    """

    takes: tuple[Take, ...] = ()
    signs: tuple[Take, ...] = ()
    hand_shapes: np.ndarray = field(default_factory=lambda: np.zeros((0, SHAPE_SIZE)))
    panoramas: tuple[Path, ...] = ()
    skins: tuple[Path, ...] = ()
    surfaces: tuple[Path, ...] = ()
    outfits: tuple[Path, ...] = ()
    shoes: tuple[Path, ...] = ()
    hats: tuple[Path, ...] = ()
    hair: tuple[Path, ...] = ()
    eyebrows: tuple[Path, ...] = ()


def load_assets(directories: Iterable[Path], amc_rate: float = TAKE_RATE) -> Assets:
    """Classify the files under `directories` by their extensions and the names of their parent directories."""
    paths_by_category: dict[str, tuple[Path, ...]] = {}
    takes: list[Take] = []
    signs: list[Take] = []
    for directory in map(Path, directories):
        if not directory.is_dir():
            raise KinesphereError(f"The assets path {directory} is not a directory.")
        categories = {
            path: category for path in sorted(directory.rglob("[!.]*")) if (category := _classify(path, directory))
        }
        if not categories:
            raise KinesphereError(f"{directory} contains no assets: see docs/rendering.md for the expected layout.")
        if "takes" in categories.values():
            takes += read_takes([directory], amc_rate)
        if "signs" in categories.values():
            signs += read_signs([directory])
        for path, category in categories.items():
            if category not in ("takes", "signs"):
                paths_by_category[category] = (*paths_by_category.get(category, ()), path)
    training_signs, _ = split_signs(signs)
    hand_shapes = [_read_hand_shape_file(path) for path in paths_by_category.pop("hand_shapes", ())]
    all_hand_shapes = np.concatenate([Assets().hand_shapes, *hand_shapes])
    return Assets(tuple(takes), tuple(training_signs), all_hand_shapes, **paths_by_category)


@lru_cache(maxsize=400)
def read_texture(path: Path, max_width: int) -> np.ndarray:
    """Read a (rows, columns, 4) RGBA uint8 image. The array is cached, and must not be modified."""
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED) if path.stat().st_size else None
    if image is None:
        raise KinesphereError(f"Cannot decode the image {path}: fix or remove it.")
    if image.dtype == np.uint16:
        image = (image // 256).astype(np.uint8)
    if image.shape[1] > max_width:
        size = (max_width, max(image.shape[0] * max_width // image.shape[1], 1))
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    channel_count = 1 if image.ndim == 2 else image.shape[2]
    return cv2.cvtColor(image, {1: cv2.COLOR_GRAY2RGBA, 3: cv2.COLOR_BGR2RGBA}.get(channel_count, cv2.COLOR_BGRA2RGBA))


def sample_item[T](rng: np.random.Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def sample_photo_crop(rng: np.random.Generator, assets: Assets, size: tuple[int, int]) -> np.ndarray:
    """Sample a square near a panorama's horizon, where it has most detail, resized to `size` (columns, rows)."""
    photo = read_texture(sample_item(rng, assets.panoramas), _PHOTO_WIDTH)
    height, width = photo.shape[:2]
    crop_size = max(int(min(height, width) * rng.uniform(0.08, 0.5)), 1)
    top = int((height - crop_size) * rng.uniform(0.3, 0.75))
    left = rng.integers(width - crop_size + 1)
    crop = cv2.resize(photo[top : top + crop_size, left : left + crop_size], size, interpolation=cv2.INTER_LINEAR)
    return cv2.flip(crop, int(rng.integers(-1, 2)))


def _classify(path: Path, root: Path) -> str | None:
    """Return the name of the `Assets` field that the file belongs to."""
    name = path.name.lower()
    parent_names = {part.lower() for part in (root.resolve().name, *path.relative_to(root).parts[:-1])}
    if name.endswith(_MOTION_SUFFIXES):
        return "takes"
    if name.endswith(".npz"):
        return "signs"
    if name.endswith(".json") and "handshapes" in parent_names:
        return "hand_shapes"
    if name.endswith(_IMAGE_SUFFIXES):
        return next((category for category in ("panoramas", "skins", "surfaces") if category in parent_names), None)
    if not name.endswith(".mhclo"):
        return None
    if "clothes" not in parent_names:
        return next((category for category in ("hair", "eyebrows") if category in parent_names), None)
    if "shoe" in name or "boot" in name:
        return "shoes"
    return "hats" if any(keyword in name for keyword in ("hat", "fedora", "cap")) else "outfits"


def _read_hand_shape_file(path: Path) -> np.ndarray:
    try:
        return read_hand_shapes(path).reshape(-1, SHAPE_SIZE)
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise KinesphereError(f"{path} is not a handy.js pose file ({error}): fix or remove it.") from error
