"""Finding where stretches begin, by the network's own games."""

from collections.abc import Iterator

import numpy as np

from plyground.core.game import Array
from plyground.core.streams import Streams
from plyground.games.game2048.beams.guide import MOVE, Guide, key_of, stretch_of
from plyground.games.game2048.endgames.ranks import FIRST_RANK
from plyground.games.game2048.endgames.words import empty_cells
from plyground.jit import Compiled
from plyground.jit.bits import deposit, popcount

#: The share of the living games, safest first, that go on to the next stretch.
_FOLLOWED = 0.75


def scout(guide: Guide, count: int, seed: int) -> Iterator[Array]:
    """For each stretch from 0, the afterstates with which up to `count` greedy games entered it.

    Copies of the safest take the place of the others, so that even a weak player gets far.
    """
    scouts, games, number = _Scouts(guide), np.zeros(count, MOVE), 0
    scouts.streams.seed(0, seed)
    games["word"] = 1
    while len(games):
        yield games
        number += 1
        games = np.resize(games[: int(np.ceil(_FOLLOWED * len(games)))], count)
        scouts.advance(games, number)
        games = np.sort(games[games["risk"] < np.inf], order="risk")


class _Scouts(Compiled):
    def __init__(self, guide: Guide) -> None:
        self.guide = guide
        self.streams = Streams()
        self.moves, self.rows = np.zeros(5, MOVE), np.arange(4)

    def advance(self, games: Array, number: int) -> None:
        """Play each game into that stretch. One that dies or skips it gets an infinite risk."""
        for nth in range(len(games)):
            game = games[nth]
            while game["risk"] < np.inf and stretch_of(game["word"], game["present"]) != number:
                count = self.list_moves(game["word"], game["present"])
                game["risk"] = np.inf
                for row in range(count):
                    move = self.moves[row]
                    if move["risk"] < game["risk"] and move["present"] >> FIRST_RANK <= number:
                        game["word"], game["present"] = move["word"], move["present"]
                        game["risk"] = move["risk"]

    def list_moves(self, afterstate: int, present: int) -> int:
        """Those after a random spawn, with their risks. Returns how many there are."""
        guide, moves, empty = self.guide, self.moves, empty_cells(afterstate)
        cell = deposit(1 << self.streams.word(0) % popcount(empty), empty)
        state = afterstate | cell << (self.streams.uniform(0) < guide.four_probability)
        count = guide.ranks.write_moves(state, present, moves, 0)
        for row in range(count):
            moves[row]["word"] = key_of(moves[row]["word"])
        guide.rate(moves, self.rows, count)
        return count
