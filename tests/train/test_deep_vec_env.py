"""The native SB3 VecEnv, and plain Stable-Baselines3 on our envs."""

import csv

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_masked
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3 import DQN, PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import plyground
from plyground import PlygroundError
from plyground.sb3 import make_vec_env

ENV = "Game2048-v0"
TINY = {"size": (2, 3)}


@pytest.mark.parametrize(
    "rules", [{}, {"max_episode_steps": 9}, {"max_illegal_moves": 2, "reward": "log_score"}]
)
def test_it_steps_as_sb3s_own_vec_env_does(rules):
    ours = make_vec_env(ENV, 3, seed=0, **TINY, **rules)
    theirs = env_util.make_vec_env(ENV, 3, seed=0, env_kwargs=TINY | rules)
    assert np.array_equal(ours.reset(), theirs.reset())
    episodes, kept = 0, []
    for actions in np.random.default_rng(0).integers(4, size=(150, 3)):
        assert np.array_equal(get_action_masks(ours), get_action_masks(theirs))
        *own, own_infos = ours.step(actions)
        *other, other_infos = theirs.step(actions)
        kept.append((own, other))
        for info, expected in zip(own_infos, other_infos, strict=True):
            info.setdefault("TimeLimit.truncated", False)
            if "episode" in info:
                episodes += 1
                del info["episode"]["t"], expected["episode"]["t"]
            np.testing.assert_equal(info, expected)
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
    assert episodes > 5
    for own, other in kept:  # Only now, so that a reused buffer would show.
        np.testing.assert_equal(own, other)
        assert [array.dtype for array in own] == [array.dtype for array in other]


def test_each_env_takes_its_own_reset_options():
    ours = make_vec_env(ENV, 2, seed=5, **TINY)
    theirs = env_util.make_vec_env(ENV, 2, seed=5, env_kwargs=TINY)
    for _ in range(2):  # Seeded, and then carrying on.
        for env in (ours, theirs):
            env.set_options([{}, {"board": [[2, 2, 0], [0, 0, 8]]}])
        assert np.array_equal(ours.reset(), theirs.reset())
        assert np.array_equal(ours.step(np.array([3, 3]))[0], theirs.step(np.array([3, 3]))[0])


def test_attributes_and_methods():
    env = make_vec_env(ENV, 3, render_mode="rgb_array", **TINY)
    env.reset()
    assert is_masking_supported(VecNormalize(env, norm_obs=False))
    assert env.env_method("action_masks").shape == (3, 4)
    assert np.array_equal(env.env_method("action_masks", indices=1)[0], env.action_masks()[1])
    assert np.array_equal(env.get_attr("action_masks")[2](), env.action_masks()[2])
    assert env.render().ndim == 3
    assert not env.has_attr("nothing")
    with pytest.raises(AttributeError):
        env.get_attr("nothing")
    with pytest.raises(PlygroundError, match="from 0 to 3"):
        env.step(np.array([0, 4, 0]))
    with pytest.raises(PlygroundError, match="n_envs"):
        make_vec_env(ENV, 0)
    with pytest.raises(PlygroundError, match="only Discrete"):
        make_vec_env("Pendulum-v1")


def test_plain_sb3_needs_no_glue():
    check_env(gym.make(ENV, **TINY))
    short = {"n_steps": 16, "batch_size": 16, "n_epochs": 1}
    assert PPO("MlpPolicy", ENV, **short).learn(16).num_timesteps == 16
    assert MaskablePPO("MlpPolicy", ENV, **short).learn(16).num_timesteps == 16
    env = make_vec_env(ENV, 2, **TINY)
    assert DQN("MlpPolicy", env, buffer_size=100, learning_starts=8).learn(16).num_timesteps == 16
    model = MaskablePPO("MlpPolicy", env, **short).learn(128)
    assert len(model.ep_info_buffer) > 0
    assert evaluate_masked(model, env, 2)[0] > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("evaluate", [evaluate_policy, evaluate_masked])
def test_evaluate_policy_takes_a_planner(evaluate):
    env = make_vec_env(ENV, 4, seed=0, **TINY)
    scores, _ = evaluate(plyground.make_policy("greedy", env), env, 4, return_episode_rewards=True)
    expected = plyground.compare(ENV, ["greedy"], games=4, env_kwargs=TINY, workers=1).scores(0)
    assert sorted(scores) == sorted(expected)


def test_sb3s_own_options_give_what_sb3s_function_gives(tmp_path):
    wrapped = {"wrapper_class": gym.wrappers.TransformReward, "wrapper_kwargs": {"func": np.sqrt}}
    for number, more in enumerate(({}, wrapped)):
        logs = []
        for make in (make_vec_env, env_util.make_vec_env):
            folder = tmp_path / f"{number}{make.__module__}"
            options = {"env_kwargs": TINY, "monitor_kwargs": {"info_keywords": ("max_tile",)}}
            envs = make(ENV, 2, seed=0, monitor_dir=str(folder), **options, **more)
            envs.reset()
            moves = np.random.default_rng(0).integers(4, size=(150, 2))
            rewards = [envs.step(actions)[1].tolist() for actions in moves]
            envs.close()
            texts = {path.name: path.read_text().splitlines()[1:] for path in folder.iterdir()}
            files = {
                name: [row | {"t": 0} for row in csv.DictReader(texts[name])] for name in texts
            }
            logs.append((rewards, files))
        assert logs[0] == logs[1]
        assert len(logs[0][1]["1.monitor.csv"]) > 2
