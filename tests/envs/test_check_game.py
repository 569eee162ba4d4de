import random

import pytest
from gymnasium import spaces
from own_games import Bets, Pig, Stairs, TicTacToe

import plyground
from plyground import CHANCE, PlygroundError
from plyground.envs.registry import GAMES


@pytest.mark.parametrize("id", list(GAMES))
def test_every_registered_game_passes(id):
    plyground.check_game(id, games=2, max_moves=100)


@pytest.mark.parametrize(
    ("id", "arguments"),
    [
        ("Game2048-v0", {"size": "2x3", "observation": "exponents", "four_probability": 1}),
        ("Isolation-v0", {"width": 8, "height": 8, "moves": "queen"}),
        ("Tetris-v0", {"scoring": "classic"}),
    ],
)
def test_variants_pass(id, arguments):
    plyground.check_game(id, env_kwargs=arguments, games=2, max_moves=100)


class Box:
    def __init__(self, step):
        self.step = step

    def __eq__(self, other):
        return self.step == other.step

    def __hash__(self):
        return hash(self.step)


class Mutating(Stairs):
    def initial_state(self):
        return Box(0)

    def to_move(self, state):
        return 0

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        state.step += 1
        return state, 0

    def observe(self, state, out):
        out[...] = state.step

    def from_observation(self, observation):
        return Box(int(observation))


def variant(game, **members):
    return type("Faulty", (game,), members)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (Mutating, r"apply\(state, 0\) mutated the state"),
        (variant(Pig, outcome_count=lambda self, state: 5), "sum to 0.833333"),
        (variant(Stairs, observation_space=spaces.Discrete(6)), "observation 6 is outside"),
        (variant(Stairs, is_legal=lambda self, state, action: state < 3), "no legal action"),
        (variant(Stairs, initial_state=lambda self: [0]), "must be hashable"),
        (variant(Stairs, apply=lambda self, state, action: state + 1), r"\(state, points\)"),
        (variant(Stairs, apply=lambda self, state, _: (6, random.random())), "equal results"),
        (variant(Stairs, is_legal=lambda self, state, action: True), "raised IndexError"),
        (variant(Stairs, observe=lambda self, state, out: state), "must write into out"),
        (variant(Stairs, from_observation=lambda self, observation: 0), "another state"),
        (variant(Stairs, to_move=lambda self, state: CHANCE), "needs outcome_count"),
        (variant(Stairs, canonical=lambda self, state: 0), "canonical gave"),
        (variant(Stairs, value_bound=1), "more than value_bound"),
        (variant(Stairs, write_mask=lambda self, state, out: None), "write_mask disagrees"),
        (variant(TicTacToe, players=1), "set players = 2"),
        (variant(Bets, sample=lambda self, state, uniform: state), "not a possible outcome"),
        (variant(Bets, chance_points=lambda self, state, outcome: None), "finite number"),
    ],
)
def test_a_fault_is_named(game, message):
    with pytest.raises(PlygroundError, match=message):
        plyground.check_game(game)


def test_the_reported_steps_lead_to_the_fault():
    game = variant(Pig, is_legal=lambda self, state, action: action == 0 and state.held < 5)()
    with pytest.raises(PlygroundError, match="after action 0, outcome") as caught:
        plyground.check_game(game)
    state = game.initial_state()
    for kind, which in caught.value.steps:
        state, _ = (game.apply if kind == "action" else game.outcome)(state, which)
    assert game.to_move(state) >= 0
    assert game.legal_actions(state) == []
