from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from clips import WALK_LENS
from moving_scenes import (
    FEET,
    STILL,
    TIMES,
    get_floor_plane,
    get_walk,
    make_following_positions,
    make_observations,
    make_rotations,
    reconstruct_fixed_walk,
    reconstruct_observations,
)

import kinesphere
from kinesphere.motion.editing import unmirror_motion
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.world import stand_up
from kinesphere.observations.storage import arrays_to_observations, observations_to_arrays
from kinesphere.tracking.resuming import join_observations
from kinesphere.visualization.orthographic_view import create_orthographic_view

ZOOM = np.geomspace(1, 1.5, len(TIMES))


def compute_travel(motion, index=0):
    root = stand_up(motion)[index].xyz[:, 0]
    return np.linalg.norm((root[-1] - root[0])[::2])


def compute_travel_ratio(motion):
    return compute_travel(motion) / compute_travel(reconstruct_fixed_walk())


def get_travel_guesses(motion):
    return [guess for guess in motion.guesses if guess.subject == "travel"]


def observe_followed_walk(people_xyz=None):
    planes = [get_floor_plane()]
    return make_observations(people_xyz or [get_walk()], make_rotations(10), make_following_positions(), planes)


@cache
def reconstruct_followed_walk():
    return reconstruct_observations(observe_followed_walk())


@cache
def reconstruct_zoomed_walk():
    return reconstruct_observations(
        make_observations([get_walk()], make_rotations(5), STILL, [get_floor_plane()], ZOOM)
    )


def test_panning_camera_gives_world_poses_of_fixed_camera():
    motion = reconstruct_observations(make_observations([get_walk()], make_rotations(30), STILL, [get_floor_plane()]))
    errors = np.linalg.norm(stand_up(motion)[0].xyz - stand_up(reconstruct_fixed_walk())[0].xyz, axis=-1)
    assert np.nanmean(errors) < 0.06
    assert not motion.shots[0].camera.is_translating.any()


def test_following_camera_keeps_travel():
    motion = reconstruct_followed_walk()
    assert compute_travel_ratio(motion) == pytest.approx(1, abs=0.1)
    assert motion.people[0].is_travel_known.all()
    assert get_travel_guesses(motion) == []


def test_following_camera_keeps_feet_on_ground():
    heights = stand_up(reconstruct_followed_walk())[0].xyz[:, FEET, 1].min(1)
    assert abs(heights).max() < 0.08


def test_following_camera_takes_travel_from_feet_without_floor_texture():
    observations = observe_followed_walk()
    tracks = observations.shots[0].background
    tracks.is_continued[WALK_LENS.pixels_to_rays(tracks.uv) @ get_floor_plane() > 0] = False
    motion = reconstruct_observations(observations)
    assert compute_travel_ratio(motion) == pytest.approx(1, abs=0.3)
    assert "feet alone" in get_travel_guesses(motion)[0].reason


def test_camera_path_is_shared_by_people_of_shot():
    standing = np.repeat(get_walk()[:1], len(TIMES), 0) + make_following_positions()[-1] / 2
    motion = reconstruct_observations(observe_followed_walk([get_walk(), standing]))
    assert motion.people[0].camera is motion.people[1].camera
    assert min(compute_travel(motion, 0), compute_travel(motion, 1)) < 0.15 * compute_travel(reconstruct_fixed_walk())


def test_treadmill_has_unknown_travel():
    on_treadmill = get_walk() - make_following_positions()[:, None]
    motion = reconstruct_observations(make_observations([on_treadmill], make_rotations(5), STILL, [get_floor_plane()]))
    assert not motion.people[0].is_travel_known.any()
    assert get_travel_guesses(motion)[0].value == 1
    assert compute_travel(motion) < 1e-3


def test_translating_camera_without_feet_has_unknown_travel():
    observations = observe_followed_walk()
    is_on_leg = [name.endswith(("knee", "ankle", "heel", "toe")) for name in BODY_KEYPOINTS_2D]
    observations.tracks[0].confidence[:, is_on_leg] = 0
    motion = reconstruct_observations(observations)
    assert not motion.people[0].is_travel_known.any()
    assert get_travel_guesses(motion)[0].value == 1


def test_zooming_camera_keeps_distances():
    motion = reconstruct_zoomed_walk()
    assert motion.shots[0].camera.zoom == pytest.approx(ZOOM, rel=0.02)
    distances = [np.linalg.norm(result.people[0].xyz[:, 0], axis=1) for result in (motion, reconstruct_fixed_walk())]
    assert distances[0] == pytest.approx(distances[1], rel=0.05)


@pytest.mark.parametrize("reconstruct", [reconstruct_followed_walk, reconstruct_zoomed_walk])
def test_uv_is_projection_near_keypoints(reconstruct):
    motion = reconstruct()
    (person,) = motion.people
    np.testing.assert_allclose(motion.get_lens(person.span).rays_to_pixels(person.xyz), person.uv, atol=0.01)
    assert np.nanmedian(np.linalg.norm(person.uv - person.keypoints, axis=-1)) < 5


def test_edit_scales_world_poses_with_height():
    motion = reconstruct_followed_walk()
    scaled = kinesphere.edit(motion, height=0.8 * motion.people[0].height)
    np.testing.assert_allclose(stand_up(scaled)[0].xyz, 0.8 * stand_up(motion)[0].xyz, atol=0.01)


def test_edit_merges_parts_in_zooming_shot():
    motion = reconstruct_zoomed_walk()
    (person,) = motion.people
    parts = (person.slice_frames(0, 40), replace(person.slice_frames(40, len(TIMES)), id=1))
    merged = kinesphere.edit(replace(motion, people=parts), merge=[(0, 1)])
    np.testing.assert_allclose(merged.people[0].uv, person.uv, atol=0.01)
    np.testing.assert_allclose(stand_up(merged)[0].xyz, stand_up(motion)[0].xyz, atol=1e-4)


def test_unmirror_motion_mirrors_world_path():
    motion = reconstruct_followed_walk()
    expected = stand_up(motion)[0].xyz[:, 0] * [-1, 1, 1]
    np.testing.assert_allclose(stand_up(unmirror_motion(motion))[0].xyz[:, 0], expected, atol=1e-4)


@pytest.mark.parametrize("reconstruct", [reconstruct_followed_walk, reconstruct_zoomed_walk])
def test_npz_keeps_camera_path(reconstruct, tmp_path):
    kinesphere.save(reconstruct(), tmp_path / "result.npz")
    np.testing.assert_equal(
        vars(kinesphere.load(tmp_path / "result.npz").people[0].camera), vars(reconstruct().people[0].camera)
    )


def test_orthographic_view_holds_resting_feet_on_grid():
    motion = reconstruct_followed_walk()
    view = create_orthographic_view(motion, motion.shots[0])
    view = replace(view, centers=np.zeros_like(view.centers), extent=np.ones(2))
    feet = np.array([view.project_points(xyz[FEET], index, (1, 1)) for index, xyz in enumerate(motion.people[0].xyz)])
    speeds = np.linalg.norm(np.diff(feet, axis=0), axis=-1)
    assert np.median(speeds[motion.people[0].contacts[1:, FEET]]) < 0.3 * speeds.mean()


def test_resumed_run_keeps_travel():
    observations = observe_followed_walk()

    def store_part(start, stop):
        (shot,) = observations.shots
        tracks = shot.background
        samples = slice(start // 2, stop // 2)
        is_continued = tracks.is_continued[samples].copy()
        is_continued[0] = False
        background = replace(tracks, times=tracks.times[samples], uv=tracks.uv[samples], is_continued=is_continued)
        indices = np.arange(stop - start)
        part = replace(
            observations,
            frames=start + indices,
            times=TIMES[start:stop],
            sample_indices=indices,
            tracks=[replace(observations.tracks[0].select(slice(start, stop)), frame_indices=indices)],
            shots=(replace(shot, background=background),),
        )
        return arrays_to_observations(observations_to_arrays(part))

    motion = reconstruct_observations(join_observations(store_part(0, 60), store_part(30, len(TIMES))))
    assert compute_travel(motion) == pytest.approx(compute_travel(reconstruct_followed_walk()), rel=0.03)
