"""What a worker needs in order to rebuild a user's env and policies, with no shared disk."""

import copy
import os
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from plyground.envs import registry as games
from plyground.envs.env import GameEnv
from plyground.envs.plain import PlainGame, Watched
from plyground.envs.unwrap import make_plain_env
from plyground.errors import PlygroundError, brief
from plyground.planners import registry as policies
from plyground.planners.specs import format_spec


class EnvRecipe:
    """An env's id and arguments, with the registrations that this process has made."""

    def __init__(self, env: Any, env_kwargs: Mapping[str, Any] | None = None) -> None:
        self.kwargs = dict(env_kwargs or {})
        games.load_plugins()  # Here, since a cluster's workers may not have them installed.
        if isinstance(env, str):
            env = games.resolve_id(env)
        self._policies = dict(policies.POLICIES)
        #: A plain env that was given as an object. Copies of it keep its wrappers.
        self._template = None
        if isinstance(env, gym.Env) and not isinstance(env.unwrapped, GameEnv):
            if self.kwargs:
                raise PlygroundError("env_kwargs go with an env's id, not with an env.")
            plain = PlainGame(env)
            self.id, self.kwargs, self._template = plain.env_id, dict(plain.arguments), env
            return
        if isinstance(env, gym.Env) and (spec := env.spec):
            if spec.additional_wrappers:
                raise PlygroundError("Pass the env without wrappers: games are played by its id.")
            own = {k: v for k, v in spec.kwargs.items() if k not in ("game", "render_mode")}
            if spec.max_episode_steps:
                own["max_episode_steps"] = spec.max_episode_steps
            env, self.kwargs = spec.id, own | self.kwargs
        if not isinstance(env, str):
            raise PlygroundError(f"env must be an id or come from gym.make, not {brief(env)}.")
        self.id = env
        self._spec = gym.spec(self.id)
        self._game = games.GAMES.get(self.id)

    def make(self, **extra: Any) -> gym.Env[Any, Any]:
        # A worker outlives a job, and may hold an older definition under the same name.
        policies.POLICIES.update(self._policies)
        if self._template is not None:
            return Watched(_copy_of(self._template))
        gym.registry[self.id] = self._spec
        if self._game is None:
            return make_plain_env(self.id, **(self.kwargs | extra))
        games.GAMES[self.id] = self._game
        try:
            return gym.make(self.id, **(self.kwargs | extra))
        except (gym.error.Error, TypeError) as error:
            raise PlygroundError(f"Cannot make {self.id}: {error}") from error


def _copy_of(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    try:
        return copy.deepcopy(env)
    except Exception as error:
        raise PlygroundError(
            f"Each policy plays its own copy of the env, and copying fails with {error!r}. "
            "Register the env with Gymnasium and pass its id."
        ) from error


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
