"""Games with boards, written as a new user would write them."""

import numpy as np
from gymnasium import spaces

import plyground
from plyground import CHANCE, TERMINAL, Cell

THREES = [
    [(row + n * down) * 5 + col + n * right for n in range(3)]
    for row, col in np.ndindex(4, 5)
    for down, right in [(0, 1), (1, 0), (1, 1), (1, -1)]
    if row + 2 * down < 4 and 0 <= col + 2 * right < 5
]


class Drop(plyground.Game):
    """Three in a row on 4×5. The planes are the mover's pieces, the other's, and the turn."""

    players = 2
    num_actions = 5
    observation_space = spaces.MultiBinary((3, 4, 5))

    def initial_state(self):
        return (0,) * 20

    def seat(self, state):
        return state.count(0) % 2

    def is_won(self, state):
        return any(state[a] == state[b] == state[c] != 0 for a, b, c in THREES)

    def to_move(self, state):
        return TERMINAL if all(state) or self.is_won(state) else self.seat(state)

    def is_legal(self, state, action):
        return not state[action]

    def apply(self, state, action):
        cell = max(at for at in range(action, 20, 5) if not state[at])
        after = (*state[:cell], 1 - 2 * self.seat(state), *state[cell + 1 :])
        return after, self.is_won(after)

    def observe(self, state, out):
        board = np.reshape(state, (4, 5)) * (1 - 2 * self.seat(state))
        out[0], out[1], out[2] = board > 0, board < 0, self.seat(state)

    def from_observation(self, observation):
        board = (observation[0] - observation[1]) * (1 - 2 * observation[2])
        return tuple(board.ravel().tolist())


class Merge(plyground.Game):
    """Equal numbers slide together into the next. It names no action, and orders them its way."""

    num_actions = 4
    observation_space = spaces.Box(0, 12, (3, 3), np.int64)

    def initial_state(self):
        return (0,) * 9, True

    def slid(self, cells, action):
        turns, rows = (0, 2, 1, 3)[action], []
        for row in np.rot90(np.reshape(cells, (3, 3)), turns).tolist():
            tiles = [tile for tile in row if tile]
            for at in range(2):
                if at + 1 < len(tiles) and tiles[at] == tiles[at + 1]:
                    tiles[at : at + 2] = [tiles[at] + 1]
            rows.append([*tiles, 0, 0, 0][:3])
        return tuple(np.rot90(rows, -turns).ravel().tolist())

    def to_move(self, state):
        if state[1]:
            return CHANCE
        return 0 if any(self.is_legal(state, action) for action in range(4)) else TERMINAL

    def is_legal(self, state, action):
        return self.slid(state[0], action) != state[0]

    def apply(self, state, action):
        return (self.slid(state[0], action), True), 1

    def outcome_count(self, state):
        return state[0].count(0)

    def outcome(self, state, index):
        cells = list(state[0])
        cells[[at for at in range(9) if not cells[at]][index]] = 1
        return (tuple(cells), False), 1 / state[0].count(0)

    def observe(self, state, out):
        out.flat = state[0]

    def from_observation(self, observation):
        return tuple(observation.ravel().tolist()), False


class Heaps(plyground.Game):
    """Nim, with no grid. An action leaves a heap with some number of sticks."""

    players = 2
    num_actions = 12
    observation_space = spaces.MultiDiscrete([5, 5, 5, 2])

    def initial_state(self):
        return 2, 3, 4, 0

    def to_move(self, state):
        return state[3] if any(state[:3]) else TERMINAL

    def is_legal(self, state, action):
        return action % 4 < state[action // 4]

    def apply(self, state, action):
        heaps = [action % 4 if at == action // 4 else state[at] for at in range(3)]
        return (*heaps, 1 - state[3]), not any(heaps)

    def observe(self, state, out):
        out[:] = state


class HeapsView(plyground.GameView):
    def cells(self, state):
        return [
            [Cell(piece="firebrick", action=4 * row + n) if n < heap else Cell() for n in range(4)]
            for row, heap in enumerate(state[:3])
        ]

    def caption(self, state):
        return f"<b>{sum(state[:3])}</b> left"


def parse_heaps(game, text):
    return (*map(int, text.split("+")), 0) if "+" in text else None


plyground.register_game("Drop-v0", Drop, grid=plyground.Grid(symmetries="mirror"))
plyground.register_game(
    "Merge-v0", Merge, grid=plyground.Grid(symmetries="all", actions="left right up down")
)
plyground.register_game("Heaps-v0", Heaps, view=HeapsView, parser=parse_heaps)
