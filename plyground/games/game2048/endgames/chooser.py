"""One move: the tables say which moves are best where they can, and the search picks one."""

import numpy as np

from plyground.games.game2048.boards import Board
from plyground.games.game2048.endgames.ranks import FIRST_RANK
from plyground.games.game2048.endgames.search import EndgameSearch
from plyground.games.game2048.endgames.table import UNKNOWN, Shelf
from plyground.games.game2048.endgames.words import SYMMETRIES, code_at, turned, turned_action
from plyground.jit import Compiled, jit

#: Moves whose risk is within this of the best are as good, and the search chooses among them.
_TIE = 1e-5
#: How well each cell suits a large tile.
_HOMELINESS = (64, 32, 16, 4, 8, 6, 4, 2, 3, 2, 1, 1, 1, 1, 0, 0)
#: A board is turned only if that suits it this many times better. The network has its own ways
#: to mend a slip, and turning at each one cost a quarter of the score.
_TURNING = 4
#: The three largest tiles in their places, which settles the matter.
_HOME_ROW = 0xDEF
#: The root's moves are fewer, and so get a wider margin.
_ROOT_MARGINS = 3


@jit
def homeward(state: int) -> int:
    """The symmetry that brings the large tiles nearest to the network's own corner."""
    best, best_fit = 0, 0
    for symmetry in range(SYMMETRIES):
        word, fit = turned(state, symmetry), 0
        if word & 0xFFF == _HOME_ROW:
            return symmetry
        for cell in range(16):
            if code_at(word, cell) >= FIRST_RANK:
                fit += _HOMELINESS[cell] << 2 * code_at(word, cell)
        if fit > best_fit:
            best, best_fit = symmetry, fit * (1 if symmetry else _TURNING)
    return best


class Chooser(Compiled):
    def __init__(self, search: EndgameSearch, shelf: Shelf) -> None:
        self.search = search
        self.shelf = shelf
        #: By action: the table's risk or UNKNOWN, and the network's loss or NaN.
        self.risks, self.losses = np.zeros((2, 4))
        self.turned_risks = np.zeros(4)
        #: By action: the coded afterstate, and whether it is still in the running.
        self.afterstates = np.zeros((4, 2), np.int64)
        self.is_open = np.zeros(4, np.bool_)
        #: The chosen action, and the place on the shelf of the table that was used, or -1.
        self.found = np.zeros(2, np.int64)

    def choose(self, board: Board, depth: int, weighs_all: bool) -> None:
        """Look `depth` moves ahead. With `weighs_all`, do so even if just one move is open."""
        search, losses = self.search, self.losses
        state = search.ranks.coded(board)[0]
        self.found[1] = self.consult(state)
        self.glance(board, homeward(state))
        worst, count = losses[self.best()] + _ROOT_MARGINS * search.margin, 0
        for action in range(4):
            self.is_open[action] &= losses[action] <= worst
            count += self.is_open[action]
        search.forget()
        for action in range(4 if depth > 1 and (count > 1 or weighs_all) else 0):
            if self.is_open[action]:
                word, present = self.afterstates[action, 0], self.afterstates[action, 1]
                losses[action] = search.loss(word, present, depth - 1, 1.0)
        self.found[0] = self.best()

    def consult(self, state: int) -> int:
        """Fill in `risks`, in whichever symmetry a table knows the board."""
        for symmetry in range(SYMMETRIES):
            place = self.shelf.write_risks(turned(state, symmetry), self.turned_risks)
            if place >= 0:
                for action in range(4):
                    self.risks[action] = self.turned_risks[turned_action(action, symmetry)]
                return place
        for action in range(4):
            self.risks[action] = UNKNOWN
        return -1

    def glance(self, board: Board, symmetry: int) -> None:
        """Value each legal move by the network alone, and open those that the table allows."""
        ranks, risks = self.search.ranks, self.risks
        worst = min(min(risks[0], risks[1]), min(risks[2], risks[3])) + _TIE
        for action in range(4):
            is_legal, afterstate, _ = ranks.game.attempt(board, action)
            word, present = ranks.coded(afterstate)
            word = turned(word, symmetry)
            self.afterstates[action, 0], self.afterstates[action, 1] = word, present
            self.is_open[action] = is_legal and risks[action] <= worst
            self.losses[action] = self.search.network.loss(word) if is_legal else np.nan

    def best(self) -> int:
        best = -1
        for action in range(4):
            if self.is_open[action] and (best < 0 or self.losses[action] < self.losses[best]):
                best = action
        return best
