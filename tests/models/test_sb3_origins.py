"""What an SB3 model shows of how it learned: a bare policy's wrappers, and a critic's rewards."""

import copy
import gc
import pickle

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from test_sb3_models import SHORT, perfect_model, saved, score

import plyground
from plyground import PlygroundError
from plyground.policies import pickling
from plyground.sb3 import SB3Model, make_vec_env

BOARD = np.array([[1, 1], [2, 0]], np.uint8)


def small(**arguments):
    return gym.make("Game2048-v0", size=2, observation="exponents", **arguments)


def values(value):
    return plyground.Greedy(small(), value=value).analyze(BOARD).values


def test_a_bare_policy_is_shown_what_its_algorithm_was():
    model = perfect_model()
    assert score(model.policy) == 10
    sent, alone = pickling.dumps(model.policy), copy.deepcopy(model.policy)
    del model
    gc.collect()
    assert score(pickle.loads(sent)) == 10
    with pytest.raises(PlygroundError, match=r"without its algorithm.*normalized=False"):
        score(alone)
    assert score(SB3Model(alone, normalized=False)) < 10


@pytest.mark.parametrize("is_batch", [False, True])
def test_a_critic_is_searched_in_the_reward_that_it_learned(is_batch, tmp_path):
    arguments = {"size": 2, "observation": "exponents", "reward": "log_score"}
    env = make_vec_env("Game2048-v0", **arguments) if is_batch else small(reward="log_score")
    model = PPO("MlpPolicy", env, **SHORT).learn(32)
    expected = values(SB3Model(model, reward="log_score"))
    assert expected != pytest.approx(values(SB3Model(model, reward="score")))
    for form in (model, model.policy, saved(model, tmp_path)):
        assert values(form) == pytest.approx(expected)


def test_a_critic_of_wrapped_rewards_plays_and_is_no_value_until_its_units_are_stated(tmp_path):
    env = gym.wrappers.TransformReward(small(), lambda reward: reward / 1024)
    model = PPO("MlpPolicy", env, **SHORT).learn(256)
    path = saved(model, tmp_path)
    for form, cause in ((model, "through TransformReward"), (path, "no score of this game")):
        with pytest.raises(PlygroundError, match=f"{cause}.*reward_scale"):
            values(form)
        assert plyground.make_policy(form, small()).predict(BOARD)[0] in range(4)
        assert plyground.MCTS(small(), prior=form, simulations=4).analyze(BOARD).visits
    stated = values(SB3Model(model, reward_scale=1 / 1024))
    assert values(f"{path}:reward_scale={1 / 1024}") == pytest.approx(stated)
