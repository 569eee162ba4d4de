"""Many games side by side, with a learner in every seat, stopping at each afterstate."""

import numpy as np

from plyground.core.evaluator import Units
from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array, sign_for
from plyground.core.states import States, make_states
from plyground.core.streams import Streams
from plyground.jit import Compiled
from plyground.util.errors import PlygroundError

#: Some games can be over before anyone moves. One that always is cannot be learned.
_STARTS = 1_000
_NEVER_STARTS = "The game ends before any player moves, so there is nothing to learn."


class SelfPlay(Compiled):
    """Scores and gains are player 0's."""

    def __init__(self, game: AnyGame, units: Units, count: int) -> None:
        self.game = game
        self.units = units
        self.count = count
        self.streams = Streams()
        self.states = make_states(game, count)
        self.scores = np.zeros(count)
        # What `step` found: each afterstate, the sign of its value to player 0, the rewards of
        # the move and the chance after it, and the final score, or NaN if the game goes on.
        self.afterstates = make_states(game, count)
        self.signs = np.zeros(count)
        self.move_gains = np.zeros(count)
        self.chance_gains = np.zeros(count)
        self.final_scores = np.zeros(count)

    def begin(self) -> None:
        for lane in range(self.count):
            self.restart(lane)

    def restart(self, lane: int) -> None:
        for _ in range(_STARTS):
            self.scores[lane] = 0.0
            self.states.put(lane, self.game.initial_state())
            self.roll(lane)
            if self.game.to_move(self.states.get(lane)) != TERMINAL:
                return
        raise PlygroundError(_NEVER_STARTS)

    def roll(self, lane: int) -> float:
        """Let chance move. Returns its rewards."""
        game, state, gain = self.game, self.states.get(lane), 0.0
        while game.to_move(state) == CHANCE:
            outcome = game.sample(state, self.streams.uniform(0))
            points = game.chance_points(state, outcome)
            if points:
                gain += self.units.gain(points)
                self.scores[lane] += points
            state = outcome
        self.states.put(lane, state)
        return gain

    def explore(self, chance: float, actions: Array, changed: Array) -> None:
        """Replace some actions with random ones, and mark those that are now different."""
        for lane in range(self.count):
            action = actions[lane]
            if self.streams.uniform(0) < chance:
                action = self.game.random_action(self.states.get(lane), self.streams.uniform(0))
            changed[lane], actions[lane] = action != actions[lane], action

    def step(self, actions: Array) -> None:
        """Take a legal action in each game, and restart those that end."""
        game = self.game
        for lane in range(self.count):
            state = self.states.get(lane)
            afterstate, points = game.apply(state, actions[lane])
            sign = sign_for(game, game.to_move(state), 0)
            self.scores[lane] += sign * points
            self.move_gains[lane] = sign * self.units.gain(points)
            self.afterstates.put(lane, afterstate)
            self.signs[lane] = sign_for(game, max(game.to_move(afterstate), 0), 0)
            self.states.put(lane, afterstate)
            self.chance_gains[lane] = self.roll(lane)
            state, self.final_scores[lane] = self.states.get(lane), np.nan
            if game.to_move(state) == TERMINAL or game.is_goal(state):
                self.final_scores[lane] = self.scores[lane]
                self.restart(lane)

    def to_movers(self, afterstates: States, count: int, values: Array) -> None:
        """Turn player 0's values into those of the player to move, which a network learns."""
        for index in range(count):
            mover = max(self.game.to_move(afterstates.get(index)), 0)
            values[index] *= sign_for(self.game, mover, 0)
