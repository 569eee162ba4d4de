"""What the players of endgame tables and of beam tables share: their options and their clock."""

from typing import Any

from plyground.core.clock import Deadline
from plyground.games.game2048.endgames.table_model import TableModel
from plyground.planners.built_in import BuiltInPlanner
from plyground.policies.analysis import Analysis
from plyground.policies.values import REWARDS_ONLY
from plyground.util.errors import check_float, check_int
from plyground.util.limits import MAX_ENDGAME_DEPTH


class TablePlayer(BuiltInPlanner):
    usual_cutoff: float
    usual_margin: float
    _deadline: Deadline
    #: It has `found`, whose first item is the action, and `is_open` for each action.
    _chooser: Any

    def __init__(
        self,
        env: Any,
        model: TableModel,
        depth: int,
        seconds: float | None,
        cutoff: float | None,
        margin: float | None,
        seed: int | None,
    ) -> None:
        super().__init__(env, value=REWARDS_ONLY, seconds=seconds, seed=seed)
        self.depth = check_int("depth", depth, 1, MAX_ENDGAME_DEPTH)
        cutoff = check_float("cutoff", self.usual_cutoff if cutoff is None else cutoff, 0, 1)
        margin = check_float("margin", self.usual_margin if margin is None else margin, 0, 10)
        model.check_env(self.game)
        self.model: Any = model
        self._make_search(cutoff, margin)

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
        return self._deadline.run(slices, self._choose, state, depth, weighs_all)

    def _make_search(self, cutoff: float, margin: float) -> None:
        raise NotImplementedError

    def _choose(self, state: Any, depth: int, weighs_all: bool) -> None:
        raise NotImplementedError

    def _analysis(self, depth: int) -> Analysis:
        """Of the last choice."""
        raise NotImplementedError
