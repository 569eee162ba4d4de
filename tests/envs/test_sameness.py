"""Which games count as having the same rules."""

import pytest
from gymnasium import spaces

import plyground
from plyground.envs.sameness import same_rules


class Ladder(plyground.Game):
    """Random play seldom climbs far, and the top rung pays `prize`."""

    num_actions = 2
    observation_space = spaces.Discrete(300)

    def __init__(self, prize=1):
        self.prize = prize

    def initial_state(self):
        return 0

    def to_move(self, state):
        return 0 if state < 250 else plyground.TERMINAL

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (state + 1, self.prize * (state == 249)) if action else (299, 0)

    def observe(self, state, out):
        out[...] = state


def test_a_rule_that_differs_only_late_tells_two_games_apart():
    plyground.register_game("LateLadder-v0", Ladder)
    usual, same, other = (
        plyground.make_game("LateLadder-v0", **keys) for keys in ({}, {"prize": 1}, {"prize": 2})
    )
    assert same_rules(usual, same)
    assert same_rules(Ladder(2), Ladder(2))
    assert not same_rules(usual, other)


@pytest.mark.parametrize(
    ("id", "arguments", "is_same"),
    [
        ("Game2048-v0", {"size": "4x4", "reward": "log_score", "target_tile": 64}, True),
        ("Game2048-v0", {"four_probability": 0.1001}, False),
        ("Tetris-v0", {"width": 10}, True),
        ("Tetris-v0", {"scoring": "classic"}, False),
    ],
)
def test_arguments_count_by_what_they_do(id, arguments, is_same):
    assert same_rules(plyground.make_game(id), plyground.make_game(id, **arguments)) is is_same
