"""The temporal lifting models of one job."""

from dataclasses import dataclass

from kinesphere.models.inference import InferenceSession
from kinesphere.models.spec import Model


@dataclass(frozen=True)
class LiftingModels:
    body: InferenceSession
    wearer: InferenceSession
    hand: InferenceSession

    @classmethod
    def from_models(cls, models: dict[str, Model]) -> LiftingModels:
        return cls(*(InferenceSession(models[role].graph) for role in ("time", "wearer-time", "hand-time")))
