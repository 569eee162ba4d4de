"""A game played from Python is the game that the stepper plays."""

import random
from itertools import islice

import numpy as np
import own_games  # noqa: F401
import pytest

from plyground.core.chance import Dice
from plyground.core.episodes import RUNNING, Episodes
from plyground.core.game import TERMINAL
from plyground.core.play import Playthrough, random_walk
from plyground.core.streams import derive_seed
from plyground.envs.registry import make_game


@pytest.mark.parametrize("env", ["Pig-v0", "Bets-v0", "TicTacToe-v0"])
@pytest.mark.parametrize("seed", range(3))
def test_it_scores_and_ends_as_the_stepper_does(env, seed):
    game = make_game(env)
    played = Playthrough(game, random.Random(seed).random)
    states = played.play_at_random(random.Random(-seed).random, 200)
    episodes = Episodes(game, 1, streams=Dice(random.Random(seed).random))
    episodes.restart(0)
    for state, action in zip(states, played.actions, strict=True):
        assert (episodes.states.get(0), episodes.status[0]) == (state, RUNNING)
        episodes.step(0, action)
    assert played.score(0) == pytest.approx(episodes.scores[0])
    assert (played.mover == TERMINAL) == (episodes.status[0] != RUNNING)


def test_a_random_walk_starts_again_after_its_longest_game():
    game = make_game("TicTacToe-v0")
    states = list(islice(random_walk(game, random.Random(0).random, 2), 9))
    assert [state == game.initial_state() for state in states] == [True, False, False] * 3


@pytest.mark.parametrize("seed", [0, 7, 2**32, 2**62 + 5, 2**128 - 1, 2**128])
def test_a_derived_seed_is_numpys_spawned_one(seed):
    sequence = np.random.SeedSequence(seed, spawn_key=tuple(b"policy"))
    assert derive_seed(seed, "policy") == int(sequence.generate_state(1, np.uint64)[0]) >> 1
