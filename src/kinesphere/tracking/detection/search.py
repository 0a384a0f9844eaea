"""Runs the person detectors on their scheduled tiles."""

from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np

from kinesphere.lenses.lens import Lens
from kinesphere.perception.estimators import Detection, PersonDetector
from kinesphere.perception.leg_detector import LegDetector
from kinesphere.perception.model_set import PerceptionModels
from kinesphere.tracking.detection.scheduler import DetectionScheduler, DetectionSchedulerConfig
from kinesphere.tracking.detection.tiles import Tile, build_tiles
from kinesphere.tracking.frame_sampler import SampledFrame

type _Detector = PersonDetector | LegDetector


class PersonSearch:
    """Submits detector runs to `executor`. The tracker collects them a few samples later, so they overlap its work."""

    def __init__(
        self, models: PerceptionModels, lens: Lens, executor: Executor, config: DetectionSchedulerConfig
    ) -> None:
        self._schedulers: dict[_Detector, DetectionScheduler] = {
            detector: DetectionScheduler(lens, build_tiles(lens, config.level_count, detector.input_size), config)
            for detector in models.detectors
        }
        if models.leg_detector and (rois := models.leg_detector.build_rois(lens)):
            tiles = [Tile(roi, level=0, is_upright=True) for roi in rois]
            leg_config = replace(config, idle_rate=config.leg_idle_rate, busy_rate=config.leg_busy_rate)
            self._schedulers[models.leg_detector] = DetectionScheduler(lens, tiles, leg_config)
        self._lens = lens
        self._executor = executor
        self._pending: list[tuple[SampledFrame, Future[list[Detection]]]] = []

    def submit_tiles(self, frame: SampledFrame, levels: range, is_upright: bool) -> None:
        """Search every upright tile of `levels`, or every rotated one."""
        for detector, scheduler in self._schedulers.items():
            tiles = [tile for tile in scheduler.tiles if tile.level in levels and tile.is_upright == is_upright]
            self._submit_detections(frame, detector, tiles)

    def submit_due_tiles(self, frame: SampledFrame, elapsed_seconds: float, people_rays: list[np.ndarray]) -> None:
        for detector, scheduler in self._schedulers.items():
            self._submit_detections(
                frame, detector, scheduler.select_tiles(frame.thumbnail, elapsed_seconds, people_rays)
            )

    def collect_detections(self, before_sample_number: float) -> list[tuple[SampledFrame, Detection]]:
        """Wait for the tiles of the samples before `before_sample_number`. Return their detections, best first."""
        pending = [item for item in self._pending if item[0].sample_number < before_sample_number]
        del self._pending[: len(pending)]
        detections = [(frame, detection) for frame, future in pending for detection in future.result()]
        return sorted(detections, key=lambda pair: -pair[1].score)

    def _submit_detections(self, frame: SampledFrame, detector: _Detector, tiles: list[Tile]) -> None:
        for tile in tiles:
            future = self._executor.submit(detector.detect_people, frame.image, self._lens, tile.roi)
            self._pending.append((frame, future))
