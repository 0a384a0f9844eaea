"""The contract of each model role: what `model.json` must say, and which tensors the graph takes and returns."""

from dataclasses import dataclass

from kinesphere.models.features import (
    BODY_FEATURE_COUNT,
    BODY_OUTPUTS,
    EGOCENTRIC_FEATURE_COUNT,
    HAND_FEATURE_COUNT,
    WINDOW_FRAMES,
    WINDOW_RATE,
)
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS, JOINT_SETS
from kinesphere.motion.skeleton import get_hand_joints

type ShapePattern = tuple[int | str | None, ...]
"""Dimensions after the batch axis. None matches any size; `width`, `height`, `frames` and `joints` are the spec's."""

CROP_JOINTS = tuple(JOINT_SETS["h36m17"].values())
"""The 17 joints of a `body` model, by the skeleton's names. The pelvis is first."""
UPPER_JOINTS = CROP_JOINTS[CROP_JOINTS.index("spine") :]
"""The joints of an `upper-body` model."""
_IMAGE = ("height", "width", 3)


@dataclass(frozen=True, kw_only=True)
class RoleContract:
    """What the code that runs a model relies on. A role may have several contracts, one for each `output_frame`.

    Attributes:
        output_shapes: By output index. The graph may have other outputs too.
        frames: None if any number is supported.
        rate: None if any rate is supported.
        input_size: None if any size is supported, or if the input is not an image.
        is_square: Whether the input's width must equal its height.
        hash_key: The key in `Motion.models`, if it differs from the role.
    """

    role: str
    output_frame: str
    joints: tuple[str, ...]
    input_shape: ShapePattern
    output_shapes: dict[int, ShapePattern]
    unit: str = "metres"
    frames: int | None = 1
    rate: float | None = None
    input_size: tuple[int, int] | None = None
    is_square: bool = False
    hash_key: str | None = None


def _build_lifting_contract(role: str, joints: tuple[str, ...], feature_count: int) -> RoleContract:
    return RoleContract(
        role=role,
        output_frame="following",
        joints=joints,
        input_shape=("frames", feature_count),
        output_shapes={0: ("frames", "joints", 3)},
        frames=WINDOW_FRAMES,
        rate=WINDOW_RATE,
    )


def _build_crop_contract(role: str, joints: tuple[str, ...], hash_key: str | None = None) -> RoleContract:
    return RoleContract(
        role=role,
        output_frame="pelvis",
        joints=joints,
        input_shape=("frames", *_IMAGE),
        output_shapes={0: ("frames", "joints", 3)},
        frames=None,
        is_square=True,
        hash_key=hash_key,
    )


def _build_2d_contract(role: str, hash_key: str, size: int, output_shapes: dict[int, ShapePattern]) -> RoleContract:
    """The graph has the tensor layout of the pretrained model that it replaces, so its spec lists no joints."""
    return RoleContract(
        role=role,
        output_frame="image",
        joints=(),
        input_shape=_IMAGE,
        output_shapes=output_shapes,
        unit="pixels",
        input_size=(size, size),
        hash_key=hash_key,
    )


CONTRACTS = (
    _build_lifting_contract("time", BODY_OUTPUTS, BODY_FEATURE_COUNT),
    _build_lifting_contract("wearer-time", EGOCENTRIC_JOINTS, EGOCENTRIC_FEATURE_COUNT),
    _build_lifting_contract("hand-time", get_hand_joints("left")[1:], HAND_FEATURE_COUNT),
    RoleContract(
        role="wearer",
        output_frame="camera",
        joints=EGOCENTRIC_JOINTS,
        input_shape=_IMAGE,
        output_shapes={0: ("joints", 3), 1: ("joints",), 2: ()},
    ),
    RoleContract(
        role="wearer",
        output_frame="body",
        joints=NECK_CAMERA_JOINTS,
        input_shape=_IMAGE,
        output_shapes={0: ("joints", 3), 1: ("joints", 2), 2: ("joints", 4, None, None)},
        unit="shoulder widths",
    ),
    _build_crop_contract("body", CROP_JOINTS, hash_key="body-3d"),
    _build_crop_contract("upper-body", UPPER_JOINTS),
    _build_2d_contract("person-detector", "detector", 224, {0: (2254, 12), 1: (2254, 1)}),
    _build_2d_contract("body-keypoints", "body", 256, {0: (195,), 1: (1,), 3: (64, 64, 39)}),
    _build_2d_contract("hand-keypoints", "hand", 224, {0: (63,), 1: (1,)}),
    _build_2d_contract("face-keypoints", "face", 192, {0: (1, 1, 1404), 1: (1, 1, 1)}),
    _build_2d_contract("palm-detector", "palm-detector", 192, {0: (2016, 18), 1: (2016, 1)}),
)
ROLES = tuple(dict.fromkeys(contract.role for contract in CONTRACTS))
HASH_KEYS = {contract.role: contract.hash_key or contract.role for contract in CONTRACTS}
"""The key in `Motion.models` of each role."""
