"""What the learners that play a game against themselves need beside the batch stepper."""

from typing import Any

import numpy as np

from plyground.core.episodes import RUNNING, Episodes
from plyground.core.evaluator import Units
from plyground.core.game import TERMINAL, Array
from plyground.core.states import States
from plyground.util.errors import PlygroundError

#: Some games can be over before anyone moves. One that always is cannot be learned.
_STARTS = 1_000

#: Games in progress: their states, scores and steps.
Paused = tuple[list[Any], Array, Array]


def restart(games: Episodes, rows: Array) -> None:
    """Start these games again, until a player is to move in each."""
    for _ in range(_STARTS):
        if not len(rows):
            return
        games.restart_rows(rows)
        rows = np.flatnonzero(games.states.movers(games.count) == TERMINAL)
    raise PlygroundError("The game ends before any player moves, so there is nothing to learn.")


def pause(games: Episodes) -> Paused:
    states = [games.states.get(index) for index in range(games.count)]
    return states, games.scores.copy(), games.steps.copy()


def resume(games: Episodes, paused: Paused | None) -> None:
    """Take up what `pause` gave, or else start afresh."""
    if paused is None:
        restart(games, np.arange(games.count))
        paused = pause(games)  # A first round then compiles all that later ones use.
    states, games.scores[:], games.steps[:] = paused
    games.status[:] = RUNNING
    for index, state in enumerate(states):
        games.states.put(index, state)


def gains(units: Units, points: Array) -> Array:
    distinct = np.unique(points)
    return np.take([units.gain(one) for one in distinct], distinct.searchsorted(points))


def signs(states: States, count: int) -> Array:
    """What turns player 0's values into those of the player to move, which a network learns."""
    return np.where(states.movers(count) == 1, -1.0, 1.0)
