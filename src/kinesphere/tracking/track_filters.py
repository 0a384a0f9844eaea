"""False-positive filters on whole tracks."""

from dataclasses import dataclass

from kinesphere.tracking.track_state import TrackState


@dataclass(frozen=True, kw_only=True)
class TrackFilterConfig:
    """A track is confirmed if it has `min_detections` and `min_confirmed_samples`.

    Attributes:
        min_confirmed_presence: The mean score that a confirmed track needs, or one with a single sample.
        min_unconfirmed_presence: The mean score that any other track needs.
        min_unconfirmed_samples: The length that an unconfirmed track needs, unless it covers half of its shot.
        min_live_samples: The length from which a track is reported live.
    """

    min_detections: int = 2
    min_confirmed_samples: int = 4
    min_unconfirmed_samples: int = 15
    min_confirmed_presence: float = 0.5
    min_unconfirmed_presence: float = 0.7
    min_wearer_presence: float = 0.5
    min_live_samples: int = 3


def is_valid_track(track: TrackState, shot_sample_count: int, config: TrackFilterConfig) -> bool:
    """Return whether `track` belongs in the result. One that was reported live always does."""
    if track.person_id is not None:
        return True
    if track.is_wearer:
        return track.mean_presence > config.min_wearer_presence
    is_confirmed = (
        len(track.detection_frames) >= config.min_detections and track.sample_count >= config.min_confirmed_samples
    )
    covers_shot = 2 * track.sample_count >= shot_sample_count
    is_long_enough = is_confirmed or covers_shot or track.sample_count >= config.min_unconfirmed_samples
    is_lenient = is_confirmed or track.sample_count == 1
    min_presence = config.min_confirmed_presence if is_lenient else config.min_unconfirmed_presence
    return is_long_enough and track.mean_presence > min_presence


def is_reportable_live(track: TrackState, config: TrackFilterConfig) -> bool:
    """Return whether there is enough evidence so far to report `track` frame by frame."""
    if track.person_id is not None:
        return True
    if track.is_wearer:
        return track.mean_presence > config.min_wearer_presence
    return track.sample_count >= config.min_live_samples
