import csv
import tomllib

import numpy as np
import pytest
from safetensors.numpy import save_file

import plyground
from plyground import PlygroundError
from plyground.games.game2048 import Game2048
from plyground.models.loading import SHIPPED
from plyground.models.model import ModelInfo
from plyground.models.ntuple.model import NTupleNetwork
from plyground.train.td.tuples import tile_tuples

ENV = "Game2048-v0"
TINY = {"algorithm": "td", "env_kwargs": {"size": 2}, "steps": 200_000, "workers": 1}


def mean_score(policy, size, games=2_000):
    return plyground.compare(ENV, [policy], games=games, env_kwargs={"size": size}, workers=1)[
        0
    ].mean


def plain_value(weights, tuples, exponents):
    """The sum that the format's documentation describes."""
    views = [exponents, exponents[::-1], exponents[:, ::-1], exponents[::-1, ::-1]]
    total, start = 0.0, 0
    for cells in tuples:
        for view in views + [view.T for view in views]:
            read = [min(int(view.flat[cell]), 15) for cell in sorted(cells)]
            digits = [e % 4 for e in read] + [e // 4 for e in read]
            total += weights[start + sum(digit * 4**place for place, digit in enumerate(digits))]
        start += 16 ** len(cells)
    return total


def test_both_engines_read_the_documented_weights():
    tuples, rng = [[0, 1, 2], [15, 5, 4, 9]], np.random.default_rng(0)
    architecture = {"size": (4, 4), "tuples": tuples, "stages": [2**16]}
    network = NTupleNetwork(ModelInfo(kind="ntuple", env=ENV, architecture=architecture))
    network.weights[:] = rng.integers(-99, 99, network.weights.shape)
    general = Game2048((4, 4), "onehot", "score", 0.1, None)
    general.env_id = ENV
    general.env_extras = plyground.make_game(ENV).env_extras
    for game in (plyground.make_game(ENV), general):
        values = network.evaluator(game)
        place, indices = np.zeros(17, np.int64), np.zeros(16, np.uint64)
        for top in [16, 18] * 20:
            exponents = rng.integers(top, size=(4, 4))
            expected = plain_value(network.weights[int(exponents.max() > 15)], tuples, exponents)
            state = game.from_observation(exponents)
            values.reader.locate(state, place)
            values.reader.write_indices(place, indices)
            assert values.value(state, 0) == expected
            assert values.reader.total_at(place) == values.sums.total(indices) == expected


def test_sets_and_single_tuples_mix():
    sets = plyground.make_game(ENV).tuple_reader().named_sets((4, 4))
    mixed, alone = (tile_tuples(words, (4, 4), sets) for words in ("4×5 01a", "4x5"))
    assert mixed == [*alone, [0, 1, 10]]


def test_downgrading_halves_the_tiles_above_the_largest_gap():
    game = plyground.make_game(ENV)
    values = plyground.load_model("ntuple").evaluator(game)
    rest = [[4, 2, 0, 0], [0] * 4, [0] * 4]
    downgraded = values.familiar(game.from_tiles([[32768, 32768, 4096, 8], *rest]))
    assert game.tiles(downgraded) == [[8192, 8192, 4096, 8], *rest]


@pytest.mark.parametrize(
    "method",
    [
        {"learning_rate": 0.01},
        {"learning_rate": 0.01, "trace_decay": 0.5, "workers": 2},
        {"coherence_from": 0.3, "trace_decay": 0.5, "initial_value": 100},
    ],
)
def test_each_method_learns_to_play_2x2_almost_perfectly(method, tmp_path):
    plyground.train_model(TINY | method, tmp_path)
    assert mean_score(tmp_path, 2) == pytest.approx(66.964, rel=0.03)


def test_stages_are_promoted_and_restarts_train_them(tmp_path):
    options = {"stages": [16], "restart_tiles": [16], "promote_at": 0.5, "coherence_from": 0}
    first, second = plyground.train_model(TINY | options, tmp_path).weights
    assert (second[first != 0] != 0).all()
    assert (first != second).any()
    assert mean_score(tmp_path, 2) == pytest.approx(66.964, rel=0.03)


def test_train_writes_a_run_that_its_own_config_repeats(cli, tmp_path):
    flags = ["--set", "steps=3e4", "--set", "env_kwargs.size=2", "--workers", 1, "--seed", 4]
    assert cli("train", "TD-quick", "--out", tmp_path / "a", *flags).status == 0
    config = tmp_path / "a" / "config.toml"
    assert tomllib.loads(config.read_text())["seed"] == 4
    rows = list(csv.DictReader((tmp_path / "a" / "progress.csv").read_text().splitlines()))
    assert int(rows[-1]["steps"]) == 30_000
    assert cli("train", config, "--out", tmp_path / "b").status == 0
    first, second = (plyground.load_model(tmp_path / name).weights for name in "ab")
    assert first.any()
    assert (first == second).all()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_configs_open_as_windows_saves_them(encoding, tmp_path):
    text = 'Algorithm = "TD"\r\nSteps = 1e3\r\nworkers = 1\r\n[ENV_kwargs]\r\nSize = 2\r\n'
    (tmp_path / "my.toml").write_bytes(text.encode(encoding))
    assert plyground.train_model(tmp_path / "my.toml", tmp_path).architecture.size == (2, 2)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("trace_decy=0.5", "Did you mean 'trace_decay'"),
        ("learning_rate=nan", "learning_rate"),
        ("seconds=-1", "seconds"),
        ("tuples=[[0, 16]]", "does not fit"),
        ("tuples=012345678", "1 to 8 different cells"),
        ("tuples=" + " ".join(["01234567"] * 200), "GB of memory"),
        ("algorithm=tdd", "Did you mean 'td'"),
        ("format=2", "upgrade plyground"),
    ],
)
def test_bad_configs_are_refused_before_anything_is_written(cli, tmp_path, setting, message):
    done = cli("train", "td-quick", "--out", tmp_path / "run", "--set", setting)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert not (tmp_path / "run").exists()


def test_the_shipped_network_is_small_and_strong():
    assert SHIPPED["ntuple"].stat().st_size <= 10_000_000
    assert mean_score("ntuple", 4, games=100) > 70_000


def test_bad_model_files_are_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(SHIPPED["ntuple"].read_bytes()[:100_000])
    with pytest.raises(PlygroundError, match="truncated"):
        plyground.load_model(path)
    save_file({"weights": np.zeros(1)}, path, {"format": "2"})
    with pytest.raises(PlygroundError, match="upgrade plyground"):
        plyground.load_model(path)
    with pytest.raises(PlygroundError, match="size 4x4, not 3x3"):
        plyground.make_policy("ntuple", plyground.make_game(ENV, size=3))


@pytest.mark.parametrize(
    ("weights", "message"), [(np.zeros((1, 15)), "shape"), (np.full((1, 16), np.nan), "NaN")]
)
def test_bad_weights_never_reach_a_kernel(weights, message):
    info = ModelInfo(kind="ntuple", env=ENV, architecture={"size": (2, 2), "tuples": [[0]]})
    with pytest.raises(PlygroundError, match=message):
        NTupleNetwork(info, weights)
