"""Recognising a learned model among the things that a policy or a value may be given as."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gymnasium import Space

from plyground.core.game import AnyGame, Game
from plyground.envs.unwrap import find_game, own_game
from plyground.util import opened

if TYPE_CHECKING:
    from plyground.models.model import Model


def names_a_model(text: str) -> bool:
    """Whether text that is no registered name should be read as a model's name or path."""
    is_path = "/" in text or os.sep in text or text.endswith((".safetensors", ".zip"))
    return text.lower() == "ntuple" or is_path or os.path.exists(text) or bool(opened.pinned(text))


def as_model(source: Any, game: AnyGame) -> Model | None:
    """The model that `source` is or names, if any."""
    # Imported here because searching with a heuristic should not wait for pydantic to load.
    from plyground.models.loading import load_model
    from plyground.models.model import Model

    if isinstance(source, str | os.PathLike):
        return load_model(source)
    if isinstance(source, Model):
        return source
    if is_sb3(source):
        from plyground.models.sb3.model import SB3Model

        return SB3Model(source)
    if is_instance(source, "torch.nn", "Module") and not hasattr(source, "predict"):
        from plyground.models.torch.model import TorchModel

        return TorchModel.guess(source, game)
    return None


def is_sb3(source: Any) -> bool:
    """Whether this is a Stable-Baselines3 algorithm or policy."""
    policy = getattr(source, "policy", source)
    return is_instance(policy, "stable_baselines3.common.policies", "BasePolicy")


def sight_of(
    predictor: Any, space: Space[Any], actions: int, env: Any = None, normalized: bool = False
) -> Callable[[Any], Any] | None:
    """What an observation of `space` must go through before an SB3 model's `predict`.

    It refuses a model that was made for other observations or actions. None for other predictors.
    """
    if not is_sb3(predictor):
        return None
    from plyground.models.sb3.model import sight_in
    from plyground.models.sb3.spaces import check_actions

    check_actions(getattr(predictor, "policy", predictor).action_space, actions)
    game = find_game(env) if isinstance(env, str | Game) else own_game(env)
    return sight_in(predictor, game, space, env, normalized)


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance` with no import: a library that nobody has loaded has no instances."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))
