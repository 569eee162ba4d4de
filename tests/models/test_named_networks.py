"""Networks that are registered by name, and TorchModels that are saved."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import plyground
from plyground import PlygroundError, register_network
from plyground.models.named_networks import NETWORKS
from plyground.models.stored_space import describe_space, rebuild_space

torch = pytest.importorskip("torch")
pytest.importorskip("sb3_contrib")
nn = torch.nn

TINY = {"workers": 1, "evaluations": 0, "eval_games": 2, "tensorboard": False, "envs": 2}
SMALL = {"env": "Game2048-v0", "env_kwargs": {"size": 2}}
LEARNERS = {
    "value-net": ({"steps": 32}, lambda actions: 1),
    "ppo": ({"steps": 16, "window": 8, "batch_size": 16}, lambda actions: actions + 1),
    "dqn": ({"steps": 16, "warm_up_steps": 4, "batch_size": 4}, lambda actions: actions),
    "alphazero": ({"steps": 16, "simulations": 2, "window": 4}, lambda actions: actions + 1),
}


@pytest.fixture(autouse=True)
def no_networks():
    yield
    NETWORKS.clear()


def factory(outputs=lambda actions: 1, activation=nn.Tanh):
    def make(space, actions):
        inputs = int(np.prod(space.shape))
        return nn.Sequential(
            nn.Flatten(), nn.Linear(inputs, 4), activation(), nn.Linear(4, outputs(actions))
        )

    return make


def train(out, algorithm="value-net", **keys):
    config = {"algorithm": algorithm, "network": "Mine", **TINY, **SMALL, **LEARNERS[algorithm][0]}
    return plyground.train_model(config | keys, out)


def boards():
    return gym.make_vec("Game2048-v0", 5, size=2).reset(seed=0)[0]


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_a_named_network_trains_and_its_folder_is_a_spec(algorithm, tmp_path):
    register_network("mine", factory(LEARNERS[algorithm][1]))
    trained = train(tmp_path, algorithm)
    assert 'network = "mine"' in (tmp_path / "config.toml").read_text()
    env = gym.make("Game2048-v0", size=2)
    by_path, by_object = (plyground.make_policy(one, env) for one in (str(tmp_path), trained))
    assert by_path.model.module is not trained.module
    np.testing.assert_array_equal(by_path.model.values(boards()), trained.values(boards()))
    assert by_path.predict(boards())[0].tolist() == by_object.predict(boards())[0].tolist()


def test_the_first_weights_follow_the_seed(tmp_path):
    register_network("mine", factory())
    first, again, other = (
        train(tmp_path / str(index), seed=seed, learning_rate=1e-9).values(boards())
        for index, seed in enumerate((0, 0, 1))
    )
    assert first.tolist() == again.tolist()
    assert np.abs(first - other).max() > 1e-3


def test_workers_get_the_registration(tmp_path):
    register_network("mine", factory())
    train(tmp_path)
    options = {"env_kwargs": {"size": 2}, "games": 4}
    here, there = (
        plyground.compare("Game2048-v0", [str(tmp_path)], workers=workers, **options)[0]
        for workers in (1, 2)
    )
    assert there.mean == here.mean > 0


def test_a_run_is_refused_without_its_registration_or_with_another(tmp_path):
    register_network("mine", factory())
    values = train(tmp_path).values(boards())
    NETWORKS.clear()
    with pytest.raises(PlygroundError, match=r"'mine' is not registered.*--import"):
        plyground.load_model(tmp_path)
    with pytest.raises(PlygroundError, match=r"Unknown network.*--import"):
        train(tmp_path / "other")
    register_network("mine", factory(activation=nn.ReLU))
    with pytest.raises(PlygroundError, match="does not compute what the trained one did"):
        plyground.load_model(tmp_path)
    register_network("renamed", factory())
    assert (plyground.load_model(tmp_path, network="renamed").values(boards()) == values).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda space: None, "factory of the network 'mine' failed"),
        (lambda space, actions: "a network", "must return a torch.nn.Module"),
        (factory(lambda actions: 3), "must give 1 value"),
    ],
)
def test_a_bad_factory_is_refused_before_the_folder_is_made(make, message, tmp_path):
    register_network("mine", make)
    with pytest.raises(PlygroundError, match=message):
        train(tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_bad_registrations():
    for name, make in (("MLP", factory()), ("a.b", factory()), ("x", nn.Linear(1, 1)), ("x", 1)):
        with pytest.raises(PlygroundError):
            register_network(name, make)
    assert not NETWORKS


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(np.float32([-np.inf, 0]), np.float32([1, 7])),
        spaces.Box(0, 17, (2, 3), np.uint8),
        spaces.Box(0, 1, ()),
        spaces.Discrete(5, start=-1),
        spaces.MultiDiscrete([[2, 3]], start=[[1, 0]]),
        spaces.MultiBinary(3),
        spaces.MultiBinary((2, 3)),
    ],
)
def test_a_factory_gets_the_space_back(space):
    assert rebuild_space(*describe_space(space)) == space


@pytest.mark.parametrize("with_env", [False, True])
def test_a_torch_model_saves_with_its_units(with_env, tmp_path):
    env, path = gym.make("Game2048-v0", size=2), tmp_path / "own.safetensors"
    make = factory(lambda actions: actions + 1)
    module = make(env.observation_space, 4)
    units = {"reward": "log_score", "reward_scale": 0.5, "discount": 0.9, "compiled": False}
    model = plyground.TorchModel(module, outputs="policy_value", **units)
    model.save(path, env=env if with_env else None)
    loaded = plyground.load_model(path, network=make(env.observation_space, 4))
    before, after = (plyground.Greedy(env, value=one) for one in (model, loaded))
    assert after.analyze(boards()[0]).values == before.analyze(boards()[0]).values
    assert not loaded.compiled
    other = factory(lambda actions: actions + 1, nn.ReLU)(env.observation_space, 4)
    with pytest.raises(PlygroundError, match="does not compute"):
        plyground.load_model(path, network=other)
    with pytest.raises(PlygroundError, match="register_network"):
        plyground.make_policy(str(path), env)


def test_a_saved_torch_model_is_a_spec_and_still_sees_through_wrappers(tmp_path):
    plain = gym.make("Game2048-v0", size=2, observation="exponents")
    env = gym.wrappers.TransformObservation(plain, lambda o: o / -3, spaces.Box(-9, 0, (2, 2)))
    register_network("mine", make := factory(lambda actions: actions))
    model = plyground.TorchModel(make(env.observation_space, 4), outputs="policy")
    model.save(path := tmp_path / "own.safetensors", env=env, network="mine")
    board, info = env.reset(seed=0)
    logits = model.module(torch.tensor(board[None]).float())[0].detach().numpy()
    expected = np.exp(logits) * info["action_mask"]
    weights = plyground.make_policy(str(path), env).analyze_batch(board[None]).weights
    assert weights[0] == pytest.approx(expected / expected.sum())

    misfit = plyground.TorchModel(factory()(env.observation_space, 4))
    with pytest.raises(PlygroundError, match="do not fit"):
        misfit.save(tmp_path / "misfit", env=env, network="mine")
    assert not (tmp_path / "misfit").exists()


class MaskedSoftmax(nn.Module):
    def __init__(self):
        super().__init__()
        self.logits = nn.Parameter(torch.arange(7.0) / 3)

    def forward(self, boards):
        return self.logits.softmax(0).expand(len(boards), 7) * (torch.arange(7) < 6)


def test_a_softmax_times_a_mask_is_never_read_as_logits():
    env = gym.make("ConnectFour-v0")
    board = env.reset(seed=0)[0][None]
    with pytest.raises(PlygroundError, match="probabilities times a mask"):
        plyground.make_policy(MaskedSoftmax(), env).analyze_batch(board)
    model = plyground.TorchModel(MaskedSoftmax(), outputs="policy", probabilities=True)
    weights, expected = (
        plyground.make_policy(model, env).analyze_batch(board).weights,
        np.arange(6) / 3,
    )
    assert weights[0, :6] == pytest.approx(np.exp(expected) / np.exp(expected).sum(), rel=1e-5)
