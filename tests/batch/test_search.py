"""Search for synthetic signs, which differ from each other in one parameter."""

import csv
import logging
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
from motions import add_face, make_motion, mask_joints
from signers import (
    BACKWARD,
    DOWN,
    FIST,
    FORWARD,
    LEFT_REST,
    RIGHT_REST,
    Hand,
    make_signer,
    make_wearer,
    mask_fingers,
)

import kinesphere
from kinesphere.batch import feature_cache
from kinesphere.batch.search import search_corpus
from kinesphere.cli.main import main
from kinesphere.errors import KinesphereError
from kinesphere.motion.skeleton import get_hand_joints, get_joint_indices

pytestmark = pytest.mark.usefixtures("in_tmp_path")

MIN_IOU = 0.4
STEP_SECONDS = 0.35
WAVE = [Hand((-0.1, -0.15, 0.3)), Hand((-0.25, -0.15, 0.3))] * 2
SIGNS = {  # the keyframes of the dominant hand, and whether the other hand mirrors it
    "wave": (WAVE, False),
    "shape": ([replace(hand, shape=FIST) for hand in WAVE], False),
    "orientation": ([replace(hand, direction=FORWARD, palm=DOWN) for hand in WAVE], False),
    "location": ([replace(hand, wrist=np.add(hand.wrist, (0, 0.25, -0.1))) for hand in WAVE], False),
    "movement": ([Hand((-0.17, -0.08, 0.3)), Hand((-0.17, -0.22, 0.3))] * 2, False),
    "two-handed": (WAVE, True),
}


def perform(names, make=make_signer, speed=1.0, is_left_handed=False, rest=RIGHT_REST, signs=SIGNS, **options):
    """Return a person who signs `names` without a rest between them, and the time range of each."""
    dominant = [rest, rest]
    other = [rest.reflect(), rest.reflect()]
    for name in names:
        keyframes, is_symmetric = signs[name]
        dominant += keyframes
        other += [hand.reflect() if is_symmetric else rest.reflect() for hand in keyframes]
    dominant += [rest, rest]
    other += [rest.reflect(), rest.reflect()]
    times = np.arange(len(dominant)) * STEP_SECONDS / speed
    if is_left_handed:
        dominant, other = ([hand.reflect() for hand in hands] for hands in (other, dominant))
    starts = list(accumulate((len(signs[name][0]) for name in names), initial=2))
    ranges = {name: (times[starts[index]], times[starts[index + 1] - 1]) for index, name in enumerate(names)}
    return make(times, dominant, other, **options), ranges


def make_query(name="wave", **options):
    return make_motion(perform([name], **options)[0])


@pytest.fixture
def ranges():
    person, ranges = perform(list(SIGNS))
    kinesphere.save(make_motion(person), "corpus/long.npz")
    return ranges


def assert_first_hit(query, expected_range):
    hit = search_corpus(query, "corpus")[0]
    start, end = expected_range
    assert (min(hit.end, end) - max(hit.start, start)) / (max(hit.end, end) - min(hit.start, start)) > MIN_IOU


@pytest.mark.parametrize("name", SIGNS)
@pytest.mark.parametrize(
    "options",
    [
        {"speed": 1.8, "is_left_handed": True},
        {"speed": 0.6, "size": 0.7, "pelvis": (0, 50, 0)},
        {"make": make_wearer, "rest": Hand((-0.05, -0.3, 0.2), (1, 0, 0), BACKWARD)},
    ],
    ids=["fast and left-handed", "slow child in profile", "wearer with clasped hands"],
)
def test_search_finds_each_sign_in_continuous_signing(ranges, name, options):
    assert_first_hit(make_query(name, **options), ranges[name])


def test_search_tolerates_depth_noise_and_lost_fingers(ranges):
    query = make_query("shape")
    (person,) = query.people
    joints = get_joint_indices(*get_hand_joints("right"))
    person.xyz[:, joints, 2] += 0.08 + 0.05 * np.sin(7 * query.times[:, None])
    mask_fingers(person, "right", slice(28, 38))
    assert_first_hit(query, ranges["shape"])


def test_search_tolerates_an_invisible_non_dominant_hand(ranges):
    person, _ = perform(["wave"])
    person.xyz[:, get_joint_indices("left_wrist")] = person.xyz[:, get_joint_indices("nose")]
    person.seen[:, get_joint_indices("left_wrist")] = False
    mask_fingers(person, "left")
    assert_first_hit(make_motion(person), ranges["wave"])


def test_search_tolerates_more_repetitions(ranges):
    query = make_query(signs={"wave": (WAVE * 3, False)})
    assert_first_hit(query, ranges["wave"])
    assert search_corpus(query, "corpus")[0].distance < 0.1


def test_search_selects_the_query_by_time(ranges):
    start, end = ranges["movement"]
    hit = search_corpus("corpus/long.npz", "corpus", start=start, end=end)[0]
    assert (hit.start, hit.end) == pytest.approx((start, end), abs=0.15)


def test_search_returns_each_token_once_in_order():
    person, _ = perform(["wave", "location", "shape", "location", "wave", "movement", "orientation", "wave"])
    kinesphere.save(make_motion(person), "a.npz")
    hits = search_corpus(make_query("location"), "a.npz", top=4)
    assert sorted(hit.start for hit in hits[:2]) == pytest.approx([2.1, 4.9], abs=0.3)
    assert hits[2].distance > 3 * hits[1].distance


def test_search_reports_person_and_true_time_after_gaps():
    first, _ = perform(["shape"])
    second, second_ranges = perform(["shape", "wave"])
    mask_joints(second, slice(5, 40))
    times = np.arange(len(second.xyz) + 30) / 30
    times[20:] += 100
    kinesphere.save(make_motion(first, replace(add_face(second), id=3, start=30), times=times), "a.npz")
    hit = search_corpus(make_query(), "a.npz")[0]
    assert hit.person == 3
    assert hit.start == pytest.approx(101 + second_ranges["wave"][0], abs=0.3)


def test_search_hit_does_not_span_two_files():
    person, _ = perform(["wave"])
    kinesphere.save(make_motion(person.slice_frames(0, 36)), "corpus/a.npz")
    kinesphere.save(make_motion(replace(person.slice_frames(36, 99), start=0)), "corpus/b.npz")
    assert max(hit.end for hit in search_corpus(make_query(), "corpus")) < 1.4


def test_search_reuses_cached_features(ranges, monkeypatch):
    expected_hits = search_corpus(make_query(), "corpus")
    monkeypatch.delattr(feature_cache, "read_npz")
    assert search_corpus(make_query(), "corpus") == expected_hits


def test_search_updates_the_cache_for_a_replaced_file(ranges):
    search_corpus(make_query(), "corpus")
    person, new_ranges = perform(list(reversed(SIGNS)))
    kinesphere.save(make_motion(person), "corpus/long.npz")
    assert_first_hit(make_query(), new_ranges["wave"])


def test_search_drops_a_deleted_file_from_the_cache(ranges):
    kinesphere.save(make_query(), "corpus/withdrawn.npz")
    search_corpus(make_query(), "corpus")
    Path("corpus/withdrawn.npz").unlink()
    search_corpus(make_query(), "corpus")
    (cache_path,) = Path("corpus/.kinesphere").iterdir()
    assert b"withdrawn" not in cache_path.read_bytes()


@pytest.mark.parametrize("name", [".kinesphere", ".kinesphere/search-features-1.cache"], ids=["unwritable", "corrupt"])
def test_search_works_without_a_usable_cache(ranges, name):
    Path("corpus", name).parent.mkdir(exist_ok=True)
    Path("corpus", name).write_text("text")
    assert_first_hit(make_query(), ranges["wave"])


def test_search_skips_an_invalid_file_with_a_warning(ranges, caplog):
    np.savez("corpus/labels.npz", x=1)
    with caplog.at_level(logging.WARNING):
        assert_first_hit(make_query(), ranges["wave"])
    assert "labels.npz" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"top": 0}, "top=0"),
        ({"start": 2, "end": 1}, "start=2"),
        ({"end": 0.3}, "no visible raised hand"),
        ({"person": 5}, "5"),
        ({"corpus": "absent"}, "absent does not exist"),
        ({"corpus": []}, "no valid result"),
        ({"query": make_motion(make_signer([0, 12], WAVE[:2], [LEFT_REST]))}, "limit is 10 s"),
    ],
)
def test_search_rejects_invalid_arguments(ranges, arguments, expected_message):
    with pytest.raises(KinesphereError, match=expected_message):
        search_corpus(**{"query": make_query(), "corpus": "corpus", **arguments})


def test_search_command_writes_hits_with_names_as_text():
    kinesphere.save(make_query(), "query.npz")
    kinesphere.save(make_query(speed=1.5), "=手話, 1.npz")
    kinesphere.save(make_query("shape"), "other.npz")
    assert main(["search", "query.npz", "other.npz", "=手話, 1.npz", "--top", "2", "-o", "hits.csv"]) == 0
    header, first, _ = csv.reader(Path("hits.csv").read_text("utf-8").splitlines())
    assert header == ["file", "person", "start", "end", "distance"]
    assert first[:2] == ["'=手話, 1.npz", "0"]


def test_search_command_does_not_write_hits_over_a_result(ranges):
    assert main(["search", "corpus/long.npz", "corpus", "-o", "corpus/long.npz"]) == 1
    assert kinesphere.load("corpus/long.npz").people
