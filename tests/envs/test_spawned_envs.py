"""A game that is registered at run time, in the workers of other libraries' vector envs."""

import json

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

GAME = """
import gymnasium as gym, plyground

class Prize(plyground.Game):
    num_actions, observation_space = 2, gym.spaces.Discrete(2)
    def __init__(self, prize=1): self.prize = prize
    def initial_state(self): return 0
    def to_move(self, state): return plyground.TERMINAL if state else 0
    def is_legal(self, state, action): return True
    def apply(self, state, action): return 1, self.prize
    def observe(self, state, out): out[...] = state

plyground.register_game("Prize-v0", Prize)
assert "Prize-v0" in gym.spec("Prize-v0").to_json()
"""


def test_async_vector_envs_workers_know_the_game_and_may_register_it_again(python):
    code = """
def again():
    plyground.register_game("Prize-v0", lambda: Prize(5))
    return gym.make("Prize-v0")

envs = gym.vector.AsyncVectorEnv([lambda: gym.make("Prize-v0", prize=7), again], context="spawn")
envs.reset(seed=0)
print(envs.step([0, 0])[1].tolist())
envs.close()
"""
    assert json.loads(python(GAME + code)) == [7, 5]


def test_sb3s_workers_know_the_game(python):
    pytest.importorskip("stable_baselines3")
    code = """
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

envs = make_vec_env("Prize-v0", env_kwargs={"prize": 7}, vec_env_cls=SubprocVecEnv)
envs.reset()
print(envs.step([0])[1].tolist())
envs.close()
"""
    assert json.loads(python(GAME + code)) == [7]


def test_a_spec_that_0_1_stored_is_still_the_spec():
    stored = """{"id": "Game2048-v0", "entry_point": "plyground.entry_points:make_env",
    "reward_threshold": null, "nondeterministic": false, "max_episode_steps": null,
    "order_enforce": false, "disable_env_checker": true,
    "kwargs": {"game": "Game2048-v0", "size": 3}, "additional_wrappers": [],
    "vector_entry_point": "plyground.entry_points:make_vector_env"}"""
    env = gym.make(EnvSpec.from_json(stored))
    assert env.observation_space.shape[1:] == (3, 3)
    assert json.loads(env.spec.to_json()) == json.loads(stored)
