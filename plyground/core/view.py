"""How a game is shown to a person and steered by one."""

import functools
import itertools
import math
import re
import string
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array
from plyground.core.grid import FittedGrid, Grid, NoGrid, kept_with
from plyground.core.planes import random_states
from plyground.core.seam import sorted_actions
from plyground.core.sketch import (
    BOARD,
    PIECE_COLOURS,
    TILE_COLOURS,
    Cell,
    Rows,
    Sketch,
    check_cell,
    tile,
)
from plyground.core.symmetry import DIRECTIONS
from plyground.util.errors import PlygroundError, brief

#: A larger grid is more likely an image than a board, and is shown as the game's text.
_MOST_CELLS = 1024
#: More levels than this, and than players, are more likely tiles than pieces.
_KINDS_OF_PIECE = 5
_STEPS = dict(zip(DIRECTIONS, [(-1, 0), (0, 1), (1, 0), (0, -1)], strict=True))


class GameView:
    """A game's board in pages, pictures, terminals and windows, for `register_game(view=)`.

    As it is, it draws the game's `Grid`, or with none its `render_text`. Override `cell` to
    change how a level looks, or `cells` to draw any board.
    """

    #: The colour between the cells.
    background = BOARD
    #: The policy that gives hints, analyses and opposes when none is named.
    adviser = "mcts"
    #: Lines of help for the keys, if `steer` gives them a meaning of its own.
    controls: tuple[str, ...] = ()

    def __init__(self, game: AnyGame) -> None:
        self.game = game

    def cell(self, level: int) -> Cell:
        """A level of the grid, which is negative if the game's number is."""
        assert self.grid
        if level and self.grid.levels <= 3:
            index = level % self.grid.levels - 1
            return Cell(piece=PIECE_COLOURS[index], symbol="XO"[index])
        players = self.game.players
        if level and players > 1 and self.grid.levels <= max(players, _KINDS_OF_PIECE) + 1:
            index = level % self.grid.levels - 1
            # A piece numbered 1 would be taken for player 1's.
            text = string.ascii_uppercase[index] if self.grid.levels == players + 1 else str(level)
            return Cell(text=text, piece=PIECE_COLOURS[index])
        stretch = max(1, len(TILE_COLOURS) // self.grid.levels)
        return tile(stretch * (level % self.grid.levels), str(level))

    def cells(self, state: Any) -> Rows:
        """Rows of `Cell`, top first and the same size in every state. None of them for text."""
        if not self.grid or math.prod(self.grid.shape) > _MOST_CELLS:
            return []
        return [list(map(self._look, row)) for row in self._numbers(state).tolist()]

    def preview(self, state: Any, action: int) -> Rows:
        """The cells while a legal action is about to be played."""
        return self.cells(state)

    def caption(self, state: Any) -> str:
        """A short line for what the cells do not show, such as the roll of a die."""
        return ""

    def labels(self, rows: int, cols: int) -> tuple[list[str], list[str]]:
        """The coordinates of the rows and of the columns. Either list may be empty."""
        name, kind = self.game.action_name, self.grid and self.grid.actions
        if self.directions:
            return [], []
        if self.grid and self.grid.shape == (rows, cols):
            if kind == "columns":
                return [], [name(col) for col in range(cols)]
            if kind == "rows":
                return [name(row) for row in range(rows)], []
            edges = [*range(0, rows * cols, cols), *range(cols)] if kind == "cells" else []
            parts = [re.findall("^([A-Za-z])([0-9]+)$", name(action)) for action in edges]
            if parts and all(parts):
                return [part[0][1] for part in parts[:rows]], [part[0][0] for part in parts[rows:]]
        return [str(row) for row in range(rows)], [str(col) for col in range(cols)]

    def first_choice(self, state: Any) -> int:
        """The action that is selected as a person's turn begins."""
        return sorted_actions(self.game, state)[0]

    def steer(self, state: Any, selected: int, direction: str) -> int:
        """The legal action that "up", "right", "down" or "left" leads to from the selected one."""
        legal, (down, right) = sorted_actions(self.game, state), _STEPS[direction]
        places = sketch.places() if (sketch := sketch_of(self, state)) else {}
        is_spatial = sketch and sketch.clicks in (None, "cells") and selected in places
        # Left and right go through the list if that is the only way to some action.
        if is_spatial and (down or places.keys() >= set(legal)):
            ahead = []
            for action in places.keys() & set(legal):
                rows, cols = np.subtract(places[action], places[selected])
                if (along := rows * down + cols * right) > 0:
                    ahead.append((along + 2 * abs(rows * right + cols * down), action or 0))
            if ahead:
                return min(ahead)[1]
        return legal[(legal.index(selected) + down + right) % len(legal)]

    def name(self, action: int) -> str:
        """An action as a person sees it."""
        if self.directions:
            return self.directions[action]
        name, grid = self.game.action_name(action), self.grid
        # A cell's number is nowhere on the board.
        if (
            grid
            and grid.actions == "cells"
            and name == str(action)
            and 0 <= action < math.prod(grid.shape)
        ):
            return "row {}, col {}".format(*divmod(action, grid.shape[1]))
        return name

    @functools.cached_property
    def grid(self) -> FittedGrid | None:
        """The game's grid, if it has one."""
        if self.game.declares_hidden() and "grid" not in self.game.env_extras:
            return None  # Its observation is one player's, and no picture of the game.
        # A game that declared none is shown as text if anything hinders working one out.
        with suppress(NoGrid if "grid" in self.game.env_extras else Exception):
            return Grid.of(self.game) if self.game.env_extras else None
        return None

    @functools.cached_property
    def directions(self) -> tuple[str, ...]:
        """Each action's direction, if all are. An arrow key is then a move, and tiles slide."""
        if self.game.num_actions != len(DIRECTIONS):
            return ()
        if self.grid and isinstance(self.grid.actions, tuple):
            return self.grid.actions
        names = tuple(str(self.game.action_name(a)).lower() for a in range(len(DIRECTIONS)))
        return names if sorted(names) == sorted(DIRECTIONS) else ()

    @functools.cached_property
    def _look(self) -> Callable[[int], Cell]:
        return functools.cache(self.cell)

    def _numbers(self, state: Any) -> Array:
        """The grid as player 0 sees it, so that pieces keep their colours."""
        assert self.grid
        numbers = self.grid.numbers(state)
        if not self._swaps:
            return numbers
        turned = [numbers]
        for _ in range(self.game.players - 1):
            swapped = [self._swaps.get(n, n) for n in turned[-1].flat]
            turned.append(np.reshape(swapped, numbers.shape))
        if (mover := self.game.to_move(state)) < 0:  # It is seen as the board before it was.
            before = getattr(self, "_before", numbers)
            mover = int(np.argmax([(one == before).sum() for one in turned]))
        self._before: Array = turned[mover]
        return self._before

    @functools.cached_property
    def _swaps(self) -> dict[int, int]:
        """What each level was before the turn passed, in a grid of "mine" and "theirs"."""
        assert self.grid
        game, changes = self.game, Counter[tuple[int, int]]()
        for one, other in itertools.pairwise(random_states(game) if game.players > 1 else ()):
            mover = game.to_move(one)
            if mover >= 0 and game.to_move(other) == (mover + 1) % game.players:
                pairs = zip(self.grid.numbers(one).flat, self.grid.numbers(other).flat, strict=True)
                changes.update((int(old), int(new)) for old, new in pairs)
        usual = dict(sorted(changes, key=changes.__getitem__))
        moving = [(old, new) for old, new in usual.items() if old and new and usual.get(new) != new]
        return {**dict(moving), **{new: old for old, new in moving}}


class SeatView(GameView):
    """What one player sees of a game that hides something. It draws no cells from the state."""

    def __init__(self, game: AnyGame, seat: int) -> None:
        super().__init__(game)
        self.seat = seat

    def cells(self, state: Any) -> Rows:
        return []

    def name(self, action: int) -> str:
        return view_for(self.game).name(action)


def text_of(view: GameView, state: Any) -> str:
    """What stands in place of the cells, where a view has none."""
    if isinstance(view, SeatView):
        return view.game.render_text_as(state, view.seat)
    return view.game.render_text(state)


def adviser_for(game: AnyGame) -> str:
    """The view's `adviser`, or the search that plays fair where the usual one could not."""
    adviser = view_for(game).adviser
    is_unfair = adviser == GameView.adviser and game.declares_hidden()
    return "ismcts" if is_unfair and game.offers("resample") else adviser


def view_for(game: AnyGame) -> GameView:
    view: GameView = kept_with(game, "view", game.env_extras.get("view", GameView))
    if not isinstance(view, GameView):
        raise PlygroundError(f"view must give a plyground.GameView, not {brief(view)}.")
    return view


def sketch_of(view: GameView, state: Any, action: int | None = None) -> Sketch | None:
    """The board, with an action about to be played. None for a game that is shown as text."""
    game = view.game
    is_legal = action is not None and game.to_move(state) >= 0 and game.is_legal(state, action)
    if not (rows := view.preview(state, action or 0) if is_legal else view.cells(state)):
        return None
    if not all(isinstance(row, list | tuple) and len(row) == len(rows[0]) > 0 for row in rows):
        raise PlygroundError(f"A view's cells must be rows of one length, not {brief(rows)}.")
    for cell in set(itertools.chain(*rows)):
        check_cell(cell)
    shape, grid = (len(rows), len(rows[0])), view.grid
    clicks = grid.actions if grid and grid.shape == shape else None
    clicks = clicks if isinstance(clicks, str) else None
    labels = kept_with(game, f"labels for {shape}", lambda _: view.labels(*shape))
    return Sketch(rows, labels, view.background, clicks, str(view.caption(state)))


def check_view(game: AnyGame) -> None:
    """Raise if the view cannot show some state of random play."""
    view, shapes = view_for(game), set()
    for state in random_states(game):
        legal = sorted_actions(game, state) if game.to_move(state) >= 0 else []
        sketch = sketch_of(view, state, next(iter(legal), None))
        shapes.add(sketch and sketch.shape)
    if len(shapes) > 1:
        raise PlygroundError(f"A view's cells must keep one size, not {brief(shapes)}.")


def picture_of(
    game: AnyGame, state: Any, score: float, action: int | None = None, slid: float = 0.0
) -> Array:
    """An RGB frame, with an action marked or, if it is a direction, that share of the way done."""
    from plyground.core.drawing import board_frame, text_frame

    view = view_for(game)
    if not (sketch := sketch_of(view, state, action)):
        return text_frame(f"{game.render_text(state)}\nscore {score:g}")
    title = f"Score {score:,.{0 if float(score).is_integer() else 2}f}"
    if game.players > 1:
        mover = game.to_move(state)
        turn = {CHANCE: "Chance moves", TERMINAL: "Game over"}.get(mover, f"Player {mover} to move")
        title = turn + f". {title}" * bool(score)
    shifts = {}
    if slid and action is not None:
        after = view.cells(game.apply(state, action)[0])
        for start, end in sketch.journeys(after, view.directions[action]).items():
            shifts[start] = slid * np.subtract(end, start)
    return board_frame(sketch, title, sketch.places().get(action), shifts)
