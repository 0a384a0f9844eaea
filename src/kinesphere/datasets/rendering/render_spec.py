"""Composes a seeded clip and renders its frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from kinesphere.datasets.rendering.accessories import sample_camera_mount
from kinesphere.datasets.rendering.appearance import sample_person_meshes
from kinesphere.datasets.rendering.assets import Assets
from kinesphere.datasets.rendering.collisions import HEAD_SPHERE_COUNT, compute_body_spheres
from kinesphere.datasets.rendering.environment import (
    Lighting,
    create_studio_panorama,
    sample_floor,
    sample_furniture,
    sample_lighting,
    sample_panorama,
    sample_stool,
)
from kinesphere.datasets.rendering.raster import RayGrid, apply_skinning, build_ray_grid, cast_rays, render_depth_map
from kinesphere.datasets.rendering.rig import DOWN, NODE_INDEX, NODES, compute_bone_transforms
from kinesphere.datasets.rendering.scene import Scene, SkinnedMesh, pack_scene
from kinesphere.datasets.rendering.sensor import (
    Sensor,
    apply_lens_parallax,
    apply_sensor_model,
    compute_gain_map,
    sample_sensor,
)
from kinesphere.datasets.rendering.shading import Illumination, compute_sky_visibility, shade_pixels
from kinesphere.datasets.rendering.signing import SIGNING_ACTION
from kinesphere.datasets.rendering.staging import (
    FULL_SPHERE_HALF_FOV,
    SceneLayout,
    Seed,
    Subject,
    sample_bystander,
    sample_egocentric_layout,
    sample_exocentric_layout,
)
from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.lenses.lens import Lens, is_in_image
from kinesphere.motion.skeleton import BODY_JOINTS, JOINTS, SIDES

NO_WEARER_ACTION = "no wearer"
NO_WEARER_PROBABILITY = 0.06
MOUNT_PROBABILITY = 0.35
FURNITURE_PROBABILITY = 0.25
_BYSTANDER_COUNT_PROBABILITIES = (0.78, 0.19, 0.03)
_NO_WEARER_BYSTANDER_COUNT_PROBABILITIES = (0.4, 0.4, 0.2)
_MAX_SEATED_PELVIS_HEIGHT = 0.65
# The depth in metres behind the visible surface up to which a joint is labeled visible.
_TRUNK_JOINT_DEPTHS = {
    "pelvis": 0.22,
    "spine": 0.22,
    "hip": 0.18,
    "neck": 0.13,
    "head": 0.15,
    "shoulder": 0.13,
    "collar": 0.12,
}
_LIMB_JOINT_DEPTH = 0.08
_FINGER_JOINT_DEPTH = 0.025
_JOINT_DEPTHS = np.array(
    [
        _TRUNK_JOINT_DEPTHS.get(name.rpartition("_")[2], _LIMB_JOINT_DEPTH)
        if name in BODY_JOINTS
        else _FINGER_JOINT_DEPTH
        for name in JOINTS
    ]
)
# The spheres that approximate an arm for ambient occlusion: a bone's two joints, a fraction along it, and a radius.
_ARM_OCCLUDERS = (
    ("shoulder", "elbow", 0.45, 0.05),
    ("shoulder", "elbow", 0.85, 0.045),
    ("elbow", "wrist", 0.3, 0.042),
    ("elbow", "wrist", 0.7, 0.035),
    ("wrist", "middle_1", 0.7, 0.035),
    ("middle_1", "middle_3", 0.6, 0.025),
)
_MID_TRUNK_OCCLUDER = 4
_get_ray_grid: Callable[..., RayGrid] = lru_cache(maxsize=1)(build_ray_grid)


@dataclass(frozen=True)
class RenderSpec:
    """Everything needed to render a clip.

    Attributes:
        xyz: (frames, joints, 3), the labeled subject in the camera frame. NaN if a worn camera has no wearer.
        transforms: (frames, bones, 3, 4), from the rest pose of `scene` to the camera frame.
        spheres: (frames, spheres, 4), the centers in the camera frame and radii of the ambient occluders.
        world_to_panorama: (3, 3).
    """

    lens: Lens
    time: np.ndarray
    action: str
    xyz: np.ndarray
    layout: SceneLayout
    scene: Scene
    transforms: np.ndarray
    spheres: np.ndarray
    panorama: np.ndarray
    lighting: Lighting
    sensor: Sensor
    world_to_panorama: np.ndarray = field(default_factory=lambda: np.eye(3))


@dataclass(frozen=True)
class LensProfile:
    """The properties of a lens that scene sampling depends on.

    Attributes:
        half_fov: (2,) radians from the optical axis to the image's side and top.
        pixels_per_turn: The angular resolution at the image's center, in pixels per 360°.
    """

    half_fov: np.ndarray
    pixels_per_turn: int

    @classmethod
    def from_lens(cls, lens: Lens) -> LensProfile:
        angles = np.radians(np.arange(180.0))
        horizontal_rays = np.column_stack([np.sin(angles), np.zeros(180), np.cos(angles)])
        uv = lens.rays_to_pixels(np.stack([horizontal_rays, horizontal_rays[:, [1, 0, 2]]]))
        is_inside = np.column_stack([is_in_image(lens, uv), [False, False]])
        half_fov = angles[np.maximum(is_inside.argmin(1) - 1, 1)]
        return cls(half_fov, round(360 * float(np.linalg.norm(uv[0, 1] - uv[0, 0]))))

    @property
    def texture_size(self) -> int:
        return 512 if self.pixels_per_turn < 700 else 1024

    @property
    def panorama_width(self) -> int:
        return min(max(self.pixels_per_turn, 64), 4096)

    @property
    def is_full_sphere(self) -> bool:
        return bool(self.half_fov.min() > FULL_SPHERE_HALF_FOV)


def compose_render_spec(
    seed: Seed,
    time: np.ndarray,
    lens: Lens,
    assets: Assets,
    *,
    worn: bool,
    clean: bool = False,
    aligned: bool = False,
    studio: bool = False,
) -> RenderSpec:
    """Compose the clip of `seed` at `time` (frames,) seconds. The flags are those of `RenderSettings`."""
    rng = np.random.default_rng(seed)
    profile = LensProfile.from_lens(lens)
    if worn:
        layout = sample_egocentric_layout(rng, time, assets, aligned)
    else:
        layout = sample_exocentric_layout(rng, time, assets, profile.half_fov, allow_signing=not studio)
    appearance_rng, environment_rng, extras_rng = rng.spawn(3)
    has_subject = clean or not worn or extras_rng.random() >= NO_WEARER_PROBABILITY
    people = [layout.subject] if has_subject else []
    if not clean:
        probabilities = _BYSTANDER_COUNT_PROBABILITIES if has_subject else _NO_WEARER_BYSTANDER_COUNT_PROBABILITIES
        bystander_count = extras_rng.choice(len(probabilities), p=probabilities)
        people += [sample_bystander(extras_rng, time, assets, layout) for _ in range(bystander_count)]
    person_meshes = [
        sample_person_meshes(appearance_rng, person.body, assets, profile.texture_size) for person in people
    ]
    if has_subject and layout.mount_position is not None and extras_rng.random() < MOUNT_PROBABILITY and not clean:
        person_meshes[0] += sample_camera_mount(extras_rng, layout.subject.body, layout.mount_position)
    panorama = sample_panorama(environment_rng, assets, profile.panorama_width, augment=not clean)
    panorama = create_studio_panorama() if studio else panorama
    lighting = sample_lighting(environment_rng, panorama)
    free_radius = float(np.linalg.norm(layout.camera_position[0, ::2])) + 0.5
    props = [] if worn else [sample_floor(environment_rng, assets, profile.texture_size, free_radius + 3, studio)]
    if not people or (extras_rng.random() < FURNITURE_PROBABILITY and not clean):
        props += sample_furniture(environment_rng, assets, profile.texture_size, free_radius)
    performance = layout.subject.performance
    if not worn and performance.action == SIGNING_ACTION and -performance.root[0, 1] < _MAX_SEATED_PELVIS_HEIGHT:
        props.append(sample_stool(environment_rng, assets, performance.root[0]))
    scene, transforms = assemble_scene(layout, people, person_meshes, props)
    spheres = compute_occluder_spheres(layout)
    spheres[..., 3] *= has_subject
    return RenderSpec(
        lens=lens,
        time=time,
        action=performance.action if has_subject else NO_WEARER_ACTION,
        xyz=layout.compute_joints_in_camera() * (1 if has_subject else np.nan),
        layout=layout,
        scene=scene,
        transforms=transforms,
        spheres=spheres,
        panorama=panorama,
        lighting=lighting,
        sensor=Sensor() if clean else sample_sensor(extras_rng, profile.is_full_sphere),
    )


def assemble_scene(
    layout: SceneLayout, people: Sequence[Subject], person_meshes: Sequence[list[SkinnedMesh]], props: list[SkinnedMesh]
) -> tuple[Scene, np.ndarray]:
    """Return the `scene` and `transforms` of a `RenderSpec`. `props` are static, in the world frame."""
    groups = [*person_meshes, props]
    scene = pack_scene(
        [mesh for group in groups for mesh in group],
        [index * len(NODES) for index, group in enumerate(groups) for _ in group],
    )
    person_transforms = [
        compute_bone_transforms(person.rig, person.performance.rotations, person.performance.root) for person in people
    ]
    prop_transforms = np.tile(np.eye(3, 4), (len(layout.camera_position), 1, 1, 1))
    transforms = np.concatenate([*person_transforms, prop_transforms], 1)
    transforms[..., 3] -= layout.camera_position[:, None]
    return scene, (layout.camera_to_world.swapaxes(1, 2)[:, None] @ transforms).astype(np.float32)


def compute_occluder_spheres(layout: SceneLayout) -> np.ndarray:
    """Return the `spheres` of a `RenderSpec`, which approximate the subject's head, trunk and arms."""
    xyz = layout.subject.compute_node_positions()
    body_centers, body_radii = compute_body_spheres(xyz, layout.subject.performance.rotations[:, NODE_INDEX["spine"]])
    arm_centers = [
        (1 - fraction) * xyz[:, NODE_INDEX[f"{side}_{start}"]] + fraction * xyz[:, NODE_INDEX[f"{side}_{end}"]]
        for side in SIDES
        for start, end, fraction, _ in _ARM_OCCLUDERS
    ]
    arm_radii = [radius for _ in SIDES for *_, radius in _ARM_OCCLUDERS]
    trunk_radii = 0.7 * body_radii[HEAD_SPHERE_COUNT:]  # reduced, because these spheres overlap
    radii = np.concatenate([body_radii[:HEAD_SPHERE_COUNT], trunk_radii, arm_radii])
    centers = np.concatenate([body_centers, np.stack(arm_centers, 1)], 1)
    centers = (centers - layout.camera_position[:, None]) @ layout.camera_to_world
    return np.concatenate([centers, np.broadcast_to(radii[:, None], (*centers.shape[:2], 1))], -1, dtype=np.float32)


def render_frames(spec: RenderSpec) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each frame's (rows, columns, 3) uint8 RGB image and the (joints,) visibility of the subject's joints."""
    grid = _get_ray_grid(spec.lens)
    noise_rng = np.random.default_rng(0)
    gain = compute_gain_map(spec.sensor, grid.center_rays)
    has_motion_blur = spec.sensor.shutter_seconds > 0 and len(spec.time) > 1
    velocities = np.gradient(spec.transforms, spec.time, axis=0) if has_motion_blur else None
    for frame_index, transforms in enumerate(spec.transforms):
        image, inverse_distances = _render_instant(spec, grid, frame_index, transforms)
        if velocities is not None:
            step = (velocities[frame_index] * spec.sensor.shutter_seconds / 3).astype(np.float32)
            neighbors = (_render_instant(spec, grid, frame_index, transforms + sign * step)[0] for sign in (-1, 1))
            image = (image + sum(neighbors)) / 3
        is_visible = _compute_visibility(spec.lens, grid, spec.xyz[frame_index], inverse_distances)
        yield apply_sensor_model(noise_rng, spec.sensor, image * gain), is_visible


def _render_instant(
    spec: RenderSpec, grid: RayGrid, frame_index: int, transforms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a float32 image without motion blur, and each ray's inverse distance."""
    points, normals = apply_skinning(spec.scene, transforms)
    hits = cast_rays(grid, spec.scene, apply_lens_parallax(spec.sensor, points))
    illumination = _compute_illumination(spec, frame_index, points, normals)
    camera_to_panorama = spec.world_to_panorama @ spec.layout.camera_to_world[frame_index]
    image = shade_pixels(grid, spec.scene, hits, normals, illumination, spec.panorama, camera_to_panorama)
    return image, hits.coordinates[:, 0]


def _compute_illumination(spec: RenderSpec, frame_index: int, points: np.ndarray, normals: np.ndarray) -> Illumination:
    lighting = spec.lighting
    camera_to_world = spec.layout.camera_to_world[frame_index]
    spheres = spec.spheres[frame_index]
    directions = (lighting.directions @ camera_to_world).astype(np.float32)
    colors = lighting.colors.astype(np.float32)
    sky_visibility = compute_sky_visibility(np.ascontiguousarray(points.T), np.ascontiguousarray(normals.T), spheres)
    half_lambert = (0.5 + 0.5 * directions[1:] @ normals.T) ** 2
    fill = colors[1:].T @ half_lambert + lighting.ambient.astype(np.float32)[:, None]
    fill *= 1 - np.float32(lighting.occlusion_strength) * (1 - sky_visibility)
    # The shadow map has a fixed orientation in the world, and is centered on the subject's trunk.
    map_extent = 1.8 if spec.layout.mount_position is not None else 3.0
    map_size = 128 if spec.lens.size[0] < 500 else 320
    texel_size = map_extent / map_size
    light_axes = camera_to_world.T @ build_look_at_rotation(-lighting.directions[0], DOWN)
    camera_to_map = (light_axes / (texel_size, texel_size, 1)).astype(np.float32)
    origin = np.array([map_size / 2, map_size / 2, 0], np.float32) - spheres[_MID_TRUNK_OCCLUDER, :3] @ camera_to_map
    radius = float(np.clip(lighting.penumbra_width / texel_size, 0.75, 1.5 if map_size < 200 else 3))
    map_points = points @ camera_to_map + origin
    return Illumination(
        fill=np.ascontiguousarray(fill.T),
        key=np.stack([directions[0], colors[0]]),
        # A normal offset prevents self-shadowing.
        shadow_points=map_points + normals @ (camera_to_map * np.float32(texel_size * radius)),
        shadow_map=render_depth_map(map_points, spec.scene.triangles, map_size),
        shadow_radius=radius,
        shadow_bias=1.5 * texel_size * radius,
    )


def _compute_visibility(lens: Lens, grid: RayGrid, xyz: np.ndarray, inverse_distances: np.ndarray) -> np.ndarray:
    uv = lens.rays_to_pixels(xyz)
    columns, rows = np.nan_to_num(uv).clip(0, np.array(lens.size) - 1).astype(int).T
    min_inverse_distance = inverse_distances[grid.ray_indices[rows, columns]].min(1)
    return is_in_image(lens, uv) & (min_inverse_distance * (np.linalg.norm(xyz, axis=1) - _JOINT_DEPTHS) < 1)
