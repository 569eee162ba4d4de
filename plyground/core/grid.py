"""A game's cells and their symmetries, for learners and for the drawn board."""

import functools
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.core.planes import Planes, no_planes, plane_places, survey_planes
from plyground.core.symmetry import DIRECTIONS, GROUPS, symmetries, turned_actions
from plyground.jit.functions import is_ours
from plyground.util.errors import PlygroundError, brief, check_choice, check_int

MAX_LEVELS, MAX_GRID_SIDE = 256, 256

#: Takes the game, a state, a row and a column.
CellReading = Callable[[Any, Any, int, int], int]
#: Takes an action and the cell that each cell goes to.
ActionImage = Callable[[int, Array], int]


CELLS_MERGE = (
    "The grid would give different cells one level: a cell holds what is beyond the grid's levels, "
    "or the observation's planes are set in a way that random play did not show. Register the game "
    "with grid=plyground.Grid(levels=..., read=...), with a level for all that a cell can hold."
)


class NoGrid(PlygroundError):
    """The game declares no grid, and its observation does not show one."""


@dataclass(frozen=True)
class Grid:
    """A game's cells, for `register_game`. What is left out comes from the observation.

    shape: rows and columns. By default the last two of an observation's two or three axes.
    levels: how many things a cell can hold, up to 256. Level 0 is an empty cell.
    read: `read(game, state, row, col)` gives a cell's level, and is compiled when the game is.
        A negative number counts back from `levels`.
    symmetries: the ways to turn the board that leave the rules the same. "mirror" (left to
        right), "flip" (top to bottom), "half_turn", "mirror_and_flip", "diagonal", "diagonals",
        "rotations", or "all" that fit the shape. They are tested before their first use.
    actions: what the first actions are: "cells" row by row, "columns", "rows", or four
        directions in their order, as in "up right down left". No symmetry changes a later
        action, such as a pass. By default it is told from their number and names. Otherwise,
        `actions(action, to)` gives an action's image when each cell goes to `to[cell]`.
    """

    shape: tuple[int, int] | None = None
    levels: int | None = None
    _: KW_ONLY
    read: CellReading | None = None
    symmetries: str = "none"
    actions: str | ActionImage | None = None

    def __post_init__(self) -> None:
        if self.shape is not None and np.shape(self.shape) != (2,):
            raise PlygroundError(f"A grid's shape is (rows, cols), not {brief(self.shape)}.")
        if self.levels is not None:
            check_int("A grid's levels", self.levels, 2, MAX_LEVELS)
        if self.read is not None and not (callable(self.read) and self.levels):
            raise PlygroundError("read is a function of (game, state, row, col), and needs levels.")
        check_choice("symmetries", self.symmetries, GROUPS)
        if not (self.actions is None or callable(self.actions)):
            _action_kind(self.actions)

    @staticmethod
    def of(game: AnyGame) -> "FittedGrid":
        """A game's grid with all its details. Raises PlygroundError if the game has none."""
        fitted: FittedGrid = kept_with(game, "grid", _fit)
        return fitted


def _fit(game: AnyGame) -> "FittedGrid":
    declared = game.env_extras.get("grid", Grid())
    grid = declared(game) if callable(declared) else declared
    if not isinstance(grid, Grid):
        raise PlygroundError(f"grid must give a plyground.Grid, not {brief(grid)}.")
    return FittedGrid(game, grid)


class _NotCopied(dict[str, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return _NotCopied, ()


def kept_with(game: AnyGame, name: str, make: Callable[[AnyGame], Any]) -> Any:
    """`make(game)`, made once. A copy of the game, or one registered anew, starts afresh."""
    kept = vars(game).get("_kept", {})
    if kept.get("game") is not game or kept["extras"] is not game.env_extras:
        kept = vars(game)["_kept"] = _NotCopied(game=game, extras=game.env_extras)
    if name not in kept:
        kept[name] = make(game)
    return kept[name]


class Maps(NamedTuple):
    """For each symmetry, where each of these on the turned board is read from."""

    cells: Array
    actions: Array
    observations: Array


class FittedGrid:
    """What `Grid.of` returns. Cells are numbered row by row from the top left.

    It has the `shape` and the number of `levels`. Each map has a row for each symmetry, the
    identity first, and says where to read from: `board[cell_maps[s]]` is the turned board, on
    which action `a` is the board's own `action_maps[s, a]`.
    """

    def __init__(self, game: AnyGame, declared: Grid) -> None:
        self.game = game
        self.read = declared.read
        observed = game.observation_space.shape or ()
        if declared.shape is None and (len(observed) not in (2, 3) or min(observed[-2:]) < 2):
            raise self._missing(f"its observation has the shape {observed}", "shape=...")
        rows, cols = (
            check_int("Each side of a grid", side, 1, MAX_GRID_SIDE)
            for side in (observed[-2:] if declared.shape is None else declared.shape)
        )
        self.shape = rows, cols
        #: Without `read`, a cell's level comes from its `planes`, which lie at `places`.
        self.places = plane_places(observed, self.shape)
        self.planes = self._survey_planes(declared)
        self.weights, self.levels = self.planes.weights, int(self.planes.levels)
        #: "cells", "columns", "rows", the directions in order, or None for any other actions.
        self.actions = self._tell_actions(declared.actions)
        #: Each symmetry's place in `symmetry.symmetries`.
        self.symmetries = self._fitting(declared.symmetries.lower())
        cells = np.reshape(symmetries(rows, cols), (-1, rows * cols))[self.symmetries]
        observations = np.tile(np.arange(math.prod(observed)), (len(self.symmetries), 1))
        observations[:, self.places] = self.places[:, cells].swapaxes(0, 1)
        #: As they were declared. Only a network that has already learned with them may use these.
        self.declared_maps = Maps(cells, self._map_actions(declared.actions, cells), observations)

    @functools.cached_property
    def maps(self) -> Maps:
        """The same, once a user's symmetries have been tested against play."""
        if len(self.symmetries) > 1 and (check := self.game.env_extras.get("check_symmetries")):
            check(self)
        return self.declared_maps

    @property
    def cell_maps(self) -> Array:
        return self.maps.cells

    @property
    def action_maps(self) -> Array:
        return self.maps.actions

    def cells(self, state: Any, strict: bool = True) -> Array:
        """Each cell's level, as an array of `shape`.

        It raises PlygroundError for a cell that has no level of its own, unless it is not `strict`.
        """
        strict = strict and not (self.read and is_ours(self.read))
        numbers = self.numbers(state, strict)
        levels = numbers + self.levels * (numbers < 0)
        clipped = levels.clip(0, self.levels - 1)
        if strict and (clipped != levels).any():
            raise PlygroundError(CELLS_MERGE)
        return np.array(clipped, np.uint8)

    def numbers(self, state: Any, strict: bool = False) -> Array:
        """The same as the game gives them, which may be negative."""
        if self.read:
            numbers = [self.read(self.game, state, *place) for place in np.ndindex(self.shape)]
            return np.reshape(numbers, self.shape).astype(np.int64)
        planes = self.game.observation(state).ravel()[self.places]
        if strict and not self.planes.hold_for(planes):
            raise PlygroundError(CELLS_MERGE)
        return np.reshape(self.weights @ planes.astype(np.int64), self.shape)

    def turn_observations(self, observations: Array, symmetry: int | Array) -> Array:
        """A batch of observations under one symmetry, or each under its own."""
        flat = np.reshape(observations, (len(observations), self.maps.observations.shape[1]))
        return _gather(flat, self.maps.observations[symmetry]).reshape(np.shape(observations))

    def turn_actions(self, by_action: Array, symmetry: int | Array) -> Array:
        """Rows of a number for each action, such as masks or weights, to go with those."""
        return _gather(np.asarray(by_action), self.action_maps[symmetry])

    def _missing(self, reason: str, fix: str) -> NoGrid:
        name = self.game.env_id or type(self.game).__name__
        return NoGrid(f"{name} has no grid: {reason}. Register it with grid=plyground.Grid({fix}).")

    def _survey_planes(self, declared: Grid) -> Planes:
        planes = no_planes(len(self.places))
        try:
            if not (self.read or len(self.places)):
                raise PlygroundError("its observation is smaller than the board")
            if not self.read:
                planes = survey_planes(self.game, self.places)
            levels = declared.levels or planes.levels
            if not max(levels, *planes.weights, 0) <= MAX_LEVELS:
                raise PlygroundError(f"its observation space allows over {MAX_LEVELS} levels")
        except PlygroundError as error:
            raise self._missing(str(error), "levels=..., read=...") from None
        return planes._replace(weights=planes.weights.astype(np.int64), levels=levels)

    def _tell_actions(self, declared: str | ActionImage | None) -> str | tuple[str, ...] | None:
        (rows, cols), count = self.shape, self.game.num_actions
        if isinstance(declared, str):
            kind = _action_kind(declared)
            if count < (needed := len(turned_actions(kind, self.shape, 0))):
                raise PlygroundError(f"actions={declared!r} needs {needed} actions, not {count}.")
            return kind
        if declared:
            return None
        names = tuple(str(self.game.action_name(a)).lower() for a in range(min(count, 4)))
        if sorted(names) == sorted(DIRECTIONS):
            return names
        if count == 4:  # They could be directions, in any order.
            return None
        return {cols: "columns", rows * cols: "cells", rows * cols + 1: "cells"}.get(count)

    def _fitting(self, group: str) -> list[int]:
        fitting = [index for index in GROUPS[group] if index < len(symmetries(*self.shape))]
        if group != "all" and len(fitting) < len(GROUPS[group]):
            raise PlygroundError(f"symmetries={group!r} needs a square grid, not {self.shape}.")
        if len(fitting) > 1 and not len(self.places):
            raise PlygroundError("Symmetries need an observation that holds the whole board.")
        return fitting

    def _map_actions(self, declared: str | ActionImage | None, cell_maps: Array) -> Array:
        every = list(range(self.game.num_actions))
        maps = np.tile(every, (len(self.symmetries), 1))
        for row, index in enumerate(self.symmetries[1:], 1):
            if callable(declared):
                images = [declared(action, cell_maps[row]) for action in every]
                if set(images) != set(every):
                    raise PlygroundError(f"actions must give each action once: {brief(images)}.")
            elif self.actions:
                images = turned_actions(self.actions, self.shape, index)
            else:
                raise PlygroundError(
                    "Symmetries need to know what the actions are. Give the Grid actions='cells', "
                    "'columns', 'rows', directions such as 'up right down left', or a function."
                )
            maps[row, : len(images)] = images
        return maps


def _action_kind(actions: object) -> str | tuple[str, ...]:
    words = tuple(str(actions).lower().replace(",", " ").split())
    if sorted(words) == sorted(DIRECTIONS):
        return words
    kind = check_choice("actions", actions, ("cells", "columns", "rows", "directions"))
    return DIRECTIONS if kind == "directions" else kind


def _gather(rows: Array, sources: Array) -> Array:
    return rows[..., sources] if sources.ndim == 1 else np.take_along_axis(rows, sources, axis=1)
