import numpy as np
import pytest
from scripted_scenes import LENS, Subject

from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.tracking.detection.scheduler import DetectionScheduler, DetectionSchedulerConfig
from kinesphere.tracking.detection.tiles import build_tiles, compute_grid_rays

CONFIG = DetectionSchedulerConfig()
UNADAPTIVE_CONFIG = DetectionSchedulerConfig(
    min_interval_seconds=0.09, settling_seconds=np.inf, habituation_seconds=np.inf
)
TILES = build_tiles(LENS, level_count=3, input_size=32)
CORNER_CELLS = np.s_[2:6, 2:6]
PERSON_CELLS = np.s_[14:17, 15:17]


def run_scheduler(seconds, people_rays, flickering_cells=np.s_[:0], config=CONFIG):
    """Return the tiles that are selected in `seconds` of video at 10 frames/s."""
    scheduler = DetectionScheduler(LENS, TILES, config)
    selected = []
    for index in range(10 * seconds):
        thumbnail = np.zeros((32, 32, 3), np.uint8)
        thumbnail[flickering_cells] = 200 * (index % 2)
        selected += scheduler.select_tiles(thumbnail, 0.1, people_rays)
    return selected


@pytest.mark.parametrize(
    ("people_rays", "flickering_cells", "expected_rate"),
    [
        ([Subject(0).rays], np.s_[:0], CONFIG.idle_rate),
        ([Subject(0).rays], CORNER_CELLS, CONFIG.busy_rate),
        ([Subject(0).rays], PERSON_CELLS, CONFIG.idle_rate),
        ([], np.s_[:0], CONFIG.idle_rate * CONFIG.empty_rate_factor),
    ],
    ids=["static", "untracked-motion", "tracked-motion", "nobody"],
)
def test_scheduler_rate_follows_untracked_motion(people_rays, flickering_cells, expected_rate):
    tiles = run_scheduler(10, people_rays, flickering_cells, UNADAPTIVE_CONFIG)
    assert len(tiles) == pytest.approx(10 * expected_rate, abs=1.5)


@pytest.mark.parametrize("flickering_cells", [np.s_[:0], CORNER_CELLS], ids=["static", "flickering"])
def test_scheduler_slows_down_while_nobody_new_appears(flickering_cells):
    assert len(run_scheduler(30, [Subject(0).rays], flickering_cells)) < 30 * 0.6 * CONFIG.idle_rate


def test_scheduler_answers_new_motion_after_slowing_down():
    scheduler = DetectionScheduler(LENS, TILES, CONFIG)
    thumbnail = np.zeros((32, 32, 3), np.uint8)
    for _ in range(100):
        scheduler.select_tiles(thumbnail, 0.2, [Subject(0).rays])
    thumbnail[CORNER_CELLS] = 200
    assert scheduler.select_tiles(thumbnail, 0.2, [Subject(0).rays])


def test_scheduler_prefers_tiles_with_motion():
    corner_ray = compute_grid_rays(LENS).reshape(32, 32, 3)[4, 4]

    def compute_corner_fraction(tiles):
        return np.mean([abs(tile.roi.from_rays(corner_ray)).max() < 1 for tile in tiles if tile.level == 2])

    moving_fraction = compute_corner_fraction(run_scheduler(20, [], CORNER_CELLS, UNADAPTIVE_CONFIG))
    assert moving_fraction > 3 * compute_corner_fraction(run_scheduler(20, []))


def test_scheduler_selects_every_tile_eventually():
    assert set(run_scheduler(40, [])) == set(TILES)


@pytest.mark.parametrize("lens", [LENS, Equirectangular((1024, 512))], ids=["pinhole", "equirectangular"])
@pytest.mark.parametrize("level", [0, 1])
def test_build_tiles_covers_the_field_of_view(lens, level):
    rays = compute_grid_rays(lens)
    tiles = [tile for tile in build_tiles(lens, 2, 32) if tile.level == level and tile.is_upright]
    assert np.any([abs(tile.roi.from_rays(rays)).max(-1) < 1 for tile in tiles], axis=0).mean() > 0.97
