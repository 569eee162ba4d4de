"""What is known of a user's wrappers. One that is not known to look on may do anything."""

import copy
import pickle
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np

from plyground.core.game import AnyGame
from plyground.envs.env import GameEnv
from plyground.util.errors import PlygroundError
from plyground.util.global_generators import global_generators_seeded

#: The libraries' wrappers that check, record or show an episode. Imagined steps must skip them.
ONLOOKERS = {
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "KeepLastStep",
}
#: Those that leave observations and actions alone. A score is the game's own, whatever the reward.
_PASS_THROUGH = ONLOOKERS | {
    "Autoreset",
    "ClipReward",
    "DictInfoToList",
    "NormalizeReward",
    "TimeLimit",
    "TransformReward",
    "VecCheckNan",
    "VecMonitor",
    "VecVideoRecorder",
}
#: Those that carry nothing from one episode into the next.
_FORGETFUL = ONLOOKERS | {
    "ClipReward",
    "DtypeObservation",
    "FlattenObservation",
    "FrameStackObservation",
    "RescaleObservation",
    "ReshapeObservation",
    "TimeLimit",
}
_FORGETFUL_ENVS = ("gymnasium.envs.classic_control.", "gymnasium.envs.toy_text.")
LIBRARIES = ("gymnasium.", "plyground.", "sb3_contrib.", "stable_baselines3.")


@dataclass(frozen=True)
class Effects:
    """The wrappers that may stand between an agent and the game. False if there are none.

    A flag that is set is certain. One that is not promises nothing: whoever bypasses these
    wrappers must check each step.
    """

    names: tuple[str, ...] = ()
    changes_observations: bool = False
    changes_actions: bool = False
    #: The game's action for each of the agent's, if they are renumbered.
    order: tuple[int, ...] | None = None
    #: Whether they offer masks of their own.
    has_masks: bool = False

    def __bool__(self) -> bool:
        return bool(self.names)

    @property
    def changes_either(self) -> bool:
        return self.changes_observations or self.changes_actions


_KNOWN: WeakKeyDictionary[Any, Effects] = WeakKeyDictionary()


def layers(env: Any) -> list[Any]:
    """The wrappers of a lone or vector env, the outermost first."""
    found = []
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper) or hasattr(env, "step_wait"):
        if (inner := _inner(env)) is None:
            break
        found.append(env)
        env = inner
    return found


def is_onlooker(layer: Any) -> bool:
    return _is_one_of(layer, ONLOOKERS)


def forgets_its_episodes(env: gym.Env[Any, Any]) -> bool:
    """Whether it is known that a seeded reset leaves nothing of what came before."""
    inner = type(env.unwrapped)
    is_known = inner is GameEnv or inner.__module__.startswith(_FORGETFUL_ENVS)
    return is_known and all(
        _is_one_of(layer, _FORGETFUL) or (inner is GameEnv and _passes_through(layer))
        for layer in layers(env)
    )


def wrappers_memory(env: gym.Env[Any, Any]) -> bytes | None:
    """All that the wrappers of one of our games hold, if it can be told. A copy costs far more."""
    if type(inner := env.unwrapped) is not GameEnv:
        return None
    held = [
        {name: value for name, value in vars(layer).items() if name not in ("env", "_cached_spec")}
        for layer in layers(env)
        if not _is_one_of(layer, _FORGETFUL)
    ]
    if any(callable(value) for one in held for value in one.values()):
        return None  # A function's pickle is only its name.
    with suppress(Exception):
        return pickle.dumps((held, sorted(vars(inner).keys() - {"_np_random", "_np_random_seed"})))
    return None


def lone_effects(env: gym.Env[Any, Any], game: AnyGame) -> Effects:
    if not (active := _active(env)):
        return Effects()
    if env not in _KNOWN:
        inner = env.unwrapped
        effects = Effects(
            names=tuple(type(layer).__name__ for layer in active),
            changes_observations=env.observation_space != inner.observation_space
            or any(isinstance(layer, gym.ObservationWrapper) for layer in active),
            changes_actions=env.action_space != inner.action_space
            or any(_is_one_of(layer, {"StickyAction"}) for layer in active),
            has_masks=any(hasattr(layer, "action_masks") for layer in active),
        )
        if not all(_runs(layer, "step", gym.Wrapper, gym.ObservationWrapper) for layer in active):
            # Wrappers that cannot be copied are taken as a plain loop would take them.
            with suppress(Exception), global_generators_seeded(0):
                effects = _with_order(effects, env, game)
        _KNOWN[env] = effects
    return _KNOWN[env]


def remote_effects(venv: Any) -> Effects:
    """The wrappers inside SB3's worker processes can be known only by their names."""
    every = re.findall(r"<(\w+)(?=<)", venv.env_method("__str__", indices=0)[0])[:-1]
    names = tuple(name for name in every if name not in {*_PASS_THROUGH, "ActionMasker"})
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
    for layer in _active(env):
        inner, name = _inner(layer), type(layer).__name__
        if layer.action_space != inner.action_space or not _passes_actions(layer):
            raise PlygroundError(
                f"{name} changes a batch's actions, so no policy can tell which are legal. "
                "Put that wrapper around each env."
            )
        changes_observations = (
            effects.changes_observations
            or layer.observation_space != inner.observation_space
            or isinstance(layer, gym.vector.VectorObservationWrapper)
            or normalizes(layer)
        )
        names = name, *effects.names
        effects = replace(effects, names=names, changes_observations=changes_observations)
    return effects


def normalizes(layer: Any) -> bool:
    return bool(vars(layer).get("norm_obs")) or type(layer).__name__ == "NormalizeObservation"


def _active(env: Any) -> list[Any]:
    return [layer for layer in layers(env) if not _passes_through(layer)]


def _passes_through(layer: Any) -> bool:
    """By its name, or because none of its own code can touch an action or an observation."""
    return _is_one_of(layer, _PASS_THROUGH) or (
        _runs(layer, "step", gym.Wrapper, gym.RewardWrapper)
        and _runs(layer, "reset", gym.Wrapper)
        and not hasattr(layer, "action_masks")
        and (layer._action_space, layer._observation_space) == (None, None)
    )


def _runs(layer: Any, method: str, *bases: type) -> bool:
    function = getattr(getattr(layer, method), "__func__", None)
    return any(function is getattr(base, method) for base in bases)


def _is_one_of(layer: Any, names: set[str]) -> bool:
    return type(layer).__name__ in names and type(layer).__module__.startswith(LIBRARIES)


class _ArrivedError(BaseException):
    """Carries what came through the wrappers, and stops the step before it is made."""


class _Receiver(GameEnv):
    """Calls every action legal, so that no wrapper holds one back."""

    is_listening = False

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self.is_listening = False
        return super().reset(**arguments)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.is_listening:
            raise _ArrivedError(int(action))
        return super().step(action)

    def action_masks(self) -> Any:
        return np.ones(self.game.num_actions, np.bool_)

    def _present(self, score: float, statistic: int) -> tuple[Any, dict[str, Any]]:
        self.shown, info = super()._present(score, statistic)
        self.offered = info["action_mask"] = np.ones_like(info["action_mask"])
        return self.shown.copy(), info


def _with_order(effects: Effects, env: gym.Env[Any, Any], game: AnyGame) -> Effects:
    """Send each action into a copy of the wrappers once, to see which of the game's it is."""
    receiver = _Receiver(game)
    receiver.spec = env.unwrapped.spec
    outer: Any = receiver
    memo: dict[int, Any] = {id(env.unwrapped): receiver}
    for layer in reversed(layers(env)):
        if not is_onlooker(layer):
            outer = _copy_layer(layer, memo)
        memo[id(layer)] = outer
    arrived: dict[int, int] = {}
    for action in range(count := int(outer.action_space.n)):
        observation, info = outer.reset(seed=action)
        if not np.array_equal(observation, receiver.shown):
            effects = replace(effects, changes_observations=True)
        if info.get("action_mask", receiver.offered) is not receiver.offered:
            effects = replace(effects, has_masks=True)
        receiver.is_listening = True
        try:
            outer.step(action)
        except _ArrivedError as error:
            arrived[action] = error.args[0]
    if all(sent == got for sent, got in arrived.items()) and count == game.num_actions:
        return effects
    order = tuple(arrived.values())
    is_fixed = len(order) == count and (count != game.num_actions or len(set(order)) == count)
    return replace(effects, changes_actions=True, order=order if is_fixed else None)


def _passes_actions(layer: Any) -> bool:
    def stop(actions: Any) -> None:
        raise _ArrivedError(actions)

    inner = _stub(num_envs=layer.num_envs, step=stop, step_async=stop)
    copied = _copy_layer(layer, {id(_inner(layer)): inner})
    space = getattr(layer, "single_action_space", layer.action_space)
    for first in range(getattr(space, "n", 1)):
        actions = (first + np.arange(layer.num_envs)) % getattr(space, "n", 1)
        try:
            with suppress(AttributeError, AssertionError, TypeError):  # It wants a reset first.
                copied.step(actions.copy())
        except _ArrivedError as error:
            if not np.array_equal(error.args[0], actions):
                return False
    return True


def _inner(layer: Any) -> Any:
    return vars(layer).get("venv", vars(layer).get("env"))


def _copy_layer(layer: Any, memo: dict[int, Any]) -> Any:
    """A wrapper around what `memo` puts in its env's place, with stubs for files and sockets."""
    copied = memo[id(layer)] = object.__new__(type(layer))
    for name, value in vars(layer).items():
        attempt = dict(memo)  # A failed copy leaves half-made objects in it.
        try:
            vars(copied)[name] = copy.deepcopy(value, attempt)
        except Exception:
            vars(copied)[name] = _stub()
    return copied


def _stub(**attributes: Any) -> Any:
    from unittest.mock import MagicMock  # Slow to import, and seldom needed.

    return MagicMock(**attributes)
