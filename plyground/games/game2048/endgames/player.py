"""The policy that plays with endgame tables."""

import math
from typing import Any

from plyground.games.game2048.endgames.chooser import Chooser
from plyground.games.game2048.endgames.formation import Formation
from plyground.games.game2048.endgames.ranks import Ranks
from plyground.games.game2048.endgames.search import EndgameSearch
from plyground.games.game2048.endgames.table import UNKNOWN
from plyground.games.game2048.endgames.table_model import standard_board
from plyground.games.game2048.endgames.table_player import TablePlayer
from plyground.jit import is_compiled
from plyground.policies.analysis import Analysis

_ESTIMATES = "Estimated by the network, for the next few hundred moves: no table has this position."


class EndgamePlayer(TablePlayer):
    usual_cutoff, usual_margin = 0.02, 0.04

    def _make_search(self, cutoff: float, margin: float) -> None:
        search = EndgameSearch(Ranks(standard_board(self.game)), self.model.network, cutoff, margin)
        self._chooser, self._deadline = Chooser(search, self.model.shelf), search.deadline
        self.compiled = is_compiled(self._chooser)

    def _choose(self, state: Any, depth: int, weighs_all: bool) -> None:
        self._chooser.choose(state, depth, weighs_all)

    def _analysis(self, depth: int) -> Analysis:
        chooser = self._chooser
        (action, place), losses = chooser.found.tolist(), chooser.losses.tolist()
        legal = [one for one in range(4) if not math.isnan(losses[one])]
        if place < 0:
            # The network's word on a move that was not searched must not outrank the choice.
            known = {a: max(losses[a], losses[action]) for a in legal}
            note = _ESTIMATES
        else:
            risks = chooser.risks.tolist()
            known = {a: risks[a] for a in legal if risks[a] != UNKNOWN}
            note = _exact(self.model.design.tables[place])
        values = {a: min(max(1 - loss, 0.0), 1.0) for a, loss in known.items()}
        values |= {a: math.nan for a in legal if a not in known}
        return Analysis(action, values, dict.fromkeys(legal, 1), depth, note=note)


def _exact(formation: Formation) -> str:
    return (
        f"Exact: the chance of making {formation.goal} in the slot, with best play and "
        f"{formation.locks} tiles locked."
    )
