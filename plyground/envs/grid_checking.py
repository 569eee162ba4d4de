"""A declared grid, tested against play: each game is played again on each turned board."""

import math
import random
import time
from collections import defaultdict
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array
from plyground.core.grid import FittedGrid, Grid
from plyground.core.points import as_points
from plyground.core.seam import sorted_actions
from plyground.core.symmetry import SYMMETRY_NAMES
from plyground.envs.cell_readers import CellReader, cell_reader
from plyground.envs.verdicts import check_once
from plyground.jit.memory import state_key
from plyground.util.errors import PlygroundError, brief

#: How often to draw chance that is not listed, to find the image of an outcome.
_DRAWS = 500
#: Before its first use, each symmetry gets one game. It gets up to this many while time is left.
_GAMES, _MOVES, _SECONDS = 20, 200, 1.0


def check_grid(game: AnyGame, games: int = 4, max_moves: int = 200, seed: int = 0) -> None:
    """Raise PlygroundError if play contradicts the levels or symmetries that a game declares."""
    if "grid" not in game.env_extras:
        return
    grid, draws = Grid.of(game), random.Random(seed)
    count = len(grid.symmetries)
    for number in range(max(games, count - 1)):
        symmetry = 1 + number % (count - 1) if count > 1 else 0
        _GameAndImage(grid, symmetry, draws, cell_reader(game)).play(max_moves)


def check_symmetries(grid: FittedGrid) -> None:
    """Raise PlygroundError if play contradicts one, unless they passed for these rules before."""
    check_once(_play_symmetries, grid.game, grid.declared_maps, grid.read, grid.levels)


def _play_symmetries(game: AnyGame, *declared: object) -> None:
    grid, draws, end = Grid.of(game), random.Random(0), time.process_time() + _SECONDS
    for number in range(_GAMES):
        for symmetry in range(1, len(grid.symmetries)):
            if number and time.process_time() > end:
                return
            _GameAndImage(grid, symmetry, draws).play(_MOVES)


class _GameAndImage:
    """A game and its image under one symmetry, move for move. A `reader` is tested too."""

    def __init__(
        self,
        grid: FittedGrid,
        symmetry: int,
        draws: random.Random,
        reader: CellReader | None = None,
    ) -> None:
        self.grid, self.game, self.symmetry, self.draws = grid, grid.game, symmetry, draws
        self.reader = reader
        self.cell_map, self.action_map, self.observation_map = (
            maps[symmetry] for maps in grid.declared_maps
        )
        self.actions: list[int] = []
        self.state = grid.game.initial_state()
        self.lowest = self.highest = 0

    def play(self, max_moves: int) -> None:
        game, image, steps = self.game, self.state if self.symmetry else None, 0
        if self.symmetry and self._shown(image) != self._turned(self.state):
            if not game.offers("from_observation"):
                raise self._broken("the start differs, so the test needs from_observation")
            image = None
        while len(self.actions) < max_moves and (steps := steps + 1) < 100 * max_moves:
            if self.reader:
                self._check_levels(self.reader)
            mover = game.to_move(self.state)
            if image is None and self.symmetry and mover >= 0 and game.offers("from_observation"):
                image = game.from_observation(self._turn(self.state))
            if image is not None:
                self._compare(image)
            if mover == TERMINAL:
                return
            image = self._draw(image) if mover == CHANCE else self._move(image)

    def _check_levels(self, reader: CellReader) -> None:
        grid, written = self.grid, np.zeros(math.prod(self.grid.shape), np.uint8)
        numbers = grid.numbers(self.state)
        self.lowest = min(self.lowest, numbers.min())
        self.highest = max(self.highest, numbers.max())
        if self.highest - self.lowest >= grid.levels:
            raise self._fault(
                f"The grid has {grid.levels} levels, but its cells hold {self.lowest} to "
                f"{self.highest}"
            )
        try:
            cells = grid.cells(self.state).ravel()
        except PlygroundError as error:
            raise self._fault(str(error).removesuffix(".")) from None
        reader.write(self.state, written)
        if (written != cells).any():
            raise self._fault(f"Compiled, the grid reads other cells: {brief(written.tolist())}")

    def _compare(self, image: Any) -> None:
        game, grid, state = self.game, self.grid, self.state
        mask = game.action_mask(state)[self.action_map]
        cells = grid.numbers(state).ravel()[self.cell_map]
        for what, is_same in {
            "the observation is not the turned one": self._shown(image) == self._turned(state),
            "the cells are not the turned ones": (grid.numbers(image).ravel() == cells).all(),
            "the game ends or the turn passes": game.to_move(image) == game.to_move(state),
            "other actions are legal": (game.action_mask(image) == mask).all(),
        }.items():
            if not is_same:
                raise self._broken(what)

    def _move(self, image: Any) -> Any:
        game, images = self.game, np.argsort(self.action_map).tolist()
        legal = sorted_actions(game, self.state)
        for action in legal if image is not None else ():
            after, points = game.apply(self.state, action)
            turned_after, turned_points = game.apply(image, images[action])
            if self._shown(turned_after) != self._turned(after):
                raise self._broken(f"action {images[action]} does not do what {action} does here")
            if (scored := self._rounded(points)) != (other := self._rounded(turned_points)):
                raise self._broken(f"action {action} scores {other}, not {scored}")
        self.actions.append(action := self.draws.choice(legal))
        self.state, _ = game.apply(self.state, action)
        return None if image is None else game.apply(image, images[action])[0]

    def _draw(self, image: Any) -> Any:
        """The image's outcome, or None if the observation does not say which it is."""
        game, outcome = self.game, self.game.sample(self.state, self.draws.random())
        images: dict[Any, Any] = {}
        if image is not None:
            odds: defaultdict[tuple[bytes, str], float] = defaultdict(float)
            for own, chance in game.outcomes(self.state):
                odds[self._turned(own), self._rounded(game.chance_points(self.state, own))] += (
                    chance
                )
            for own, chance in (listed := game.outcomes(image)):
                odds[self._shown(own), self._rounded(game.chance_points(image, own))] -= chance
            if any(abs(difference) > 1e-6 for difference in odds.values()):
                raise self._broken("chance has other outcomes, odds or points")
            drawn = (game.sample(image, self.draws.random()) for _ in range(_DRAWS))
            possible, wanted = [own for own, p in listed if p] or drawn, self._turned(outcome)
            images = {state_key(own): own for own in possible if self._shown(own) == wanted}
        self.state = outcome
        return images.popitem()[1] if len(images) == 1 else None

    def _rounded(self, points: Any) -> str:
        numbers = np.ravel(as_points(self.game, points))
        return ", ".join(f"{round(number, 9) + 0.0:.9g}" for number in numbers)

    def _turn(self, state: Any) -> Array:
        observation = self.game.observation(state)
        turned: Array = observation.ravel()[self.observation_map].reshape(observation.shape)
        return turned

    def _turned(self, state: Any) -> bytes:
        return (self._turn(state) + 0.0).tobytes()  # Adding makes -0.0 the same as 0.0.

    def _shown(self, state: Any) -> bytes:
        return (self.game.observation(state) + 0.0).tobytes()

    def _broken(self, what: str) -> PlygroundError:
        name = SYMMETRY_NAMES[self.grid.symmetries[self.symmetry]]
        return self._fault(
            f"The grid's symmetries or actions are wrong. On the board under {name}, {what}. "
            "Declare only the symmetries that the rules have"
        )

    def _fault(self, text: str) -> PlygroundError:
        place = f"after the actions {brief(self.actions)}" if self.actions else "at the start"
        return PlygroundError(
            f"{self.game.env_id}: {text}.\nThis is {place}, in the state {brief(self.state)}."
        )
