"""Renders many people into a dataset directory, in one process or several."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from kinesphere.datasets.folder import Clip, Truth, adding_clip, clip_folder, create_dataset, read_source, write_truth
from kinesphere.datasets.mocap.takes import TAKE_RATE
from kinesphere.datasets.rendering.assets import load_assets
from kinesphere.datasets.rendering.body import load_body_model
from kinesphere.datasets.rendering.render_spec import RenderSpec, compose_render_spec, render_frames
from kinesphere.datasets.rendering.stills import compose_still_specs
from kinesphere.errors import KinesphereError
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.storage import lens_to_dict
from kinesphere.motion.skeleton import JOINTS
from kinesphere.video.writing import VideoWriter

RENDERER_VERSION = 2
"""Incremented whenever a seed yields other people or scenes. A `dataset.json` without it has version 1."""
_GOLDEN_RATIO_CONJUGATE = 0.6180339887498949
_MAX_CRF = 51
_load_cached_assets = lru_cache(maxsize=1)(load_assets)


@dataclass(frozen=True)
class RenderSettings:
    """The parameters of a rendered dataset, apart from the number of people.

    Attributes:
        frames, rate: The frame count and frame rate of each person's clip.
        validation, test: The fractions of people in those splits.
        assets: Directories for `load_assets`, whose AMC takes have `amc_rate` frames per second.
        clean: No sensor artifacts, clutter or bystanders.
        quality: The H.264 constant rate factor. By default it is sampled for each clip.
        aligned: The worn camera has the pose that Miura & Sako's labels assume.
        studio: A uniform gray environment, and no signers in front of an exocentric camera.
        stills: Every frame is an independent, domain-randomized sample from a worn camera.
    """

    lens: Lens
    worn: bool
    frames: int = 16
    rate: float = 2.0
    seed: int = 0
    validation: float = 0.03
    test: float = 0.0
    assets: tuple[Path, ...] = ()
    amc_rate: float = TAKE_RATE
    clean: bool = False
    quality: int | None = None
    aligned: bool = False
    studio: bool = False
    stills: bool = False

    def __post_init__(self) -> None:
        if self.frames < 1:
            raise KinesphereError(f"Invalid frame count: expected frames >= 1, got {self.frames}.")
        if not (0.01 <= self.rate <= 1000 and self.amc_rate > 0):
            raise KinesphereError(
                "Invalid frame rate: expected 0.01 <= rate <= 1000 and amc_rate > 0, "
                f"got rate={self.rate} and amc_rate={self.amc_rate}."
            )
        if self.quality is not None and not 0 <= self.quality <= _MAX_CRF:
            raise KinesphereError(f"Invalid quality: expected 0 (lossless) to {_MAX_CRF}, got {self.quality}.")
        if (self.aligned or self.stills) and not self.worn:
            raise KinesphereError("The aligned and stills options require worn=True.")
        if self.stills and (self.aligned or self.clean or self.studio):
            raise KinesphereError("The stills option cannot be combined with aligned, clean or studio.")
        if self.seed < 0:
            raise KinesphereError(f"Invalid seed: expected seed >= 0, got {self.seed}.")
        if not (self.validation >= 0 and self.test >= 0 and self.validation + self.test <= 1):
            raise KinesphereError(
                "Invalid split fractions: expected non-negative values with a sum of at most 1, "
                f"got validation={self.validation} and test={self.test}."
            )

    def to_dict(self) -> dict[str, Any]:
        """Return the `source` entry of `dataset.json`."""
        return {
            "made by": "render",
            "renderer": RENDERER_VERSION,
            "lens": lens_to_dict(self.lens),
            "worn": self.worn,
            "frames": self.frames,
            "rate": self.rate,
            "seed": self.seed,
            "validation": self.validation,
            "test": self.test,
            "assets": [directory.resolve().name for directory in self.assets],
            "amc_rate": self.amc_rate,
            "clean": self.clean,
            "quality": self.quality,
            "aligned": self.aligned,
            "studio": self.studio,
            "stills": self.stills,
        }


def get_split(person_index: int, settings: RenderSettings) -> str:
    """Assign splits with a low-discrepancy sequence, so that any range of people has the requested fractions."""
    position = (person_index + 1) * _GOLDEN_RATIO_CONJUGATE % 1
    if position < settings.test:
        return "test"
    return "validation" if position < settings.test + settings.validation else "train"


def render_dataset(root: Path, settings: RenderSettings, people: int, workers: int = 1) -> Iterator[Path]:
    """Render those of the first `people` clips that `root` lacks, and yield every clip's directory when complete.

    A person depends only on the settings and their index, not on `workers` or on earlier runs.
    """
    if people < 1 or workers < 1:
        raise KinesphereError(f"Expected people >= 1 and workers >= 1, got people={people} and workers={workers}.")
    _check_renderer_version(root)
    load_body_model()
    _load_cached_assets(settings.assets, settings.amc_rate)  # Invalid assets fail before anything is written.
    create_dataset(root, settings.to_dict())
    missing_indices = []
    for person_index in range(people):
        if (directory := _get_clip_directory(root, person_index)).exists():
            yield directory
        else:
            missing_indices.append(person_index)
    render_person = partial(_render_person, root, settings)
    if workers == 1:
        yield from map(render_person, missing_indices)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), cv2.setNumThreads, (1,))
    try:
        yield from pool.map(render_person, missing_indices)
    finally:
        pool.shutdown(cancel_futures=True)


def _check_renderer_version(root: Path) -> None:
    source = read_source(root) if (root / "dataset.json").exists() else {}
    version = source.get("renderer", 1)
    if source.get("made by") == "render" and version != RENDERER_VERSION:
        raise KinesphereError(
            f"{root} was rendered by renderer version {version}, and version {RENDERER_VERSION} samples other people "
            "from the same seed. Render into a new directory: training accepts several datasets."
        )


def _get_clip_directory(root: Path, person_index: int) -> Path:
    return clip_folder(root, f"{person_index:06d}")


def _render_person(root: Path, settings: RenderSettings, person_index: int) -> Path:
    assets = _load_cached_assets(settings.assets, settings.amc_rate)
    seed = (settings.seed, person_index)
    time = np.arange(settings.frames) / settings.rate
    if settings.stills:
        specs = compose_still_specs(seed, settings.frames, settings.lens, assets)
    else:
        flags = {"worn": settings.worn, "clean": settings.clean, "aligned": settings.aligned, "studio": settings.studio}
        specs = [compose_render_spec(seed, time, settings.lens, assets, **flags)]
    clip = Clip(
        folder=_get_clip_directory(root, person_index),
        person=f"rendered-{settings.seed}-{person_index}",
        action=specs[0].action,
        split=get_split(person_index, settings),
        worn=settings.worn,
        frames=settings.frames,
        lens=settings.lens,
    )
    with adding_clip(clip) as directory:
        _write_clip(specs, time, settings, directory)
    return clip.folder


def _write_clip(specs: list[RenderSpec], time: np.ndarray, settings: RenderSettings, directory: Path) -> None:
    crf = specs[0].sensor.crf if settings.quality is None else settings.quality
    visibility = []
    with VideoWriter(directory / "video.mp4", settings.lens.size, settings.rate, crf) as writer:
        for spec in specs:
            for image, is_visible in render_frames(spec):
                writer.write(image)
                visibility.append(is_visible)
    xyz = np.concatenate([spec.xyz for spec in specs])
    write_truth(directory / "truth.npz", Truth(JOINTS, xyz, time, np.array(visibility)))
