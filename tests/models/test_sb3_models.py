"""Other people's SB3 models: their wrappers, their spaces, old zips, and the trip to workers."""

import copy
import json
import pickle
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation, FrameStackObservation
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecCheckNan,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

import plyground
from plyground import PlygroundError, make_policy
from plyground.policies import pickling
from plyground.sb3 import MaskableDQN, SB3Model, make_vec_env
from plyground.train.deep.sb3_learner import ScaledRewards

ENV = "Game2048-v0"
TINY = {"size": (2, 3), "observation": "exponents"}
SHORT = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}
BRIEF = {"buffer_size": 200, "learning_starts": 8, "seed": 0}


class HighOrLow(gym.Env):
    """Ten readings of 99 or 101, and a point for naming each."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(50, 200, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.reading(), {}

    def step(self, action):
        self.steps += 1
        reward = float(action == self.high)
        return self.reading(), reward, self.steps == 10, False, {}

    def reading(self):
        self.high = int(self.np_random.integers(2))
        return np.array([99 + 2 * self.high], np.float32)


class Showing(gym.Env):
    def __init__(self, space, actions=4):
        self.observation_space, self.action_space = space, spaces.Discrete(actions)

    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), {}


def perfect_model():
    """It names the sign of a normalised reading, so it gets half of the raw ones wrong."""
    envs = VecNormalize(VecMonitor(DummyVecEnv([HighOrLow])))
    model = PPO("MlpPolicy", envs, policy_kwargs={"net_arch": []}, **SHORT).learn(32)
    model.policy.action_net.weight.data = torch.tensor([[-1.0], [1.0]])
    model.policy.action_net.bias.data.zero_()
    return model


def score(policy, workers=1):
    return plyground.compare(HighOrLow(), [policy], games=4, workers=workers)[0].mean


def saved(model, folder):
    model.save(folder / "model.zip")
    return folder / "model.zip"


def test_a_model_is_shown_the_observations_of_its_vec_normalize():
    model = perfect_model()
    count = model.env.obs_rms.count
    assert score(model) == score(SB3Model(model)) == 10
    assert model.env.obs_rms.count == count
    # This env has normalised them already.
    assert evaluate_policy(make_policy(model, model.env), model.env, 3)[0] == 10


def test_a_normalized_model_that_logs_to_tensorboard_plays_in_workers(tmp_path):
    model = perfect_model()
    model.set_logger(configure(str(tmp_path), ["tensorboard"]))
    assert score(model, workers=2) == 10


def test_a_normalized_critic_is_searched_in_its_own_units():
    envs = VecNormalize(make_vec_env(ENV, 1, **TINY))
    model, env = PPO("MlpPolicy", envs, gamma=0.9, **SHORT).learn(32), gym.make(ENV, **TINY)
    env.reset(options={"board": [[2, 2, 0], [4, 0, 0]]})
    game, state = env.unwrapped.game, env.unwrapped.state

    def critic(outcome):
        shown = envs.normalize_obs(game.observation(outcome)[None])
        return model.policy.predict_values(torch.as_tensor(shown)).item()

    for action, value in plyground.Greedy(env, value=model).analyze_state(state).values.items():
        after, points = game.apply(state, action)
        future = sum(chance * critic(outcome) for outcome, chance in game.outcomes(after))
        reward = envs.normalize_reward(np.array(points))
        assert value == pytest.approx(reward + 0.9 * future, abs=1e-4)
    envs.training = envs.norm_reward = False
    with pytest.raises(PlygroundError, match="norm_reward"):
        plyground.Greedy(env, value=model)
    plyground.Greedy(env, value=SB3Model(model, reward_scale=1))


def test_a_normalized_model_is_shown_the_same_as_a_policy_a_rollout_and_a_prior():
    envs, env = VecNormalize(make_vec_env(ENV, 1, **TINY)), gym.make(ENV, **TINY)
    model, shown = MaskableDQN("MlpPolicy", envs, **BRIEF).learn(30), []
    model.q_net.register_forward_pre_hook(lambda module, inputs: shown.extend(inputs[0].numpy()))
    for slot in ("rollout", "prior"):
        plyground.MCTS(env, simulations=4, **{slot: model}).predict(env.reset(seed=0)[0])
    make_policy(model, env).predict(env.reset(seed=0)[0])
    boards = envs.unnormalize_obs(np.array(shown))
    np.testing.assert_allclose(boards, boards.round(), atol=1e-3)
    assert np.array_equal(boards[-1].round(), env.reset(seed=0)[0])


@pytest.mark.parametrize("algorithm", [PPO, DQN, MaskableDQN])
@pytest.mark.parametrize("id", [ENV, "HighOrLow"])
def test_a_model_without_its_statistics_is_refused(algorithm, id, tmp_path):
    if id == ENV:
        env, envs = gym.make(ENV, **TINY), make_vec_env(ENV, 1, **TINY)
    elif algorithm is MaskableDQN:  # Only its own record shows it: CartPole has wide bounds.
        env, envs = gym.make("CartPole-v1"), make_vec_env("CartPole-v1")
    else:
        env, envs = HighOrLow(), DummyVecEnv([HighOrLow])
    options = SHORT if algorithm is PPO else BRIEF
    path = saved(algorithm("MlpPolicy", envs, **options).learn(32), tmp_path)
    make_policy(path, env), make_policy(algorithm.load(path), env)

    normalizer = VecNormalize(envs)
    path = saved(algorithm("MlpPolicy", normalizer, **options).learn(32), tmp_path)
    for lost in (path, algorithm.load(path), algorithm.load(path, env=VecNormalize(envs))):
        with pytest.raises(PlygroundError, match=r"VecNormalize\.load"):
            make_policy(lost, env)
        with pytest.raises(PlygroundError, match=r"VecNormalize\.load"):
            plyground.MCTS(env, value=lost)
    make_policy(algorithm.load(path, env=normalizer), env)


def test_a_zip_with_only_its_rewards_normalized_plays_and_is_no_value(tmp_path):
    envs, env = VecNormalize(make_vec_env(ENV, 1, **TINY), norm_obs=False), gym.make(ENV, **TINY)
    model, board = PPO("MlpPolicy", envs, **SHORT).learn(32), np.array([[0, 1, 0], [0, 0, 2]])
    path = saved(model, tmp_path)
    assert make_policy(path, env).predict(board) == make_policy(SB3Model(model), env).predict(board)
    with pytest.raises(PlygroundError, match="scale of its values"):
        plyground.Greedy(env, value=path)
    plyground.Greedy(env, value=SB3Model(PPO.load(path), reward_scale=0.1))


class Gauge(HighOrLow):
    """Readings that could as well be normalised ones."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def reading(self):
        return super().reading() - 100 + self.np_random.random(1, np.float32) / 2


def test_a_dqn_that_cannot_show_what_it_saw_needs_its_user_to_say(tmp_path):
    model = DQN("MlpPolicy", Gauge(), **BRIEF).learn(12)
    path, readings = saved(model, tmp_path), np.linspace(-9, 9, 7, dtype=np.float32)[:, None]
    make_policy(model, Gauge()), make_policy(pickle.loads(pickling.dumps(model)), Gauge())
    for doubtful in (path, DQN.load(path), DQN.load(path, env=Gauge())):
        with pytest.raises(PlygroundError, match=r"does not show.*normalized=[Ff]alse"):
            make_policy(doubtful, Gauge())
    table, text = {"name": str(path), "normalized": False}, f"{path}:normalized=false"
    for said in (text, table, SB3Model(DQN.load(path), normalized=False)):
        policy = make_policy(said, Gauge())
        actions = [policy.predict(one)[0] for one in readings]
        assert actions == model.predict(readings, deterministic=True)[0].tolist()
    make_policy(f"mcts:prior={text},value={text}", Gauge(), defaults={"clairvoyant": True})
    for wrong, message in ("normalised=false", "Did you mean"), ("normalized=true", "false or"):
        with pytest.raises(PlygroundError, match=message):
            make_policy(f"{path}:{wrong}", Gauge())


def test_a_dqn_zip_that_shows_what_it_saw_is_believed(tmp_path):
    def zip_of(envs):
        return saved(DQN("MlpPolicy", envs, **BRIEF).learn(64), tmp_path)

    assert make_policy(zip_of(DummyVecEnv([Gauge] * 16)), Gauge()).model.has_values
    with pytest.raises(PlygroundError, match="does not show"):
        make_policy(zip_of(VecNormalize(DummyVecEnv([Gauge] * 16))), Gauge())
    rewards_alone = zip_of(VecNormalize(DummyVecEnv([Gauge]), norm_obs=False))
    assert not make_policy(rewards_alone, Gauge()).model.has_values
    with pytest.raises(PlygroundError, match="was trained in VecNormalize"):
        make_policy(
            f"{zip_of(VecNormalize(DummyVecEnv([HighOrLow])))}:normalized=false", HighOrLow()
        )


def test_a_compiled_policy_keeps_its_vec_normalize():
    model = perfect_model()
    model.policy = torch.compile(model.policy, backend="eager")
    assert score(model) == score(SB3Model(model)) == 10
    assert score(pickle.loads(pickling.dumps(model))) == 10


@pytest.mark.parametrize(
    "options",
    [{"precision": 1}, {"threshold": 2, "edgeitems": 1}, {"formatter": {"all": lambda _: "?"}}],
)
def test_a_zips_spaces_do_not_depend_on_print_options(options, tmp_path):
    bounds = np.arange(1, 13, dtype=np.float32).reshape(3, 4) / 7
    for space in (
        spaces.Box(-bounds, bounds),
        spaces.Box(-bounds.T, bounds.T),
        spaces.Box(0, 1, (1,), np.uint8),
        spaces.MultiDiscrete([3, 4, 5, 6]),
    ):
        with np.printoptions(**options):
            path = saved(DQN("MlpPolicy", Showing(space), buffer_size=1), tmp_path)
        assert plyground.load_model(path).policy.observation_space == space


class Clipped(VecEnvWrapper):
    """It changes few observations, and none at a reset."""

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return observations.clip(-50, 50), *rest


class Negated(VecEnvWrapper):
    def reset(self):
        return -self.venv.reset()

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return -observations, *rest


def test_other_vec_env_wrappers_are_applied_or_refused():
    def model_in(wrap):
        return PPO("MlpPolicy", wrap(make_vec_env("CartPole-v1")), seed=0)

    env = gym.make("CartPole-v1")
    make_policy(model_in(lambda envs: ScaledRewards(VecCheckNan(envs), 2.0)), env)
    for wrapper in (Negated, Clipped):
        with pytest.raises(PlygroundError, match=wrapper.__name__):
            make_policy(model_in(wrapper), env)
    stacked = model_in(lambda envs: VecFrameStack(envs, 3))
    with pytest.raises(PlygroundError, match=r"VecFrameStack.*FrameStackObservation"):
        make_policy(stacked, env)
    alike = FlattenObservation(FrameStackObservation(env, 3, padding_type="zero"))
    with pytest.raises(PlygroundError, match=r"VecFrameStack.*function"):
        make_policy(model_in(lambda envs: VecFrameStack(VecNormalize(envs), 3)), alike)
    result = plyground.compare(alike, [stacked], games=1, seed=7, workers=1)[0]
    stacked.env.seed(7)
    assert result.mean == evaluate_policy(stacked, stacked.env, 1)[0]


def test_an_image_is_transposed_for_an_object_and_for_its_zip(tmp_path):
    space = spaces.Box(0, 255, (5, 4, 3), np.uint8, seed=0)
    model, env = PPO("MlpPolicy", Showing(space), seed=0), Showing(space)
    for source in (model, SB3Model(model), saved(model, tmp_path)):
        policy, images = make_policy(source, env), [env.reset()[0] for _ in range(20)]
        right = [int(model.predict(image, deterministic=True)[0]) for image in images]
        assert len(set(right)) > 1
        assert [policy.predict(image)[0] for image in images] == right


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (spaces.Box(0, 65536, (4, 4), np.int64), spaces.Box(0, 17, (4, 4), np.int64)),
        (spaces.Box(0, 17, (4, 4), np.int64), spaces.Box(0, 17, (4, 4), np.uint8)),
        (spaces.Box(0, 1, (40, 40)), spaces.Box(-1, 1, (40, 40))),
        (spaces.Box(np.float32([-1e-5, -np.inf]), np.float32([4.8, 3e9])), spaces.Box(0, 1, (2,))),
        (spaces.Box(0, np.arange(1, 2000, dtype=np.float32)), spaces.Box(-1, 1, (1999,))),
        (spaces.Box(0, 1, (3,), np.bool_), spaces.MultiBinary(3)),
        (spaces.Box(-np.inf, np.inf, (2,), np.int64), spaces.Box(0, 1, (2,), np.int64)),
        (spaces.Discrete(16), spaces.Discrete(64)),
        (spaces.MultiDiscrete([3, 4]), spaces.MultiDiscrete([4, 3])),
    ],
)
def test_a_model_fits_its_own_space_and_no_other(own, other, tmp_path):
    model = DQN("MlpPolicy", Showing(own), buffer_size=1)
    for source in (model, saved(model, tmp_path)):
        make_policy(source, Showing(own))
        with pytest.raises(PlygroundError, match="made for observations of"):
            make_policy(source, Showing(other))
        with pytest.raises(PlygroundError, match="made for actions of"):
            make_policy(source, Showing(own, 5))


def test_a_model_for_another_2048_is_refused_until_its_user_vouches_for_it(tmp_path):
    model = DQN("MlpPolicy", Showing(spaces.Box(0, 65536, (2, 3), np.int64)), buffer_size=1)
    env, path = gym.make(ENV, **TINY), saved(model, tmp_path)
    for foreign in (model, path):
        with pytest.raises(PlygroundError, match=r"65536.*custom_objects"):
            make_policy(foreign, env)
    make_policy(DQN.load(path, custom_objects={"observation_space": env.observation_space}), env)


def test_a_2048_model_is_shown_its_own_kind_of_board():
    model = PPO("MlpPolicy", VecNormalize(make_vec_env(ENV, 1, **TINY)), **SHORT).learn(32)
    boards = np.random.default_rng(0).integers(1, 5, (30, 2, 3))
    boards[:, 0, 0], onehot = 0, gym.make(ENV, size=(2, 3))
    right = model.predict(model.env.normalize_obs(boards), deterministic=True)[0]
    assert len(set(right)) > 1
    planes = np.eye(8, dtype=np.int8)[boards].transpose(0, 3, 1, 2)
    for env in (onehot, onehot.unwrapped.game):
        assert np.array_equal(make_policy(model, env).predict(planes)[0], right)


def test_a_zip_of_sb3_1_loads_with_its_shared_layers(tmp_path):
    model = PPO("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [8, 6]}, seed=0)
    towers = model.policy.mlp_extractor
    towers.value_net[0].load_state_dict(towers.policy_net[0].state_dict())
    weights = {}
    for name, tensor in model.policy.state_dict().items():
        for tower in ("policy_net", "value_net"):
            name = name.replace(f"{tower}.0", "shared_net.0").replace(f"{tower}.2", f"{tower}.0")
        weights[name] = tensor
    with zipfile.ZipFile(saved(model, tmp_path)) as new:
        data = json.loads(new.read("data"))
    data["action_space"] = {":type:": "<class 'gym.spaces.discrete.Discrete'>", "n": 2, "shape": []}
    data["observation_space"] = {
        ":type:": "<class 'gym.spaces.box.Box'>",
        "dtype": "float32",
        "shape": [4],
        "low": "[-4.8000002e+00 -3.4028235e+38 -4.1887903e-01 -3.4028235e+38]",
        "high": "[4.8000002e+00 3.4028235e+38 4.1887903e-01 3.4028235e+38]",
    }
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as old:
        old.writestr("data", json.dumps(data))
        with old.open("policy.pth", "w") as file:
            torch.save(weights, file)
    loaded, own = plyground.load_model(tmp_path / "old.zip"), SB3Model(model)
    shown = np.random.default_rng(0).normal(size=(9, 4))
    np.testing.assert_allclose(loaded.action_scores(shown), own.action_scores(shown), atol=1e-6)
    np.testing.assert_allclose(loaded.values(shown), own.values(shown), atol=1e-6)
    make_policy(loaded, "CartPole-v1")


def test_a_model_travels_as_its_network_wherever_it_sits(tmp_path):
    envs = VecNormalize(
        VecMonitor(DummyVecEnv([lambda: gym.make(ENV, **TINY)]), str(tmp_path / "log"))
    )
    model, env = DQN("MlpPolicy", envs, learning_starts=8, seed=0).learn(40), gym.make(ENV, **TINY)
    model.set_logger(configure(str(tmp_path), ["tensorboard"]))
    board, weights = env.reset(seed=0)[0], sum(one.nbytes for one in model.policy.parameters())

    def function(observation):
        shown = model.get_vec_normalize_env().normalize_obs(observation)
        return model.q_net(torch.as_tensor(shown[None])).tolist()

    held = {"value": model}, plyground.Greedy(env, value=model), make_policy(model, env), function
    assert len(pickling.dumps(model)) < weights + 30_000
    assert len(pickling.dumps(held)) < model.replay_buffer.observations.nbytes / 4
    spec, greedy, alone, copied = pickle.loads(pickling.dumps(pickle.loads(pickling.dumps(held))))
    assert copied(board) == function(board)
    assert alone.predict(board)[0] == held[2].predict(board)[0]
    for planner in (copy.deepcopy(greedy), plyground.Greedy(env, **spec)):
        assert planner.analyze(board).values == held[1].analyze(board).values
    assert model.replay_buffer.size() == 40
    assert model.policy.optimizer.state


def test_maskable_dqn_learns_from_normalized_steps():
    envs = VecNormalize(make_vec_env(ENV, 1, seed=0, **TINY), clip_obs=1e3)
    model = MaskableDQN("MlpPolicy", envs, **BRIEF).learn(120)
    buffer, game = model.replay_buffer, envs.unwrapped.game
    last_boards = buffer.next_observations[buffer.dones == 1]
    assert len(last_boards) > 1
    assert all(game.to_move(game.from_observation(b)) == plyground.TERMINAL for b in last_boards)
    shown = []
    model.q_net.register_forward_pre_hook(lambda module, inputs: shown.extend(inputs[0].numpy()))
    model.train(1, 16)
    stored = np.concatenate([buffer.observations[:120, 0], buffer.next_observations[:120, 0]])
    assert {one.tobytes() for one in shown} <= {b.tobytes() for b in envs.normalize_obs(stored)}
    rewards = buffer.draw(200, envs)[2].tolist()
    assert {0} < set(rewards) <= set(envs.normalize_reward(buffer.rewards).ravel().tolist())


def test_maskable_dqn_clips_its_gradients():
    model = MaskableDQN("MlpPolicy", make_vec_env(ENV, 1, **TINY), max_grad_norm=1e-3, **BRIEF)
    gradients = [one.grad.flatten() for one in model.learn(16).q_net.parameters()]
    assert torch.cat(gradients).norm().item() == pytest.approx(1e-3, rel=0.01)
