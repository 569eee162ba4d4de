"""Copies of a plain Gymnasium env that a planner can step without seeing its future."""

import copy
import pickle
import random
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import EzPickle

from plyground.errors import PlygroundError

AnyEnv = gym.Env[Any, Any]

#: Wrappers that check, record or show an episode. Imagined steps must not reach them.
_ONLOOKERS = frozenset(
    {
        "HumanRendering",
        "Monitor",
        "OrderEnforcing",
        "PassiveEnvChecker",
        "RecordEpisodeStatistics",
        "RecordVideo",
        "RenderCollection",
        "Watched",
    }
)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class EnvCopy:
    """A private copy of an env, with every random generator that it holds."""

    __slots__ = ("env", "generators", "pickled", "pickles")

    def __init__(self, env: AnyEnv) -> None:
        inner = env.unwrapped
        if isinstance(inner, EzPickle) and not hasattr(inner, "__deepcopy__"):
            raise _uncopyable(inner, "EzPickle loses its state in a copy")
        inner.np_random  # noqa: B018  (Made on first use, and each copy would make its own.)
        memo: dict[int, Any] = {id(inner.spec): inner.spec}
        for value in vars(inner).values():
            if type(value).__module__.startswith("pygame"):  # Its window, clock and sprites.
                memo[id(value)] = None
        try:
            self.env = _copy_layers(env, memo)
        except Exception as error:
            raise _uncopyable(inner, f"copy.deepcopy fails with {error!r}") from error
        vars(self.env.unwrapped)["render_mode"] = None
        self.generators = [made for made in memo.values() if isinstance(made, _GENERATORS)]
        self.pickles = not any(map(_copies_itself, memo.values()))
        self.pickled = b""

    def clone(self) -> "EnvCopy":
        """Another copy. Where pickling gives the same result, it is ten times as quick."""
        if self.pickles and not self.pickled:
            try:
                self.pickled = pickle.dumps((self.env, self.generators), pickle.HIGHEST_PROTOCOL)
            except (pickle.PicklingError, AttributeError, TypeError):
                self.pickles = False
        twin = object.__new__(EnvCopy)
        parts = self.env, self.generators
        twin.env, twin.generators = (
            pickle.loads(self.pickled) if self.pickles else copy.deepcopy(parts)
        )
        twin.pickles, twin.pickled = self.pickles, b""
        return twin

    def reseed(self, seed: int) -> None:
        """Give every generator a fresh stream. Call it before each step."""
        self.pickled = b""
        for number, generator in enumerate(self.generators):
            own = seed + (number << 53)
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(own).state
            elif isinstance(generator, random.Random):
                generator.seed(own)
            else:
                generator.seed(divmod(own, 2**32))


def _copy_layers(env: AnyEnv, memo: dict[int, Any]) -> AnyEnv:
    if isinstance(env, gym.Wrapper):
        memo[id(env.env)] = inner = _copy_layers(env.env, memo)
        if type(env).__name__ in _ONLOOKERS:
            return inner
    return copy.deepcopy(env, memo)


def _copies_itself(value: object) -> bool:
    return hasattr(type(value), "__deepcopy__") and not isinstance(value, np.ndarray | np.generic)


def _uncopyable(env: AnyEnv, reason: str) -> PlygroundError:
    return PlygroundError(
        f"Planners look ahead by copying the env, and {type(env).__name__} cannot be copied: "
        f"{reason}. Give it a __deepcopy__ method, or write its rules as a plyground.Game."
    )
