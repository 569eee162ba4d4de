"""The policy that plays with beam tables."""

import math
from typing import Any

from plyground.games.game2048.beams.model import guide_of
from plyground.games.game2048.beams.search import BeamSearch
from plyground.games.game2048.beams.table import BeamTable
from plyground.games.game2048.endgames.table_player import TablePlayer
from plyground.jit import is_compiled
from plyground.policies.analysis import Analysis

#: Every stretch that a board can be in.
_ALL_STRETCHES = 256
_MEANING = "The discounted chance of surviving"


class BeamPlayer(TablePlayer):
    usual_cutoff, usual_margin = 0.002, 0.1

    def _make_search(self, cutoff: float, margin: float) -> None:
        self._chooser = BeamSearch(guide_of(self.model.network, self.game), cutoff, margin)
        self._deadline, self.compiled = self._chooser.deadline, is_compiled(self._chooser)
        tables, self._no_table = self.model.tables, BeamTable.with_room(0, 0)
        closest = {stretch: closest_stretch(stretch, tables) for stretch in range(_ALL_STRETCHES)}
        self._tables = {stretch: tables[like] for stretch, like in closest.items() if like}

    def _choose(self, state: Any, depth: int, weighs_all: bool) -> None:
        self._table = self._tables.get(self._chooser.stretch(state), self._no_table)
        self._chooser.choose(state, self._table, depth, weighs_all)

    def _analysis(self, depth: int) -> Analysis:
        chooser = self._chooser
        action, risks = chooser.found.item(), chooser.risks.tolist()
        legal = [one for one in range(4) if not math.isnan(risks[one])]
        # The network's word on a move that was not searched must not outrank the choice.
        values = {one: max(1 - max(risks[one], risks[action]), 0.0) for one in legal}
        note = f"{_MEANING}, estimated by search: no table has this position."
        if chooser.is_solved[action]:
            note = f"{_MEANING}, from the table of stretch {self._table.stretch}."
        return Analysis(action, values, dict.fromkeys(legal, 1), depth, note=note)


def closest_stretch(stretch: int, others: Any) -> int | None:
    """Of those that play out alike, the one whose number is nearest."""
    alike = [other for other in others if _outline(other) == _outline(stretch)]
    return min(alike, key=lambda other: (abs(other - stretch), other), default=None)


def _outline(stretch: int) -> tuple[int, int]:
    """How many large tiles it has, and how many of them merge once it has made its 1024."""
    return stretch.bit_count(), (stretch & ~(stretch + 1)).bit_count()
