"""What a function's bytecode does, whatever its comments, docstrings, layout and file.

Bytecode is what runs. A source file may have changed since it was imported, or may not exist.
"""

import bisect
import dis
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import Any

_PADDING = ("NOP", "EXTENDED_ARG", "NOT_TAKEN")
_VARIABLES, _ATTRIBUTES = ("LOAD_GLOBAL", "LOAD_DEREF"), ("LOAD_ATTR", "LOAD_METHOD")
_MUTATORS = ("add", "append", "clear", "extend", "pop", "popitem", "setdefault", "update")


def operations(code: CodeType) -> list[Any]:
    """Its parameters, and each operation with its operand. Constants are left as they are."""
    kept = [one for one in dis.get_instructions(code) if one.opname not in _PADDING]
    offsets = [one.offset for one in kept]
    found: list[Any] = [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
    for one in kept:
        operand: Any = one.arg
        if one.opcode in dis.hasjrel:
            operand = bisect.bisect_left(offsets, one.argval)
        elif one.opcode in dis.hasconst and one.arg is not None:
            operand = code.co_consts[one.arg]
        elif one.opcode in dis.hasname:
            operand = one.argval
        found.append((one.opname, operand))
    return found


def names(code: CodeType, *opnames: str) -> list[str]:
    """The operands of these operations, also in the functions that it defines."""
    listed = (one for part in _nested(code) for one in dis.get_instructions(part))
    return list(dict.fromkeys(one.argval for one in listed if one.opname in opnames))


def attributes(code: CodeType) -> list[str]:
    return names(code, *_ATTRIBUTES, "STORE_ATTR", "IMPORT_FROM")


def changed_names(code: CodeType) -> set[str]:
    """The outer variables that it assigns or fills, and as `.name` such attributes."""
    changed = {*names(code, "STORE_GLOBAL"), *set(names(code, "STORE_DEREF")) & {*code.co_freevars}}
    for part in _nested(code):
        # The steps of `a.b[key] = value`, or of `a.b.append`, all begin at `a` in the source.
        reached: dict[Any, list[str]] = defaultdict(list)
        for one in dis.get_instructions(part):
            path = reached[one.positions and (one.positions.lineno, one.positions.col_offset)]
            if one.opname == "STORE_SUBSCR" or (
                one.opname in _ATTRIBUTES and one.argval in _MUTATORS
            ):
                changed.update(path[-1:])
            elif one.opname == "STORE_ATTR":
                changed.add(f".{one.argval}")
            elif one.opname in _ATTRIBUTES:
                path.append(f".{one.argval}")
            elif one.opname in _VARIABLES and one.argval not in part.co_cellvars:
                path.append(one.argval)
    return changed


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
