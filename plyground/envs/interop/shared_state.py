"""State that an env keeps in a class or a module, where all its copies share it."""

import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CellType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from plyground.envs.interop.pickling import global_names
from plyground.envs.interop.wrappers import LIBRARIES, layers
from plyground.util.global_generators import global_generators_seeded

AnyEnv = gym.Env[Any, Any]

_CODE = (FunctionType, ModuleType, type, property, staticmethod, classmethod)
#: Looking takes at most this share of the time, however large the tables that it must read.
_SHARE_OF_TIME = 0.03
_FIRST_LOOKS, _STEPS = 3, 60


class SharedState:
    """The class attributes, globals and closures of a user's env and wrappers, as they are now."""

    def __init__(self, env: AnyEnv) -> None:
        self._classes: list[type] = []
        self._functions: list[FunctionType] = []
        parts = [*layers(env), env.unwrapped]
        held = [value for part in parts for value in vars(part).values()]
        own = [*map(type, parts), *(one for one in held if isinstance(one, FunctionType))]
        self._packages = {_package(one) for one in own if not _is_a_librarys(one)}
        self._own_cells = {id(one) for one in held}  # A copy gets its own of these closures.
        for one in own + held if self._packages else ():
            self._add(one)
        self._before, self._looks, self._next_look = dict(self._read()), 0, 0.0

    @property
    def has_users_code(self) -> bool:
        return bool(self._packages)

    def changed(self) -> str | None:
        """The name of something that is not as it was."""
        return next((name for name, now in self._read() if self._before.get(name) != now), None)

    def changed_if_due(self) -> str | None:
        """For a loop: `changed`, at first and then as often as is cheap."""
        if not self._packages or (started := time.perf_counter()) < self._next_look:
            return None
        name, self._looks = self.changed(), self._looks + 1
        if self._looks >= _FIRST_LOOKS:
            self._next_look = started + (time.perf_counter() - started) / _SHARE_OF_TIME
        return name

    def _add(self, value: Any) -> None:
        """Note the user's code that `value` is or leads to."""
        value = getattr(value, "fget" if isinstance(value, property) else "__func__", value)
        if not isinstance(value, FunctionType):
            for kind in (value if isinstance(value, type) else type(value)).__mro__:
                if _package(kind) in self._packages and kind not in self._classes:
                    self._classes.append(kind)
                    for part in list(vars(kind).values()):
                        self._add(part)
        elif _package(value) in self._packages and value not in self._functions:
            self._functions.append(value)
            for _, part in self._reached_by(value):
                self._add(part)

    def _reached_by(self, function: FunctionType) -> Iterator[tuple[str, Any]]:
        code = function.__code__
        for name in sorted(global_names(code) & function.__globals__.keys()):
            yield f"{function.__module__}.{name}", (value := function.__globals__[name])
            if isinstance(value, ModuleType) and _package(value) in self._packages:
                for key in sorted(vars(value).keys() & set(code.co_names)):
                    yield f"{value.__name__}.{key}", vars(value)[key]
        if id(function) not in self._own_cells:
            yield f"a default argument of {function.__qualname__}", function.__defaults__
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                yield f"{name} in {function.__qualname__}", _contents(cell)

    def _read(self) -> Iterator[tuple[str, bytes | int]]:
        found = {name: one for code in self._functions for name, one in self._reached_by(code)}
        for kind in self._classes:
            names = (name for name in vars(kind) if not name.startswith(("__", "_abc_")))
            found |= {f"{kind.__name__}.{name}": vars(kind)[name] for name in names}
        for name, value in found.items():
            if not isinstance(value, _CODE):
                try:
                    yield name, pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
                except Exception:  # Such as an open file.
                    yield name, id(value)


def depends_on_earlier_episodes(make: Callable[[], AnyEnv]) -> bool:
    """Whether the same seed and actions give another episode in each new copy."""
    return list(_episode(make(), 0)) != list(_episode(make(), 0))


def copies_interfere(make: Callable[[], AnyEnv]) -> bool:
    """Whether an episode changes when another copy is stepped in between."""
    alone, other = list(_episode(make(), 0)), _episode(make(), 1)
    disturbed = []
    for step in _episode(make(), 0):
        disturbed.append(step)
        next(other, None)
    return alone != disturbed


def state_that_mixes_copies(make: Callable[[], AnyEnv]) -> str | None:
    """The name of shared state through which copies of an env change each other, if any."""
    shared = SharedState(env := make())
    if not shared.has_users_code:
        return None
    name = next(filter(None, (shared.changed() for _ in _episode(env, 0))), None)
    return name if name and copies_interfere(make) else None


def _episode(env: AnyEnv, seed: int) -> Iterator[bytes | str]:
    """What each of the first few random steps returns."""
    draws = np.random.default_rng(seed)
    try:
        with global_generators_seeded(seed):
            observation, info = env.reset(seed=seed)
        yield pickle.dumps(observation)
        for step in range(_STEPS):
            actions = np.arange(env.action_space.n)  # type: ignore[attr-defined]
            legal = np.flatnonzero(info.get("action_mask", ()))
            with global_generators_seeded(seed * _STEPS + step):
                *returned, info = env.step(int(draws.choice(legal if len(legal) else actions)))
            yield pickle.dumps(returned)
            if any(returned[2:]):
                return
    except Exception as error:
        yield type(error).__name__


def _contents(cell: CellType) -> Any:
    with suppress(ValueError):  # It is empty.
        return cell.cell_contents
    return None


def _package(code: Any) -> str:
    name = code.__name__ if isinstance(code, ModuleType) else code.__module__
    return str(name).partition(".")[0]


def _is_a_librarys(code: Any) -> bool:
    return f"{code.__module__}.".startswith(LIBRARIES)
