"""Copies of a plain Gymnasium env: for a policy to play, and for a planner to look ahead in."""

import pickle
import random
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np

from plyground.envs.foreign.pickling import LocalPickler, WholePickler
from plyground.util.errors import PlygroundError, brief

AnyEnv = gym.Env[Any, Any]
Writer = TypeVar("Writer", bound=WholePickler)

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


class EnvTemplate:
    """An env object, wrappers and all, that makes copies of itself here or in another process."""

    def __init__(self, env: AnyEnv) -> None:
        self.env = env

    def make(self) -> AnyEnv:
        """A copy that shares no state with the original, and is to be reset before it is played."""
        try:
            writer = _write_local(self.env, {})
            _check_apart(writer)
            env: AnyEnv = writer.load()[0]
        except Exception as error:
            raise PlygroundError(
                f"Each policy plays its own copy of the env, and {_name(self.env)} cannot be "
                f"copied: {error}. Register the env with Gymnasium and pass its id."
            ) from error
        for name, attributes in writer.rebuilt.items():
            warnings.warn(
                f"{name}'s {', '.join(attributes) or 'native state'} cannot be copied, so EzPickle "
                "makes that anew. Any change that you made there after __init__ is not played.",
                stacklevel=2,
            )
        return env

    def __reduce__(self) -> tuple[Any, ...]:
        env = self.make()  # Its functions no longer find the original by a module's name for it.

        def write(hooks: bool, views: Iterable[int]) -> WholePickler:
            writer = WholePickler(hooks, views)
            writer.dump(env)
            return writer

        return _load_template, (_whole_or_by_hooks(write).file.getvalue(),)


def _load_template(pickled: bytes) -> EnvTemplate:
    return EnvTemplate(pickle.loads(pickled))


class EnvCopy:
    """A planner's private copy of an env, with every random generator that it holds."""

    __slots__ = ("_is_plain", "_source", "env", "generators")

    def __init__(self, env: AnyEnv) -> None:
        env.unwrapped.np_random  # noqa: B018  (Made on first use, and each copy would make its own.)
        onlookers = [layer for layer in _layers(env)[:-1] if type(layer).__name__ in _ONLOOKERS]
        swaps = {id(value): None for value in vars(env.unwrapped).values() if _is_display(value)}
        try:
            writer = _write_local(env, swaps | {id(layer): layer.env for layer in onlookers})
            if writer.rebuilt:
                raise TypeError("EzPickle loses its state in a copy")
            _check_apart(writer)
            self.env, self.generators = writer.load()
        except Exception as error:
            raise PlygroundError(
                f"Planners look ahead by copying the env, and {_name(env)} cannot be copied: "
                f"{error}. Give it a __deepcopy__ method whose copies share no state, or write "
                "its rules as a plyground.Game."
            ) from error
        vars(self.env.unwrapped)["render_mode"] = None
        self._is_plain = writer.is_plain
        self._source: bytes | LocalPickler | None = None

    def clone(self) -> "EnvCopy":
        """Another copy. Where plain pickling gives the same result, it is much quicker."""
        if self._source is None and self._is_plain:
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                self._source = pickle.dumps((self.env, self.generators), pickle.HIGHEST_PROTOCOL)
        if self._source is None:
            self._source, self._is_plain = _write_local(self.env, {}), False
        twin, source = object.__new__(EnvCopy), self._source
        parts = pickle.loads(source) if isinstance(source, bytes) else source.load()
        twin.env, twin.generators = parts
        twin._is_plain, twin._source = self._is_plain, None
        return twin

    def reseed(self, seed: int) -> None:
        """Give every generator a fresh stream. Call it before each step."""
        self._source = None
        for number, generator in enumerate(self.generators):
            own = seed + (number << 53)
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(own).state
            elif isinstance(generator, random.Random):
                generator.seed(own)
            else:
                generator.seed(divmod(own, 2**32))


def _write_local(env: AnyEnv, swaps: dict[int, Any]) -> LocalPickler:
    layers, inner = _layers(env), env.unwrapped
    if inner.spec is not None:
        swaps[id(inner.spec)] = inner.spec

    def write(hooks: bool, views: Iterable[int]) -> LocalPickler:
        writer = LocalPickler(hooks, views, layers, swaps)
        writer.write(env)
        if writer.copiers:  # Again, now that what lies inside them is known.
            writer = LocalPickler(hooks, views, layers, swaps, writer.copiers.values())
            writer.write(env)
            writer.is_plain = False
        return writer

    return _whole_or_by_hooks(write)


def _whole_or_by_hooks(write: Callable[[bool, Iterable[int]], Writer]) -> Writer:
    try:
        writer = write(False, ())
    except Exception:  # Such as a handle, which the env's own __getstate__ may leave out.
        writer = write(True, ())
    views = [owner for owner, count in writer.owners.items() if count > 1]
    return write(writer.hooks, views) if views else writer


def _check_apart(writer: LocalPickler) -> None:
    if (leak := writer.leak()) is not None:
        name = getattr(leak, "__qualname__", None) or brief(leak)
        raise TypeError(f"a copy would still reach the original through {name}")


def _is_display(value: Any) -> bool:
    """Whether it is pygame's and only for show. A Rect or a Vector2 may be a part of the game."""
    shown = ("Channel", "Clock", "Font", "Sound", "Surface", "Window")
    return type(value).__module__.startswith("pygame") and type(value).__name__ in shown


def _layers(env: AnyEnv) -> list[Any]:
    return [env, *_layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def _name(env: AnyEnv) -> str:
    return type(env.unwrapped).__name__
