"""Schedules the tiles on which a detector runs."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.lens import Lens
from kinesphere.tracking.detection.tiles import Tile, compute_grid_rays

_MEMORY_SECONDS = 30.0  # the time constant with which a cell's past motion is forgotten


@dataclass(frozen=True, kw_only=True)
class DetectionSchedulerConfig:
    """Rates and times are in seconds of video, so the schedule does not depend on the machine.

    Attributes:
        level_count: The number of tile sizes.
        full_level_count: So many are always searched at the start of a shot. The finer ones are many, so
            their priority is multiplied by `fine_tile_weight`.
        idle_rate: Tiles per second while nothing moves outside the tracked people.
        busy_rate: Tiles per second while something does.
        settling_seconds: While the number of people stays the same, the idle rate falls with this time constant, to
            `settled_rate_fraction` of its value.
        habituation_seconds: A cell that has moved for this long, recently, counts half. It shows a shadow, a screen
            or a tree, whereas a person who enters moves other cells.
        leg_idle_rate: Replaces `idle_rate` for the leg detector, as `leg_busy_rate` does `busy_rate`.
        empty_rate_factor: Multiplies the rate while nobody is tracked.
        max_budget_seconds: The longest interval for which tiles are made up.
        min_change: The difference from the background, in 8-bit levels, at which a thumbnail cell moves.
        background_rate: How fast the background adapts, per second.
        saturation_cell_count: The moving cells in a tile that give it the full motion score.
        motion_priority: How much faster a tile with the full motion score gains priority.
        person_margin: Cells within this fraction of a person's radius of a keypoint, plus `min_person_margin`
            radians, do not count as moving.
    """

    level_count: int = 4
    full_level_count: int = 3
    min_interval_seconds: float = 0.12
    idle_rate: float = 1.5
    busy_rate: float = 7.0
    settling_seconds: float = 4.0
    settled_rate_fraction: float = 0.25
    habituation_seconds: float = 0.4
    leg_idle_rate: float = 0.1
    leg_busy_rate: float = 1.5
    empty_rate_factor: float = 6.0
    max_budget_seconds: float = 1.0
    min_change: float = 14.0
    background_rate: float = 3.0
    saturation_cell_count: int = 4
    motion_priority: float = 30.0
    rotated_tile_weight: float = 0.15
    fine_tile_weight: float = 0.3
    person_margin: float = 0.35
    min_person_margin: float = 0.03


class DetectionScheduler:
    """Selects tiles soon where the image changes, and every tile eventually."""

    def __init__(self, lens: Lens, tiles: list[Tile], config: DetectionSchedulerConfig) -> None:
        self.tiles = tiles
        self._config = config
        self._cell_rays = np.nan_to_num(compute_grid_rays(lens))
        self._coverage = np.array([abs(tile.roi.from_rays(self._cell_rays)).max(-1) < 1 for tile in tiles])
        self._coverage &= self._cell_rays.any(-1)
        self._weights = np.array(
            [(1.0 if tile.is_upright else config.rotated_tile_weight) / (1 + tile.level) for tile in tiles]
        )
        self._weights[[tile.level >= config.full_level_count for tile in tiles]] *= config.fine_tile_weight
        self._priorities = self._weights.copy()
        self._background: np.ndarray | None = None
        self._moving_seconds = np.zeros(len(self._cell_rays))
        self._person_count = 0
        self._unsettled_fraction = 1.0
        self._tile_budget = 0.0
        self._unscheduled_seconds = 0.0

    def select_tiles(self, thumbnail: np.ndarray, elapsed_seconds: float, people_rays: list[np.ndarray]) -> list[Tile]:
        """Return the tiles that are due after `elapsed_seconds` more. `people_rays` are the tracked keypoints."""
        config = self._config
        self._unscheduled_seconds += elapsed_seconds
        if self._unscheduled_seconds < config.min_interval_seconds:
            return []
        seconds = self._unscheduled_seconds
        self._unscheduled_seconds = 0.0

        if len(people_rays) != self._person_count or not people_rays:
            self._person_count = len(people_rays)
            self._unsettled_fraction = 1.0
            self._moving_seconds[:] = 0
        self._unsettled_fraction *= np.exp(-seconds / config.settling_seconds)
        is_moving = self._detect_moving_cells(thumbnail, seconds, people_rays)
        novelty = 1 / (1 + (self._moving_seconds[is_moving] / config.habituation_seconds) ** 2)
        self._moving_seconds = self._moving_seconds * np.exp(-seconds / _MEMORY_SECONDS) + seconds * is_moving
        motion_scores = np.minimum(self._coverage[:, is_moving] @ novelty / config.saturation_cell_count, 1)
        self._priorities += seconds * self._weights * (1 + config.motion_priority * motion_scores)
        idle_rate = config.idle_rate * max(self._unsettled_fraction, config.settled_rate_fraction)
        rate = idle_rate + (config.busy_rate - idle_rate) * motion_scores.max()
        rate_factor = 1 if people_rays else config.empty_rate_factor
        self._tile_budget += min(seconds, config.max_budget_seconds) * rate * rate_factor
        selected = np.argsort(-self._priorities, kind="stable")[: int(self._tile_budget)]
        self._tile_budget %= 1
        self._priorities[selected] = 0
        return [self.tiles[index] for index in selected]

    def _detect_moving_cells(self, thumbnail: np.ndarray, seconds: float, people_rays: list[np.ndarray]) -> np.ndarray:
        """Update the background, and return a mask of the cells that differ from it outside the tracked people."""
        config = self._config
        colors = thumbnail.reshape(-1, 3).astype(np.float32)
        background = colors if self._background is None else self._background
        is_moving = abs(colors - background).max(-1) > config.min_change
        weight = min(config.background_rate * seconds, 1)
        self._background = cv2.addWeighted(background, 1 - weight, colors, weight, 0)
        for rays in people_rays if is_moving.any() else ():
            radius = np.arccos((rays @ normalize_vectors(rays.mean(0))).min().clip(-1, 1))
            margin = config.person_margin * radius + config.min_person_margin
            is_moving[is_moving] = (self._cell_rays[is_moving] @ rays.T).max(-1) < np.cos(margin)
        return is_moving
