"""A board as a game's view shows it, pasted back: for any game with a grid."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.core.planes import random_states
from plyground.core.view import GameView, view_for
from plyground.envs.pasting.numbers import read_numbers
from plyground.envs.pasting.spellings import read_marks
from plyground.util.errors import PlygroundError, brief


def read_board(game: AnyGame, text: str) -> Any:
    """The state that a board in the text shows. None if it has none, or the game can take none."""
    view = view_for(game)
    if not (view.grid and game.offers("from_observation")):
        return None
    grid, (rows, cols) = view.grid, view.grid.shape
    if not len(grid.places) or len(_marks(view, game.initial_state())) != rows * cols:
        return None
    samples = [state for state in random_states(game) if game.to_move(state) >= 0]
    # Random play does not reach the highest levels, whose planes the weights give.
    single = len(grid.places) == 1
    unseen = {
        view.cell(level).mark.upper(): np.array([level]) if single else grid.weights == level
        for level in range(grid.levels if type(view).cells is GameView.cells else 0)
    }
    known = {mark for state in samples for mark in _marks(view, state)} | unseen.keys()
    if all(mark.isdecimal() for mark in known - {"."}):
        if len(re.findall(r"[0-9]+|[-.,;|\t]", text)) < rows * cols and "\n" not in text.strip():
            return None
        values = {int(mark) for mark in known - {"."}} | {0}
        numbers = read_numbers(text, rows, cols, values, "")
        marks = [str(number or ".") for row in numbers for number in row]
    else:
        alphabet = "".join(sorted(mark for mark in known if len(mark) == 1))
        if not (marks := list("".join(read_marks(text, rows, cols, alphabet)))):
            return None
    for index, mark in enumerate(marks):
        if mark not in known:
            row, col = divmod(index, cols)
            raise PlygroundError(f"No cell holds {brief(mark)}: row {row + 1}, column {col + 1}.")
    by_mover = ([s for s in samples if game.to_move(s) == seat] for seat in range(game.players))
    states = {_rebuilt(view, marks, own, unseen) for own in by_mover if own} - {None}
    if len(states) != 1:
        reason = "does not say whose turn it is" if states else "is no position of this game"
        raise PlygroundError(f"The board {reason}. Give the moves, or an observation as JSON.")
    return states.pop()


def _rebuilt(view: GameView, marks: list[str], samples: list[Any], unseen: dict[str, Array]) -> Any:
    """Each mark gets the planes that it has in the samples, which have one player to move."""
    assert view.grid
    game, places = view.game, view.grid.places
    observations = np.array([game.observation(state).ravel() for state in samples])
    planes: dict[str, Array] = {}
    is_fixed = not np.ptp(observations[:, places.size :].astype(float), axis=0).any()
    for state, observation in zip(samples, observations, strict=True):
        for mark, own in zip(_marks(view, state), observation[places].T, strict=True):
            is_fixed &= bool((planes.setdefault(mark, own) == own).all())
    if not is_fixed:
        raise PlygroundError("A board alone does not fix a position of this game. Give JSON.")
    observation = observations[0]
    with suppress(KeyError, ValueError):
        observation[places] = np.transpose([(unseen | planes)[mark] for mark in marks])
        state = game.from_observation(observation.reshape(game.observation_space.shape or ()))
        is_same = np.array_equal(game.observation(state).ravel(), observation)
        if is_same and _marks(view, state) == marks:
            return state
    return None


def _marks(view: GameView, state: Any) -> list[str]:
    return [cell.mark.upper() for row in view.cells(state) for cell in row]
