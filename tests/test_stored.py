"""Files that each format version wrote. They stay as they are, and must open in every later release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kinesphere
from kinesphere.datasets.folder import read_clips
from kinesphere.formats.files import EXPORTERS, is_own_output
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.models.spec import SHIPPED_DIRECTORY, read_model
from kinesphere.motion.motion import Guess
from kinesphere.motion.skeleton import JOINTS, PARENTS

STORED = Path(__file__).parent / "stored"


def make_ramp(offset, *shape):
    """Return the consecutive values that the all-fields results hold."""
    return (offset + np.arange(np.prod(shape))).reshape(shape).astype(np.float32)


@pytest.fixture(params=[1, 2], ids=["version_1", "version_2"])
def stored_motion(request):
    return kinesphere.load(STORED / f"result-{request.param}-all-fields.npz")


def test_load_reads_every_clip_field(stored_motion):
    assert stored_motion.frames.tolist() == [7, 8, 10]
    assert stored_motion.times.tolist() == [0.5, 0.75, 1.25]
    assert stored_motion.joints == JOINTS
    assert stored_motion.skeleton.parents == PARENTS
    assert stored_motion.lens == Equirectangular((640, 320))
    assert stored_motion.lens_reason == "spherical metadata"
    assert stored_motion.scale == "height"
    assert stored_motion.cuts == (10,)
    assert stored_motion.complete is False
    assert stored_motion.damage == "truncated at 1.3 s"
    assert stored_motion.source == "手話.mp4"
    assert stored_motion.fingerprint == "0123abcd"
    assert stored_motion.options == {"height": 1.55, "mirrored": True, "fps": 4.0}
    assert stored_motion.models == {"time": "feed"}
    assert stored_motion.mirrored is True
    assert stored_motion.fps_override == 4.0


def test_load_reads_every_person_field(stored_motion):
    people = stored_motion.people
    assert [person.id for person in people] == [0, 3]
    assert [person.start for person in people] == [0, 2]
    assert [person.wearer for person in people] == [True, False]
    assert [person.height for person in people] == [1.55, 1.7]
    assert [person.scale_source for person in people] == ["height", "assumed"]
    assert [person.up for person in people] == [(0.6, -0.8, 0), (0, -0.6, 0.8)]
    assert [person.floor for person in people] == [None, -1.25]
    assert [person.camera_moves for person in people] == [True, False]


def test_load_reads_every_person_array(stored_motion):
    for person in stored_motion.people:
        offset = 10000 * person.id
        assert_array_equal(person.xyz, make_ramp(offset + 1, 1, 68, 3), strict=True)
        assert_array_equal(person.uv, make_ramp(offset + 2, 1, 68, 2), strict=True)
        assert_array_equal(person.confidence, make_ramp(offset + 3, 1, 68), strict=True)
        assert_array_equal(person.seen, make_ramp(person.id, 1, 68) % 2 == 0, strict=True)
        assert_array_equal(person.rotations, make_ramp(offset + 4, 1, 68, 4), strict=True)
        assert_array_equal(person.offsets, make_ramp(offset + 5, 68, 3), strict=True)


def test_load_gives_version_1_empty_values_for_later_fields():
    motion = kinesphere.load(STORED / "result-1-all-fields.npz")
    assert motion.guesses == ()
    assert_array_equal(motion.people[0].keypoints, np.full((1, 68, 2), np.nan, np.float32), strict=True)
    assert_array_equal(motion.people[0].contacts, np.zeros((1, 68), bool), strict=True)
    assert motion.people[0].face is None


def test_load_reads_the_fields_of_version_2():
    motion = kinesphere.load(STORED / "result-2-all-fields.npz")
    assert motion.guesses == (Guess("fov", 65.0, "No fov was given."),)
    assert_array_equal(motion.people[0].keypoints, make_ramp(6, 1, 68, 2), strict=True)
    assert_array_equal(motion.people[0].contacts, make_ramp(0, 1, 68) % 3 == 0, strict=True)
    assert_array_equal(motion.people[0].face, make_ramp(7, 1, 468, 3), strict=True)
    assert motion.people[1].face is None


def test_save_keeps_every_stored_key_and_value(tmp_path):
    stored_path = STORED / "result-2-all-fields.npz"
    kinesphere.save(kinesphere.load(stored_path), tmp_path / "copy.npz")
    with np.load(stored_path) as expected, np.load(tmp_path / "copy.npz") as actual:
        assert json.loads(str(expected["header"])).items() <= json.loads(str(actual["header"])).items()
        for key in expected.keys() - {"header"}:
            assert_array_equal(actual[key], expected[key], strict=True)


def test_load_reads_a_tracked_result_of_version_1():
    motion = kinesphere.load(STORED / "result-1.npz")
    (person,) = motion.people
    assert motion.frames.tolist() == [30, 31, 32]
    assert motion.lens.size == (1280, 720)
    assert (motion.source, motion.scale, person.height) == ("walk.mp4", "height", 1.65)
    assert person.xyz[1, motion.joints.index("pelvis")] == pytest.approx([0.48542, -0.04665, 4.39422], abs=1e-5)


@pytest.mark.parametrize("extension", EXPORTERS)
def test_save_exports_version_1_to_every_format(tmp_path, extension):
    motion = kinesphere.load(STORED / "result-1.npz")
    source = None
    if EXPORTERS[extension].requires_source:
        source = Path(__file__).parents[1] / "examples" / "walk.mp4"
    path, *_ = kinesphere.save(motion, tmp_path / f"result{extension}", source)
    assert is_own_output(path)


def test_read_clips_reads_a_dataset_of_version_1():
    (clip,) = read_clips(STORED / "dataset-1")
    assert (clip.person, clip.split, clip.worn, clip.lens) == (
        "rendered-0-0",
        "train",
        True,
        Equirectangular((128, 64)),
    )
    assert clip.truth().select(["neck"]).xyz[1, 0] == pytest.approx([0.12818, -0.14383, -0.18567], abs=1e-5)


def test_read_model_reads_a_spec_of_version_1(tmp_path):
    shutil.copyfile(STORED / "model-1.json", tmp_path / "model.json")
    shutil.copyfile(SHIPPED_DIRECTORY / "wearer" / "model.onnx", tmp_path / "model.onnx")
    info = read_model(tmp_path).info
    assert (info.role, info.input_size, info.output_frame, len(info.joints)) == ("wearer", (256, 128), "camera", 17)
