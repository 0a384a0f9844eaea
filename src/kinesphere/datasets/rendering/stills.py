"""Domain-randomized stills from a worn camera, for training the egocentric model.

One person's meshes take as long to build as several frames take to render, so they are reused. Everything else is
sampled independently for each still: the pose, the camera, the background, the lighting and the colors.
"""

from dataclasses import replace

import numpy as np

from kinesphere.datasets.rendering.accessories import sample_camera_mount
from kinesphere.datasets.rendering.appearance import sample_person_meshes
from kinesphere.datasets.rendering.assets import Assets, sample_item
from kinesphere.datasets.rendering.body import sample_body
from kinesphere.datasets.rendering.collisions import resolve_arm_collisions
from kinesphere.datasets.rendering.environment import (
    Lighting,
    paste_photo_patches,
    sample_furniture,
    sample_lighting,
    sample_panorama,
)
from kinesphere.datasets.rendering.locomotion import add_finger_motion, generate_walk, sample_take_segment
from kinesphere.datasets.rendering.render_spec import (
    FURNITURE_PROBABILITY,
    LensProfile,
    RenderSpec,
    assemble_scene,
    compute_occluder_spheres,
)
from kinesphere.datasets.rendering.rig import NODE_INDEX, Performance, build_y_rotation, fit_rig
from kinesphere.datasets.rendering.sensor import sample_sensor
from kinesphere.datasets.rendering.signing import generate_signing
from kinesphere.datasets.rendering.staging import RECORDED_SIGN_FRACTION, SceneLayout, Seed, Subject, move_subject
from kinesphere.datasets.rendering.worn_camera import sample_worn_camera
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.lens import Lens
from kinesphere.motion.skeleton import SIDES, get_hand_joints, get_joint_indices

STILLS_ACTION = "stills"
_POSE_INTERVAL_SECONDS = 1.5  # long enough for procedural motion to decorrelate
_CAPTURED_POSE_PROBABILITY = 0.52
_SIGNING_ARM_PROBABILITY = 0.12  # that an arm of a captured pose is replaced with a signing arm
_MOUNT_PROBABILITY = 0.2
_BYSTANDER_PROBABILITY = 0.25
_MIN_BYSTANDER_DISTANCE = 0.65
_NO_WEARER_PROBABILITY = 0.08
_MIN_NO_WEARER_DISTANCE = 0.5  # from the neck
_HANDHELD_PROBABILITY = 0.4
_EMPTY_SCENE_PROBABILITY = 0.25
_COLLAGE_PROBABILITY = 0.6
_TILTED_PANORAMA_PROBABILITY = 0.35
_FLAT_LIGHTING_PROBABILITY = 0.15


def compose_still_specs(seed: Seed, still_count: int, lens: Lens, assets: Assets) -> list[RenderSpec]:
    """Compose one single-frame spec for each still of the person of `seed`. Some stills have no wearer."""
    rng = np.random.default_rng(seed)
    profile = LensProfile.from_lens(lens)
    time = np.arange(still_count) * _POSE_INTERVAL_SECONDS
    has_mount = rng.random() < _MOUNT_PROBABILITY
    has_wearer = has_mount | (rng.random(still_count) >= _NO_WEARER_PROBABILITY)
    layout = _sample_layout(rng, time, assets, has_mount, has_wearer)
    people = [layout.subject]
    if rng.random() < _BYSTANDER_PROBABILITY:
        bearings = rng.uniform(0, 2 * np.pi, still_count)
        distances = _MIN_BYSTANDER_DISTANCE + rng.exponential(0.6, (still_count, 1))
        positions = layout.camera_position * (1, 0, 1) + build_y_rotation(bearings)[..., 2] * distances
        headings = bearings + rng.normal(0, 0.7, still_count)
        people.append(move_subject(_sample_subject(rng, time, assets), headings, positions, in_place=True))
    texture_size = profile.texture_size // int(rng.choice([1, 2]))
    person_meshes = [
        sample_person_meshes(rng, person.body, assets, texture_size, domain_randomization=True) for person in people
    ]
    if has_mount and layout.mount_position is not None:
        person_meshes[0] += sample_camera_mount(rng, layout.subject.body, layout.mount_position)
    props = sample_furniture(rng, assets, texture_size, 0.45) if rng.random() < FURNITURE_PROBABILITY else []
    scene, transforms = assemble_scene(layout, people, person_meshes, props)
    spheres = compute_occluder_spheres(layout)
    xyz = np.where(has_wearer[:, None, None], layout.compute_joints_in_camera(), np.nan)
    specs = []
    for index in range(still_count):
        frame = slice(index, index + 1)
        panorama = sample_panorama(rng, assets, profile.panorama_width, augment=True)
        if rng.random() < _COLLAGE_PROBABILITY:
            paste_photo_patches(rng, assets, panorama, int(rng.integers(3, 20)))
        tint_gains = np.exp(rng.normal(0, 0.18, (len(scene.tints), 1)) + rng.normal(0, 0.06, scene.tints.shape))
        panorama_tilt = rng.normal(0, 1, 3) * (rng.random() < _TILTED_PANORAMA_PROBABILITY)
        specs.append(
            RenderSpec(
                lens=lens,
                time=np.zeros(1),
                action=STILLS_ACTION,
                xyz=xyz[frame],
                layout=_slice_layout(layout, frame),
                scene=scene._replace(tints=scene.tints * tint_gains.astype(np.float32)),
                transforms=transforms[frame],
                spheres=spheres[frame],
                panorama=panorama,
                lighting=_sample_extreme_lighting(rng, panorama),
                sensor=sample_sensor(rng, profile.is_full_sphere),
                world_to_panorama=rotvec_to_matrix(panorama_tilt),
            )
        )
    return specs


def _sample_subject(rng: np.random.Generator, time: np.ndarray, assets: Assets) -> Subject:
    """Sample a person with an independent pose in every frame."""
    body = sample_body(rng)
    rig = fit_rig(body.nodes)
    signing = generate_signing(rng, rig, time, assets.hand_shapes)
    rotations = signing.rotations.copy()
    root = signing.root.copy()
    spine = NODE_INDEX["spine"]
    for index in range(len(time)):
        if rng.random() < _CAPTURED_POSE_PROBABILITY:
            if assets.takes:
                pose = sample_take_segment(rng, rig, sample_item(rng, assets.takes), time[:1])
                pose = add_finger_motion(rng, pose, time[:1], assets.hand_shapes)
            else:
                pose = generate_walk(rng, rig, time[:1])
            signing_sides = [side for side in SIDES if rng.random() < _SIGNING_ARM_PROBABILITY]
        elif assets.signs and rng.random() < RECORDED_SIGN_FRACTION:
            pose = sample_take_segment(rng, rig, sample_item(rng, assets.signs), time[:1])
            signing_sides = []
        else:
            continue
        rotations[index] = pose.rotations[0]
        root[index] = pose.root[0]
        for side in signing_sides:
            arm = get_joint_indices(f"{side}_collar", f"{side}_shoulder", f"{side}_elbow", *get_hand_joints(side))
            chest_rotation = rotations[index, spine] @ signing.rotations[index, spine].T
            rotations[index, arm] = chest_rotation @ signing.rotations[index, arm]
    return Subject(body, rig, Performance(rotations, root, STILLS_ACTION))


def _sample_layout(
    rng: np.random.Generator, time: np.ndarray, assets: Assets, has_mount: bool, has_wearer: np.ndarray
) -> SceneLayout:
    """A visible mount is part of the mesh, so it fixes the camera's offset for all stills."""
    headings = rng.uniform(0, 2 * np.pi, len(time))
    subject = move_subject(_sample_subject(rng, time, assets), headings, np.zeros(3), in_place=True)
    xyz = subject.compute_node_positions()
    chest = subject.performance.rotations[:, NODE_INDEX["spine"]]
    camera = sample_worn_camera(
        rng, subject.body, xyz, chest, time, offset_per_frame=not has_mount, rotation_per_frame=True
    )
    position = np.where(has_wearer[:, None], camera.position, _sample_unworn_positions(rng, xyz))
    subject = replace(subject, performance=resolve_arm_collisions(subject.rig, subject.performance, time, position))
    return SceneLayout(
        subject, position, camera.camera_to_world, subject.body.nodes[NODE_INDEX["neck"]] + camera.offset
    )


def _sample_unworn_positions(rng: np.random.Generator, xyz: np.ndarray) -> np.ndarray:
    """Sample (frames, 3) positions of hard negatives: a camera in the person's hand, near them, or far away."""
    count = len(xyz)
    neck = xyz[:, NODE_INDEX["neck"]]
    hands = xyz[:, get_joint_indices("left_middle_1", "right_middle_1")] - neck[:, None]
    farther_hand = hands[np.arange(count), np.linalg.norm(hands, axis=-1).argmax(1)]
    handheld = farther_hand - rng.uniform(0.07, 0.2, (count, 1)) * (0, 1, 0)
    directions = normalize_vectors(rng.normal(0, (1, 0.5, 1), (count, 3)))
    selector = rng.random((count, 1))
    distances = np.where(selector > 1 - _EMPTY_SCENE_PROBABILITY, 20, 0.5 + rng.exponential(0.4, (count, 1)))
    offsets = np.where(selector < _HANDHELD_PROBABILITY, handheld, directions * distances)
    return neck + offsets * np.maximum(_MIN_NO_WEARER_DISTANCE / np.linalg.norm(offsets, axis=1, keepdims=True), 1)


def _sample_extreme_lighting(rng: np.random.Generator, panorama: np.ndarray) -> Lighting:
    """Sample lighting that may be flat, or under- or overexpose the person relative to the background."""
    lighting = sample_lighting(rng, panorama)
    if rng.random() < _FLAT_LIGHTING_PROBABILITY:
        lighting = replace(lighting, colors=0.2 * lighting.colors, ambient=lighting.ambient + 0.7, occlusion_strength=0)
    exposure = np.exp(rng.normal(0.1, 0.6))
    return replace(lighting, colors=exposure * lighting.colors, ambient=exposure * lighting.ambient)


def _slice_layout(layout: SceneLayout, frames: slice) -> SceneLayout:
    performance = layout.subject.performance
    performance = replace(performance, rotations=performance.rotations[frames], root=performance.root[frames])
    return replace(
        layout,
        subject=replace(layout.subject, performance=performance),
        camera_position=layout.camera_position[frames],
        camera_to_world=layout.camera_to_world[frames],
    )
