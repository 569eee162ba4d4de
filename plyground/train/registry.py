"""The learners that a config's `algorithm` can name."""

import inspect
import pkgutil
import re
from collections.abc import Callable, Mapping
from typing import Any

import pydantic

from plyground.envs.registry import load_plugins
from plyground.jit.functions import is_ours
from plyground.train.config import TrainConfig
from plyground.train.starting import with_start_keys
from plyground.util.errors import PlygroundError, brief, check_choice

LEARNERS: dict[str, Callable[..., Any] | str] = {}
#: Keys of every learner that one may take as its own, and then act on by itself.
_MAY_BE_OWN = {"snapshots", "start_from"}


def register_learner(name: str, learner: Callable[..., Any] | str) -> None:
    """Let a config's `algorithm` name a learner, which then gets run folders and reports.

    `learner` is a class, or "module:Class" for one to import when it is needed. It is made by
    `learner(config, **keys)`: `config` has the keys of every learner as attributes, and each
    further argument is a config key of its own. Its `train(run)` returns what it has learned.
    See docs/own-learner.md.
    """
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_-]*", name)):
        raise PlygroundError(f"A learner's name has letters, digits, _ and -, not {brief(name)}.")
    if name.lower() in LEARNERS:
        raise PlygroundError(f"The learner name {name!r} is taken.")
    if not isinstance(learner, str):
        _own_keys(learner)
    LEARNERS[name.lower()] = learner


def make_learner(
    values: Mapping[str, Any], source: str, begun: Mapping[str, Any] | None = None
) -> tuple[Any, TrainConfig]:
    """The learner that these keys name, and its checked config.

    `begun` has the settings of the run that is being resumed.
    """
    load_plugins()
    name = check_choice("algorithm", values.get("algorithm"), LEARNERS)
    learner = _imported(LEARNERS[name])
    keys = _own_keys(learner)
    # Our own learners list their keys in the class that their first argument is typed as.
    typed = next(iter(inspect.signature(learner).parameters.values())).annotation
    base = typed if isinstance(typed, type) and issubclass(typed, TrainConfig) else TrainConfig
    kind = pydantic.create_model("Config", __base__=base, **keys) if keys else base
    values = {**values, "algorithm": name}
    if begun and begun.get("algorithm") == name:
        values = {key: begun.get(key, old) for key, old in base.kept_on_resume.items()} | values
    if "data" not in kind.model_fields and values.pop("data", None) is not None:
        raise PlygroundError(
            f"{name} cannot learn from a recording, as value-net and alphazero can with `data`."
            + " Train alphazero on it, and give that run to ppo as start_from." * (name == "ppo")
        )
    config = kind.check(values, source)
    if "start_from" not in keys and config.start_from:
        config = kind.check(with_start_keys(values, config), source)
    made = learner(config, **{key: getattr(config, key) for key in keys})
    return made, made.config if is_ours(learner) else config  # Ours fit some keys to the game.


def is_left_to_the_run(learner: Any, config: TrainConfig, key: str) -> bool:
    """Whether one of the keys of every learner is set, and is not this learner's own."""
    return key not in _own_keys(type(learner)) and bool(getattr(config, key))


def _imported(learner: Callable[..., Any] | str) -> Any:
    try:
        return pkgutil.resolve_name(learner) if isinstance(learner, str) else learner
    except PlygroundError:  # A missing extra, which says how to install it.
        raise
    except (ImportError, AttributeError, ValueError) as error:
        raise PlygroundError(f"Cannot import the learner {brief(learner)}: {error}") from error


def _own_keys(learner: Any) -> dict[str, Any]:
    """The type and default of each argument after the config."""
    is_trainer = isinstance(learner, type) and callable(getattr(learner, "train", None))
    if not (is_trainer and (parameters := list(inspect.signature(learner).parameters.values()))):
        raise PlygroundError(
            f"A learner is a class with __init__(config) and train(run), not {brief(learner)}."
        )
    keys = {}
    for one in parameters[1:]:
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            continue
        is_taken = one.name in TrainConfig.model_fields.keys() - _MAY_BE_OWN
        if is_taken or not re.fullmatch("[a-z][a-z0-9_]*", one.name):
            raise PlygroundError(
                f"A learner's own key cannot be called {one.name}. Keys are in lower case, and "
                f"these are already in its config: {', '.join(TrainConfig.model_fields)}."
            )
        plain = (int, float, bool, str)
        kinds = [kind for kind in (one.annotation, type(one.default)) if kind in plain]
        default = ... if one.default is one.empty else one.default
        keys[one.name] = kinds[0] if kinds and default is not None else Any, default
    return keys


register_learner("td", "plyground.train.td.learner:TDLearner")
register_learner("ppo", "plyground.train.deep.ppo:PPOLearner")
register_learner("dqn", "plyground.train.deep.dqn:DQNLearner")
register_learner("value-net", "plyground.train.deep.value_net:ValueNetLearner")
register_learner("endgames", "plyground.train.endgames:EndgamesLearner")
register_learner("beams", "plyground.train.beams:BeamsLearner")
register_learner("nnue", "plyground.train.nnue:NNUELearner")
register_learner("alphazero", "plyground.train.alphazero.learner:AlphaZeroLearner")
