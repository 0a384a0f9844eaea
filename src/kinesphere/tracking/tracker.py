"""The tracker: applies each frame's estimates and detections to the tracks, in order. It starts no threads."""

import logging
from collections.abc import Mapping
from concurrent.futures import Executor

from kinesphere.errors import KinesphereError
from kinesphere.lenses.lens import Lens
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.observations.observations import Tracklet
from kinesphere.perception.estimators import BodyEstimate
from kinesphere.perception.keypoint_groups import FACE
from kinesphere.perception.model_set import PerceptionModels
from kinesphere.tracking.assignment import EstimateAssigner
from kinesphere.tracking.association import is_unclaimed
from kinesphere.tracking.backward_pass import BackwardPass
from kinesphere.tracking.camera_motion import CameraMotionDetector
from kinesphere.tracking.config import TrackerConfig
from kinesphere.tracking.detection.confirmation import DetectionConfirmer
from kinesphere.tracking.detection.picture_filter import PictureFilter
from kinesphere.tracking.detection.search import PersonSearch
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.bodies import BodyIntervalTracker
from kinesphere.tracking.intervals.interval_queue import IntervalQueue
from kinesphere.tracking.parts.registry import PART_TRACKERS
from kinesphere.tracking.shot_state import ShotState
from kinesphere.tracking.tracing import PersonTracer
from kinesphere.tracking.track_filters import is_valid_track
from kinesphere.tracking.track_initialization import TrackInitializer
from kinesphere.tracking.track_state import TrackState
from kinesphere.tracking.wearer_exclusion import is_on_wearer
from kinesphere.tracking.wearer_search import WearerSearch

logger = logging.getLogger(__name__)


class PersonTracker:
    """Call `start_shot` before each shot's first frame, `update` for every sample, and `flush` at a shot's end.

    Args:
        detection_executor: Runs the detectors.
        interval_executor: Runs the work between keyframes, and the part trackers.
        is_live: Whether people beyond `config.max_track_count` are ignored instead of raising an error.

    Attributes:
        shots: All shots so far. The last is the current one.
        wearer_estimator: None until the camera is known to be worn.
        wearer_found_time: When the wearer search succeeded, if it did.
    """

    def __init__(
        self,
        lens: Lens,
        models: PerceptionModels,
        config: TrackerConfig,
        detection_executor: Executor,
        interval_executor: Executor,
        is_still: bool = False,
        is_live: bool = False,
    ) -> None:
        self._lens = lens
        self._models = models
        self._config = config
        self._is_live = is_live
        self._is_still = is_still
        self._has_logged_limit = False
        self._search = PersonSearch(models, lens, detection_executor, config.scheduler)
        self._confirmer = DetectionConfirmer(models.body, lens, config.confirmation)
        self._assigner = EstimateAssigner(models.body, lens, config.association)
        self._initializer = TrackInitializer(models.body, lens, config.association)
        self._wearer_search = WearerSearch(models.wearer_probe, config.wearer_search) if models.wearer_probe else None
        part_trackers = [PART_TRACKERS[name](estimator, lens) for name, estimator in models.parts.items()]
        body_tracker = BodyIntervalTracker(models.body, lens, config.association)
        self.intervals = IntervalQueue(body_tracker, part_trackers, interval_executor, config.keyframes)
        self._tracer = PersonTracer(models.body, lens, config.association)
        self._pictures = PictureFilter(lens)
        self.shots: list[ShotState] = []
        self.wearer_estimator = None if self._wearer_search else models.wearer
        self.wearer_found_time: float | None = None

    @property
    def tracks(self) -> list[TrackState]:
        """The current shot's tracks that are not terminated, without the wearer."""
        return self.shots[-1].tracks if self.shots else []

    @property
    def pending_frame_indices(self) -> list[int]:
        """The indices of some frames that were processed, among them the first that is not complete yet."""
        tracks = self.shots[-1].all_tracks if self.shots else []
        unsubmitted = [frame.index for track in tracks for frame in track.unsubmitted.frames]
        return unsubmitted + self.intervals.pending_frame_indices

    def start_shot(self) -> None:
        if self.shots:
            self.shots[-1].release_frames()
        camera_motion = CameraMotionDetector(self._lens, self._config.camera) if self._models.detectors else None
        self.shots.append(ShotState(self._config.history_samples, camera_motion))

    def update(
        self,
        frame: SampledFrame,
        estimates: Mapping[TrackState, BodyEstimate | None],
        wearer: KeypointEstimate | None,
        is_wearer_skipped: bool,
    ) -> None:
        """Process the next sample. `estimates` has the result in each track's ROI, or None if it skips `frame`."""
        shot = self.shots[-1]
        elapsed_seconds = frame.time - shot.recent_frames[-1].time if shot.recent_frames else 0
        shot.add_frame(frame)
        self._update_wearer(shot, frame, wearer, is_wearer_skipped)
        current_estimates = {track: estimate for track, estimate in estimates.items() if track in shot.tracks}
        seeds = self._assigner.assign_estimates(shot, frame, current_estimates)
        for track in shot.tracks:
            if not track.is_active and (skipped_frames := track.remove_skipped_frames()):
                self._tracer.extend_track(shot, track, [*skipped_frames, frame])
        for estimate in seeds:
            self._start_track(shot, frame, estimate)
        if frame.is_shot_start:
            self._search_whole_frame(shot, frame)
        else:
            self._process_detections(shot, frame.sample_number - self._config.detection_lag_samples)
            self._search.submit_due_tiles(frame, elapsed_seconds, shot.get_people_rays(frame))
        self._pictures.update(shot, frame)
        self.intervals.submit(shot.all_tracks)
        self.intervals.collect(frame.sample_number - self._config.interval_lag_samples)
        if shot.camera_motion and not shot.wearer.sample_count:
            shot.camera_motion.update(frame, shot.get_people_rays(frame))
        timeout = self._config.association.max_gap_seconds + self._config.termination_delay_seconds
        self._terminate_tracks(shot, [track for track in shot.tracks if frame.time - track.last_time > timeout])

    def complete_intervals(self) -> None:
        """Finish all samples up to each track's last keyframe."""
        if self.shots:
            self.intervals.submit(self.shots[-1].all_tracks, is_urgent=True)
        self.intervals.collect()

    def flush(self) -> None:
        """Finish the detections and all samples."""
        if self.shots:
            shot = self.shots[-1]
            self._measure_skipped_wearer(shot)
            for track in shot.tracks:
                if skipped_frames := track.remove_skipped_frames():
                    self._tracer.extend_track(shot, track, skipped_frames)
            self._process_detections(shot)
        self.complete_intervals()

    def trace_backward(self, backward_pass: BackwardPass) -> None:
        """Continue the open traces of all valid tracks. No frame may be added afterwards."""
        for shot_index, shot in enumerate(self.shots):
            valid_tracks = shot.terminated_tracks + self._select_valid_tracks(shot, shot.tracks)
            valid_tracks = self._pictures.remove_pictures(valid_tracks)
            for trace in shot.open_traces:
                if trace.track in valid_tracks:
                    backward_pass.continue_trace(shot, shot_index, trace)

    def get_tracklets(self, frame_count: int) -> list[Tracklet]:
        """Return all valid tracks so far, limited to the first `frame_count` frames. Tracking can continue."""
        tracklets = []
        for shot_index, shot in enumerate(self.shots):
            tracks = shot.terminated_tracks + self._select_valid_tracks(shot, shot.all_tracks)
            tracks = self._pictures.remove_pictures(tracks)
            tracklets += [track.to_tracklet(shot_index, 0, frame_count) for track in tracks]
        return [tracklet for tracklet in tracklets if len(tracklet.frame_indices)]

    def _update_wearer(
        self, shot: ShotState, frame: SampledFrame, keypoints: KeypointEstimate | None, is_skipped: bool
    ) -> None:
        wearer = shot.wearer
        if keypoints:
            wearer.add_wearer_keypoints(frame, keypoints)
        elif is_skipped and wearer.is_active:
            wearer.skip_frame(frame, wearer.predict_keypoints(frame.time))
        else:
            self._measure_skipped_wearer(shot)
            wearer.is_active = False
            if self.wearer_estimator is None and self._wearer_search and self._wearer_search.update(frame):
                self._start_wearer_track(shot, frame)

    def _measure_skipped_wearer(self, shot: ShotState) -> None:
        for frame in shot.wearer.remove_skipped_frames():
            assert self.wearer_estimator is not None
            keypoints = self.wearer_estimator.estimate_keypoints(frame.image)
            shot.wearer.is_active = keypoints is not None
            if keypoints:
                shot.wearer.add_wearer_keypoints(frame, keypoints)

    def _start_wearer_track(self, shot: ShotState, frame: SampledFrame) -> None:
        """Enable egocentric tracking, trace the wearer back, and drop the tracks that followed the wearer's body."""
        assert self._models.wearer is not None
        self.wearer_estimator = self._models.wearer
        self.wearer_found_time = frame.time
        estimates = {}
        for earlier in reversed(shot.recent_frames):
            keypoints = self.wearer_estimator.estimate_keypoints(earlier.image, earlier.sample_number % 2 == 1)
            if keypoints is None:
                break
            estimates[earlier] = keypoints
        for earlier, keypoints in reversed(estimates.items()):
            shot.wearer.add_wearer_keypoints(earlier, keypoints)
            for track, other in shot.get_keypoints(earlier).items():
                is_new = track.sample_count <= len(estimates) and track.person_id is None
                if is_new and is_on_wearer(keypoints, other.rays[FACE].mean(0)):
                    shot.tracks.remove(track)

    def _search_whole_frame(self, shot: ShotState, frame: SampledFrame) -> None:
        """Search from coarse to fine, and in the rotated tiles if the upright ones show nobody.

        In video, the finest tiles are left to the schedule. In a still image, they are searched unless people were
        found and none of them needed the level before.
        """
        full_level_count = self._config.scheduler.full_level_count

        def search_tiles(levels: range, is_upright: bool = True) -> int:
            self._search.submit_tiles(frame, levels, is_upright)
            self._process_detections(shot)
            return len(shot.get_people_rays(frame))

        level_count = full_level_count
        if self._is_still:
            coarse_count = search_tiles(range(full_level_count - 1))
            if search_tiles(range(full_level_count - 1, full_level_count)) > coarse_count or not coarse_count:
                level_count = self._config.scheduler.level_count
        if not search_tiles(range(full_level_count if self._is_still else 0, level_count)):
            search_tiles(range(level_count), is_upright=False)

    def _process_detections(self, shot: ShotState, before_sample_number: float = float("inf")) -> None:
        for frame, detection in self._search.collect_detections(before_sample_number):
            estimate = self._confirmer.confirm_detection(shot, frame, detection)
            if estimate:
                self._start_track(shot, frame, estimate)

    def _start_track(self, shot: ShotState, frame: SampledFrame, estimate: BodyEstimate) -> None:
        if not is_unclaimed(shot, frame, estimate.keypoints, self._config.association):
            return
        if sum(track.is_active for track in shot.tracks) >= self._config.max_track_count:
            self._report_track_limit(frame)
            return
        self._initializer.initialize_track(shot, frame, estimate)

    def _report_track_limit(self, frame: SampledFrame) -> None:
        message = f"More than {self._config.max_track_count} people are visible at {frame.time:.1f} s"
        if not self._is_live:  # a live recording cannot be repeated, so it continues
            raise KinesphereError(
                f"{message}, which is the limit: crop the image, or exclude that part with start or end."
            )
        if not self._has_logged_limit:
            self._has_logged_limit = True
            logger.warning("%s, which is the limit: further people are not tracked.", message)

    def _terminate_tracks(self, shot: ShotState, tracks: list[TrackState]) -> None:
        shot.tracks = [track for track in shot.tracks if track not in tracks]
        shot.terminated_tracks += self._select_valid_tracks(shot, tracks)

    def _select_valid_tracks(self, shot: ShotState, tracks: list[TrackState]) -> list[TrackState]:
        return [track for track in tracks if is_valid_track(track, shot.sample_count, self._config.track_filter)]
