"""Giving a torch learner the weights of a model, so that it has the same outputs."""

import inspect
from typing import Any

from plyground.core.game import Array
from plyground.envs.interop.masked import make_batch
from plyground.envs.interop.unwrap import own_game
from plyground.envs.registry import GAMES
from plyground.models.model import Model, ModelInfo
from plyground.models.torch.architectures import NetworkDesign
from plyground.models.torch.modules import load_weights
from plyground.models.torch.own_module import TorchModel
from plyground.models.torch.stored_module import StoredModule
from plyground.models.torch.trained import TrainedModel
from plyground.train.config import TrainConfig
from plyground.train.deep.own_network import Envs, describe, storable
from plyground.train.starting import check_same, check_units
from plyground.util.errors import PlygroundError

_GIVES = {
    "value": "one value, as value-net's and alphazero's with values = \"afterstates\" do",
    "policy_value": "logits and a value, as alphazero's and ppo's do",
    "q": "Q-values, as dqn's does",
    "policy": "only logits",
}


def copy_weights(source: Model, target: TrainedModel | StoredModule, env: Envs) -> None:
    if not isinstance(source, TrainedModel | StoredModule) or source.kind != target.kind:
        raise PlygroundError("Its network is of another kind than this run's `network`.")
    if (theirs := _outputs(source.info)) != (ours := _outputs(target.info)):
        raise PlygroundError(
            f"Its network gives {_GIVES[theirs]}. This run's gives {_GIVES[ours]}."
        )
    if (source.info.values, source.values_the_mover) != (target.info.values, True):
        _check_same_values(source, target, env)
    may_drop_values = isinstance(source, TrainedModel) and target.value_count == 1
    if source.value_count != target.value_count and not may_drop_values:
        raise PlygroundError(
            f"Its network values {source.value_count} of the players, and this run's values "
            f"{target.value_count}."
        )
    check_units(source.info, target.info)
    bodies = {one.info.architecture.get("body") for one in (source, target)}
    _check_inputs(source, target.info, env, any_kind=bodies == {"patterns"})
    if isinstance(source, StoredModule):
        assert isinstance(target, StoredModule)
        target.set_weights(source.weights())
    else:
        assert isinstance(target, TrainedModel)
        target.set_weights(_rearranged(source, target.network.architecture))


def start_module(learner: Any, config: TrainConfig, source: Model) -> None:
    """For a user's learner, whose `module` the source's is a copy of."""
    assert isinstance(source, StoredModule)
    env = make_batch(config.env, 1, config.env_kwargs)
    ours = source.info.model_copy(update=describe(env, config))
    _check_inputs(source, ours, env)
    check_units(source.info, ours)
    if isinstance(model := getattr(learner, "model", None), TorchModel):  # It states its units.
        check_units(source.info, storable(model, config).info)
    if source.value_range:
        raise PlygroundError("Its value head was stretched, which a bare module cannot take on.")
    load_weights(learner.module, source.weights())


def _outputs(info: ModelInfo) -> str:
    gives = info.architecture.get("outputs") or info.architecture["head"]
    is_head = "outputs" not in info.architecture
    return "policy_value" if is_head and gives in ("policy", "search") else str(gives)


def _check_same_values(source: Any, target: Any, env: Envs) -> None:
    if source.info.values != target.info.values:
        raise PlygroundError(
            f"It values {source.info.values}, and this run values {target.info.values}."
        )
    if getattr(own_game(env), "players", 1) > 1:
        raise PlygroundError("Its values are player 0's, and this run's are the mover's.")


def _check_inputs(source: Any, ours: ModelInfo, env: Envs, any_kind: bool = False) -> None:
    """With `any_kind`, the network reads a board's levels from whichever observation it gets."""
    shape, actions = env.single_observation_space.shape, int(env.single_action_space.n)  # type: ignore[attr-defined]
    if source.info.env and not any_kind:
        kinds = ({"observation": _observation(info)} for info in (source.info, ours))
        check_same(*kinds)
    axes = slice(-2 if any_kind else 0, None)
    if source.shape is not None and tuple(source.shape)[axes] != (shape or ())[axes]:
        raise PlygroundError(
            f"It takes observations of shape {tuple(source.shape)}, and this run's have {shape}. "
            f"It was trained with the env arguments {source.info.env_kwargs}."
        )
    if source.actions not in (None, actions):
        raise PlygroundError(f"It has {source.actions} actions, and this run has {actions}.")


def _observation(info: ModelInfo) -> str:
    parameters = inspect.signature(GAMES[info.env].factory).parameters if info.env in GAMES else {}
    default = parameters["observation"].default if "observation" in parameters else "none"
    return str(info.env_kwargs.get("observation", default)).lower()


def _rearranged(source: TrainedModel, ours: NetworkDesign) -> dict[str, Array]:
    theirs, weights = source.network.architecture, source.weights()
    check_same({"network": theirs.body}, {"network": ours.body})
    keys = {"patterns": ["embedding"], "resnet": ["channels", "blocks"]}.get(ours.body, [])
    check_same(dict(theirs), {key: getattr(ours, key) for key in ["layers", *keys]})
    check_same({"normalize": bool(theirs.normalize)}, {"normalize": bool(ours.normalize)})
    if theirs.classes != ours.classes:
        raise PlygroundError("Its observations have other bounds than this run's.")
    last = (3 if ours.normalize else 2) * len(ours.layers)
    if theirs.players != ours.players:  # A critic keeps the mover's value, which is the first.
        prefix = f"{'value' if ours.body == 'mlp' else 'heads'}.{last}."
        weights |= {k: v[: ours.actions + 1] for k, v in weights.items() if k.startswith(prefix)}
    if ours.body != "mlp" or theirs.head == ours.head:
        return weights
    if theirs.head == "policy":
        raise PlygroundError(
            "ppo's MLP has separate layers for the policy and the value, and alphazero's has one "
            'set for both. With network = "resnet" or your own module, they are alike.'
        )
    # One MLP gave both. Each of the two starts as a copy, with its own rows of the last layer.
    for name, array in [(k, v) for k, v in weights.items() if k.startswith("value.")]:
        is_last = name.startswith(f"value.{last}.")
        scores, value = (array[:-1], array[-1:]) if is_last else (array, array)
        weights |= {f"scores{name.removeprefix('value')}": scores, name: value}
    return weights
