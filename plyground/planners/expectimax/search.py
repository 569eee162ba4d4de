"""The depth-first search behind `Expectimax`, on an explicit stack so that it can pause.

A frame values one afterstate. It lists a branch for each move after each outcome of chance, and
only then looks at them, so that their entries in the table have had time to load. An afterstate
without chance is its own only outcome. An outcome where no player moves has one branch, a pass.
"""

from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator
from plyground.core.game import CHANCE, TERMINAL, AnyGame, sign_for
from plyground.core.states import Moves
from plyground.jit import Compiled, inline
from plyground.planners.expectimax.last_move import last_move_of
from plyground.planners.expectimax.transpositions import Transpositions
from plyground.util.limits import MAX_DEPTH

_MAX_FRAMES = 8 * MAX_DEPTH
#: A frame stops listing outcomes once it has this many branches, and lists more later.
_BRANCHES_AT_ONCE = 32
_PASS = -1

_FRAME = np.dtype(
    [
        ("origin", "i8"),  # The branch that holds its state.
        ("depth", "i8"),  # Player moves still to look at.
        ("reach", "f8"),  # The probability of getting here.
        ("outcomes", "i8"),
        ("listed", "i8"),  # Outcomes dealt with or listed so far.
        ("first", "i8"),  # Its branches run from `first` to `end`, and it has got to `next`.
        ("next", "i8"),
        ("end", "i8"),
        ("best", "f8"),  # For the mover, of the current outcome's branches so far.
        ("value", "f8"),  # The weighted sum of the finished outcomes.
    ]
)
_BRANCH = np.dtype(
    [
        ("hash", "i8"),
        ("depth", "i8"),
        ("sign", "f8"),  # -1 if the root player's opponent chooses it.
        ("probability", "f8"),  # Of its outcome.
        ("is_last", "i8"),  # Of its outcome's branches.
    ]
)
_PROGRESS = np.dtype([("top", "i8"), ("player", "i8"), ("nodes", "i8"), ("hit_depth", "i8")])


class ExpectimaxSearch(Compiled):
    def __init__(self, game: AnyGame, evaluator: Evaluator, cutoff: float) -> None:
        self.game = game
        self.evaluator = evaluator
        self.last_move = last_move_of(evaluator)
        self.cutoff = cutoff
        # With a cut-off the search is approximate anyway, and a deeper value is a better one,
        # unless it only counts rewards, of which it would hold too many.
        self.table = Transpositions(game, exact=cutoff == 0 or not evaluator.informed)
        self.frames = np.zeros(_MAX_FRAMES, _FRAME)
        self.branches = np.zeros(1 + _MAX_FRAMES * (_BRANCHES_AT_ONCE + game.num_actions), _BRANCH)
        self.moves = Moves(game, len(self.branches))
        self.states = self.moves.afterstates
        self.progress = np.zeros(1, _PROGRESS)
        self.root_values = np.zeros(game.num_actions)

    def begin(self, state: Any, depth: int) -> None:
        progress = self.progress[0]
        progress["top"], progress["nodes"], progress["hit_depth"] = -1, 0, 0
        progress["player"] = self.game.to_move(state)
        self.table.clear()
        for action in range(self.game.num_actions):
            self.root_values[action] = np.nan
        self.states.put(0, state)
        self.push(0, 1, depth, 1.0)

    def run(self, steps: int) -> bool:
        """Search on for some steps. Returns whether `root_values` is complete."""
        progress = self.progress[0]
        for _ in range(steps):
            frame = self.frames[progress["top"]]
            if frame["next"] < frame["end"]:
                self.visit(frame)
            elif frame["listed"] < frame["outcomes"]:
                self.list_branches(frame)
            elif progress["top"] == 0:
                return True
            else:
                self.pop(frame)
        return False

    def list_branches(self, frame: Any) -> None:
        """Go through more outcomes: add up those that are leaves, and list the others' moves."""
        game, progress, state = self.game, self.progress[0], self.states.get(frame["origin"])
        player, depth, end = progress["player"], frame["depth"], frame["first"]
        while frame["listed"] < frame["outcomes"] and end < frame["first"] + _BRANCHES_AT_ONCE:
            outcome, probability = state, 1.0
            if game.to_move(state) == CHANCE:
                outcome, probability = game.outcome(state, frame["listed"])
                points = game.chance_points(state, outcome)
                if points:
                    gain = sign_for(game, 0, player) * self.evaluator.gain(points)
                    frame["value"] += probability * gain
                progress["nodes"] += 1
            frame["listed"] += 1
            is_leaf = depth == 1 or frame["reach"] * probability < self.cutoff
            if is_leaf and progress["top"] > 0 and game.to_move(outcome) >= 0:
                frame["value"] += probability * self.last_move.best_value(outcome, player)
                progress["hit_depth"] |= depth == 1
            elif probability > 0:
                end = self.list_moves(end, outcome, probability, depth)
        frame["next"], frame["end"] = frame["first"], end
        progress["nodes"] += end - frame["first"]

    @inline
    def list_moves(self, first: int, state: Any, probability: float, depth: int) -> int:
        """Add one outcome's branches from `first` on, and return their end."""
        mover, end, sign = self.game.to_move(state), first + 1, 1.0
        if mover >= 0:
            end, depth = self.game.write_moves(state, self.moves, first), depth - 1
            sign = sign_for(self.game, mover, self.progress[0]["player"])
        else:
            self.moves.put(first, _PASS, state, 0.0)
        if end == first:
            raise ValueError("A player is to move but has no legal action. Run check_game.")
        for index in range(first, end):
            branch = self.branches[np.uint64(index)]
            branch["hash"] = self.table.foresee(self.states.get(index), depth)
            branch["depth"], branch["sign"], branch["probability"] = depth, sign, probability
            branch["is_last"] = index == end - 1
        return end

    @inline
    def visit(self, frame: Any) -> None:
        """Report the values of the next branches, up to one that needs a frame of its own."""
        for index in range(frame["next"], frame["end"]):
            state, branch = self.states.get(index), self.branches[np.uint64(index)]
            reach = frame["reach"] * branch["probability"]
            known, value = self.look_up(state, branch["hash"], branch["depth"], reach)
            if not known:
                self.push(index, frame["end"], branch["depth"], reach)
                return
            self.report(frame, index, value)

    @inline
    def look_up(self, state: Any, hashed: int, depth: int, reach: float) -> tuple[bool, float]:
        """Whether a state is a leaf, in the table or in the last layer, and then its value."""
        progress, mover = self.progress[0], self.game.to_move(state)
        if mover == TERMINAL:
            return True, self.evaluator.final(state)
        if depth == 0 or reach < self.cutoff:
            progress["hit_depth"] |= depth == 0
            return True, self.evaluator.value(state, progress["player"])
        known, value = self.table.find(state, hashed, depth)
        if not known and mover == CHANCE:
            limit = 2.0 if depth == 1 else self.cutoff / reach
            known, value, leaves = self.last_move.last_layer(state, limit)
            if known:
                self.table.store(state, hashed, depth, value)
                progress["nodes"] += leaves
                progress["hit_depth"] |= depth == 1
        return known, value

    @inline
    def push(self, origin: int, first: int, depth: int, reach: float) -> None:
        top = self.progress[0]["top"] = self.progress[0]["top"] + 1
        if top == _MAX_FRAMES:
            raise ValueError("Chance moves too many times in a row for expectimax. Use mcts.")
        frame, state = self.frames[top], self.states.get(origin)
        is_chance = self.game.to_move(state) == CHANCE
        frame["origin"], frame["depth"], frame["reach"] = origin, depth, reach
        frame["outcomes"], frame["listed"] = self.game.outcome_count(state) if is_chance else 1, 0
        frame["first"] = frame["next"] = frame["end"] = first
        frame["best"], frame["value"] = -np.inf, 0.0

    @inline
    def pop(self, frame: Any) -> None:
        state, hashed = self.states.get(frame["origin"]), self.branches[frame["origin"]]["hash"]
        self.table.store(state, hashed, frame["depth"], frame["value"])
        self.progress[0]["top"] -= 1
        self.report(self.frames[self.progress[0]["top"]], frame["origin"], frame["value"])

    @inline
    def report(self, frame: Any, index: int, value: float) -> None:
        """Hand the frame on top the value of one of its branches."""
        row, frame["next"] = np.uint64(index), index + 1
        branch, action, evaluator = self.branches[row], self.moves.actions[row], self.evaluator
        if action != _PASS:
            gain = branch["sign"] * evaluator.gain(self.moves.points[row])
            value = gain + evaluator.discount * value
        frame["best"] = max(frame["best"], branch["sign"] * value)
        if branch["is_last"]:
            frame["value"] += branch["probability"] * branch["sign"] * frame["best"]
            frame["best"] = -np.inf
        if self.progress[0]["top"] == 0:
            self.root_values[action] = value
