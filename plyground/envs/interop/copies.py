"""Copies of a plain Gymnasium env: for a policy to play, and for a planner to look ahead in."""

import pickle
import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np

from plyground.envs.interop.pickling import LocalPickler, WholePickler
from plyground.envs.interop.shared_state import SharedState, copies_interfere
from plyground.envs.interop.wrappers import is_onlooker
from plyground.util.errors import PlygroundError, brief

AnyEnv = gym.Env[Any, Any]
Writer = TypeVar("Writer", bound=WholePickler)

#: The classes of envs and their wrappers whose shared state, such as a cache, changes no episode.
_HARMLESS: set[tuple[type, ...]] = set()


class EnvTemplate:
    """An env object, wrappers and all, that makes copies of itself here or in another process."""

    def __init__(self, env: AnyEnv) -> None:
        self.env = env

    def make(self) -> AnyEnv:
        """A copy that shares no state with the original, and is to be reset before it is played.

        An env with native state, which EzPickle would make anew, stays itself in new wrappers.
        """
        try:
            if (writer := _write_local(self.env, {})).rebuilt:
                inner = self.env.unwrapped
                writer = _write_local(self.env, {id(inner): inner})
                if writer.rebuilt:
                    raise TypeError(f"EzPickle would lose the state of {min(writer.rebuilt)}")
            else:
                _check_apart(writer)
            env: AnyEnv = writer.load()[0]
        except Exception as error:
            raise PlygroundError(
                f"Each policy plays its own copy of the env, and {_name(self.env)} cannot be "
                f"copied: {error}. Register the env with Gymnasium and pass its id."
            ) from error
        return env

    def __reduce__(self) -> tuple[Any, ...]:
        env = self.make()  # Its functions no longer find the original by a module's name for it.
        if env.unwrapped is self.env.unwrapped:
            raise PlygroundError(
                f"{_name(env)} has native state that cannot be copied to another worker. Use "
                "workers=1 with no executor, or register the env with Gymnasium and pass its id."
            )

        def write(hooks: bool, views: Iterable[int]) -> WholePickler:
            writer = WholePickler(hooks, views)
            writer.dump(env)
            return writer

        return _load_template, (_whole_or_by_hooks(write).file.getvalue(),)


def _load_template(pickled: bytes) -> EnvTemplate:
    return EnvTemplate(pickle.loads(pickled))


class EnvCopy:
    """A planner's private copy of an env, with every random generator that it holds."""

    __slots__ = ("_is_plain", "_shared", "_source", "env", "generators")

    def __init__(self, env: AnyEnv) -> None:
        env.unwrapped.np_random  # noqa: B018  (Made on first use, and each copy would make its own.)
        onlookers = [layer for layer in _layers(env)[:-1] if is_onlooker(layer)]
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
        self._shared = None if _classes(self.env) in _HARMLESS else SharedState(self.env)
        self._source: bytes | LocalPickler | None = None

    def clone(self) -> "EnvCopy":
        """Another copy. Where plain pickling gives the same result, it is much quicker."""
        if self._source is None and self._is_plain:
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                self._source = pickle.dumps((self.env, self.generators), pickle.HIGHEST_PROTOCOL)
        if self._source is None:
            self._source, self._is_plain = _write_local(self.env, {}), False
        new, source = object.__new__(EnvCopy), self._source
        parts = pickle.loads(source) if isinstance(source, bytes) else source.load()
        new.env, new.generators = parts
        new._is_plain, new._shared, new._source = self._is_plain, self._shared, None
        return new

    def reseed(self, seed: int) -> None:
        """Give every generator a fresh stream. Call it before each step."""
        if self._shared and (name := self._shared.changed_if_due()):
            self._check_harmless(name)
        self._source = None
        for number, generator in enumerate(self.generators):
            own = seed + (number << 53)
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(own).state
            elif isinstance(generator, random.Random):
                generator.seed(own)
            else:
                generator.seed(divmod(own, 2**32))

    def _check_harmless(self, name: str) -> None:
        if _classes(self.env) not in _HARMLESS and copies_interfere(lambda: self.clone().env):
            raise PlygroundError(
                f"Planners look ahead by copying the env, and {_name(self.env)} keeps state in "
                f"{name}, so their steps would change the real game. Keep that state on self."
            )
        _HARMLESS.add(_classes(self.env))


def _classes(env: AnyEnv) -> tuple[type, ...]:
    return tuple(map(type, _layers(env)))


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
