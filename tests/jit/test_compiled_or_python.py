"""Compiled rules do what their Python does, or `check_game` says where they do not."""

import inspect

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import plyground
from plyground import TERMINAL, Compiled, PlygroundError
from plyground.games.isolation.rules import Isolation
from plyground.jit import bits, memory


class Slips(Compiled):
    def divide(self, by):
        return 10 // by, 10 % by, 10 / by

    def write(self, out, index):
        out.flat[index] = 7

    def read(self, out, index):
        return out.flat[index]

    def write_constant(self, out):
        out.flat[10**9] = 7

    def item(self, items, index):
        return items[index]

    def replace(self, items, index):
        return memory.with_item(items, index, 7)


for method in ("divide", "write"):  # A name that only starts like ours is a user's.
    getattr(Slips, method).__wrapped__.__module__ = "plyground_mygame"


def test_a_slip_raises_as_in_python():
    slips, out = Slips(), np.zeros((2, 3), np.int8)
    with pytest.raises(ZeroDivisionError):
        slips.divide(0)
    for index in (6, -7, 10**12, np.uint8(6)):
        for call in (slips.write, slips.read):
            with pytest.raises(IndexError):
                call(out, index)
    for call in (slips.item, slips.replace):
        with pytest.raises(IndexError):
            call((1, 2), 2)
    with pytest.raises(IndexError):
        slips.write_constant(out)
    slips.write(out, -2)
    assert out.tolist() == [[0, 0, 0], [0, 7, 0]]
    assert (slips.read(out, -2), slips.read(out.T, 3)) == (7, 7)


class Words(Compiled):
    def results(self, a, b):
        counts = bits.popcount(a), bits.lowest_bit(a), bits.bit_length(a)
        moved = bits.swap_bytes(a), bits.shift_right(a, b & 63), bits.deposit(a, b)
        return (
            counts,
            moved,
            bits.extract(a, b),
            bits.wrapping_add(a, b),
            bits.wrapping_multiply(a, b),
        )

    def rows(self, array, state):
        memory.store_row(array, 1, state, state)
        words = memory.as_words(memory.load_row(array, 1, state))
        return words, memory.with_item(words, 0, 5), memory.tail(array[1], 1)[0]


WORDS = st.integers(-(2**63), 2**63 - 1) | st.sampled_from([0, -1, -(2**63), 2**63 - 1])


@given(WORDS, WORDS)
def test_python_fallbacks_match_the_instructions(a, b):
    words = Words()
    assert words.results(a, b) == Words.results.__wrapped__(words, a, b)
    for state in (a, (a, b)):
        ours, pythons = np.zeros((2, 2, 2), np.int64)
        assert words.rows(ours, state) == Words.rows.__wrapped__(words, pythons, state)
        assert (ours == pythons).all()


class Climb(plyground.Game):
    """One bit climbs to bit 63, by one or two places a move."""

    num_actions = 2
    observation_space = spaces.MultiBinary(1)

    def initial_state(self):
        return 1 << 60

    def to_move(self, state):
        return TERMINAL if state >> 63 & 1 else 0

    def is_legal(self, state, action):
        return action == 0 or state < 1 << 62

    def apply(self, state, action):
        return state << action + 1, 1.0

    def observe(self, state, out):
        out[0] = state >> 63 & 1


def climb(*bases, **members):
    return type("Climbing", (Climb, *bases), members)


def test_bit_63_means_what_it_does_in_python():
    members = {"statistic_name": "top", "statistic": lambda _, state: state >> 60}
    game = climb(Compiled, legal_bits=lambda _, s: 3 if s < 1 << 62 else 1, **members)()
    plyground.check_game(game)
    assert game.wide_ints
    assert (game.apply(1 << 62, 0), game.statistic(1 << 63)) == ((1 << 63, 1.0), 8)


@pytest.mark.parametrize(
    ("bases", "members", "message"),
    [
        (
            [Compiled],
            {"apply": lambda _, state, action: (state << 70, 1.0)},
            r"(?s)apply.*works as Python.*outgrew 128 bits.*state << 70",
        ),
        (
            [Compiled],
            {"legal_bits": lambda _, s: 3},
            r"legal_bits gave 3, but is_legal allows \[0\]",
        ),
    ],
)
def test_a_difference_is_found(bases, members, message):
    with pytest.raises(PlygroundError, match=message):
        plyground.check_game(climb(*bases, **members))


def test_a_users_variant_of_our_game_is_checked_in_both_forms():
    class Corner(Isolation):
        def is_goal(self, state):
            return state[0] > 1 << self.num_actions + 55

    with pytest.raises(PlygroundError, match=r"is_goal.*works as Python.*outgrew 64 bits"):
        plyground.check_game(Corner(3, 3, "queen"))


def play_everything():
    """What envs and planners do on each built-in game."""
    seen = []
    for id, arguments, planners in (
        ("Game2048-v0", {}, ["expectimax:depth=2", "greedy:value=ntuple"]),
        ("Isolation-v0", {"width": 8, "height": 8, "moves": "queen"}, ["alphabeta:depth=2"]),
        ("Tetris-v0", {}, ["greedy"]),
    ):
        env = gym.make(id, **arguments)
        board = [[2, 2, 0, 4], [0, 8, 0, 0], [16384, 0, 0, 16384], [256, 0, 32768, 512]]
        options = {"Game2048-v0": {"board": board}, "Isolation-v0": {"moves": [63, 5]}}.get(id)
        for spec in ("random", *planners):
            policy = plyground.make_policy(spec, env, 0)
            observation, _ = env.reset(seed=0, options=options)
            for _ in range(40 if spec == "random" else 3):
                observation, reward, is_over, _, _ = env.step(policy.predict(observation)[0])
                seen.append((np.flatnonzero(observation).tolist(), reward))
                if is_over:
                    observation, _ = env.reset()
    return seen


def test_without_the_jit_rules_can_be_stepped_through_and_games_are_the_same(python):
    code = f"""
import sys, gymnasium as gym, numpy as np, plyground
from gymnasium import spaces
from numba.core import event
from plyground import TERMINAL
{inspect.getsource(Climb)}
{inspect.getsource(play_everything)}
plyground.register_game("Climb-v0", type("Fast", (Climb, plyground.Compiled), {{}}))
with event.install_recorder("numba:compile") as compiled:
    plyground.check_game("Climb-v0", games=1)
    gym.make_vec("Climb-v0", 2).reset(seed=0)
    env, entered = gym.make("Climb-v0"), set()
    policy = plyground.make_policy("mcts:simulations=20", env, 0)
    sys.settrace(lambda frame, *_: entered.add(frame.f_code))
    policy.predict(env.reset(seed=0)[0])
    sys.settrace(None)
    assert Climb.apply.__code__ in entered and not policy.compiled
    print(play_everything())
assert not compiled.buffer
"""
    assert python(code, NUMBA_DISABLE_JIT=1).strip() == str(play_everything())
