"""Expectimax: the best action for players, the average over chance, to a fixed depth."""

import math
from typing import Any

import numpy as np

from plyground.envs.evaluator import Evaluator
from plyground.envs.game import CHANCE, TERMINAL, AnyGame, sign_for
from plyground.envs.states import make_states
from plyground.errors import PlygroundError, check_float, check_int
from plyground.jit import Compiled, inline, is_compiled
from plyground.limits import MAX_DEPTH
from plyground.planners.clock import Clock
from plyground.planners.policy import Analysis, Policy
from plyground.planners.tape import LeafTape
from plyground.planners.transpositions import Transpositions
from plyground.planners.values import make_evaluator

#: About how many positions a search of `depth="auto"` may branch into.
_AUTO_POSITIONS = 50_000
_STACK_SIZE = 8 * MAX_DEPTH

_FRAME = np.dtype(
    [
        ("mover", "i8"),
        ("depth", "i8"),  # Player moves still to look at.
        ("reach", "f8"),  # The probability of getting here.
        ("next", "i8"),  # The action or outcome to try next.
        ("gain", "f8"),  # The child being searched is worth gain + weight * its value.
        ("weight", "f8"),
        ("value", "f8"),  # The best or the sum so far.
    ]
)
_PROGRESS = np.dtype([("top", "i8"), ("player", "i8"), ("nodes", "i8"), ("hit_depth", "i8")])


class ExpectimaxSearch(Compiled):
    """A depth-first search on an explicit stack, so that it can pause and carry on."""

    def __init__(self, game: AnyGame, evaluator: Evaluator, cutoff: float) -> None:
        self.game = game
        self.evaluator = evaluator
        self.cutoff = cutoff
        # With a cut-off the search is approximate anyway, and a deeper value is a better one,
        # unless it only counts rewards, of which it would hold too many.
        self.table = Transpositions(game, exact=cutoff == 0 or not evaluator.informed)
        self.states = make_states(game, _STACK_SIZE)
        self.frames = np.zeros(_STACK_SIZE, _FRAME)
        self.progress = np.zeros(1, _PROGRESS)
        self.root_values = np.zeros(game.num_actions)

    def begin(self, state: Any, depth: int) -> None:
        progress = self.progress[0]
        progress["top"], progress["nodes"], progress["hit_depth"] = -1, 0, 0
        progress["player"] = self.game.to_move(state)
        self.table.clear()
        for action in range(self.game.num_actions):
            self.root_values[action] = np.nan
        self.push(state, progress["player"], depth, 1.0)

    def run(self, steps: int) -> bool:
        """Search on for some steps. Returns whether `root_values` is complete."""
        progress = self.progress[0]
        for _ in range(steps):
            top = progress["top"]
            frame, state = self.frames[top], self.states.get(top)
            if frame["mover"] == CHANCE:
                has_child, child, depth, reach = self.next_outcome(frame, state)
            else:
                has_child, child, depth, reach = self.next_action(frame, state)
            if has_child:
                self.visit(child, depth, reach)
            elif top == 0:
                return True
            else:
                self.table.store(state, frame["depth"], frame["value"])
                progress["top"] -= 1
                self.report(frame["value"])
        return False

    @inline
    def next_action(self, frame: Any, state: Any) -> tuple[bool, Any, int, float]:
        while frame["next"] < self.game.num_actions:
            legal, afterstate, points = self.game.attempt(state, frame["next"])
            frame["next"] += 1
            if legal:
                sign = sign_for(self.game, frame["mover"], self.progress[0]["player"])
                frame["gain"] = sign * self.evaluator.gain(points)
                frame["weight"] = self.evaluator.discount
                return True, afterstate, frame["depth"] - 1, frame["reach"]
        return False, state, 0, 0.0

    @inline
    def next_outcome(self, frame: Any, state: Any) -> tuple[bool, Any, int, float]:
        """Add up the outcomes that need no frame, and return the first that does."""
        game, progress = self.game, self.progress[0]
        depth, player, total, leaves = frame["depth"], progress["player"], frame["value"], 0
        index, count, found, outcome, reach = (
            frame["next"],
            game.outcome_count(state),
            0,
            state,
            0.0,
        )
        while index < count and not found:
            outcome, probability = game.outcome(state, index)
            index, reach = index + 1, frame["reach"] * probability
            points = game.chance_points(state, outcome)
            if points:
                total += probability * sign_for(game, 0, player) * self.evaluator.gain(points)
            # Nearly all positions are in this last layer.
            if (depth == 1 or reach < self.cutoff) and game.to_move(outcome) >= 0:
                total += probability * self.evaluator.best_move(outcome, player)[1]
                leaves += 1
            elif probability > 0:
                frame["gain"], frame["weight"], found = 0.0, probability, 1
        frame["next"], frame["value"] = index, total
        progress["nodes"] += leaves
        progress["hit_depth"] |= depth == 1 and leaves > 0
        return found == 1, outcome, depth, reach

    @inline
    def visit(self, state: Any, depth: int, reach: float) -> None:
        """Report the state's value if it is known or a leaf, and otherwise push it."""
        progress, mover = self.progress[0], self.game.to_move(state)
        progress["nodes"] += 1
        if mover == TERMINAL:
            value = self.evaluator.final(state)
        elif depth == 0 or (mover == CHANCE and reach < self.cutoff):
            value = self.evaluator.value(state, progress["player"])
            progress["hit_depth"] |= depth == 0
        else:
            known, value = self.table.find(state, depth)
            if not known and mover == CHANCE:
                limit = 2.0 if depth == 1 else self.cutoff / reach
                known, value, leaves = self.evaluator.last_layer(state, limit)
                if known:
                    self.table.store(state, depth, value)
                    progress["nodes"] += leaves
                    progress["hit_depth"] |= depth == 1
            if not known:
                self.push(state, mover, depth, reach)
                return
        self.report(value)

    @inline
    def push(self, state: Any, mover: int, depth: int, reach: float) -> None:
        top = self.progress[0]["top"] = self.progress[0]["top"] + 1
        if top == _STACK_SIZE:
            raise ValueError("Chance moves too many times in a row for expectimax. Use mcts.")
        self.states.put(top, state)
        frame = self.frames[top]
        frame["mover"], frame["depth"], frame["reach"], frame["next"] = mover, depth, reach, 0
        worst = -np.inf * sign_for(self.game, mover, self.progress[0]["player"])
        frame["value"] = 0.0 if mover == CHANCE else worst

    @inline
    def report(self, value: float) -> None:
        """Hand a child's value to the frame on top."""
        progress = self.progress[0]
        frame = self.frames[progress["top"]]
        worth = frame["gain"] + frame["weight"] * value
        if frame["mover"] == CHANCE:
            frame["value"] += worth
        elif frame["mover"] == progress["player"]:
            frame["value"] = max(frame["value"], worth)
        else:
            frame["value"] = min(frame["value"], worth)
        if progress["top"] == 0:
            self.root_values[frame["next"] - 1] = worth


class Expectimax(Policy):
    """Averages over chance to a depth, and judges the afterstates there by `value`.

    depth: player moves looked at, the root's included, so 1 is greedy. "auto" goes deeper as
        the board fills and there are fewer outcomes. It is the default unless `seconds` is set.
    seconds: deepen until this time is up. The deepest finished search decides.
    cutoff: a line of play less likely than this is judged without looking further.
    """

    def __init__(
        self,
        env: Any,
        *,
        depth: int | str | None = None,
        seconds: float | None = None,
        value: Any = None,
        cutoff: float = 0.0001,
        seed: int | None = None,
    ) -> None:
        super().__init__(env)
        require_listed_outcomes(self.game, "expectimax")
        self.clock = Clock(seconds)
        self.depth: int | None = None
        if depth is None and seconds is not None:
            self.depth = MAX_DEPTH
        elif depth is not None and str(depth).lower() not in ("auto", "adaptive"):
            self.depth = check_int("depth (or 'auto')", depth, 1, MAX_DEPTH)
        self.evaluator = make_evaluator(value, self.game).for_afterstates()
        self._tape = LeafTape(self.evaluator) if self.evaluator.batched else None
        cutoff = check_float("cutoff", cutoff, 0, 1)
        self._search = ExpectimaxSearch(self.game, self._tape or self.evaluator, cutoff)
        self.compiled = is_compiled(self._search) and is_compiled(self.evaluator)
        self.seed(seed)

    def search(self, state: Any) -> Analysis:
        self.clock.start(self.warm_up, state)
        state = self.evaluator.familiar(state)
        deepest = self.depth or self._auto_depth(state)
        analysis = Analysis(0)
        for depth in range(1 if self.clock.seconds else deepest, deepest + 1):
            finished = self._search_to(state, depth)
            _, _, nodes, hit_depth = self._search.progress.item()
            analysis.nodes += nodes
            if finished:
                worths = enumerate(self._search.root_values.tolist())
                analysis.values = {a: worth for a, worth in worths if not math.isnan(worth)}
                analysis.depth = depth
            if not (finished and hit_depth) or self.clock.expired():
                break
        analysis.action = max(analysis.values, key=analysis.values.__getitem__)
        analysis.visits = dict.fromkeys(analysis.values, 1)
        return analysis

    def warm_up(self, state: Any) -> None:
        self._auto_depth(self.evaluator.familiar(state))
        self._search_to(state, 1)

    def own_evaluator(self) -> Evaluator:
        return self.evaluator

    def _search_to(self, state: Any, depth: int) -> bool:
        def walk() -> bool:
            self._search.begin(state, depth)
            return any(map(self._search.run, self.clock.slices(must_finish=depth == 1)))

        if self._tape:
            return self._tape.play(walk, self.game.to_move(state), self.clock.expired)
        return walk()

    def _auto_depth(self, state: Any) -> int:
        actions = self.game.legal_actions(state)
        afterstate, _ = self.game.apply(state, actions[0])
        is_chance = self.game.to_move(afterstate) == CHANCE
        outcomes = self.game.outcome_count(afterstate) if is_chance else 1
        # Positions open up again after a forced move, so one is no guide to the branching.
        branching = max(len(actions), 4) * max(outcomes, 4 if is_chance else 1)
        return 1 + max(1, int(math.log(_AUTO_POSITIONS, branching)))


def require_listed_outcomes(game: AnyGame, planner: str) -> None:
    if game.offers("sample") and not game.offers("outcome"):
        raise PlygroundError(
            f"{planner} needs a list of every chance outcome, and {game.env_id} can only "
            "sample them. Use mcts or montecarlo."
        )
