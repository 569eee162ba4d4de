"""Errors of compiled code that name the user's line.

Cached machine code outlives an edit of comments, which moves lines. So it holds only which
instruction it was, and the line is looked up when the error is raised.
"""

import linecache
import zlib
from types import CodeType
from typing import Any

from numba.core import cgutils

from plyground.util.errors import PlygroundError

#: A function's `remember`ed name, and the number of an instruction in it.
Place = tuple[str, int]

_functions: dict[str, CodeType] = {}


def remember(code: CodeType) -> str:
    """Let errors name lines of this function."""
    name = f"{code.co_qualname}-{zlib.crc32(repr(code.co_names).encode() + code.co_code)}"
    _functions[name] = code
    return name


def _lines(code: CodeType) -> list[int | None]:
    inner = (one for one in code.co_consts if isinstance(one, CodeType))
    return sum(map(_lines, inner), [position[0] for position in code.co_positions()])


def places_in(code: CodeType) -> dict[int | None, Place]:
    """By line."""
    name = remember(code)
    return {line: (name, index) for index, line in reversed(list(enumerate(_lines(code))))}


def show_line(file: str, line: int) -> str:
    return f"\n  {file}, line {line}: {linecache.getline(file, line).strip()}"


def show_place(place: Place | None) -> str:
    if not (place and (code := _functions.get(place[0]))):
        return ""
    lines = _lines(code)
    return show_line(code.co_filename, lines[min(place[1], len(lines) - 1)] or 0)


class CompiledFault(PlygroundError):
    """Compiled code cannot go on as Python would."""

    def __init__(self, text: str, place: Place | None = None) -> None:
        super().__init__(text + show_place(place))


class IntOverflow(CompiledFault, OverflowError):
    pass


def raise_if(context: Any, builder: Any, condition: Any, error: type, text: str) -> None:
    """Emit the raising of a `CompiledFault`, at the line that is being compiled."""
    with cgutils.if_unlikely(builder, condition):
        context.call_conv.return_user_exc(builder, error, (text, getattr(builder, "place", None)))
