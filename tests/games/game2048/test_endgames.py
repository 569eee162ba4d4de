import functools
import json
import math
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import plain_2048 as plain
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import plyground
from plyground import PlygroundError
from plyground.games.game2048.endgames.building import TableBuilder
from plyground.games.game2048.endgames.chooser import homeward
from plyground.games.game2048.endgames.formation import Formation
from plyground.games.game2048.endgames.ranks import MOVE, Ranks
from plyground.util.tensors import read_tensors, write_tensors

GAME = plyground.make_game("Game2048-v0")
LOCKS = {(0, 0): 32768, (0, 1): 8192, (0, 2): 4096, (1, 0): 2048, (1, 1): 1024}
SIX = {"locks": 6, "goal": 8, "slack": 6}
FIVE = {"locks": 5, "goal": 8, "slack": 6, "far_sum": 8}
CONFIG = {
    "algorithm": "endgames",
    "steps": 200_000,
    "workers": 1,
    "tuples": "012 456 89a 048 159 26a 37b cde",
    "tables": [SIX, FIVE],
}
START = [[32768, 8192, 4096, 2], [2048, 1024, 4, 0], [0, 0, 0, 0], [0, 0, 2, 0]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("endgames")
    plyground.train_model(CONFIG, out)
    return out


def player(folder, env="Game2048-v0", **options):
    return plyground.make_policy({"name": "endgame", "model": folder, **options}, env)


def plain_chances(locks, goal, slack, far_sum=math.inf, four=0.1):
    """Each move's chance of making the goal, by recursion on lists of tiles."""

    @functools.cache
    def after(board):
        if any(board[row][col] != tile for (row, col), tile in LOCKS.items()):
            return None
        if board[1][2] == goal:
            return 1.0
        if (locks == 6 and board[1][2] != goal // 2) or not in_bounds(board):
            return None
        spawns = plain.spawns(board, four)
        return sum(p * max(chances(one).values(), default=0) for one, p in spawns if in_bounds(one))

    def in_bounds(board):
        cells = np.ravel(board).tolist()
        free = [cells[3], *cells[7:]] + [cells[6]] * (locks == 5)
        most = (goal if locks == 5 else goal // 2) + slack
        return max(free) < goal and sum(free) <= most and sum(cells[11:]) <= far_sum

    def chances(board):
        found = {a: after(tuple(map(tuple, moved))) for a, (moved, _) in plain.moves(board).items()}
        return {action: chance for action, chance in found.items() if chance is not None}

    return chances


def exact_values(policy, board):
    analysis = policy.analyze_state(policy.game.from_tiles(board))
    assert analysis.note.startswith("Exact")
    return {action: value for action, value in analysis.values.items() if not math.isnan(value)}


@pytest.mark.parametrize(("table", "slot"), [(SIX, 4), (FIVE, 0)])
def test_a_table_agrees_with_a_plain_recursion(folder, table, slot):
    policy, chances, generator = player(folder), plain_chances(**table), np.random.default_rng(0)
    free, seen = [3, *range(7, 16)], set()
    for _ in range(25):
        board = np.array(START)
        board[1, 2], board.flat[free] = slot, 0
        board.flat[generator.choice(free, 3, replace=False)] = generator.choice([2, 2, 4], 3)
        if expected := chances(board.tolist()):
            assert exact_values(policy, board) == pytest.approx(expected, abs=2e-4)
            seen |= {round(chance, 2) for chance in expected.values()}
    assert len(seen) > 5


def test_a_table_follows_the_envs_chance_of_a_four(tmp_path):
    rules = {"four_probability": 0.5}
    plyground.train_model(CONFIG | {"tables": [SIX], "env_kwargs": rules, "steps": 1}, tmp_path)
    policy = player(tmp_path, plyground.make_game("Game2048-v0", **rules))
    expected = plain_chances(**SIX, four=0.5)(START)
    assert exact_values(policy, START) == pytest.approx(expected, abs=2e-4)
    with pytest.raises(PlygroundError, match=r"built for four_probability=0\.5"):
        player(tmp_path)


def test_play_from_a_start_passes_at_the_rate_that_the_table_states(folder):
    policy, env, games = player(folder, depth=1), gym.make("Game2048-v0").unwrapped, 2_000
    stated, passed = max(exact_values(policy, START).values()), 0
    for seed in range(games):
        env.reset(seed=seed, options={"board": START})
        while (analysis := policy.search(env.state)).note.endswith("6 tiles locked."):
            env.step(analysis.action)
            if GAME.tiles(env.state)[1][2] == 8:
                passed += 1
                break
            if GAME.tile_sum(env.state) - sum(LOCKS.values()) - 4 > 4 + SIX["slack"]:
                break
    assert 0.1 < stated < 0.95
    assert passed / games == pytest.approx(stated, abs=3.5 * math.sqrt(0.25 / games))


def test_a_table_is_found_in_every_symmetry(folder):
    policy = player(folder)
    upright = exact_values(policy, START)
    for flipped in (START, np.fliplr(START)):
        for turns in range(4):
            board = np.rot90(flipped, turns).tolist()
            afterstates = {a: moved for a, (moved, _) in plain.moves(board).items()}
            back = {a: np.rot90(moved, -turns) for a, moved in afterstates.items()}
            back = {a: (b if flipped is START else np.fliplr(b)).tolist() for a, b in back.items()}
            found = {str(back[a]): value for a, value in exact_values(policy, board).items()}
            assert found == {str(plain.move(START, a)[0]): v for a, v in upright.items()}


@pytest.mark.parametrize(
    "rows", [[[8192, 8192, 4096, 2], [2048, 1024, 4, 0]], [[8192, 4096, 2048, 2], [1024, 4, 4, 0]]]
)
def test_no_table_speaks_where_locks_could_merge(folder, rows):
    assert (
        player(folder).analyze_state(GAME.from_tiles(rows + START[2:])).note.startswith("Estimated")
    )


def test_the_cut_keeps_the_likely_boards_and_their_exact_chances(tmp_path):
    plyground.train_model(CONFIG | {"tables": [SIX | {"least_chance": 0.2}], "steps": 1}, tmp_path)
    whole = plain_chances(**SIX)
    likely = {action: chance for action, chance in whole(START).items() if chance >= 0.2}
    assert exact_values(player(tmp_path), START) == pytest.approx(likely, abs=2e-4)
    risks = read_tensors(tmp_path / "model.safetensors")[0]["table0.risks"]
    assert 0 < len(risks) < len(build(Formation(**SIX), 1)["risks"])


def build(formation, threads, stop_at=None):
    builder, layers = TableBuilder(formation, 0.1), 0
    with ThreadPoolExecutor(threads) as pool:
        while not builder.is_done:
            if layers == stop_at:
                saved, builder = builder.arrays(), TableBuilder(formation, 0.1)
                builder.restore(saved)
            builder.advance(pool, threads)
            layers += 1
    return builder.arrays()


@pytest.mark.parametrize(("threads", "stop_at"), [(3, None), (1, 0), (1, 1), (2, 5)])
def test_neither_threads_nor_a_checkpoint_change_a_table(threads, stop_at):
    formation = Formation(locks=5, goal=16, slack=4)
    np.testing.assert_equal(build(formation, threads, stop_at), build(formation, 1))


def test_a_run_that_is_stopped_among_its_tables_resumes_to_the_same_model(
    folder, tmp_path, monkeypatch
):
    advance, calls = TableBuilder.advance, []

    def interrupted(*arguments):
        advance(*arguments)
        calls.append(1)
        if len(calls) == 9:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(TableBuilder, "advance", interrupted)
    with pytest.raises(KeyboardInterrupt):
        plyground.train_model(CONFIG, tmp_path)
    plyground.train_model(CONFIG, tmp_path, resume=True)
    assert len(calls) == 6 + 8  # No layer is worked out twice.
    stored = [read_tensors(one / "model.safetensors")[0] for one in (folder, tmp_path)]
    np.testing.assert_equal(*stored)


exponents = st.sampled_from([0, 0, 1, 2, 8, 9, 9, 10, 10, 11, 13, 15, 15, 16])
boards = st.lists(exponents, min_size=16, max_size=16).map(
    lambda cells: [[1 << e & ~1 for e in cells[row : row + 4]] for row in range(0, 16, 4)]
)


@settings(max_examples=300)
@given(boards)
def test_ranked_boards_move_by_the_rules(board):
    assume(np.sum(board) < 2**18)
    ranks, out = RANKS, np.zeros(5, MOVE)
    end = ranks.write_moves(*ranks.coded(GAME.from_tiles(board)), out, 0)
    expected = [moved for moved, _ in plain.moves(board).values()]
    assume(all(len({t for row in one for t in row if t >= 1024}) <= 6 for one in expected))
    found = [GAME.tiles(ranks.decoded(word, present)) for word, present, _ in out[:end].tolist()]
    assert found == expected


RANKS = Ranks(GAME)


@pytest.mark.parametrize(
    "top_rows",
    [
        [[32768, 32768, 4096, 2], [2048, 4, 8, 0]],
        [[65536, 32768, 16384, 2], [8192, 4096, 2048, 1024]],
        [[65536, 65536, 0, 2], [0, 0, 0, 0]],
    ],
)
def test_it_plays_on_past_32768(folder, top_rows):
    policy, env = player(folder, depth=3), gym.make("Game2048-v0").unwrapped
    env.reset(seed=0, options={"board": top_rows + START[2:]})
    for _ in range(60):
        if GAME.to_move(env.state) == 0:
            analysis = policy.search(env.state)
            assert sorted(analysis.values) == GAME.legal_actions(env.state)
            assert analysis.action == policy.act(env.state)
            assert analysis.action in analysis.values
            env.step(analysis.action)


def test_the_search_agrees_with_a_plain_one(folder):
    network = plyground.load_model(folder).network

    def word(board):
        return RANKS.coded(GAME.from_tiles(board))[0]

    def loss(afterstate, depth):
        if depth == 1:
            return network.loss(word(afterstate))
        later = 0.0
        for spawned, chance in plain.spawns(afterstate):
            losses = [loss(moved, depth - 1) for moved, _ in plain.moves(spawned).values()]
            later += chance * min(losses, default=1.0)
        return network.backed_up(word(afterstate), later)

    board = [[4096, 1024, 512, 512], [256, 64, 4, 32], [2, 16, 8, 4], [4, 2, 0, 2]]
    found = player(folder, depth=3, cutoff=0, margin=10).search(GAME.from_tiles(board))
    expected = {a: 1 - loss(moved, 3) for a, (moved, _) in plain.moves(board).items()}
    assert found.values == pytest.approx(expected, abs=1e-6)
    assert 0 < min(expected.values()) < max(expected.values()) < 1


@pytest.mark.parametrize(
    ("rows", "astray"),
    [
        ([[4096, 1024, 256, 0], [0, 0, 0, 0]], 0),
        ([[1024, 4096, 256, 0], [0, 0, 0, 0]], 2),
        ([[4096, 512, 512, 0], [0, 0, 0, 0]], 0.5),
        ([[4096, 1024, 512, 256], [128, 0, 0, 0]], 0.25 * 1.5),
    ],
)
def test_a_large_tile_out_of_place_costs(folder, rows, astray):
    word = RANKS.coded(GAME.from_tiles(rows + START[2:]))[0]
    assert plyground.load_model(folder).network.cost(word) == pytest.approx(3e-4 * astray)


def test_training_beats_no_training(folder, tmp_path):
    plyground.train_model(CONFIG | {"steps": 1}, tmp_path / "none")
    specs = [f"endgame:model={one},depth=1" for one in (folder, tmp_path / "none")]
    assert plyground.compare("Game2048-v0", specs, games=30, workers=1).pairs[0].ci95[0] > 0


def test_its_folder_is_a_policy_a_rollout_policy_and_a_source_of_recordings(folder):
    recording = plyground.record("Game2048-v0", str(folder), games=1, max_moves=30)
    policy = plyground.make_policy(str(folder), "Game2048-v0")
    assert policy.compiled
    assert policy.predict(recording.observations)[0].tolist() == recording.actions.tolist()
    rollouts = {"name": "montecarlo", "rollout": str(folder), "rollouts": 1, "horizon": 2}
    assert plyground.compare("Game2048-v0", [rollouts], games=1, max_moves=3, workers=1)[0].games


def test_its_folder_is_a_teacher(folder, tmp_path, no_figures):
    pytest.importorskip("torch")
    overrides = {"teacher": str(folder), "steps": 64, "envs": 8, "workers": 1}
    model = plyground.train_model("value-net-distil", tmp_path, overrides=overrides)
    assert model.info.env == "Game2048-v0"


def test_a_clock_deepens_the_search(folder):
    state = GAME.from_tiles([[64, 2, 4, 0], [16, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, 0]])
    assert player(folder, seconds=30, depth=3, margin=10).search(state).depth == 3
    assert player(folder, seconds=1e-6, cutoff=0, margin=10).search(state).depth < 16


def test_analyze_shows_the_exact_chance(folder, cli, tmp_path):
    (position := tmp_path / "board.txt").write_text(json.dumps(START))
    best = max(plain_chances(**SIX)(START).values())
    shown = cli("analyze", "Game2048-v0", position, "--policy", folder).out
    assert f"{best:.3f}"[:4] in shown
    assert "chance of making 8" in shown
    stored = json.loads(cli("analyze", "Game2048-v0", position, "--policy", folder, "--json").out)
    assert stored["values"][str(stored["action"])] == pytest.approx(best, abs=2e-4)


def flip_a_bit(tensors, header):
    tensors["table1.risks"][5] ^= 1


def change_the_design(tensors, header):
    header["architecture"]["four_probability"] = 0.2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (flip_a_bit, "checksum is wrong"),
        (change_the_design, "checksum is wrong"),
        (lambda t, h: t.pop("table0.kept"), "'table0.kept' is missing"),
        (lambda t, h: t.update({"table0.kept": t["table1.kept"]}), "wrong size"),
        (lambda t, h: t.update({"table1.risks": t["table1.risks"][1:]}), "a risk for each"),
        (lambda t, h: t.update(weights=t["weights"][1:]), "do not fit"),
        (lambda t, h: h.update(format=2), "upgrade plyground"),
    ],
)
def test_a_damaged_model_is_refused(folder, tmp_path, damage, message):
    tensors, header = read_tensors(folder / "model.safetensors")
    damage(tensors, header)
    write_tensors(tmp_path / "model.safetensors", tensors, header)
    with pytest.raises(PlygroundError, match=message):
        plyground.load_model(tmp_path)


def test_a_truncated_model_is_refused(folder, tmp_path):
    (tmp_path / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(PlygroundError, match="truncated"):
        plyground.load_model(tmp_path)


def test_it_is_refused_where_it_would_be_wrong(folder):
    for env in ("Tetris-v0", plyground.make_game("Game2048-v0", size=3)):
        with pytest.raises(PlygroundError, match="for 2048 on the 4×4 board"):
            plyground.make_policy(str(folder), env)
    with pytest.raises(PlygroundError, match="chances and not scores"):
        plyground.make_policy(f"expectimax:value={folder}", "Game2048-v0")
    for spec in ("endgame", "endgame:model=ntuple"):
        with pytest.raises(PlygroundError, match="train strongest"):
            plyground.make_policy(spec, "Game2048-v0")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tables": []}, "tables"),
        ({"tables": [{"locks": 4, "goal": 64}]}, "tables.0.locks"),
        ({"tables": [{"locks": 5, "goal": 1024, "slack": 128}] * 12}, "GB of memory"),
        ({"tuples": "0123456"}, "up to 6 different cells"),
        ({"tuples": "00"}, "different cells"),
        ({"env_kwargs": {"size": 5}}, "4×4"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(tmp_path, keys, message):
    with pytest.raises(PlygroundError, match=message):
        plyground.train_model(CONFIG | keys, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_is_extended_and_started_from(folder, tmp_path, no_figures):
    run, before = shutil.copytree(folder, tmp_path / "run"), plyground.load_model(folder).tensors()
    longer = plyground.train_model(CONFIG | {"steps": 300_000, "snapshots": 6}, run, resume=True)
    assert len(list((run / "snapshots").iterdir())) == 2
    assert (longer.tensors()["table1.risks"] == before["table1.risks"]).all()
    assert 0.9 < np.corrcoef(longer.tensors()["weights"], before["weights"])[0, 1] < 1
    keys = {"start_from": folder, "tables": [FIVE], "learning_rate": 1e-30, "steps": 1}
    started = plyground.train_model(CONFIG | keys, tmp_path / "started").tensors()
    assert started["weights"] == pytest.approx(before["weights"])
    assert (started["table0.risks"] == before["table1.risks"]).all()


def test_format_1_opens(data, tmp_path, no_figures):
    expected = pytest.approx(plain_chances(**SIX)(START), abs=2e-4)
    assert exact_values(player(data / "formats" / "endgames-1.safetensors"), START) == expected
    run = shutil.copytree(data / "formats" / "endgames-checkpoint-1", tmp_path / "run")
    plyground.train_model(run / "config.toml", run, resume=True)
    assert exact_values(player(run), START) == expected


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_board_in_another_corner_is_searched_as_if_upright(folder, turns):
    policy = player(folder, depth=2, margin=10)
    board = [[8192, 2048, 64, 2], [4, 16, 32, 0], [8, 2, 0, 0], [0, 0, 0, 2]]
    upright = policy.search(GAME.from_tiles(board)).values
    assert len(set(upright.values())) == 4
    turned = policy.search(GAME.from_tiles(np.rot90(board, -turns))).values
    assert {(action + turns) % 4: value for action, value in upright.items()} == pytest.approx(
        turned
    )


@pytest.mark.parametrize("row", [[2, 8192, 4096, 2048], [0, 0, 0, 256], [0, 2, 2048, 1024]])
def test_a_slip_does_not_turn_the_board(row):
    assert homeward(RANKS.coded(GAME.from_tiles([row, [4, 0, 0, 0], *START[2:]]))[0]) == 0
