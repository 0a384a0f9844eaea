"""ELAN files, read with pympi-ling."""

import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from motions import make_motion, make_paused_motion, make_two_person_motion
from pympi import Eaf
from signers import DOWN, FORWARD, INDEX, RIGHT_REST, Hand, make_signer, mask_fingers

from kinesphere.errors import KinesphereError
from kinesphere.formats.files import check_output, save
from kinesphere.video.source import open_source

pytestmark = pytest.mark.usefixtures("in_tmp_path")

VIDEO = Path(__file__).parents[2] / "examples" / "walk.mp4"
POINT = Hand((-0.15, -0.15, 0.35), FORWARD, DOWN, INDEX)
MOTION = make_motion(make_signer([0, 0.5, 1, 1.5], [RIGHT_REST, POINT, POINT, RIGHT_REST]))


def read_curves(stem="a"):
    """Return the times and each track's values, from the columns that the configuration names."""
    source = ElementTree.parse(f"{stem}_tsconf.xml").find("tracksource")
    rows = np.loadtxt(source.get("source-url").removeprefix("file://"), delimiter=",", ndmin=2)
    tracks = {track.get("name"): rows[:, int(track.find(".//pos").get("col"))] for track in source.iter("track")}
    return rows[:, int(source.get("time-column"))], tracks


def annotate(path):
    document = Eaf(path)
    document.add_tier("gloss", "kinesphere")
    document.add_annotation("gloss", 500, 1000, "YOU")
    document.to_file(path)


@pytest.mark.parametrize(("tier", "expected_value"), [("right pointing", "nobody"), ("right hold", "1")])
def test_elan_has_annotations_in_milliseconds(tier, expected_value):
    save(MOTION, "a.eaf")
    ((start, end, value),) = Eaf("a.eaf").get_annotation_data_for_tier(f"person 0 {tier}")
    assert (start, end) == pytest.approx((500, 1000), abs=100)
    assert value == expected_value


def test_elan_marks_lost_tracking_of_each_person():
    save(make_two_person_motion(rate=10), "a.eaf")
    document = Eaf("a.eaf")
    assert document.get_annotation_data_for_tier("person 0 left lost") == [(1000, 1400, "person")]
    assert document.get_annotation_data_for_tier("person 1 left lost") == [(500, 3500, "fingers")]


def test_elan_annotations_of_a_tier_do_not_overlap():
    save(make_two_person_motion(200), "a.eaf")
    document = Eaf("a.eaf")
    times = [[annotation[:2] for annotation in document.get_annotation_data_for_tier(tier)] for tier in document.tiers]
    assert max(map(len, times)) > 3
    assert all((np.diff(np.ravel(tier_times)) >= 0).all() for tier_times in times)


def test_elan_links_the_video_by_absolute_and_relative_url():
    video = Path("手話 & <1>.mp4")
    video.touch()
    save(MOTION, "out/a.eaf", video)
    (media,) = Eaf("out/a.eaf").media_descriptors
    assert media == {
        "MEDIA_URL": f"file://{video.resolve()}",
        "RELATIVE_MEDIA_URL": f"../{video}",
        "MIME_TYPE": "video/mp4",
    }


def test_elan_links_the_source_name_if_no_video_is_given():
    save(replace(MOTION, source="a\x01.mov"), "a.eaf")
    assert Eaf("a.eaf").media_descriptors[0]["RELATIVE_MEDIA_URL"] == "./a\ufffd.mov"


def test_elan_links_the_curves_by_the_url_in_their_configuration():
    save(MOTION, "a.eaf")
    curves, config = (link["LINK_URL"] for link in Eaf("a.eaf").linked_file_descriptors)
    assert ElementTree.parse(config.removeprefix("file://")).find("tracksource").get("source-url") == curves


def test_elan_curves_hold_the_hand_position():
    save(MOTION, "a.eaf")
    times, tracks = read_curves()
    assert np.interp(0.75, times, tracks["person0_right_y_m"]) == pytest.approx(-0.15, abs=0.002)


def test_elan_curves_spell_missing_values_as_java_does():
    person = make_signer([0, 0.1])
    mask_fingers(person, "left")
    save(make_motion(person), "a.eaf")
    assert "NaN" in Path("a.curves.csv").read_text().splitlines()[-1].split(",")


def test_elan_curves_are_missing_in_a_pause():
    save(make_paused_motion(60), "a.eaf")
    times, tracks = read_curves()
    assert np.isnan(np.interp(30, times, tracks["person0_right_y_m"]))


def test_elan_curves_of_consecutive_people_share_columns():
    (person,) = MOTION.people
    save(make_motion(person, replace(person, id=1, start=len(person.xyz))), "a.eaf")
    _, tracks = read_curves()
    assert np.isfinite(tracks["person0_right_y_m"]).all()
    assert "person1_right_y_m" not in tracks


def test_elan_uses_playback_times_for_slow_motion():
    shutil.copy(VIDEO, "walk.mp4")
    slowdown = 4
    motion = replace(MOTION, fps_override=slowdown * open_source(VIDEO).frame_rate)
    save(motion, "a.eaf", "walk.mp4")
    ((start, end, _),) = Eaf("a.eaf").get_annotation_data_for_tier("person 0 right hold")
    assert (start / slowdown, end / slowdown) == pytest.approx((500, 1000), abs=100)
    assert read_curves()[0][-1] == pytest.approx(slowdown * 1.5)


def test_elan_keeps_a_file_that_a_user_annotated():
    save(MOTION, "a.eaf")
    annotate("a.eaf")
    with pytest.raises(KinesphereError, match="was edited"):
        save(MOTION, "a.eaf")
    assert "gloss" in Eaf("a.eaf").tiers


def test_elan_replaces_an_annotated_file_with_overwrite():
    save(MOTION, "a.eaf")
    annotate("a.eaf")
    save(MOTION, "a.eaf", overwrite=True)
    assert "gloss" not in Eaf("a.eaf").tiers


@pytest.mark.parametrize("name", ["a.curves.csv", "a_tsconf.xml"])
def test_check_output_rejects_a_foreign_elan_sidecar(name):
    Path(name).write_text("the user's")
    with pytest.raises(KinesphereError, match=name):
        check_output("a.eaf")


def test_elan_keeps_the_users_layout():
    Path("a.pfsx").write_text("the user's")
    save(MOTION, "a.eaf", overwrite=True)
    assert Path("a.pfsx").read_text() == "the user's"
