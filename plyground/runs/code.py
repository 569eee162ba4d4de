"""Digests of the user's code that a run depends on, with the values that it reads.

They follow rules, policies, heuristics and wrappers to each function, class and object of the
user's that those name. Our own code, and a library's, counts by its name alone.
"""

import functools
import hashlib
import importlib
import importlib.util
import inspect
import json
import os
import re
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from plyground.core.game import Game
from plyground.core.view import GameView
from plyground.envs.named_heuristics import NamedHeuristic
from plyground.envs.registry import GAMES
from plyground.models.named_networks import NETWORKS
from plyground.policies.kinds import is_instance, is_sb3
from plyground.policies.names import POLICIES
from plyground.runs import bytecode
from plyground.runs.provenance import OURS

_DIGITS = 16
_PLAIN = (Number, str, bytes, range, slice, np.generic, type(None))
_DATA = (*_PLAIN, tuple, list, dict, set, deque, np.ndarray)
_LIBRARIES = {"gymnasium", "numba", "numpy", "plyground", "stable_baselines3", "torch"}
_WEIGHT_FILES = (".ckpt", ".npy", ".npz", ".onnx", ".pkl", ".pt", ".pth", ".safetensors", ".zip")
#: Python keeps these in a class, and they say only where and how it was written.
_BOOKKEEPING = re.compile(r"__\w+__|_abc_impl")
_CONSTRUCTORS = ("__init__", "__post_init__")


def code_digests(
    settings: Mapping[str, Any],
    files: Mapping[str, Path],
    given: Any = None,
    made: Any = None,
) -> dict[str, str]:
    """A digest for each function, class and object, by its name.

    The registrations that count are those that `settings` or a tuned spec in `files` name.
    `given` holds what the user passed as objects, and `made` what the run made from specs.
    """
    texts = [json.dumps(settings, default=repr)]
    texts += [path.read_text("utf-8") for path in files.values() if path.name == "results.json"]
    first = _Reader(set())
    first.read(texts, given, made)
    return _Reader(first.changed).read(texts, given, made)


class _Reader:
    def __init__(self, state: set[str]) -> None:
        #: Variables that the code itself changes, such as caches and counters, are left out.
        self.state = state
        self.changed: set[str] = set()
        self._digests: dict[str, Any] = {}
        self._waiting = deque[Any]()
        self._seen: dict[int, Any] = {}
        self._open: set[int] = set()
        self._words: set[str] = set()
        #: Installed packages that are a user's all the same, since a registration is from them.
        self._packages: set[str] = set()
        self._is_made = False

    def read(self, texts: list[str], given: Any, made: Any) -> dict[str, str]:
        self._describe(texts)
        self._describe(given)
        for self._is_made in (False, True):
            self._find(made if self._is_made else None)
            while self._waiting or self._add_registrations():
                if self._waiting:
                    self._visit(self._waiting.popleft())
        return {name: one.hexdigest()[:_DIGITS] for name, one in self._digests.items()}

    def _add_registrations(self) -> bool:
        named: dict[str, Any] = {f"the policy {n}": f for n, f in POLICIES.items() if self._says(n)}
        named |= {f"the network {n}": f for n, f in NETWORKS.items() if self._says(n)}
        for id in filter(self._says, list(gym.registry)):
            if game := GAMES.get(id):
                named[id] = game.factory, {k: v for k, v in game.extras.items() if k != "parser"}
                for name in filter(self._says, game.heuristics):
                    if isinstance(one := game.heuristics[name], NamedHeuristic):
                        named[f"the heuristic {name}"] = one.function, one.bounds
                for kind, registered in game.shaping.items():
                    for name in filter(self._says, registered):
                        named[f"the {kind} {name}"] = registered[name].definition()
            else:
                named[id] = _made_by(gym.registry[id])
        before = len(self._digests)
        for name, value in named.items():
            root = value[0] if isinstance(value, tuple) else value
            self._packages.add(_package_of(root))
            is_ours = isinstance(root, type | FunctionType) and _package_of(root) == "plyground"
            if is_ours:
                self._find(root)  # It may hold a user's game.
            elif name not in self._digests:
                self._add(name, value)
        return bool(self._waiting) or len(self._digests) > before

    def _says(self, name: str) -> bool:
        return name.lower() in self._words

    def _add(self, name: str, value: Any) -> None:
        text = repr(self._describe(value)).encode()
        self._digests.setdefault(name, hashlib.sha256()).update(text)

    def _visit(self, value: Any) -> None:
        kind = type(value)
        name = f"the {'made' if self._is_made else 'given'} {kind.__qualname__}"
        if isinstance(value, FunctionType):
            if self._is_users(value):
                self._add(value.__qualname__, self._function_parts(value))
            else:
                self._find(_closure(value))
        elif isinstance(value, type):
            if self._is_users(value) and not issubclass(value, GameView):
                self._add(value.__qualname__, (value.__bases__, self._members(value)))
        elif is_instance(value, "torch.nn", "Module"):
            layers = [(type(one), _public(vars(one), "training")) for one in value.modules()]
            self._add(name, (layers, list(value.state_dict().values())))
        elif is_sb3(value):
            self._find(getattr(value, "policy", None))
        elif self._is_users(kind) and not isinstance(value, GameView):
            self._add(name, (kind, self._own_attributes(value)))
        elif _package_of(kind) == "plyground":
            # The settings say how ours were made, unless they were given.
            if not (self._is_made or kind.__module__.startswith("plyground.jit")):
                self._add(f"{OURS}{kind.__qualname__}", _public(_attributes(value)))
            self._find(_attributes(value))
        elif isinstance(value, gym.Env):
            self._add(name, (_public(vars(value)), vars(value).get("_saved_kwargs")))
            self._find(vars(value))

    def _describe(self, value: Any) -> Any:
        """Plain data whose repr is the same in any process. Code and objects wait their turn."""
        if isinstance(value, Enum):
            return value.name, self._describe(value.value)
        if isinstance(value, str | PurePath):
            return self._describe_text(value)
        if isinstance(value, _PLAIN):
            return value
        if id(value) in self._open:
            return "itself"
        self._open.add(id(value))
        try:
            return self._describe_parts(value)
        finally:
            self._open.remove(id(value))

    def _describe_text(self, value: str | PurePath) -> Any:
        text = str(value)
        if text.endswith(_WEIGHT_FILES) and os.path.isfile(text):
            with suppress(OSError), open(text, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        for pattern in (r"\w+", r"[\w-]+", r"[\w./-]+"):
            self._words.update(re.findall(pattern, text.lower()))
        return value.name if isinstance(value, PurePath) else text

    def _describe_parts(self, value: Any) -> Any:
        describe = self._describe
        if isinstance(value, tuple | list | deque | dict) and self._is_users(type(value)):
            self._wait(type(value))
        if isinstance(value, tuple | list | deque):
            return [describe(item) for item in value]
        if isinstance(value, dict):
            return [(describe(key), describe(item)) for key, item in value.items()]
        if isinstance(value, set | frozenset):
            return sorted(repr(describe(item)) for item in value)
        if isinstance(value, CodeType):
            python = hashlib.sha256(repr(sys.version_info[:2]).encode())  # Each has its own.
            self._digests["Python's bytecode"] = python
            return describe(bytecode.operations(value))
        if is_instance(value, "torch", "Tensor"):
            is_ready = not sys.modules["torch"].nn.parameter.is_lazy(value)
            return is_ready and describe(value.detach().cpu().to_dense().double().numpy())
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return describe(value.tolist())
            return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, gym.Space):
            return describe((type(value), _public(vars(value)), getattr(value, "spaces", None)))
        if isinstance(value, ModuleType):
            return "a module" if self._is_users(value) else value.__name__
        if (inner := _inside(value)) is not None:
            return describe(inner)
        self._wait(value)
        return value.__qualname__ if inspect.isroutine(value) or isinstance(value, type) else "it"

    def _find(self, value: Any) -> None:
        """Look for a user's code and objects among values that do not count themselves."""
        found, listed = [value], set()
        for one in found:
            if isinstance(one, (*_PLAIN, np.ndarray, ModuleType)) or id(one) in listed:
                continue
            listed.add(id(one))
            if isinstance(one, dict | list | tuple):
                found += one.values() if isinstance(one, dict) else one
            elif (inner := _inside(one)) is not None:
                found.append(inner)
            else:
                self._wait(one)

    def _wait(self, value: Any) -> None:
        if id(value) not in self._seen:
            self._seen[id(value)] = value
            self._waiting.append(value)

    def _function_parts(self, function: FunctionType) -> Any:
        code, scope = function.__code__, function.__globals__
        if function.__name__ not in _CONSTRUCTORS:
            self.changed |= bytecode.changed_names(code)
        names = [name for name in bytecode.names(code, "LOAD_GLOBAL") if name != "__file__"]
        used = {name: scope[name] for name in names if name in scope} | _closure(function)
        used = {name: value for name, value in used.items() if not self._is_state(name, value)}
        spaces = [*used.values(), *self._imported_by(code)]
        read, attributes = [], bytecode.attributes(code)
        for space in spaces:  # Only what it names counts, of a module or of a script's arguments.
            is_module = isinstance(space, ModuleType) and self._is_users(space)
            if is_module or isinstance(space, Namespace):
                for name in filter(vars(space).__contains__, attributes):
                    if not self._is_state(f".{name}", value := vars(space)[name]):
                        read.append(value)
                        spaces += [] if any(value is one for one in spaces) else [value]
        return code, function.__defaults__, function.__kwdefaults__, list(used.values()), read

    def _imported_by(self, code: CodeType) -> list[ModuleType]:
        """The user's modules that a function imports only when it runs."""
        modules = []
        for name in bytecode.names(code, "IMPORT_NAME"):
            with suppress(ImportError, ValueError):
                found = importlib.util.find_spec(package := name.partition(".")[0])
                if found and self._is_users_file(package, found.origin):
                    modules.append(importlib.import_module(name))
        return modules

    def _members(self, kind: type) -> list[Any]:
        members = {
            name: _inside(member) if _inside(member) is not None else member
            for name, member in vars(kind).items()
            if not self._is_state(f".{name}", member)
        }
        return [
            (name, member)
            for name, member in sorted(members.items())
            if isinstance(member, FunctionType) or not _BOOKKEEPING.fullmatch(name)
        ]

    def _own_attributes(self, value: Any) -> dict[str, Any]:
        """Without those that a base class from a library keeps for itself."""
        attributes, bases = _attributes(value), type(value).__mro__
        if any(issubclass(base, gym.Env) or _package_of(base) == "plyground" for base in bases):
            self._find(attributes)
            members = [one for base in filter(self._is_users, bases) for one in self._members(base)]
            codes = [member.__code__ for _, member in members if isinstance(member, FunctionType)]
            named = {name for code in codes for name in bytecode.attributes(code)}
            attributes = {name: one for name, one in attributes.items() if name in named}
        return {
            name: one
            for name, one in sorted(attributes.items())
            if not isinstance(getattr(type(value), name, None), functools.cached_property)
            and not inspect.isroutine(inspect.getattr_static(type(value), name, None))
            # Rules are pure, so what they change is a cache. What an agent changes, it has learned.
            and not (isinstance(value, Game) and self._is_state(f".{name}", one))
        }

    def _is_state(self, name: str, value: Any) -> bool:
        return name in self.state and isinstance(value, _DATA)

    def _is_users(self, value: Any) -> bool:
        file: str | None
        if isinstance(value, FunctionType):  # `functools.wraps` lends its `__module__` to another.
            name, file = value.__globals__.get("__name__"), value.__code__.co_filename
        else:
            name = value.__name__ if isinstance(value, ModuleType) else value.__module__
            file = getattr(sys.modules.get(name), "__file__", None)
        return self._is_users_file(str(name).partition(".")[0], file)

    def _is_users_file(self, package: str, file: str | None) -> bool:
        if package in _LIBRARIES or package in sys.stdlib_module_names:
            return False
        is_installed = re.search(r"(site|dist)-packages", file or "") and package != "__main__"
        return package in self._packages or not is_installed


def _made_by(spec: gym.envs.registration.EnvSpec) -> tuple[Any, ...]:
    """All that `gym.make` builds an env from."""

    def loaded(entry_point: Any) -> Any:
        with suppress(ImportError, AttributeError, ValueError, gym.error.Error):
            if isinstance(entry_point, str):
                return gym.envs.registration.load_env_creator(entry_point)
        return entry_point

    wrappers = [(loaded(one.entry_point), one.kwargs) for one in spec.additional_wrappers]
    maker = loaded(spec.entry_point)
    if _package_of(maker) == "plyground":  # One of our games under another id, perhaps wrapped.
        maker = None
    return maker, spec.kwargs, spec.max_episode_steps, wrappers


def _package_of(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _inside(value: Any) -> Any:
    """What a method, a decorator or a compiler has wrapped, or None."""
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, property):
        return value.fget
    if isinstance(value, functools.cached_property):
        return value.func
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if isinstance(value, type | FunctionType):
        return None
    return _attributes(value).get("__wrapped__")


def _attributes(value: Any) -> dict[str, Any]:
    slots = (name for base in type(value).__mro__ for name in vars(base).get("__slots__", ()))
    held = {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
    return held | (dict(vars(value)) if type(value).__dictoffset__ else {})


def _public(attributes: Mapping[str, Any], *but: str) -> dict[str, Any]:
    """An object's options: the plain values that it does not hide."""
    plain = {name: one for name, one in attributes.items() if isinstance(one, (*_PLAIN, tuple))}
    return {name: one for name, one in plain.items() if not name.startswith(("_", *but))}


def _closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            values[name] = cell.cell_contents
    return values
