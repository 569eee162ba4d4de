"""`make_policy`, which turns anything that is or names a policy into a Policy."""

from collections.abc import Mapping
from typing import Any

from plyground.envs.foreign.relabelled import View
from plyground.envs.registry import GAMES, resolve_id
from plyground.envs.unwrap import find_game, make_plain_env, own_game, wrapped_view
from plyground.policies.adapting import Adaptation, Adapted
from plyground.policies.names import POLICIES, register_policy, registered, resolve
from plyground.policies.outsiders import PredictorPolicy, SB3Policy, function_policy
from plyground.policies.policy import Policy
from plyground.policies.recognition import OUTSIDERS, Kind, as_model, kind_of
from plyground.policies.relays import ThroughWrappers
from plyground.policies.simple import ModelPolicy
from plyground.util.errors import PlygroundError, brief

__all__ = ["POLICIES", "make_policy", "register_policy"]


def make_policy(
    spec: Any, env: Any, seed: int | None = None, *, defaults: Mapping[str, Any] | None = None
) -> Policy:
    """The policy that `spec` describes, for the game of `env`.

    `spec` is text such as "expectimax:depth=3", a dict of a `name` and options (which may be
    objects), a model or its path, the folder of a `tune` run, an object with SB3's `predict`, a
    function `f(obs, mask) -> action`, or what `batched` or `adapt` returns.
    `defaults` are options for a named policy that takes them and was not given them.
    """
    if isinstance(env, str) and (id := resolve_id(env)) not in GAMES:
        made = make_plain_env(id).env
        env = env if own_game(made) is None else made  # An id for one of our envs in wrappers.
    if isinstance(spec, Policy):
        spec._check_made_for(env)
        if seed is not None:
            spec.seed(seed)
        return spec.for_env(env)
    policy = _build(spec, env, defaults)
    policy.seed(seed)
    return policy


def _build(source: Any, env: Any, defaults: Mapping[str, Any] | None) -> Policy:
    spec = registered(source)
    is_random = spec is not None and spec.name == "random"
    if is_random and (view := wrapped_view(env)) and view.effects.changes_actions:
        return ThroughWrappers(env, resolve(spec, view))
    source = resolve(spec or source, env, defaults)
    if isinstance(source, Adaptation):
        return _adapted(source, env)
    if kind_of(source) in OUTSIDERS and (view := wrapped_view(env)):
        return ThroughWrappers(env, _as_policy(source, view, env))
    return _as_policy(source, env)


def _as_policy(source: Any, env: Any, shown_by: Any = None) -> Policy:
    """`shown_by` is the env whose observations it gets, where `env` is only a view of that."""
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
    if isinstance(env, View) and not getattr(model, "has_scores", False):
        raise PlygroundError(
            "This network only values positions, which needs the game's own observations. "
            "Through wrappers or adapt, a network must give a score for each action."
        )
    return POLICIES[model.player](env, model=model) if model.player else ModelPolicy(env, model)


def _adapted(how: Adaptation, env: Any) -> Policy:
    agent = resolve(how.agent, env)
    if kind_of(agent) not in OUTSIDERS:
        raise PlygroundError(
            "adapt takes a function, an object with predict, a torch module or an SB3 zip, "
            f"not {brief(how.agent)}."
        )
    return Adapted(env, how, agent, _as_policy)
