import dataclasses
import pickle

import grid_games  # noqa: F401
import numpy as np
import pytest

import plyground
from plyground import Grid, PlygroundError
from plyground.core.symmetry import symmetries
from plyground.envs.registry import GAMES
from plyground.models.loading import SHIPPED
from plyground.models.ntuple.grid_reader import Indexer
from plyground.models.ntuple.model import GridNetwork
from plyground.models.ntuple.storage import pack_weights, unpack_weights

TIC_TAC_TOE, CONNECT_FOUR = "GridTicTacToe-v0", "ConnectFour-v0"


@pytest.fixture
def stored(data):
    return plyground.load_model(data / "formats" / "grid-ntuple-1")


def documented_indices(cells, tuples, cell_maps, levels, bits):
    start = 0
    for own in tuples:
        for view in cell_maps:
            digits = list(enumerate(cells[view][own].tolist()))
            if levels ** len(own) <= 2**bits:
                yield start + sum(level * levels**place for place, level in digits)
            else:
                key = sum(level * 0x9E3779B1 ** (place + 1) for place, level in digits)
                yield start + (key % 2**32 >> 32 - bits)
        start += min(levels ** len(own), 2**bits)


@pytest.mark.parametrize("seed", range(8))
def test_indices_are_as_documented_whatever_came_before(seed):
    rng = np.random.default_rng(seed)
    rows, cols, levels = *rng.integers(3, 10, 2), int(rng.choice([2, 3, 7, 256]))
    cell_maps = np.reshape(symmetries(rows, cols), (-1, rows * cols))[: rng.integers(1, 5)]
    tuples = [rng.permutation(rows * cols)[: rng.integers(1, 9)].tolist() for _ in range(13)]
    weights = rng.integers(-9, 9, 5 + 13 * 2**10).astype(np.float32)
    indexer, cells = Indexer(weights, tuples, cell_maps, levels, 10), np.zeros(rows * cols, int)
    for share in [1, 0.05, 0, 0.5] * 5:
        cells = np.where(
            rng.random(len(cells)) < share, rng.integers(levels, size=len(cells)), cells
        )
        indexer.cells[: len(cells)] = cells
        expected = [5 + index for index in documented_indices(cells, tuples, cell_maps, levels, 10)]
        assert indexer.total(5) == weights[expected].sum()
        assert indexer.indices[: len(expected)].tolist() == expected


def test_a_stored_network_keeps_its_values(stored):
    values = stored.evaluator(plyground.make_game(TIC_TAC_TOE))
    states = ["XO..X....", "X..OX....", "XX.OO.X.."]
    expected = pytest.approx([0.965883, 0.965883, -0.834272], abs=1e-5)
    assert values.evaluate(states)[0] == expected
    assert -pickle.loads(pickle.dumps(values)).evaluate(states, 1)[0] == expected


def test_int8_keeps_small_weights_fine_and_refuses_damage():
    weights = np.random.default_rng(0).laplace(0, 0.05, (2, 500)).astype(np.float32)
    weights[0, :2] = -4, 0
    tensors = pack_weights(weights, "int8")
    unpacked = unpack_weights(tensors, (2, 500), "int8")
    assert unpacked[0, :2].tolist() == pytest.approx([-4, 0])
    assert np.abs(unpacked - weights).mean() < 0.002
    deflated = tensors["weights"]
    for damaged, shape in ((deflated[:-2], (2, 500)), (deflated ^ 1, (2, 500)), (deflated, (2, 9))):
        with pytest.raises(PlygroundError, match="damaged"):
            unpack_weights(tensors | {"weights": damaged}, shape, "int8")


def swapped_marks(game, state, row, col):
    return ".OX".index(state[3 * row + col])


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (Grid((1, 9)), "size 3x3, not 1x9"),
        (Grid(levels=4, symmetries="all"), "3 levels, not 4"),
        (Grid(symmetries="mirror"), "other symmetries"),
        (Grid(levels=3, read=swapped_marks, symmetries="all"), "read in another way"),
    ],
)
def test_a_network_for_another_grid_is_refused(grid, message, stored, monkeypatch):
    changed = dataclasses.replace(GAMES[TIC_TAC_TOE], extras={"grid": grid})
    monkeypatch.setitem(GAMES, TIC_TAC_TOE, changed)
    with pytest.raises(PlygroundError, match=message):
        stored.evaluator(plyground.make_game(TIC_TAC_TOE))


def test_a_network_for_another_game_is_refused_with_the_way_to_train_one():
    with pytest.raises(PlygroundError, match="td-general --set env=Isolation-v0 --env width=5"):
        plyground.make_policy("ntuple", plyground.make_game("Isolation-v0", width=5))


@pytest.mark.parametrize(
    "damage", [{"turns": [4]}, {"tuples": [[9]]}, {"table_bits": 31}, {"bound": -1}, {"levels": 2}]
)
def test_a_damaged_description_never_reaches_a_kernel(damage, stored):
    info = stored.info.model_copy(update={"architecture": stored.info.architecture | damage})
    with pytest.raises(PlygroundError):
        GridNetwork.from_tensors(stored.tensors(), info)


@pytest.mark.parametrize(
    "spec",
    ["{}", "alphabeta:depth=2,value={}", "mcts:simulations=20,rollout={0},prior={0}"],
)
def test_a_network_fits_every_slot(spec, data):
    game = plyground.make_game(TIC_TAC_TOE)
    policy = plyground.make_policy(spec.format(data / "formats" / "grid-ntuple-1"), game, seed=0)
    assert policy.act("XX..O....") == 2


def test_ntuple_names_connect_fours_own_network():
    assert SHIPPED["ntuple-connectfour-v0"].stat().st_size <= 10_000_000
    game = plyground.make_game(CONNECT_FOUR)
    policy, greedy = (
        plyground.make_policy(spec, game) for spec in ("ntuple", "greedy:value=ntuple")
    )
    assert policy.compiled
    # Only the centre wins (Allis, 1988).
    assert policy.act(game.initial_state()) == greedy.act(game.initial_state()) == 3
    values = policy.own_evaluator()
    left, right = (game.from_options({"moves": moves}) for moves in ([0, 2, 2], [6, 4, 4]))
    assert values.value(left, 0) == pytest.approx(-values.value(right, 1), abs=1e-5)
    assert values.value(left, 0) < 0
