"""The batch stepper, on plain Python games with chance, points and turns in any order."""

import random

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_games import Pig, Scramble

import plyground
from plyground import CHANCE, TERMINAL, PlygroundError
from plyground.core.actor import Actor
from plyground.core.chance import Dice
from plyground.core.episodes import RANDOM_SEAT, Episodes, Opposed


class Counting(Actor):
    batched = True

    def __init__(self, game):
        super().__init__(game)
        self.calls = []

    def choose_all(self, states, count, words, out):
        self.calls.append(count)
        super().choose_all(states, count, words, out)


def seen(episodes, row):
    arrays = episodes.rewards, episodes.scores, episodes.status, episodes.steps, episodes.seats
    return episodes.states.get(row), *(array[row] for array in arrays)


@given(st.integers(0, 1000), st.booleans())
def test_any_subset_steps_as_each_episode_does_alone(seed, is_opposed):
    game, draws = Scramble(2, seed), np.random.default_rng(seed)
    seat = {"seat": RANDOM_SEAT} if is_opposed else {}
    batch = Episodes(game, 4, max_steps=6, max_illegal_moves=2, **seat)
    if is_opposed:
        for state in range(14):  # A legal way out of each, or the opponent might move for ever.
            game.edges[state][game.legal_actions(state)[0]] = (14 + state % 3, state % 4)
        game.edges[16][2] = game.edges[15][2] = game.edges[14][2] = (23, 0)
        batch = Opposed(batch, Counting(game))
    alone = [batch.resized(1) for _ in range(4)]
    batch.streams.counters[:] = range(4)
    batch.restart_rows(np.arange(4))
    for row, lone in enumerate(alone):
        lone.streams.seed(0, row)
        lone.restart(0)
    for _ in range(12):
        rows = draws.permutation(4)[: draws.integers(5)]
        actions = draws.integers(3, size=len(rows))
        batch.step_rows(rows, actions)
        for row, action in zip(rows, actions, strict=True):
            alone[row].restart(0) if alone[row].status[0] else alone[row].step(0, action)
        assert [seen(batch, row) for row in range(4)] == [seen(lone, 0) for lone in alone]


@given(st.integers(0, 1000))
def test_it_stops_at_afterstates_and_turns_and_pays_the_mover(seed):
    game, chance = Scramble(2, seed), random.Random(seed)
    episodes, rows = Episodes(game, 1, streams=Dice(random.Random(seed).random)), np.arange(1)
    episodes.restart_rows(rows)
    state, score = 0, 0
    for _ in range(10):
        if (mover := game.to_move(state)) == TERMINAL:
            break
        action = game.legal_actions(state)[-1]
        state, reward = game.apply(state, action)
        episodes.move_rows(rows, np.array([action]))
        assert episodes.states.get(0) == state
        while game.to_move(state) == CHANCE:
            state = game.sample(state, chance.random())
            reward += (1 - 2 * mover) * game.chance_points(None, state)
        score += (1 - 2 * mover) * reward
        episodes.finish_all()
        assert seen(episodes, 0)[:4] == (state, reward, score, game.to_move(state) == TERMINAL)


def test_a_batched_opponent_is_asked_once_for_all_who_wait():
    opponent = Counting(game := plyground.make_game("TicTacToe-v0"))
    episodes = Opposed(Episodes(game, 50, seat=1), opponent)
    episodes.restart_rows(np.arange(50))
    episodes.step_rows(np.arange(20), episodes.states.masks(20).argmax(1))
    assert opponent.calls == [50, 20]


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_step_that_an_opponent_interrupted_can_be_taken_again(make):
    answers = [KeyboardInterrupt, 8]

    def opponent(observation, mask):
        if (answer := answers.pop(0)) is KeyboardInterrupt:
            raise answer
        return answer

    env = make("TicTacToe-v0", seat=0, opponent=opponent)
    env.reset(seed=0)
    action = 0 if make is gym.make else [0]
    with pytest.raises(KeyboardInterrupt):
        env.step(action)
    env.step(action)
    assert seen(env.unwrapped.episodes, 0) == ("X.......O", 0, 0, 0, 1, 0)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_in_self_play_the_caller_moves_for_both_seats(mode):
    envs, game = gym.make_vec("Pig-v0", 6, opponent="self", autoreset_mode=mode), Pig()
    (observations, info), draws, winners = envs.reset(seed=0), np.random.default_rng(0), []
    for _ in range(60):
        players = info["player"]
        assert players.tolist() == observations[:, 3].tolist()
        actions = (info["action_mask"] + draws.random((6, 2))).argmax(1)
        observations, rewards, ended, _, info = envs.step(actions)
        assert rewards.tolist() == ended.tolist()  # Only the last mover can win at Pig.
        for row in np.flatnonzero(ended):
            last = info.get("final_obs", observations)[row]
            assert last[players[row]] >= game.goal
            assert info.get("final_info", info)["score"][row] == 1 - 2 * players[row]
            winners.append(players[row])
    assert set(winners) == {0, 1}


def test_self_play_is_refused_where_it_has_no_meaning():
    with pytest.raises(PlygroundError, match="make_vec"):
        gym.make("Pig-v0", opponent="self")
    with pytest.raises(PlygroundError, match="give no seat"):
        gym.make_vec("Pig-v0", 2, opponent="self", seat=1)
    with pytest.raises(PlygroundError, match="one player"):
        gym.make_vec("Stairs-v0", 2, opponent="self")
    with pytest.raises(PlygroundError, match="cannot learn with opponent='self'"):
        pytest.importorskip("plyground.sb3").make_vec_env("Pig-v0", 2, opponent="self")


@pytest.mark.parametrize(
    ("id", "arguments"),
    [
        ("Stairs-v0", {}),
        ("TicTacToe-v0", {"opponent": "self"}),
        ("Game2048-v0", {"size": (2, 3), "reward": "log_score", "target_tile": 16}),
    ],
)
def test_afterstates_are_those_of_each_legal_action(id, arguments):
    envs = gym.make_vec(id, 3, **arguments)
    game, info, draws, ends = envs.game, envs.reset(seed=0)[1], np.random.default_rng(0), 0
    for _ in range(25):
        found = envs.afterstates()
        assert found.masks.tolist() == info["action_mask"].tolist()
        assert not any(part[~found.masks].any() for part in found)
        for row, action in np.argwhere(found.masks).tolist():
            after, points = game.apply(envs.episodes.states.get(row), action)
            is_over = game.to_move(after) == TERMINAL or game.is_goal(after)
            reward = np.log2(1 + points) if "reward" in arguments else float(points)
            assert np.array_equal(found.observations[row, action], game.observation(after))
            assert found.rewards[row, action] == pytest.approx(reward)
            assert found.terminations[row, action] == is_over
            ends += is_over
        info = envs.step((found.masks + draws.random(found.masks.shape)).argmax(1))[4]
    assert ends
