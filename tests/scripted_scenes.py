"""Scenes with known people, and estimators that read them, to test tracking without models or threads."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D, EGOCENTRIC_JOINTS
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.appearance import APPEARANCE_SHAPE
from kinesphere.perception.estimators import BodyEstimate, Detection
from kinesphere.perception.keypoint_groups import FACE
from kinesphere.perception.model_set import PerceptionModels
from kinesphere.tracking.config import TrackerConfig
from kinesphere.tracking.identities import resolve_identities
from kinesphere.tracking.session import TrackingSession
from kinesphere.video.clip import Frame
from kinesphere.video.picture import Picture

LENS = Pinhole.from_fov((160, 96), 80)
FRAME_RATE = 30
PERSON_SIZE = 0.15  # radians
MAX_ROLL_ERROR = np.radians(30)
_LEFT_SIDE_POSITIONS = {
    "nose": (0, -0.9),
    "eye": (0.04, -0.93),
    "ear": (0.08, -0.9),
    "shoulder": (0.2, -0.6),
    "elbow": (0.3, -0.3),
    "wrist": (0.35, 0),
    "index_1": (0.37, 0.1),
    "pinky_1": (0.4, 0.1),
    "hip": (0.12, 0),
    "knee": (0.12, 0.45),
    "ankle": (0.12, 0.9),
    "heel": (0.12, 0.95),
    "toe": (0.15, 1),
}
_POSE = PERSON_SIZE * np.array(
    [
        np.multiply(
            _LEFT_SIDE_POSITIONS[name.removeprefix("left_").removeprefix("right_")], (-1 if "right" in name else 1, 1)
        )
        for name in BODY_KEYPOINTS_2D
    ]
)


@dataclass(frozen=True)
class Subject:
    """A person at `x` on the plane z = 1, whose clothes have the gray level `color`.

    Attributes:
        roll: The rotation about the hips, in radians. The estimator fails in an ROI that is rotated differently.
        is_salient: Whether the estimator prefers this person to one who is nearer the ROI's center.
    """

    x: float
    color: float = 100
    presence: float = 0.95
    roll: float = 0
    is_detectable: bool = True
    is_salient: bool = False

    @property
    def down(self):
        return np.array([-np.sin(self.roll), np.cos(self.roll), 0])

    @property
    def rays(self):
        right = np.array([np.cos(self.roll), np.sin(self.roll), 0])
        return normalize_vectors(_POSE @ [right, self.down] + (self.x, 0, 1)).astype(np.float32)

    def to_estimate(self):
        ones = np.ones(len(_POSE), np.float32)
        keypoints = KeypointEstimate(self.rays, ones, ones * np.nan, self.presence)
        roi = VirtualCamera(build_look_at_rotation(np.array([self.x, 0, 1.0]), self.down), PERSON_SIZE)
        appearance = np.broadcast_to(np.array([self.color / 4, 0, 0, 1], np.float32), APPEARANCE_SHAPE)
        return BodyEstimate(keypoints, roi, PERSON_SIZE, appearance)


class InlineExecutor(Executor):
    def submit(self, function, /, *args, **kwargs):
        future = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class ScriptedScene:
    """Frames with a static background, and both a `PersonDetector` and a `BodyEstimator` for them.

    Args:
        subjects: For each frame, a list of `Subject`s.
        cut_indices: The frames at which the background changes.
    """

    input_size = 64

    def __init__(self, subjects, times=None, cut_indices=()):
        self.subjects = subjects
        self.frames = []
        self.estimate_count = 0
        self.reread_count = 0
        for index in range(len(subjects)):
            rng = np.random.default_rng(np.searchsorted(cut_indices, index, "right"))
            rgb = rng.integers(0, 256, (6, 10, 3), np.uint8).repeat(16, 0).repeat(16, 1)
            time = index / FRAME_RATE if times is None else times[index]
            self.frames.append(Frame(index, time, Picture.from_rgb(rgb)))
        self._indices = {id(frame.picture): frame.index for frame in self.frames}

    def get_frame_index(self, image):
        return self._indices[id(image)]

    def warm_up(self):
        pass

    def detect_people(self, image, lens, roi):
        return [
            Detection(
                normalize_vectors(subject.rays[FACE].mean(0)), 0.03, tuple(FACE), subject.to_estimate().next_roi, 0.9
            )
            for subject in self.subjects[self.get_frame_index(image)]
            if subject.is_detectable and abs(roi.from_rays(subject.rays[0])).max() < 1
        ]

    def estimate_keypoints(self, image, lens, roi, is_mirrored=False, occluders=()):
        self.estimate_count += 1
        x = roi.axes[0, 2] / roi.axes[2, 2]
        nearby = [
            subject
            for subject in self.subjects[self.get_frame_index(image)]
            if abs(subject.x - x) < PERSON_SIZE
            and subject.down @ roi.axes[:, 1] > np.cos(MAX_ROLL_ERROR)
            and not any(np.array_equal(subject.rays, occluder.rays) for occluder in occluders)
        ]
        missing = Subject(x, presence=0)
        return min(
            nearby, key=lambda subject: (not subject.is_salient, abs(subject.x - x)), default=missing
        ).to_estimate()

    def read_frames(self, start):
        self.reread_count += 1
        yield from (frame for frame in self.frames if frame.time >= start)

    def track_people(self):
        """Return the observations after the backward pass, linking and gap filling."""
        session = self.create_session()
        session.track_frames(self.frames, read_frames=self.read_frames)
        return resolve_identities(session.get_observations())

    def create_session(self, config=None, models=None, **options):
        models = PerceptionModels(body=self, detectors=(self,), **models or {})
        options = {"create_executor": InlineExecutor, "frame_rate": FRAME_RATE} | options
        return TrackingSession(LENS, models, config or TrackerConfig(), **options)

    def track(self, *args, **options):
        """Return the observations of all frames."""
        session = self.create_session(*args, **options)
        session.track_frames(self.frames)
        return session.get_observations()


class ScriptedWearer:
    """An `EgocentricEstimator` that finds a wearer along `direction` in the frames `frame_indices` of `scene`."""

    def __init__(self, scene, frame_indices, direction=(0, 0, -1)):
        self._scene = scene
        self._frame_indices = frame_indices
        self._rays = np.tile(normalize_vectors(np.array(direction, np.float32)), (len(EGOCENTRIC_JOINTS), 1))

    def estimate_keypoints(self, image, is_mirrored=False):
        if self._scene.get_frame_index(image) not in self._frame_indices:
            return None
        ones = np.ones(len(self._rays), np.float32)
        return KeypointEstimate(self._rays, ones, 0.4 * ones, 0.99)


def get_spans(observations):
    """Return each track's first frame index, last frame index and sample count, sorted."""
    indices = (track.frame_indices.tolist() for track in observations.tracks)
    return sorted((values[0], values[-1], len(values)) for values in indices)


def get_positions(track):
    """Return the `Subject.x` of each sample."""
    return track.rays[:, 0, 0] / track.rays[:, 0, 2]
