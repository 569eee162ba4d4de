"""The policy that plays with endgame tables."""

import math
import os
from typing import Any

from plyground.games.game2048.endgames.chooser import Chooser
from plyground.games.game2048.endgames.formation import Formation
from plyground.games.game2048.endgames.model import EndgameModel, standard_board
from plyground.games.game2048.endgames.ranks import Ranks
from plyground.games.game2048.endgames.search import EndgameSearch
from plyground.games.game2048.endgames.table import UNKNOWN
from plyground.jit import is_compiled
from plyground.planners.built_in import BuiltInPlanner
from plyground.policies.analysis import Analysis
from plyground.policies.names import open_model
from plyground.policies.values import REWARDS_ONLY
from plyground.util.errors import PlygroundError, brief, check_float, check_int
from plyground.util.limits import MAX_ENDGAME_DEPTH

_ESTIMATES = "Estimated by the network, for the next few hundred moves: no table has this position."


class EndgamePlayer(BuiltInPlanner):
    def __init__(
        self,
        env: Any,
        model: Any,
        depth: int,
        seconds: float | None,
        cutoff: float,
        margin: float,
        seed: int | None,
    ) -> None:
        super().__init__(env, value=REWARDS_ONLY, seconds=seconds, seed=seed)
        game = standard_board(self.game)
        self.depth = check_int("depth", depth, 1, MAX_ENDGAME_DEPTH)
        cutoff, margin = check_float("cutoff", cutoff, 0, 1), check_float("margin", margin, 0, 10)
        self.model = open_model(model) if isinstance(model, str | os.PathLike) else model
        if not isinstance(self.model, EndgameModel):
            raise PlygroundError(
                f"endgame needs the folder of `plyground train strongest` as its model, as in "
                f"endgame:model=runs/strongest, not {brief(model)}."
            )
        self.model.check_env(game)
        search = EndgameSearch(Ranks(game), self.model.network, cutoff, margin)
        self._chooser, self._deadline = Chooser(search, self.model.shelf), search.deadline
        self.compiled = is_compiled(self._chooser)

    def act(self, state: Any) -> int:
        if self.clock.seconds:
            return self._deepen(state, False).action
        self._look(state, self.depth, False)
        return int(self._chooser.found[0])

    def search(self, state: Any) -> Analysis:
        return self._deepen(state, True)

    def warm_up(self, state: Any) -> None:
        self._look(state, 1, False)

    def _deepen(self, state: Any, weighs_all: bool) -> Analysis:
        self.clock.start(self.warm_up, state)
        analysis, earlier_work = Analysis(0), self._deadline.work.item()
        for depth in range(1 if self.clock.seconds else self.depth, self.depth + 1):
            if not self._look(state, depth, weighs_all):
                break
            analysis = self._analysis(depth)
            if self.clock.expired() or self._chooser.is_open.sum() == 1:
                break
        analysis.nodes = self._deadline.work.item() - earlier_work
        return analysis

    def _look(self, state: Any, depth: int, weighs_all: bool) -> bool:
        """Returns whether there was time."""
        slices = self.clock.slices(must_finish=depth == 1)
        return self._deadline.run(slices, self._chooser.choose, state, depth, weighs_all)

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
