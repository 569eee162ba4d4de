"""What a worker needs in order to rebuild a user's env and policies, with no shared disk."""

import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from plyground.envs import registry as games
from plyground.envs.env import GameEnv
from plyground.envs.interop.copies import EnvTemplate
from plyground.envs.interop.plain import KeepLastStep, PlainGame
from plyground.envs.interop.unwrap import make_plain_env, own_game, step_limit
from plyground.envs.interop.wrappers import layers
from plyground.models.named_networks import NETWORKS
from plyground.policies.grammar import Spec, name_of
from plyground.policies.kinds import Kind, kind_of
from plyground.policies.names import POLICIES, is_clairvoyant
from plyground.util.errors import PlygroundError, brief

_FROM_GYM_MAKE = (
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.TimeLimit,
)


class EnvRecipe:
    """An env's id and arguments, with the registrations that this process has made.

    Its envs are for evaluation, so their episodes start at the opening.
    """

    def __init__(self, env: Any, env_kwargs: Mapping[str, Any] | None = None) -> None:
        games.load_plugins()  # Here, since a cluster's workers may not have them installed.
        if isinstance(env, str):
            env = games.resolve_id(env)
        id = env if isinstance(env, str) else getattr(own_game(env), "env_id", "")
        self.kwargs = games.from_the_opening(id, env_kwargs or {})
        if (env_kwargs or {}).get("starts") is not None and "starts" not in self.kwargs:
            warnings.warn("starts is for training: these games begin at the opening.", stacklevel=1)
        opponent = self.kwargs.get("opponent")
        if isinstance(opponent, Mapping) and not (table := Spec.of(opponent)).is_plain:
            self.kwargs["opponent"] = table  # Shown and stored by its label, with no address.
        self._policies, self._networks = dict(POLICIES), dict(NETWORKS)
        #: An env that was given as an object, and that no id makes. Copies keep its wrappers.
        self._template: EnvTemplate | None = None
        if isinstance(env, gym.Env):
            inner, spec = env.unwrapped, env.unwrapped.spec
            game = inner.game if isinstance(inner, GameEnv) else PlainGame(env)
            own = dict(game.arguments)
            if isinstance(inner, GameEnv):
                own |= spec.kwargs if spec and spec.id == game.env_id else {}
                left_out = ("game", "render_mode", *games.start_arguments(id))
                own = {k: v for k, v in own.items() if k not in left_out}
                own |= {"max_episode_steps": limit} if (limit := step_limit(env)) else {}
            if not (
                isinstance(inner, GameEnv) and spec and spec.id == game.env_id and is_as_made(env)
            ):
                if self.kwargs:
                    raise PlygroundError("env_kwargs go with an env's id, not with an env.")
                self.id, self.kwargs = game.env_id or type(game).__name__, own
                self._template, self._games = EnvTemplate(env), _registrations(self.id)
                return
            env, self.kwargs = spec.id, own | self.kwargs
        if not isinstance(env, str):
            raise PlygroundError(f"env must be an id or come from gym.make, not {brief(env)}.")
        self.id = env
        self._games = _registrations(self.id)
        if not self._games:  # It may be one of our games in wrappers, which is made by its own id.
            with make_plain_env(self.id, **self.kwargs) as made:
                self._games = _registrations(getattr(own_game(made), "env_id", ""))
        self._specs = {id: gym.spec(id) for id in (self.id, *self._games)}

    @property
    def is_copied(self) -> bool:
        """Whether `make` copies an object of the user's."""
        return self._template is not None

    def make(self, **extra: Any) -> gym.Env[Any, Any]:
        if isinstance(inner := (env := self._make(**extra)).unwrapped, GameEnv):
            inner._drop_starts()  # A copy's, or those that its id was registered with.
        return env

    def _make(self, **extra: Any) -> gym.Env[Any, Any]:
        # A worker outlives a job, and may hold an older definition under the same name.
        POLICIES.update(self._policies)
        NETWORKS.update(self._networks)
        games.GAMES.update(self._games)
        if self._template is not None:
            return KeepLastStep(self._template.make())
        gym.registry.update(self._specs)
        if self.id not in self._games:
            return make_plain_env(self.id, **(self.kwargs | extra))
        try:
            return gym.make(self.id, **(self.kwargs | extra))
        except (gym.error.Error, TypeError) as error:
            raise PlygroundError(f"Cannot make {self.id}: {error}") from error


def is_as_made(env: gym.Env[Any, Any]) -> bool:
    """Whether it has no wrappers but those of `gym.make`."""
    return all(type(layer) in _FROM_GYM_MAKE for layer in layers(env))


def _registrations(id: str) -> dict[str, games.Registration]:
    return {id: games.GAMES[id]} if id in games.GAMES else {}


def label_policies(given: Any) -> dict[str, Any]:
    """Each policy under a label of its own: a mapping's key, its spec, or its name."""
    if isinstance(given, Mapping):
        labelled = {str(label): policy for label, policy in given.items()}
    else:
        labelled = {}
        for policy in given if isinstance(given, list | tuple) else [given]:
            label = name = name_of(policy)
            while label in labelled:
                label = f"{name} #{len(labelled) + 1}" if label == name else label + "'"
            labelled[label] = policy
    if not labelled:
        raise PlygroundError("Give at least one policy.")
    marked = {_marked(label, policy): policy for label, policy in labelled.items()}
    if len(marked) < len(labelled):
        raise PlygroundError(f"Two policies would have one label, among {brief(list(marked))}.")
    return marked


def _marked(label: str, policy: Any) -> str:
    """No table may show the score of a policy that sees hidden state without saying so."""
    is_said = "clairvoyant=true" in label.lower().replace(" ", "")
    return f"{label} (clairvoyant=true)" if is_clairvoyant(policy) and not is_said else label


def describe_policy(policy: Any) -> str | None:
    """The text of a policy's spec, or None for an object."""
    return name_of(policy) if kind_of(policy) is Kind.SPEC else None
