"""Grading against a reference's values, and on a recording's positions."""

import gymnasium as gym
import numpy as np
import pytest

import plyground
from plyground import FunctionModel, PlygroundError
from plyground.report.grades import Grading

ENV, SMALL = "Game2048-v0", {"size": 2}


def grade(policies=("random",), **options):
    return plyground.grade(ENV, policies, **{"env_kwargs": SMALL, "workers": 1} | options)


def first_legal(observation, mask):
    return int(mask.argmax())


def filled(boards):
    return np.sin(boards.reshape(len(boards), -1) @ np.arange(boards[0].size))


@pytest.fixture(scope="module")
def recording():
    return plyground.record(ENV, first_legal, games=12, env_kwargs=SMALL)


def test_regret_on_a_recording_is_the_references_best_less_the_chosen(recording):
    reference = {"name": "expectimax", "depth": 2, "value": filled}
    result = grade(
        {"mine": first_legal, "own": reference}, positions=recording, reference=reference
    )
    policy = plyground.make_policy(reference, gym.make(ENV, **SMALL))
    values = [policy.analyze(board).values for board in recording["observations"]]
    lost = [max(v.values()) - v[a] for v, a in zip(values, recording["actions"], strict=True)]
    assert [one.regret for one in result.answers[: len(lost)]] == pytest.approx(lost)
    assert (result["mine"].regret, result["own"].regret) == (pytest.approx(np.mean(lost)), 0)
    assert (result.positions, result.units) == (len(lost), "the game's points")
    worst = result.costliest[0]
    assert (worst.policy, worst.regret) == ("mine", pytest.approx(max(lost)))
    assert lost[worst.position] == pytest.approx(max(lost))
    assert {one.policy for one in result.costliest} == {"mine"}


def test_a_perfect_reference_agrees_with_the_solver(recording):
    exact, judged = (grade(positions=recording, reference=one) for one in (None, "optimal"))
    assert judged.answers == exact.answers
    assert judged["random"].regret > 0
    drawn = grade(reference="optimal", games=20)
    assert drawn.positions == drawn.games > 15
    assert drawn["random"].regret > 0


def test_units_are_points_or_are_named(recording):
    plain = grade(positions=recording, reference=FunctionModel(filled))
    scaled = FunctionModel(lambda boards: filled(boards) / 8, reward_scale=1 / 8)
    assert grade(positions=recording, reference=scaled)[0].regret == pytest.approx(plain[0].regret)
    for reference, units in (
        (FunctionModel(filled, reward="log_score", discount=0.9), "log_score, discounted by 0.9"),
        ("greedy", "heuristic, which are not points"),
        ("optimal:target_tile=16", "chance of the tile"),
    ):
        assert units in " ".join(str(grade(positions=recording, reference=reference)).split())


def test_a_users_reward_changes_a_references_units_and_not_the_solvers(recording):
    plyground.register_reward(ENV, "graded_moves", lambda before, action, after, points: 1.0)
    shaped = {"positions": recording, "env_kwargs": SMALL | {"reward": "graded_moves"}}
    assert grade(**shaped).answers == grade(positions=recording).answers
    assert grade(**shaped, reference="optimal").units == "the reward graded_moves"


def test_intervals_count_games_and_not_rows(recording):
    once = {name: recording[name] for name in ("observations", "masks", "episodes")}
    often = {name: np.concatenate([rows] * 9) for name, rows in once.items()}
    often["episodes"] += 12 * np.arange(9).repeat(len(once["episodes"]))
    few, many = (grade([first_legal], positions=rows) for rows in (once, often))
    assert many.games == few.games > 9
    errors = np.array([one.regret for one in few.answers]) - few[0].regret
    by_games = np.linalg.norm(np.bincount(once["episodes"], errors)) / len(errors)
    by_rows = errors.std() / np.sqrt(9 * len(errors))
    assert np.ptp(many[0].regret_ci95) > 4 * by_games > 6 * by_rows
    alone = {name: rows[once["episodes"] == 0] for name, rows in once.items()}
    assert grade(positions=alone)[0].regret_ci95 is None


def test_a_recording_whose_observations_give_no_state_is_played_again(recording):
    space = gym.spaces.Box(0, 99, (1,), np.float32)
    plyground.register_observation(
        ENV, "graded_sum", space, lambda cells, out: out.fill(cells.sum())
    )
    own = SMALL | {"observation": "graded_sum"}
    summed = plyground.record(ENV, first_legal, games=12, env_kwargs=own)
    expected = grade([first_legal], positions=recording).answers
    assert grade([first_legal], positions=summed, env_kwargs=own).answers == expected
    with pytest.raises(PlygroundError, match="graded_sum"):
        grade(positions=summed)


def test_what_cannot_be_graded_is_refused_before_the_folder_is_made(recording, tmp_path):
    turned = dict(recording) | {"masks": recording["masks"][:, ::-1]}
    for options, message in (
        ({"reference": "random"}, "no values"),
        ({"reference": first_legal, "positions": recording}, "no values"),
        ({"reference": "mcts:simulations=1", "positions": recording}, "regret needs them all"),
        ({"reference": "greedy", "positions": "solved.jsonl"}, "A reference gives the values"),
        ({"positions": recording, "env_kwargs": {"size": 3}}, "'size': 2"),
        ({"positions": recording, "max_states": 5}, "--reference"),
        ({"positions": turned}, "other legal actions"),
        ({"positions": tmp_path / "none.npz"}, "Cannot read"),
    ):
        with pytest.raises(PlygroundError, match=message):
            grade(out=tmp_path / "out", **options)
    with pytest.raises(PlygroundError, match="not of ConnectFour"):
        plyground.grade("ConnectFour-v0", ["random"], positions=recording, reference="greedy")
    assert not (tmp_path / "out").exists()


def test_the_command_reports_the_costliest_boards(cli, tmp_path):
    file, out = tmp_path / "games.npz", tmp_path / "out"
    plyground.record(ENV, "random", games=5, env_kwargs=SMALL, out=file)
    words = f"grade {ENV} random --env size=2 --reference optimal --workers 1".split()
    assert "valued by optimal" in cli(*words, "--positions", file, "--out", out).out
    stored = Grading._read(out)
    assert (stored.reference, len(stored.costliest)) == ("optimal", 6)
    page = (out / "report.html").read_text()
    assert page.count('class="squares"') == page.count("(played)") == 6
