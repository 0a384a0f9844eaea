"""The settings of a training run. This module does not import PyTorch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from kinesphere.errors import KinesphereError

MAP_NETWORKS = ("vnect-resnet50", "vnect-resnet101", "hrnet-w24", "hrnet-w32")
"""The location-map networks of Miura & Sako."""
CROP_NETWORKS = ("cnn3d", "cnn2d", "cnn3d-upper")
"""The crop networks of Grinciunaite et al."""
DURATION_KEYS = ("steps", "epochs", "minutes", "patience", "validate_every")
"""The keys of `Recipe.to_dict` that may change when a run resumes."""


@dataclass(frozen=True)
class Recipe:
    """The configuration of the training loop and its task.

    Attributes:
        name: The task to train.
        batch: Samples per step and process.
        learning_rate: The peak learning rate.
        steps: The number of batches to train on, or 0 to use `epochs`.
        validate_every: Steps between validations, or 0 for one epoch. Each validation writes a checkpoint.
        data: Motion capture directories and archives, or dataset directories.
        minutes: A time limit, which includes the time before a resume. The learning rate follows whichever
            of `steps` and `minutes` ends first.
        patience: The run stops early after this many validations without improvement.
        start_from: The initial weights: a model directory, a finished run, or a shipped model's role.
        optimiser: `muon` is Muon with AdamW, weight decay and gradient clipping. The others use neither.
        schedule: `trapezoid` warms up, holds and decays to 0; `steps` divides the rate by 10 twice.
        epochs: An epoch draws as many samples as the task has, in at most `epoch_batches` batches.
        validation_batches: The maximum per validation. This field and the following apply to the papers' recipes.
        leave_out: The test person of a leave-one-person-out fold.
        scale: The downsampling factor of HRNet's maps.
        variance: The variance of the target heatmaps, in cells squared.
        location_variance: The variance of the heatmaps that weight the location loss. Defaults to `variance`.
    """

    name: str
    batch: int
    learning_rate: float
    steps: int = 0
    validate_every: int = 0
    data: tuple[Path, ...] = ()
    minutes: float | None = None
    weight_decay: float = 0.02
    patience: int = 40
    seed: int = 0
    start_from: Path | None = None
    optimiser: Literal["muon", "adam", "nesterov"] = "muon"
    schedule: Literal["trapezoid", "steps", "constant"] = "trapezoid"
    epochs: int = 50
    epoch_batches: int = 20_000
    validation_batches: int = 2_000
    leave_out: str | None = None
    scale: int = 1
    variance: float = 1.0
    location_variance: float | None = None

    def __post_init__(self) -> None:
        zero_allowed = {"seed", "weight_decay"}
        if self.name in (*MAP_NETWORKS, *CROP_NETWORKS):
            zero_allowed |= {"steps", "validate_every"}
        for key, value in self.to_dict().items():
            if isinstance(value, int | float) and not (value > 0 or (key in zero_allowed and value == 0)):
                raise KinesphereError(f"Invalid {key}={value:g}: expected a positive number.")
        if self.scale not in ((1, 2, 4) if self.name.startswith("hrnet") else (1,)):
            raise KinesphereError(f"Invalid scale={self.scale}: expected 1, or 2 or 4 for an HRNet recipe.")
        if self.name not in MAP_NETWORKS and (self.leave_out or self.variance != 1 or self.location_variance):
            raise KinesphereError(
                f"leave_out, variance and location_variance apply only to {', '.join(MAP_NETWORKS)}, "
                f"not to the recipe {self.name}."
            )

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as run directories store them. `data` and `start_from` are stored as hashes instead."""
        return {
            "name": self.name,
            "batch": self.batch,
            "learning_rate": self.learning_rate,
            "steps": self.steps,
            "validate_every": self.validate_every,
            "minutes": self.minutes,
            "weight_decay": self.weight_decay,
            "patience": self.patience,
            "seed": self.seed,
            "optimiser": self.optimiser,
            "schedule": self.schedule,
            "epochs": self.epochs,
            "epoch_batches": self.epoch_batches,
            "validation_batches": self.validation_batches,
            "leave_out": self.leave_out,
            "scale": self.scale,
            "variance": self.variance,
            "location_variance": self.location_variance,
        }

    def resolve_steps(self, sample_count: int) -> Recipe:
        """Return this recipe with epochs converted to steps, for `sample_count` samples per process."""
        epoch_steps = min(max(sample_count // self.batch, 1), self.epoch_batches)
        return replace(
            self, steps=self.steps or self.epochs * epoch_steps, validate_every=self.validate_every or epoch_steps
        )


_SHIPPED_MODEL_RECIPES = (
    Recipe("time", steps=12_000, batch=96, learning_rate=2e-3, validate_every=250),
    Recipe("wearer", steps=14_000, batch=48, learning_rate=1e-3, validate_every=400),
    Recipe("wearer-time", steps=3_000, batch=64, learning_rate=2e-3, validate_every=250),
    Recipe("hand-time", steps=3_000, batch=64, learning_rate=2e-3, validate_every=250),
    Recipe("fine-tune", steps=120, batch=32, learning_rate=3e-4, validate_every=40, start_from=Path("wearer")),
)
_MIURA_SAKO_RECIPES = (
    Recipe(name, batch=64, learning_rate=1e-3, optimiser="adam", schedule="steps", epochs=50, patience=50)
    for name in MAP_NETWORKS
)
_GRINCIUNAITE_RECIPES = (
    Recipe(name, batch=10, learning_rate=0.1, optimiser="nesterov", schedule="constant", epochs=1000, patience=15)
    for name in CROP_NETWORKS
)
RECIPES = {recipe.name: recipe for recipe in (*_SHIPPED_MODEL_RECIPES, *_MIURA_SAKO_RECIPES, *_GRINCIUNAITE_RECIPES)}
