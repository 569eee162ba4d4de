"""Pig, a dice game for three. Roll as often as you dare: a one loses the turn's points.

plyground tournament PigDice-v0 random mcts montecarlo --import examples/pig.py
"""

import numpy as np
from gymnasium import spaces

import plyground

ROLL, HOLD = 0, 1


class Pig(plyground.Game, plyground.Compiled):
    """A state is the banked scores, whose turn it is, its points so far, and if the die is up."""

    num_actions = 2

    def __init__(self, players=3, goal=100):
        self.players, self.goal = players, goal
        self.observation_space = spaces.Box(0.0, 1 + 6 / goal, (players + 1,), np.float32)

    def initial_state(self):
        return tuple(0 for _ in range(self.players)), 0, 0, 0

    def to_move(self, state):
        scores, player, _, is_rolling = state
        if max(scores) >= self.goal:
            return plyground.TERMINAL
        return plyground.CHANCE if is_rolling else player

    def is_legal(self, state, action):
        scores, player, at_stake, _ = state
        return at_stake > 0 if action == HOLD else scores[player] + at_stake < self.goal

    def apply(self, state, action):
        scores, player, at_stake, _ = state
        if action == ROLL:
            after = scores, player, at_stake, 1
        else:
            scores = plyground.replace(scores, player, scores[player] + at_stake)
            after = scores, (player + 1) % self.players, 0, 0
        # A number for each player: the winner gets 1.
        return after, tuple(float(score >= self.goal) for score in scores)

    def outcome_count(self, state):
        return 6

    def outcome(self, state, index):
        scores, player, at_stake, _ = state
        if index == 0:
            return (scores, (player + 1) % self.players, 0, 0), 1 / 6
        return (scores, player, at_stake + index + 1, 0), 1 / 6

    def observe(self, state, out):
        """The scores from the player to move onwards, and then the points at stake."""
        scores, player, at_stake, _ = state
        for nth in range(self.players):
            out[nth] = scores[(player + nth) % self.players] / self.goal
        out[self.players] = at_stake / self.goal

    def action_name(self, action):
        return ("roll", "hold")[action]

    def render_text(self, state):
        return f"scores {state[0]}, and player {state[1]} has {state[2]} at stake"


plyground.register_game("PigDice-v0", Pig)
