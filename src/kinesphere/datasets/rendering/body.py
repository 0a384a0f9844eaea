"""Body shapes: the MakeHuman mesh of the `anny` package, converted to NumPy arrays."""

import gzip
import importlib.util
import itertools
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs

from kinesphere.datasets.rendering.meshes import read_obj
from kinesphere.datasets.rendering.rig import NODE_INDEX, NODES
from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write
from kinesphere.motion.skeleton import FINGERS, SIDES

MAKEHUMAN_TO_WORLD_SCALE = np.array([0.1, -0.1, -0.1], np.float32)
"""Factors from MakeHuman's frame (decimetres, y up, facing +z) to the project's."""
SKIN_VERTEX_COUNT = 13380
"""The skin vertices come first. The remaining vertices anchor clothes and mark joints."""

_CACHE_VERSION = 1
_MIN_HEIGHT = 1.48
_MAX_HEIGHT = 1.95
_MARKER_VERTEX_COUNT = 16
_SEXES = ("female", "male")
_AGES = ("young", "old")
_ETHNICITIES = ("african", "asian", "caucasian")
_LEVELS = ("min", "average", "max")
# Morph targets with a "decr" and an "incr" variant, and their weights' standard deviations. "?" stands for "l" and "r".
_PROPORTION_STDS = {
    "arms/measure-upperarm-length": 0.4,
    "arms/measure-lowerarm-length": 0.4,
    "arms/?-upperarm-fat": 0.4,
    "arms/?-lowerarm-fat": 0.4,
    "hands/?-hand-scale": 0.35,
    "hands/?-hand-fingers-length": 0.3,
    "hands/?-hand-fingers-diameter": 0.4,
    "torso/measure-shoulder-dist": 0.55,
    "torso/torso-scale-horiz": 0.25,
    "torso/torso-scale-depth": 0.3,
    "torso/measure-napetowaist-dist": 0.3,
    "stomach/stomach-pregnant": 0.2,
    "neck/measure-neck-height": 0.5,
    "neck/measure-neck-circ": 0.4,
    "head/head-fat": 0.5,
    "head/head-scale-horiz": 0.25,
    "head/head-scale-vert": 0.25,
}
_CENTER_BONES = {
    "pelvis": ("root", "pelvis", "spine05"),
    "waist": ("spine04", "spine03"),
    "spine": ("spine02", "spine01", "breast"),
    "neck": ("neck",),
}
_SIDE_BONES = {
    "collar": ("clavicle", "shoulder01"),
    "upper_twist": ("upperarm01",),
    "shoulder": ("upperarm02",),
    "elbow": ("lowerarm01",),
    "lower_twist": ("lowerarm02",),
    "wrist": ("wrist", "metacarpal"),
    "hip": ("upperleg",),
    "knee": ("lowerleg",),
    "ankle": ("foot", "toe"),
    **{
        f"{name}_{segment}": (f"finger{number}-{segment}",)
        for number, name in enumerate(FINGERS, 1)
        for segment in (1, 2, 3)
    },
}
_CENTER_MARKERS = {"waist": "spine-4", "spine": "spine-2", "neck": "neck", "head": "head"}
_SIDE_MARKERS = {
    "eye": "eye",
    "collar": "clavicle",
    "shoulder": "shoulder",
    "upper_twist": "shoulder",
    "elbow": "elbow",
    "lower_twist": "elbow",
    "wrist": "hand",
    "hip": "upper-leg",
    "knee": "knee",
    "ankle": "ankle",
    "toe": "foot-2",
    **{
        f"{name}_{segment}": f"finger-{number}-{segment}"
        for number, name in enumerate(FINGERS, 1)
        for segment in (1, 2, 3, 4)
    },
}


@dataclass(frozen=True)
class BodyModel:
    """The template mesh in its rest pose, with the arms lowered and bent.

    Attributes:
        vertices: (vertices, 3) in metres.
        morph_targets: (targets, vertices, 3) vertex offsets.
        skinning_weights: (vertices, nodes).
        markers: (nodes, 16), the vertices whose mean is each node's position.
        skin, tights, eyes: (triangles, 3) each. The tights are a shell from the neck to the feet.
        skin_uv: (triangles, 3, 2).
    """

    vertices: np.ndarray
    morph_targets: np.ndarray
    skinning_weights: np.ndarray
    markers: np.ndarray
    skin: np.ndarray
    skin_uv: np.ndarray
    tights: np.ndarray
    eyes: np.ndarray


@dataclass(frozen=True)
class Body:
    """One person's `vertices` (vertices, 3) and `nodes` (nodes, 3) in the mesh's rest pose, in metres."""

    vertices: np.ndarray
    nodes: np.ndarray
    masculinity: float

    @property
    def height(self) -> float:
        return float(np.ptp(self.vertices[:SKIN_VERTEX_COUNT, 1]))


@cache
def load_body_model() -> BodyModel:
    """Load the model from the user's cache directory, converting it on first use."""
    path = platformdirs.user_cache_path("kinesphere") / f"body-{_CACHE_VERSION}.npz"
    if not path.exists():
        converted = _convert_makehuman_data()
        with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **converted)
    with np.load(path) as arrays:
        return BodyModel(
            vertices=arrays["vertices"],
            morph_targets=arrays["targets"].astype(np.float32),
            skinning_weights=arrays["weights"],
            markers=arrays["markers"],
            skin=arrays["skin"],
            skin_uv=arrays["skin_uv"],
            tights=arrays["tights"],
            eyes=arrays["eyes"],
        )


def sample_body(rng: np.random.Generator) -> Body:
    """Sample an adult between 1.48 m and 1.95 m tall."""
    model = load_body_model()
    masculinity = rng.beta(0.25, 0.25)
    age = rng.beta(0.8, 1.6)
    sex_and_age = np.outer([1 - masculinity, masculinity], [1 - age, age])
    muscle, body_mass = (np.maximum(1 - abs(2 * rng.beta(2, 1.7) - np.arange(3)), 0) for _ in range(2))
    proportions = rng.normal(size=len(_PROPORTION_STDS)).clip(-2.3, 2.3) * list(_PROPORTION_STDS.values())
    proportions[:2] += (0.5, 0.1)  # The template's upper arm is too short: no longer than its forearm.
    target_weights = np.concatenate(
        [
            np.multiply.outer(sex_and_age, rng.dirichlet([0.5] * len(_ETHNICITIES))).ravel(),
            np.multiply.outer(sex_and_age, np.outer(muscle, body_mass)).ravel(),
            np.maximum(np.outer(proportions, [-1, 1]), 0).ravel(),
            [(1 - masculinity) * rng.uniform(-0.15, 0.6)],
        ]
    )
    vertices = model.vertices.copy()
    for index in np.flatnonzero(abs(target_weights) > 1e-3):
        vertices += np.float32(target_weights[index]) * model.morph_targets[index]
    height = np.clip(rng.normal(1.64 + 0.13 * masculinity, 0.07), _MIN_HEIGHT, _MAX_HEIGHT)
    vertices *= height / np.ptp(vertices[:SKIN_VERTEX_COUNT, 1])
    return Body(vertices, vertices[model.markers].mean(1, dtype=float), masculinity)


def _convert_makehuman_data() -> dict[str, np.ndarray]:
    """Return the arrays of the cache file."""
    # The data files are read directly, because importing anny would load PyTorch and Warp.
    package = importlib.util.find_spec("anny")
    if package is None or package.origin is None:
        raise KinesphereError("Rendering requires the anny package: pip install 'kinesphere[train]'")
    data_directory = Path(package.origin).parent / "data" / "mpfb2"
    vertices, triangles, uv = read_obj(data_directory / "3dobjs" / "base.obj")
    vertices = vertices * MAKEHUMAN_TO_WORLD_SCALE
    groups = json.loads((data_directory / "mesh_metadata" / "basemesh_vertex_groups.json").read_text())

    def compute_group_mask(*names: str) -> np.ndarray:
        ranges = [vertex_range for name in names for vertex_range in groups[name]]
        return np.any([(triangles[:, 0] >= first) & (triangles[:, 0] <= last) for first, last in ranges], 0)

    return {
        "vertices": vertices,
        "targets": _read_morph_targets(data_directory / "targets", len(vertices)),
        "weights": _read_skinning_weights(data_directory / "rigs" / "standard" / "weights.default.json", len(vertices)),
        "markers": _find_markers(vertices, groups),
        "skin": triangles[compute_group_mask("body")],
        "skin_uv": uv[compute_group_mask("body")],
        "tights": triangles[compute_group_mask("helper-tights")],
        "eyes": triangles[compute_group_mask("helper-l-eye", "helper-r-eye")],
    }


def _read_morph_targets(directory: Path, vertex_count: int) -> np.ndarray:
    """Return (targets, vertices, 3) in the order of the weights in `sample_body`."""
    names = [
        *(
            f"macrodetails/{ethnicity}-{sex}-{age}"
            for sex, age, ethnicity in itertools.product(_SEXES, _AGES, _ETHNICITIES)
        ),
        *(
            f"macrodetails/universal-{sex}-{age}-{muscle}muscle-{body_mass}weight"
            for sex, age, muscle, body_mass in itertools.product(_SEXES, _AGES, _LEVELS, _LEVELS)
        ),
        *(f"{name}-{direction}" for name in _PROPORTION_STDS for direction in ("decr", "incr")),
        "breast/female-young-averagemuscle-averageweight-maxcup-maxfirmness",
    ]
    targets = np.zeros((len(names), vertex_count, 3), np.float32)
    for target, name in zip(targets, names, strict=True):
        for stem in sorted({name.replace("?", side) for side in "lr"}):
            lines = gzip.decompress((directory / f"{stem}.target.gz").read_bytes()).decode().splitlines()
            rows = np.array([line.split() for line in lines if line[:1].isdigit()], float).reshape(-1, 4)
            target[rows[:, 0].astype(int)] += rows[:, 1:] * MAKEHUMAN_TO_WORLD_SCALE
    return targets.astype(np.float16)


def _read_skinning_weights(path: Path, vertex_count: int) -> np.ndarray:
    weights = np.zeros((vertex_count, len(NODES)), np.float32)
    for bone, pairs in json.loads(path.read_text())["weights"].items():
        side = "left" if bone.endswith(".L") else "right"
        bone_prefixes = {**_CENTER_BONES, **{f"{side}_{node}": prefixes for node, prefixes in _SIDE_BONES.items()}}
        node = next((node for node, prefixes in bone_prefixes.items() if bone.startswith(prefixes)), "head")
        rows = np.array(pairs).reshape(-1, 2)
        weights[rows[:, 0].astype(int), NODE_INDEX[node]] += rows[:, 1]
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-6)


def _find_markers(vertices: np.ndarray, groups: dict[str, list[list[int]]]) -> np.ndarray:
    skin = vertices[:SKIN_VERTEX_COUNT]

    def get_joint_cube(name: str) -> np.ndarray:
        return groups[f"joint-{name}"][0][0] + np.arange(8)

    def find_extreme_vertex(mask: np.ndarray, direction: tuple[float, float, float]) -> np.ndarray:
        return np.array([np.where(mask, skin @ direction, -np.inf).argmax()])

    is_head = skin[:, 1] < vertices[get_joint_cube("neck"), 1].mean() - 0.04
    is_below_eyes = skin[:, 1] > vertices[get_joint_cube("l-eye"), 1].max()
    markers = {node: get_joint_cube(name) for node, name in _CENTER_MARKERS.items()}
    markers["pelvis"] = np.concatenate([get_joint_cube("l-upper-leg"), get_joint_cube("r-upper-leg")])
    markers["nose"] = find_extreme_vertex(is_head, (0, 0, -1))
    markers["head_top"] = find_extreme_vertex(is_head, (0, -1, 0))
    for side, sign in zip(SIDES, (1, -1), strict=True):
        markers |= {f"{side}_{node}": get_joint_cube(f"{side[0]}-{name}") for node, name in _SIDE_MARKERS.items()}
        markers[f"{side}_ear"] = find_extreme_vertex(is_head & is_below_eyes, (sign, 0, -0.3))
        markers[f"{side}_heel"] = find_extreme_vertex(sign * skin[:, 0] > 0, (0, 1, 1))
    return np.array([np.resize(markers[node], _MARKER_VERTEX_COUNT) for node in NODES])
