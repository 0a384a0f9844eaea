"""Changes to a result that need no second tracking."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.motion.camera_path import CameraPath
from kinesphere.motion.camera_scale import rescale_camera_path
from kinesphere.motion.face import get_face_flip_indices
from kinesphere.motion.merging import merge_tracks
from kinesphere.motion.motion import JOINT_ARRAYS, Guess, Motion, Person
from kinesphere.motion.selection import find_person_at
from kinesphere.motion.skeleton import ADULT_HEIGHT, get_flip_indices

type Heights = float | Mapping[int, float]

_MIN_HEIGHT = 0.4
_MAX_HEIGHT = 2.8
_MAX_LISTED_IDS = 20
_MIRROR_VECTOR = np.array([-1, 1, 1], np.float32)
_MIRROR_QUATERNION = np.array([1, -1, -1, 1], np.float32)


def edit(
    motion: Motion,
    people: int | None = None,
    person: int | None = None,
    height: Heights | None = None,
    *,
    at: Sequence[float] | None = None,
    merge: Sequence[Sequence[int]] = (),
) -> Motion:
    """Return `motion` with people merged, then selected, then scaled. People keep their ids.

    Args:
        motion: The result of `track` or `load`.
        people: Keep only this many people, from the first.
        person: Keep only the person with this id.
        height: The height in metres of the first person who is kept, or a mapping from ids to heights. One camera
            cannot tell size from distance, so everyone else keeps their scale.
        at: Keep only the person at a point of the displayed image: (u, v) in pixels, or (u, v, seconds).
        merge: Groups of ids that are each one person, such as `[(0, 2)]`. A group takes its lowest id, and any of
            its ids names it in `person` and `height`.

    Raises:
        KinesphereError: If an id or the point matches nobody, or merged people overlap in time or span a cut.
    """
    validate_edits(people, person, height, at, merge)
    options = motion.options | _edits_to_options(people, person, height, at, merge)
    if not motion.people:
        return replace(motion, options=options)

    people_by_id = {candidate.id: candidate for candidate in motion.people}
    for group in merge:
        tracks = _match_heights([_get_person(people_by_id, person_id) for person_id in sorted(group)])
        people_by_id |= dict.fromkeys(group, merge_tracks(motion, tracks))

    selected = [candidate for person_id, candidate in people_by_id.items() if candidate.id == person_id][:people]
    if person is not None:
        selected = [_get_person(people_by_id, person)]
    elif at is not None:
        selected = [find_person_at(replace(motion, people=tuple(selected)), at)]

    heights: dict[int, float] = {}
    if isinstance(height, Mapping):
        for person_id, metres in height.items():
            merged_id = _get_person(people_by_id, person_id).id
            if heights.setdefault(merged_id, metres) != metres:
                raise KinesphereError(f"height has two values for the merged person {merged_id}: give one.")
    elif height is not None:
        heights[selected[0].id] = height
    everyone = [candidate for person_id, candidate in people_by_id.items() if candidate.id == person_id]
    scaled_by_id = _scale_people(replace(motion, people=tuple(everyone)), heights)
    scaled = tuple(scaled_by_id[candidate.id] for candidate in selected)
    guesses = (*(guess for guess in motion.guesses if guess.subject != "scale"), *_build_scale_guesses(scaled))
    return replace(motion, people=scaled, options=options, guesses=guesses)


def validate_edits(
    people: int | None,
    person: int | None,
    height: Heights | None,
    at: Sequence[float] | None = None,
    merge: Sequence[Sequence[int]] = (),
) -> None:
    """Raise `KinesphereError` for arguments of `edit` that are invalid whatever the result holds."""
    selectors = [name for name, value in {"people": people, "person": person, "at": at}.items() if value is not None]
    if len(selectors) > 1:
        raise KinesphereError(f"{' and '.join(selectors)} each select whom to keep: give only one of them.")
    if people is not None and people < 1:
        raise KinesphereError(f"Invalid people={people}: expected at least 1.")
    if person is not None and person < 0:
        raise KinesphereError(f"Invalid person={person}: ids start at 0.")
    for person_id, metres in height.items() if isinstance(height, Mapping) else [(0, height)]:
        if not isinstance(person_id, int | np.integer) or person_id < 0:
            raise KinesphereError(f"Invalid id {person_id!r} in height: expected an integer from 0.")
        if metres is not None and not _MIN_HEIGHT <= metres <= _MAX_HEIGHT:
            raise KinesphereError(
                f"Invalid height={metres:g}: expected metres from {_MIN_HEIGHT} to {_MAX_HEIGHT}, such as 1.75."
            )
    if at is not None and not (len(at) in (2, 3) and all(map(math.isfinite, at))):
        raise KinesphereError(f"Invalid at={tuple(at)}: expected (u, v) in pixels, or (u, v, seconds).")
    if not all(isinstance(group, Sequence) and len(group) > 1 for group in merge):
        raise KinesphereError(f"Invalid merge={merge}: expected groups of at least two ids, such as [(0, 2)].")
    id_counts = Counter(person_id for group in merge for person_id in group)
    if repeated_ids := [person_id for person_id, count in id_counts.items() if count > 1]:
        raise KinesphereError(f"Invalid merge={merge}: id {repeated_ids[0]} is repeated. List each person's ids once.")


def unmirror_motion(motion: Motion) -> Motion:
    """Return the real scene of a mirrored image: x is negated and sides are swapped. Pixels stay on the image."""
    flip_indices = get_flip_indices(motion.joints)
    cameras = {shot.camera: _mirror_camera(shot.camera) for shot in motion.shots if shot.camera}
    people = tuple(
        replace(_mirror_person(person, flip_indices), camera=person.camera and cameras[person.camera])
        for person in motion.people
    )
    return replace(motion, people=people, mirrored=not motion.mirrored)


def _mirror_camera(camera: CameraPath) -> CameraPath:
    return replace(camera, rotations=camera.rotations * _MIRROR_QUATERNION, positions=camera.positions * _MIRROR_VECTOR)


def _mirror_person(person: Person, flip_indices: list[int]) -> Person:
    arrays: dict[str, Any] = {name: getattr(person, name)[:, flip_indices] for name in JOINT_ARRAYS}
    arrays["xyz"] *= _MIRROR_VECTOR
    arrays["rotations"] *= _MIRROR_QUATERNION
    return replace(
        person,
        **arrays,
        face=None if person.face is None else person.face[:, get_face_flip_indices()] * _MIRROR_VECTOR,
        offsets=person.offsets[flip_indices] * _MIRROR_VECTOR,
        up=(-person.up[0], person.up[1], person.up[2]),
    )


def _get_person(people_by_id: Mapping[int, Person], person_id: int) -> Person:
    if person_id not in people_by_id:
        raise KinesphereError(f"There is no person {person_id}: choose from {_format_ids(list(people_by_id))}.")
    return people_by_id[person_id]


def _format_ids(ids: Sequence[int]) -> str:
    omitted = f" and {len(ids) - _MAX_LISTED_IDS} more" if len(ids) > _MAX_LISTED_IDS else ""
    return ", ".join(map(str, ids[:_MAX_LISTED_IDS])) + omitted


def _scale_people(motion: Motion, heights: Mapping[int, float]) -> dict[int, Person]:
    """Return everyone by id. A camera's translation follows the scale of those whose feet measure it."""
    people_by_id = {person.id: person for person in motion.people}
    for shot in motion.shots if heights else ():
        scaled = [
            _scale_person(person, heights[person.id]) if person.id in heights else person for person in shot.people
        ]
        if shot.camera and any(person.id in heights for person in shot.people):
            camera = rescale_camera_path(shot.camera, shot.people, scaled, motion.times[shot.camera.span])
            scaled = [_replace_camera(person, camera) for person in scaled]
        people_by_id |= {person.id: person for person in scaled}
    return people_by_id


def _replace_camera(person: Person, camera: CameraPath) -> Person:
    floor = person.floor
    if floor is not None:
        floor += _get_camera_height(replace(person, camera=camera)) - _get_camera_height(person)
    return replace(person, camera=camera, floor=floor)


def _get_camera_height(person: Person) -> float:
    """Return the camera's median height in the scene frame, over the person's span."""
    return float(np.median(person.camera.select(person.span).positions @ person.up)) if person.camera else 0.0


def _scale_person(person: Person, height: float) -> Person:
    """Scale about the camera, which changes the size and the distance but no pixel."""
    factor = np.float32(height / person.height)
    camera_height = _get_camera_height(person)
    return replace(
        person,
        xyz=person.xyz * factor,
        offsets=person.offsets * factor,
        face=None if person.face is None else person.face * factor,
        floor=None if person.floor is None else camera_height + (person.floor - camera_height) * float(factor),
        height=float(height),
        scale_source="height",
    )


def _match_heights(tracks: list[Person]) -> list[Person]:
    """Scale all `tracks` to the first height that was given for any of them."""
    given_heights = [track.height for track in tracks if track.scale_source == "height"]
    return [_scale_person(track, given_heights[0]) for track in tracks] if given_heights else tracks


def _build_scale_guesses(people: Sequence[Person]) -> list[Guess]:
    ids = [person.id for person in people if person.scale_source == "assumed"]
    if not ids:
        return []
    subject = f"{'person' if len(ids) == 1 else 'people'} {_format_ids(ids)}"
    return [Guess("scale", ADULT_HEIGHT, f"No height was given for {subject}, so {ADULT_HEIGHT:.2f} m is assumed.")]


def _edits_to_options(
    people: int | None,
    person: int | None,
    height: Heights | None,
    at: Sequence[float] | None,
    merge: Sequence[Sequence[int]],
) -> dict[str, Any]:
    """Return the edits that were given, as JSON values."""
    options = {
        "people": people,
        "person": person,
        "height": {str(key): metres for key, metres in height.items()} if isinstance(height, Mapping) else height,
        "at": None if at is None else list(at),
        "merge": [list(group) for group in merge] or None,
    }
    return {name: value for name, value in options.items() if value is not None}
