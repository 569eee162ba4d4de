"""What the seam between search and rules gains and costs, and what move lists spare."""

from functools import partial

import numpy as np
from gymnasium import spaces
from harness import Contender, Row, Setup, rate
from workloads import searches

import plyground

WORDS, TUPLES = ("four_in_a_row.py", "FourInARow-v0"), ("fibonacci_tiles.py", "FastFibonacci-v0")
PREVIOUS = "plyground 0.2.0"


def after_an_edit(game: tuple[str, str], setup: Setup) -> tuple[Contender, Contender]:
    sides = setup.current("after_an_edit.py", *game), setup.previous("after_an_edit.py", *game)
    for side in sides:  # The cache holds whatever does not depend on the edit.
        side()
    return sides


class Spread(plyground.Game, plyground.Compiled):
    """Four in a row on 7×7, whose cells are every `gap`th action."""

    players = 2
    observation_space = spaces.Box(0, 2**62, (2,), np.int64)

    def __init__(self, num_actions):
        self.num_actions, self.gap = num_actions, num_actions // 49

    def has_four(self, stones):
        fours = 0
        for step in (1, 7, 8, 9):
            pairs = stones & stones >> step
            fours |= pairs & pairs >> 2 * step
        return fours != 0

    def initial_state(self):
        return 0, 0, 0

    def to_move(self, state):
        return plyground.TERMINAL if self.has_four(state[1]) or state[2] == 49 else state[2] % 2

    def legal_actions(self, state):
        taken = state[0] | state[1]
        return [cell * self.gap for cell in range(49) if not taken >> cell + cell // 7 & 1]

    def apply(self, state, action):
        cell = action // self.gap
        mover = state[0] | 1 << cell + cell // 7
        return (state[1], mover, state[2] + 1), self.has_four(mover)

    def observe(self, state, out):
        out[0], out[1] = state[0], state[1]


def few_among_many(setup: Setup) -> tuple[Contender, Contender]:
    def contender(num_actions: int) -> Contender:
        game = Spread(num_actions)
        policy, start = plyground.MCTS(game, seed=0), game.initial_state()

        def search() -> int:
            return sum(policy.search(start).visits.values())

        search()
        return lambda: rate(search, setup.seconds)

    return contender(4_672), contender(49)


def steady(game: tuple[str, str], spec: str, target: float) -> Row:
    return Row(
        f"`{spec}` on `{game[1]}` (moves/s)",
        PREVIOUS,
        target,
        lambda setup: setup.both_versions(searches, *game, spec),
    )


ROWS = {
    "edit-words": Row(
        "After an edit of a game in words, launch to `mcts` and `alphabeta` moves (launches/min)",
        PREVIOUS,
        4,
        partial(after_an_edit, WORDS),
        rounds=3,
    ),
    "edit-tuples": Row(
        "The same for a game in tuples", PREVIOUS, 2, partial(after_an_edit, TUPLES), rounds=3
    ),
    "words-mcts": steady(WORDS, "mcts", 0.85),
    "words-alphabeta": steady(WORDS, "alphabeta:depth=4", 0.85),
    "tuples-mcts": steady(TUPLES, "mcts", 0.85),
    "tuples-alphabeta": steady(TUPLES, "alphabeta:depth=4", 0.85),
    "2048-mcts": steady(("", "Game2048-v0"), "mcts", 0.95),
    "2048-expectimax": steady(("", "Game2048-v0"), "expectimax:depth=3", 0.95),
    "connect-four-mcts": steady(("", "ConnectFour-v0"), "mcts", 0.95),
    "isolation-alphabeta": steady(("", "Isolation-v0"), "alphabeta:depth=6", 0.95),
    "move-lists": Row(
        "MCTS with 49 legal actions among 4,672 (simulations/s)",
        "the same among 49",
        0.8,
        few_among_many,
    ),
    "python-rules": Row(
        "`mcts` on `ShutTheBox-v0`, whose rules are plain Python (moves/s)",
        PREVIOUS,
        None,
        lambda setup: setup.both_versions(searches, "shut_the_box.py", "ShutTheBox-v0", "mcts"),
    ),
}
