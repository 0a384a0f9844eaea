"""The handedness check and the panorama clip writer that the importers and pairing share."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from kinesphere.datasets.folder import TRUTH_FILE, VIDEO_FILE, Clip, Truth, adding_clip, write_truth
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.motion.skeleton import get_bilateral_names
from kinesphere.video.writing import VideoWriter
from kinesphere.visualization.drawing import Strokes, draw_strokes, draw_text
from kinesphere.visualization.projected_curves import project_segments
from kinesphere.visualization.style import COLORS, get_drawn_bones

PANORAMA_LENS = Equirectangular((512, 256))
"""The lens of stored panoramas: at least twice the resolution of the networks' input."""
CONTACT_SHEET_FILE = "check.jpg"
_SHEET_SHAPE = (4, 3)
_VIDEO_CRF = 16
_MIN_BACKWARD_RATIO = 4


def is_left_handed(ground_truth: Truth) -> bool:
    """Return whether the nose, or without one the forearms, point backward given the skeleton's left and down.

    The cause is one negated axis, or swapped sides.
    """
    neck, spine, nose, left, right = ground_truth.select(
        ("neck", "spine", "nose", *get_bilateral_names("shoulder"))
    ).xyz.swapaxes(0, 1)
    wrists, elbows = (ground_truth.select(get_bilateral_names(part)).xyz.sum(1) for part in ("wrist", "elbow"))
    forward = nose - neck if "nose" in ground_truth.joints else wrists - elbows
    backward = (np.cross(left - right, spine - neck) * forward).sum(-1)
    return bool((backward > 0).sum() > _MIN_BACKWARD_RATIO * (backward < 0).sum())


def write_panorama_clip(clip: Clip, panoramas: Iterable[np.ndarray], ground_truth: Truth, frame_rate: float) -> None:
    """Write RGB `panoramas` of `PANORAMA_LENS.size` as a clip, with a contact sheet of labeled frames."""
    sheet_indices = np.linspace(0, clip.frames - 1, np.prod(_SHEET_SHAPE)).round().astype(int).tolist()
    tiles = []
    with adding_clip(clip) as directory:
        with VideoWriter(directory / VIDEO_FILE, PANORAMA_LENS.size, frame_rate, _VIDEO_CRF) as writer:
            for frame_index, rgb in enumerate(panoramas):
                writer.write(rgb, ground_truth.time[frame_index])
                tiles += [_draw_labels(rgb, ground_truth, frame_index) for _ in range(sheet_indices.count(frame_index))]
        write_truth(directory / TRUTH_FILE, ground_truth)
        _write_contact_sheet(tiles, directory / CONTACT_SHEET_FILE)


def _draw_labels(rgb: np.ndarray, ground_truth: Truth, frame_index: int) -> np.ndarray:
    tile = rgb.copy()
    bones = get_drawn_bones(ground_truth.joints)
    xyz = ground_truth.xyz[frame_index]
    lines, bone_indices = project_segments(
        PANORAMA_LENS, xyz[[bone.start for bone in bones]], xyz[[bone.end for bone in bones]]
    )
    draw_strokes(tile, [Strokes(lines, bone_indices, np.ones(len(bone_indices), bool))], bones, 2)
    draw_text(tile, f"{ground_truth.time[frame_index]:.1f} s", (6, 16), COLORS["center"], 1)
    return tile


def _write_contact_sheet(tiles: list[np.ndarray], path: Path) -> None:
    grid = np.pad(tiles, ((0, 0), (2, 2), (2, 2), (0, 0)))
    Image.fromarray(np.vstack([np.hstack(list(row)) for row in np.split(grid, _SHEET_SHAPE[0])])).save(path, quality=88)
