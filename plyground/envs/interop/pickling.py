"""Pickles of an env that hold all of its state, and nothing of the original.

`copy.deepcopy` shares closures with the original, parts an array from its views, and rebuilds an
`EzPickle` env from its arguments. Plain cloudpickle does the last two, and parts `nonlocal`s.
"""

import copy
import dis
import functools
import gc
import io
import pickle
import random
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.utils import EzPickle
from numba.core.dispatcher import Dispatcher
from numba.core.types import Type as NumbaType

#: The generators behind `random.random` and `np.random.random`, which belong to the process.
_GLOBAL_GENERATORS = tuple(vars(module)["random"].__self__ for module in (random, np.random))
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
#: What a closure may hold that is no state of the env's.
_RESOURCES = (io.IOBase, type(threading.Lock()), type(threading.RLock()))
_ATOMS = frozenset({bool, bytes, float, int, str, tuple, type(None)})
_PROGRAM = (type, ModuleType, CodeType, property)
#: These lead to all that Numba has ever compiled, which takes seconds to walk, and to no env.
_COMPILER = (Dispatcher, NumbaType)


class WholePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes an env for another process.

    `hooks` lets envs decide what their pickles hold, for those that cannot be taken whole.
    """

    def __init__(self, hooks: bool, views: Iterable[int] = ()) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file, pickle.HIGHEST_PROTOCOL)
        self.hooks = hooks
        #: Arrays whose memory is seen through more than one view, by id.
        self.views = set(views)
        self.owners: Counter[int] = Counter()
        #: Whether `pickle` itself would either fail or give the same result.
        self.is_plain = True
        #: What EzPickle's hooks make anew, and so lose: the names of each class's attributes.
        self.rebuilt: dict[str, list[str]] = {}
        self.blanks: dict[int, FunctionType] = {}

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is np.ndarray:
            return self._array(value)
        if kind is CellType:
            return CellType, (), _contents([value]), None, None, _fill_cell
        if kind is FunctionType and self._is_rebuilt(value):
            return self._function(value)
        if kind in weakref.ProxyTypes:
            raise TypeError("a weakref.proxy cannot be copied")
        if any(value is generator for generator in _GLOBAL_GENERATORS):
            self.is_plain = False
            return _global_generator, (_GLOBAL_GENERATORS.index(value),)
        if isinstance(value, gym.Env | EzPickle) and _has_hooks(kind):
            return self._env(value)
        return super().reducer_override(value)

    def _is_rebuilt(self, function: FunctionType) -> bool:
        free = function.__code__.co_freevars
        is_blank = function in self.blanks.values()
        return bool(free) and "__class__" not in free and not (is_blank or _is_named(function))

    def _own_globals(self, function: FunctionType) -> dict[str, Any]:
        return {}  # They travel with the blank.

    def _function(self, function: FunctionType) -> Any:
        if id(function) not in self.blanks:
            cells = tuple(CellType() for _ in function.__closure__ or ())
            self.blanks[id(function)] = _with_cells(function, cells, False)
        names = self._own_globals(function)
        state = function.__defaults__, function.__kwdefaults__, vars(function), names
        made = self.blanks[id(function)], function.__closure__, bool(names)
        return _with_cells, made, state, None, None, _fill_function

    def _array(self, array: Any) -> Any:
        owner = array.base if isinstance(array.base, np.ndarray) else array
        if owner.flags.forc and not owner.dtype.hasobject and array.size:
            self.owners[id(owner)] += 1
        if array is owner or id(owner) not in self.views:
            return NotImplemented
        self.is_plain = False
        offset = array.ctypes.data - owner.ctypes.data
        return np.ndarray, (array.shape, array.dtype, owner, offset, array.strides)

    def _env(self, env: Any) -> Any:
        kind: Any = type(env)
        if not self.hooks and kind.__new__ is object.__new__:
            self.is_plain = False
            return object.__new__, (kind,), object.__getstate__(env), None, None, _fill_object
        if not isinstance(env, EzPickle) or kind.__getstate__ is not EzPickle.__getstate__:
            return NotImplemented
        self.is_plain = False
        kept = {name: value for name, value in vars(env).items() if _pickles(value, env)}
        self.rebuilt[kind.__name__] = sorted(vars(env).keys() - kept.keys())
        return kind.__new__, (kind,), (env.__getstate__(), kept), None, None, _rebuild


class LocalPickler(WholePickler):
    """Writes an env for this process, whose copies share classes and modules with it.

    A part that has a `__deepcopy__` is copied by that, each time that the pickle is loaded.
    """

    def __init__(
        self,
        hooks: bool,
        views: Iterable[int],
        layers: list[Any],
        swaps: Mapping[int, Any],
        copiers: Iterable[Any] = (),
    ) -> None:
        super().__init__(hooks, views)
        self.layers, self.swaps = layers, swaps
        self.copiers = {id(copier): copier for copier in copiers}
        self.shared: dict[int, Any] = {}
        self.generators: list[Any] = []
        self._inside_copiers = self._copy_copiers()

    def persistent_id(self, value: Any) -> int | None:
        kind = type(value)
        if kind in _ATOMS:
            return None
        key = id(value)
        if key in self.swaps:  # A wrapper that is left out stands for the env inside it.
            return key if self.swaps[key] is None or self.swaps[key] is value else None
        if issubclass(kind, _PROGRAM) or kind is weakref.ref or key in self._inside_copiers:
            pass
        elif hasattr(kind, "__deepcopy__") and not issubclass(kind, np.ndarray | np.generic):
            self.copiers[key], self.is_plain = value, False
        elif kind is FunctionType:
            if self._is_rebuilt(value):
                return None
        elif not (kind is CellType and any(isinstance(v, _RESOURCES) for v in _contents([value]))):
            return None
        self.shared[key] = value
        return key

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self.swaps:
            return _same, (self.swaps[id(value)],)
        if isinstance(value, _GENERATORS) and value not in _GLOBAL_GENERATORS:
            self.generators.append(value)
        return super().reducer_override(value)

    def write(self, env: Any) -> None:
        self.dump(env)
        self.dump(list(self.generators))

    def load(self) -> tuple[Any, list[Any]]:
        """A copy of the env, and the random generators in it."""
        made = self._copy_copiers()
        reader = _LocalUnpickler(io.BytesIO(self.file.getvalue()))
        reader.objects = {**self.swaps, **self.shared, **made}
        env, generators = reader.load(), reader.load()
        return env, generators + [new for new in made.values() if isinstance(new, _GENERATORS)]

    def leak(self) -> Any:
        """Something that a copy would hold, through which it could reach the original."""
        for key in self.shared.keys() - map(id, self.blanks.values()):
            value = self.shared[key]
            held = self._inside_copiers.get(key, value)
            if isinstance(value, weakref.ref) and id(value()) in self.memo.copy():
                return value
            if reaches([held], self.layers):
                return value
        # A method cannot be given other globals or cells, as its class is shared.
        for kind in {kind for layer in self.layers for kind in type(layer).__mro__}:
            for method in vars(kind).values():
                named = _parts(method) if isinstance(method, FunctionType) else []
                if any(value is layer for value in named for layer in self.layers):
                    return method
        return None

    def _copy_copiers(self) -> dict[int, Any]:
        memo: dict[int, Any] = {k: v for k, v in self.swaps.items() if v is None or id(v) == k}
        for key, copier in self.copiers.items():
            memo[key] = copy.deepcopy(copier, memo)
        memo.pop(id(memo), None)
        return memo

    def _is_rebuilt(self, function: FunctionType) -> bool:
        if function.__globals__ is globals() or function in self.blanks.values():
            return False
        holds = function.__closure__ or function.__defaults__ or function.__kwdefaults__
        is_stateful = bool(holds or vars(function)) and not _is_named(function)
        return is_stateful or bool(self._own_globals(function))

    def _own_globals(self, function: FunctionType) -> dict[str, Any]:
        """The globals that lead to the env, as `env` does in a script's lambda, or are in it."""
        attributes = {id(value) for layer in self.layers for value in vars(layer).values()}
        return {
            name: value
            for name, value in _named_globals(function).items()
            if not (type(value) in _ATOMS - {tuple} or isinstance(value, _PROGRAM))
            and (id(value) in attributes or reaches([value], self.layers))
        }


class _LocalUnpickler(pickle.Unpickler):
    objects: dict[int, Any]

    def persistent_load(self, key: int) -> Any:
        return self.objects[key]


def reaches(start: list[Any], targets: list[Any]) -> bool:
    """Whether any target can be got at from `start`, other than through a class or a module."""
    wanted, seen = set(map(id, targets)), {}
    while start:
        value = start.pop()
        if id(value) in wanted:
            return True
        if id(value) not in seen and not issubclass(type(value), _PROGRAM + _COMPILER):
            seen[id(value)] = value
            start += _parts(value)
    return False


def _parts(value: Any) -> list[Any]:
    if type(value) is FunctionType:
        defaults = *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
        return [*_contents(value.__closure__ or ()), *defaults, *_named_globals(value).values()]
    if type(value) is weakref.ref:
        return [value()]
    if type(value) is np.ndarray and value.dtype == object:
        return list(value.flat)
    return [] if type(value) is dict and "__builtins__" in value else gc.get_referents(value)


def _contents(cells: Iterable[CellType]) -> list[Any]:
    return gc.get_referents(*cells)  # Unlike cell_contents, it allows an empty cell.


def _named_globals(function: FunctionType) -> dict[str, Any]:
    names = global_names(function.__code__) & function.__globals__.keys()
    return {name: function.__globals__[name] for name in sorted(names)}


@functools.cache
def global_names(code: CodeType) -> set[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(*(global_names(c) for c in code.co_consts if isinstance(c, CodeType)))


def _is_named(function: FunctionType) -> bool:
    """Whether its module holds it under its own name, which makes it a part of the program."""
    with suppress(AttributeError, KeyError):
        path = function.__qualname__.split(".")
        return functools.reduce(getattr, path, sys.modules[function.__module__]) is function  # type: ignore[comparison-overlap]
    return False


def _has_hooks(kind: type) -> bool:
    hooks = "__getstate__", "__reduce__", "__reduce_ex__"
    return any(getattr(kind, hook) is not getattr(object, hook) for hook in hooks)


def _pickles(value: Any, env: Any) -> bool:
    try:
        LocalPickler(False, (), [env], {id(env): env}).dump(value)
    except Exception:
        return False
    return True


# What the pickles call as they are loaded.


def _same(value: Any) -> Any:
    return value


def _global_generator(index: int) -> Any:
    return _GLOBAL_GENERATORS[index]


def _with_cells(like: FunctionType, cells: Any, own_globals: bool) -> FunctionType:
    names = dict(like.__globals__) if own_globals else like.__globals__
    return FunctionType(like.__code__, names, like.__name__, None, cells)


def _fill_function(function: FunctionType, state: Any) -> None:
    function.__defaults__, function.__kwdefaults__, attributes, names = state
    vars(function).update(attributes)
    function.__globals__.update(names)


def _fill_cell(cell: CellType, contents: list[Any]) -> None:
    if contents:
        cell.cell_contents = contents[0]


def _fill_object(target: Any, state: Any) -> None:
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(target).update(attributes or {})
    for name, value in slots.items():
        object.__setattr__(target, name, value)


def _rebuild(env: Any, state: Any) -> None:
    arguments, attributes = state
    env.__setstate__(arguments)
    vars(env).update(attributes)
