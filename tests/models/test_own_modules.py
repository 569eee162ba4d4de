"""Users' torch modules as they really write them: their heads, dtypes, wrappers and buffers."""

import copy
import io
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn
from torch.nn.utils import prune

import plyground
from plyground import PlygroundError, PolicyValue, TorchModel, load_model, make_policy, train_model
from plyground.jit import is_compiled
from plyground.models.model import ModelInfo
from plyground.models.torch.architectures import NetworkDesign
from plyground.models.torch.modules import deep_copy, to_device
from plyground.models.torch.trained import TrainedModel
from plyground.models.torch.value_range import ValueRange, find_bounds
from plyground.policies import pickling
from plyground.policies.positions import Positions
from plyground.train.alphazero.self_play import ParallelSelfPlay

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*:DeprecationWarning")
QUICK = {"workers": 1, "evaluations": 0, "tensorboard": False, "device": "cpu", "eval_games": 2}
PPO = QUICK | {"algorithm": "ppo", "env": "Prizes-v0", "steps": 32, "envs": 2, "window": 8}
PPO |= {"batch_size": 16}
SHOWN = np.eye(4, dtype=np.float32)


class Prizes(plyground.Game):
    """Pick one of three doors, and then take what is behind it."""

    num_actions = 3
    observation_space = spaces.MultiBinary(4)

    def initial_state(self):
        return 3

    def to_move(self, state):
        return plyground.TERMINAL if state < 0 else 0

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (action, 0.0) if state == 3 else (-1, (-3.0, 2.0, 4.0)[state])

    def observe(self, state, out):
        out[state] = state >= 0


plyground.register_game("Prizes-v0", Prizes)


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    monkeypatch.setattr("plyground.train.training.write_report", lambda folder: None)
    torch.manual_seed(0)


class Then(nn.Module):
    def __init__(self, function, outputs=3):
        super().__init__()
        self.linear, self.function = nn.Linear(4, outputs), function

    def forward(self, observations):
        return self.function(self.linear(observations))


def weights_at_the_start(source):
    policy = make_policy(source, "Prizes-v0")
    return policy.search_many(Positions.of(policy.game, [3])).weights[0]


@pytest.mark.parametrize(
    "end",
    [
        lambda x: x,
        nn.Softmax(1),
        nn.LogSoftmax(1),
        lambda x: x.exp() / x.exp().sum(1, keepdim=True),
        lambda x: (x.softmax(1), x[:, 0]),
        lambda x: torch.cat([x.softmax(1), x[:, :1]], 1),
        lambda x: x.bfloat16().softmax(1),
    ],
)
def test_logits_and_probabilities_give_the_same_weights(end):
    module = Then(end)
    module.linear.weight.data[:, 3] = torch.tensor([0.9, 0.07, 0.03]).log()
    module.linear.bias.data.zero_()
    assert weights_at_the_start(module) == pytest.approx([0.9, 0.07, 0.03], abs=3e-3)


def test_scores_that_only_sometimes_sum_to_1_need_a_declaration():
    masked = Then(lambda x: x.softmax(1))
    model = TorchModel(masked, outputs="policy")
    model.action_scores(SHOWN)
    masked.function = lambda x: x.softmax(1) * torch.tensor([1, 1, 0])
    with pytest.raises(PlygroundError, match="probabilities=True or False"):
        model.action_scores(SHOWN)
    given = masked(torch.tensor(SHOWN[3:])).detach().numpy()[0]
    declared = TorchModel(masked, outputs="policy", probabilities=True)
    assert weights_at_the_start(declared) == pytest.approx(given / given.sum(), abs=1e-6)


def test_plain_layers_give_logits_even_if_they_sum_to_1():
    module = nn.Linear(4, 3, bias=False)
    module.weight.data[:] = torch.tensor([[1.0], [0], [0]])
    assert weights_at_the_start(module)[0] == pytest.approx(math.e / (math.e + 2))


def test_a_learner_trains_a_softmax_head_as_it_does_logits(tmp_path):
    def trained(end):
        torch.manual_seed(0)
        head = nn.Sequential(nn.Linear(4, 3), end)
        module, out = PolicyValue(nn.Identity(), head, nn.Linear(4, 1)), tmp_path / str(end)[:4]
        train_model(PPO | {"learning_rate": 0.05, "network": module}, out)
        return weights_at_the_start(load_model(out, network=module))

    assert trained(nn.Softmax(1)) == pytest.approx(trained(nn.Identity()), abs=1e-3)


@pytest.mark.parametrize(
    ("end", "bounds"),
    [
        (lambda x: x, (-math.inf, math.inf)),
        (lambda x: 2 * x.tanh(), (-2, 2)),
        (nn.Sigmoid(), (0, 1)),
        (nn.Softplus(), (0, math.inf)),
        (lambda x: x.clamp(max=5), (-math.inf, 5)),
        (lambda x: x.softmax(1) @ torch.tensor([-1.0, 0, 1]), (-1, 1)),
    ],
)
def test_a_heads_bounds_are_found_and_then_widened(end, bounds):
    module = Then(end)
    before = copy.deepcopy(module.state_dict())
    assert find_bounds(module, lambda: module(torch.tensor(SHOWN))) == bounds
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    value_range = ValueRange(*bounds)
    value_range.cover(0.25, 0.75)
    assert value_range.running_map.tolist() == [1, 0]
    value_range.cover(-7, 9)
    low, high = value_range(torch.tensor(bounds).float()).tolist()
    assert (low, high) == pytest.approx(
        [e if math.isinf(e) else t for e, t in zip(bounds, (-7, 9), strict=True)]
    )


LEARNERS = {
    "alphazero": {
        "steps": 512,
        "exploration": 1,
        "envs": 8,
        "window": 4,
        "simulations": 3,
        "batch_size": 32,
    },
    "value-net": {"steps": 2048, "envs": 8, "window": 2, "exploration": 1},
    "ppo": {"steps": 512, "envs": 8, "window": 4, "batch_size": 16, "entropy_weight": 1},
    "dqn": {"steps": 768, "envs": 4, "warm_up_steps": 16, "target_interval": 16, "batch_size": 32},
}


@pytest.mark.parametrize("name", LEARNERS)
def test_a_bounded_head_learns_values_beyond_its_bounds(name, tmp_path):
    module = nn.Sequential(nn.Linear(4, 3 if name == "dqn" else 1), nn.Sigmoid())
    if name in ("alphazero", "ppo"):
        module = PolicyValue(nn.Identity(), nn.Linear(4, 3), Then(torch.tanh, 1))
    keys = QUICK | LEARNERS[name] | {"algorithm": name, "env": "Prizes-v0", "network": module}
    keys |= {"learning_rate": 0.1, "reward_scale": 1, "discount": 1}

    def stop(row):
        if row["steps"] >= keys["steps"] * 0.8:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train_model(keys, tmp_path, callback=stop)
    train_model(keys, tmp_path, resume=True)
    values = load_model(tmp_path, network=module).values(SHOWN[:3]).reshape(3, -1).mean(1)
    assert values == pytest.approx([-3, 2, 4], abs=0.7)


def test_a_widened_head_compiles_and_travels(tmp_path):
    value = nn.Sequential(nn.Linear(126, 1), nn.Sigmoid())
    module = PolicyValue(nn.Flatten(), nn.Linear(126, 7), value)
    model = train_model(PPO | {"env": "ConnectFour-v0", "network": module}, tmp_path)
    model.value_range.cover(-3, 2)
    game = plyground.make_game("ConnectFour-v0")
    states = [game.apply(game.initial_state(), action)[0] for action in range(7)]
    raw = model.module(torch.tensor(np.array([*map(game.observation, states)])).float())[1]
    for one in (model, pickle.loads(pickle.dumps(model))):
        evaluator = one.evaluator(game)
        assert is_compiled(evaluator)
        values = evaluator.evaluate(states, 1)[0]
        assert values == pytest.approx(5 * raw.detach().numpy().ravel() - 3, abs=1e-5)


def mlp(activation=nn.ReLU):
    return nn.Sequential(nn.Linear(4, 8), activation(), nn.Linear(8, 4))


class Masked(nn.Linear):
    def __init__(self):
        super().__init__(4, 4)
        self.register_buffer("floor", torch.full((4,), -math.inf))
        self.ceiling = nn.Parameter(torch.full((4,), math.inf), requires_grad=False)

    def forward(self, observations):
        return super().forward(observations).clamp(self.floor, self.ceiling)


def pruned():
    return prune.l1_unstructured(nn.Linear(4, 4), "weight", 0.3)


def partly_compiled():
    return nn.Sequential(torch.compile(nn.Linear(4, 4), backend="eager"))


@pytest.mark.parametrize(
    ("make", "make_again"),
    [
        (Masked, Masked),
        (pruned, pruned),
        (lambda: nn.LazyLinear(4), lambda: nn.LazyLinear(4)),
        (lambda: torch.jit.script(mlp()), mlp),
        (lambda: mlp().half(), lambda: torch.jit.script(mlp())),
        (partly_compiled, lambda: nn.Sequential(nn.Linear(4, 4))),
    ],
)
def test_a_module_trains_travels_and_opens_again(make, make_again, tmp_path):
    module = make()
    model = train_model(PPO | {"network": module}, tmp_path)
    assert all(one.grad is None for one in module.parameters())
    loaded = load_model(tmp_path, network=make_again())
    sent = pickle.loads(pickling.dumps(deep_copy(model, model.module)))
    for one in (loaded, sent):
        np.testing.assert_allclose(one.action_scores(SHOWN), model.action_scores(SHOWN), atol=1e-6)


@pytest.mark.parametrize("other", [nn.LeakyReLU, nn.SiLU, nn.Identity])
def test_weights_do_not_open_in_a_module_that_answers_otherwise(other, tmp_path):
    train_model(PPO | {"network": mlp()}, tmp_path)
    with pytest.raises(PlygroundError, match="does not compute what the trained one did"):
        load_model(tmp_path, network=mlp(other))


class Returning:
    def __init__(self, config, *, dtype="float32", noise=0.0):
        self.module = Then(lambda x: x + noise * torch.randn_like(x)).to(getattr(torch, dtype))

    def train(self, run):
        for _ in run.slices(lambda: (self.module.state_dict(), {})):
            run.steps += 1
        return self.module


plyground.register_learner("returning", Returning)
RETURNING = {"algorithm": "returning", "env": "Prizes-v0", "steps": 1}


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
def test_a_module_opens_in_the_dtype_that_it_had(dtype, tmp_path):
    model = train_model(RETURNING | {"dtype": dtype}, tmp_path)
    loaded = load_model(tmp_path, network=Then(nn.Identity()))
    assert np.array_equal(loaded.action_scores(SHOWN), model.action_scores(SHOWN))


def test_a_random_module_opens(tmp_path):
    model = train_model(RETURNING | {"noise": 1}, tmp_path)
    loaded = load_model(tmp_path, network=Then(lambda x: x + torch.randn_like(x)))
    assert torch.equal(loaded.module.linear.weight, model.module.linear.weight)


def test_a_modules_file_of_format_2_opens_for_ever(data):
    module = nn.Sequential(nn.Linear(4, 1), nn.Sigmoid())
    model = load_model(data / "formats" / "module-2.safetensors", network=module)
    assert model.values(SHOWN[:3]).ravel() == pytest.approx([-3, 2, 4], abs=0.7)


def test_channels_last_resumes_as_any_layout_does(tmp_path):
    def stop(row):
        raise InterruptedError

    def resumed(layout):
        torch.manual_seed(0)
        layers = nn.Unflatten(1, (2, 2, 1)), nn.Conv2d(2, 4, (2, 1)), nn.Flatten()
        keys = PPO | {"network": nn.Sequential(*layers).to(memory_format=layout)}
        with pytest.raises(InterruptedError):
            train_model(keys, out := tmp_path / str(layout), callback=stop)
        return train_model(keys, out, resume=True).module[1].weight

    plain, last = resumed(torch.contiguous_format), resumed(torch.channels_last)
    assert (plain - last).abs().max() < 1e-6


@pytest.mark.parametrize("keys", [PPO, QUICK | LEARNERS["dqn"] | {"algorithm": "dqn", "steps": 32}])
def test_float64_observations_never_reach_the_device(keys, tmp_path, monkeypatch):
    def wide():
        short = gym.make("CartPole-v1", max_episode_steps=5)
        return gym.wrappers.DtypeObservation(short, np.float64)

    spec, seen = gym.envs.registration.EnvSpec("Wide-v0", wide), set()
    monkeypatch.setitem(gym.registry, spec.id, spec)
    module = nn.Linear(4, 3 if keys is PPO else 2)
    monkeypatch.setattr(
        "plyground.models.torch.architectures.OwnNetwork._rows",
        lambda self, shown: seen.add(shown.dtype) or self.module(shown.float()),
    )
    train_model(keys | {"env": spec.id, "network": module}, tmp_path)
    assert seen == {torch.float32} == {to_device(np.zeros(1), "cpu").dtype}


def test_the_games_of_a_lost_worker_go_on():
    class Shrinking:
        runs_here, widths = True, iter([3, 1, 4])

        def width(self, **options):
            return next(self.widths)

        def map(self, tasks):
            return (((name, 0), (round.games, (round.games or 0) + 1)) for name, round in tasks)

    self_play = ParallelSelfPlay(None, Shrinking())
    assert [self_play.play(0) for _ in range(3)] == [[None] * 3, [1] * 3, [2, 2, 2, None]]


def network_of(body, head="value", shape=(3, 3)):
    keys = {"head": head, "body": body, "shape": shape, "actions": 4 * (head != "value")}
    keys |= {"layers": [8], "embedding": 4, "channels": 2, "blocks": 1}
    network = NetworkDesign(**keys, classes=[11] * 9 * (body != "patterns")).build()
    for weights in network.parameters():
        nn.init.normal_(weights, std=0.3)
    return network.eval()


def as_vector(network):
    vector = nn.utils.parameters_to_vector(network.parameters()).detach()
    nn.utils.vector_to_parameters(vector + 0.05, network.parameters())


def assigned(network):
    network.load_state_dict(network_of("patterns").state_dict(), assign=True)


def shared(network):
    network.share_memory().embedding.table.data += 0.05


def hooked(network):
    network.embedding.register_forward_hook(lambda _, inputs, outputs: outputs + 1)


@pytest.mark.filterwarnings("ignore:A network's layers")
@pytest.mark.parametrize("change", [as_vector, assigned, shared, hooked, nn.Module.double])
def test_a_pattern_policy_follows_its_network(change):
    game = plyground.make_game("Game2048-v0", size=3, observation="exponents")
    network = network_of("patterns")
    keys = {"env_kwargs": dict(game.arguments), "architecture": network.architecture.to_json()}
    model = TrainedModel(network, ModelInfo(kind="torch", env=game.env_id, **keys))
    board = np.array([[1, 2, 0], [0, 3, 0], [0, 0, 5]], np.uint8)
    state, policy = game.from_observation(board), plyground.Greedy(game, value=model)
    assert policy.compiled
    before = policy.own_evaluator().value(state, 0)
    change(network)
    right = network(torch.tensor(board[None])).item()
    assert (right != pytest.approx(before, abs=1e-4)) == (change is not nn.Module.double)
    for one in (policy, copy.deepcopy(policy)):
        assert one.own_evaluator().value(state, 0) == pytest.approx(right, abs=1e-4)
        assert one.compiled == (change not in (hooked, nn.Module.double))


def test_a_search_says_when_its_network_has_fallen_back():
    module = nn.Sequential(nn.Flatten(), nn.Linear(126, 8))
    search = plyground.MCTS("ConnectFour-v0", value=module)
    holder = plyground.Book("ConnectFour-v0", plies=1, search="random", then=search)
    assert (search.compiled, holder.compiled) == (True, True)
    hook = module.register_forward_hook(lambda *_: None)
    with pytest.warns(UserWarning, match="calls torch"):
        assert (search.compiled, holder.compiled) == (False, False)
    hook.remove()
    assert search.compiled


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("body", ["patterns", "mlp", "resnet"])
def test_a_network_exports(body):
    network = network_of(body, "policy")
    few, others = torch.randint(9, (2, 3, 3)), torch.randint(9, (5, 3, 3))
    exported = [torch.jit.trace(network, few), torch.jit.script(network)]
    for scripted in exported[:]:
        torch.jit.save(scripted, file := io.BytesIO())
        exported.append(torch.jit.load(io.BytesIO(file.getvalue())))
    if body == "patterns":
        shapes = ({0: torch.export.Dim("boards")},)
        exported.append(torch.export.export(network, (few,), dynamic_shapes=shapes).module())
    for one in exported:
        torch.testing.assert_close(one(others), network(others), rtol=1e-4, atol=1e-4)
