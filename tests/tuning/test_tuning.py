import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from plyground import PlygroundError, compare, make_game, make_policy
from plyground.report.results import load_tuning
from plyground.runs.journal import Journal
from plyground.tuning import search as tuning
from plyground.tuning.methods import cmaes, genetic
from plyground.tuning.search import METHODS, tune
from plyground.util.errors import RunFailed
from plyground.util.settings import read_config

SMALL = {"width": 10, "height": 10}
COMMON = {"env": "Tetris-v0", "env_kwargs": SMALL, "games": 4, "final_games": 6, "workers": 1}
FEATURES = ["height", "lines", "holes"]
GRID = COMMON | {"method": "grid", "weights": {"height": [1, -1], "holes": [-5, 0, 5]}}
GENETIC = COMMON | {"method": "genetic", "features": FEATURES, "generations": 3}
CMAES = GENETIC | {"method": "cmaes", "population": 8}


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(tuning, "write_report", lambda folder: None)


def trials(folder):
    with (folder / "trials.csv").open() as file:
        return [row | {"seconds": None} for row in csv.DictReader(file)]


def timeless(result):
    return result.to_dict() | {"seconds": None}


def mean_of(spec, seed, games, **extra):
    result = compare(
        "Tetris-v0", [spec], games=games, seed=seed, env_kwargs=SMALL, workers=1, **extra
    )
    return result[0].mean


def test_a_grid_plays_every_combination_on_the_same_seeds(tmp_path, no_report):
    result, rows = tune(GRID, tmp_path), trials(tmp_path)
    tried = [(float(row["weight_height"]), float(row["weight_holes"])) for row in rows]
    assert tried == [(height, holes) for height in (1, -1) for holes in (-5, 0, 5)]
    (first_seed,) = {int(row["first_seed"]) for row in rows}
    assert [float(row["mean"]) for row in rows] == [mean_of(r["spec"], first_seed, 4) for r in rows]
    assert result.spec == "greedy:value=-1*height-5*holes"
    assert first_seed >= result.seed + result.games
    assert result.mean == mean_of(result.spec, result.seed, 6)
    assert mean_of(str(tmp_path), result.seed, 6) == result.mean  # The folder is that policy.
    assert load_tuning(tmp_path) == result
    assert timeless(tune(tmp_path / "config.toml")) == timeless(result)


def test_the_command_prints_a_spec_and_writes_its_files(tmp_path, cli):
    flags = "--env height=10 --workers 1 --set generations=2 --set games=2 --set final_games=3"
    command = ["tune", "tetris-genetic", "--out", tmp_path, *flags.split()]
    done = cli(*command)
    assert done.status == 0, done.err
    stored = json.loads((tmp_path / "results.json").read_text())
    assert (stored["kind"], stored["trials"], stored["games"]) == ("tune", 32, 3)
    assert done.out.splitlines()[-1] == stored["spec"]
    assert (tmp_path / "progress.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "report.html").exists()
    assert "--force" in cli(*command).err
    assert "seed was 0" in cli(*command, "--resume", "--seed", 1).err


@pytest.mark.parametrize("config", [GRID, GENETIC | {"mutation_rate": 0.5}, CMAES])
def test_a_resumed_run_equals_an_unbroken_one(config, tmp_path, monkeypatch, no_report):
    whole, add, played = tune(config, tmp_path / "whole"), Journal.add, []
    total = len((tmp_path / "whole/journal.jsonl").read_text().splitlines())

    def add_and_stop(journal, entry):
        add(journal, entry)
        played.append(entry)
        if len(played) in (3, total // 2, total - 2):  # The last is among the winner's games.
            raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "add", add_and_stop)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            tune(config, tmp_path / "broken", resume=True)
    for _ in range(2):  # The second finds it finished.
        assert timeless(tune(config, tmp_path / "broken", resume=True)) == timeless(whole)
    assert trials(tmp_path / "broken") == trials(tmp_path / "whole")
    assert len(played) == total


def test_results_do_not_depend_on_where_games_run():
    here = timeless(tune(CMAES))
    with ThreadPoolExecutor(2) as executor:
        assert timeless(tune(CMAES, executor=executor)) == here
    assert timeless(tune(CMAES | {"workers": 2})) == here


def test_the_genetic_scheme_keeps_winners_spares_losers_and_breeds():
    tuner = genetic.GeneticTuner(
        genetic.GeneticConfig.check(GENETIC | {"features": list("abcdefgh")}, "test")
    )
    before = tuner.ask()
    assert len(before) == 16
    assert -10 <= np.min(before) < -9 < 9 < np.max(before) <= 10
    tuner.tell(range(16))
    after = tuner.ask()
    winners, spared = ([before.index(one) for one in part] for part in (after[:8], after[8:12]))
    assert len({*winners, *spared}) == 12
    losers = sorted(set(range(16)) - set(winners))
    assert all(winner > loser for winner, loser in zip(sorted(winners), losers, strict=True))
    parents = [
        {winner for winner in winners if set(child) & set(before[winner])} for child in after[12:]
    ]
    assert [len(pair) for pair in parents] == [2] * 4
    assert set().union(*parents) == set(winners)
    assert (np.array(after[12:])[:, None] == np.array(after[:8])).any(axis=1).all()


def test_mutation_changes_only_children():
    config = genetic.GeneticConfig.check(GENETIC | {"population": 8, "mutation_rate": 1}, "test")
    tuner = genetic.GeneticTuner(config)
    genes = tuner.ask()
    tuner.tell(range(8))
    assert np.isin(tuner.ask(), genes).sum(axis=1).tolist() == [3] * 6 + [0] * 2


@pytest.mark.parametrize("peak", [[3.0, -2.0, 0.5], [2.0]])
def test_cmaes_finds_a_known_peak_and_then_stops(peak):
    config = cmaes.CmaesConfig.check(CMAES | {"features": FEATURES[: len(peak)]}, "test")
    tuner = cmaes.CmaesTuner(config)
    for _ in range(1_000):
        if not tuner.ask():
            break
        tuner.tell([-np.sum((candidate - peak) ** 2) for candidate in tuner.asked])
    assert not tuner.ask()
    assert tuner.favourite() == pytest.approx(peak)


@pytest.mark.parametrize("config", [GENETIC, CMAES])
def test_evolution_beats_the_best_simple_bot(config):
    result = tune(config | {"generations": 8, "games": 20, "final_games": 200})
    assert result.ci95[0] > 1.3 * mean_of("greedy:value=aggregate_height", 0, 200)


def test_budgets():
    assert (tune(GENETIC | {"target": 0}).stopped_by, tune(GRID).stopped_by) == (
        "target",
        "finished",
    )
    result = tune(CMAES, overrides={"seconds": 1e-6})
    assert (result.stopped_by, result.trials, result.games) == ("seconds", 1, 6)


def test_other_objectives_and_games_cut_short():
    result = tune(GRID | {"objective": "Moves", "max_moves": 12})
    assert (result.objective, result.mean, result.truncated) == ("moves", 12, 6)
    tiles = {"env": "Game2048-v0", "env_kwargs": {}, "objective": "max_tile", "final_games": 1}
    assert tune(GRID | tiles | {"weights": {"empty": [1, -1]}}).mean in 2 ** np.arange(5, 12)


@pytest.mark.parametrize(
    ("policy", "spec"),
    [
        ("expectimax:depth=2", "expectimax:depth=2,value=-1*holes"),
        ({"name": "expectimax", "depth": 2}, "expectimax:depth=2,value=-1*holes"),
        ("greedy:value=bcts+{weights}", "greedy:value=bcts+-1*holes"),
    ],
)
def test_any_planner_takes_the_weights(policy, spec):
    result = tune(GRID | {"policy": policy, "weights": {"holes": [-1]}, "max_moves": 10})
    assert result.spec == spec
    assert result.mean == mean_of(spec, 0, 6, max_moves=10)


def test_a_failing_game_stops_the_run_with_its_position(monkeypatch):
    monkeypatch.setattr("plyground.Policy.seed", lambda self, seed=None: seed and 1 / 0)
    with pytest.raises(RunFailed, match=r"(?s)seed 10000000.*piece.*ZeroDivisionError"):
        tune(GRID)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (GRID | {"method": "cmeas"}, "Did you mean 'cmaes'"),
        (GRID | {"weights": {"hols": [1]}}, "Did you mean 'holes'"),
        (GRID | {"weights": {"holes": []}}, "weights.holes"),
        (GRID | {"weights": {"holes": [float("nan")]}}, "finite"),
        (GRID | {"weights": {"holes": [True]}}, "weights.holes"),
        (GRID | {"weights": dict.fromkeys(FEATURES, range(50))}, "125,000 combinations"),
        (GRID | {"objective": "max_tile"}, "Choices: score, moves, lines"),
        (GRID | {"policy": "random"}, "option of random 'value'"),
        (GRID | {"policy": "greedy:value=bcts"}, "leave out value"),
        (GRID | {"seconds": -1}, "seconds"),
        (GENETIC | {"populaton": 8}, "Did you mean 'population'"),
        (GENETIC | {"population": 10}, "multiple of 4"),
        (GENETIC | {"population": 100_000, "games": 10**7}, "GB of memory"),
        (GENETIC | {"weight_range": [1, 1]}, "lower bound"),
        (GENETIC | {"generations": None}, "set a budget"),
        (GENETIC | {"features": ["holes", "Holes"]}, "twice"),
        (GENETIC | {"features": ["holes,depth=3"]}, "not one heuristic"),
        (CMAES | {"start": {"hole": 1}}, "Did you mean 'holes'"),
    ],
)
def test_a_bad_config_is_refused_before_anything_is_written(config, message, tmp_path):
    with pytest.raises(PlygroundError, match=message):
        tune(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["tetris-genetic", "tetris-cmaes", "corner-grid"])
def test_shipped_configs_make_policies(name):
    values = read_config(name)
    config_type, tuner = METHODS[values["method"]]
    config = config_type.check(values, name)
    spec = config.spec(tuner(config).ask()[-1])
    assert make_policy(spec, make_game(config.env, **config.env_kwargs)).compiled


def test_a_stored_run_of_format_1_is_read_and_resumed(data, tmp_path, no_report):
    stored = load_tuning(data / "formats/tune-1")
    folder = shutil.copytree(data / "formats/tune-1", tmp_path / "run")
    journal = (folder / "journal.jsonl").read_text()
    (folder / "results.json").unlink()
    resumed = tune(folder / "config.toml", folder, resume=True)
    assert (resumed.spec, resumed.mean) == (stored.spec, stored.mean)
    assert (folder / "journal.jsonl").read_text() == journal

    (folder / "results.json").unlink()
    (folder / "journal.jsonl").write_text("[1, 2]\n")
    with pytest.raises(PlygroundError, match="damaged"):
        tune(folder / "config.toml", folder, resume=True)
