"""Torch and SB3 models: their networks, their files, and their use inside search."""

import json
import pickle
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.torch_layers import FlattenExtractor

import plyground
from plyground import PlygroundError, make_policy
from plyground.core.symmetry import DIRECTIONS, symmetries, turned_actions
from plyground.jit import is_compiled
from plyground.models import averaged
from plyground.models.model import ModelInfo
from plyground.models.torch.architectures import NetworkDesign
from plyground.models.torch.own_module import TorchModel
from plyground.models.torch.patterns import PatternEmbedding
from plyground.models.torch.trained import TrainedModel
from plyground.sb3 import BoardExtractor, SB3Model, make_vec_env, to_sb3
from plyground.util.tensors import read_tensors, write_tensors

ENV = "Game2048-v0"
TINY = {"size": (2, 3)}


def random_model(head, shape=(2, 3), layers=(8, 8), **info):
    torch.manual_seed(0)
    actions = 0 if head == "value" else 4
    architecture = NetworkDesign(
        head=head, body="patterns", shape=shape, actions=actions, layers=layers, embedding=8
    )
    network = architecture.build()
    torch.nn.init.normal_(network.embedding.table)
    info = ModelInfo(
        kind="torch",
        env=ENV,
        env_kwargs={"size": shape, "observation": "exponents"},
        values="afterstates" if head == "value" else "states",
        architecture=architecture.model_dump(mode="json"),
        **info,
    )
    return TrainedModel(network, info)


@pytest.fixture
def env():
    return gym.make(ENV, **TINY)


def positions(env, count=30):
    """Observations, masks and states from random games."""
    rng, found = np.random.default_rng(0), []
    observation, info = env.reset(seed=0)
    while len(found) < count:
        found.append((observation, info["action_mask"] == 1, env.unwrapped.state))
        observation, _, over, _, info = env.step(rng.choice(np.flatnonzero(info["action_mask"])))
        if over:
            observation, info = env.reset()
    observations, masks, states = zip(*found, strict=True)
    return np.array(observations), np.array(masks), states


@pytest.mark.parametrize("shape", [(2, 3), (4, 4), (5, 3)])
def test_compiled_lookups_agree_with_torchs_own(shape):
    torch.manual_seed(0)
    layer = PatternEmbedding(*shape, 8)
    torch.nn.init.normal_(layer.table)
    boards = torch.randint(0, 19, (9, shape[0] * shape[1]), dtype=torch.uint8)
    sums = layer.compiled_sums(boards), layer.portable_sums(boards)
    weights = torch.randn(sums[0].shape)
    torch.testing.assert_close(*sums)
    torch.testing.assert_close(*(torch.autograd.grad(one, layer.table, weights) for one in sums))


@pytest.mark.parametrize("shape", [(2, 3), (4, 4), (5, 3)])
def test_a_small_value_network_compiles_to_the_same_function(shape):
    model, game = random_model("value", shape, [8]), plyground.make_game(ENV, size=shape)
    for weights in model.network.parameters():
        torch.nn.init.normal_(weights)
    boards = np.random.default_rng(0).integers(0, game.top_exponent + 1, (20, *shape), np.uint8)
    evaluator = model.evaluator(game)
    assert is_compiled(evaluator)
    values = [evaluator.value(game.from_exponents(board), 0) for board in boards]
    np.testing.assert_allclose(values, model.values(boards), atol=1e-3)
    with pytest.raises(PlygroundError, match="shape"):
        model.evaluator(plyground.make_game(ENV, size=6))


@pytest.mark.parametrize("shape", [(2, 3), (3, 3)])
def test_turning_the_board_turns_the_action_scores(shape):
    model, game = random_model("policy", shape), plyground.make_game(ENV, size=shape)
    board = np.random.default_rng(1).integers(0, 3, shape).astype(np.uint8)
    for index, view in enumerate(symmetries(*shape)):
        turned, actions = board.ravel()[view], turned_actions(DIRECTIONS, shape, index)
        for action in range(4):  # The rules agree that these are the same move.
            slid = (
                np.array(game.tiles(game.attempt(game.from_observation(b), a)[1]))
                for b, a in [(board, actions[action]), (turned, action)]
            )
            assert np.array_equal(next(slid).ravel()[view], next(slid))
        scores = model.action_scores(np.array([board, turned]))
        np.testing.assert_allclose(scores[1], scores[0, actions], atol=1e-5)


@pytest.mark.parametrize("head", ["value", "policy", "q"])
def test_a_saved_model_gives_the_same_actions_whatever_the_env_shows(head, env, tmp_path):
    model = random_model(head)
    model.save(tmp_path / "model.safetensors")
    observations, masks, _ = positions(env)
    actions = make_policy(model, env).predict(observations)[0]
    assert masks[np.arange(len(masks)), actions].all()
    assert len(set(actions)) > 2
    other = gym.make(ENV, observation="exponents", **TINY)
    loaded = pickle.loads(pickle.dumps(make_policy(str(tmp_path), other)))
    assert np.array_equal(loaded.predict(observations.argmax(1).astype(np.uint8))[0], actions)


def test_a_file_of_format_1_still_loads(data):
    model = plyground.load_model(data / "formats" / "torch-1.safetensors")
    expected = json.loads((data / "formats" / "torch-1.json").read_text())
    boards = np.array(expected["boards"], np.uint8)
    np.testing.assert_allclose(model.action_scores(boards), expected["scores"], atol=1e-4)
    np.testing.assert_allclose(model.values(boards), expected["values"], atol=1e-4)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda t, h: t.pop("direct.bias"), "direct.bias"),
        (lambda t, h: t.update({"direct.bias": np.array([np.nan], np.float32)}), "NaN"),
        (lambda t, h: h["architecture"].update(layers=[65_536] * 60), "fewer weights"),
        (lambda t, h: h["architecture"].update(shape=[99, 99]), "2048 board"),
        (lambda t, h: h.update(values="states"), "cannot value"),
    ],
)
def test_a_damaged_model_is_refused(damage, message, tmp_path):
    random_model("value").save(path := tmp_path / "model.safetensors")
    tensors, header = read_tensors(path)
    damage(tensors, header)
    write_tensors(path, tensors, header)
    with pytest.raises(PlygroundError, match=message):
        plyground.load_model(path)


def test_a_model_for_another_game_or_size_is_refused():
    with pytest.raises(PlygroundError, match=r"shape \(2, 3\).*size"):
        make_policy(random_model("policy"), ENV)
    with pytest.raises(PlygroundError, match="cannot play Tetris-v0"):
        make_policy(random_model("value"), "Tetris-v0")


@pytest.mark.parametrize("head", ["value", "policy", "q"])
def test_search_adds_rewards_and_values_in_the_models_units(head, env, monkeypatch):
    monkeypatch.setattr(averaged, "NETWORK_ROWS", 16)  # So that the outcomes come in several lots.
    model = random_model(head, reward="log_score", reward_scale=0.5, discount=0.9)
    game = plyground.make_game(ENV, observation="exponents", **TINY)

    def critic(state):
        if game.to_move(state) == plyground.TERMINAL:
            return 0.0
        board = game.observation(state)[None]
        if head == "q":
            return model.action_scores(board)[0, game.legal_actions(state)].max()
        return model.values(board)[0]

    greedy = plyground.Greedy(env, value=model)
    for state in positions(env)[2]:
        for action, value in greedy.analyze_state(state).values.items():
            after, points = game.apply(state, action)
            outcomes = [(after, 1)] if head == "value" else game.outcomes(after)
            future = sum(chance * critic(outcome) for outcome, chance in outcomes)
            assert value == pytest.approx(0.5 * np.log2(1 + points) + 0.9 * future, abs=1e-4)


@pytest.mark.parametrize("head", ["value", "policy", "q"])
@pytest.mark.parametrize(
    "spec",
    [
        "mcts:simulations=20,rollout={0}",
        "mcts:simulations=20,selection=puct,prior={0},value={0}",
        "montecarlo:rollouts=2,horizon=2,rollout={0}",
        "expectimax:depth=2,value={0}",
    ],
)
def test_every_model_fits_every_slot(head, spec, env, tmp_path):
    random_model(head).save(tmp_path / "model.safetensors")
    observations, masks, _ = positions(env, 6)
    actions = make_policy(spec.format(tmp_path), env, seed=0).predict(observations)[0]
    assert masks[np.arange(6), actions].all()


class Counting(torch.nn.Module):
    """Always prefers to move down, and values nothing."""

    def __init__(self):
        super().__init__()
        self.batches = []

    def forward(self, observations):
        assert not self.training
        self.batches.append(len(observations))
        logits = torch.tensor([0.0, 0.0, 9.0, 0.0]).expand(len(observations), 4)
        return logits, torch.zeros(len(observations))


def test_a_users_module_is_a_prior_and_a_value_and_sees_batches(env):
    module = Counting()
    board, _ = env.reset(options={"board": [[0, 2, 0], [0, 0, 0]]})
    assert make_policy(module, env).predict(board)[0] == 2
    blind = TorchModel(module, outputs="policy_value", reward_scale=1e-300)
    search = plyground.MCTS(env, simulations=320, prior=module, value=blind, seed=0)
    module.batches.clear()
    assert search.analyze(board).visits[2] > 300
    assert len(module.batches) < 30
    assert module.training


def test_a_module_that_does_not_fit_is_refused(env):
    board, _ = env.reset(seed=0)
    with pytest.raises(PlygroundError, match="cannot take a batch"):
        make_policy(torch.nn.Linear(7, 1), env)
    with pytest.raises(PlygroundError, match="returned shape"):
        make_policy(torch.nn.Flatten(), env).predict(board)
    broken = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(board.size, 1))
    torch.nn.init.constant_(broken[1].bias, np.nan)
    with pytest.raises(PlygroundError, match="NaN"):
        make_policy(broken, env).predict(board)
    with pytest.raises(PlygroundError, match="no value"):
        plyground.Greedy(env, value=TorchModel(broken, outputs="policy"))


def test_with_two_players_a_critic_speaks_for_the_player_to_move():
    game = plyground.make_game("Isolation-v0", width=3, height=3)
    size = np.prod(game.observation_space.shape)
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(size, 1))
    torch.nn.init.zeros_(module[1].weight)
    torch.nn.init.ones_(module[1].bias)
    states = [game.initial_state(), game.apply(game.initial_state(), 0)[0]]
    critic = TorchModel(module, values="states").evaluator(game)
    assert critic.evaluate(states, player=1)[0].tolist() == [-1, 1]
    assert TorchModel(module).evaluator(game).evaluate(states, player=1)[0].tolist() == [-1, -1]


def sb3_models():
    env = make_vec_env(ENV, 1, **TINY)
    exponents = make_vec_env(ENV, 1, observation="exponents", **TINY)
    towers = {"net_arch": {"pi": [8], "vf": [4, 4]}, "activation_fn": torch.nn.ReLU}
    board = {"features_extractor_class": BoardExtractor}
    board |= {"features_extractor_kwargs": {"embedding": 8}}
    yield PPO("MlpPolicy", exponents, seed=0, gamma=0.5)
    yield MaskablePPO("MlpPolicy", env, policy_kwargs=towers, seed=0)
    yield MaskablePPO("MlpPolicy", env, policy_kwargs=board, seed=0)
    yield DQN("MlpPolicy", env, buffer_size=10, seed=0)
    yield to_sb3(random_model("policy", reward_scale=0.25))
    yield to_sb3(random_model("q"))


def test_a_zip_loads_by_its_weights_and_never_unpickles(env, tmp_path, monkeypatch):
    observations = positions(env)[0]
    for index, algorithm in enumerate(sb3_models()):
        algorithm.save(path := tmp_path / f"{index}.zip")
        with monkeypatch.context() as patch:
            for name in ("pickle.loads", "pickle.load", "cloudpickle.loads"):
                patch.setattr(name, None)
            loaded = plyground.load_model(path)
        own = SB3Model(algorithm)
        assert loaded.info == own.info
        assert loaded.info.discount == algorithm.gamma
        shown = observations if len(own.shape) == 3 else observations.argmax(1).astype(np.uint8)
        np.testing.assert_allclose(loaded.action_scores(shown), own.action_scores(shown), atol=1e-6)
        assert np.array_equal(
            loaded.action_scores(shown).argmax(1), algorithm.predict(shown, deterministic=True)[0]
        )
        search = plyground.MCTS(env, simulations=10, prior=algorithm, value=str(path))
        assert sum(search.analyze(observations[0]).visits.values()) == 10


class OwnExtractor(FlattenExtractor):
    pass


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_zip_that_needs_its_pickles_says_to_pass_the_object(env, tmp_path):
    own = {"features_extractor_class": OwnExtractor}
    PPO("MlpPolicy", env, policy_kwargs=own).save(tmp_path / "own.zip")
    with pytest.raises(PlygroundError, match=r"OwnExtractor.*PPO\.load"):
        plyground.load_model(tmp_path / "own.zip")

    with zipfile.ZipFile(tmp_path / "own.zip") as source:
        data = source.read("data")
    torch.save({"weight": Trap(tmp_path / "ran")}, tmp_path / "policy.pth")
    with zipfile.ZipFile(tmp_path / "trap.zip", "w") as archive:
        archive.writestr("data", data)
        archive.write(tmp_path / "policy.pth", "policy.pth")
    with pytest.raises(PlygroundError, match="more than tensors"):
        plyground.load_model(tmp_path / "trap.zip")
    assert not (tmp_path / "ran").exists()

    (tmp_path / "cut.zip").write_bytes((tmp_path / "own.zip").read_bytes()[:999])
    with pytest.raises(PlygroundError, match="truncated"):
        plyground.load_model(tmp_path / "cut.zip")


def test_an_sb3_object_plays_by_its_own_predict(env):
    class AlwaysUp(PPO):
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return np.array(0), None

    observations, masks, _ = positions(env)
    assert not masks[:, 0].all()
    assert not make_policy(AlwaysUp("MlpPolicy", env), env).predict(observations)[0].any()


@pytest.mark.parametrize("head", ["policy", "q"])
def test_a_run_becomes_an_sb3_model_that_acts_alike_and_learns_on(head):
    model, env = random_model(head), gym.make(ENV, observation="exponents", **TINY)
    short = {"n_steps": 16, "batch_size": 16} if head == "policy" else {"learning_starts": 8}
    algorithm = to_sb3(model, **short)
    observations, masks, _ = positions(env)
    actions, _ = algorithm.predict(observations, action_masks=masks, deterministic=True)
    assert np.array_equal(actions, make_policy(model, env).predict(observations)[0])
    before = SB3Model(algorithm).action_scores(observations)
    assert not np.allclose(SB3Model(algorithm.learn(16)).action_scores(observations), before)
    with pytest.raises(PlygroundError, match="Only a ppo or dqn run"):
        to_sb3(random_model("value"))
