"""The function behind `kinesphere models`."""

from dataclasses import dataclass
from pathlib import Path

from kinesphere.fileio.hashing import compute_sha256
from kinesphere.models.download import PRETRAINED_MODELS, get_models_directory
from kinesphere.models.spec import SHIPPED_DIRECTORY, select_models


@dataclass(frozen=True)
class ModelFile:
    """One default model.

    Attributes:
        path: It does not exist if the model has not been downloaded yet.
    """

    role: str
    author: str
    license: str
    path: Path
    sha256: str


def list_models() -> list[ModelFile]:
    """Return the downloaded and the shipped models. Nothing is downloaded."""
    downloaded = [
        ModelFile(role, "Google", "Apache-2.0", get_models_directory() / Path(member).name, sha256)
        for role, (member, sha256) in PRETRAINED_MODELS.items()
    ]
    shipped = [
        ModelFile(role, "kinesphere", "Apache-2.0", model.graph, compute_sha256(model.graph))
        for role, model in select_models().items()
        if model.graph.is_relative_to(SHIPPED_DIRECTORY)
    ]
    return downloaded + shipped
