import csv
import shutil

import grid_games  # noqa: F401
import numpy as np
import pytest

import plyground
from plyground import CHANCE, TERMINAL, Grid, PlygroundError
from plyground.train.td.learner import TDConfig, TDLearner
from plyground.train.td.survey import Survey
from plyground.train.td.tuples import grid_tuples
from plyground.util.settings import read_config

pytestmark = pytest.mark.filterwarnings("ignore:.*runs as plain Python")


def config(env, **keys):
    return TDConfig.check(read_config("td-general", {"env": env, "seconds": None} | keys), "config")


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    monkeypatch.setattr("plyground.train.training.write_report", lambda *_, **__: None)


def train(out, env, steps, callback=None, resume=False, **keys):
    overrides = {"env": env, "steps": steps, "workers": 1} | keys
    return plyground.train_model(
        "td-general", out, overrides=overrides, callback=callback, resume=resume
    )


def progress(folder):
    return list(csv.DictReader((folder / "progress.csv").read_text().splitlines()))


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_lone_player_with_chance_nears_the_solver_at_any_scale(scale, tmp_path):
    with pytest.warns(UserWarning, match="GridBets-v0 runs as plain Python"):
        model = train(tmp_path, "GridBets-v0", 6_000, env_kwargs={"scale": scale})
    game = plyground.make_game("GridBets-v0", scale=scale)
    exact, learned = (plyground.make_policy(spec, game) for spec in ("optimal", model))
    for rounds in (1, 2, 3):
        state = (rounds, 0), None
        expected = exact.analyze_state(state).values
        assert learned.analyze_state(state).values == pytest.approx(expected, rel=0.08)
        assert learned.act(state) == 1
    assert float(progress(tmp_path)[-1]["mean_score"]) == pytest.approx(5 * scale, rel=0.4)


def test_two_players_near_the_solver(tmp_path):
    model = train(tmp_path, "GridTicTacToe-v0", 14_000, evaluations=1)
    assert (model.architecture.bound, model.architecture.tuples) == (1, [list(range(9))])
    game = plyground.make_game("GridTicTacToe-v0")
    exact, learned = (plyground.make_policy(spec, game) for spec in ("optimal", tmp_path))
    start, mistakes = game.initial_state(), []
    opened = [game.apply(start, action)[0] for action in range(9)]
    for state in opened + [game.apply(s, a)[0] for s in opened for a in game.legal_actions(s)]:
        values = exact.analyze_state(state).values
        mistakes.append(values[learned.act(state)] < max(values.values()))
    assert np.mean(mistakes) < 0.05
    assert abs(max(learned.analyze_state(start).values.values())) < 0.25  # A draw.
    assert float(progress(tmp_path)[-1]["eval_score"]) > 0.4


def iterated_values(game, discount):
    """Player 0's value of each of Scramble's states."""
    values = np.zeros(24)
    for state in list(range(24)) * 60:
        if (mover := game.to_move(state)) == CHANCE:
            values[state] = sum(
                chance * (game.chance_points(state, after) + values[after])
                for after, chance in game.outcomes(state)
            )
        elif mover != TERMINAL:
            sign, moves = 1 - 2 * mover, [game.apply(state, a) for a in game.legal_actions(state)]
            values[state] = sign * max(points + sign * discount * values[s] for s, points in moves)
    return values


@pytest.mark.parametrize(("players", "seed"), [(1, 2), (2, 4), (2, 5)])
def test_any_mix_of_turns_points_chance_and_circles_is_learned(players, seed, tmp_path):
    arguments = {"players": players, "seed": seed}
    keys = {"env_kwargs": arguments, "discount": 0.7, "exploration": 1, "evaluations": 0}
    model = train(tmp_path, "GridScramble-v0", 6_000, **keys)
    game = plyground.make_game("GridScramble-v0", **arguments)
    met = [state for state in range(17) if model.weights[:, state].any()]
    assert len(met) >= 5
    expected, values = iterated_values(game, 0.7)[met], model.evaluator(game)
    for player in range(players):
        learned = values.evaluate(met, player)[0] * (1 - 2 * player)
        assert np.abs(learned - expected).mean() < 0.1 < np.abs(expected).mean() / 10


def test_a_game_that_can_go_round_in_circles_is_discounted_and_cut():
    trainer = TDLearner(config("GridScramble-v0", steps=1, env_kwargs={"players": 1, "seed": 2}))
    assert trainer.network.info.discount == 0.99
    assert trainer.players[0].longest <= 20_000


def fail_halfway(row):
    if row["steps"] >= 2_000:
        raise KeyError


def test_a_compiled_game_resumes_bit_for_bit(tmp_path):
    keys = {"tuples": "9x5 3x12", "max_weights": 1e5, "coherence_from": 0.7, "evaluations": 0}
    whole = train(tmp_path / "whole", "ConnectFour-v0", 4_000, **keys)
    assert 20_000 < whole.weights.size <= 1e5
    with pytest.raises(KeyError):
        train(tmp_path / "cut", "ConnectFour-v0", 4_000, fail_halfway, **keys)
    resumed = train(tmp_path / "cut", "ConnectFour-v0", 4_000, resume=True, **keys)
    assert whole.weights.any()
    assert (resumed.weights == whole.weights).all()


def test_threads_share_weights_and_nothing_else():
    first, second = TDLearner(
        config("ConnectFour-v0", steps=1, tuples="4x4", workers=2, evaluations=0)
    ).players
    assert np.shares_memory(first.reader.weights, second.reader.weights)
    assert first.reader.indexer is not second.reader.indexer


def test_a_stored_checkpoint_of_a_python_game_resumes(data, tmp_path):
    folder = shutil.copytree(data / "formats" / "grid-checkpoint-1", tmp_path / "run")
    model = plyground.train_model(folder / "config.toml", folder, resume=True)
    assert [int(row["steps"]) for row in progress(folder)][::50] == [42, 2142]
    values = model.evaluator(plyground.make_game("GridBets-v0"))
    assert values.value(((3, 0), "bold"), 0) == pytest.approx(6, rel=0.1)


def test_tuples_follow_a_knight_and_cover_every_line_of_four():
    links = Survey(plyground.make_game("Isolation-v0")).links()
    assert links[24] == [9, 11, 15, 19, 29, 33, 37, 39]
    game = plyground.make_game("ConnectFour-v0")
    survey, grid = Survey(game), Grid.of(game)
    assert (survey.links(), survey.turns, survey.may_not_end) == ({}, {0, 1}, False)
    seen = [
        set(view[cells]) for cells in grid_tuples("auto", grid, survey) for view in grid.cell_maps
    ]
    fours = [
        {7 * (row + n * down) + col + n * across for n in range(4)}
        for row, col in np.ndindex(6, 7)
        for down, across in ((0, 1), (1, 0), (1, 1), (1, -1))
        if row + 3 * down < 6 and 0 <= col + 3 * across < 7
    ]
    assert len(fours) == 69
    assert all(any(four <= cells for cells in seen) for four in fours)


@pytest.mark.parametrize(
    ("env", "keys", "message"),
    [
        ("Pig-v0", {}, "has no grid"),
        ("CartPole-v1", {}, "needs a game's rules"),
        ("GridBets-v0", {"stages": [4]}, "are for 2048"),
        ("GridBets-v0", {"restart_tiles": [4]}, "needs a statistic"),
        ("GridBets-v0", {"tuples": "4x3"}, "of 1 to 2 cells"),
        ("GridBets-v0", {"tuples": [[0, 2]]}, "does not fit"),
        ("GridBets-v0", {"tuples": "long"}, "'100x8 0123'"),
        ("GridBets-v0", {"max_weights": 1}, "too small"),
        ("GridBets-v0", {"env_kwargs": {"scale": 1e40}}, "cannot be learned"),
        ("GridTicTacToe-v0", {"initial_value": 1}, "within the value_bound of 1"),
    ],
)
def test_what_cannot_be_learned_is_refused(env, keys, message):
    with pytest.raises(PlygroundError, match=message):
        TDLearner(config(env, steps=1, **keys))
