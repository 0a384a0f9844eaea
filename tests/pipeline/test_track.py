"""End-to-end tracking of a rendered walk with exact ground truth.

A variant of the clip is compared with the plain result for the same frames. `assert_accurate` fails for any bound
that the frozen mean pose would pass.
"""

import logging
import subprocess
import sys
from functools import cache, partial

import cv2
import numpy as np
import pytest
from clips import (
    EXAMPLES,
    LIMBS,
    WALK_LENS,
    assert_accurate,
    compute_knee_correlation,
    compute_mpjpe,
    load_ground_truth,
    load_images,
    make_frozen_pose,
    reproject_frames,
    track_example,
    write_video,
)
from PIL import Image
from small_clips import write_calibration

import kinesphere
from kinesphere.geometry.rotations import quaternion_to_matrix, rotvec_to_matrix
from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.motion.skeleton import (
    BODY_JOINTS,
    PARENTS,
    compute_forward_kinematics,
    compute_standing_height,
    get_bilateral_names,
    get_joint_indices,
)
from kinesphere.tracking.config import TrackerConfig

WALK = EXAMPLES / "walk.mp4"
FRAME_COUNT = 90
MAX_MPJPE = 0.07
MIN_KNEE_CORRELATION = 0.8
MAX_VARIANT_ERROR_FRACTION = 0.6  # of the frozen mean pose's error
STRIDE_FRAMES = slice(34, 66, 2)  # about one gait cycle at 15 frames/s


def get_images():
    return load_images("walk", FRAME_COUNT)


@cache
def get_background():
    return np.median(get_images()[::9], 0).astype(np.uint8)


@pytest.fixture
def track_images(tmp_path):
    def track(images, frame_rate=30, **keywords):
        return kinesphere.track(write_video(tmp_path / "a.mp4", images, frame_rate), hands=False, **keywords)

    return track


@pytest.fixture(scope="module")
def walker():
    (person,) = track_example("walk").people
    return person


def assert_same_motion(xyz, expected_xyz):
    assert len(xyz) == len(expected_xyz)
    frozen_error = compute_mpjpe(make_frozen_pose(expected_xyz), expected_xyz)
    assert_accurate(xyz, expected_xyz, MAX_VARIANT_ERROR_FRACTION * frozen_error)
    assert compute_knee_correlation(xyz, expected_xyz) > MIN_KNEE_CORRELATION


def test_track_covers_every_frame(walker):
    motion = track_example("walk")
    assert motion.complete
    assert motion.times == pytest.approx(np.arange(FRAME_COUNT) / 30, abs=1e-4)
    assert walker.present.sum() == FRAME_COUNT
    assert np.isfinite(walker.xyz[:, get_joint_indices(*BODY_JOINTS, *get_bilateral_names("middle_1"))]).all()


def test_track_matches_true_pose(walker):
    assert_accurate(walker.xyz, load_ground_truth("walk"), MAX_MPJPE)
    assert compute_knee_correlation(walker.xyz, load_ground_truth("walk")) > MIN_KNEE_CORRELATION


def test_track_matches_true_trajectory(walker):
    pelvis = walker.xyz[:, 0]
    true_pelvis = load_ground_truth("walk")[:, 0]
    assert np.degrees(compute_angle_between(pelvis, true_pelvis)).max() < 2
    true_travel = true_pelvis[-1] - true_pelvis[0]
    assert np.linalg.norm(pelvis[-1] - pelvis[0] - true_travel) < 0.2 * np.linalg.norm(true_travel)


def test_forward_kinematics_reproduces_xyz(walker):
    global_rotations = quaternion_to_matrix(walker.rotations[:, : len(BODY_JOINTS)])
    for joint in range(1, len(BODY_JOINTS)):
        global_rotations[:, joint] = global_rotations[:, PARENTS[joint]] @ global_rotations[:, joint]
    xyz = compute_forward_kinematics(walker.xyz[:, 0], global_rotations, walker.offsets)
    assert xyz == pytest.approx(walker.xyz[:, : len(BODY_JOINTS)], abs=1e-4)


def test_uv_is_projection_of_xyz(walker):
    expected_uv = track_example("walk").lens.rays_to_pixels(walker.xyz[:, LIMBS])
    assert walker.uv[:, LIMBS] == pytest.approx(expected_uv, abs=0.01)


def test_track_keeps_feet_on_floor(walker):
    foot_heights = walker.xyz[:, get_joint_indices(*get_bilateral_names("heel", "toe"))] @ walker.up - walker.floor
    assert np.median(abs(foot_heights.min(1))) < 0.06


def test_track_records_guesses():
    values = {guess.subject: guess.value for guess in track_example("walk").guesses}
    assert set(values) == {"lens", "fov", "scale", "gravity", "camera_motion"}
    assert (values["lens"], values["camera_motion"]) == ("pinhole", False)


def test_track_records_no_guess_for_given_values():
    motion = kinesphere.track(WALK, end=0.1, hands=False, lens="pinhole", fov=65, height=1.8)
    assert {guess.subject for guess in motion.guesses} == {"gravity", "camera_motion"}


def test_track_logs_guesses(caplog):
    with caplog.at_level(logging.INFO, "kinesphere"):
        motion = kinesphere.track(WALK, end=0.1, hands=False)
    assert {guess.reason for guess in motion.guesses} <= set(caplog.messages)


def test_track_reports_progress():
    frame_counts = []
    kinesphere.track(WALK, end=0.2, hands=False, progress=frame_counts.append)
    assert frame_counts == sorted(frame_counts)
    assert frame_counts[-1] == 6


@pytest.mark.parametrize(
    ("lens", "keywords", "rotvec"),
    [
        (Equirectangular((2560, 1280)), {"lens": "equirectangular"}, (0, np.pi, 0)),
        (Equirectangular((2560, 1280)), {"lens": "equirectangular"}, (-1.4, 0, 0)),
        (Fisheye.from_fov((1400, 1400), 190), {"lens": "fisheye", "fov": 190}, (0, 1.0, 1.2)),
        (DualFisheye.from_fov((2560, 1280), 190), {"lens": "dual-fisheye", "fov": 190, "turn": 0}, (0, 1.7, 0)),
    ],
    ids=["seam", "pole", "fisheye", "between-circles"],
)
def test_track_is_invariant_to_lens(track_images, walker, lens, keywords, rotvec):
    rotation = rotvec_to_matrix(np.array(rotvec, float))
    images = reproject_frames(get_images()[STRIDE_FRAMES], WALK_LENS, lens, rotation)
    (person,) = track_images([np.maximum(image, 40) for image in images], 15, **keywords).people
    assert_same_motion(person.xyz @ rotation, walker.xyz[STRIDE_FRAMES])


def test_track_is_invariant_to_untagged_rotation(track_images, walker):
    (person,) = track_images([np.rot90(image) for image in get_images()[STRIDE_FRAMES]], 15).people
    x, y, z = np.moveaxis(person.xyz, -1, 0)
    assert_same_motion(np.stack([-y, x, z], -1), walker.xyz[STRIDE_FRAMES])
    assert person.up[0] < -0.9


def test_track_restores_sides_of_mirrored_video(track_images, walker):
    motion = track_images([image[:, ::-1] for image in get_images()[STRIDE_FRAMES]], 15, mirrored=True)
    (person,) = motion.people
    assert_same_motion(person.xyz, walker.xyz[STRIDE_FRAMES])
    assert person.uv[:, LIMBS] == pytest.approx(motion.lens.rays_to_pixels(person.xyz[:, LIMBS] * (-1, 1, 1)), abs=0.01)


def test_track_handles_low_frame_rate(track_images, walker):
    (person,) = track_images(get_images()[::5], 6).people
    assert_same_motion(person.xyz, walker.xyz[::5])


def test_track_handles_high_frame_rate(track_images, walker):
    repeat_count = 8
    images = [image[::2, ::2] for image in get_images()[34:66] for _ in range(repeat_count)]
    motion = track_images(images, fps=240)
    assert motion.times[-1] == pytest.approx((len(images) - 1) / 240)
    (person,) = motion.people
    assert person.present.sum() > len(images) - repeat_count
    assert_same_motion(person.xyz[repeat_count // 2 :: repeat_count][:31], walker.xyz[34:65])


def test_track_keeps_frame_numbers_in_time_range(walker):
    motion = kinesphere.track(WALK, start=1, end=2, hands=False)
    assert motion.frames.tolist() == list(range(30, 60))
    assert_same_motion(motion.people[0].xyz, walker.xyz[30:60])


def test_track_handles_still_images(tmp_path, walker):
    frame_indices = list(range(34, 66, 4))
    poses = []
    for index in frame_indices:
        Image.fromarray(get_images()[index]).save(tmp_path / "a.jpg", quality=95)
        poses.append(kinesphere.track(tmp_path / "a.jpg", hands=False).people[0].xyz[0])
    assert_same_motion(np.array(poses), walker.xyz[frame_indices])


def test_track_uses_calibrated_intrinsics(tmp_path, track_images, walker):
    crop_size = (720, 720)
    fov_degrees = 2 * np.degrees(np.arctan(np.tan(np.radians(65 / 2)) * crop_size[0] / 1280))
    calibration = write_calibration(tmp_path / "camera.toml", crop_size, fov_degrees)
    images = [image[:, 280:1000] for image in get_images()[STRIDE_FRAMES]]
    motion = track_images(images, 15, calibration=calibration)
    (person,) = motion.people
    assert_same_motion(person.xyz, walker.xyz[STRIDE_FRAMES])
    assert person.xyz[:, 0, 2].mean() == pytest.approx(walker.xyz[STRIDE_FRAMES, 0, 2].mean(), rel=0.1)
    assert not {"lens", "fov"} & {guess.subject for guess in motion.guesses}


def test_track_takes_gravity_from_calibration(tmp_path, walker):
    pitch = np.arctan2(walker.up[2], -walker.up[1])
    rotvec = np.array([np.pi / 2 - pitch + np.radians(1), 0, 0])  # a z-up world, 1° off the image's evidence
    calibration = write_calibration(tmp_path / "camera.toml", WALK_LENS.size, rotation=rotvec)
    motion = kinesphere.track(WALK, end=1, hands=False, calibration=calibration)
    assert motion.people[0].up == pytest.approx(rotvec_to_matrix(rotvec)[:, 2], abs=1e-5)
    assert {guess.subject: guess.value for guess in motion.guesses}["gravity"] == "calibration"


def test_track_scales_to_given_height():
    assumed, scaled = (kinesphere.track(WALK, end=0.2, hands=False, height=height) for height in (None, 1.36))
    assert (assumed.scale, scaled.scale) == ("assumed", "height")
    assert scaled.people[0].xyz[:, LIMBS] == pytest.approx(0.8 * assumed.people[0].xyz[:, LIMBS], rel=1e-5)
    assert compute_standing_height(scaled.people[0].bone_lengths) == pytest.approx(1.36, rel=0.04)


def test_track_keeps_id_across_blackout(track_images):
    images = get_images()[:30]
    images[10:20] = [np.zeros_like(images[0])] * 10
    (person,) = track_images(images).people
    assert np.flatnonzero(person.present).tolist() == [*range(10), *range(20, 30)]
    assert np.isnan(person.xyz[10:20]).all()
    assert not person.seen[10:20].any()


def test_track_assigns_new_id_after_cut(track_images):
    images = get_images()[20:60]
    images[20:] = [cv2.resize(image[100:, ::-1][:, 200:], (1280, 720))[..., ::-1] for image in images[20:]]
    motion = track_images(images)
    assert motion.cuts == (20,)
    assert sorted((person.span.start, person.span.stop) for person in motion.people) == [(0, 20), (20, 40)]


def test_track_orders_people_by_size(track_images):
    def add_smaller_copy(image):
        return np.hstack([np.pad(cv2.resize(image, (896, 504)), [(108, 108), (0, 0), (0, 0)], "edge"), image])

    large, small = track_images(list(map(add_smaller_copy, get_images()[30:50])), fov=90).people
    assert (large.uv[:, 0, 0] > 896).all()
    assert (small.uv[:, 0, 0] < 896).all()


def test_track_keeps_ids_of_crossing_people(track_images):
    crossing_u = round(WALK_LENS.rays_to_pixels(load_ground_truth("walk")[45, 0])[0])
    images = []
    for image in get_images():  # the second walker is the first one's mirror image, in other colors
        mask = cv2.medianBlur(cv2.absdiff(image, get_background()).max(-1), 5)[..., None] > 20
        other_image, other_mask = (
            np.roll(array[:, ::-1], 2 * crossing_u - 1280, 1) for array in (image[..., ::-1], mask)
        )
        images.append(np.where(other_mask & ~mask, other_image, image))
    people = track_images(images).people
    assert sorted(np.sign(person.uv[[0, -1], 0, 0] - crossing_u).tolist() for person in people) == [[-1, 1], [1, -1]]


@pytest.mark.parametrize("content", ["black", "noise", "background"])
def test_track_has_no_false_positives(track_images, caplog, content):
    background = get_background()[::2, ::2]
    images = {
        "black": [0 * background] * 8,
        "noise": np.random.default_rng(0).integers(0, 256, (8, *background.shape), np.uint8),
        "background": [background] * 8,
    }
    motion = track_images(images[content])
    assert motion.people == ()
    assert len(motion.frames) == 8
    assert "Nobody was found." in caplog.messages


def test_track_infers_legs_outside_image(track_images):
    waist_row = int(WALK_LENS.rays_to_pixels(load_ground_truth("walk")[40:60, 0])[:, 1].max()) // 2 * 2 + 16
    (person,) = track_images([image[:waist_row] for image in get_images()[40:60]]).people
    legs = get_joint_indices(*get_bilateral_names("knee", "ankle", "toe"))
    assert not person.seen[:, legs].any()
    assert np.isfinite(person.xyz[:, legs]).all()
    assert person.seen[:, get_joint_indices(*get_bilateral_names("shoulder"))].all()
    assert person.floor is None


def test_track_detects_panning_camera(track_images):
    motion = track_images([image[:, 3 * index : 3 * index + 1100] for index, image in enumerate(get_images()[30:66])])
    assert motion.people[0].camera_moves
    assert {guess.subject: guess.value for guess in motion.guesses}["camera_motion"] is True
    assert motion.people[0].is_travel_known.all()


@pytest.mark.parametrize(("camera", "pan_step"), [("fixed", 3), ("moving", 0)])
def test_track_obeys_camera_option(track_images, camera, pan_step):
    images = [image[:, pan_step * index : pan_step * index + 1100] for index, image in enumerate(get_images()[30:54])]
    motion = track_images(images, camera=camera)
    assert motion.people[0].camera_moves == (camera == "moving")
    assert "camera_motion" not in {guess.subject for guess in motion.guesses}


@pytest.mark.parametrize(
    ("keywords", "expected_message"),
    [
        ({"height": 175}, "height"),
        ({"camera": "tripod"}, "camera"),
        ({"people": 0}, "people"),
        ({"people": 1, "person": 0}, "person"),
        ({"start": 2, "end": 1}, "start=2 and end=1"),
        ({"start": 60}, "no frame"),
        ({"worn": True}, "360°"),
        ({"model": EXAMPLES}, "model.json"),
        ({"person": 5, "end": 0.2}, "5"),
    ],
)
def test_track_rejects_invalid_options(keywords, expected_message):
    with pytest.raises(kinesphere.KinesphereError, match=expected_message):
        kinesphere.track(WALK, **keywords)


def test_track_needs_neither_pytorch_nor_network():
    track_example("walk")  # fills the model cache
    script = f"""
import sys
def reject_network_access(event, _):
    assert not event.startswith(("socket.", "subprocess.Popen")) or event == "socket.gethostname", event
sys.addaudithook(reject_network_access)
import kinesphere
assert kinesphere.track({str(WALK)!r}, end=0.2).people
assert "torch" not in sys.modules
assert sys.modules["openvino_telemetry"] is None
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_track_rejects_crowd_above_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("kinesphere.pipeline.perception_setup.TrackerConfig", partial(TrackerConfig, max_track_count=1))
    Image.fromarray(np.hstack([get_images()[45][:, 300:980]] * 2)).save(tmp_path / "a.png")
    with pytest.raises(kinesphere.KinesphereError, match=r"More than 1 people .* at 0\.0 s"):
        kinesphere.track(tmp_path / "a.png")
