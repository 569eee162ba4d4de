"""A declared grid, tested against play: each game is played again on each turned board."""

import math
import random
from collections import defaultdict
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array, extras_of
from plyground.core.grid import FittedGrid, Grid
from plyground.core.symmetry import SYMMETRY_NAMES
from plyground.envs.cell_readers import cell_reader
from plyground.util.errors import PlygroundError, brief

#: How often to draw chance that is not listed, to find the image of an outcome.
_DRAWS = 500


def check_grid(game: AnyGame, games: int = 4, max_moves: int = 200, seed: int = 0) -> None:
    """Raise PlygroundError if play contradicts the levels or symmetries that a game declares."""
    if "grid" not in extras_of(game):
        return
    grid, draws = Grid.of(game), random.Random(seed)
    count = len(grid.symmetries)
    for number in range(max(games, count - 1)):
        _Twins(grid, 1 + number % (count - 1) if count > 1 else 0, draws).play(max_moves)


class _Twins:
    """A game and its image under one symmetry, move for move."""

    def __init__(self, grid: FittedGrid, symmetry: int, draws: random.Random) -> None:
        self.grid, self.game, self.symmetry, self.draws = grid, grid.game, symmetry, draws
        self.reader = cell_reader(grid.game)
        self.actions: list[int] = []
        self.state = grid.game.initial_state()
        self.lowest = self.highest = 0

    def play(self, max_moves: int) -> None:
        game, twin, steps = self.game, self.state if self.symmetry else None, 0
        if self.symmetry and self._shown(twin) != self._turned(self.state):
            if not game.offers("from_observation"):
                raise self._broken("the start differs, so the test needs from_observation")
            twin = None
        while len(self.actions) < max_moves and (steps := steps + 1) < 100 * max_moves:
            self._check_levels()
            mover = game.to_move(self.state)
            if twin is None and self.symmetry and mover >= 0 and game.offers("from_observation"):
                twin = game.from_observation(self._turn(self.state))
            if twin is not None:
                self._compare(twin)
            if mover == TERMINAL:
                return
            twin = self._draw(twin) if mover == CHANCE else self._move(twin)

    def _check_levels(self) -> None:
        grid, written = self.grid, np.zeros(math.prod(self.grid.shape), np.uint8)
        numbers = grid.numbers(self.state)
        self.lowest = min(self.lowest, numbers.min())
        self.highest = max(self.highest, numbers.max())
        if self.highest - self.lowest >= grid.levels:
            raise self._fault(
                f"The grid has {grid.levels} levels, but its cells hold {self.lowest} to "
                f"{self.highest}"
            )
        self.reader.write(self.state, written)
        if (written != grid.cells(self.state).ravel()).any():
            raise self._fault(f"Compiled, the grid reads other cells: {brief(written.tolist())}")

    def _compare(self, twin: Any) -> None:
        game, grid, state = self.game, self.grid, self.state
        mask = grid.turn_actions(game.action_mask(state), self.symmetry)
        cells = grid.cells(state).ravel()[grid.cell_maps[self.symmetry]]
        for what, is_same in {
            "the observation is not the turned one": self._shown(twin) == self._turned(state),
            "the cells are not the turned ones": (grid.cells(twin).ravel() == cells).all(),
            "the game ends or the turn passes": game.to_move(twin) == game.to_move(state),
            "other actions are legal": (game.action_mask(twin) == mask).all(),
        }.items():
            if not is_same:
                raise self._broken(what)

    def _move(self, twin: Any) -> Any:
        game, images = self.game, np.argsort(self.grid.action_maps[self.symmetry]).tolist()
        legal = game.legal_actions(self.state)
        for action in legal if twin is not None else ():
            after, points = game.apply(self.state, action)
            image, turned_points = game.apply(twin, images[action])
            if self._shown(image) != self._turned(after):
                raise self._broken(f"action {images[action]} does not do what {action} does here")
            if not math.isclose(points, turned_points, abs_tol=1e-9):
                raise self._broken(f"action {action} scores {turned_points:g}, not {points:g}")
        self.actions.append(action := self.draws.choice(legal))
        self.state, _ = game.apply(self.state, action)
        return None if twin is None else game.apply(twin, images[action])[0]

    def _draw(self, twin: Any) -> Any:
        """The twin's outcome, or None if the observation does not say which it is."""
        game, outcome = self.game, self.game.sample(self.state, self.draws.random())
        images: set[Any] = set()
        if twin is not None:
            odds: defaultdict[tuple[bytes, float], float] = defaultdict(float)
            for own, chance in game.outcomes(self.state):
                odds[self._turned(own), round(game.chance_points(self.state, own), 9)] += chance
            for own, chance in (listed := game.outcomes(twin)):
                odds[self._shown(own), round(game.chance_points(twin, own), 9)] -= chance
            if any(abs(difference) > 1e-6 for difference in odds.values()):
                raise self._broken("chance has other outcomes, odds or points")
            drawn = (game.sample(twin, self.draws.random()) for _ in range(_DRAWS))
            possible, wanted = {own for own, p in listed if p} or set(drawn), self._turned(outcome)
            images = {own for own in possible if self._shown(own) == wanted}
        self.state = outcome
        return images.pop() if len(images) == 1 else None

    def _turn(self, state: Any) -> Array:
        turned: Array = self.grid.turn_observations(
            self.game.observation(state)[None], self.symmetry
        )[0]
        return turned

    def _turned(self, state: Any) -> bytes:
        return (self._turn(state) + 0.0).tobytes()  # Adding makes -0.0 the same as 0.0.

    def _shown(self, state: Any) -> bytes:
        return (self.game.observation(state) + 0.0).tobytes()

    def _broken(self, what: str) -> PlygroundError:
        name = SYMMETRY_NAMES[self.grid.symmetries[self.symmetry]]
        return self._fault(
            f"The grid's symmetries or actions are wrong. On the board under {name}, {what}"
        )

    def _fault(self, text: str) -> PlygroundError:
        place = f"after the actions {brief(self.actions)}" if self.actions else "at the start"
        return PlygroundError(
            f"{self.game.env_id}: {text}.\nThis is {place}, in the state {brief(self.state)}."
        )
