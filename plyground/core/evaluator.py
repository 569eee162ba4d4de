"""The Evaluator protocol: what a position is worth when a search stops looking."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plyground.core.batch import Batch
from plyground.core.game import SCORE, TERMINAL, AnyGame, Array, shape_reward, sign_for
from plyground.jit import Compiled, inline, is_compiled, python_only


class Units(Compiled):
    """How a search turns points into an evaluator's units.

    It scores a move as `gain(points) + discount * value(afterstate)`, with `final` in place of
    `value` once the game is over.
    """

    reward_kind = SCORE
    reward_scale = 1.0
    discount = 1.0
    #: What a finished game is worth, beside the points of its last move.
    final_value = 0.0

    @inline
    def gain(self, points: float) -> float:
        return self.reward_scale * shape_reward(self.reward_kind, points)

    @inline
    def final(self, state: Any) -> float:
        return self.final_value


class Evaluator(Units):
    """What a planner asks for values and priors. Every form of `value=` resolves to one.

    A subclass writes `value`, or `evaluate_batch` if it gains from batches or has priors. This
    base class knows nothing of the future: only rewards count.
    """

    #: Whether a batch is far cheaper for each state than one state, as with a torch network.
    batched = False
    #: Whether it values states in which a player is to move, and not afterstates.
    of_states = False
    #: Whether its values say anything at all, and whether it has priors.
    informed = False
    has_priors = False

    def __init__(self, game: AnyGame) -> None:
        self.game = game
        self.reward_kind = game.reward_kind

    @inline
    def value(self, state: Any, player: int) -> float:
        """What a game that is not over is worth to `player`."""
        return 0.0

    @inline
    def evaluate_batch(self, batch: Batch) -> None:
        """Fill in a batch's values, and its priors if it has room for them and we have any."""
        for row in range(batch.size[0]):
            batch.values[row] = self.value(batch.states.get(row), batch.players[row])

    @python_only
    def evaluate(self, states: Sequence[Any], player: int = 0) -> tuple[Array, Array]:
        """Each state's value to `player`, and a row of priors over its legal actions.

        A finished game has its final value. With no priors of its own, they are uniform.
        """
        batch = Batch(self.game, len(states), priors=True)
        values, priors = np.zeros(len(states)), np.zeros_like(batch.priors)
        for index, state in enumerate(states):
            if self.game.to_move(state) == TERMINAL:
                values[index] = self.final(state)
            else:
                batch.add(state, player, index)
        rows, legal = batch.origins[: batch.size[0]], batch.states.masks(batch.size[0])
        batch.priors[: len(rows)] = legal / np.maximum(legal.sum(1, keepdims=True), 1)
        self.evaluate_batch(batch)
        values[rows], priors[rows] = batch.values[: len(rows)], batch.priors[: len(rows)]
        return values, priors

    @inline
    def best_move(self, state: Any, player: int) -> tuple[int, float]:
        """The mover's best action one move ahead, and what it is worth to `player`."""
        game = self.game
        sign = sign_for(game, game.to_move(state), player) if game.players == 2 else 1.0
        best, best_worth = -1, -np.inf
        for action in range(game.num_actions):
            legal, afterstate, points = game.attempt(state, action)
            if legal:
                is_over = game.to_move(afterstate) == TERMINAL
                future = self.final(afterstate) if is_over else self.value(afterstate, player)
                worth = self.gain(points) + self.discount * sign * future
                if worth > best_worth:
                    best, best_worth = action, worth
        if best < 0:
            raise ValueError("No legal action has a finite value. Run check_game.")
        return best, sign * best_worth

    @inline
    def best_value(self, state: Any, player: int) -> float:
        """The second half of `best_move`, which an evaluator may have a quicker way to."""
        return self.best_move(state, player)[1]

    @inline
    def last_layer(self, afterstate: Any, limit: float) -> tuple[bool, float, int]:
        """An optional shortcut for where expectimax spends nearly all its time.

        It may apply if each outcome's probability is below `limit`. Returns whether it did, the
        average of `best_value` over the outcomes, and their number.
        """
        return False, 0.0, 0

    @inline
    def familiar(self, state: Any) -> Any:
        """A state with the same legal moves that this evaluator knows better, to search from."""
        return state

    @python_only
    def for_afterstates(self) -> "Evaluator":
        """This evaluator, or if it values states, their average over chance."""
        return self

    @python_only
    def source(self) -> object:
        """The network behind it. Two evaluators with one source need only one call."""
        return self

    @python_only
    def units(self) -> Units:
        """The units alone, which compile even when the evaluator is Python."""
        units = copy_units(self, Units())
        if not is_compiled(self.game):  # Its states cannot enter compiled code.
            vars(units)["game"] = self.game
        return units


class BatchedEvaluator(Evaluator):
    """An evaluator that writes `evaluate_batch`. One state is a batch of one."""

    batched = True
    informed = True

    def __init__(self, game: AnyGame) -> None:
        Evaluator.__init__(self, game)
        self.lone = Batch(game, 1)

    def value(self, state: Any, player: int) -> float:
        self.lone.size[0] = 0
        self.lone.add(state, player, 0)
        self.evaluate_batch(self.lone)
        return float(self.lone.values[0])


class Heuristic(Evaluator):
    """Judges a position, not the rewards to come, so a search does not add points to it.

    `floor` is below every live value. A lone player who cannot go on gets it. With two players
    the floor is the price of losing a point, so that a win outweighs any position.
    """

    informed = True

    def __init__(self, game: AnyGame, floor: float) -> None:
        self.game = game
        self.floor = float(floor)
        self.final_value = self.floor if game.players == 1 else 0.0
        self.reward_scale = 0.0 if game.players == 1 else abs(self.floor)


def copy_units(source: Units, target: Units) -> Units:
    target.reward_kind, target.reward_scale = int(source.reward_kind), float(source.reward_scale)
    target.discount, target.final_value = float(source.discount), float(source.final_value)
    return target
