from dataclasses import replace

import numpy as np
import pytest
from motions import LENS, add_face, make_motion, make_paused_motion, make_person, make_rotations

from kinesphere.motion.editing import unmirror_motion
from kinesphere.motion.skeleton import get_joint_indices
from kinesphere.visualization.orthographic_view import create_orthographic_view
from kinesphere.visualization.overlay import Overlay
from kinesphere.visualization.style import COLORS, FACE_EDGES, FINGER_COLORS, get_drawn_bones


def make_standing_person(ground=(0, 3)):
    return make_person(make_rotations(1), ground, camera=np.eye(3))


def render_frame(motion, frame_index=0):
    return Overlay(motion).draw_frame(None, frame_index, motion.people).astype(int)


def get_color_at(image, uv):
    u, v = (uv * len(image) / LENS.size[1]).astype(int)
    return image[v, u]


def get_bone_color(image, person, *joint_names):
    return get_color_at(image, person.uv[0, get_joint_indices(*joint_names)].mean(axis=0))


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
def test_overlay_draws_bones_at_uv_in_side_color(side, is_mirrored):
    motion = make_motion(make_standing_person((0.7, 3)))
    motion = unmirror_motion(motion) if is_mirrored else motion
    color = get_bone_color(render_frame(motion), motion.people[0], f"{side}_hip", f"{side}_knee")
    np.testing.assert_allclose(color, COLORS[side], atol=10)


def test_overlay_dims_inferred_bones():
    person = make_standing_person()
    person.seen[0, get_joint_indices("left_ankle")] = False
    red, _, _ = get_bone_color(render_frame(make_motion(person)), person, "left_knee", "left_ankle")
    assert 60 < red < COLORS["left"][0] / 2


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_overlay_draws_face_contours_at_their_projection(is_mirrored):
    person = add_face(make_standing_person((0.7, 3)))
    motion = unmirror_motion(make_motion(person)) if is_mirrored else make_motion(person)
    image = render_frame(motion)
    colors = np.array([get_color_at(image, uv) for uv in LENS.rays_to_pixels(person.face[0, np.unique(FACE_EDGES)])])
    assert np.mean(colors[:, 1] > colors[:, 0] + 30) > 0.8


def test_overlay_skips_missing_face():
    person = make_standing_person()
    with_missing_face = replace(person, face=np.full((1, 468, 3), np.nan, np.float32))
    np.testing.assert_array_equal(render_frame(make_motion(with_missing_face)), render_frame(make_motion(person)))


def test_overlay_captions_only_the_frame_before_a_gap():
    motion = make_paused_motion(60)
    caption_rows = [render_frame(motion, frame_index)[-45:-28] for frame_index in (13, 14, 15)]
    assert [bool((rows[..., 1] - rows[..., 2] > 150).any()) for rows in caption_rows] == [False, True, False]


def test_live_overlay_keeps_moving_person_in_3d_view():
    motions = [make_motion(make_standing_person((x, 3))) for x in np.linspace(-2, 2, 60)]
    overlay = Overlay(motions[0])
    for motion in motions:
        overlay.update_motion(motion)
    panel = overlay.draw_frame(None, 0, motions[-1].people)[60:-60, -520:]
    assert np.nonzero(panel.max(-1) > 200)[1].mean() == pytest.approx(260, abs=60)


def test_get_drawn_bones_gives_each_finger_a_color():
    joints = make_standing_person().skeleton.joints
    tip_colors = [bone.color for bone in get_drawn_bones(joints) if joints[bone.end].endswith("_4")]
    assert tip_colors == [*FINGER_COLORS["left"], *FINGER_COLORS["right"]]
    assert len(set(tip_colors)) == 10


def test_orthographic_view_is_upright_for_rolled_camera():
    person = make_standing_person()
    person = replace(person, xyz=person.xyz[..., [1, 0, 2]] * np.float32([1, -1, 1]), up=(-1, 0, 0))
    motion = make_motion(person)
    view = create_orthographic_view(motion, motion.shots[0])
    head, pelvis = view.project_points(person.xyz[0, get_joint_indices("head_top", "pelvis")], 0, (400, 400))
    assert 0 < head[1] < pelvis[1] - 100
    assert head[0] == pytest.approx(pelvis[0], abs=10)


def test_orthographic_view_shows_depth():
    motion = make_motion(make_standing_person())
    view = create_orthographic_view(motion, motion.shots[0])
    near, far = view.project_points(np.array([[0, 0, 3], [0, 0, 3.5]]), 0, (400, 400))
    assert far[0] > near[0] + 50
