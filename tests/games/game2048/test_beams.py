import functools
import lzma
import math
import shutil
import signal
from itertools import islice

import gymnasium as gym
import numba
import numpy as np
import plain_2048 as plain
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import plyground
from plyground import PlygroundError
from plyground.games.game2048.beams import building, guide
from plyground.games.game2048.beams.building import Beam, BeamBuilder
from plyground.games.game2048.beams.guide import MOVE, layer_of, present_in, stretch_of
from plyground.games.game2048.beams.model import BeamModel, guide_of
from plyground.games.game2048.beams.player import closest_stretch
from plyground.games.game2048.beams.scouts import scout
from plyground.games.game2048.endgames.ranks import MOVE as MOVE_OF_RANKS
from plyground.games.game2048.endgames.ranks import Ranks
from plyground.util.tensors import read_tensors, write_tensors

GAME = plyground.make_game("Game2048-v0")
RANKS = Ranks(GAME)
DISCOUNT = 0.998
#: The shipped network, as it is, with two narrow tables.
CONFIG = {
    "algorithm": "beams",
    "start_from": "valuenet",
    "steps": 1,
    "learning_rate": 1e-9,
    "dense_rate": 1e-12,
    "workers": 1,
    "precision": "float16",
    "beams": [{"stretch": 1, "width": 40}, {"stretch": 3, "width": 300}],
}
CROWDED = [[16384, 8192, 4096, 2048], [128, 256, 512, 1024], [64, 32, 16, 8], [2, 0, 0, 4]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("beams")
    plyground.train_model(CONFIG, out)
    return out


@pytest.fixture(scope="module")
def network():
    return plyground.load_model("valuenet")


def player(folder, **options):
    return plyground.make_policy({"name": "endgame", "model": folder, **options}, "Game2048-v0")


@numba.njit
def key_of(word):
    return guide.key_of(word)


def key(board):
    return key_of(RANKS.coded(GAME.from_tiles(board))[0])


def large_tiles(board):
    return sorted(int(tile) for row in board for tile in row if tile >= 1024)


def large_tiles_in(stretch):
    """Those that it starts with, and then those at each step of its cascade but the last."""
    tiles = [1024 << bit for bit in range(9) if stretch >> bit & 1]
    steps, tiles = [tiles], [1024, *tiles]
    while len(tiles) > 1 and tiles[0] == tiles[1]:
        steps.append(tiles)
        tiles = [2 * tiles[0], *tiles[2:]]
    return steps


def board_of(word, stretch):
    codes = [code for cell in range(16) if (code := word >> 4 * cell & 15) >= 10]
    (tiles,) = (
        one
        for one in large_tiles_in(stretch)
        if (len(one), len({*one})) == (len(codes), len({*codes}))
    )
    return GAME.tiles(RANKS.decoded(word, sum({*tiles})))


def risk_by(network):
    """By the evaluator that every other search uses, which reads a whole board."""
    values = network.evaluator(GAME)
    return lambda board: 1 - values.value(GAME.from_tiles(board), 0) * (1 - DISCOUNT)


def backed_up(afterstate, risk):
    total = 0.0
    for spawned, chance in plain.spawns(afterstate):
        risks = [DISCOUNT * risk(moved) for moved, _ in plain.moves(spawned).values()]
        total += chance * min(risks, default=1.0)
    return total


def as_starts(boards, network):
    rows = [
        (key(one), RANKS.coded(GAME.from_tiles(one))[1], risk_by(network)(one), 0) for one in boards
    ]
    return np.array(rows, MOVE)


def table_of(network, beam, boards, prunes=True):
    builder = BeamBuilder(guide_of(network, GAME), beam, as_starts(boards, network))
    if not prunes:
        builder._prune = list
    for _ in builder.steps():
        pass
    return builder.table


def built(network, width, boards=(CROWDED,), stretch=31, prunes=True):
    table = table_of(network, Beam(stretch=stretch, width=width), boards, prunes)
    return dict(
        zip(*(one[table.words != 0].tolist() for one in (table.words, table.risks)), strict=True)
    )


exponents = st.sampled_from([0, 0, 1, 2, 7, 8, 9, 10, 11, 12, 13, 15, 16])
boards = st.lists(exponents, min_size=16, max_size=16).map(
    lambda cells: [[1 << e & ~1 for e in cells[row : row + 4]] for row in range(0, 16, 4)]
)


@settings(max_examples=200)
@given(boards)
def test_a_coded_board_has_its_layer_its_stretch_and_the_networks_risk(network, board):
    assume(np.sum(board) < 2**18)
    word, present = RANKS.coded(GAME.from_tiles(board))
    large = large_tiles(board)
    assert layer_of(word) == (np.sum(board) - sum(large)) // 2
    near = {sum(large) // 1024, max(sum(large) // 1024 - 1, 0)}
    assert [stretch_of(word, present)] == ([n for n in near if large in large_tiles_in(n)] or [-1])
    assume(word & 0xFFF != 0xDEF or len({*large}) == len(large))
    moves = np.array([(key_of(word), present, 0, 0)], MOVE)
    guide_of(network, GAME).rate(moves, np.arange(1), 1)
    assert moves["risk"][0] == pytest.approx(risk_by(network)(board), abs=1e-9)


@pytest.mark.parametrize("stretch", range(1, 64))
def test_a_stretch_lasts_through_its_cascade(stretch):
    for tiles in large_tiles_in(stretch):
        board = np.reshape([*tiles, 512, *[0] * 15][:16], (4, 4))
        word, present = RANKS.coded(GAME.from_tiles(board))
        assert (stretch_of(word, present), present_in(stretch, word)) == (stretch, present)


def test_all_symmetries_have_one_key():
    images = [np.rot90(one, turns) for one in (CROWDED, np.fliplr(CROWDED)) for turns in range(4)]
    assert len({key(image) for image in images}) == 1


@pytest.mark.parametrize("width", [8, 60])
def test_a_table_is_expectimax_over_its_beam_with_the_network_outside(network, width):
    table, outside = built(network, width, prunes=False), risk_by(network)

    @functools.cache
    def risk(board):
        is_inside = large_tiles(board) in large_tiles_in(31) and key(board) in table
        return backed_up(board, risk_of_rows) if is_inside else outside(board)

    def risk_of_rows(board):
        return risk(tuple(map(tuple, board)))

    assert len(table) > 20 * width
    assert {len(large_tiles(board_of(word, 31))) for word in table} == {2, 3, 4, 5, 6}
    sums = np.array([np.sum(board_of(word, 31)) for word in table])
    layers = np.bincount((sums - 31 * 1024) // 2, minlength=building.LAYERS)
    assert (layers <= Beam(stretch=31, width=width).widths()).all()
    expected = {word: risk_of_rows(board_of(word, 31)) for word in table}
    assert table == pytest.approx(expected, abs=1e-5)


def test_a_full_frontier_changes_no_risk(network, monkeypatch):
    """On an open board, a layer comes to more afterstates than there are slots."""
    monkeypatch.setattr("plyground.games.game2048.beams.frontier.SLOTS", 2)
    monkeypatch.setattr("plyground.games.game2048.beams.frontier._LEAST_SLOTS", 1)
    start = [[1024, 512, 256, 128], [2, 0, 0, 64], [0, 0, 0, 0], [0, 0, 0, 0]]
    table, outside = built(network, 20, [start], 1, prunes=False), risk_by(network)

    def risk(board):
        is_inside = large_tiles(board) in large_tiles_in(1) and key(board) in table
        return table[key(board)] if is_inside else outside(board)

    for word in list(table)[:150]:
        assert table[word] == pytest.approx(backed_up(board_of(word, 1), risk), abs=1e-6)


def test_pruning_keeps_up_to_a_third_and_changes_no_risk(network):
    whole, pruned = built(network, 400, prunes=False), built(network, 400)
    assert key(CROWDED) in pruned
    assert pruned.items() < whole.items()
    assert len(pruned) <= Beam(stretch=31, width=400).size / 3


def test_play_by_a_table_dies_as_often_as_it_states_and_less_than_the_network(network):
    start = [*CROWDED[:2], [64, 4, 2, 0], [2, 0, 0, 0]]
    table, outside = built(network, 3_000, [start]), risk_by(network)
    generator = np.random.default_rng(0)

    @functools.cache
    def risk(word, present):
        is_inside = stretch_of(word, present) == 31 and word in table
        return table[word] if is_inside else outside(GAME.tiles(RANKS.decoded(word, present)))

    def game():
        word, present, moves, weight = key(start), 31 << 10, np.zeros(5, MOVE_OF_RANKS), 1.0
        while stretch_of(word, present) == 31 and word in table:
            cell = generator.choice([cell for cell in range(16) if not word >> 4 * cell & 15])
            spawned = np.int64(word) | np.int64(1 + (generator.random() < 0.1)) << 4 * cell
            if not (count := RANKS.write_moves(int(spawned), present, moves, 0)):
                return weight
            options = [(key_of(one[0]), one[1]) for one in moves[:count].tolist()]
            (word, present), weight = min(options, key=lambda one: risk(*one)), weight * DISCOUNT
        return weight * risk(word, present)

    risks, stated = [game() for _ in range(1_500)], table[key(start)]
    assert np.mean(risks) == pytest.approx(stated, abs=3.5 * np.std(risks) / math.sqrt(1_500))
    assert 0.02 < stated < outside(start)


def test_scouts_enter_each_stretch_in_turn_safest_first(network):
    for number, found in enumerate(islice(scout(guide_of(network, GAME), 16, 0), 5)):
        assert {stretch_of(word, present) for word, present, *_ in found.tolist()} == {number}
        assert len(found) > 8
        assert (np.diff(found["risk"]) >= 0).all()


@pytest.mark.parametrize(
    ("stretch", "closest"),
    [(31, 31), (62, None), (15, None), (45, 29), (60, 30), (43, 27), (14, 26), (0, None)],
)
def test_a_stretch_uses_a_table_with_as_many_large_tiles_and_merges(stretch, closest):
    assert closest_stretch(stretch, [23, 26, 27, 29, 30, 31]) == closest


def test_the_search_agrees_with_a_plain_one(folder):
    outside = risk_by(plyground.load_model(folder).network)

    def risk(board, depth):
        return backed_up(board, lambda one: risk(one, depth - 1)) if depth > 1 else outside(board)

    board = [[4096, 1024, 512, 512], [2048, 64, 4, 32], [2, 16, 8, 4], [4, 2, 0, 2]]
    found = player(folder, depth=3, cutoff=0, margin=10).search(GAME.from_tiles(board))
    assert "no table has this position" in found.note
    expected = {a: 1 - risk(moved, 3) for a, (moved, _) in plain.moves(board).items()}
    assert found.action == max(expected, key=expected.get)
    searched = {
        a: value for a, value in expected.items() if found.values[a] == pytest.approx(value)
    }
    assert len(searched) >= 2
    assert found.action in searched


def in_table(folder, stretch, is_cascade=False):
    """A position whose best move the table holds, and that move's risk."""
    table, policy = plyground.load_model(folder).tables[stretch], player(folder, depth=1)
    risks = dict(zip(table.words.tolist(), table.risks.tolist(), strict=True))
    for word in filter(None, risks):
        for board, _ in plain.spawns(board_of(word, stretch)):
            analysis = policy.search(GAME.from_tiles(board))
            is_wanted = is_cascade == (large_tiles(board) in large_tiles_in(stretch)[1:])
            if is_wanted and f"stretch {stretch}" in analysis.note and len(analysis.values) > 2:
                return np.array(board), risks[key(plain.move(board, analysis.action)[0])]
    raise AssertionError


@pytest.fixture(scope="module")
def ending(network, tmp_path_factory):
    """A model with a table of the last moves of stretch 11."""
    beam, file = Beam(stretch=11, width=300), tmp_path_factory.mktemp("ending") / "m.safetensors"
    start = [[8192, 2048, 1024, 512], [32, 64, 128, 256], [16, 4, 2, 0], [2, 0, 0, 0]]
    BeamModel.from_parts(network, {beam: table_of(network, beam, [start])}, 0.1).save(file)
    return file


@pytest.mark.parametrize("is_cascade", [False, True])
def test_a_table_is_read_in_every_symmetry_and_for_other_large_tiles(ending, is_cascade):
    (board, risk), policy = in_table(ending, 11, is_cascade), player(ending, depth=1)
    larger = np.where(board == 8192, 32768, board)
    for image in (board, np.rot90(board), np.fliplr(board), larger, np.rot90(larger, 2)):
        analysis = policy.search(GAME.from_tiles(image))
        assert analysis.note.endswith("from the table of stretch 11.")
        assert analysis.values[analysis.action] == max(analysis.values.values()) == 1 - risk
        assert sorted(analysis.values) == sorted(plain.moves(image.tolist()))


@pytest.mark.parametrize(("old", "new"), [(8192, 4096), (1024, 4096), (2048, 8192)])
def test_no_table_speaks_where_other_large_tiles_will_merge(ending, old, new):
    board = in_table(ending, 11)[0]
    analysis = player(ending).search(GAME.from_tiles(np.where(board == old, new, board)))
    assert "no table" in analysis.note


@pytest.mark.parametrize(
    "top_rows",
    [
        [[32768, 32768, 4096, 2], [2048, 4, 8, 0]],
        [[65536, 32768, 16384, 2], [8192, 4096, 2048, 1024]],
        [[131072, 65536, 0, 2], [0, 0, 512, 512]],
    ],
)
def test_it_plays_on_past_32768(folder, top_rows):
    policy, env = player(folder, depth=3), gym.make("Game2048-v0").unwrapped
    env.reset(seed=0, options={"board": [*top_rows, [0, 0, 0, 0], [0, 0, 2, 0]]})
    for _ in range(60):
        if GAME.to_move(env.state) == 0:
            analysis = policy.search(env.state)
            assert sorted(analysis.values) == GAME.legal_actions(env.state)
            assert analysis.action == policy.act(env.state)
            env.step(analysis.action)


def test_its_folder_is_a_policy_with_a_clock_and_no_value(folder):
    result = plyground.compare("Game2048-v0", [str(folder)], games=1, max_moves=2_100, workers=1)
    assert result[0].tile_rates["4096"] == 1
    state = GAME.from_tiles([[64, 2, 4, 0], [16, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, 0]])
    assert player(folder).compiled
    assert player(folder, seconds=30, depth=3, margin=10).search(state).depth == 3
    assert player(folder, seconds=1e-6, cutoff=0, margin=10).search(state).depth < 16
    with pytest.raises(PlygroundError, match="chances and not scores"):
        plyground.make_policy(f"expectimax:value={folder}", "Game2048-v0")
    with pytest.raises(PlygroundError, match=r"built for four_probability=0\.1"):
        plyground.make_policy(str(folder), gym.make("Game2048-v0", four_probability=0.5))


def test_a_stopped_run_resumes_to_the_same_model(folder, tmp_path, monkeypatch, no_figures):
    steps, begun = BeamBuilder.steps, []

    def interrupted(builder):
        begun.append(builder.beam.stretch)
        if len(begun) == 2:
            signal.raise_signal(signal.SIGINT)
        return steps(builder)

    monkeypatch.setattr(BeamBuilder, "steps", interrupted)
    with pytest.raises(KeyboardInterrupt):
        plyground.train_model(CONFIG, tmp_path)
    plyground.train_model(CONFIG, tmp_path, resume=True)
    assert begun == [3, 1, 1]  # The finished table is kept.
    np.testing.assert_equal(*(read_tensors(f / "model.safetensors")[0] for f in (folder, tmp_path)))


#: From nothing, with a tiny network.
FRESH = {"algorithm": "beams", "embedding": 8, "hidden": 8, "steps": 1_500_000, "workers": 2}


def test_it_learns_from_nothing_says_what_it_never_reached_and_extends(
    tmp_path, capsys, no_figures
):
    config = FRESH | {"beams": [{"stretch": n, "width": 20} for n in (1, 63)]}
    rows = []
    first = plyground.train_model(config, tmp_path, callback=rows.append)
    assert "Stretch 63 gets no table" in capsys.readouterr().err
    assert list(first.tables) == [1]
    assert rows[-1]["eval_score"] > 5_000
    rates = [row["pass_rate_0"] for row in rows if "pass_rate_0" in row]
    assert rates[0] + 0.2 < np.mean(rates[-10:])
    risks = first.tables[1].risks.copy()
    longer = plyground.train_model(config | {"steps": 1_600_000}, tmp_path, resume=True)
    assert not np.array_equal(longer.tables[1].risks, risks)  # It is of the new network.


def test_a_run_that_is_stopped_while_it_learns_resumes_exactly(tmp_path, no_figures):
    config = FRESH | {"steps": 300_000, "workers": 1, "beams": [{"stretch": 1, "width": 5}]}

    def stop(row):
        if row["steps"] > 200_000:
            raise OSError

    with pytest.raises(OSError):  # noqa: PT011
        plyground.train_model(config, tmp_path / "stopped", callback=stop)
    resumed = plyground.train_model(config, tmp_path / "stopped", resume=True)
    whole = plyground.train_model(config, tmp_path / "whole")
    np.testing.assert_equal(resumed.tensors(), whole.tensors())


def test_a_run_starts_from_another(folder, tmp_path, no_figures):
    keys = {"start_from": folder, "beams": CONFIG["beams"][:1]}
    started, start = plyground.train_model(CONFIG | keys, tmp_path), plyground.load_model(folder)
    assert risk_by(started.network)(CROWDED) == pytest.approx(risk_by(start.network)(CROWDED))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda t, h: t["table3.risks"].__setitem__(5, 0.5), "checksum is wrong"),
        (lambda t, h: t.pop("table1.words"), "'table1.words' is missing"),
        (lambda t, h: t["table1.words"].fill(1), "not a hash table"),
        (lambda t, h: t.update({"table1.risks": t["table1.risks"][1:]}), "not a hash table"),
        (lambda t, h: t.pop("network.kept"), "needs a tensor 'kept'"),
    ],
)
def test_a_damaged_model_is_refused(folder, tmp_path, damage, message):
    tensors, header = read_tensors(folder / "model.safetensors")
    damage(tensors, header)
    write_tensors(tmp_path / "model.safetensors", tensors, header)
    with pytest.raises(PlygroundError, match=message):
        plyground.load_model(tmp_path)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"beams": []}, "beams"),
        ({"beams": [{"stretch": 64, "width": 1}]}, "beams.0.stretch"),
        ({"beams": [{"stretch": 3, "width": 1}] * 2}, "only one table"),
        ({"beams": [{"stretch": n, "width": 5e7} for n in range(1, 64)]}, "GB of memory"),
        ({"env_kwargs": {"size": 5}}, "4×4"),
        ({"env_kwargs": {"start_probability": 0.5}}, "its own starts"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(tmp_path, keys, message):
    with pytest.raises(PlygroundError, match=message):
        plyground.train_model(CONFIG | keys, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_format_1_opens(data, tmp_path, no_figures):
    file = data / "formats" / "beams-1.safetensors"
    board, risk = in_table(file, 1)
    assert max(player(file, depth=1).search(GAME.from_tiles(board)).values.values()) == 1 - risk
    run = shutil.copytree(data / "formats" / "beams-checkpoint-1", tmp_path / "run")
    packed = run / "checkpoint.safetensors.xz"
    packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
    resumed = plyground.train_model(run / "config.toml", run, resume=True)
    np.testing.assert_equal(resumed.tables[1].risks, plyground.load_model(file).tables[1].risks)
