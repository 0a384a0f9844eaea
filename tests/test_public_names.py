"""The names that the docs of version 0.1.0 show. Removing one breaks users' programs."""

import argparse
import dataclasses
import inspect
import pkgutil
import subprocess
import sys

import numpy as np
import pytest
from motions import make_two_person_motion
from small_clips import load_small_images, write_walk

import kinesphere
from kinesphere.cli.main import build_parser
from kinesphere.formats.files import EXPORTERS
from kinesphere.video.source import open_source

NAMES_BY_MODULE = {
    "": "track live load save edit to_joint_set Motion Person KinesphereError",
    ".motion.angles": "joint_angles",
    ".motion.world": "stand_up",
    ".motion.resampling": "at_fixed_rate",
    ".motion.skeleton": "JOINTS",
    ".video.source": "open_source",
    ".lenses.pinhole": "Pinhole.pixels_to_rays Pinhole.rays_to_pixels",
    ".lenses.fisheye": "Fisheye.from_fov",
    ".lenses.equirectangular": "Equirectangular",
    ".lenses.dual_fisheye": "DualFisheye",
    ".lenses.unified": "__name__",
    ".lenses.ocam": "__name__",
    ".lenses.storage": "lens_to_dict",
    ".datasets.folder": "read_clips read_truth write_truth create_dataset adding_clip clip_folder "
    "Clip.truth Clip.video Truth.select",
    ".datasets.rendering.staging": "worn_truth",
    ".training.recipe": "Recipe",
}
TRACK_KEYWORDS = "lens fov calibration turn worn height people person mirrored fps model hands start end"
REPRODUCE_OPTIONS = "-o --samples --batch --validations --scored"
OPTIONS_BY_COMMAND = {
    "track": "-o --output --lens --fov --calibration --turn --worn --no-worn --height --people --person --mirrored "
    "--fps --model --no-hands --start --end --in-place --no-window --jobs --cluster",
    "convert": "-o --video --height --people --person --in-place",
    "dataset render": "--worn --aligned --lens --fov --size --people --frames --fps --seed --validation --test "
    "--assets --amc-fps --clean --studio --quality --workers",
    "dataset import human36m": "--protocol",
    "dataset import panoramas": "--axes --validation --test",
    "dataset pair": "--person --test --body --offset --flip --swap-sides --lens --fov --turn --model --start --end",
    "train": "-o --steps --minutes --batch --learning-rate --validate-every --patience --seed --start-from --epochs "
    "--validation-batches --leave-out --scale --variance --location-variance",
    "evaluate": "--split --leave-out --every --device --maps --json",
    "reproduce miura-sako": f"{REPRODUCE_OPTIONS} --base-samples --tuning-samples --leave-out",
    "reproduce grinciunaite": REPRODUCE_OPTIONS,
    "models fetch": "--to",
}


def list_missing_attributes(value, names):
    return [name for name in names.split() if not hasattr(value, name)]


def get_parameter_names(function):
    return list(inspect.signature(function).parameters)


def get_command_parser(command):
    parser = build_parser()
    for name in command.split():
        (subparsers,) = (action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
        parser = subparsers.choices[name]
    return parser


@pytest.mark.parametrize(
    "name", [f"kinesphere{module}:{name}" for module, names in NAMES_BY_MODULE.items() for name in names.split()]
)
def test_documented_name_resolves(name):
    assert pkgutil.resolve_name(name) is not None


@pytest.mark.parametrize("name", kinesphere.__all__)
def test_exported_name_resolves(name):
    assert getattr(kinesphere, name).__name__ == name


def test_motion_submodules_resolve_after_plain_import():
    script = "import kinesphere; m = kinesphere.motion; m.angles.joint_angles, m.world.stand_up, m.resampling"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_unknown_name_raises_attribute_error():
    assert not hasattr(kinesphere, "unknown")


@pytest.mark.parametrize("function", [kinesphere.track, kinesphere.live])
def test_tracking_function_declares_every_option(function):
    defaults = {field.name: field.default for field in dataclasses.fields(kinesphere.TrackOptions)}
    parameters = inspect.signature(function).parameters
    assert set(TRACK_KEYWORDS.split()) <= set(defaults)
    assert {name: parameters[name].default for name in defaults} == defaults


def test_track_options_are_stored_under_released_keys():
    stored_keys = set(kinesphere.TrackOptions().to_json())
    assert set(TRACK_KEYWORDS.split()) <= stored_keys
    assert len(stored_keys) == len(dataclasses.fields(kinesphere.TrackOptions))


def test_save_keeps_parameters():
    assert get_parameter_names(kinesphere.save)[:4] == ["motion", "path", "source", "in_place"]


def test_edit_keeps_parameters():
    assert get_parameter_names(kinesphere.edit)[:4] == ["motion", "people", "person", "height"]


def test_motion_keeps_attributes():
    names = "people joints frames times lens lens_reason cuts scale complete damage source fingerprint options models"
    assert list_missing_attributes(make_two_person_motion(), names) == []


def test_person_keeps_attributes():
    names = "id start span present xyz uv confidence seen rotations offsets bone_lengths wearer height up floor"
    assert list_missing_attributes(make_two_person_motion().people[0], f"{names} camera_moves") == []


def test_documented_motion_expressions_evaluate():
    motion = make_two_person_motion()
    person = motion.people[0]
    resampled = kinesphere.motion.resampling.at_fixed_rate(motion.times).within(person.span).blend(person.xyz)
    np.testing.assert_allclose(resampled, person.xyz, atol=1e-4)
    assert kinesphere.motion.world.stand_up(motion)[0].xyz.shape == person.xyz.shape


@pytest.mark.parametrize(("name", "joint_count"), [("h36m17", 17), ("coco17", 17), ("miura12", 12)])
def test_joint_set_keeps_size(name, joint_count):
    assert kinesphere.to_joint_set(make_two_person_motion().people[0].xyz, name).shape[1] == joint_count


def test_source_keeps_attributes(tmp_path):
    source = open_source(write_walk(tmp_path / "a.mp4"))
    (frame,) = source.frames(start=0.02, end=0.05)
    assert (frame.index, source.damage) == (1, "")
    assert frame.time == pytest.approx(1 / 30, abs=1e-3)
    assert list_missing_attributes(frame.picture, "rgb sample resized thumbnail") == []


def test_live_keeps_attributes():
    live = kinesphere.live(load_small_images()[:2], hands=False)
    assert [list_missing_attributes(frame, "people time index picture motion") for frame in live] == [[], []]
    assert len(live.finish().frames) == 2


@pytest.mark.parametrize(("command", "options"), OPTIONS_BY_COMMAND.items(), ids=OPTIONS_BY_COMMAND)
def test_command_keeps_options(command, options):
    assert set(options.split()) - set(get_command_parser(command)._option_string_actions) == set()


@pytest.mark.parametrize("lens", ["pinhole", "fisheye", "equirectangular", "dual-fisheye"])
def test_track_command_accepts_lens(lens):
    assert build_parser().parse_args(["track", "a.mp4", "--lens", lens]).lens == lens


def test_exporters_keep_extensions():
    extensions = ".npz .csv .angles.csv .bvh .cm.bvh .glb .trc .static.trc .c3d .pose .html .mp4 .jpg .png"
    assert set(extensions.split()) - set(EXPORTERS) == set()
