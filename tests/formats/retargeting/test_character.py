"""Loading characters, and the `character` option of the commands."""

import numpy as np
import pytest
from characters import Playback, write_character
from motions import make_motion, make_person, make_rotations

import kinesphere
from kinesphere.cli.main import main
from kinesphere.errors import KinesphereError
from kinesphere.formats.files import is_own_output, save
from kinesphere.formats.retargeting.character import load_character


@pytest.fixture
def motion():
    return make_motion(make_person(make_rotations(3)))


@pytest.fixture
def character_path(tmp_path):
    write_character(tmp_path / "character.glb")
    return tmp_path / "character.glb"


def rename_bones(content, nodes):
    content["nodes"][nodes["left_elbow"]]["name"] = "Bone.007"
    content["nodes"][nodes["right_ankle"]]["name"] = "Bone.008"


def remove_skin(content, nodes):
    del content["nodes"][-1]["skin"]


def add_external_image(content, nodes):
    content["images"] = [{"uri": "skin.png"}]


def add_cycle(content, nodes):
    content["nodes"][nodes["head"]]["children"] = [nodes["pelvis"]]


def add_invalid_child(content, nodes):
    content["nodes"][nodes["head"]]["children"] = [999]


def collapse_forearm(content, nodes):
    content["nodes"][nodes["left_wrist"]]["matrix"][12:15] = [0, 0, 0]


def duplicate_thigh(content, nodes):
    content["nodes"][nodes["left_toe"] + 1]["name"] = "other:LeftUpLeg"


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        (rename_bones, "missing: LeftForeArm, RightFoot\\."),
        (remove_skin, "no skinned mesh"),
        (add_external_image, "external file skin.png"),
        (add_cycle, "not a tree"),
        (add_invalid_child, "not valid glTF"),
        (collapse_forearm, "LeftForeArm has no length"),
        (duplicate_thigh, "several armatures"),
    ],
)
def test_load_character_rejects_unusable_rig(tmp_path, edit, expected_message):
    write_character(tmp_path / "a.glb", edit=edit)
    with pytest.raises(KinesphereError, match=expected_message):
        load_character(tmp_path / "a.glb")


@pytest.mark.parametrize(
    ("corrupt", "expected_message"),
    [
        (lambda data: b"", "not a binary glTF"),
        (lambda data: b"Kaydara FBX Binary  \0" + data, "not a binary glTF"),
        (lambda data: data[:-100], "truncated"),
        (lambda data: data[:4] + b"\1" + data[5:], "version 1"),
        (lambda data: data.replace(b'"nodes"', b'"nodes!', 1), "not valid glTF"),
    ],
)
def test_load_character_rejects_corrupt_file(character_path, corrupt, expected_message):
    character_path.write_bytes(corrupt(character_path.read_bytes()))
    with pytest.raises(KinesphereError, match=expected_message):
        load_character(character_path)


def test_load_character_ignores_index_suffixes(tmp_path):
    def add_suffixes(content, nodes):
        for node in nodes.values():
            content["nodes"][node]["name"] += f"_0{node}"

    nodes = write_character(tmp_path / "a.glb", "unreal", edit=add_suffixes)
    assert load_character(tmp_path / "a.glb").mapping.nodes["left_index_2"] == nodes["left_index_2"]


def test_save_replaces_existing_animations(tmp_path, motion):
    save(motion, tmp_path / "mannequin.glb")
    save(motion, tmp_path / "a.glb", character=tmp_path / "mannequin.glb")
    assert len(Playback(tmp_path / "a.glb", motion.times).content["animations"]) == 1


def test_save_keeps_copyright(tmp_path, motion, character_path):
    save(motion, tmp_path / "a.glb", character=character_path)
    assert Playback(tmp_path / "a.glb", motion.times).content["asset"]["copyright"] == "The author"
    assert is_own_output(tmp_path / "a.glb")


def test_save_does_not_overwrite_character(motion, character_path):
    with pytest.raises(KinesphereError, match="overwrite the input"):
        save(motion, character_path, character=character_path)


def test_save_rejects_character_for_other_format(tmp_path, motion, character_path):
    with pytest.raises(KinesphereError, match="requires a \\.glb"):
        save(motion, tmp_path / "a.bvh", character=character_path)


def test_convert_applies_character_to_glb_output(tmp_path, motion, character_path):
    save(motion, tmp_path / "a.npz")
    outputs = ["-o", str(tmp_path / "a.glb"), "-o", str(tmp_path / "a.bvh")]
    assert main(["convert", str(tmp_path / "a.npz"), *outputs, "--character", str(character_path)]) == 0
    playback = Playback(tmp_path / "a.glb", motion.times)
    assert playback.content["nodes"][1]["name"] == "mixamorig:Hips"
    np.testing.assert_allclose(playback.matrices[1][:, 1, 3], 0.87, atol=0.005)


@pytest.mark.parametrize("run", [kinesphere.track_file, kinesphere.track_batch, kinesphere.record])
@pytest.mark.parametrize(
    ("output", "expected_message"), [("a.glb", "Cannot read the character"), ("a.npz", "requires")]
)
def test_character_is_checked_before_the_input_is_opened(tmp_path, run, output, expected_message):
    (tmp_path / "corrupt.mp4").write_text("not a video")
    with pytest.raises(KinesphereError, match=expected_message):
        run(tmp_path / "corrupt.mp4", tmp_path / output, character=tmp_path / "missing.vrm")
