"""The result of tracking.

Metres and seconds, in the camera frame of the displayed image: x right, y down, z forward. Missing is NaN.
A frame index is a position in `Motion.frames` and `Motion.times`; a frame number is a position in the source file.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from kinesphere.lenses.lens import Lens
from kinesphere.lenses.zoom import ZoomedLens
from kinesphere.motion.camera_path import CameraPath
from kinesphere.motion.skeleton import ADULT_HEIGHT, DEFAULT_SKELETON, Skeleton

type ScaleSource = Literal["assumed", "height"]
type GuessSubject = Literal["lens", "fov", "worn", "scale", "gravity", "camera_motion", "travel"]

JOINT_ARRAYS = {
    "xyz": (3,),
    "uv": (2,),
    "confidence": (),
    "seen": (),
    "rotations": (4,),
    "keypoints": (2,),
    "contacts": (),
}
"""The (frames, joints, ...) attributes of `Person`, with their trailing shapes."""


@dataclass(frozen=True, eq=False)
class Person:
    """One person over their own span of frames. Frames of that span in which tracking was lost are NaN.

    Attributes:
        id: People are numbered by image size × duration; a wearer is 0.
        start: The frame index at which the span begins.
        xyz: (frames, joints, 3) float32, including the person's position.
        uv: (frames, joints, 2) float32, `xyz` projected to pixels of the displayed image, from its top-left corner.
        confidence: (frames, joints) float32, from 0 to 1.
        seen: (frames, joints) bool: measured and trusted, as opposed to inferred.
        rotations: (frames, joints, 4) float32 xyzw, each joint's rotation from the T-pose in its parent's
            frame. The pelvis's is in the camera frame.
        offsets: (joints, 3) float32, each joint's offset from its parent in this person's T-pose.
        wearer: Whether this person wears the camera. A wearer has no legs.
        height: The standing height in metres that `xyz` and `offsets` are scaled for.
        up: The unit vector against gravity, in the camera frame. Everyone in one shot shares it. With a `camera`,
            this and `floor` are in its scene frame.
        floor: `xyz @ up` of the lowest floor that this person stands on, or None if their feet are not visible.
        camera_moves: Whether the camera moves, zooms or is worn. Movement in the camera frame is then not travel
            through the room.
        camera: The path of a moving camera, which everyone in one shot shares. None if it is fixed or worn, in a live
            frame, and in a result of format 1.
        keypoints: (frames, joints, 2) float32, the pixels that the 2D models measured, and NaN where there is no
            measurement. All NaN by default.
        contacts: (frames, joints) bool: the joint rests on the ground or a support. All False by default.
        face: (frames, 468, 3) float32, the face mesh in the camera frame, or None.
        scale_source: Whether `height` is that of an `assumed` adult, or a `height` that the user gave.
        skeleton: Defines the joint axis of every array.
    """

    id: int
    start: int
    xyz: np.ndarray
    uv: np.ndarray
    confidence: np.ndarray
    seen: np.ndarray
    rotations: np.ndarray
    offsets: np.ndarray
    wearer: bool = False
    height: float = ADULT_HEIGHT
    up: tuple[float, float, float] = (0.0, -1.0, 0.0)
    floor: float | None = None
    camera_moves: bool = False
    keypoints: np.ndarray = field(default_factory=lambda: np.empty(0))
    contacts: np.ndarray = field(default_factory=lambda: np.empty(0))
    face: np.ndarray | None = None
    scale_source: ScaleSource = "assumed"
    skeleton: Skeleton = field(default=DEFAULT_SKELETON, repr=False)
    camera: CameraPath | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # An optional array that holds no data takes the shape of `xyz`.
        shape = self.xyz.shape[:2]
        if self.keypoints.shape[:2] != shape and np.isnan(self.keypoints).all():
            object.__setattr__(self, "keypoints", np.full((*shape, 2), np.nan, np.float32))
        if self.contacts.shape != shape and not self.contacts.any():
            object.__setattr__(self, "contacts", np.zeros(shape, bool))

    @property
    def span(self) -> slice:
        """This person's frame indices."""
        return slice(self.start, self.start + len(self.xyz))

    @property
    def present(self) -> np.ndarray:
        """(frames,) bool: the frames of the span in which the person was tracked."""
        return np.isfinite(self.xyz[:, 0, 0])

    @property
    def is_travel_known(self) -> np.ndarray:
        """(frames,) bool: the frames of the span in which the world frame shows travel over the ground."""
        if self.camera:
            return self.camera.select(self.span).is_travel_known
        return np.full(len(self.xyz), not self.camera_moves)

    @property
    def bone_lengths(self) -> np.ndarray:
        """(joints,): each joint's distance from its parent."""
        return np.linalg.norm(self.offsets, axis=-1)

    def get_frame_arrays(self) -> dict[str, np.ndarray]:
        """Return every array whose first axis is the span, by attribute name."""
        arrays = {name: getattr(self, name) for name in JOINT_ARRAYS}
        return arrays if self.face is None else arrays | {"face": self.face}

    def map_frame_arrays(self, transform: Callable[[np.ndarray], np.ndarray]) -> Person:
        """Return a copy with `transform` applied to every per-frame array."""
        arrays: dict[str, Any] = {name: transform(values) for name, values in self.get_frame_arrays().items()}
        return replace(self, **arrays)

    def slice_frames(self, start: int, stop: int) -> Person:
        """Return a view of the part of the span between the frame indices `start` and `stop`. It may be empty."""
        start = max(start, self.start)
        frames = slice(start - self.start, max(stop, start) - self.start)
        return replace(self.map_frame_arrays(lambda values: values[frames]), start=start)


@dataclass(frozen=True, eq=False)
class Shot:
    """The frames between two cuts, which share one camera and one world frame.

    Attributes:
        index: The position in `Motion.shots`.
        span: The shot's frame indices.
        people: Those whose span starts in this shot, in the order of their ids.
    """

    index: int
    span: slice
    people: tuple[Person, ...]

    @property
    def up(self) -> tuple[float, float, float] | None:
        """The unit vector against gravity in the camera frame, or None if the shot has no people."""
        return self.people[0].up if self.people else None

    @property
    def camera_moves(self) -> bool:
        """Whether the camera moves, zooms or is worn."""
        return any(person.camera_moves for person in self.people)

    @property
    def camera(self) -> CameraPath | None:
        """The path of a moving camera. See `Person.camera`."""
        return self.people[0].camera if self.people else None


@dataclass(frozen=True)
class Guess:
    """A value that affects the result, and that was estimated or assumed because the user did not give it.

    Attributes:
        subject: What was guessed.
        value: The value that was used.
        reason: One sentence for the user, which states the value and the evidence.
    """

    subject: GuessSubject
    value: str | float | bool
    reason: str


@dataclass(frozen=True, eq=False)
class Motion:
    """Everyone in one clip.

    Attributes:
        people: In the order of their ids.
        frames: (frames,) int64, the number of each frame that was read, counted from the file's first.
        times: (frames,) float64, seconds since the file's first frame.
        lens: The lens of the displayed image. In a shot that zooms, that of its first frame: see `get_lens`.
        lens_reason: Why that lens was chosen.
        cuts: The frame numbers at which a new shot begins.
        complete: Whether the whole requested range was read.
        damage: Where and why decoding stopped early, or an empty string.
        source: The input's file name.
        fingerprint: Identifies the input's content.
        options: The options of `track`, as JSON values. They are provenance only.
        models: The SHA-256 of each model, by its role.
        guesses: Every guess that affects the result.
        mirrored: Whether the image is a mirror image of the scene. `uv` and `keypoints` are then on the mirrored
            image, and `xyz` is the real scene, so its x must be negated before it is projected through `lens`.
        fps_override: The frame rate that replaced the source's timestamps, or None.
    """

    people: tuple[Person, ...]
    frames: np.ndarray
    times: np.ndarray
    lens: Lens
    lens_reason: str = ""
    cuts: tuple[int, ...] = ()
    complete: bool = True
    damage: str = ""
    source: str = ""
    fingerprint: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    guesses: tuple[Guess, ...] = ()
    mirrored: bool = False
    fps_override: float | None = None

    @property
    def skeleton(self) -> Skeleton:
        """The skeleton that all people share."""
        return self.people[0].skeleton if self.people else DEFAULT_SKELETON

    @property
    def joints(self) -> tuple[str, ...]:
        """The names along the joint axis of every array."""
        return self.skeleton.joints

    @property
    def scale(self) -> ScaleSource:
        """`height` if a height was given for any person, and otherwise `assumed`. See `Person.scale_source`."""
        return "height" if any(person.scale_source == "height" for person in self.people) else "assumed"

    @cached_property
    def shots(self) -> tuple[Shot, ...]:
        """The shots, which partition the frame indices. The frame whose number is in `cuts` starts the new shot."""
        boundaries = sorted({0, *np.searchsorted(self.frames, self.cuts).tolist(), len(self.frames)})
        people_by_shot: list[list[Person]] = [[] for _ in boundaries]
        for person in self.people:
            people_by_shot[bisect_right(boundaries, person.start) - 1].append(person)
        return tuple(
            Shot(index, slice(start, stop), tuple(people_by_shot[index]))
            for index, (start, stop) in enumerate(pairwise(boundaries))
        )

    def get_shot(self, frame_index: int) -> Shot:
        """Return the shot that contains `frame_index`. A person's shot is `get_shot(person.start)`."""
        return self.shots[bisect_right(self.shots, frame_index, key=lambda shot: shot.span.start) - 1]

    def get_lens(self, frames: int | slice) -> Lens:
        """Return `lens` with its zoom at one frame index, or for (frames, points, 3) of a span within one shot."""
        span = frames if isinstance(frames, slice) else slice(frames, frames + 1)
        camera = self.get_shot(span.start).camera
        zoom = camera.select(span).zoom if camera else np.ones(1)
        if (zoom == 1).all():
            return self.lens
        return ZoomedLens(self.lens, zoom[:, None, None] if isinstance(frames, slice) else float(zoom[0]))
