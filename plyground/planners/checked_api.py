"""What a user's planner calls. Our kernels check nothing, so all that it passes is checked here."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.batch import Batch
from plyground.core.chance import let_chance_move
from plyground.core.clock import Deadline
from plyground.core.evaluator import Evaluator, copy_units
from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array, sign_for
from plyground.core.points import Points, as_points, points_of
from plyground.core.seam import sorted_actions
from plyground.core.shaping import observer_of
from plyground.core.states import make_states
from plyground.core.streams import ACTOR_STREAM, CHANCE_STREAM, TREE_STREAM, Streams
from plyground.jit import Compiled, inline, python_only
from plyground.util.errors import PlygroundError

_PROGRESS = np.dtype([("iterations", "i8"), ("is_late", "i8")])


class CheckedRules(Compiled):
    """A game's rules, with the same names and meanings as in `Game`."""

    def __init__(self, game: AnyGame) -> None:
        self.num_actions = int(game.num_actions)
        self.players = int(game.players)
        self._game = game
        self._lone = make_states(game, 1)
        self._deadline = Deadline(game)

    @inline
    def _checked(self, state: Any) -> Any:
        self._lone.put(0, state)  # This does not compile for a state of another shape.
        state = self._lone.get(0)
        if not self._game.is_well_formed(state):
            raise PlygroundError("The planner used a state that this game cannot have.")
        return state

    def to_move(self, state: Any) -> int:
        return self._game.to_move(self._checked(state))

    @inline
    def is_legal(self, state: Any, action: int) -> bool:
        if self.to_move(state) < 0 or not 0 <= action < self.num_actions:
            return False
        return bool(self._game.is_legal(self._checked(state), action))

    def apply(self, state: Any, action: int) -> tuple[Any, Points]:
        if not self.is_legal(state, action):
            raise PlygroundError("The planner took an action that is not legal in its state.")
        self._deadline.spend(1)
        afterstate, points = self._game.apply(self._checked(state), action)
        return self._checked(afterstate), as_points(self._game, points)

    def random_action(self, state: Any, uniform: float) -> int:
        if self.to_move(state) < 0 or not 0 <= uniform < 1:
            raise PlygroundError("random_action needs a player to move, and a number in [0, 1).")
        return self._game.random_action(self._checked(state), uniform)

    def outcome_count(self, state: Any) -> int:
        if self.to_move(state) != CHANCE:
            return 0
        count = self._game.outcome_count(self._checked(state))
        if count < 1:
            raise PlygroundError("This game lists no outcomes here. Sample them with `chance`.")
        return count

    def outcome(self, state: Any, index: int) -> tuple[Any, float]:
        if not 0 <= index < self.outcome_count(state):
            raise PlygroundError("The planner asked for an outcome that its state does not have.")
        self._deadline.spend(1)
        outcome, probability = self._game.outcome(self._checked(state), index)
        return self._checked(outcome), float(probability)

    def chance_points(self, state: Any, outcome: Any) -> Points:
        points = self._game.chance_points(self._checked(state), self._checked(outcome))
        return as_points(self._game, points)

    def resample(self, state: Any, player: int, seed: int) -> Any:
        if self.to_move(state) != player or not 0 <= seed < 1 << 62:
            raise PlygroundError("resample is for the player to move, with a seed below 2**62.")
        return self._checked(self._game.resample(self._checked(state), player, seed))

    @python_only
    def legal_actions(self, state: Any) -> list[int]:
        return sorted_actions(self._game, self._checked(state))

    @python_only
    def outcomes(self, state: Any) -> list[tuple[Any, float]]:
        return [self.outcome(state, index) for index in range(self.outcome_count(state))]

    @python_only
    def observation(self, state: Any) -> Array:
        shown: Array = observer_of(self._game).observation(self._checked(state))
        return shown


class CheckedApi(Evaluator):
    """A planner's `evaluator`, which takes any state, and the helpers that `Planner` describes."""

    def __init__(self, given: Evaluator, actor: Actor, streams: Streams) -> None:
        super().__init__(game := given.game)
        copy_units(given, self)
        self.informed, self.batched = given.informed, given.batched
        # A critic of states is averaged over chance, or if chance cannot be listed, given a sample.
        self.samples = given.of_states and game.offers("sample") and not game.offers("outcome")
        self.inner = given if self.samples else given.for_afterstates()
        self.python = {"given": given}  # In a mapping, where compiled code does not look.
        self.rules = CheckedRules(game)
        self.deadline = self.rules._deadline
        self.actor = actor
        self.streams = streams
        #: As the last finished iteration left them.
        self.values = np.zeros(game.num_actions)
        self.visits = np.zeros(game.num_actions)
        self.progress = np.zeros(1, _PROGRESS)

    def value(self, state: Any, player: int) -> float:
        state, gain = self.rules._checked(state), 0.0 * self.sign(0, player)
        if self.samples:
            state, gain = self.chance(state, player)
        self.deadline.spend(1)
        if self.game.to_move(state) == TERMINAL:
            return gain + self.final(state)
        return gain + self.inner.value(state, player)

    def evaluate_batch(self, batch: Batch) -> None:
        self.inner.evaluate_batch(batch)

    def evaluate(self, states: Sequence[Any], player: int = 0) -> tuple[Array, Array]:
        self.deadline.spend(len(states))
        given: Evaluator = self.python["given"]
        if not given.of_states:
            return given.evaluate(states, player)
        values, priors = np.zeros(len(states)), np.zeros((len(states), self.game.num_actions))
        waits = np.array([self.rules.to_move(state) == CHANCE for state in states], np.bool_)
        values[~waits], priors[~waits] = given.evaluate(list(compress(states, ~waits)), player)
        if self.samples:
            values[waits] = [self.value(state, player) for state in compress(states, waits)]
        else:
            values[waits] = self.inner.evaluate(list(compress(states, waits)), player)[0]
        return values, priors

    @inline
    def sign(self, mover: int, player: int) -> float:
        if not 0 <= player < self.game.players:
            raise PlygroundError("The planner asked about a player that this game does not have.")
        return sign_for(self.game, mover, player)

    def random(self) -> float:
        self.deadline.spend(1)
        return self.streams.uniform(TREE_STREAM)

    def move(self, state: Any, action: int, player: int) -> tuple[Any, float]:
        afterstate, points = self.rules.apply(state, action)
        sign = self.sign(self.rules.to_move(state), player)
        own = points_of(self.game, points, player)
        return afterstate, sign * self.move_gain(self.game, afterstate, own)

    def chance(self, state: Any, player: int) -> tuple[Any, float]:
        state, sign = self.rules._checked(state), self.sign(0, player)
        self.deadline.spend(1)
        if self.game.to_move(state) != CHANCE:
            return state, 0.0
        game = self.game
        state, _, points = let_chance_move(game, state, self.streams, CHANCE_STREAM, game.no_points)
        return state, sign * self.chance_gain(game, state, points_of(game, points, player))

    def play_out(self, state: Any, player: int, horizon: int) -> float:
        if horizon < 0:
            raise PlygroundError("play_out's horizon is a number of moves, 0 or more.")
        state, total, weight = self.rules._checked(state), 0.0, 1.0
        for _ in range(horizon):
            state, gain = self.chance(state, player)
            total, mover = total + weight * gain, self.game.to_move(state)
            if mover == TERMINAL:
                break
            action = self.actor.choose(state, self.streams.word(ACTOR_STREAM))
            state, points = self.game.apply(state, action)
            sign = self.sign(mover, player)
            own = points_of(self.game, points, player)
            total += weight * sign * self.move_gain(self.game, state, own)
            weight *= self.discount
        return total + weight * self.value(state, player)

    def keep(self, values: Array, visits: Array) -> bool:
        """Note a finished iteration's results. Returns whether there is time for another."""
        if not len(values) == len(visits) == len(self.values):
            raise PlygroundError("A planner's values and visits must have an item for each action.")
        for action in range(len(values)):
            self.values[action], self.visits[action] = values[action], visits[action]
        self.progress[0]["iterations"] += 1
        self.deadline.spend(1)
        return not self.progress[0]["is_late"]
