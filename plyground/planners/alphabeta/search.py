"""One depth of minimax, with or without pruning. Chance plays against the root's player."""

from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator, Heuristic
from plyground.core.game import CHANCE, TERMINAL, AnyGame, sign_for
from plyground.core.states import make_states
from plyground.jit import Compiled, inline, is_compiled
from plyground.planners.alphabeta.bounds import Bounds
from plyground.planners.alphabeta.ordering import BitMoveLists, MoveLists
from plyground.util.limits import MAX_DEPTH

NO_HINT = -1
_STACK_SIZE = 8 * MAX_DEPTH
#: Nearer the leaves, searching a position costs less than looking it up or sorting its moves.
_TABLE_DEPTH = _SORT_DEPTH = 2

_FRAME = np.dtype(
    [
        ("mover", "i8"),
        ("sign", "f8"),  # 1 where the root's player moves, and -1 for an adversary.
        ("depth", "i8"),  # Player moves still to look at.
        ("alpha", "f8"),  # Values outside these two need not be exact.
        ("beta", "f8"),
        ("count", "i8"),  # Children in all, and those tried.
        ("tried", "i8"),
        ("hint", "i8"),  # The outcome of chance to try first.
        ("choice", "i8"),  # The action or outcome being searched, worth gain + weight * its value.
        ("gain", "f8"),
        ("weight", "f8"),
        ("value", "f8"),  # The best so far, and the choice that gave it.
        ("best", "i8"),
        ("killer", "i8"),  # The last choice to cause a cut-off this far from the root.
        ("is_guess", "i8"),  # Whether a deeper search could change the value.
    ]
)
_PROGRESS = np.dtype(
    [("top", "i8"), ("highest", "i8"), ("player", "i8"), ("nodes", "i8"), ("values_all", "i8")]
)


def value_limits(game: AnyGame, evaluator: Evaluator) -> tuple[float, float]:
    """Values that no line can go beyond, so that a line which reaches one ends the search."""
    is_heuristic = isinstance(evaluator, Heuristic)
    if game.players == 1:
        return (evaluator.final_value if is_heuristic else -np.inf), np.inf
    # A learned value may stray beyond the game's bound, and would then pass for a proof.
    if np.isfinite(game.value_bound) and (is_heuristic or not evaluator.informed):
        win = evaluator.gain(float(game.value_bound))
        return -win, win
    return -np.inf, np.inf


class AlphaBetaSearch(Compiled):
    """Fail-soft alpha-beta on an explicit stack, so that it can pause and carry on."""

    def __init__(self, game: AnyGame, evaluator: Evaluator, prunes: bool, table_size: int) -> None:
        self.game = game
        self.evaluator = evaluator
        self.prunes = prunes
        self.sorts = not evaluator.batched
        self.lowest, self.highest = value_limits(game, evaluator)
        self.table_depth = _TABLE_DEPTH if table_size else MAX_DEPTH + 1
        self.table = Bounds(game, table_size)
        has_bits = is_compiled(game) and hasattr(game, "legal_bits") and game.num_actions <= 64
        self.lists = (BitMoveLists if has_bits else MoveLists)(game, evaluator, MAX_DEPTH + 1)
        self.states = make_states(game, _STACK_SIZE)
        self.frames = np.zeros(_STACK_SIZE, _FRAME)
        self.frames["killer"] = NO_HINT
        self.progress = np.zeros(1, _PROGRESS)
        self.root_values = np.zeros(game.num_actions)

    def forget(self) -> None:
        self.table.clear()
        self.progress[0]["nodes"] = 0
        for index in range(self.progress[0]["highest"] + 1):
            self.frames[index]["killer"] = NO_HINT
        self.progress[0]["highest"] = 0

    def begin(self, state: Any, depth: int, hint: int, values_all: bool) -> None:
        """With `values_all`, every root action gets its exact value, and not only the best."""
        progress, player = self.progress[0], self.game.to_move(state)
        progress["top"], progress["player"], progress["values_all"] = -1, player, values_all
        self.frames[0]["killer"] = NO_HINT
        self.push(state, player, depth, self.lowest, self.highest, hint)

    def run(self, steps: int) -> bool:
        """Search on for about this many positions. Returns whether the root's frame is done."""
        progress = self.progress[0]
        stop = progress["nodes"] + steps
        while progress["nodes"] < stop:
            top = progress["top"]
            frame, state = self.frames[top], self.states.get(top)
            while frame["tried"] < frame["count"] and progress["top"] == top:
                is_possible, child = self.next_child(frame, state)
                if is_possible:
                    self.visit(frame, child)
            if progress["top"] > top:
                continue
            if top == 0:
                return True
            if frame["depth"] >= self.table_depth:
                self.table.store(state, frame)
            progress["top"] = top - 1
            self.report(self.frames[top - 1], frame["value"], frame["is_guess"] == 1)
        return False

    @inline
    def next_child(self, frame: Any, state: Any) -> tuple[bool, Any]:
        game, evaluator, index = self.game, self.evaluator, int(frame["tried"])
        frame["tried"] += 1
        if frame["mover"] != CHANCE:
            frame["choice"] = self.lists.actions[frame["depth"], index]
            child, points = game.apply(state, int(frame["choice"]))
            frame["gain"] = frame["sign"] * evaluator.gain(points)
            return True, child
        frame["choice"] = frame["hint"] if index == 0 else 0 if index == frame["hint"] else index
        child, probability = game.outcome(state, int(frame["choice"]))
        frame["gain"] = 0.0
        if game.chance_points(state, child):
            sign = sign_for(game, 0, self.progress[0]["player"])
            frame["gain"] = sign * evaluator.gain(game.chance_points(state, child))
        return probability > 0, child

    @inline
    def visit(self, frame: Any, child: Any) -> None:
        """Report a child's value if it is a leaf or known, and otherwise push it."""
        progress, mover = self.progress[0], self.game.to_move(child)
        progress["nodes"] += 1
        depth = frame["depth"] - int(frame["mover"] != CHANCE)
        if mover == TERMINAL:
            value, is_guess = self.evaluator.final(child), False
        elif depth == 0:
            value, is_guess = self.evaluator.value(child, int(progress["player"])), True
        else:
            alpha, beta = self.child_window(frame)
            slot = self.table.find(child) if depth >= self.table_depth else -1
            entry = self.table.entries[max(slot, 0)]
            if slot < 0 or not self.table.settles(slot, depth, alpha, beta):
                self.push(child, mover, depth, alpha, beta, entry["best"] if slot >= 0 else NO_HINT)
                return
            value, is_guess = entry["value"], entry["is_guess"]
        self.report(frame, value, is_guess)

    @inline
    def child_window(self, frame: Any) -> tuple[float, float]:
        alpha, beta = frame["alpha"], frame["beta"]
        if frame["sign"] < 0:
            beta = min(beta, frame["value"])
        elif self.progress[0]["top"] or not self.progress[0]["values_all"]:
            alpha = max(alpha, frame["value"])
        if frame["weight"] == 1:
            return alpha - frame["gain"], beta - frame["gain"]
        weight = max(frame["weight"], 1e-9)
        return (alpha - frame["gain"]) / weight, (beta - frame["gain"]) / weight

    def push(
        self, state: Any, mover: int, depth: int, alpha: float, beta: float, hint: int
    ) -> None:
        progress = self.progress[0]
        top = progress["top"] = progress["top"] + 1
        if top == _STACK_SIZE:
            raise ValueError("Chance moves too many times in a row for minimax. Use mcts.")
        progress["highest"] = max(progress["highest"], top)
        self.states.put(top, state)
        frame, sign = self.frames[top], 1.0 if mover == progress["player"] else -1.0
        frame["mover"], frame["sign"], frame["depth"] = mover, sign, depth
        frame["alpha"], frame["beta"], frame["value"] = alpha, beta, -sign * np.inf
        frame["tried"] = frame["is_guess"] = 0
        if mover == CHANCE:
            frame["count"], frame["weight"] = self.game.outcome_count(state), 1.0
            first = frame["killer"] if hint == NO_HINT else hint
            frame["hint"] = first if 0 <= first < frame["count"] else 0
            return
        count = self.lists.fill(depth, state)
        if count == 0:
            raise ValueError("A player is to move but has no legal action. Run check_game.")
        frame["count"], frame["weight"] = count, self.evaluator.discount
        # Minimax orders the root too, so that both searches break ties alike.
        if count > 1 and (self.prunes or top == 0):
            self.lists.promote(depth, count, frame["killer"])
            if self.sorts and depth >= _SORT_DEPTH:
                self.lists.sort(depth, count, state, int(progress["player"]), sign)
            if hint != NO_HINT:
                self.lists.promote(depth, count, hint)

    @inline
    def report(self, frame: Any, value: float, is_guess: bool) -> None:
        """Hand a child's value to the frame on top, and end that frame if it is a cut-off."""
        worth, sign = frame["gain"] + frame["weight"] * value, frame["sign"]
        frame["is_guess"] |= is_guess
        if sign * worth > sign * frame["value"]:
            frame["value"], frame["best"] = worth, frame["choice"]
        if self.progress[0]["top"] == 0:
            self.root_values[frame["choice"]] = worth
            if self.progress[0]["values_all"]:
                return
        if self.prunes and (worth >= frame["beta"] if sign > 0 else worth <= frame["alpha"]):
            frame["tried"], frame["killer"] = frame["count"], frame["choice"]
            frame["is_guess"] = is_guess  # The bound rests on this child alone.
