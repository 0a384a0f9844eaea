"""Background tracks and people as a camera with a known path sees them."""

from functools import cache

import numpy as np
from clips import WALK_LENS, load_ground_truth
from tracklets import load_lifting_models, make_tracklet

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.lens import is_in_image
from kinesphere.lenses.zoom import ZoomedLens, magnify_pixels
from kinesphere.motion.skeleton import get_bilateral_names, get_joint_indices
from kinesphere.motion.world import SOLE_OFFSET
from kinesphere.observations.observations import Observations
from kinesphere.observations.shot_geometry import BackgroundTracks, ShotGeometry
from kinesphere.pipeline.offline import reconstruct_recording

TIMES = np.arange(90) / 30
FEET = get_joint_indices(*get_bilateral_names("heel", "toe"))
SLOT_COUNT = 80
STILL = np.zeros((len(TIMES), 3))


def make_rotations(yaw_degrees):
    """Return a pan by `yaw_degrees` with a shake about all axes."""
    shake = 0.01 * np.sin(np.outer(TIMES, [5, 7, 9]))
    return rotvec_to_matrix(shake + np.outer(TIMES / TIMES[-1] - 0.5, [0, np.radians(yaw_degrees), 0]))


def make_tracks(lens, rotations, positions, planes, zoom=1.0, outlier_count=0):
    """Return corners on the nearest of `planes`, each a normal divided by its distance, or else at 1 km.

    The first `outlier_count` corners drift sideways together, as on a passing vehicle.
    """
    rng = np.random.default_rng(0)
    pixel_size = max(lens.size) / 320
    points = np.full((SLOT_COUNT, 3), np.nan)
    all_uv, all_continued = [], []
    for index in range(0, len(TIMES), 2):
        rotation, position = rotations[index], positions[index]
        zoomed = ZoomedLens(lens, np.broadcast_to(zoom, len(TIMES))[index])
        points[:outlier_count, 0] += 0.01 * np.linalg.norm(points[:outlier_count], axis=1)
        is_continued = is_in_image(lens, zoomed.rays_to_pixels((points - position) @ rotation))
        rays = zoomed.pixels_to_rays(rng.random((SLOT_COUNT, 2)) * lens.size) @ rotation.T
        inverse_distances = np.max([rays @ plane / (1 - position @ plane) for plane in planes], 0).clip(1e-3)
        points = np.where(is_continued[:, None], points, position + rays / inverse_distances[:, None])
        all_uv.append(zoomed.rays_to_pixels((points - position) @ rotation))
        all_continued.append(is_continued)
    uv = np.array(all_uv) + rng.normal(0, 0.1 * pixel_size, (len(all_uv), SLOT_COUNT, 2))
    return BackgroundTracks(TIMES[::2], uv.astype(np.float32), np.array(all_continued), pixel_size)


def get_walk():
    return load_ground_truth("walk")[: len(TIMES)].astype(float)


@cache
def reconstruct_fixed_walk():
    return reconstruct_observations(Observations(*make_timeline(), [make_tracklet(get_walk())]))


def get_floor_plane():
    up = np.array(reconstruct_fixed_walk().people[0].up)
    return up / (np.median((get_walk()[:, FEET] @ up).min(1)) - SOLE_OFFSET)


def make_following_positions():
    """Return the positions of a camera that keeps level with the walker, at a steady speed."""
    return np.outer(TIMES / TIMES[-1], get_walk()[-1, 0] - get_walk()[0, 0])


def make_timeline():
    frames = np.arange(len(TIMES))
    return frames, TIMES, frames, ()


def make_observations(people_xyz, rotations, positions, planes, zoom=1.0):
    """Return the observations of people, each (frames, JOINTS, 3) in the frame of `positions`."""
    tracklets = []
    for xyz in people_xyz:
        uv = WALK_LENS.rays_to_pixels((xyz - positions[:, None]) @ rotations)
        rays = WALK_LENS.pixels_to_rays(magnify_pixels(WALK_LENS, uv, np.reshape(zoom, (-1, 1, 1))))
        tracklets.append(make_tracklet(normalize_vectors(rays)))
    shot = ShotGeometry(True, background=make_tracks(WALK_LENS, rotations, positions, planes, zoom))
    return Observations(*make_timeline(), tracklets, (shot,))


def reconstruct_observations(observations):
    return reconstruct_recording(observations, WALK_LENS, load_lifting_models(), None)
