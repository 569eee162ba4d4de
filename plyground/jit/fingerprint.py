"""A digest of all the code that a class compiles to, which names its type and keys the disk cache.

It follows bytecode from each method to every function and constant that it uses, in any file.
A value of a kind that is not listed here could hide an edit, so it gets a random digest, which
matches no other and is never saved.
"""

import builtins
import dis
import functools
import hashlib
import inspect
import sys
import uuid
from collections.abc import Iterator
from enum import Enum, EnumMeta
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import builtin_registry
from numba.extending import _Intrinsic

from plyground.jit.functions import is_ours, kernel_members
from plyground.jit.tuples.named import is_named_tuple_class, own_members
from plyground.jit.tuples.operations import replace
from plyground.jit.tuples.places import remember

#: Their versions are in the cache's key, so a name says all about their functions and classes.
_LIBRARIES = ("builtins", "llvmlite", "math", "numba", "numpy", "typing")
#: The files that shape every kernel. Any other counts only for the kernels that use it.
_MACHINERY = (
    "bounds.py",
    "calls.py",
    "entries.py",
    "fragments.py",
    "functions.py",
    "objects.py",
    "pointers.py",
    "recursion.py",
    "structs.py",
)
#: These shape only the kernels that have a user's code in them.
_USERS_MACHINERY = sorted(Path(__file__).with_name("tuples").glob("*.py"))
_MARKS = ("always_inline", "counts_references")
_LITERALS = (bool, int, float, complex, str, bytes, range, type(None), type(...))

_first_seen: dict[FunctionType, str] = {}


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def fingerprint(cls: type) -> str:
    """The digest of a class's code and constants as they are now."""
    try:
        return _Reader().read(kernel_members(cls))
    except (_Unknown, RecursionError):
        return uuid.uuid4().hex


#: As they were when the class was first used.
class_fingerprint = functools.cache(fingerprint)


class _Unknown(Exception):
    pass


class _Reader:
    def __init__(self) -> None:
        #: Every mention of a function, in order. Each is read once, so they may form circles.
        self.mentions: list[FunctionType] = []
        self.overloads = _users_overloads()

    def read(self, members: dict[str, Any]) -> str:
        parts = [_file_digest(Path(__file__).with_name(name)) for name in _MACHINERY]
        parts.append(digest(self.describe(sorted(members.items()))))
        numbers: dict[FunctionType, int] = {}
        for function in self.mentions:  # It grows on the way.
            if function not in numbers:
                numbers[function] = len(numbers)
                parts.append(self.read_function(function))
        if not all(is_ours(function) and function is not replace for function in numbers):
            parts += map(_file_digest, _USERS_MACHINERY)
        return digest(parts, [numbers[function] for function in self.mentions])

    def describe_function(self, function: FunctionType) -> object:
        defaults = function.__defaults__, function.__kwdefaults__
        used = [_resolve(function, path) for path in _paths(function.__code__)]
        return self.describe((function.__code__, defaults, used))

    def read_function(self, function: FunctionType) -> str:
        remember(function.__code__)
        now = digest(self.describe_function(function))
        # Numba may hold machine code from before a constant was reassigned.
        if _first_seen.setdefault(function, now) != now:
            raise _Unknown(function)
        return digest(now, *(hasattr(function, mark) for mark in _MARKS))

    def describe(self, value: Any) -> object:
        """Nested plain data, whose repr differs whenever the machine code could."""
        self.mentions += self.overloads.get(id(value), ())
        kind, describe = type(value), self.describe
        if kind in _LITERALS or isinstance(value, np.dtype | types.Type):
            return repr(value)
        if isinstance(value, Enum):
            return describe(kind), value.name, describe(value.value)
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return kind.__name__, value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        if isinstance(value, tuple) or kind is list:
            return describe(kind), [describe(item) for item in value]
        if kind is dict:
            return "dict", describe(list(value.items()))
        if kind in (set, frozenset):
            return "set", describe(sorted(value, key=repr))
        if kind is slice:
            return "slice", describe((value.start, value.stop, value.step))
        if kind is CodeType:
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars
            code = value.co_code, getattr(value, "co_exceptiontable", None)
            return code, arguments, names, describe(value.co_consts)
        if isinstance(value, Dispatcher):  # A user's own @njit helper.
            declared = [] if value._can_compile else list(map(str, value.nopython_signatures))
            return declared, describe((value.py_func, value.targetoptions, value.locals))
        if isinstance(value, _Intrinsic):
            define = value._defn  # Its file may also register the types that it works on.
            source = is_ours(define) and _file_digest(Path(inspect.getfile(define)))
            return source, describe(define)
        if isinstance(value, ir.Type | ir.Constant):
            return str(value)
        if name := _library_name(value):
            return name
        if kind is FunctionType:
            self.mentions.append(value)
            return "function"
        if kind is property:
            return "property", describe(value.fget)
        if isinstance(value, type):
            return value.__module__, value.__qualname__, self.describe_class(value)
        raise _Unknown(value)

    def describe_class(self, cls: Any) -> object:
        if isinstance(cls, EnumMeta):
            members: dict[str, Enum] = dict(cls.__members__)
            values = {name: member.value for name, member in members.items()}
            return issubclass(cls, int), self.describe(values)
        if is_named_tuple_class(cls):
            return cls._fields, self.describe((cls.__new__.__defaults__, own_members(cls)))
        if issubclass(cls, BaseException) or is_ours(cls):
            return None
        raise _Unknown(cls)


def object_digest(*values: object) -> str | None:
    """The digest of Python objects, their classes and all the code that those use.

    It is None if some part could be edited unseen.
    """
    try:
        return _ObjectReader().read({"values": values})
    except (_Unknown, RecursionError):
        return None


class _ObjectReader(_Reader):
    """Reads what only Python can run too. This package and the standard library go by name."""

    def __init__(self) -> None:
        super().__init__()
        #: Each class and object so far, by id, since they may form circles.
        self.seen: dict[int, tuple[int, object]] = {}
        self.parts_left = 100_000  # To read more would take longer than a check.

    def read_function(self, function: FunctionType) -> str:
        if not _is_known(function.__module__):
            steps = _instructions(function.__code__)
            if not all(_is_known(step.argval) for step in steps if step.opname == "IMPORT_NAME"):
                raise _Unknown(function)
            return digest(self.describe_function(function))
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        return digest(function.__module__, function.__qualname__, self.describe(cells))

    def describe(self, value: Any) -> object:
        self.parts_left -= 1
        if self.parts_left < 0:
            raise _Unknown(self)
        try:
            return super().describe(value)
        except _Unknown as unknown:
            if unknown.args[0] is not value:
                raise
        if isinstance(value, ModuleType):
            if not _is_known(value.__name__):
                raise _Unknown(value)
            return value.__name__
        if id(value) in self.seen:
            return self.seen[id(value)][0]
        self.seen[id(value)] = len(self.seen), value
        if hasattr(value, "__wrapped__"):  # A cached function, or a compiled or static method.
            return self.describe((type(value), value.__wrapped__))
        try:
            parts = value.__reduce_ex__(2)
        except Exception:
            raise _Unknown(value) from None
        return self.describe([list(one) if isinstance(one, Iterator) else one for one in parts])

    def describe_class(self, cls: Any) -> object:
        if _is_known(cls.__module__) or id(cls) in self.seen:
            return None
        self.seen[id(cls)] = len(self.seen), cls
        members = {
            name: member
            for name, member in vars(cls).items()
            if name != "_abc_impl"
            and not inspect.ismemberdescriptor(member)
            and (inspect.isfunction(member) or not name.startswith("__"))
        }
        return self.describe((cls.__bases__, members))


def _is_known(module: str | None) -> bool:
    """Whether a module's code stays as it is."""
    package = (module or "").partition(".")[0]
    return package in (*_LIBRARIES, "gymnasium", "plyground") or package in sys.stdlib_module_names


def _library_name(value: Any) -> str | None:
    if isinstance(value, ModuleType):
        return value.__name__ if _is_library(value.__name__) else None
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", "")
    if isinstance(value, np.ufunc):
        module = "numpy"
    if _is_library(module) and getattr(sys.modules.get(str(module)), name, None) is value:
        return f"{module}.{name}"
    return f"{module}.{value.__qualname__}" if isinstance(value, BuiltinFunctionType) else None


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _users_overloads() -> dict[int, list[FunctionType]]:
    """What Numba's `@overload` compiles in place of a function, by that function's id."""
    found: dict[int, list[FunctionType]] = {}
    for function, kind in builtin_registry.globals:
        for template in getattr(kind, "templates", ()):
            chooser = getattr(template, "_overload_func", None)
            if chooser and not (_is_library(chooser.__module__) or is_ours(chooser)):
                found.setdefault(id(function), []).append(chooser)
    return found


def _resolve(function: FunctionType, path: tuple[str, ...]) -> object:
    """What a dotted name stands for, followed through modules and classes."""
    opcode, name, *attributes = path
    if opcode == "LOAD_GLOBAL":
        value = function.__globals__.get(name, vars(builtins).get(name))
    else:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        try:
            value = cells[name].cell_contents
        except (KeyError, ValueError):  # The function's own variable, or one not yet assigned.
            return None
    for attribute in attributes:
        if isinstance(value, EnumMeta) or not isinstance(value, ModuleType | type):
            break
        value = getattr(value, attribute, None)
    return value


@functools.cache
def _paths(code: CodeType) -> list[tuple[str, ...]]:
    """Each name that the code reads from outside: the opcode, the name, then its attributes."""
    paths: list[list[str]] = []
    path: list[str] = []
    for instruction in _instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            paths.append(path := [instruction.opname, instruction.argval])
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path.append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            path = []
    return list(dict.fromkeys(map(tuple, paths)))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


@functools.cache
def _file_digest(path: Path) -> str:
    return digest(path.read_bytes())
