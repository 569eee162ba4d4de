"""A network is given batches only if it keeps their rows apart."""

import gymnasium as gym
import numpy as np
import pytest

import plyground

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

from plyground.models.torch.rows import keeps_rows_apart  # noqa: E402

F = nn.functional


def logs(x):
    x = x.clone()
    x[x > 0] = x[x > 0].log2()
    return x.flatten(1)


def filled(x, value):
    out = x.new_zeros(len(x), 2)
    out[:, 0] = value
    return out


def attention(batch_first):
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=batch_first)
    return nn.Sequential(layer, nn.Flatten()).eval()


APART = {
    "mlp": lambda: nn.Sequential(nn.Flatten(), nn.Linear(16, 8), nn.LayerNorm(8), nn.Softmax(1)),
    "conv": lambda: (
        nn.Sequential(
            nn.Unflatten(1, (1, 4)), nn.Conv2d(1, 3, 2), nn.BatchNorm2d(3), nn.MaxPool2d(2)
        )
    ).eval(),
    "own max": lambda: lambda x: x.view(-1, 16) / x.amax((1, 2))[:, None],
    "one hot": lambda: lambda x: F.one_hot(x.long(), 18).float().sum(1),
    "embedding": lambda: (lambda table: lambda x: table(x.long()).mean((1, 2)))(nn.Embedding(9, 3)),
    "masked": lambda: logs,
    "filled": lambda: lambda x: filled(x, x.sum((1, 2))),
    "attention": lambda: attention(True),
    "recurrent": lambda: (lambda gru: lambda x: gru(x)[0][:, -1])(nn.GRU(4, 3, batch_first=True)),
    "distribution": lambda: lambda x: torch.distributions.Categorical(logits=x[:, 0]).logits,
    "pair": lambda: lambda x: (x[:, 0].squeeze(), x.sum((1, 2)).squeeze()),
    "constant": lambda: lambda x: torch.ones(len(x), 4),
}
MIXED = {
    "max": lambda: lambda x: (x / x.max() < 9).float(),
    "mean": lambda: lambda x: x - x.mean(0),
    "branch": lambda: lambda x: x / 255 if (x > 1).any() else x,
    "numpy": lambda: lambda x: x / x.numpy().max(),
    "softmax": lambda: lambda x: (x.softmax(0) < 9).float(),
    "first row": lambda: lambda x: x[0].expand(len(x), 4, 4),
    "length": lambda: lambda x: x / len(x),
    "reversed": lambda: lambda x: x.flip(0),
    "through a view": lambda: lambda x: x + filled(x, x.sum((1, 2))).max() // 99,
    "statistics": lambda: nn.BatchNorm1d(4, track_running_stats=False).eval(),
    "attention": lambda: attention(False),
    "recurrent": lambda: (lambda gru: lambda x: gru(x)[0])(nn.GRU(4, 3)),
}


def verdict(make):
    torch.manual_seed(0)
    call = make()
    with torch.no_grad():
        return keeps_rows_apart(call, call, lambda rows: torch.tensor(rows).float(), (4, 4))


@pytest.mark.parametrize("name", APART)
def test_ordinary_layers_keep_rows_apart(name, capsys):
    assert verdict(APART[name])
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", MIXED)
def test_mixing_is_found_even_where_outputs_hide_it(name, capsys):
    assert not verdict(MIXED[name])
    assert "one position at a time" in capsys.readouterr().err


class Scaled(nn.Module):
    """Written for one board. `by` is what it divides by."""

    def __init__(self, by):
        super().__init__()
        self.by, self.sizes = by, []

    def forward(self, x):
        self.sizes.append(len(x))
        x = x.flatten(1) / self.by(x.flatten(1))
        return (x[:, :4] * 4).round() - x[:, 4:8].round(), x[:, :3].round().sum(1)


@pytest.mark.parametrize("search", [None, "expectimax", "mcts"])
def test_a_module_that_scales_by_its_batch_plays_as_if_by_its_own_board(search):
    def games(module):
        options = {"expectimax": {"depth": 1}, "mcts": {"simulations": 4}}.get(search)
        policy = {"name": search, "value": module, **options} if search else module
        limits = {"games": 4, "workers": 1, "max_moves": 25}
        env_kwargs = {"observation": "exponents"}
        return plyground.compare("Game2048-v0", [policy], env_kwargs=env_kwargs, **limits).scores(0)

    own = Scaled(lambda x: x.amax(1, keepdim=True))
    assert games(Scaled(torch.max)) == games(own)
    assert max(own.sizes[-20:]) > 1


def test_a_declaration_is_taken_at_its_word():
    for batched, sizes in (True, [3]), (False, [1, 1, 1]):
        model = plyground.TorchModel(Scaled(torch.max), outputs="policy_value", batched=batched)
        assert model.values(np.ones((3, 4, 4))).tolist() == [3, 3, 3]
        assert model.network.sizes == sizes


@pytest.mark.parametrize(
    ("by", "is_apart"), [(torch.max, False), (lambda x: x.amax(1, True), True)]
)
def test_an_sb3_features_extractor_is_held_to_the_same(by, is_apart):
    sb3 = pytest.importorskip("stable_baselines3")
    from plyground.sb3 import SB3Model

    class Extractor(sb3.common.torch_layers.BaseFeaturesExtractor):
        def forward(self, x):
            return x.flatten(1) / by(x.flatten(1))

    env = gym.make("Game2048-v0", observation="exponents")
    keys = {
        "features_extractor_class": Extractor,
        "features_extractor_kwargs": {"features_dim": 16},
    }
    model = sb3.PPO("MlpPolicy", env, policy_kwargs=keys, seed=0)
    assert plyground.make_policy(model, env).batched == is_apart
    boards, critic = np.arange(1, 49).reshape(3, 4, 4) // 4, SB3Model(model)
    alone = [critic.values(board[None]).item() for board in boards]
    assert critic.values(boards).ravel() == pytest.approx(alone, abs=1e-5)


def test_our_pattern_network_takes_batches_as_a_users_module():
    from plyground.models.torch.architectures import NetworkDesign

    keys = {"head": "value", "body": "patterns", "shape": [4, 4], "actions": 0}
    network = NetworkDesign(**keys, embedding=4, layers=[4]).build()
    assert plyground.TorchModel(torch.nn.Sequential(network)).takes_batches((4, 4))
