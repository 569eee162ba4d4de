"""Policies by name, and `make_policy`, which turns anything that names one into a Policy."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from plyground.envs.foreign.relabelled import View
from plyground.envs.registry import GAMES, load_plugins, resolve_id
from plyground.envs.sameness import same_rules
from plyground.envs.unwrap import find_game, make_plain_env, own_game, wrapped_view
from plyground.policies.grammar import format_spec, parse_options
from plyground.policies.outsiders import FunctionPolicy, PredictorPolicy
from plyground.policies.policy import Policy
from plyground.policies.recognition import as_model, is_sb3, names_a_model
from plyground.policies.relays import Adaptation, Adapted, ThroughWrappers
from plyground.policies.simple import ModelPolicy, Random
from plyground.policies.tuned import tuned_spec
from plyground.util.errors import PlygroundError, brief, check_keywords, unknown

POLICIES: dict[str, Callable[..., Policy]] = {}


def register_policy(name: str, factory: Callable[..., Policy]) -> None:
    """Let specs name a policy. It is made by `factory(env, **options)`, such as a Policy class."""
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_-]*", name)):
        raise PlygroundError(f"A policy's name has letters, digits, _ and -, not {brief(name)}.")
    if name.lower() in POLICIES:
        raise PlygroundError(f"The policy name {name!r} is taken.")
    if not callable(factory):
        raise PlygroundError(f"A policy is made by a class or a function, not {brief(factory)}.")
    POLICIES[name.lower()] = factory


def make_policy(
    spec: Any, env: Any, seed: int | None = None, *, defaults: Mapping[str, Any] | None = None
) -> Policy:
    """The policy that `spec` describes, for the game of `env`.

    `spec` is text such as "expectimax:depth=3", a table of the same options with a `name`, a
    model or its path, the folder of a `tune` run, an object with SB3's `predict`, a function
    `f(obs, mask) -> action`, or what `adapt` returns.
    `defaults` are options for a named policy that takes them and was not given them.
    """
    if isinstance(env, str) and (id := resolve_id(env)) not in GAMES:
        made = make_plain_env(id).env
        env = env if own_game(made) is None else made  # An id for one of our envs in wrappers.
    if isinstance(spec, Policy):
        _check_same_game(spec, env)
        if seed is not None:
            spec.seed(seed)
        return spec.for_env(env)
    policy = _build(format_spec(spec) if isinstance(spec, Mapping) else spec, env, defaults or {})
    policy.seed(seed)
    return policy


def _build(spec: Any, env: Any, defaults: Mapping[str, Any]) -> Policy:
    if isinstance(spec, str):
        name, _, text = spec.partition(":")
        name = name.strip().lower()
        if name not in POLICIES:
            load_plugins()
        if factory := POLICIES.get(name):
            options = parse_options(text)
            check_keywords(f"option of {name}", options, factory)
            if factory is Random and (view := wrapped_view(env)) and view.effects.changes_actions:
                return ThroughWrappers(env, Random(view, **options))
            taken = inspect.signature(factory).parameters
            made = factory(env, **{k: v for k, v in defaults.items() if k in taken} | options)
            return made if isinstance(made, Policy) else _wrap(made, env)
        if not names_a_model(spec if spec[1:3] in (":\\", ":/") or not text else name):
            raise unknown("policy", name, POLICIES)
    if isinstance(spec, str | os.PathLike) and (tuned := tuned_spec(spec, POLICIES)):
        return _build(tuned, env, defaults)
    return _wrap(spec, env)


def is_named(spec: Any) -> bool:
    """Whether a spec comes down to a registered name."""
    return _factory(spec) is not None


def takes_option(spec: Any, option: str) -> bool:
    """Whether this spec's policy is given a default for `option`, or the spec sets it."""
    if (found := _factory(spec)) is None:
        return False
    return option in inspect.signature(found[0]).parameters or option in parse_options(found[1])


def _factory(spec: Any) -> tuple[Callable[..., Policy], str] | None:
    """What makes the policy that a spec names, and the text of its options."""
    spec = format_spec(spec) if isinstance(spec, Mapping) else spec
    if not isinstance(spec, str | os.PathLike):
        return None
    name, _, text = str(spec).partition(":")
    if isinstance(spec, str) and (factory := POLICIES.get(name.strip().lower())):
        return factory, text
    return _factory(tuned_spec(spec, POLICIES))


def _wrap(source: Any, env: Any) -> Policy:
    if isinstance(source, Adaptation):
        return _adapt(source, env)
    if view := wrapped_view(env):
        source = _loaded(source, view)
        if _is_outsider(source):
            return ThroughWrappers(env, _as_policy(source, view, env))
    return _as_policy(source, env)


def _adapt(how: Adaptation, env: Any) -> Policy:
    agent = how.agent
    if isinstance(agent, str | os.PathLike):
        agent = _loaded(agent, find_game(env))
    if not _is_outsider(agent):
        raise PlygroundError(
            "adapt takes a function, an object with predict, a torch module or an SB3 zip, "
            f"not {brief(how.agent)}."
        )
    space = getattr(agent, "observation_space", None)
    if is_sb3(agent):
        from plyground.models.sb3.wrappers import Training

        space = (agent.training if _is_foreign(agent) else Training(agent)).spaces[0]
    return Adapted(env, how, space, lambda view: _as_policy(agent, view))


def _loaded(source: Any, game: Any) -> Any:
    return as_model(source, game) if isinstance(source, str | os.PathLike) else source


def _is_outsider(source: Any) -> bool:
    """Whether it acts on any observations, where our own models know the game's."""
    if isinstance(source, Policy):
        return False
    return _is_foreign(source) or callable(source) or callable(getattr(source, "predict", None))


def _is_foreign(source: Any) -> bool:
    return getattr(source, "kind", None) == "foreign"


def _as_policy(source: Any, env: Any, shown_by: Any = None) -> Policy:
    if callable(getattr(source, "predict", None)):
        return PredictorPolicy(env, source, shown_by)
    if model := as_model(source, find_game(env)):
        if isinstance(env, View) and not getattr(model, "has_scores", False):
            raise PlygroundError(
                "This network only values positions, which needs the game's own observations. "
                "Through wrappers or adapt, a network must give a score for each action."
            )
        return ModelPolicy(env, model)
    if callable(source):
        return FunctionPolicy(env, source)
    raise PlygroundError(
        "A policy is a spec, a model, an object with predict, or a function f(obs, mask), "
        f"not {brief(source)}."
    )


def _check_same_game(policy: Policy, env: Any) -> None:
    if isinstance(policy, ThroughWrappers):
        view, effects = wrapped_view(env), policy.game.effects
        if view is None or view.effects != effects:
            raise PlygroundError(
                f"The policy was made for an env in {', '.join(effects.names)}, and this env has "
                "other wrappers or none. Make it from this env."
            )
        own, other = policy.game.rules, view.rules
    else:
        own, other = policy.game, find_game(env)
    if not same_rules(own, other):
        raise PlygroundError(
            f"The policy was made for {own.env_id or type(own).__name__} {dict(own.arguments)}, "
            f"whose rules are not those of {other.env_id or type(other).__name__} "
            f"{dict(other.arguments)}. Make it from this env."
        )
