"""Quick checks on every game that is made: its attributes, and that it compiles if it should."""

from contextlib import suppress
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, AnyGame
from plyground.envs.users_code import compiling, jit_helpers_of
from plyground.jit import Compiled
from plyground.jit.functions import is_ours
from plyground.jit.objects import python_attributes
from plyground.jit.twins import narrowed
from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.limits import MAX_ACTIONS

_REQUIRED = ("initial_state", "to_move", "is_legal", "apply", "observe")
#: How far into a game to look for a turn of chance and a player's turn to compile.
_TRIAL_STEPS = 20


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
