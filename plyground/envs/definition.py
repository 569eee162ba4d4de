"""Quick checks on every game that is made: its attributes, that it compiles, and its rules."""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, AnyGame, observe_as_mover
from plyground.envs.first_use import check_rules, start_afresh
from plyground.envs.users_code import compiling, jit_helpers_of
from plyground.envs.watchdog import NoReturn, Watchdog
from plyground.jit import Compiled
from plyground.jit.functions import is_ours
from plyground.jit.memory import state_type
from plyground.jit.objects import python_attributes, stand_in_for
from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.limits import MAX_ACTIONS, MAX_PLAYERS

_REQUIRED = ("initial_state", "to_move", "is_legal", "apply", "observe")
#: How far into a game to look for a turn of chance and a player's turn to compile.
_TRIAL_STEPS = 20
_AS_PYTHON = "To run it as plain Python, do not inherit from Compiled."


def check_definition(game: AnyGame, name: str) -> None:
    """Refuse a game that lacks something, cannot compile, or fails a short check of its rules."""
    check_int(f"{name}'s num_actions", getattr(game, "num_actions", None), 1, MAX_ACTIONS)
    check_int(f"{name}'s players", game.players, 1, MAX_PLAYERS)
    if getattr(getattr(game, "observation_space", None), "shape", None) is None:
        raise PlygroundError(
            f"{name} needs an observation_space that is one array: "
            "a Box, Discrete, MultiBinary or MultiDiscrete."
        )
    if missing := [method for method in _REQUIRED if not game.offers(method)]:
        raise PlygroundError(f"{name} needs these methods: {', '.join(missing)}.")
    if game.offers("outcome") != game.offers("outcome_count"):
        raise PlygroundError(f"{name} needs both outcome and outcome_count, or neither.")
    if is_ours(type(game)):
        return
    if game.offers("observe_as") and inspect.unwrap(type(game).observe) is not observe_as_mover:
        raise PlygroundError(
            f"{name} has both observe and observe_as. Keep observe_as alone, so that no player is "
            "shown more than it sees."
        )
    with suppress(NoReturn), Watchdog():  # The check below names the rule.
        game._find_form_of_points()
    if isinstance(game, Compiled):
        if game.points_per_player:
            start_afresh(game)  # It may have been compiled without knowing that.
        _compile(game, name)
    check_rules(game, name, lambda: _compile(game, name))


def _compile(game: AnyGame, name: str) -> None:
    assert isinstance(game, Compiled)
    jit_helpers_of(type(game))
    if slow := python_attributes(game):
        kinds = ", ".join(f"{one} is a {type(getattr(game, one)).__name__}" for one in slow)
        raise PlygroundError(
            f"{name} cannot be compiled: {kinds}. Attributes must be numbers, tuples of numbers "
            f"or contiguous NumPy arrays. {_AS_PYTHON}"
        )
    with compiling(name, _AS_PYTHON):
        try:
            stand_in_for(game)
        except Exception:
            _blame_a_method(game, name)
            raise


def _blame_a_method(game: AnyGame, name: str) -> None:
    """The rules do not compile as a whole. Try them one by one, to say which does not, and why."""

    def call(method: str, *arguments: Any) -> Any:
        with compiling(f"{name}'s {method}", _AS_PYTHON):
            return getattr(type(game), method).bind(game)(*arguments)

    def checked(method: str, state: Any) -> Any:
        try:
            is_alike = state_type(state) == state_type(start)
        except PlygroundError:
            raise PlygroundError(
                f"{name} cannot be compiled: a state must be numbers and NumPy arrays, in tuples "
                f"or named tuples as in (board, player), and {method} gives {brief(state)}. "
                f"{_AS_PYTHON}"
            ) from None
        if not is_alike:
            raise PlygroundError(
                f"{name} cannot be compiled: all states must have the same length and types, but "
                f"it starts from {brief(start)} and {method} gives {brief(state)}. A part that "
                f"will hold fractions must start as one, such as 0.0. {_AS_PYTHON}"
            )
        return state

    def check_points(method: str, points: Any) -> None:
        is_tuple = isinstance(points, tuple) and len(points) == game.players
        if not (is_tuple if game.points_per_player else np.ndim(points) == 0):
            needed = f"a tuple with a number for each of its {game.players} players"
            raise PlygroundError(
                f"{name}'s {method} gives the points {brief(points)}. It needs "
                f"{needed if game.points_per_player else 'a single number, as its first move has'}."
            )

    with suppress(ArithmeticError, AssertionError, IndexError, TypeError):
        start = call("initial_state")
        state = checked("initial_state", start)
        for _ in range(_TRIAL_STEPS):
            space = game.observation_space
            call("observe", state, np.zeros(space.shape or (), space.dtype))
            for extra in ("is_goal", "statistic"):
                if game.offers(extra):
                    call(extra, state)
            if game.offers("resample"):
                checked("resample", call("resample", state, 0, 0))
            if game.offers("canonical"):
                checked("canonical", call("canonical", state))
            if (mover := call("to_move", state)) == CHANCE:
                if game.offers("outcome") and call("outcome_count", state):
                    checked("outcome", call("outcome", state, 0)[0])
                before, state = state, checked("sample", call("sample", state, 0.5))
                check_points("chance_points", call("chance_points", before, state))
                continue
            if mover >= 0 and game.lists_actions:
                call("legal_actions", state)
            actions = range(game.num_actions if mover >= 0 else 0)
            action = next((a for a in actions if call("is_legal", state, a)), None)
            if action is None:
                return
            afterstate, points = call("apply", state, action)
            check_points("apply", points)
            state = checked("apply", afterstate)
