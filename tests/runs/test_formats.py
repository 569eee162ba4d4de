"""Files as each release wrote them. These must open for ever, so never regenerate them."""

import shutil

import own_games  # noqa: F401
import pytest

import plyground

ENV = "Game2048-v0"


def action_values(model):
    game = plyground.make_game(ENV, size=2)
    return (
        plyground.make_policy(model, game).analyze_state(game.from_tiles([[2, 2], [4, 0]])).values
    )


STORED_VALUES = pytest.approx({1: 66.816042, 2: 65.332077, 3: 66.816042})


def test_an_ntuple_model_and_its_config(data, tmp_path):
    folder = data / "formats" / "ntuple-1"
    assert action_values(folder) == STORED_VALUES
    assert action_values(plyground.train_model(folder / "config.toml", tmp_path)) == STORED_VALUES


def test_a_td_checkpoint(data, tmp_path):
    folder = shutil.copytree(data / "formats" / "checkpoint-1", tmp_path / "run")
    model = plyground.train_model(folder / "config.toml", folder, resume=True)
    assert action_values(model) == STORED_VALUES


def test_a_comparison_and_its_journal(data, tmp_path):
    folder = shutil.copytree(data / "formats" / "comparison-1", tmp_path / "run")
    stored = plyground.load_results(folder)
    assert (stored.scores("random"), stored["greedy"].median) == ([1612, 652, 460], 4580)
    options = {"games": 3, "workers": 1, "out": folder, "resume": True, "report": False}
    resumed = plyground.compare(ENV, ["random", "greedy"], **options)
    assert resumed["greedy"] == stored["greedy"]  # Even the times, so the stored games are kept.


def test_the_envs_random_stream_is_as_released():
    result = plyground.compare(ENV, ["random", "greedy"], games=3, workers=1)
    assert (result.scores(0), result.scores(1)) == ([1612, 652, 460], [4584, 3648, 4580])


def test_a_tournament_that_was_killed_part_way(data, tmp_path):
    folder = shutil.copytree(data / "formats" / "tournament-1-unfinished", tmp_path / "run")
    options = {"games": 6, "workers": 1, "max_moves": 20, "out": folder, "report": False}
    resumed = plyground.tournament(
        "Pig-v0", ["random", "alphabeta:depth=2"], resume=True, **options
    )
    as_released = [(1, 4), (1, 4), (1, 5), (1, 5), (0, 5), (1, 6)]
    assert [(game.result, len(game.actions)) for game in resumed.games] == as_released
    assert resumed.games[0].seconds[0] == 3.998500005764072e-05  # The stored game is kept.
