"""A game's position from text. docs/watching.md lists the spellings."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array
from plyground.core.planes import random_states
from plyground.core.view import GameView, view_for
from plyground.envs.move_lists import after_moves
from plyground.envs.pasting.numbers import read_numbers
from plyground.envs.pasting.spellings import read_array, read_json, read_marks, read_moves
from plyground.util.errors import PlygroundError, brief

_WITH_CHANCE = "Give it from_options."
#: Stands for -1 while a table is read, whose cells have no signs.
_MINUS_ONE = 99
_PIECES = {0: ".", 1: "X", 2: "O", _MINUS_ONE: "O"}
_SWAPPED = str.maketrans("XO", "OX")


def parse_position(game: AnyGame, text: str, source: str = "The position") -> Any:
    """The state that `text` shows, in which a player is to move."""
    text = unicodedata.normalize("NFKC", re.sub("[\ufeff\u200b\x1a]", "", text))
    try:
        if not text.strip():
            raise PlygroundError("It is empty.")
        own = game.env_extras.get("parser")
        if not own or (state := own(game, text)) is None:
            state = _parse(game, text)
        if game.to_move(state) == TERMINAL:
            raise PlygroundError("The game is over in this position: no action is legal.")
        if game.to_move(state) == CHANCE:
            raise PlygroundError("Chance moves next in this position, and not a player.")
    except ValueError as error:  # Which is what `int` raises in a user's parser.
        raise PlygroundError(f"{source}: {error}") from None
    return state


def _parse(game: AnyGame, text: str) -> Any:
    data, space = read_json(text), game.observation_space
    if data is None and (array := read_array(text)) is not None and array.shape == space.shape:
        data = array.tolist()
    if isinstance(data, dict):
        if game.offers("from_options"):
            return game.from_options(data)
        if isinstance(data.get("moves"), list):
            return after_moves(game, read_moves(game, text, data["moves"]), _WITH_CHANCE)
    elif game.offers("from_observation") and np.shape(np.array(data, object)) == space.shape != ():
        return _from_list(game, data)
    elif (state := _read_board(game, text)) is not None:
        return state
    elif (moves := read_moves(game, text, data)) or data == []:
        return after_moves(game, moves, _WITH_CHANCE)
    forms = ["the moves so far"] * (not game.offers("outcome") and not game.offers("sample"))
    forms += ["its reset options as JSON"] * game.offers("from_options")
    forms += ["its board, or an observation as JSON"] * game.offers("from_observation")
    if not forms:
        raise PlygroundError(f"{game.env_id} needs from_observation, from_options or a parser.")
    raise PlygroundError(f"A position of {game.env_id} is {', or '.join(forms)}.")


def _from_list(game: AnyGame, data: list[Any]) -> Any:
    space = game.observation_space
    try:
        observation = np.array(data, space.dtype)
        if np.allclose(observation, data) and space.contains(observation):
            return game.from_observation(observation)
    except (ValueError, TypeError, OverflowError):
        pass
    raise PlygroundError(f"The list is not an observation in {brief(space)}.")


def _read_board(game: AnyGame, text: str) -> Any:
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
        readings = [[str(number or ".") for row in numbers for number in row]]
    elif known == {".", "X", "O"} and (board := _read_pieces(text, rows, cols)):
        # Programs differ in which row is first, and in whom 1 stands for. The rules may tell.
        boards = "".join(board), "".join(board[::-1])
        readings = [list(own) for one in boards for own in (one, one.translate(_SWAPPED))]
    else:
        alphabet = "".join(sorted(mark for mark in known if len(mark) == 1))
        readings = [list("".join(read_marks(text, rows, cols, alphabet)))]
        if not readings[0]:
            return None
    for index, mark in enumerate(readings[0]):
        if mark not in known:
            row, col = divmod(index, cols)
            raise PlygroundError(f"No cell holds {brief(mark)}: row {row + 1}, column {col + 1}.")
    by_mover = [[s for s in samples if game.to_move(s) == seat] for seat in range(game.players)]
    for marks in readings:
        if states := {_rebuilt(view, marks, own, unseen) for own in by_mover if own} - {None}:
            break
    if len(states) != 1:
        reason = "does not say whose turn it is" if states else "is no position of this game"
        raise PlygroundError(f"The board {reason}. Give the moves, or an observation as JSON.")
    return states.pop()


def _read_pieces(text: str, rows: int, cols: int) -> list[str]:
    """Rows of marks, from a board of 0, 1, and 2 or -1. Empty if the text has no such board."""
    text = re.sub(r"(?<![\w.])[-−]1(?![0-9])(\.0*)?(e\+00)?", str(_MINUS_ONE), text)
    run = rf"(?<![\w.])([012]{{{cols}}}|[012]{{{rows * cols}}})(?![\w.])"
    text = re.sub(run, lambda digits: " ".join(digits[0]), text)
    cells = read_array(text)
    if cells is not None and cells.shape == (cols, rows) != (rows, cols):
        cells = cells.T  # A list of columns.
    if cells is None or cells.size != rows * cols:
        numbers = re.findall(r"[0-9][0-9.e+]*", text)
        try:
            cells = np.array(read_numbers(text, rows, cols, _PIECES, ""))
        except PlygroundError:
            # No action of a game on a board is played so often.
            if sum(bool(re.fullmatch(r"0(\.[0e+]*)?", one)) for one in numbers) > rows + cols:
                raise
            return []
    if not _PIECES.keys() >= set(cells.flat) or {2, _MINUS_ONE} <= set(cells.flat):
        if 2 * np.count_nonzero(cells) > cells.size:
            return []
        raise PlygroundError("A board of numbers has 0 where empty, and 1 and 2, or 1 and -1.")
    return ["".join(_PIECES[cell] for cell in row) for row in cells.reshape(rows, cols).tolist()]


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
