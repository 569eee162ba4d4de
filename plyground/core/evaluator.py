"""The Evaluator protocol: what a position is worth when a search stops looking."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from plyground.core.batch import Batch
from plyground.core.game import SCORE, TERMINAL, AnyGame, Array, shape_reward, sign_for
from plyground.core.moves import ILLEGAL
from plyground.core.points import points_of
from plyground.jit import Compiled, inline, is_compiled, jit, python_only
from plyground.jit.functions import is_ours
from plyground.util.errors import PlygroundError, brief, check_int


class Units(Compiled):
    """How a search turns points into an evaluator's units.

    It scores a move as `gain(points) + discount * value(afterstate)`, with `final` in place of
    `value` once the game is over. A goal, which `final` would take for a death, gains more.
    """

    reward_kind = SCORE
    reward_scale = 1.0
    discount = 1.0
    #: What a finished game is worth, beside the points of its last move.
    final_value = 0.0
    #: What reaching a goal gains, under a lone player's heuristic. With 0, no ending is a goal.
    goal_worth = 0.0
    #: An ending that pays more than this is a goal, as is a state that `is_goal` names.
    goal_points = np.inf

    @inline
    def gain(self, points: float) -> float:
        return self.reward_scale * shape_reward(self.reward_kind, points)

    @inline
    def move_gain(self, game: AnyGame, afterstate: Any, points: float) -> float:
        """What the mover gains by a move that leads to `afterstate`."""
        if self.goal_worth:
            return self.goal_gain(game, afterstate, points)
        return self.gain(points)

    @inline
    def chance_gain(self, game: AnyGame, outcome: Any, points: float) -> float:
        """What player 0 gains when chance leads to `outcome`."""
        if self.goal_worth:
            return self.goal_gain(game, outcome, points)
        return self.gain(points) if points else 0.0

    @inline
    def goal_gain(self, game: AnyGame, state: Any, points: float) -> float:
        if points > self.goal_points and game.to_move(state) == TERMINAL:
            return self.goal_worth + (points - self.goal_points)
        return self.goal_worth if game.is_goal(state) else 0.0

    @inline
    def final(self, state: Any) -> float:
        return self.final_value


class Evaluator(Units):
    """What a planner asks for values and priors. Every form of `value=` resolves to one.

    A subclass writes `value`, or `evaluate` if it gains from batches or has priors. Its values
    are the rewards still to come after an afterstate, and it may set `discount`. Inherit from
    `Compiled` too, and `value` runs as machine code. This base class values everything at 0.
    """

    #: Whether a batch is far cheaper for each state than one state, as with a torch network.
    batched = False
    #: Whether it values states in which a player is to move, and not afterstates.
    of_states = False
    #: Whether its values say anything at all, and whether it has priors.
    informed = False
    has_priors = False
    #: Where each player has its own points: whether `evaluate_batch` fills in `all_values` too.
    values_all_players = False

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        evaluator = super().__new__(cls)
        users = [base for base in cls.__mro__ if not is_ours(base)]
        if cls in users and not any(Compiled in base.__bases__ for base in users):
            vars(evaluator)["_layout"] = None  # As with a game, a user asks for machine code.
        return evaluator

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
        player = check_int("player", player, 0, self.game.players - 1)
        batch = Batch(self.game, len(states), priors=True)
        values, priors = np.zeros(len(states)), np.zeros_like(batch.priors)
        for index, state in enumerate(states):
            if is_compiled(self.game) and not self._is_state(state):
                raise PlygroundError(f"{brief(state)} is not a state of {self.game.env_id}.")
            if self.game.to_move(state) == TERMINAL:
                values[index] = self.final(state)
            else:
                batch.add(state, player, index)
        rows, legal = batch.origins[: batch.size[0]], batch.states.masks(batch.size[0])
        batch.priors[: len(rows)] = legal / np.maximum(legal.sum(1, keepdims=True), 1)
        self.evaluate_batch(batch)
        values[rows], priors[rows] = batch.values[: len(rows)], batch.priors[: len(rows)]
        return values, priors

    @python_only
    def _is_state(self, state: Any) -> bool:
        start = self.game.initial_state()
        is_alike = len(state) == len(start) if type(state) is type(start) is tuple else True
        is_alike &= isinstance(state, tuple) == isinstance(start, tuple)
        return is_alike and self.game.is_well_formed(state)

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


class _EachInTurn(Evaluator):
    """Every player's value, by asking about each."""

    values_all_players = True

    def __init__(self, inner: Evaluator) -> None:
        super().__init__(inner.game)
        copy_units(inner, self)
        for name in ("batched", "of_states", "informed", "has_priors"):
            setattr(self, name, getattr(inner, name))
        self.inner = inner

    def evaluate_batch(self, batch: Batch) -> None:
        for _ in range(self.game.players):  # This ends with each row's own player.
            for row in range(batch.size[0]):
                batch.players[row] = (batch.players[row] + 1) % self.game.players
            self.inner.evaluate_batch(batch)
            for row in range(batch.size[0]):
                batch.all_values[row, batch.players[row]] = batch.values[row]


def for_all_players(evaluator: Evaluator) -> Evaluator:
    """An evaluator after which a batch's `value_to` knows every player."""
    knows = evaluator.values_all_players or not evaluator.game.points_per_player
    return evaluator if knows else _EachInTurn(evaluator)


class Heuristic(Evaluator):
    """Judges a position, not the rewards to come, so a search does not add points to it.

    `floor` is below every live value, and `ceiling` above. A lone player gets the one for a death
    and the other for a goal. With more players the floor is the price of losing a point, so that a
    win outweighs any position.
    """

    informed = True

    def __init__(self, game: AnyGame, floor: float, ceiling: float = 0.0) -> None:
        self.game = game
        self.floor, self.ceiling = float(floor), float(ceiling)
        self.final_value = self.floor if game.players == 1 else 0.0
        self.reward_scale = 0.0 if game.players == 1 else abs(self.floor)


@jit
@inline
def best_move(evaluator: Evaluator, state: Any, player: int, listed: Any) -> tuple[int, float]:
    """The mover's best action one move ahead, and what it is worth to `player`.

    `listed` is the scratch space of `list_candidates`.
    """
    game = evaluator.game
    sign = sign_for(game, game.to_move(state), player) if game.players == 2 else 1.0
    best, best_worth = -1, -np.inf
    count = game.num_actions if game.tries_every_action else game.list_candidates(state, listed)
    for nth in range(count):
        action, afterstate, points = game.try_candidate(state, listed, nth)
        if action != ILLEGAL:
            is_over = game.to_move(afterstate) == TERMINAL
            future = evaluator.final(afterstate) if is_over else evaluator.value(afterstate, player)
            gain = evaluator.move_gain(game, afterstate, points_of(game, points, player))
            worth = gain + evaluator.discount * sign * future
            if worth > best_worth:
                best, best_worth = action, worth
    if best < 0:
        raise ValueError("No legal action has a finite value. Run check_game.")
    return best, sign * best_worth


def familiar(evaluator: Evaluator, state: Any) -> Any:
    """A state with the same legal moves that the evaluator knows better, if it offers one."""
    return evaluator.familiar(state) if hasattr(evaluator, "familiar") else state


def copy_units(source: Units, target: Units) -> Units:
    target.reward_kind, target.reward_scale = int(source.reward_kind), float(source.reward_scale)
    target.discount, target.final_value = float(source.discount), float(source.final_value)
    if source.goal_worth:  # Otherwise they stay constants, and kernels pay nothing for them.
        target.goal_worth, target.goal_points = source.goal_worth, source.goal_points
    return target
