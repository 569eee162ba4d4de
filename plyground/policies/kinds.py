"""What kind of thing a user gave as a policy or a value, and the model that it is, if any."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from plyground.core.game import AnyGame
from plyground.policies.grammar import Spec
from plyground.policies.policy import Policy

if TYPE_CHECKING:
    from plyground.models.model import Model


class Kind(Enum):
    #: Text, a table or a path, which names one of the others.
    SPEC = auto()
    POLICY = auto()
    #: A model of ours, which knows the game's own observations.
    MODEL = auto()
    # The rest come from outside, and act on whatever they are shown.
    #: A TorchModel, a FunctionModel or an SB3Model.
    FOREIGN_MODEL = auto()
    SB3 = auto()
    #: Any other object with SB3's `predict`.
    PREDICTOR = auto()
    TORCH_MODULE = auto()
    FUNCTION = auto()


AGENTS = {Kind.FOREIGN_MODEL, Kind.SB3, Kind.PREDICTOR, Kind.TORCH_MODULE, Kind.FUNCTION}


def kind_of(source: Any) -> Kind | None:
    """It imports nothing, so that a search with a heuristic waits for no heavy library."""
    if isinstance(source, str | os.PathLike | Mapping | Spec):
        return Kind.SPEC
    if isinstance(source, Policy):
        return Kind.POLICY
    if is_instance(source, "plyground.models.model", "Model"):
        return Kind.MODEL if source.info.env else Kind.FOREIGN_MODEL
    if callable(getattr(source, "predict", None)):
        return Kind.SB3 if is_sb3(source) else Kind.PREDICTOR
    if is_instance(source, "torch.nn", "Module"):
        return Kind.TORCH_MODULE
    return Kind.FUNCTION if callable(source) else None


def as_model(source: Any, game: AnyGame) -> Model | None:
    """The model that `source` is, if any."""
    kind = kind_of(source)
    if kind is Kind.SB3:
        from plyground.models.sb3.model import SB3Model

        return SB3Model(source)
    if kind is Kind.TORCH_MODULE:
        from plyground.models.torch.own_module import TorchModel

        return TorchModel.guess(source, game)
    return source if kind in (Kind.MODEL, Kind.FOREIGN_MODEL) else None


def is_sb3(source: Any) -> bool:
    """Whether this is a Stable-Baselines3 algorithm or policy."""
    policy = getattr(source, "policy", source)
    policy = getattr(policy, "_orig_mod", policy)  # What `torch.compile` has wrapped.
    return is_instance(policy, "stable_baselines3.common.policies", "BasePolicy")


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance` with no import: a library that nobody has loaded has no instances."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))
