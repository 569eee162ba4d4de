"""What a user's wrappers do to one of our envs, found by playing through copies of them."""

import copy
import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector.utils import batch_space

from plyground.core.game import AnyGame
from plyground.envs.env import GameEnv
from plyground.util.errors import PlygroundError
from plyground.util.global_generators import global_generators_seeded

_PROBE_STEPS = 500
#: Gymnasium's and SB3's wrappers that draw or check. A probe must not reach them.
_DISPLAYS = {"HumanRendering", "PassiveEnvChecker", "RecordVideo", "RenderCollection"}
#: Those that leave observations and actions alone. A score is the game's own, whatever the reward.
_ONLOOKERS = _DISPLAYS | {
    "Autoreset",
    "ClipReward",
    "DictInfoToList",
    "Monitor",
    "NormalizeReward",
    "OrderEnforcing",
    "RecordEpisodeStatistics",
    "TimeLimit",
    "TransformReward",
    "VecCheckNan",
    "VecMonitor",
    "VecVideoRecorder",
    "Watched",
}
_LIBRARIES = ("gymnasium.", "plyground.", "sb3_contrib.", "stable_baselines3.")


@dataclass(frozen=True)
class Effects:
    """What wrappers change between an agent and the game. False if they only look on."""

    names: tuple[str, ...] = ()
    changes_observations: bool = False
    changes_actions: bool = False
    #: The game's action for each of the agent's, or None if that is not fixed.
    order: tuple[int, ...] | None = None
    #: Whether they offer masks that are not the game's.
    has_masks: bool = False

    def __bool__(self) -> bool:
        return self.changes_observations or self.changes_actions or self.has_masks


_PROBED: WeakKeyDictionary[Any, Effects] = WeakKeyDictionary()


def layers(env: Any) -> list[Any]:
    """The wrappers of a lone or vector env, the outermost first."""
    found = []
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper) or hasattr(env, "step_wait"):
        if (inner := _inner(env)) is None:
            break
        found.append(env)
        env = inner
    return found


def lone_effects(env: gym.Env[Any, Any], game: AnyGame) -> Effects:
    if not (active := _active(layers(env))):
        return Effects()
    if env not in _PROBED:
        names = tuple(type(layer).__name__ for layer in active)
        try:
            with global_generators_seeded(0):
                _PROBED[env] = replace(_probe(env, game), names=names)
        except Exception as error:
            if all(isinstance(layer, gym.ObservationWrapper) for layer in active):
                return Effects(names, changes_observations=True)
            raise PlygroundError(
                f"Cannot tell what {', '.join(names)} does to {game.env_id}: playing through a "
                f"copy fails with {error!r}. Pass the env without it."
            ) from error
    return _PROBED[env]


def remote_effects(venv: Any) -> Effects:
    """The wrappers inside SB3's worker processes can be known only by their names."""
    every = re.findall(r"<(\w+)(?=<)", venv.env_method("__str__", indices=0)[0])[:-1]
    names = tuple(name for name in every if name not in {*_ONLOOKERS, "ActionMasker"})
    is_lone_viewer = len(names) == 1 and venv.env_is_wrapped(gym.ObservationWrapper, indices=0)[0]
    if not (is_lone_viewer or all(map(_changes_only_observations, names))):
        raise PlygroundError(
            f"Cannot tell what {', '.join(names)} does in another process. Make the policy from a "
            "DummyVecEnv of the same envs or, if they only look on, from an env without them."
        )
    return Effects(names, changes_observations=bool(names), has_masks=bool(names))


def _changes_only_observations(name: str) -> bool:
    kind = vars(gym.wrappers).get(name, object)
    return issubclass(kind, gym.ObservationWrapper | gym.wrappers.FrameStackObservation)


def add_vector_effects(env: Any, effects: Effects) -> Effects:
    """`effects`, of the sub-envs' wrappers, with those of the wrappers around the whole batch."""
    for layer in _active(layers(env)):
        inner, name = _inner(layer), type(layer).__name__
        if layer.action_space != inner.action_space or not _passes_actions(layer):
            raise PlygroundError(
                f"{name} changes a batch's actions, so no policy can tell which are legal. "
                "Put that wrapper around each env."
            )
        if (
            layer.observation_space != inner.observation_space
            or isinstance(layer, gym.vector.VectorObservationWrapper)
            or normalizes(layer)
            or not _passes_observations(layer)
        ):
            effects = replace(effects, names=(name, *effects.names), changes_observations=True)
    return effects


def normalizes(layer: Any) -> bool:
    return bool(vars(layer).get("norm_obs")) or type(layer).__name__ == "NormalizeObservation"


def _active(wrappers: list[Any]) -> list[Any]:
    return [layer for layer in wrappers if not _is_one_of(layer, _ONLOOKERS)]


def _is_one_of(layer: Any, names: set[str]) -> bool:
    return type(layer).__name__ in names and type(layer).__module__.startswith(_LIBRARIES)


class _Spy(GameEnv):
    """Lists the actions that reach the game."""

    def __init__(self, game: AnyGame) -> None:
        super().__init__(game)
        self.taken: list[int] = []

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.taken.append(int(action))
        return super().step(action)


def _probe(env: gym.Env[Any, Any], game: AnyGame) -> Effects:
    spy = _Spy(game)
    spy.spec = env.unwrapped.spec
    outer: Any = spy
    memo: dict[int, Any] = {id(env.unwrapped): spy}
    for layer in reversed(layers(env)):
        if not _is_one_of(layer, _DISPLAYS):
            outer = _copy_layer(layer, memo)
        memo[id(layer)] = outer
    if not isinstance(outer.action_space, gym.spaces.Discrete):
        return Effects(changes_actions=True)
    # Legal actions first, since a wrapper that only replaces illegal ones changes no plan.
    effects = _play(outer, spy, legal_only=True) if outer.action_space == spy.action_space else None
    if effects is None or effects.changes_actions:
        return replace(_play(outer, spy, legal_only=False), changes_actions=True)
    return replace(effects, order=None)


def _play(outer: Any, spy: _Spy, *, legal_only: bool) -> Effects:
    game, count, draws = spy.game, int(outer.action_space.n), random.Random(0)
    reached = [Counter[int]() for _ in range(count)]
    sees_other = outer.observation_space != spy.observation_space
    acts_other = has_masks = False
    observation, info = outer.reset(seed=0)
    for _ in range(_PROBE_STEPS if legal_only else max(_PROBE_STEPS, 20 * count)):
        own = spy.action_masks()
        sees_other = sees_other or not np.array_equal(observation, game.observation(spy.state))
        offered = info.get("action_mask", own), outer.get_wrapper_attr("action_masks")()
        has_masks = has_masks or not all(np.array_equal(mask, own) for mask in offered)
        is_over, spy.taken = not own.any(), []
        if not is_over:
            action = draws.choice(game.legal_actions(spy.state) if legal_only else range(count))
            observation, _, terminated, truncated, info = outer.step(action)
            is_over = terminated or truncated
            acts_other = acts_other or spy.taken != [action]
            if acts_other and legal_only:
                break
            reached[action].update(spy.taken[:1])
        if is_over:
            observation, info = outer.reset()
    # The usual action counts, so that sticky actions keep their order.
    order = tuple(a for one in reached for a, times in one.items() if times > 0.6 * one.total())
    return Effects((), sees_other, acts_other, order if len(order) == count else None, has_masks)


class _ReachedError(Exception):
    """Carries the actions that came through a vector wrapper."""


def _passes_actions(layer: Any) -> bool:
    def stop(actions: Any) -> None:
        raise _ReachedError(actions)

    twin = _around(layer, step=stop, step_async=stop)
    space = getattr(layer, "single_action_space", layer.action_space)
    for first in range(getattr(space, "n", 1)):
        actions = (first + np.arange(layer.num_envs)) % getattr(space, "n", 1)
        try:
            with suppress(AttributeError, AssertionError, TypeError):  # It wants a reset first.
                twin.step(actions.copy())
        except _ReachedError as reached:
            if not np.array_equal(reached.args[0], actions):
                return False
    return True


def _passes_observations(layer: Any) -> bool:
    space = copy.deepcopy(layer.observation_space)
    is_gymnasiums = isinstance(layer, gym.vector.VectorWrapper)
    shown = (space if is_gymnasiums else batch_space(space, layer.num_envs)).sample()
    start: Any = copy.deepcopy((shown, {}) if is_gymnasiums else shown)
    with suppress(Exception):  # It wants a real env, and its space is unchanged.
        returned = _around(layer, reset=lambda **_: start).reset()
        return data_equivalence(shown, returned[0] if is_gymnasiums else returned)
    return True


def _around(layer: Any, **methods: Any) -> Any:
    """A copy of a vector wrapper, around an env that has only these methods."""
    return _copy_layer(layer, {id(_inner(layer)): _sink(num_envs=layer.num_envs, **methods)})


def _inner(layer: Any) -> Any:
    return vars(layer).get("venv", vars(layer).get("env"))


def _copy_layer(layer: Any, memo: dict[int, Any]) -> Any:
    """A wrapper around what `memo` puts in its env's place. Its files and sockets lead nowhere."""
    twin = memo[id(layer)] = object.__new__(type(layer))
    for name, value in vars(layer).items():
        attempt = dict(memo)  # A failed copy leaves half-made objects in it.
        try:
            vars(twin)[name] = copy.deepcopy(value, attempt)
        except Exception:
            vars(twin)[name] = _sink()
    return twin


def _sink(**attributes: Any) -> Any:
    from unittest.mock import MagicMock  # Slow to import, and seldom needed.

    return MagicMock(**attributes)
