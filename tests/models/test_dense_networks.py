"""Small networks compiled into the search, against torch itself."""

import copy
import pickle

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn

import plyground
from plyground import MCTS, PlygroundError, PolicyValue, TorchModel
from plyground.core.planes import random_states
from plyground.jit import is_compiled
from plyground.models.dense.layers import NO_BRANCH, lay_out
from plyground.models.dense.passes import DensePass
from plyground.models.dense.products import ROWS
from plyground.models.model import ModelInfo
from plyground.models.torch.architectures import NetworkDesign
from plyground.models.torch.dense_layers import read_branches
from plyground.models.torch.trained import TrainedModel
from plyground.sb3 import SB3Model, make_vec_env

GAME = plyground.make_game("Game2048-v0")
STATES = [state for state in random_states(GAME) if GAME.to_move(state) >= 0][:39]
BOARDS = np.array([GAME.observation(state) for state in STATES])
LAYERS = [
    lambda _: nn.ReLU(inplace=True),
    lambda _: nn.LeakyReLU(0.2),
    lambda _: nn.Tanh(),
    lambda _: nn.Sigmoid(),
    lambda _: nn.GELU(),
    lambda _: nn.GELU("tanh"),
    lambda _: nn.SiLU(),
    lambda _: nn.ELU(0.7),
    lambda _: nn.Sequential(nn.Dropout(), nn.Identity()),
    lambda width: nn.LayerNorm(width, eps=0.01),
    lambda width: nn.LayerNorm(width, eps=0.1, elementwise_affine=False),
    nn.BatchNorm1d,
    lambda width: nn.BatchNorm1d(width, affine=False),
]


def mlp(outputs=5, kind=nn.Sequential):
    torch.manual_seed(0)
    return kind(nn.Flatten(), nn.Linear(288, 24), nn.ReLU(), nn.Linear(24, outputs))


def scramble(module):
    with torch.no_grad():
        for name, tensor in module.state_dict().items():
            if tensor.is_floating_point() and tensor.ndim == 1:
                tensor.uniform_(0.5 if name.endswith(("var", "scale")) else -1, 1.5)
    return module.eval()


def compiled_outputs(module, inputs, int16=False):
    program = lay_out(read_branches(module), inputs.shape[1:], int16)
    dense = DensePass(*program[:4])
    rows = dense.rows.reshape(ROWS, -1)[: len(inputs)]
    rows[:, : inputs[0].size] = inputs.reshape(len(inputs), -1)
    dense.run(len(inputs), NO_BRANCH)
    return np.hstack([rows[:, place : place + size] for place, size in program.outputs])


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([1, 5, 13, 17, 64, 65, 130, 512]), min_size=2, max_size=4),
    st.lists(st.sampled_from(LAYERS), min_size=3, max_size=3),
    st.integers(1, ROWS),
    st.sampled_from([0.05, 1]),
)
def test_any_stack_of_layers_agrees_with_torch(widths, layers, count, density):
    torch.manual_seed(count)
    module = nn.Sequential()
    for inputs, width, layer in zip(widths, widths[1:], layers, strict=False):
        module.extend([nn.Linear(inputs, width, bias=width != 17), layer(width)])
    inputs = (torch.randn(count, widths[0]) * (torch.rand(count, widths[0]) < density)).numpy()
    ours = compiled_outputs(scramble(module), inputs)
    assert ours == pytest.approx(module(torch.tensor(inputs)).detach().numpy(), abs=3e-5)
    assert np.array_equal(ours[-1:], compiled_outputs(module, inputs[-1:]))
    rounded = compiled_outputs(module, inputs, int16=True)
    assert rounded == pytest.approx(ours, abs=5e-3)
    assert np.array_equal(rounded[-1:], compiled_outputs(module, inputs[-1:], int16=True))


@pytest.mark.parametrize("width", [13, 1_000])
@pytest.mark.parametrize("size", [0, 1e-20, -1, 1e20, np.inf, np.nan])
def test_int16_sums_do_not_overflow_at_any_scale(width, size):
    module = nn.Sequential(nn.Linear(1, width, bias=False), nn.Linear(width, 15, bias=False))
    for layer in module:
        nn.init.ones_(layer.weight)
    module[1].weight.data[0] = 0
    outputs = compiled_outputs(module, np.full((5, 1), size, np.float32), int16=True)
    if np.isfinite(size):
        expected = np.tile([0] + [width * size] * 14, (5, 1))
        np.testing.assert_allclose(outputs, expected, 1e-3)
    else:
        assert not np.isfinite(outputs).any()


def test_int16_is_close_follows_training_and_is_kept_in_a_copy_and_a_file(tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(*mlp(24), nn.ReLU(), nn.Linear(24, 1))
    exact, rounded = (TorchModel(network, compiled=way).evaluator(GAME) for way in (True, "int16"))
    for _ in range(2):
        expected = exact.evaluate(STATES)[0]
        for evaluator in (rounded, pickle.loads(pickle.dumps(rounded))):
            assert 0 < abs(evaluator.evaluate(STATES)[0] - expected).max() < 1e-4
        network[3].weight.data *= -2
    TorchModel(network, compiled="int16").save(path := tmp_path / "model.safetensors")
    assert plyground.load_model(path, network=network).compiled == "int16"
    with pytest.raises(PlygroundError, match="compiled must be true, false or 'int16'"):
        TorchModel(network, compiled="int8")


@pytest.mark.parametrize("layer", LAYERS[:8])
def test_activations_are_right_from_tiny_to_huge(layer):
    sizes = np.concatenate([np.geomspace(1e-12, 1e12, 500), np.linspace(0, 20, 500)])
    inputs = np.float32([[*sizes, *-sizes, np.nan]])
    expected = layer(0)(torch.tensor(inputs).double()).numpy()
    np.testing.assert_allclose(compiled_outputs(layer(0), inputs), expected, 1e-6, 1e-6)


def test_discrete_observations_are_spread_out_and_checked():
    space = spaces.MultiDiscrete([3, 7], start=[-1, 2], seed=0)
    design = NetworkDesign(head="q", body="mlp", shape=[2], actions=3, layers=[8], classes=[3, 7])
    (network := design.build()).fit_inputs(space)
    inputs = np.array([space.sample() for _ in range(9)])
    expected = network(torch.tensor(inputs)).detach().numpy()
    assert compiled_outputs(network, inputs) == pytest.approx(expected, abs=1e-6)
    with pytest.raises(PlygroundError, match="outside its space"):
        compiled_outputs(network, np.array([[2, 2]]))


def trained(head):
    actions, values = (0, "afterstates") if head == "value" else (4, "states")
    design = NetworkDesign(head=head, body="mlp", shape=[18, 4, 4], actions=actions, layers=[8])
    info = ModelInfo(kind="torch", env=GAME.env_id, values=values, architecture={})
    return TrainedModel(scramble(design.build()), info)


def two_heads():
    policy = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(9, 4))
    return PolicyValue(mlp(9), policy, nn.Sequential(nn.Linear(9, 1), nn.Tanh()))


MODELS = {
    "value": lambda: TorchModel(mlp(1)),
    "q": lambda: TorchModel(mlp(4), outputs="q"),
    "wide": lambda: TorchModel.guess(mlp(), GAME),
    "pair": lambda: TorchModel.guess(two_heads(), GAME),
    "our value": lambda: trained("value"),
    "our policy": lambda: trained("policy"),
    "our q": lambda: trained("q"),
    "ppo": lambda: SB3Model(PPO("MlpPolicy", make_vec_env(GAME.env_id, 1), n_steps=64, seed=0)),
    "dqn": lambda: SB3Model(DQN("MlpPolicy", make_vec_env(GAME.env_id, 1), buffer_size=1, seed=0)),
}


def assert_agrees(evaluator, model):
    on_torch = copy.copy(model)
    on_torch.compiled = False
    reference = on_torch.evaluator(GAME)
    assert not is_compiled(reference)
    for ours, theirs in zip(evaluator.evaluate(STATES), reference.evaluate(STATES), strict=True):
        assert ours == pytest.approx(theirs, abs=2e-5)
    assert evaluator.value(STATES[5], 0) == pytest.approx(reference.value(STATES[5], 0), abs=2e-5)


@pytest.mark.parametrize("name", MODELS)
def test_each_kind_of_model_gives_torchs_values_and_priors(name):
    model = MODELS[name]()
    evaluator = model.evaluator(GAME)
    assert is_compiled(evaluator)
    assert_agrees(evaluator, model)
    assert_agrees(pickle.loads(pickle.dumps(evaluator)), model)
    first = next(part for part in model.network.modules() if isinstance(part, nn.Linear))
    first.register_forward_hook(lambda _, inputs, outputs: outputs + 1)
    with pytest.warns(UserWarning, match="Make the policy again"):
        assert_agrees(evaluator, model)


def fused_step(module):
    module(torch.tensor(BOARDS).float()).sum().backward()
    torch.optim.Adam(module.parameters(), 0.1, fused=True).step()


def as_vector(module):
    vector = nn.utils.parameters_to_vector(module.parameters())
    nn.utils.vector_to_parameters(torch.randn_like(vector), module.parameters())


@pytest.mark.parametrize(
    "train",
    [
        fused_step,
        as_vector,
        lambda module: module[1].weight.data.mul_(-2),
        lambda module: module[3].bias.detach().numpy().fill(3),
        lambda module: module.load_state_dict(scramble(mlp()).state_dict(), assign=True),
        lambda module: module.__setitem__(3, nn.Linear(24, 5)),
        lambda module: scramble(module.double()),
    ],
)
def test_a_search_follows_further_training_and_agrees_with_torch(train):
    module, options = mlp(), {"selection": "gumbel", "simulations": 8, "seed": 0}
    on_torch = TorchModel(module, outputs="policy_value", compiled=False)
    ours, theirs = (MCTS(GAME, value=value, **options) for value in (module, on_torch))
    assert (ours.compiled, theirs.compiled) == (True, False)
    before, _ = (policy.analyze_batch(BOARDS).values for policy in (ours, theirs))
    train(module)
    ours.seed(0), theirs.seed(0)
    after, expected = (policy.analyze_batch(BOARDS).values for policy in (ours, theirs))
    np.testing.assert_allclose(after, expected, atol=1e-3)
    assert np.nanmax(abs(after - before)) > 0.1


def test_a_weight_that_diverges_is_noticed_even_if_its_input_is_zero():
    module = mlp(1)
    evaluator = TorchModel(module).evaluator(GAME)
    module[1].weight.data[0, -1] = np.nan
    with pytest.raises(PlygroundError, match="diverge"):
        evaluator.evaluate(STATES)


class Doubled(nn.Sequential):
    def forward(self, inputs):
        return 2 * super().forward(inputs)


def changed(change):
    change(module := mlp())
    return module


@pytest.mark.parametrize(
    "make",
    [
        lambda: mlp(kind=Doubled),
        lambda: mlp().double(),
        lambda: mlp().to("meta"),
        lambda: mlp().append(nn.Softplus()),
        lambda: mlp().append(nn.BatchNorm1d(5, track_running_stats=False)),
        lambda: nn.Sequential(nn.Linear(4, 4), mlp()),
        lambda: nn.Sequential(mlp(2_000), nn.Linear(2_000, 600), nn.Linear(600, 5)),
        lambda: changed(lambda module: module[2].register_forward_pre_hook(lambda *_: None)),
        lambda: changed(lambda module: setattr(module[2], "forward", torch.sin)),
        lambda: changed(lambda module: nn.utils.parametrizations.spectral_norm(module[1])),
    ],
)
def test_anything_else_stays_on_torch(make):
    assert not is_compiled(TorchModel(make(), outputs="policy_value").evaluator(GAME))


def test_a_module_is_given_observations_on_its_own_device():
    class Elsewhere(nn.Linear):
        def forward(self, observations):
            assert (observations.device.type, observations.dtype) == ("meta", torch.float16)
            return torch.ones(len(super().forward(observations.flatten(1))))

    module = Elsewhere(288, 1, device="meta", dtype=torch.float16)
    assert (TorchModel.guess(module, GAME).evaluator(GAME).evaluate(STATES)[0] == 1).all()


def test_an_actor_critic_runs_its_shared_extractor_once():
    class Counted(FlattenExtractor):
        def forward(self, observations):
            calls.append(len(observations))
            return super().forward(observations)

    calls, env = [], make_vec_env(GAME.env_id, 1)
    algorithm = PPO("MlpPolicy", env, policy_kwargs={"features_extractor_class": Counted}, seed=0)
    policy = MCTS(GAME, prior=algorithm, value=algorithm, selection="gumbel", simulations=3)
    calls.clear()
    policy.analyze_batch(BOARDS[:6])
    assert calls == [6] * 4
    model = SB3Model(algorithm)
    logits, values = model.run(BOARDS, True, True)
    assert np.array_equal(logits, model.action_scores(BOARDS))
    assert np.array_equal(values, model.values(BOARDS))
