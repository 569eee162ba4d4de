"""A plain Gymnasium env as a Game whose states are snapshots of it.

An action leads to a state in which chance moves, and chance is one step of a copy of the env
with a fresh random stream. Such a game can be sampled, but its outcomes cannot be listed.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, SupportsFloat

import gymnasium as gym
import numpy as np

from plyground.core.evaluator import Evaluator
from plyground.core.game import CHANCE, TERMINAL, Array, Game
from plyground.envs.interop.copies import AnyEnv, EnvCopy
from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.limits import MAX_ACTIONS


class KeepLastStep(gym.Wrapper[Any, Any, Any, Any]):
    """Remembers what an env last returned, which Gymnasium gives no way to ask for."""

    observation: Any = None
    info: Mapping[str, Any] = {}
    is_over = False

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        self.observation, self.info, self.is_over = observation, info, False
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self.observation, _, terminated, truncated, self.info = result
        self.is_over = bool(terminated or truncated)
        return result


def observed_mask(observation: Any) -> Any:
    """The mask inside an observation, where PettingZoo and RLlib keep it, or None."""
    return observation.get("action_mask") if isinstance(observation, Mapping) else None


def find_mask(env: AnyEnv, observation: Any, info: Mapping[str, Any]) -> Any:
    """An env's mask of legal actions, or None. A wrapper's own comes before the env's."""
    while isinstance(env, gym.Wrapper):
        if hasattr(env, "action_masks"):
            return env.action_masks()
        env = env.env
    if (mask := info.get("action_mask")) is not None:
        return mask
    return env.action_masks() if hasattr(env, "action_masks") else observed_mask(observation)


class Snapshot:
    """An env at one moment. Two are equal if an agent could not tell them apart.

    Copying costs far more than stepping, so a snapshot hands its copy on to its first successor.
    If it is needed again, it replays its `origin` from an ancestor that kept one.
    """

    __slots__ = ("copy", "is_over", "key", "live", "mask", "observation", "origin", "reward")

    def __init__(self, observation: Any, mask: Array | None, reward: float, is_over: bool) -> None:
        # An env may write its next observation into the same buffer.
        self.observation = _detached(observation)
        self.mask = mask
        self.reward = reward
        self.is_over = is_over
        self.key = _frozen(observation), _frozen(mask), reward, is_over
        #: The env itself, which is copied only if a planner looks ahead.
        self.live: AnyEnv | None = None
        self.copy: EnvCopy | None = None
        #: The choice and the seed that led here. None once it keeps its copy for good.
        self.origin: tuple[Choice, int] | None = None

    def __eq__(self, other: object) -> bool:
        # Two live snapshots may differ in what is hidden, such as the steps left.
        if not isinstance(other, Snapshot) or self.live or other.live:
            return self is other
        return self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Choice(NamedTuple):
    """An action that is about to be taken. With no snapshot, the reset that starts an episode."""

    snapshot: Snapshot | None
    action: int


class PlainGame(Game[Any]):
    has_rules = has_afterstates = False

    def __init__(self, env: AnyEnv) -> None:
        spec, actions = env.unwrapped.spec, env.action_space
        self.env_id = spec.id if spec else type(env.unwrapped).__name__
        if not isinstance(actions, gym.spaces.Discrete) or actions.start != 0:
            raise PlygroundError(
                f"Policies need actions numbered from 0, as in Discrete(n), and {self.env_id} has "
                f"{brief(actions)}. A wrapper such as gymnasium.wrappers.TransformAction can "
                "convert them."
            )
        self.num_actions = check_int(f"{self.env_id}'s action count", actions.n, 1, MAX_ACTIONS)
        self.observation_space = env.observation_space
        self.arguments = (
            {k: v for k, v in spec.kwargs.items() if k != "render_mode"} if spec else {}
        )
        self.env = env
        #: Whether the same seed has always given the same step. Not so with a global generator.
        self._replays = True

    def snapshot(self, env: AnyEnv, observation: Any = None, mask: Any = None) -> Snapshot:
        """The current state of `env`, which is good until `env` next steps."""
        if isinstance(env, KeepLastStep):
            mask = self._mask(env, env.observation, env.info)
            state = Snapshot(env.observation, mask, 0.0, env.is_over)
        elif observation is not None:
            mask = self._mask(env, observation, {"action_mask": mask})
            state = Snapshot(observation, mask, 0.0, False)
        else:
            raise PlygroundError(f"The state of {self.env_id} is unknown without its observation.")
        state.live = env
        return state

    def initial_state(self) -> Choice:
        return Choice(None, 0)

    def to_move(self, state: Snapshot | Choice) -> int:
        if isinstance(state, Choice):
            return CHANCE
        return TERMINAL if state.is_over else 0

    def is_legal(self, state: Snapshot, action: int) -> bool:
        return state.mask is None or bool(state.mask[action])

    def random_action(self, state: Snapshot, uniform: float) -> int:
        if state.mask is None:
            return int(uniform * self.num_actions)
        legal = np.flatnonzero(state.mask)
        return int(legal[int(uniform * len(legal))])

    def apply(self, state: Snapshot, action: int) -> tuple[Choice, float]:
        return Choice(state, int(action)), 0.0

    def sample(self, state: Choice, uniform: float) -> Snapshot:
        seed = int(uniform * 2**53)
        if state.snapshot is None:
            copy = EnvCopy(self.env)
            copy.reseed(seed)
            observation, info = copy.env.reset(seed=seed)
            outcome = Snapshot(observation, self._mask(copy.env, observation, info), 0.0, False)
            outcome.copy = EnvCopy(copy.env)  # The reset may have made new generators.
            return outcome
        outcome = self._step(self._take_copy(state.snapshot), state.action, seed)
        outcome.origin = (state, seed) if self._replays else None
        return outcome

    def chance_points(self, state: Choice, outcome: Snapshot) -> float:
        return outcome.reward

    def observation(self, state: Snapshot | Choice) -> Any:
        shown = state.snapshot if isinstance(state, Choice) else state
        if shown is None:
            return np.zeros(self.observation_space.shape or (), self.observation_space.dtype)
        return shown.observation

    def observe(self, state: Snapshot | Choice, out: Array) -> None:
        out[...] = self.observation(state)

    def render_text(self, state: Snapshot | Choice) -> str:
        return f"observation {self.observation(state)}"

    def _mask(self, env: AnyEnv, observation: Any, info: Mapping[str, Any]) -> Array | None:
        if (mask := find_mask(env, observation, info)) is None:
            return None
        legal = np.array(mask, np.bool_).ravel()
        if len(legal) != self.num_actions:
            raise PlygroundError(
                f"{self.env_id} has {self.num_actions} actions, but its mask is {brief(mask)}."
            )
        return legal if legal.any() else None

    def _step(self, copy: EnvCopy, action: int, seed: int) -> Snapshot:
        copy.reseed(seed)
        observation, reward, terminated, truncated, info = copy.env.step(action)
        mask = self._mask(copy.env, observation, info)
        outcome = Snapshot(observation, mask, float(reward), bool(terminated or truncated))
        outcome.copy = copy
        return outcome

    def _take_copy(self, snapshot: Snapshot) -> EnvCopy:
        """An env in this state that the caller may step."""
        if snapshot.copy and snapshot.origin and self._replays:
            lent, snapshot.copy = snapshot.copy, None
            return lent
        if snapshot.copy is None:
            snapshot.copy = EnvCopy(snapshot.live) if snapshot.live else self._replay(snapshot)
            snapshot.origin = None
        return snapshot.copy.clone()

    def _replay(self, snapshot: Snapshot) -> EnvCopy:
        steps, ancestor = [], snapshot
        while ancestor.copy is None:
            assert ancestor.origin
            (parent, action), seed = ancestor.origin
            assert parent
            steps.append((action, seed, ancestor))
            ancestor = parent
        copy = ancestor.copy.clone()
        for action, seed, expected in reversed(steps):
            if self._step(copy, action, seed) != expected:
                self._replays = False
                return ancestor.copy.clone()  # A near state, this once, and a live one.
        return copy


class StepRewards(Evaluator):
    """A plain env has no afterstates to value: a search must take the step to learn anything."""

    of_states = True

    def for_afterstates(self) -> Evaluator:
        raise PlygroundError(
            f"This policy needs the rules of {self.game.env_id}, which is a plain Gymnasium env "
            "that can only be sampled. Use mcts or montecarlo."
        )


def _detached(value: Any) -> Any:
    if type(value) is dict:
        return {name: _detached(part) for name, part in value.items()}
    return value.copy() if type(value) is np.ndarray else value


def _frozen(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, Mapping):
        return tuple(map(_frozen, value.values()))
    return tuple(map(_frozen, value)) if isinstance(value, tuple | list) else value
