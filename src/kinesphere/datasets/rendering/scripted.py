"""Scripted clips: given takes and people, seen from a given camera."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinesphere.datasets.mocap.takes import Take
from kinesphere.datasets.rendering.appearance import sample_person_meshes
from kinesphere.datasets.rendering.assets import Assets
from kinesphere.datasets.rendering.body import Body
from kinesphere.datasets.rendering.collisions import resolve_arm_collisions
from kinesphere.datasets.rendering.environment import sample_floor, sample_lighting, sample_panorama
from kinesphere.datasets.rendering.locomotion import retarget_take
from kinesphere.datasets.rendering.render_spec import LensProfile, RenderSpec, assemble_scene, compute_occluder_spheres
from kinesphere.datasets.rendering.rig import DOWN, fit_rig
from kinesphere.datasets.rendering.sensor import Sensor
from kinesphere.datasets.rendering.staging import SceneLayout, Seed, Subject, move_subject
from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.lenses.lens import Lens

_FLOOR_MARGIN = 3.5


def create_subject(
    body: Body, take: Take, time: np.ndarray, heading: float = 0.0, position: Sequence[float] = (0, 0, 0)
) -> Subject:
    """Return `body` performing `take` at `time` (frames,) seconds from the take's start.

    The take is rotated by `heading` radians about the vertical, and its path is centered on `position`.
    """
    rig = fit_rig(body.nodes)
    subject = move_subject(Subject(body, rig, retarget_take(rig, take, time)), heading, np.array(position))
    return replace(subject, performance=resolve_arm_collisions(rig, subject.performance, time, None))


def compose_scripted_spec(
    seed: Seed,
    time: np.ndarray,
    lens: Lens,
    assets: Assets,
    subjects: Sequence[Subject],
    camera_position: Sequence[float] | np.ndarray,
    camera_target: Sequence[float] | np.ndarray,
) -> RenderSpec:
    """Compose a clip of `subjects` on a floor, with an ideal sensor. `seed` selects the appearance and environment.

    The first subject is the labeled one; `spec.layout.compute_joints_in_camera(subject)` gives the joints of any.

    Args:
        camera_position, camera_target: (3,) or (frames, 3) in the world frame. The camera has no roll.
    """
    appearance_rng, environment_rng = np.random.default_rng(seed).spawn(2)
    profile = LensProfile.from_lens(lens)
    position = np.broadcast_to(np.asarray(camera_position, float), (len(time), 3))
    layout = SceneLayout(subjects[0], position, build_look_at_rotation(camera_target - position, DOWN), None)
    person_meshes = [
        sample_person_meshes(appearance_rng, subject.body, assets, profile.texture_size) for subject in subjects
    ]
    panorama = sample_panorama(environment_rng, assets, profile.panorama_width, augment=False)
    paths = np.concatenate([position, *(subject.performance.root for subject in subjects)])
    floor = sample_floor(environment_rng, assets, profile.texture_size, abs(paths[:, ::2]).max() + _FLOOR_MARGIN)
    scene, transforms = assemble_scene(layout, subjects, person_meshes, [floor])
    return RenderSpec(
        lens=lens,
        time=time,
        action=subjects[0].performance.action,
        xyz=layout.compute_joints_in_camera(),
        layout=layout,
        scene=scene,
        transforms=transforms,
        spheres=compute_occluder_spheres(layout),
        panorama=panorama,
        lighting=sample_lighting(environment_rng, panorama),
        sensor=Sensor(),
    )
