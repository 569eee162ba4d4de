"""Planners see an env's step limit, keep their time, and stop at a NaN."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import plyground
from plyground import TERMINAL, PlygroundError


class Patience(plyground.Game):
    """Take 1 now, or wait five moves for 10."""

    num_actions, observation_space = 2, spaces.Discrete(9)

    def __init__(self, prize=10):
        self.prize = prize

    def initial_state(self):
        return 0

    def to_move(self, waited):
        return TERMINAL if waited >= 5 else 0

    def is_legal(self, waited, action):
        return True

    def apply(self, waited, action):
        return (waited + 1, self.prize if waited == 4 else 0) if action else (8, 1)

    def observe(self, waited, out):
        out[...] = waited

    def from_observation(self, observation):
        return int(observation)


plyground.register_game("Patient-v0", Patience)
PLANNERS = ["mcts:simulations=300", "optimal", "expectimax:depth=6", "alphabeta:depth=6"]


@pytest.mark.parametrize(("limit", "best"), [(3, 1), (4, 1), (5, 10)])
def test_planners_see_max_episode_steps(limit, best):
    arguments = {"max_episode_steps": limit}
    env = gym.make("Patient-v0", **arguments)
    policies = [*PLANNERS, plyground.MCTS(env, simulations=300)]
    result = plyground.compare("Patient-v0", policies, games=2, workers=1, env_kwargs=arguments)
    assert [one.mean for one in result.policies] == [best] * 5
    assert plyground.solve(env).value == best


@pytest.mark.parametrize("spec", [*PLANNERS, "montecarlo:rollouts=2000"])
def test_each_env_of_a_batch_has_its_own_steps_left(spec):
    envs = gym.make_vec("Patient-v0", 2, max_episode_steps=5)
    envs.reset(seed=0)
    for _ in range(3):
        envs.step(np.array([1, 1]))
    envs.unwrapped.episodes.steps[1] += 1
    waiting = plyground.make_policy(spec, envs, 0).analyze_batch([3, 3]).values[:, 1]
    assert (waiting[0] > 5, waiting[1]) == (True, 0)


def test_a_planner_for_another_limit_is_refused():
    planner, limit = plyground.MCTS("Patient-v0"), {"max_episode_steps": 3}
    with pytest.raises(PlygroundError, match="max_episode_steps"):
        plyground.compare("Patient-v0", [planner], games=1, workers=1, env_kwargs=limit)


def test_a_compiled_search_counts_only_the_points_within_the_limit():
    env = gym.make("Game2048-v0", size=2, max_episode_steps=1)
    board, _ = env.reset(seed=0, options={"board": [[2, 2], [4, 0]]})
    analysis = plyground.MonteCarlo(env, seed=0).analyze(board)
    assert (analysis.values, analysis.compiled) == ({1: 4, 2: 0, 3: 4}, True)


@pytest.mark.parametrize("name", ["mcts:simulations=300", "montecarlo:rollouts=300"])
def test_a_search_stops_at_a_reward_that_is_no_number(name):
    with pytest.raises(PlygroundError, match="NaN"):
        plyground.make_policy(name, Patience(float("nan")), 0).act(0)


def test_expectimax_keeps_its_time_with_a_slow_value(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: now[0])

    def slow(boards):
        now[0] += 1e-4 * len(boards)
        return np.zeros(len(boards))

    game = plyground.make_game("Game2048-v0", observation="exponents")
    policy = plyground.Expectimax(game, seconds=0.02, value=slow)
    state = game.from_tiles([[2, 4, 0, 0], [0, 8, 0, 0], [0] * 4, [0] * 4])
    policy.act(state)
    assert 0.01 < policy.analyze_state(state).seconds < 0.0201
