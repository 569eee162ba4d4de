"""Policies by name, and `make_policy`, which turns anything that names one into a Policy."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from plyground.envs.registry import load_plugins
from plyground.envs.unwrap import find_game
from plyground.errors import PlygroundError, brief, check_keywords, unknown
from plyground.planners.external import FunctionPolicy, PredictorPolicy
from plyground.planners.policy import Policy
from plyground.planners.simple import ModelPolicy
from plyground.planners.sources import as_model, names_a_model
from plyground.planners.specs import format_spec, parse_options
from plyground.planners.tuned import tuned_spec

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
    model or its path, the folder of a `tune` run, an object with SB3's `predict`, or a function
    `f(obs, mask) -> action`.
    `defaults` are options for a named policy that takes them and was not given them.
    """
    if isinstance(spec, Policy):
        _check_same_game(spec, env)
        if seed is not None:
            spec.seed(seed)
        return spec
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
            taken = inspect.signature(factory).parameters
            made = factory(env, **{k: v for k, v in defaults.items() if k in taken} | options)
            return made if isinstance(made, Policy) else _wrap(made, env)
        if not names_a_model(spec if spec[1:3] in (":\\", ":/") or not text else name):
            raise unknown("policy", name, POLICIES)
    if isinstance(spec, str | os.PathLike) and (tuned := tuned_spec(spec, POLICIES)):
        return _build(tuned, env, defaults)
    return _wrap(spec, env)


def _wrap(source: Any, env: Any) -> Policy:
    if callable(getattr(source, "predict", None)):
        return PredictorPolicy(env, source)
    if model := as_model(source, find_game(env)):
        return ModelPolicy(env, model)
    if callable(source):
        return FunctionPolicy(env, source)
    raise PlygroundError(
        "A policy is a spec, a model, an object with predict, or a function f(obs, mask), "
        f"not {brief(source)}."
    )


def _check_same_game(policy: Policy, env: Any) -> None:
    """States of one game would be nonsense to another's compiled rules."""
    own, other = policy.game, find_game(env)
    shapes = own.observation_space.shape, other.observation_space.shape
    if (type(own), own.env_id) != (type(other), other.env_id) or shapes[0] != shapes[1]:
        raise PlygroundError(
            f"The policy was made for {own.env_id} {dict(own.arguments)}, "
            f"not {other.env_id} {dict(other.arguments)}. Make it from this env."
        )
