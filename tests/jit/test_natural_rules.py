"""Rules as people write them play the same games compiled as they do in Python."""

import runpy
from dataclasses import make_dataclass
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit
from natural_games import Farm, Field, Noughts
from tuple_games import compiled

import plyground
from plyground import TERMINAL, Compiled, PlygroundError
from plyground.envs.env import GameEnv
from plyground.envs.registry import GAMES
from plyground.envs.users_code import jit_helpers_of
from plyground.jit.memory import as_words, load_row, state_key, store_row
from plyground.jit.objects import interpreted

MOVE_COUNTS = [4, 12, 56, 244, 1_396, 8_200, 55_092]
FULL = 2**64 - 1
NOT_A, NOT_H = 0xFEFEFEFEFEFEFEFE, 0x7F7F7F7F7F7F7F7F
STEPS = (
    (1, NOT_A),
    (9, NOT_A),
    (8, FULL),
    (7, NOT_H),
    (-1, NOT_H),
    (-9, NOT_H),
    (-8, FULL),
    (-7, NOT_A),
)


def move_counts(game, depth):
    counts, states = [], [game.initial_state()]
    for left in reversed(range(depth)):
        moves = [(state, action) for state in states for action in game.legal_actions(state)]
        counts.append(len(moves))
        states = [game.apply(*move)[0] for move in moves] if left else []
    return counts


@pytest.fixture(scope="module")
def othello():
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "othello.py"))
    yield plyground.make_game("Othello-v0")
    del GAMES["Othello-v0"], gym.registry["Othello-v0"]


def test_othello_has_the_known_move_counts(othello):
    assert move_counts(othello, 7) == MOVE_COUNTS
    assert move_counts(interpreted(othello), 4) == MOVE_COUNTS[:4]
    assert len(plyground.Grid.of(othello).cell_maps) == 2


def shifted(discs, step, mask):
    return (discs << step if step > 0 else discs >> -step) & mask


class Bitboards(plyground.Game, Compiled):
    """Othello in two of Python's ints. It ends at the first pass."""

    players, num_actions, observation_space = 2, 64, spaces.MultiBinary(64)

    def flips(self, state, bit):
        mine, theirs, _ = state
        flips = 0
        for step, mask in STEPS:
            line, next_bit = 0, shifted(bit, step, mask)
            while next_bit & theirs:
                line, next_bit = line | next_bit, shifted(next_bit, step, mask)
            flips |= line if next_bit & mine else 0
        return flips

    def initial_state(self):
        return 1 << 28 | 1 << 35, 1 << 27 | 1 << 36, 0

    def to_move(self, state):
        return state[2] if self.legal_actions(state) else TERMINAL

    def legal_actions(self, state):
        empty, moves = ~(state[0] | state[1]) & FULL, []
        while empty:
            bit = empty & -empty
            if self.flips(state, bit):
                moves.append(bit.bit_length() - 1)
            empty ^= bit
        return moves

    def apply(self, state, action):
        flips = self.flips(state, 1 << action)
        return (state[1] ^ flips, state[0] | flips | 1 << action, 1 - state[2]), flips.bit_count()

    def observe(self, state, out):
        for cell in range(64):
            out[cell] = state[state[2]] >> cell & 1


def test_a_bitboard_of_64_squares_needs_only_pythons_ints(othello):
    game = Bitboards()
    plyground.check_game(game, games=1)
    assert game.wide_ints
    assert move_counts(game, 5) == MOVE_COUNTS[:5]
    assert game.apply((1 << 61, 1 << 62, 0), 63) == ((0, 7 << 61, 1), 1)
    assert game.flips((1 << 61, 1 << 62, 0), 1 << 63) == 1 << 62


@pytest.mark.parametrize(("rules", "value"), [(Farm, None), (Noughts, 0)])
def test_arrays_floats_and_named_tuples_in_a_state(rules, value):
    plain, fast = rules(), compiled(rules)()
    plyground.check_game(fast, games=2)
    plyground.check_game(plain, games=1)
    assert type(fast.initial_state()) is type(plain.initial_state())
    if value is None:
        assert plyground.solve(fast).value == pytest.approx(plyground.solve(plain).value)
    else:
        assert plyground.solve(plain).value == value


def test_equal_states_have_equal_words_and_keys():
    start = Farm().initial_state()
    one = Field(np.array([[1, 2], [3, 4]], np.int8), 0.0, (5,) * 9, -1, True)
    other = Field(np.array([[1, 3], [2, 4]]).T, -0.0, (5,) * 9, np.int8(-1), 1)
    rows = np.zeros((2, len(as_words(start))), np.int64)
    for row, state in enumerate((one, other)):
        store_row(rows, row, state, start)
    assert rows[0].tolist() == rows[1].tolist() == list(as_words(one))
    assert {state_key(state) for state in (one, other, load_row(rows, 1, start))} == {
        state_key(one)
    }
    for wrong in (one._replace(days=0.5), one._replace(crops=np.full((2, 2), 300)), one[1:]):
        with pytest.raises(PlygroundError, match="same length and types"):
            store_row(rows, 0, wrong, start)


def test_a_dataclass_with_an_array_has_a_key():
    holder = make_dataclass("Holder", ["board"], frozen=True)
    assert len({state_key(holder(np.array([cell]))) for cell in (1, 2, 1)}) == 2


class Hand(NamedTuple):
    cards: int
    bet: float = 1.5

    @property
    def worth(self):
        return self.cards * self.bet

    def doubled(self, times):
        return self._replace(bet=self.bet * times)


class Idioms(Compiled):
    def hands(self, n):
        hand = Hand(n) if n else Hand(bet=2.0, cards=7)
        return hand.doubled(2).worth, tuple(hand._replace(cards=0))

    def pairs(self, n):
        if n == 0:
            return [], 0
        return [(n, 0.5)], 1

    def lists(self, n):
        found = [] if n == 1 else self.pairs(n)[0]
        return found == [], found != [], not found, len(found)

    def legal_actions(self, n):
        if n < 2:
            return (5, 6) if n else ()
        return [k for k in range(n - 2)] or (9,)  # noqa: C416

    def tuples(self, n):
        return len(self.legal_actions(n)), sum(self.legal_actions(n))


@pytest.mark.parametrize("method", ["hands", "lists", "tuples"])
def test_an_idiom_means_what_it_does_in_python(method):
    jit_helpers_of(Idioms)
    for n in range(5):
        assert getattr(Idioms(), method)(n) == getattr(interpreted(Idioms()), method)(n)


def test_a_part_that_will_hold_fractions_must_start_as_one():
    class Interest(Farm, Compiled):
        def initial_state(self):
            return Field(np.zeros((2, 2), np.int8), 1, (0,) * 9, 0, False)

    with pytest.raises(PlygroundError, match=r"must start as one, such as 0\.0"):
        plyground.check_game(Interest)


def test_a_planner_sees_the_step_limit_of_a_game_with_arrays():
    found = []
    for rules in (Farm, compiled(Farm)):
        env = TimeLimit(GameEnv(rules()), 2)
        env.reset(seed=0)
        policy = plyground.Expectimax(env, depth=3, clairvoyant=True)
        found.append(policy.search(env.unwrapped.state).values)
    unlimited = plyground.Expectimax(Farm(), depth=3, clairvoyant=True)
    assert found[0] == pytest.approx(found[1])
    assert found[0] != pytest.approx(unlimited.search(Farm().initial_state()).values)
