"""Quick checks on every game that is made: its attributes, and that it compiles if it should."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from plyground.core.game import CHANCE, AnyGame
from plyground.jit import Compiled, jit
from plyground.jit.functions import is_ours, kernel_members
from plyground.jit.objects import python_attributes
from plyground.jit.twins import narrowed
from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.limits import MAX_ACTIONS

_REQUIRED = ("initial_state", "to_move", "is_legal", "apply", "observe")
_LIBRARIES = frozenset({"numba", "numpy", "plyground", *sys.stdlib_module_names})
_OUR_JIT = Path(inspect.getfile(Compiled)).parent
#: How far into a game to look for a turn of chance and a player's turn to compile.
_TRIAL_STEPS = 20
#: What to write instead, by a pattern in Numba's reason or in the line that it points to.
_WAYS_OUT = {
    "UNPACK_EX": "In place of `*cells, last = state`, write `state[:-1], state[-1]`.",
    r"setitem\((tuple_of|UniTuple|Tuple)": (
        "A tuple cannot change: use plyground.replace(cells, index, value), or list(cells)."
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


def check_definition(game: AnyGame, name: str) -> None:
    """Refuse a game that lacks something, or that inherits `Compiled` and cannot compile."""
    check_int(f"{name}'s num_actions", getattr(game, "num_actions", None), 1, MAX_ACTIONS)
    check_int(f"{name}'s players", game.players, 1, 2)
    if getattr(getattr(game, "observation_space", None), "shape", None) is None:
        raise PlygroundError(
            f"{name} needs an observation_space that is one array: "
            "a Box, Discrete, MultiBinary or MultiDiscrete."
        )
    if missing := [method for method in _REQUIRED if not game.offers(method)]:
        raise PlygroundError(f"{name} needs these methods: {', '.join(missing)}.")
    if game.offers("outcome") != game.offers("outcome_count"):
        raise PlygroundError(f"{name} needs both outcome and outcome_count, or neither.")
    if isinstance(game, Compiled) and not is_ours(type(game)):
        _compile(game, name)


def jit_helpers(function: Callable[..., Any]) -> None:
    """Let compiled code call the plain functions that this one names, and those that they name."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    for value in [*map(function.__globals__.get, names_in(function.__code__)), *cells]:
        if inspect.isfunction(value) and _is_users(value):
            jit_helper(value)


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
        place = re.search(r'File "(.*)", line (\d+):\n(?:.*\n)*?\s*(.*)\n\s*\^', text)
        where = (
            f"\n  {place[1]}, line {place[2]}: {place[3]}"
            if place and not Path(place[1]).is_relative_to(_OUR_JIT)
            else ""
        )
        ways = (way for sign, way in _WAYS_OUT.items() if re.search(sign, reason + where))
        way = next(ways, "Compiled code works on numbers, tuples, lists and NumPy arrays.")
        raise PlygroundError(
            f"{what} cannot be compiled: {reason[:300]}{where}\n"
            f"{way} See docs/own-game.md. {alternative}"
        ) from error


def _compile(game: AnyGame, name: str) -> None:
    alternative = "To run it as plain Python, do not inherit from Compiled."
    assert isinstance(game, Compiled)
    jit_helpers_of(type(game))
    if slow := python_attributes(game):
        kinds = ", ".join(f"{one} is a {type(getattr(game, one)).__name__}" for one in slow)
        raise PlygroundError(
            f"{name} cannot be compiled: {kinds}. Attributes must be numbers, tuples of numbers "
            f"or contiguous NumPy arrays. {alternative}"
        )

    def call(method: str, *arguments: Any) -> Any:
        with compiling(f"{name}'s {method}", alternative):
            return getattr(game, method)(*arguments)

    def checked(method: str, state: Any) -> Any:
        if _shape(state) is None:
            raise PlygroundError(
                f"{name} cannot be compiled: a state must be an int, or ints in plain tuples as in "
                f"(cells, player), and {method} gives {brief(state)}. {alternative}"
            )
        if _shape(state) != _shape(start):
            raise PlygroundError(
                f"{name} cannot be compiled: all states must have the same length, but it starts "
                f"from {brief(start)} and {method} gives {brief(state)}. {alternative}"
            )
        return state

    # Rules that compile and then go wrong are for `check_game`, which shows the moves.
    with suppress(ArithmeticError, AssertionError, IndexError, TypeError):
        start = call("initial_state")
        state = checked("initial_state", start)
        for _ in range(_TRIAL_STEPS):
            space = game.observation_space
            call("observe", state, np.zeros(space.shape or (), space.dtype))
            for extra in ("is_goal", "statistic"):
                if game.offers(extra):
                    call(extra, state)
            if game.offers("canonical"):
                checked("canonical", call("canonical", state))
            if (mover := call("to_move", state)) == CHANCE:
                if game.offers("outcome") and call("outcome_count", state):
                    checked("outcome", call("outcome", state, 0)[0])
                before, state = state, checked("sample", call("sample", state, 0.5))
                call("chance_points", before, state)
                continue
            actions = range(game.num_actions if mover >= 0 else 0)
            action = next((a for a in actions if call("is_legal", state, a)), None)
            if action is None:
                return
            state = checked("apply", call("apply", state, action)[0])


def _shape(state: Any) -> Any:
    """A state with 0 for each int, or None if it holds anything else."""
    if type(state) is not tuple:
        return 0 if type(narrowed(state)) in (int, bool) else None
    parts = tuple(map(_shape, state))
    return parts if parts and None not in parts else None


def _is_users(function: Callable[..., Any]) -> bool:
    return (function.__module__ or "").partition(".")[0] not in _LIBRARIES


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that it names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
