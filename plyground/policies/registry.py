"""`make_policy`, which turns anything that is or names a policy into a Policy."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from plyground.envs.interop.observed import ObservedGame, WrappedGame
from plyground.envs.interop.unwrap import (
    find_game,
    make_plain_env,
    own_game,
    registered_id,
    wrapped_game,
)
from plyground.envs.registry import GAMES, resolve_id
from plyground.policies.interop.adapters import Adaptation, Adapted, ThroughWrappers
from plyground.policies.interop.agents import PredictorPolicy, SB3Policy, function_policy
from plyground.policies.kinds import AGENTS, Kind, as_model, kind_of
from plyground.policies.names import POLICIES, registered, resolve
from plyground.policies.policy import Policy
from plyground.policies.simple import ModelPolicy
from plyground.util.errors import PlygroundError, brief


def make_policy(
    spec: Any, env: Any, seed: int | None = None, *, defaults: Mapping[str, Any] | None = None
) -> Policy:
    """The policy that `spec` describes, for the game of `env`.

    `spec` is text such as "expectimax:depth=3", a dict of a `name` and options (which may be
    objects), a model or its path, the folder of a `tune` run, an object with SB3's `predict`, a
    function `f(obs, mask) -> action`, or what `batched` or `adapt` returns.
    `defaults` are options for a named policy that takes them and was not given them.
    """
    env = env_of(env)
    if isinstance(spec, Policy):
        spec._check_made_for(env)
        if seed is not None:
            spec.seed(seed)
        return spec.for_env(env)
    policy = _build(spec, env, defaults)
    policy.seed(seed)
    return policy


def env_of(env: Any) -> Any:
    """The id of one of our envs in wrappers stands for that env, and not for its bare game."""
    if isinstance(env, str) and (id := resolve_id(env)) not in GAMES:
        made = make_plain_env(id).env
        return env if own_game(made) is None else made
    return env


def _build(source: Any, env: Any, defaults: Mapping[str, Any] | None) -> Policy:
    spec = registered(source)
    is_random = spec is not None and spec.name == "random"
    if is_random and (seen := wrapped_game(env)) and seen.effects.changes_actions:
        return ThroughWrappers(env, resolve(spec, seen))
    source = resolve(spec or source, env, defaults)
    if isinstance(source, Adaptation):
        return _adapted(source, env)
    if kind_of(source) in AGENTS and (seen := wrapped_game(env)):
        if seen.effects.changes_either:
            return ThroughWrappers(env, _as_policy(source, seen, env))
        model: Any = as_model(source, seen.rules) if _is_a_network(source) else None
        if model and not model.has_scores:
            return _as_policy(model, env)  # It values afterstates, which only the rules give.
        bare = partial(_as_policy, source, seen.rules)
        return ThroughWrappers(env, _as_policy(model or source, seen, env), bare)
    if seen := _trained_through(source, env):
        return ThroughWrappers(env, _as_policy(source, seen))
    return _as_policy(source, env)


def _is_a_network(source: Any) -> bool:
    return kind_of(source) in (Kind.TORCH_MODULE, Kind.FOREIGN_MODEL)


def _trained_through(source: Any, env: Any) -> WrappedGame | None:
    """If this is our model, and learned on the id of a game in wrappers: the game as it saw it."""
    if kind_of(source) is not Kind.MODEL or source.info.env in GAMES:
        return None
    if source.info.env != registered_id(env) or not (seen := wrapped_game(env, always=True)):
        return None
    seen.env_id = source.info.env
    return seen


def _as_policy(source: Any, env: Any, shown_by: Any = None) -> Policy:
    """`shown_by` is the env whose observations it gets, where `env` is only an ObservedGame."""
    if isinstance(source, Policy):
        return source
    kind = kind_of(source)
    if kind is Kind.FUNCTION:
        return function_policy(env, source)
    if kind is Kind.PREDICTOR:
        return PredictorPolicy(env, source)
    if kind is Kind.SB3:
        return SB3Policy(env, source, env if shown_by is None else shown_by)
    if not (model := as_model(source, find_game(env))):
        raise PlygroundError(
            "A policy is a spec, a model, an object with predict, or a function f(obs, mask), "
            f"not {brief(source)}."
        )
    if isinstance(env, ObservedGame) and not getattr(model, "has_scores", False):
        raise PlygroundError(
            "This network only values positions, which needs the game's own observations. "
            "Through wrappers or adapt, a network must give a score for each action."
        )
    return POLICIES[model.player](env, model=model) if model.player else ModelPolicy(env, model)


def _adapted(how: Adaptation, env: Any) -> Policy:
    agent = resolve(how.agent, env)
    if kind_of(agent) not in AGENTS:
        raise PlygroundError(
            "adapt takes a function, an object with predict, a torch module or an SB3 zip, "
            f"not {brief(how.agent)}."
        )
    return Adapted(env, how, agent, _as_policy)
