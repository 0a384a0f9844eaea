"""Model directories: a graph (`model.onnx` or `model.tflite`) and its description, `model.json`."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write
from kinesphere.fileio.hashing import compute_sha256
from kinesphere.models.download import PRETRAINED_MODELS, get_models_directory
from kinesphere.models.roles import HASH_KEYS, ROLES
from kinesphere.models.validation import validate_model

FORMAT_VERSION = 1
SHIPPED_DIRECTORY = Path(__file__).parent / "shipped"
_GRAPH_NAMES = ("model.onnx", "model.tflite")


@dataclass(frozen=True)
class ModelSpec:
    """The content of `model.json`. `roles.CONTRACTS` lists the values that each role supports.

    Attributes:
        role: Which part of the pipeline the model is for.
        joints: The names along the output's joint axis.
        output_frame: `camera`; `following`, a virtual camera that follows the person through a window; `body`, a
            camera aligned with its wearer; `pelvis`, the camera's axes with the pelvis as origin; or `image`.
        unit: The unit of the output coordinates.
        input_size: The width and height of the input image, if the input is one.
        frames: The number of frames in one sample.
        rate: The frames per second of a sample with several frames.
        training: Metadata of the training run.
    """

    role: str
    joints: tuple[str, ...]
    output_frame: str
    unit: str = "metres"
    input_size: tuple[int, int] | None = None
    frames: int = 1
    rate: float | None = None
    training: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    """A model's description and the path of its graph."""

    info: ModelSpec
    graph: Path


def write_model(directory: Path, spec: ModelSpec, graph: bytes) -> None:
    """Write `graph`, a serialized ONNX model, and its description into `directory`."""
    description = {
        "format": FORMAT_VERSION,
        "role": spec.role,
        "joints": spec.joints,
        "output_frame": spec.output_frame,
        "unit": spec.unit,
        "input_size": spec.input_size,
        "frames": spec.frames,
        "rate": spec.rate,
        "training": spec.training,
    }
    with atomic_write(directory / "model.onnx") as temporary_path:
        temporary_path.write_bytes(graph)
    with atomic_write(directory / "model.json") as temporary_path:
        temporary_path.write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")


def find_model_directory(name: str | Path) -> Path:
    """Return `name` as a path or, if no such path exists, the directory of the shipped model with that role."""
    is_shipped = str(name) in ROLES and not Path(name).exists() and (SHIPPED_DIRECTORY / name).is_dir()
    return SHIPPED_DIRECTORY / name if is_shipped else Path(name)


def is_builtin_graph(path: Path) -> bool:
    """Return whether `path` is a shipped or a pretrained graph, as opposed to one of the user's."""
    is_pretrained = path.parent == get_models_directory() and path.name not in _GRAPH_NAMES
    return is_pretrained or path.is_relative_to(SHIPPED_DIRECTORY)


def read_model(directory: Path) -> Model:
    """Read a model directory, or the training run that contains one. `validate_model` checks it against its role."""
    if (directory / "model" / "model.json").is_file():
        directory = directory / "model"
    spec_path = directory / "model.json"
    hint = "pass the `model` directory that `kinesphere train` wrote"
    try:
        spec = _parse_spec(json.loads(spec_path.read_bytes()))
    except OSError as error:
        raise KinesphereError(f"Cannot read {spec_path} ({error.strerror}): {hint}.") from error
    except ValueError as error:
        raise KinesphereError(f"Cannot read {spec_path}: {error}.") from error
    for name in _GRAPH_NAMES:
        if (directory / name).is_file():
            return Model(spec, directory / name)
    raise KinesphereError(f"{directory} lacks {' or '.join(_GRAPH_NAMES)}: {hint}.")


def select_models(directories: Iterable[Path] = ()) -> dict[str, Model]:
    """Return the shipped models by role, replaced or extended by those in `directories`, which are validated."""
    selected: dict[str, Model] = {}
    for model in map(read_model, directories):
        if model.info.role in selected:
            raise KinesphereError(f"Two models have the role {model.info.role}: pass one model for each role.")
        validate_model(model)
        selected[model.info.role] = model
    if "upper-body" in selected:
        _validate_crop_pair(selected.get("body"), selected["upper-body"])
    shipped = {directory.name: read_model(directory) for directory in sorted(SHIPPED_DIRECTORY.glob("*/"))}
    return shipped | selected


def compute_model_hashes(models: Mapping[str, Model]) -> dict[str, str]:
    """Return `Motion.models`: the SHA-256 of each of `models`, and of each pretrained model that none replaces."""
    pretrained = {key: digest for key, (_, digest) in PRETRAINED_MODELS.items()}
    return pretrained | {HASH_KEYS[role]: compute_sha256(model.graph) for role, model in models.items()}


def _validate_crop_pair(body: Model | None, upper_body: Model) -> None:
    if body is None:
        raise KinesphereError("An upper-body model predicts no legs: pass a whole-body model with it.")
    expected, actual = ((spec.input_size, spec.frames, spec.rate) for spec in (body.info, upper_body.info))
    if actual != expected:
        raise KinesphereError(
            f"The upper-body model must have the body model's input_size, frames and rate {expected}, got {actual}."
        )


def _parse_spec(description: Any) -> ModelSpec:
    """Raise a `ValueError` that names the first key with a missing or invalid value."""
    if not isinstance(description, dict):
        raise ValueError("expected a JSON object")

    def get_value(key: str, expected: str, is_valid: Callable[[Any], bool], default: Any = None) -> Any:
        value = description.get(key, default)
        if not is_valid(value):
            raise ValueError(f"expected {key} to be {expected}, got {json.dumps(value)}")
        return value

    if get_value("format", "a positive integer", _is_positive_integer) > FORMAT_VERSION:
        raise ValueError(f"format {description['format']} is from a newer kinesphere, so upgrade to use it")
    input_size = get_value("input_size", "[width, height] or null", lambda value: value is None or _is_size(value))
    return ModelSpec(
        role=get_value("role", f"one of {', '.join(ROLES)}", lambda value: value in ROLES),
        joints=tuple(get_value("joints", "a list of names", _is_name_list, [])),
        output_frame=get_value("output_frame", "a string", lambda value: isinstance(value, str)),
        unit=get_value("unit", "a string", lambda value: isinstance(value, str), "metres"),
        input_size=input_size and tuple(input_size),
        frames=get_value("frames", "a positive integer", _is_positive_integer, 1),
        rate=get_value("rate", "a positive number or null", lambda value: value is None or _is_rate(value)),
        training=get_value("training", "an object", lambda value: isinstance(value, dict), {}),
    )


def _is_positive_integer(value: Any) -> bool:
    return type(value) is int and value > 0


def _is_rate(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < float("inf")


def _is_size(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_positive_integer, value))


def _is_name_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)
