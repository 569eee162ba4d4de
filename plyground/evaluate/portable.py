"""What a worker needs in order to rebuild a user's env and policies, with no shared disk."""

import os
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from plyground.envs import registry as games
from plyground.envs.env import GameEnv
from plyground.errors import PlygroundError, brief
from plyground.planners import registry as policies
from plyground.planners.specs import format_spec


class EnvRecipe:
    """An env's id and arguments, with the registrations that this process has made."""

    def __init__(self, env: Any, env_kwargs: Mapping[str, Any] | None = None) -> None:
        if isinstance(env, gym.Env) and env.unwrapped.spec:
            if isinstance(env.unwrapped, GameEnv) and env.spec and env.spec.additional_wrappers:
                raise PlygroundError("Pass the env without wrappers: games are played by its id.")
            spec = env.unwrapped.spec
            own = {k: v for k, v in spec.kwargs.items() if k not in ("game", "render_mode")}
            env, env_kwargs = spec.id, own | dict(env_kwargs or {})
        if not isinstance(env, str):
            raise PlygroundError(f"env must be an id or come from gym.make, not {brief(env)}.")
        self.id = games.resolve_id(env)
        self.kwargs = dict(env_kwargs or {})
        self._spec = gym.spec(self.id)
        self._game = games.GAMES.get(self.id)
        self._policies = dict(policies.POLICIES)

    def make(self, **extra: Any) -> gym.Env[Any, Any]:
        gym.registry.setdefault(self.id, self._spec)
        if self._game:
            games.GAMES.setdefault(self.id, self._game)
        for name, factory in self._policies.items():
            policies.POLICIES.setdefault(name, factory)
        try:
            return gym.make(self.id, **(self.kwargs | extra))
        except (gym.error.Error, TypeError) as error:
            raise PlygroundError(f"Cannot make {self.id}: {error}") from error


def label_policies(given: Any) -> dict[str, Any]:
    """Each policy under a label of its own: a mapping's key, its spec, or its name."""
    if isinstance(given, Mapping):
        labelled = {str(label): policy for label, policy in given.items()}
    else:
        labelled = {}
        for policy in given if isinstance(given, list | tuple) else [given]:
            label = name = _name(policy)
            while label in labelled:
                label = f"{name} #{len(labelled) + 1}" if label == name else label + "'"
            labelled[label] = policy
    if not labelled:
        raise PlygroundError("Give at least one policy.")
    return labelled


def describe_policy(policy: Any) -> str | None:
    """The spec that remakes a policy, or None for an object."""
    return _name(policy) if isinstance(policy, str | os.PathLike | Mapping) else None


def _name(policy: Any) -> str:
    if isinstance(policy, str | os.PathLike):
        return str(policy)
    if isinstance(policy, Mapping):
        return format_spec(policy)
    return str(getattr(policy, "__name__", type(policy).__name__))
