"""Lists the values that a run estimated or assumed. `motion.editing.edit` adds the scale."""

import numpy as np

from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.lenses.coverage import is_omnidirectional
from kinesphere.motion.motion import Guess, Person
from kinesphere.observations.observations import Observations
from kinesphere.pipeline.job import TrackingJob
from kinesphere.video.lens_selection import LensSelection

_AXIS_TOLERANCE = 1e-6
_MIN_REPORTED_FRACTION = 0.1


def list_guesses(job: TrackingJob, observations: Observations, people: tuple[Person, ...]) -> tuple[Guess, ...]:
    """Return the guesses of lens, field of view, worn mode, gravity and camera motion."""
    guesses = _list_lens_guesses(job.lens_selection) if job.options.calibration is None else []
    if job.options.worn is None and is_omnidirectional(job.lens):
        reason = observations.worn_reason or "No wearer was detected, so worn=False is assumed."
        guesses.append(Guess("worn", bool(observations.worn_reason), reason))
    if people:
        guesses.append(_describe_gravity(people, job.world_axes))
    exocentric_people = [person for person in people if not person.wearer]
    if exocentric_people and job.options.camera is None:
        guesses.append(_describe_camera_motion(exocentric_people))
    return tuple(guesses)


def _list_lens_guesses(selection: LensSelection) -> list[Guess]:
    reason = f"Lens: {selection.reason.rstrip('.')}."
    guesses = [] if selection.lens_origin == "given" else [Guess("lens", selection.lens.name, reason)]
    if selection.fov_origin != "given" and selection.fov_degrees is not None:
        guesses.append(Guess("fov", selection.fov_degrees, reason))
    return guesses


def _describe_gravity(people: tuple[Person, ...], world_axes: np.ndarray | None) -> Guess:
    up_vectors = np.array([person.up for person in people])
    if world_axes is not None and (abs(up_vectors @ world_axes).max(1) > 1 - _AXIS_TOLERANCE).all():
        return Guess("gravity", "calibration", "Gravity: along the calibration's axis that fits the people's posture.")
    tilt_degrees = np.degrees(compute_angle_between(up_vectors[0], np.array([0.0, -1.0, 0.0])))
    reason = f"Gravity: estimated from the image, {tilt_degrees:.0f}° from its vertical for person {people[0].id}."
    return Guess("gravity", "estimated", reason)


def _describe_camera_motion(people: list[Person]) -> Guess:
    if not any(person.camera_moves for person in people):
        return Guess("camera_motion", False, "Camera: fixed, since no background motion was detected.")
    cameras = {person.camera for person in people if person.camera}
    if not cameras:
        return Guess("camera_motion", True, "Camera: moving, so positions are relative to it.")
    movements = ["rotates"]
    if any((camera.zoom != 1).any() for camera in cameras):
        movements.append("zooms")
    if any(camera.is_translating.any() for camera in cameras):
        movements.append("translates")
    return Guess("camera_motion", True, f"Camera: moving, since the background moves. It {' and '.join(movements)}.")


def list_travel_guesses(people: tuple[Person, ...]) -> tuple[Guess, ...]:
    """Return one guess if travel is unknown or rests on feet alone. Its value is the fraction of unknown frames."""
    people = tuple(person for person in people if not person.wearer)
    frame_count = sum(int(person.present.sum()) for person in people)
    unknown_count = sum(int((person.present & ~person.is_travel_known).sum()) for person in people)
    sentences = []
    if unknown_count:
        cause = "the camera translates and no foot rests in view, or the ground moves, as on a treadmill"
        if not any(person.camera for person in people):
            cause = "the camera is worn, or its motion was not tracked"
        fraction = max(unknown_count / frame_count, 0.01)
        sentences.append(f"Travel: unknown, and left out of exports, in {fraction:.0%} of the frames, where {cause}.")
    feet_only_count = sum(map(_count_feet_only_frames, people))
    if feet_only_count > _MIN_REPORTED_FRACTION * frame_count:
        sentences.append(
            f"Travel: from the feet alone in {feet_only_count / frame_count:.0%} of the frames, where no floor texture "
            "was tracked. It is then too short, by about half along the line of sight."
        )
    return (Guess("travel", unknown_count / frame_count, " ".join(sentences)),) if sentences else ()


def _count_feet_only_frames(person: Person) -> int:
    if person.camera is None:
        return 0
    camera = person.camera.select(person.span)
    return int((person.present & camera.is_translating & camera.is_travel_known & ~camera.is_floor_tracked).sum())
