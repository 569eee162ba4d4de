"""Minimax and alpha-beta, by iterative deepening. Chance is played as an adversary."""

import multiprocessing
import time
import warnings
from typing import Any

from plyground.core.clock import Clock
from plyground.core.seam import sorted_actions
from plyground.jit import is_compiled
from plyground.planners.alphabeta.bounds import NO_HINT
from plyground.planners.alphabeta.game_clock import GameClock
from plyground.planners.alphabeta.search import AlphaBetaSearch
from plyground.planners.built_in import BuiltInPlanner
from plyground.planners.expectimax.policy import require_listed_outcomes
from plyground.policies.analysis import Analysis
from plyground.util.errors import PlygroundError, check_float, check_int
from plyground.util.limits import MAX_DEPTH, check_seconds

MAX_TABLE_ENTRIES = 1 << 32
_DEFAULT_DEPTH = 3
_DEFAULT_TABLE_ENTRIES = 1 << 18
#: The rest of a move's time is for the last slice of search and for answering.
_SEARCH_SHARE = 0.95
_CANNOT_BATCH = (
    "minimax and alphabeta cannot batch: they call this network or function on one position at a "
    "time, which is slow. expectimax and mcts batch their leaves, also with two players."
)


class _Deepening(BuiltInPlanner):
    """Searches one move deeper each time, until a limit is reached or the result is proven.

    A tie goes to the choice of the depth before, which wins soonest and loses latest.
    """

    #: The share of a move's time that is kept for `_try_proof`.
    proof = 0.0

    def _configure(
        self,
        table: int | None,
        depth: int | None,
        seconds: float | None,
        game_seconds: float | None,
        moves_to_go: int | None,
        stable: int | None,
    ) -> None:
        """A `table` of None is for a search that does not prune."""
        self.evaluator = self.evaluator.for_afterstates()
        require_listed_outcomes(self.game, type(self).__name__.lower())
        self.seconds = None if seconds is None else check_seconds("seconds", seconds)
        self.game_clock, usual = None, self.seconds
        if game_seconds is not None:
            self.game_clock = GameClock(self.game, game_seconds, moves_to_go)
            usual = usual or max(self.game_clock.seconds / self.game_clock.moves_to_go, 1e-6)
        elif moves_to_go is not None:
            raise PlygroundError("moves_to_go shares out game_seconds, so give that too.")
        self.stable = 1 if stable is None else check_int("stable", stable, 2, MAX_DEPTH)
        if depth is None:
            is_timed = seconds is not None or game_seconds is not None
            depth = 1 if stable else MAX_DEPTH if is_timed else _DEFAULT_DEPTH
        self.depth = check_int("depth", depth, 1, MAX_DEPTH)
        self.clock = Clock(usual)
        self._search = AlphaBetaSearch(self.evaluator, table is not None, table or 0)
        self.compiled = is_compiled(self._search)
        self._is_warm = False
        if self.evaluator.batched and multiprocessing.parent_process() is None:
            warnings.warn(_CANNOT_BATCH, stacklevel=1)  # From one place, so it shows once.

    def search(self, state: Any) -> Analysis:
        return self._think(state, values_all=True)

    def act(self, state: Any) -> int:
        """The action that `search` would choose, sooner: the others only have to be no better."""
        return self._think(state, values_all=False).action

    def warm_up(self, state: Any) -> None:
        self._search.forget()
        self._search.run(self.root(state), 1, NO_HINT, False)
        afterstate, _ = self.game.apply(state, sorted_actions(self.game, state)[0])
        self.game.outcomes(afterstate)
        self._is_warm = True

    def _think(self, state: Any, values_all: bool) -> Analysis:
        if not self._is_warm:
            self.warm_up(state)
        started, seconds = time.perf_counter(), self.seconds or float("inf")
        if self.game_clock:
            seconds = min(seconds, self.game_clock.allowance(state))
        self.clock.deadline = started + _SEARCH_SHARE * seconds * (1 - self.proof)
        analysis, is_settled = self._deepen(self.root(state), values_all)
        if self.proof and not is_settled:
            self.clock.deadline = started + _SEARCH_SHARE * seconds
            self._try_proof(self.root(state), analysis)
        analysis.nodes = self._search.deadline.work.item()
        if self.game_clock:
            self.game_clock.charge(state, analysis.action, time.perf_counter() - started)
        return analysis

    def _deepen(self, state: Any, values_all: bool) -> tuple[Analysis, bool]:
        """The deepest finished search, and whether no deeper one could choose otherwise."""
        search, root = self._search, self._search.root[0]
        analysis, agreeing, is_settled = Analysis(NO_HINT), 0, False
        actions = sorted_actions(self.rules, state) if values_all else []
        search.forget()
        for depth in range(1, MAX_DEPTH + 1):
            # The first depth always finishes, so that there is a legal answer.
            slices = self.clock.slices(must_finish=depth == 1)
            if not search.deadline.run(
                slices, search.run, state, depth, analysis.action, values_all
            ):
                break
            agreeing = agreeing + 1 if root["best"] == analysis.action else 1
            analysis.action, analysis.depth = int(root["best"]), depth
            analysis.values = {action: float(search.root_values[action]) for action in actions}
            is_enough = depth >= self.depth and agreeing >= self.stable
            is_settled = not root["is_guess"] or (root["count"] == 1 and not values_all)
            if is_enough or is_settled or self.clock.expired():
                break
        analysis.visits = dict.fromkeys(actions, 1)
        return analysis, is_settled

    def _try_proof(self, state: Any, analysis: Analysis) -> None:
        """Search to the end of the game, and correct the analysis by what that proves in time.

        With only wins and losses at its leaves, this prunes far more than deepening does.
        """
        search, root = self._search, self._search.root[0]
        slices = self.clock.slices()
        finished = search.deadline.run(slices, search.run, state, MAX_DEPTH, analysis.action, False)
        if root["is_guess"]:
            return
        if root["value"] > search.lowest:
            if not finished:
                return
            analysis.action = int(root["best"])
            proven = [analysis.action]
        else:  # All that it got through lose. If that is everything, hold out as deepening would.
            ordered = search.children.actions[MAX_DEPTH, : root["count"]].tolist()
            proven = ordered[: root["done"]]
            analysis.action = ordered[root["done"] % len(ordered)]
        if analysis.values:
            analysis.values |= dict.fromkeys(proven, float(root["value"]))


class Minimax(_Deepening):
    """Assumes the worst of the opponent and of chance, and looks at every line to a depth.

    It takes the options of `AlphaBeta`, apart from `table` and `proof`, and gives the same answers.
    """

    def __init__(
        self,
        env: Any,
        *,
        depth: int | None = None,
        seconds: float | None = None,
        value: Any = None,
        game_seconds: float | None = None,
        moves_to_go: int | None = None,
        stable: int | None = None,
        clairvoyant: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(env, value=value, clairvoyant=clairvoyant, seed=seed)
        self._configure(None, depth, seconds, game_seconds, moves_to_go, stable)


class AlphaBeta(_Deepening):
    """Minimax that skips the lines which cannot matter, with move ordering and a table.

    depth: player moves looked at, the root's included. The default is 3 with no other limit.
    seconds: deepen until this time is up. The deepest finished search decides.
    value: judges the positions at that depth. By default it is the game's heuristic.
    game_seconds: one clock for the whole game. A move gets what is left over `moves_to_go`,
        which by default is 8 with two players and 500 with one.
    stable: go on past `depth` until this many depths in a row choose the same action.
    table: entries in the transposition table, or 0 for none.
    proof: the share of the time to spend, after deepening, on one search to the end of the game.
        It takes a proven win and avoids a proven loss. With no time limit it runs until it ends.
    clairvoyant: play a game that hides something all the same, by reading what it hides.
    """

    def __init__(
        self,
        env: Any,
        *,
        depth: int | None = None,
        seconds: float | None = None,
        value: Any = None,
        game_seconds: float | None = None,
        moves_to_go: int | None = None,
        stable: int | None = None,
        table: int = _DEFAULT_TABLE_ENTRIES,
        proof: float = 0.0,
        clairvoyant: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(env, value=value, clairvoyant=clairvoyant, seed=seed)
        table = check_int("table", table, 0, MAX_TABLE_ENTRIES)
        self.proof = check_float("proof", proof, 0, 0.99)
        if self.proof and self.game.players != 2:
            raise PlygroundError("proof is for two-player games.")
        self._configure(table, depth, seconds, game_seconds, moves_to_go, stable)

    def prove(self, state: Any) -> float:
        """The mover's points with best play, by one search to the end that no limit stops.

        `value` only orders the moves. Chance counts as an adversary here too.
        """
        if self.game.players != 2 or self.game.to_move(state) < 0:
            raise PlygroundError("prove takes a two-player position in which a player is to move.")
        search, root = self._search, self._search.root[0]
        search.forget()
        slices = Clock(None).slices()
        search.deadline.run(slices, search.run, self.root(state), MAX_DEPTH, NO_HINT, False)
        if root["is_guess"]:
            raise PlygroundError(f"Nothing is proven: play can last over {MAX_DEPTH} moves.")
        return float(root["value"] / self.evaluator.reward_scale)
