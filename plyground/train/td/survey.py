"""What random play shows of a game, from which a learner's unset keys are worked out."""

import math
import random
from collections import defaultdict
from itertools import islice

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array
from plyground.core.grid import Grid
from plyground.core.play import random_steps
from plyground.envs.cell_readers import cell_reader
from plyground.jit import is_compiled
from plyground.jit.memory import state_key
from plyground.models.ntuple.grid_reader import turn_of
from plyground.util.errors import PlygroundError

#: The steps to take, by whether the game is compiled. One game that takes `_ENDLESS` is left.
_STEPS, _ENDLESS = {True: 20_000, False: 4_000}, 2_000
#: Pairs of cells are counted on boards of up to this many.
_MOST_LINKED_CELLS = 256
#: Draughts links half of its board. Dropped discs link only a column.
_LINKED_SHARE = 0.4


class Survey:
    def __init__(self, game: AnyGame) -> None:
        self.game = game
        #: The players' moves in each game.
        self.lengths: list[int] = []
        #: The turns that afterstates have.
        self.turns: set[int] = set()
        self.has_chance = False
        #: Whether a game went on and on, or came back to a state with no chance on the way.
        self.may_not_end = False
        #: The sizes of the rewards that ended a game, and whether there were any others.
        self._stakes: set[float] = set()
        self._scores_on_the_way = False
        self._cells = math.prod(Grid.of(game).shape)
        #: For each move of a game, the cells that had changed since that player's last.
        self._changes = defaultdict[int, list[Array]](list)
        draws, reader = random.Random(0), cell_reader(game)
        self._write_cells = reader.write
        steps = min(_STEPS[is_compiled(game)], max(500, 10 * self._cells**2))
        while steps > 0:
            steps -= self._play(draws) + 1

    @property
    def bound(self) -> float:
        """The most that one of two players can win, if it is declared or is the only stake."""
        if self.game.players == 1:
            return 0.0
        if math.isfinite(self.game.value_bound):
            return float(self.game.value_bound)
        return max(self._stakes) if len(self._stakes) == 1 and not self._scores_on_the_way else 0.0

    def links(self) -> dict[int, list[int]]:
        """For each cell, those that change with it far more than by chance, as where pieces move.

        It is empty unless such links join up much of the board.
        """
        if not self._changes:
            return {}
        together, expected = np.zeros((2, self._cells, self._cells))
        for rows in self._changes.values():
            changed = np.array(rows, float)
            together += changed.T @ changed
            expected += np.outer(changed.sum(0), changed.mean(0))
        maps = Grid.of(self.game).cell_maps
        together, expected = (
            np.sum([counts[np.ix_(cells, cells)] for cells in maps], 0)
            for counts in (together, expected)
        )
        is_link = together > 1.5 * expected + 4 * np.sqrt(expected + len(maps))
        np.fill_diagonal(is_link, False)
        reached = np.linalg.matrix_power(is_link | np.eye(self._cells, dtype=bool), self._cells)
        if reached.sum(1).max() < _LINKED_SHARE * self._cells:
            return {}
        return {a: np.flatnonzero(row).tolist() for a, row in enumerate(is_link) if row.any()}

    def _play(self, draws: random.Random) -> int:
        """One game. Returns its steps, chance's among them."""
        game, start, moves, steps = self.game, self.game.initial_state(), 0, 0
        since_chance, last_seen = set[object](), dict[int, Array]()
        turn = game.to_move(start)
        for state, mover, after, points in islice(
            random_steps(game, draws.random, start), _ENDLESS
        ):
            steps += 1
            if mover == CHANCE:
                self.has_chance = True
                since_chance.clear()
            else:
                self.may_not_end |= state_key(state) in since_chance
                since_chance.add(state_key(state))
                if self._cells <= _MOST_LINKED_CELLS:
                    self._write_cells(state, cells := np.zeros(self._cells, np.uint8))
                    if mover in last_seen:
                        self._changes[moves].append(cells != last_seen[mover])
                    last_seen[mover] = cells
                moves += 1
                self.turns.add(turn_of(game, after))
            turn = game.to_move(after)
            if not abs(points) < 1e30:
                raise PlygroundError(
                    f"{game.env_id} gave {points} points, which cannot be learned."
                )
            if points:
                self._stakes.add(abs(float(points)))
                self._scores_on_the_way |= turn != TERMINAL
        self.turns.discard(TERMINAL)
        self.may_not_end |= turn != TERMINAL
        self.lengths.append(moves)
        return steps
