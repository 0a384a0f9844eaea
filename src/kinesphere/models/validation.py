"""Checks a model's description and graph against the contract of its role."""

from typing import TYPE_CHECKING

from kinesphere.errors import KinesphereError
from kinesphere.models.roles import CONTRACTS, RoleContract, ShapePattern

if TYPE_CHECKING:
    from kinesphere.models.spec import Model

_CROP_SIZE_MULTIPLE = 8  # crops are sampled at twice their size, on a grid of 16-pixel cells


def validate_model(model: Model) -> None:
    """Raise a `KinesphereError` that names the first field or tensor of `model` that does not fit its role."""
    contracts = {contract.output_frame: contract for contract in CONTRACTS if contract.role == model.info.role}
    if model.info.output_frame not in contracts:
        raise _build_error(model, "output_frame", " or ".join(map(repr, contracts)), repr(model.info.output_frame))
    contract = contracts[model.info.output_frame]
    _validate_spec(model, contract)
    _validate_graph(model, contract)


def _validate_spec(model: Model, contract: RoleContract) -> None:
    spec = model.info
    fields = {
        "joints": (contract.joints, spec.joints),
        "unit": (contract.unit, spec.unit),
        "frames": (contract.frames, spec.frames),
        "rate": (contract.rate, spec.rate),
        "input_size": (contract.input_size, spec.input_size),
    }
    for name, (expected, actual) in fields.items():
        if expected is not None and actual != expected:
            raise _build_error(model, name, repr(expected), repr(actual))
    if "frames" in contract.input_shape and spec.rate is None:
        raise _build_error(model, "rate", "frames per second", "null")
    if "width" in contract.input_shape and spec.input_size is None:
        raise _build_error(model, "input_size", "[width, height]", "null")
    if contract.is_square and spec.input_size is not None:
        width, height = spec.input_size
        if width != height or width % _CROP_SIZE_MULTIPLE:
            raise _build_error(model, "input_size", f"equal multiples of {_CROP_SIZE_MULTIPLE}", spec.input_size)


def _validate_graph(model: Model, contract: RoleContract) -> None:
    from kinesphere.models.openvino_backend import read_graph_shapes  # slow to import

    spec = model.info
    width, height = spec.input_size or (None, None)
    sizes = {"width": width, "height": height, "frames": spec.frames, "joints": len(spec.joints)}

    def resolve_shape(pattern: ShapePattern) -> tuple[int | None, ...]:
        return (1, *(sizes[size] if isinstance(size, str) else size for size in pattern))

    input_shapes, output_shapes = read_graph_shapes(model.graph)
    expected_inputs = [resolve_shape(contract.input_shape)]
    if input_shapes != expected_inputs:
        raise _build_error(model, "the graph's input shapes", expected_inputs, input_shapes)
    for index, pattern in contract.output_shapes.items():
        expected = resolve_shape(pattern)
        actual = output_shapes[index] if index < len(output_shapes) else None
        if actual is None or not _is_compatible(expected, actual):
            raise _build_error(model, f"the shape of the graph's output {index}", expected, actual)


def _is_compatible(expected: tuple[int | None, ...], actual: tuple[int | None, ...]) -> bool:
    return len(expected) == len(actual) and all(
        None in sizes or sizes[0] == sizes[1] for sizes in zip(expected, actual, strict=True)
    )


def _build_error(model: Model, subject: str, expected: object, actual: object) -> KinesphereError:
    return KinesphereError(
        f"The model {model.graph.parent} does not fit its role {model.info.role!r}: "
        f"expected {subject} to be {expected}, got {actual}."
    )
