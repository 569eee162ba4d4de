"""What a user's game can offer networks: kinds of observation, and a grid for patterns."""

import numpy as np
import pytest
from gymnasium import spaces

import plyground
from plyground.models.model import ModelInfo
from plyground.models.torch.architectures import NetworkDesign
from plyground.models.torch.patterns import fits_patterns
from plyground.models.torch.trained import TrainedModel


class Walk(plyground.Game):
    """A marker on a board of 3 by 3, until it has left the centre."""

    num_actions = 4
    observation_kinds = ("marker", "inverse", "planes")

    def __init__(self, observation="marker"):
        self.kind = observation
        self.observation_space = spaces.MultiBinary((2, 3, 3) if self.kind == "planes" else (3, 3))

    def initial_state(self):
        return 4

    def to_move(self, state):
        return 0 if state == 4 else plyground.TERMINAL

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (1, 5, 7, 3)[action], 0

    def observe(self, state, out):
        marker = np.arange(9).reshape(3, 3) == state
        out[:] = {"marker": marker, "inverse": ~marker, "planes": [~marker, marker]}[self.kind]


def marked(game, state, row, col):
    return int(3 * row + col == state)


GRID = plyground.Grid(levels=2, read=marked, symmetries="all", actions="up right down left")
plyground.register_game("Walk3-v0", Walk, grid=GRID)


@pytest.mark.parametrize("trained_on", [{}, {"observation": "inverse"}, {"observation": "planes"}])
@pytest.mark.parametrize("shown", Walk.observation_kinds)
def test_a_model_sees_the_kind_that_it_learned_from(trained_on, shown):
    board = Walk(**trained_on).observation(4)
    design = NetworkDesign(head="value", body="mlp", shape=board.shape, actions=0, layers=[])
    info = ModelInfo(kind="torch", env="Walk3-v0", env_kwargs=trained_on, architecture={})
    model = TrainedModel(design.build(), info)
    evaluator = model.evaluator(plyground.make_game("Walk3-v0", observation=shown))
    assert evaluator.value(4, 0) == pytest.approx(model.values(board[None])[0])


def test_patterns_fit_a_game_that_shows_its_grids_levels():
    games = [plyground.make_game("Walk3-v0", observation=kind) for kind in Walk.observation_kinds]
    assert list(map(fits_patterns, games)) == [True, False, True]
    assert not fits_patterns(Walk())
