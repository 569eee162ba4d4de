"""The compiled neural network, against the same network in NumPy and torch."""

import csv
import lzma
import shutil
import signal

import numpy as np
import plain_2048 as plain
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plyground
from plyground import PlygroundError
from plyground.games.game2048.nnue.features import FIRST_STAGE, INPUTS, PATTERNS, TABLE_ROWS
from plyground.games.game2048.nnue.learning import Descent
from plyground.games.game2048.nnue.network import Network, Widths
from plyground.models.loading import SHIPPED
from plyground.train.registry import make_learner
from plyground.util.settings import read_config
from plyground.util.tensors import read_tensors, write_tensors

ENV = "Game2048-v0"
GAME = plyground.make_game(ENV)
SMALL = {"embedding": 8, "hidden": 16}
CONFIG = {"algorithm": "nnue", "workers": 1, "restart_tiles": [256], "steps": 300_000} | SMALL
LATE = [[65536, 16384, 4096, 2], [1024, 2048, 1024, 0], [128, 8, 0, 0], [0, 4, 2, 0]]

exponents = st.sampled_from([0, 0, 0, 1, 1, 2, 2, *range(18)])
cells = st.lists(exponents, min_size=16, max_size=16)
tiles = cells.map(lambda some: 1 << np.reshape(some, (4, 4)) & ~1)
boards = tiles.filter(lambda board: 0 < board.sum() < 2**18).map(np.ndarray.tolist)


@pytest.fixture(scope="module", autouse=True)
def no_reports():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("plyground.train.training.write_report", lambda folder: None)
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory, no_reports):
    out = tmp_path_factory.mktemp("nnue")
    plyground.train_model(CONFIG, out)
    return out


def turns(board):
    return [np.rot90(one, n) for one in (np.array(board), np.transpose(board)) for n in range(4)]


def plain_inputs(board):
    """As docs/valuenet.md describes them."""
    tiles = set(np.ravel(board).tolist())
    large = sorted((tile for tile in tiles if tile >= 1024), reverse=True)
    code = {tile: max(tile.bit_length() - 1, 0) for tile in tiles}
    code |= {tile: max(15 - rank, 10) for rank, tile in enumerate(large)}
    views, levers = turns([[code[tile] for tile in row] for row in board]), [3, 1, -1, -3]
    upright = [v for v in views if 0 < (2**v).sum(0) @ levers < (2**v).sum(1) @ levers]
    (view,) = upright or [max(views, key=lambda one: one.ravel().tolist())]
    rows = [
        n * TABLE_ROWS + sum(view.flat[int(cell, 16)] * 16**at for at, cell in enumerate(cells))
        for n, cells in enumerate(PATTERNS.split())
    ]
    stage = sum(tile // 128 for tile in tiles if 128 <= tile <= 8192)
    return [*rows, FIRST_STAGE + stage + 128 * min(sum(tile > 8192 for tile in tiles), 3)]


def plain_logit(rows, layers):
    """For NumPy's arrays, or torch's."""

    def leaky(sums):
        return sums * (sums > 0) + 0.05 * sums * (sums <= 0)

    first = leaky(rows.sum(0) + layers["embedding_bias"])
    second = leaky(first @ layers["hidden_weights"] + layers["hidden_bias"])
    return second @ layers["output_weights"] + layers["output_bias"][0]


def plain_value(model, board):
    rows = model.weights[model.places[plain_inputs(board)]].astype(float)
    return 1 / (1 + np.exp(-plain_logit(rows, model.layers))) / (1 - model.info.discount)


def value(evaluator, board):
    return evaluator.value(GAME.with_pending(GAME.from_tiles(board), 1), 0)


def test_the_value_is_that_of_the_plain_network_in_every_symmetry(folder):
    model = plyground.load_model(folder)
    evaluator = model.evaluator(GAME)
    inputs, network = np.zeros(INPUTS, np.int32), Network(model.design, model.dense, model.dense)

    @settings(max_examples=150)
    @given(boards)
    def check(board):
        network.locate(GAME.from_tiles(board), inputs, 0)
        assert inputs.tolist() == plain_inputs(board)
        (found,) = {value(evaluator, one.tolist()) for one in turns(board)}
        assert found == pytest.approx(plain_value(model, board), rel=1e-4)

    check()


def test_a_step_follows_the_gradient_that_torch_finds():
    torch = pytest.importorskip("torch")
    widths, draws = Widths(**SMALL), np.random.default_rng(0)
    table = draws.normal(0, 0.1, (INPUTS, widths.embedding)).astype(np.float32)
    dense = draws.normal(0, 0.4, widths.dense_size).astype(np.float32)
    rows = torch.tensor(table, requires_grad=True)
    layers = {k: torch.tensor(v, requires_grad=True) for k, v in widths.split(dense).items()}
    risk = torch.sigmoid(-plain_logit(rows, layers))
    torch.nn.functional.binary_cross_entropy(risk, torch.tensor(0.9)).backward()

    descent = Descent(Network(widths, table.ravel(), dense), np.zeros(INPUTS, np.float32))
    descent.transpose()
    descent.fit(np.arange(INPUTS, dtype=np.int32), 0, 0.9, 0.1)
    for name, own in widths.split(descent.gradient).items():
        np.testing.assert_allclose(-own, layers[name].grad, rtol=1e-4, atol=1e-7)
    shares = (rows.detach().numpy() - table) / rows.grad.numpy()
    assert shares.min() > 0
    np.testing.assert_allclose(shares, shares.mean(), rtol=0.01)


def test_it_learns_and_logs_its_games(folder):
    with (folder / "progress.csv").open() as file:
        scores = [float(row["mean_score"]) for row in csv.DictReader(file) if row["mean_score"]]
    assert np.mean(scores[-10:]) > 1.5 * np.mean(scores[:10])
    assert np.mean(scores[-10:]) > 3_000  # Random play makes 1,100.


def test_an_interrupted_run_ends_as_an_unbroken_one(folder, tmp_path):
    def interrupt(row):
        if row["steps"] > CONFIG["steps"] / 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        plyground.train_model(CONFIG, tmp_path, callback=interrupt)
    resumed = plyground.train_model(CONFIG, tmp_path, resume=True)
    np.testing.assert_equal(resumed.tensors(), plyground.load_model(folder).tensors())


def test_a_run_starts_from_a_model_and_takes_its_sizes(folder, tmp_path):
    still = {"learning_rate": 1e-30, "dense_rate": 1e-30, "precision": "float32", "steps": 1}
    config = {"algorithm": "nnue", "workers": 2, "start_from": folder} | still
    started, start = plyground.train_model(config, tmp_path), plyground.load_model(folder)
    for board in (LATE, [[2, 4, 8, 16], [0, 0, 2, 4], [0] * 4, [0] * 4]):
        assert plain_value(started, board) == pytest.approx(plain_value(start, board))


def test_the_file_keeps_the_rows_that_were_trained_most(folder, tmp_path):
    few, whole = (
        plyground.train_model(CONFIG | {"max_rows": 999}, tmp_path),
        plyground.load_model(folder),
    )
    assert np.count_nonzero(few.places) == 999 < np.count_nonzero(whole.places) / 10
    empty_row = 3 * TABLE_ROWS
    rows = (one.weights[one.places[empty_row]] for one in (few, whole))
    np.testing.assert_allclose(*rows, atol=0.02)
    assert not few.weights[0].any()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"env_kwargs": {"size": 3}}, "4×4 board"),
        ({"env": "ConnectFour-v0"}, "4×4 board"),
        ({"env_kwargs": {"reward": "log_score"}}, "takes no reward"),
        ({"env_kwargs": {"target_tile": 2048}}, "target_tile"),
        ({"hidden": 24}, "one of 8, 16"),
        ({"discount": 1}, "less than 1"),
        ({"start_from": "ntuple"}, "not a network that nnue made"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(keys, message, tmp_path):
    with pytest.raises(PlygroundError, match=message):
        plyground.train_model(CONFIG | keys, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("kept", lambda bits: bits[:, :-1].copy(), "'kept' of shape"),
        ("kept", lambda bits: bits | 1, "damaged"),
        ("hidden_weights", lambda weights: weights.T.copy(), "'hidden_weights' of shape"),
        ("output_bias", lambda bias: bias * np.nan, "NaN"),
    ],
)
def test_a_damaged_file_is_refused(name, damage, message, folder, tmp_path):
    tensors, header = read_tensors(folder / "model.safetensors")
    write_tensors(tmp_path / "bad.safetensors", tensors | {name: damage(tensors[name])}, header)
    with pytest.raises(PlygroundError, match=message):
        plyground.load_model(tmp_path / "bad.safetensors")


def test_a_stored_model_has_its_values(data):
    evaluator = plyground.load_model(data / "formats" / "nnue-1.safetensors").evaluator(GAME)
    after_left = [[4, 0, 0, 0], [4, 0, 0, 0], [0] * 4, [0] * 4]
    assert 1 + 0.998 * value(evaluator, after_left) == pytest.approx(271.726536)


def test_a_stored_checkpoint_carries_on(data, tmp_path):
    folder = shutil.copytree(data / "formats" / "nnue-checkpoint-1", tmp_path / "run")
    packed = folder / "checkpoint.safetensors.xz"
    packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
    model = plyground.train_model(folder / "config.toml", folder, resume=True)
    whole = plyground.train_model(folder / "config.toml", tmp_path / "whole")
    assert plain_value(model, LATE) == pytest.approx(plain_value(whole, LATE), rel=0.01)


def test_valuenet_is_small_and_its_config_makes_its_kind():
    assert SHIPPED["valuenet"].stat().st_size <= 10_000_000
    learner, _ = make_learner(read_config("valuenet"), "config")
    assert learner.info == plyground.load_model("valuenet").info


def test_valuenet_compiles_into_a_search_that_agrees_with_a_plain_one():
    model = plyground.load_model("valuenet")
    policy = plyground.make_policy("expectimax:depth=2,cutoff=0,value=valuenet", GAME)
    assert policy.compiled
    discount, expected = model.info.discount, {}
    for action, (after, _) in plain.moves(LATE).items():
        later = 0.0
        for board, chance in plain.spawns(after):
            best = max(plain_value(model, one) for one, _ in plain.moves(board).values())
            later += chance * (1 + discount * best)
        expected[action] = 1 + discount * later
    assert policy.analyze_state(GAME.from_tiles(LATE)).values == pytest.approx(expected, rel=1e-5)


def test_valuenet_plays_well_with_no_torch(python):
    printed = python("""
import sys
sys.modules["torch"] = None
import plyground
print(plyground.compare("Game2048-v0", ["valuenet"], games=20, workers=1)[0].mean)
""")
    assert float(printed) > 200_000


def test_valuenet_refuses_another_board():
    with pytest.raises(PlygroundError, match="4×4 board"):
        plyground.make_policy("mcts:value=valuenet", plyground.make_game(ENV, size=3))
