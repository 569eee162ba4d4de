import pickle

import numpy as np
import pytest
from gymnasium import spaces
from own_games import Pig, TicTacToe

import plyground
from plyground import Grid, PlygroundError
from plyground.envs.cell_readers import cell_reader
from plyground.envs.grid_checking import check_grid


def made(rules, grid, ids=iter(range(1000))):  # noqa: B008
    id = f"Grid{next(ids)}-v0"
    plyground.register_game(id, rules, grid=grid)
    return plyground.make_game(id)


def shown_as(space, planes):
    class Shown(TicTacToe):
        observation_space = space

        def observe(self, state, out):
            marks = np.array(list(state)).reshape(3, 3)
            turn = np.full((3, 3), state.count(".") % 2)
            out[...] = planes(marks == "X", marks == "O", turn)

    return Shown


@pytest.mark.parametrize(
    ("space", "planes", "shape", "levels", "x", "o"),
    [
        (spaces.Box(-1, 1, (3, 3)), lambda x, o, t: 1.0 * x - o, None, 3, 1, 2),
        (spaces.MultiDiscrete(np.full((3, 3), 6)), lambda x, o, t: 5 * x + o, None, 6, 5, 1),
        (spaces.MultiBinary((3, 3, 3)), lambda x, o, t: [x, o, t], None, 3, 1, 2),
        (spaces.MultiBinary((3, 3, 3)), lambda x, o, t: [x, o, ~(x | o)], None, 3, 1, 2),
        (spaces.Box(0, 255, (2, 3, 3), np.uint8), lambda x, o, t: [x, o], None, 3, 1, 2),
        (spaces.MultiBinary((2, 3, 3)), lambda x, o, t: [x | o, o], None, 4, 1, 3),
        (spaces.MultiBinary((3, 3, 2)), lambda x, o, t: np.dstack([x, o]), (3, 3), 3, 1, 2),
        (spaces.MultiBinary(19), lambda x, o, t: [*x.flat, *o.flat, t[0, 0]], (3, 3), 3, 1, 2),
    ],
)
def test_cells_and_symmetries_come_from_any_usual_observation(space, planes, shape, levels, x, o):
    game = made(shown_as(space, planes), Grid(shape, symmetries="all"))
    grid = Grid.of(game)
    assert (grid.shape, grid.levels) == ((3, 3), levels)
    assert grid.cells("XO......X").tolist() == [[x, o, 0], [0, 0, 0], [0, 0, x]]
    check_grid(game)
    states = ["".join(np.array(list("XO....X.."))[cells]) for cells in grid.cell_maps]
    assert len(set(states)) == 8
    each = np.arange(8)
    turned = grid.turn_observations(np.array([game.observation(states[0])] * 8), each)
    assert np.array_equal(turned, [game.observation(state) for state in states])
    masks = grid.turn_actions(np.array([game.action_mask(states[0])] * 8), each)
    assert np.array_equal(masks, [game.action_mask(state) for state in states])


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        (Pig, r"the shape \(4,\)"),
        (shown_as(spaces.Box(0, 1, (3, 3)), lambda x, o, t: x + o / 2), "fractions"),
        (shown_as(spaces.Box(0, np.inf, (3, 3)), lambda x, o, t: x + 2 * o), "over 256"),
    ],
)
def test_an_observation_with_no_grid_says_what_to_declare(rules, reason):
    with pytest.raises(PlygroundError, match=f"no grid.*{reason}.*grid=plyground.Grid"):
        Grid.of(rules())


class LeftPays(TicTacToe):
    def apply(self, state, action):
        return super().apply(state, action)[0], action % 3 == 0


class NoLateCorner(TicTacToe):
    def is_legal(self, state, action):
        return state[action] == "." and (action > 0 or not 3 < state.count(".") < 8)


class Rain(plyground.Game):
    """Drops fall more often on the left."""

    num_actions = 3
    observation_space = spaces.MultiBinary((2, 3))

    def initial_state(self):
        return None, None

    def to_move(self, state):
        return plyground.CHANCE if state[0] is None else 0 if state[1] is None else -2

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (state[0], action), action == state[0]

    def outcome_count(self, state):
        return 3

    def outcome(self, state, index):
        return (index, None), (0.4, 0.3, 0.3)[index]

    def observe(self, state, out):
        out[:] = [[place == col for col in range(3)] for place in state]


@pytest.mark.parametrize(
    ("rules", "grid", "fault"),
    [
        (TicTacToe, Grid(levels=2), "2 levels, but its cells hold -1 to 1"),
        (TicTacToe, Grid(symmetries="mirror", actions="columns"), "does not do what"),
        (TicTacToe, Grid(symmetries="all", actions="columns"), "no image under"),
        (TicTacToe, Grid(symmetries="all", actions=lambda a, to: 0), "each action once"),
        (TicTacToe, Grid(None, 3, read=lambda g, s, r, c: r, symmetries="flip"), "the cells"),
        (LeftPays, Grid(symmetries="mirror"), "mirror, action 0 scores 0, not 1"),
        (NoLateCorner, Grid(symmetries="half_turn"), "other actions are legal"),
        (Rain, Grid(symmetries="mirror"), "chance has other"),
        (Rain, Grid(symmetries="rotations"), "needs a square"),
    ],
)
def test_check_game_refuses_a_wrong_grid(rules, grid, fault):
    with pytest.raises(PlygroundError, match=fault):
        plyground.check_game(made(rules, grid), games=3)


def test_true_symmetries_pass():
    check_grid(made(LeftPays, Grid(symmetries="flip", actions=lambda action, to: to[action])))


@pytest.mark.parametrize(
    ("id", "arguments", "shape", "symmetries"),
    [
        ("Game2048-v0", {}, (4, 4), 8),
        ("Isolation-v0", {"width": 5, "height": 4}, (4, 5), 4),
        ("Tetris-v0", {}, (20, 10), 1),
    ],
)
def test_built_in_grids_hold(id, arguments, shape, symmetries):
    game = pickle.loads(pickle.dumps(plyground.make_game(id, **arguments)))
    check_grid(game, 1, 30)
    assert (Grid.of(game).shape, len(Grid.of(game).cell_maps)) == (shape, symmetries)


def test_the_compiled_reader_of_observations_agrees_with_the_games_own():
    own = plyground.make_game("Game2048-v0")
    derived = made(lambda: plyground.make_game("Game2048-v0"), Grid())
    state, cells = (
        own.from_tiles([[0, 2, 4, 8], [65536, 0] * 2, [0] * 4, [2] * 4]),
        np.zeros(16, "u1"),
    )
    cell_reader(derived).write(state, cells)
    assert cells.tolist() == Grid.of(own).cells(state).ravel().tolist()
    assert cells[:5].tolist() == [0, 1, 2, 3, 16]
    assert Grid.of(derived).levels == Grid.of(own).levels
