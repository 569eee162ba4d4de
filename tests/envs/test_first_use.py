"""What is checked by itself, before a user's rules, symmetries or cells are first used."""

import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from own_games import Pig, Stairs, TicTacToe

import plyground
from plyground import TERMINAL, Grid, PlygroundError
from plyground.core import chance
from plyground.envs import walks, watchdog
from plyground.envs.cell_readers import cell_reader
from plyground.envs.registry import GAMES
from plyground.train.td.config import TDConfig
from plyground.train.td.design import design


def variant(game, **members):
    return type("Variant", (game,), members)


def made(rules, grid=None, ids=iter(range(1000))):  # noqa: B008
    plyground.register_game(id := f"FirstUse{next(ids)}-v0", rules, grid=grid)
    return plyground.make_game(id)


@pytest.fixture(autouse=True)
def unregister():
    before = set(GAMES)
    yield
    for id in set(GAMES) - before:
        del GAMES[id], gym.registry[id]


def in_place(self, board, action):
    board[action] += 1
    return board, 0


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (variant(Pig, outcome_count=lambda self, state: 5), "sum to 0.833333"),
        (variant(Stairs, apply=lambda self, state, _: (6, random.random())), "equal results"),
        (variant(Stairs, legal_actions=lambda self, state: [0]), "disagrees with is_legal"),
        (variant(Stairs, observe=lambda self, state, out: state), "must write into out"),
        (variant(TicTacToe, players=1), "set players = 2"),
        (
            variant(
                Stairs,
                initial_state=lambda self: np.zeros(2),
                to_move=lambda self, board: 0,
                is_legal=lambda self, board, action: True,
                observe=lambda self, board, out: None,
                from_observation=lambda self, observation: np.zeros(2),
                apply=in_place,
            ),
            r"mutated the state.*copy\(\)",
        ),
    ],
)
def test_rules_that_would_give_wrong_numbers_are_refused(rules, message):
    for make in (made, lambda rules: plyground.make_policy("random", rules())):
        with pytest.raises(PlygroundError, match=message):
            make(rules)


@pytest.mark.parametrize(
    "members", [{"observation_space": spaces.Discrete(2)}, {"is_legal": lambda *_: True}]
)
def test_a_fault_that_is_harmless_or_raises_in_play_is_left_to_check_game(members):
    game = made(variant(Stairs, **members))
    with pytest.raises(PlygroundError):
        plyground.check_game(game)


class Bare:
    def __init__(self, cells):
        self.cells = cells


@pytest.mark.parametrize("hold", [list, lambda cells: Bare(np.array(cells))])
def test_a_state_with_no_hash_or_equality_is_refused_only_if_it_is_mutated(hold):
    def cells(state):
        return getattr(state, "cells", state)

    class Counting(plyground.Game):
        num_actions, observation_space = 1, spaces.Discrete(2)
        initial_state = lambda self: hold([0, 0])  # noqa: E731
        to_move = lambda self, state: TERMINAL if cells(state)[0] else 0  # noqa: E731
        is_legal = lambda self, state, action: True  # noqa: E731
        apply = lambda self, state, action: (hold([1, 0]), 1)  # noqa: E731
        observe = lambda self, state, out: None  # noqa: E731

    with pytest.raises(PlygroundError, match=r"must be hashable|must equal its copy"):
        plyground.check_game(made(Counting))
    with pytest.raises(PlygroundError, match="mutated the state"):
        made(variant(Counting, apply=lambda self, state, _: in_place(self, cells(state), 0)))


def test_chance_that_never_ends_raises(monkeypatch):
    monkeypatch.setattr(chance, "MAX_CHANCE_IN_A_ROW", 10)
    game = made(variant(Pig, to_move=lambda self, state: plyground.CHANCE))
    with pytest.raises(PlygroundError, match="times in a row"):
        chance.let_chance_move(game, game.initial_state(), chance.Dice(random.random), 0, 0.0)


def test_a_rule_that_never_returns_is_named(monkeypatch):
    def apply(self, state, action):
        while state > 2:
            state += 1
        return state + 1, 0

    for module in (walks, watchdog):
        monkeypatch.setattr(module, "MAX_RULE_SECONDS", 0.1)
    with pytest.raises(PlygroundError, match=r"(?s)apply\(state, \d\) has not returned.*, line"):
        made(variant(Stairs, apply=apply))


class Corner(TicTacToe):
    def apply(self, state, action):
        return super().apply(state, action)[0], action == 8


def test_symmetries_are_checked_when_they_are_first_used():
    game = made(Corner, Grid(symmetries="all"))
    assert Grid.of(game).cells("X........")[0, 0] == 1
    with pytest.raises(PlygroundError, match="symmetries or actions are wrong"):
        Grid.of(game).turn_observations(np.zeros((1, 3, 3)), 1)
    with pytest.raises(PlygroundError, match="symmetries or actions are wrong"):
        design(TDConfig(algorithm="td", steps=1, env=game.env_id), game)
    assert len(Grid.of(made(Corner, Grid(symmetries="diagonal"))).cell_maps) == 2


class Planes(plyground.Game):
    """Play reaches the states below 4. Each later one breaks what those suggest."""

    num_actions = 1
    observation_space = spaces.Box(0, 9, (4, 2, 2), np.float32)
    #: The first cell's red, blue and empty planes, and its plane for the turn.
    FIRST_CELL = (
        *((0.0, 0.0, 1.0, 0.0), (1.0, 0.0, 0.0, 1.0), (0.0, 1.0, 0.0, 0.0), (0.0, 0.0, 1.0, 1.0)),
        *((1.0, 1.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0), (0.0, 1.0, 0.0, 1.0), (0.5, 0.0, 1.0, 1.0)),
        (2.0, -1.0, 0.0, 0.0),
    )

    def initial_state(self):
        return 0

    def to_move(self, state):
        return 0 if state < 3 else TERMINAL

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return state + 1, 1

    def observe(self, state, out):
        out[2], out[3] = 1, state % 2
        for plane, number in enumerate(self.FIRST_CELL[state]):
            out[plane, 0, 0] = number


@pytest.mark.parametrize("bases", [(), (plyground.Compiled,)])
def test_cells_that_random_play_never_showed_are_refused_and_not_merged(bases):
    game, cells = made(type("Late", (Planes, *bases), {})), np.zeros(4, np.uint8)
    reader = cell_reader(game)
    for state, level in enumerate((0, 1, 2, 0)):
        reader.write(state, cells)
        assert cells.tolist() == Grid.of(game).cells(state).ravel().tolist() == [level, 0, 0, 0]
    for state in range(4, 9):
        for read in (Grid.of(game).cells, lambda state: reader.write(state, cells)):
            with pytest.raises(PlygroundError, match="different cells one level"):
                read(state)
    cell_reader(game, strict=False).write(4, cells)  # As a stored network reads it.
    assert cells[0] == 2
