"""NPZ, the lossless native format: plain arrays, and a JSON header for everything else.

Every stored key is a literal here, so renaming an attribute cannot change the format. docs/formats.md is the schema.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.fileio.limits import MAX_ARRAY_BYTES, check_byte_count
from kinesphere.formats.exporter import ExportContext
from kinesphere.lenses.storage import lens_from_dict, lens_to_dict
from kinesphere.motion.camera_path import CameraPath
from kinesphere.motion.face import FACE_LANDMARK_COUNT
from kinesphere.motion.motion import JOINT_ARRAYS, Guess, Motion, Person
from kinesphere.motion.skeleton import ADULT_HEIGHT, DEFAULT_SKELETON, Skeleton

FORMAT_VERSION = 2
NPZ_SIGNATURE = rb"kinesphere_format\.npy"
_VERSION_KEY = "kinesphere_format"


def write_npz(context: ExportContext, path: Path) -> None:
    """Write the result in the current format version."""
    motion = context.motion
    try:
        _validate_shapes(motion)
    except ValueError as error:
        raise KinesphereError(f"Cannot save an inconsistent result: {error}.") from error
    cameras = list(dict.fromkeys(person.camera for person in motion.people if person.camera))
    header = {
        "people": [_person_to_header(person, cameras) for person in motion.people],
        "lens": lens_to_dict(motion.lens),
        "lens_reason": motion.lens_reason,
        "scale": motion.scale,
        "cuts": motion.cuts,
        "complete": motion.complete,
        "damage": motion.damage,
        "source": motion.source,
        "fingerprint": motion.fingerprint,
        "options": motion.options,
        "models": motion.models,
        "guesses": [
            {"subject": guess.subject, "value": guess.value, "reason": guess.reason} for guess in motion.guesses
        ],
        "mirrored": motion.mirrored,
        "fps_override": motion.fps_override,
    }
    if cameras:
        header["cameras"] = [{"start": camera.start} for camera in cameras]
    arrays = {
        _VERSION_KEY: np.array(FORMAT_VERSION),
        "header": np.array(json.dumps(header, default=lambda scalar: scalar.item())),
        "frames": motion.frames,
        "times": motion.times,
        "joints": np.array(motion.joints),
        "parents": np.array(motion.skeleton.parents),
        "rest_offsets": motion.skeleton.rest_offsets,
    }
    for person in motion.people:
        arrays |= _person_to_arrays(person)
    for index, camera in enumerate(cameras):
        arrays |= _camera_to_arrays(camera, f"camera_{index}_")
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_npz(path: Path, *, joints_only: bool = False) -> Motion:
    """Read a result of any format version up to `FORMAT_VERSION`.

    With `joints_only`, `xyz` and `seen` are the only per-frame arrays that are read, and the others are missing.
    """
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            check_byte_count(path, sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()), MAX_ARRAY_BYTES)
            if _VERSION_KEY not in arrays:
                raise KinesphereError(f"{path} was not written by kinesphere: give an NPZ from `kinesphere track`.")
            version = int(arrays[_VERSION_KEY])
            if version > FORMAT_VERSION:
                raise KinesphereError(
                    f"{path} has format version {version}, newer than {FORMAT_VERSION}: upgrade kinesphere."
                )
            return _read_motion(arrays, version, joints_only)
    except OSError as error:
        raise KinesphereError(f"Cannot read {path} ({error.strerror or error}): check the path.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
        raise KinesphereError(f"{path} is corrupt or is not an NPZ file: copy it again, or track again.") from error


def _person_to_header(person: Person, cameras: list[CameraPath]) -> dict[str, Any]:
    entry = {
        "id": person.id,
        "start": person.start,
        "wearer": person.wearer,
        "height": person.height,
        "scale_source": person.scale_source,
        "up": person.up,
        "floor": person.floor,
        "camera_moves": person.camera_moves,
    }
    return entry | {"camera": cameras.index(person.camera)} if person.camera else entry


def _person_to_arrays(person: Person) -> dict[str, np.ndarray]:
    arrays = {
        "xyz": person.xyz,
        "uv": person.uv,
        "confidence": person.confidence,
        "seen": person.seen,
        "rotations": person.rotations,
        "keypoints": person.keypoints,
        "contacts": person.contacts,
        "face": person.face,
        "offsets": person.offsets,
        "bone_lengths": person.bone_lengths,
    }
    return {f"person_{person.id}_{key}": values for key, values in arrays.items() if values is not None}


def _camera_to_arrays(camera: CameraPath, prefix: str) -> dict[str, np.ndarray]:
    return {
        prefix + "rotations": camera.rotations,
        prefix + "positions": camera.positions,
        prefix + "zoom": camera.zoom,
        prefix + "is_translating": camera.is_translating,
        prefix + "is_floor_tracked": camera.is_floor_tracked,
        prefix + "is_travel_known": camera.is_travel_known,
    }


def _read_camera(entry: dict[str, Any], arrays: Mapping[str, np.ndarray], prefix: str) -> CameraPath:
    return CameraPath(
        start=entry["start"],
        rotations=arrays[prefix + "rotations"],
        positions=arrays[prefix + "positions"],
        zoom=arrays[prefix + "zoom"],
        is_translating=arrays[prefix + "is_translating"],
        is_floor_tracked=arrays[prefix + "is_floor_tracked"],
        is_travel_known=arrays[prefix + "is_travel_known"],
    )


def _read_motion(arrays: Mapping[str, np.ndarray], version: int, joints_only: bool) -> Motion:
    header = json.loads(str(arrays["header"]))
    joints = tuple(arrays["joints"].tolist())
    if version == 1:
        _migrate_version_1_header(header)
        skeleton = DEFAULT_SKELETON.create_subset(joints)
    else:
        skeleton = Skeleton(joints, tuple(arrays["parents"].tolist()), arrays["rest_offsets"])
    cameras = [_read_camera(entry, arrays, f"camera_{index}_") for index, entry in enumerate(header.get("cameras", ()))]
    motion = Motion(
        people=tuple(_read_person(entry, arrays, skeleton, cameras, joints_only) for entry in header["people"]),
        frames=arrays["frames"],
        times=arrays["times"],
        lens=lens_from_dict(header["lens"]),
        lens_reason=header["lens_reason"],
        cuts=tuple(header["cuts"]),
        complete=header["complete"],
        damage=header["damage"],
        source=header["source"],
        fingerprint=header["fingerprint"],
        options=header["options"],
        models=header["models"],
        guesses=tuple(Guess(entry["subject"], entry["value"], entry["reason"]) for entry in header["guesses"]),
        mirrored=header["mirrored"],
        fps_override=header["fps_override"],
    )
    _validate_shapes(motion)
    return motion


def _migrate_version_1_header(header: dict[str, Any]) -> None:
    """Add the keys of version 2, in place. Version 1 has one `scale` for all people, and the rest in `options`."""
    options = header["options"]
    header["guesses"] = []
    header["mirrored"] = bool(options.get("mirrored"))
    header["fps_override"] = options.get("fps")
    for index, entry in enumerate(header["people"]):
        is_scaled = entry["height"] != ADULT_HEIGHT or (index == 0 and options.get("height") == ADULT_HEIGHT)
        entry["scale_source"] = "height" if header["scale"] == "height" and is_scaled else "assumed"


def _read_person(
    entry: dict[str, Any],
    arrays: Mapping[str, np.ndarray],
    skeleton: Skeleton,
    cameras: list[CameraPath],
    joints_only: bool,
) -> Person:
    prefix = f"person_{entry['id']}_"
    if joints_only:
        seen = arrays[prefix + "seen"]
        selected = {prefix + key: arrays[prefix + key] for key in ("xyz", "offsets")} | {prefix + "seen": seen}
        arrays = selected | {
            prefix + key: np.broadcast_to(np.float32(np.nan), (*seen.shape, *JOINT_ARRAYS[key]))
            for key in ("uv", "confidence", "rotations", "keypoints")
        }
    return Person(
        id=entry["id"],
        start=entry["start"],
        xyz=arrays[prefix + "xyz"],
        uv=arrays[prefix + "uv"],
        confidence=arrays[prefix + "confidence"],
        seen=arrays[prefix + "seen"],
        rotations=arrays[prefix + "rotations"],
        offsets=arrays[prefix + "offsets"],
        wearer=entry["wearer"],
        height=entry["height"],
        up=tuple(entry["up"]),
        floor=entry["floor"],
        camera_moves=entry["camera_moves"],
        keypoints=arrays.get(prefix + "keypoints", np.empty(0)),
        contacts=arrays.get(prefix + "contacts", np.empty(0)),
        face=arrays.get(prefix + "face"),
        scale_source=entry["scale_source"],
        skeleton=skeleton,
        camera=cameras[entry["camera"]] if "camera" in entry else None,
    )


def _validate_shapes(motion: Motion) -> None:
    if motion.frames.ndim != 1 or motion.frames.shape != motion.times.shape:
        raise ValueError(f"frames has shape {motion.frames.shape}, and times has shape {motion.times.shape}")
    if len({person.id for person in motion.people}) != len(motion.people):
        raise ValueError("two people have the same id")
    for person in motion.people:
        frame_count = len(person.xyz)
        expected_shapes = {name: (frame_count, len(motion.joints), *shape) for name, shape in JOINT_ARRAYS.items()}
        expected_shapes["face"] = (frame_count, FACE_LANDMARK_COUNT, 3)
        expected_shapes["offsets"] = (len(motion.joints), 3)
        for name, values in (person.get_frame_arrays() | {"offsets": person.offsets}).items():
            if values.shape != expected_shapes[name]:
                raise ValueError(f"{name} of person {person.id} has shape {values.shape}, not {expected_shapes[name]}")
        if not 0 <= person.start <= person.span.stop <= len(motion.frames):
            raise ValueError(f"the span of person {person.id} exceeds the {len(motion.frames)} frames")
        if person.camera:
            _validate_camera(person.camera, person, len(motion.frames))


def _validate_camera(camera: CameraPath, person: Person, frame_count: int) -> None:
    length = len(camera.zoom)
    shapes = [values.shape for values in _camera_to_arrays(camera, "").values()]
    if shapes != [(length, 4), (length, 3), *[(length,)] * 4]:
        raise ValueError(f"the arrays of person {person.id}'s camera have the shapes {shapes}")
    if not 0 <= camera.start <= person.start <= person.span.stop <= camera.span.stop <= frame_count:
        raise ValueError(f"the camera path of person {person.id} does not cover their span within the frames")
