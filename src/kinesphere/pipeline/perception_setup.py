"""Builds the estimators and the tracking session of a job."""

import gc
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from kinesphere.lenses.coverage import is_omnidirectional
from kinesphere.models.download import fetch_pretrained_models
from kinesphere.models.roles import HASH_KEYS
from kinesphere.models.spec import select_models
from kinesphere.perception.blazepose_body import BlazePoseBodyEstimator
from kinesphere.perception.blazepose_detector import BlazePoseDetector
from kinesphere.perception.egocentric import EgocentricPoseEstimator
from kinesphere.perception.egocentric_hands import HandSearchEstimator
from kinesphere.perception.estimators import EgocentricEstimator, PartEstimator
from kinesphere.perception.leg_detector import LegDetector
from kinesphere.perception.mediapipe_face import MediaPipeFaceEstimator
from kinesphere.perception.mediapipe_hand import MediaPipeHandEstimator
from kinesphere.perception.model_set import PerceptionModels
from kinesphere.perception.palm_detector import MediaPipePalmDetector
from kinesphere.pipeline.job import TrackingJob
from kinesphere.tracking.config import TrackerConfig
from kinesphere.tracking.session import TrackingSession
from kinesphere.tracking.shot_boundaries import is_blank
from kinesphere.tracking.wearer_search import WearerSearch

_INITIAL_PROBE_FRAME_COUNT = 9
_INITIAL_PROBE_STEP = 2
_MAX_INITIAL_FRAME_COUNT = 300  # blank frames included


def create_tracking_session(job: TrackingJob, is_live: bool = False) -> TrackingSession:
    """Load the job's models. With `worn=None`, a 360° source is probed for a wearer here and then while tracking."""
    config = TrackerConfig(camera=job.options.camera)
    models = _load_perception_models(job)
    worn_reason = ""
    if models.wearer_probe and _is_worn_at_start(job, WearerSearch(models.wearer_probe, config.wearer_search)):
        worn_reason = "A wearer was detected in the first frames."
        models = replace(models, wearer_probe=None)
    if models.wearer and not models.wearer_probe and job.options.selects_only_first_person:
        models = replace(models, detectors=())
    return TrackingSession(
        job.lens,
        models,
        config,
        job.source.frame_rate,
        is_still=job.source.is_still,
        is_live=is_live,
        worn_reason=worn_reason,
    )


def release_perception_models() -> None:
    """Free the compiled 2D models that no session uses. The next session loads them again."""
    _load_pretrained_estimator.cache_clear()
    gc.collect()


def _load_perception_models(job: TrackingJob) -> PerceptionModels:
    pretrained_graphs = fetch_pretrained_models()

    def load_estimator[T](estimator_class: Callable[[Path], T], role: str) -> T:
        if role in job.models:
            return estimator_class(job.models[role].graph)
        return _load_pretrained_estimator(estimator_class, pretrained_graphs[HASH_KEYS[role]])

    parts: dict[str, PartEstimator] = {}
    if job.options.hands:
        parts["hands"] = load_estimator(MediaPipeHandEstimator, "hand-keypoints")
    if job.options.face:
        parts["face"] = load_estimator(MediaPipeFaceEstimator, "face-keypoints")
    wearer: EgocentricEstimator | None = None
    wearer_probe = None
    if job.options.worn is not False and is_omnidirectional(job.lens):
        wearer = base_estimator = EgocentricPoseEstimator(job.models["wearer"], job.lens, not job.source.is_still)
        if job.options.hands and not base_estimator.is_body_aligned:
            palm_detector = load_estimator(MediaPipePalmDetector, "palm-detector")
            wearer = HandSearchEstimator(base_estimator, palm_detector, parts["hands"], job.lens)
        if job.options.worn is None:
            # A body-aligned model predicts no presence, so the shipped one decides.
            needs_shipped_probe = base_estimator.is_body_aligned
            wearer_probe = (
                EgocentricPoseEstimator(select_models()["wearer"], job.lens) if needs_shipped_probe else base_estimator
            )
    body = load_estimator(BlazePoseBodyEstimator, "body-keypoints")
    return PerceptionModels(
        body=body,
        leg_detector=LegDetector(body),
        detectors=(load_estimator(BlazePoseDetector, "person-detector"),),
        parts=parts,
        wearer=wearer,
        wearer_probe=wearer_probe,
    )


@cache
def _load_pretrained_estimator(estimator_class: Callable[[Path], Any], graph: Path) -> Any:
    """Cached, so that a batch compiles each model once."""
    return estimator_class(graph)


def _is_worn_at_start(job: TrackingJob, search: WearerSearch) -> bool:
    with closing(job.source.frames(job.options.start, job.options.end)) as frames:
        images = (frame.picture for frame in islice(frames, _MAX_INITIAL_FRAME_COUNT))
        nonblank_images = (image for image in images if not is_blank(image.thumbnail()))
        return search.is_majority_worn(islice(nonblank_images, 0, _INITIAL_PROBE_FRAME_COUNT, _INITIAL_PROBE_STEP))
