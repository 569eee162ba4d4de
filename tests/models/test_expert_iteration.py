"""The example, on a game small enough to learn in seconds."""

import runpy
from pathlib import Path

from gymnasium import spaces

import plyground


class Matches(plyground.Game):
    """Take one to three of eleven. Whoever takes the last wins, and the first player always can."""

    players, num_actions, observation_space = 2, 3, spaces.MultiBinary(13)

    def initial_state(self):
        return 11, 0

    def to_move(self, state):
        return state[1] if state[0] else plyground.TERMINAL

    def is_legal(self, state, action):
        return action < state[0]

    def apply(self, state, action):
        return (state[0] - action - 1, 1 - state[1]), int(state[0] == action + 1)

    def observe(self, state, out):
        out[state[0]], out[12] = 1, state[1]


def test_the_network_learns_to_beat_random_play():
    plyground.register_game("ExpertMatches-v0", Matches)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "expert_iteration.py"))
    before, after = example["main"]("ExpertMatches-v0", "random", moves=100, envs=6, games=60)
    assert before < 0.2 < 0.6 < after
