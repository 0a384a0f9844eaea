"""The viewer, in headless Chromium with no network. scripts/in_chromium.py operates it."""

import re
from dataclasses import replace

import av
import numpy as np
import pytest
from motions import LENS, add_face, make_motion, make_person, make_rotations
from PIL import Image
from readers import find_reader, run_python_reader

from kinesphere.formats.files import save
from kinesphere.motion.skeleton import get_joint_indices
from kinesphere.visualization.style import COLORS, FACE_COLOR, FINGER_COLORS

TICKS = np.array([0, 1, 2, 4, 8, 9, 10, 11])
PAUSED_TICKS = np.array([0, 1, 2, 3, 150, 151, 152, 30 * 3600])
GRAY_PER_FRAME = 30
SOURCE_NAME = '"></title><script>alert(1)</script> $x 手話' + "_long" * 40 + ".mp4"
PHONE_SIZE = (360, 640)


def write_clip(path, ticks):
    """Write H.264 with B-frames and a variable frame rate, in which each frame's gray level gives its number."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"x264-params": "b-adapt=0:scenecut=0"})
        stream.codec_context.width, stream.codec_context.height = LENS.size
        for frame_number, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(np.full((240, 320, 3), GRAY_PER_FRAME * frame_number, np.uint8))
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("viewer")
    clip_path = write_clip(directory / "clip.mp4", TICKS)
    knee_degrees = np.outer(np.arange(8), [10, 0, 0])
    rotations = make_rotations(8, left_knee=knee_degrees, left_wrist=[90, 0, 0], right_wrist=[90, 0, 0])
    first = add_face(make_person(rotations))
    second = make_person(make_rotations(3), (1, 3), person_id=1, start=4)
    second.seen[:, get_joint_indices("left_knee", "right_knee")] = False
    motion = replace(make_motion(first, second, times=TICKS / 30), source=SOURCE_NAME)
    trimmed_people = (make_person(make_rotations(7)), replace(second, start=3))
    trimmed = replace(motion, people=trimmed_people, frames=motion.frames[1:], times=motion.times[1:])
    paused = replace(motion, times=PAUSED_TICKS / 30)
    save(motion, directory / "remuxed.html", clip_path)
    save(trimmed, directory / "encoded.html", clip_path)
    save(motion, directory / "a.skeleton.html", clip_path)
    save(paused, directory / "paused.html", write_clip(directory / "paused.mp4", PAUSED_TICKS))
    save(replace(motion, people=()), directory / "empty.html", clip_path)
    page = (directory / "remuxed.html").read_bytes()
    (directory / "undecodable.html").write_bytes(re.sub(rb'(?<=data-file="video">)[^<]+', b"AAAA", page))
    return directory


@pytest.fixture(scope="module")
def reports(directory):
    return run_python_reader("in_chromium.py", directory, find_reader("chromium"))


@pytest.fixture(scope="module")
def read_screenshot(directory, reports):
    return lambda name: np.asarray(Image.open(directory / f"{name}.png").convert("RGB"), float)


def find_color(image, color):
    """Return the (pixels, 2) u and v at which `image` has the hue and saturation of `color`, however it is lit."""
    chromaticity = image / np.maximum(image.max(axis=-1, keepdims=True), 1)
    is_match = (np.abs(chromaticity - np.divide(color, max(color))).max(axis=-1) < 0.07) & (image.max(axis=-1) > 80)
    return np.argwhere(is_match)[:, ::-1]


def measure_stance_width(image):
    """Return the horizontal distance in pixels from the right side's centroid to the left's."""
    return find_color(image, COLORS["left"])[:, 0].mean() - find_color(image, COLORS["right"])[:, 0].mean()


def test_viewer_runs_offline_without_errors(reports):
    for report in reports.values():
        assert report["errors"] == []
        assert set(report["schemes"]) == {"file", "blob"}


def test_viewer_shows_source_name_as_text(reports):
    assert reports["remuxed"]["opened"]["title"] == SOURCE_NAME


def test_viewer_reports_empty_result(reports):
    assert reports["empty"]["opened"]["status"] == "Nobody was found."


@pytest.mark.parametrize(
    ("scenario", "first_frame", "has_video"),
    [("remuxed", 0, True), ("encoded", 1, True), ("skeleton", 0, False), ("undecodable", 0, False)],
)
def test_viewer_synchronizes_video_with_controls(reports, scenario, first_frame, has_video):
    expected_frames = {"opened": first_frame, "scrubbed": first_frame + 3, "stepped": first_frame + 5, "ended": 7}
    for action, frame in expected_frames.items():
        state = reports[scenario][action]
        assert state["clock"] == f"frame {frame}, {TICKS[frame] / 30:.2f} s"
        assert state["gray"] == pytest.approx(GRAY_PER_FRAME * frame * has_video, abs=8)


def test_viewer_keeps_warning_for_undecodable_video(reports):
    assert "cannot decode" in reports["undecodable"]["ended"]["video_warning"]
    assert reports["remuxed"]["ended"]["video_warning"] == ""


def test_skeleton_viewer_omits_source(directory):
    page = (directory / "a.skeleton.html").read_text(encoding="utf-8")
    assert 'data-file="video"' not in page
    assert "手話" not in page


def test_viewer_stores_face_in_under_a_third_of_its_size(tmp_path):
    person = make_person(make_rotations(100))
    save(make_motion(person), tmp_path / "body.html")
    save(make_motion(add_face(person)), tmp_path / "face.html")
    added_bytes = (tmp_path / "face.html").stat().st_size - (tmp_path / "body.html").stat().st_size
    assert 0 < added_bytes < add_face(person).face.nbytes / 3


def test_plot_legend_shows_angles_by_side(reports):
    assert reports["remuxed"]["scrubbed"]["knee_legend"] == ["left 30°", "right 0°"]
    assert reports["remuxed"]["stepped"]["knee_legend"] == ["left 50°", "right 0°"]


def test_plots_have_time_axis(reports):
    assert {"0.0 s", "0.2 s"} <= set(reports["desktop"]["canvas_texts"])


def test_empty_plots_are_omitted(reports):
    state = reports["desktop"]["second_person"]
    assert state["knee_legend"] == []
    assert "knee flexion" in state["omitted_plots"]
    assert 0 < state["plot_count"] < reports["desktop"]["opened"]["plot_count"]


def test_plot_breaks_at_time_gap(read_screenshot):
    image = read_screenshot("paused_plot")
    seconds = 10 * find_color(image, COLORS["left"])[:, 0] / image.shape[1]
    assert np.unique(seconds.round()).tolist() == [0, 5]


def test_viewer_reports_time_gap(reports):
    assert reports["paused"]["before_gap"]["status"] == "Gap: no frames until 5.00 s."


def test_playback_skips_time_gaps(reports):
    assert reports["paused"]["ended"]["clock"] == "frame 7, 3600.00 s"
    assert reports["paused"]["ended"]["gray"] == pytest.approx(7 * GRAY_PER_FRAME, abs=8)


def test_person_list_shows_time_spans(reports):
    assert reports["desktop"]["opened"]["people"] == ["0: 0.00–0.37 s", "1: 0.27–0.33 s"]


def test_viewer_reports_absent_person(reports):
    assert reports["desktop"]["second_person"]["status"] == ""
    assert reports["desktop"]["second_person_absent"]["status"].startswith("Person 1 is absent")


def test_person_id_has_opaque_label(read_screenshot):
    is_label = (read_screenshot("video") == (16, 16, 20)).all(axis=-1)
    assert is_label.sum() > 200


@pytest.mark.parametrize("action", ["space_after_button", "space_after_select"])
def test_space_plays_whichever_control_has_focus(reports, action):
    assert reports["desktop"][action]["frame_index"] == 7


def test_alt_arrow_does_not_step(reports):
    assert reports["desktop"]["alt_arrow"]["frame_index"] == 0


@pytest.mark.parametrize(("action", "expected_index"), [("dragged_past_right", 7), ("dragged_past_left", 0)])
def test_mouse_drag_stops_at_plot_edge(reports, action, expected_index):
    assert reports["desktop"][action]["frame_index"] == expected_index


def test_right_drag_pans_with_pointer(read_screenshot):
    before, after = (find_color(read_screenshot(name), COLORS["left"]).mean(axis=0) for name in ("initial", "panned"))
    np.testing.assert_allclose(after - before, [60, 0], atol=6)


def test_left_drag_orbits(read_screenshot):
    # From 34° on one side of the person to 11° on the other, which widens the figure by cos(11°) / cos(34°).
    ratio = measure_stance_width(read_screenshot("orbited")) / measure_stance_width(read_screenshot("initial"))
    assert ratio == pytest.approx(1.19, abs=0.1)


@pytest.mark.parametrize("side", ["left", "right"])
def test_hand_close_up_shows_each_finger_near_center(read_screenshot, side):
    image = read_screenshot(f"follow_{side}")
    size = np.array(image.shape[1::-1])
    for color in FINGER_COLORS[side]:
        pixels = find_color(image, color)
        assert len(pixels) > 150
        np.testing.assert_allclose(np.median(pixels, axis=0) / size, 0.5, atol=0.3)


def test_hand_close_up_magnifies_video(reports):
    assert reports["desktop"]["follow_left"]["video_width"] > 4 * reports["desktop"]["opened"]["video_width"]


def test_face_close_up_shows_contours_at_center(read_screenshot):
    image = read_screenshot("follow_face")
    pixels = find_color(image, FACE_COLOR)
    assert len(pixels) > 500
    np.testing.assert_allclose(pixels.mean(axis=0) / image.shape[1::-1], 0.5, atol=0.05)


def test_long_name_keeps_play_button_on_phone_screen(reports):
    box = reports["phone"]["play_box"]
    assert box["y"] + box["height"] <= PHONE_SIZE[1]
    assert reports["phone"]["page_width"] == PHONE_SIZE[0]


def test_pinch_zooms(read_screenshot):
    images = [read_screenshot(name) for name in ("before_pinch", "after_pinch")]
    leg_rows = slice(round(0.6 * len(images[0])), round(0.75 * len(images[0])))
    widths = [measure_stance_width(image[leg_rows]) for image in images]
    assert widths[1] / widths[0] == pytest.approx(2, abs=0.25)


def test_tap_on_plot_seeks(reports):
    assert reports["phone"]["tapped"]["frame_index"] == 3


def test_touch_drag_along_plot_seeks_to_its_end(reports):
    assert reports["phone"]["dragged"]["frame_index"] == 5


def test_touch_scroll_from_plot_keeps_frame(reports):
    before = reports["phone"]["dragged"]
    after = reports["phone"]["scrolled"]
    assert after["scroll_y"] < before["scroll_y"]
    assert after["frame_index"] == before["frame_index"]
