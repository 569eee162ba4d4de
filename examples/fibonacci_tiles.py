"""2048 with Fibonacci numbers, in plain tuples: 1 and 1 make 2, 1 and 2 make 3, 2 and 3 make 5.

plyground watch FastFibonacci-v0 expectimax:depth=2 --import examples/fibonacci_tiles.py
"""

import numpy as np
from gymnasium import spaces

import plyground
from plyground import CHANCE, TERMINAL, replace

#: A cell holds its tile's rank, which is its place here.
TILES = [0, 1, 2]
while len(TILES) < 64:
    TILES.append(TILES[-2] + TILES[-1])
#: The rank of a new tile, and its probability.
SPAWNS = [(1, 0.9), (2, 0.1)]


def merges(rank, other):
    return rank > 0 and other > 0 and (abs(rank - other) == 1 or rank == other == 1)


class Fibonacci(plyground.Game):
    """Slide tiles, and merge neighbours in the sequence. A merge scores the tile that it makes."""

    num_actions = 4
    statistic_name = "max_tile"

    def __init__(self, size=4):
        self.size = size
        self.observation_space = spaces.Box(0, len(TILES) - 1, (size, size), np.uint8)
        rows = [tuple(range(row * size, (row + 1) * size)) for row in range(size)]
        cols = list(zip(*rows, strict=True))
        #: For each action, the lines of cells, each from the wall that tiles slide to.
        self.lines = tuple(
            tuple(line[::step] for line in lines)
            for lines, step in ((cols, 1), (rows, -1), (cols, -1), (rows, 1))
        )

    def action_name(self, action):
        return ("up", "right", "down", "left")[action]

    def initial_state(self):
        return (0,) * self.size**2, 2  # The cells, and how many tiles are yet to appear.

    def to_move(self, state):
        cells, due = state
        if due:
            return CHANCE
        return 0 if 0 in cells or any(self.is_legal(state, a) for a in range(4)) else TERMINAL

    def is_legal(self, state, action):
        cells, _ = state
        return any(
            cells[line[i]] == 0 < cells[line[i + 1]] or merges(cells[line[i]], cells[line[i + 1]])
            for line in self.lines[action]
            for i in range(self.size - 1)
        )

    def apply(self, state, action):
        cells, _ = state
        board, points = [0] * len(cells), 0
        for line in self.lines[action]:
            filled = last = 0  # A tile that a merge has made does not merge again.
            for cell in line:
                if merges(last, cells[cell]):
                    board[line[filled - 1]] = rank = max(last, cells[cell]) + 1
                    points, last = points + TILES[rank], 0
                elif cells[cell]:
                    board[line[filled]] = last = cells[cell]
                    filled += 1
        return (tuple(board), 1), points

    def outcome_count(self, state):
        return len(SPAWNS) * state[0].count(0)

    def outcome(self, state, index):
        cells, due = state
        empty = [cell for cell, rank in enumerate(cells) if rank == 0]
        rank, chance = SPAWNS[index % 2]
        return (replace(cells, empty[index // 2], rank), due - 1), chance / len(empty)

    def sample(self, state, uniform):
        """Optional. The default lists outcomes until it reaches this one."""
        place, rest = divmod(uniform * state[0].count(0), 1)
        return self.outcome(state, 2 * int(place) + (rest >= SPAWNS[0][1]))[0]

    def observe(self, state, out):
        out.flat[:] = state[0]

    def from_observation(self, observation):
        return tuple(observation.ravel().tolist()), 0

    def statistic(self, state):
        return TILES[max(state[0])]


class FastFibonacci(Fibonacci, plyground.Compiled):
    """The same rules as machine code."""


class FibonacciView(plyground.GameView):
    def cell(self, level):
        """The default look, with the tile's number in place of its rank."""
        return super().cell(level)._replace(text=str(TILES[level] or ""))


for id, rules in (("Fibonacci-v0", Fibonacci), ("FastFibonacci-v0", FastFibonacci)):
    plyground.register_game(id, rules, grid=plyground.Grid(symmetries="all"), view=FibonacciView)
