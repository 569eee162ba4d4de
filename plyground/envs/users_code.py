"""Compiling a user's functions and methods, and saying why when that fails."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType
from typing import Any

import numba
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from plyground.jit import jit
from plyground.jit.functions import kernel_members
from plyground.jit.tuples.named import is_named_tuple_class, own_members
from plyground.jit.tuples.places import show_line
from plyground.util.errors import PlygroundError

_LIBRARIES = frozenset({"numba", "numpy", "plyground", *sys.stdlib_module_names})
_LIBRARY_FOLDERS = Path(__file__).resolve().parents[1], Path(numba.__file__).resolve().parent
#: What to write instead, by a pattern in Numba's reason or in the line that it points to.
_WAYS_OUT = {
    r"unify return type.*Tuple\(.*Tuple\(": (
        "Every return must have one form. If points are a tuple, give one on every move, such as "
        "(0, 0, 0)."
    ),
    "UNPACK_EX": "In place of `*cells, last = state`, write `state[:-1], state[-1]`.",
    r"setitem\((tuple_of|UniTuple|Tuple)": (
        "A tuple cannot change: use plyground.replace(cells, index, value), or list(cells)."
    ),
    "`~` of a bool": "Write `not flag` for its opposite, or `~int(flag)` for its bits.",
    "Int value is too large": "Compiled ints have at most 128 bits. Split it among several.",
    "name 'bin'": "In place of `bin(word).count('1')`, write `word.bit_count()`.",
    "IMPORT_NAME": "Import at the top of the file.",
    "itertools|name '(product|chain|combinations|permutations)'": (
        "Write nested loops, or make a tuple of its results at the top of the file."
    ),
    r"super\(": "Move the code that both classes need into a method with another name.",
    r"copy\.(deep)?copy|deepcopy": "Copy an array with `board.copy()`, a list with `cells[:]`.",
    "class 'type'": "Of classes, only named tuples and enums compile. Use `typing.NamedTuple`.",
    r"Unknown attribute .* of type \w+_[0-9a-f]{24}": (
        "Rules can use attributes that are numbers, tuples or arrays, and methods that take self."
    ),
    r"zip\(\*": "In place of zip(*rows), keep the cells in one tuple and slice: cells[col::width].",
    r"getitem\(Tuple": "Items of several kinds need a constant index. Unpack the tuple first.",
    r"\b(key|default)=": "Write this call as a loop.",
    r"list\(undefined": "Add to an empty list with `append` or `+=`, which tell what it holds.",
    "Cannot unify": "Give the variable, or the result, one type in every branch.",
    r"OverloadSelector.*List|reflected (list|set)|class '(dict|set)'": (
        "It reads a list, set or dict from outside. Make that a tuple of numbers or an array."
    ),
}
_jitted: set[Callable[..., Any]] = set()


def jit_helpers(function: Callable[..., Any]) -> None:
    """Let compiled code call the plain functions that this one names, and those that they name."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    for value in [*map(function.__globals__.get, names_in(function.__code__)), *cells]:
        if inspect.isfunction(value) and _is_users(value):
            jit_helper(value)
        elif is_named_tuple_class(value):
            for method in set(own_members(value).values()) - _jitted:
                _jitted.add(method)
                jit_helpers(method)


def jit_helper(function: Callable[..., Any]) -> None:
    """The same, for this function too."""
    if function not in _jitted:
        _jitted.add(function)
        jit_helpers(jit(function))


def jit_helpers_of(cls: type) -> None:
    for member in kernel_members(cls).values():
        function = member.fget if isinstance(member, property) else member
        if inspect.isfunction(function) and _is_users(function):
            jit_helpers(function)


@contextmanager
def compiling(what: str, alternative: str) -> Iterator[None]:
    """Turn Numba's pages of error into its reason and the line that it points to."""
    try:
        yield
    except (NumbaError, UnsupportedBytecodeError) as error:
        text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        # A helper's own error is nested in its caller's.
        lines = [line.strip() for line in text.split("raised a specific error:")[-1].splitlines()]
        reasons = (line for line in lines if not re.search("^$|Failed in|Resolution failure", line))
        reason = next(reasons, "")
        if reason.startswith("No implementation"):
            reason = "No compiled version of " + next(
                (line[4:] for line in lines if line.startswith(">>>")), "a call"
            )
        places = re.findall(r'File "(.*)", line (\d+):', text)
        own = (place for place in places if _is_users_file(Path(place[0]).resolve()))
        where = next((show_line(file, int(line)) for file, line in own), "")
        ways = (way for sign, way in _WAYS_OUT.items() if re.search(sign, reason + where))
        way = next(ways, "Compiled code works on numbers, tuples, lists and NumPy arrays.")
        raise PlygroundError(
            f"{what} cannot be compiled: {reason[:300]}{where}\n"
            f"{way} See docs/compiled-games.md. {alternative}"
        ) from error


def _is_users_file(path: Path) -> bool:
    return path.is_file() and not any(map(path.is_relative_to, _LIBRARY_FOLDERS))


def _is_users(function: Callable[..., Any]) -> bool:
    return is_users_module(function.__module__)


def is_users_module(name: str | None) -> bool:
    return (name or "").partition(".")[0] not in _LIBRARIES


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that it names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
