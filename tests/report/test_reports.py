"""Reports, stored replays and groups of training seeds."""

import json
import random
import shutil

import gymnasium as gym
import numpy as np
import own_games  # noqa: F401
import pytest
from PIL import Image

import plyground
from plyground import PlygroundError
from plyground.evaluate import evaluation, highlights, trails
from plyground.report.markup import latex_table, markdown_table
from plyground.report.tables import interval
from plyground.report.writing import write_report
from plyground.runs.records.replays import read_replays
from plyground.runs.records.scenes import Scene


def unrepeatable(observation, mask):
    """Like a policy on a clock, it never plays the same game twice."""
    return random.SystemRandom().choice(np.flatnonzero(mask).tolist())


@pytest.fixture
def no_drawing(monkeypatch):
    monkeypatch.setattr(evaluation, "write_report", lambda folder: None)


def replay_by_hand(env_id, replay, **arguments):
    env = gym.make(env_id, **arguments)
    env.reset(seed=replay.seed)
    scene = Scene(env.game)
    frames = [scene.frame(env.state)]
    for action in replay.actions:
        env.step(action)
        frames.append(scene.frame(env.state))
    return frames


@pytest.mark.usefixtures("no_drawing")
def test_replays_are_the_median_and_worst_games_as_played(tmp_path):
    arguments = {"games": 9, "workers": 1, "out": tmp_path}
    result = plyground.compare("Game2048-v0", ["random", unrepeatable], **arguments)
    replays = read_replays(tmp_path)
    assert [(r.policy, r.title, r.scores[-1]) for r in replays] == [
        (label, f"{title} game", pick(result.scores(label)))
        for label in ("random", "unrepeatable")
        for title, pick in (("median", np.median), ("worst", min))
    ]
    for replay in replays:
        assert replay.finished
        assert replay.frames == replay_by_hand("Game2048-v0", replay)

    with (tmp_path / "actions.jsonl").open("a") as file:
        file.write('["cut short by a ki')
    plyground.compare("Game2048-v0", ["random", unrepeatable], resume=True, **arguments)
    assert read_replays(tmp_path) == replays


@pytest.mark.usefixtures("no_drawing")
@pytest.mark.parametrize("policy", ["random", unrepeatable])
def test_a_long_game_keeps_only_its_end(tmp_path, monkeypatch, policy):
    monkeypatch.setattr(highlights, "_REPLAY_CHARACTERS", 16 * 10)
    result = plyground.compare("Game2048-v0", [policy], games=1, workers=1, out=tmp_path / "a")
    (replay,), (game,) = read_replays(tmp_path / "a"), result.games
    assert (replay.first_move, len(replay.actions)) == (game.moves - 10, 10)
    assert replay.scores[-1] == game.score

    monkeypatch.setattr(trails, "MAX_TRAIL_MOVES", 15)
    plyground.compare("Game2048-v0", [policy], games=1, workers=1, out=tmp_path / "b")
    (replay,) = read_replays(tmp_path / "b")
    assert (replay.first_move, len(replay.actions), replay.finished) == (5, 10, False)


@pytest.mark.usefixtures("no_drawing")
def test_a_replay_keeps_an_opponents_moves(tmp_path):
    arguments = {"opponent": unrepeatable, "seat": 1}
    result = plyground.compare(
        "TicTacToe-v0", ["random"], games=5, workers=1, env_kwargs=arguments, out=tmp_path
    )
    game, worst = plyground.make_game("TicTacToe-v0"), read_replays(tmp_path)[-1]
    marks = {"": ".", "#1f6fb2": "X", "#e07b24": "O"}
    last = "".join(marks[worst.scene["palette"][ord(one) - 48][2]] for one in worst.frames[-1])
    assert worst.seat == 1
    assert worst.scores[-1] == min(result.scores(0))
    assert game.to_move(last) == plyground.TERMINAL
    assert all(last[action] == "O" for action in worst.actions)


def test_a_group_of_few_runs_has_their_range_and_no_interval():
    policies = {"seed-0": unrepeatable, "other": "random", "seed-1": unrepeatable}
    policies["seed-2"] = unrepeatable
    result = plyground.compare("Game2048-v0", policies, games=6, workers=1, groups={"g": "seed-*"})
    grouped, means = result.grouped(), [result[f"seed-{n}"].mean for n in range(3)]
    assert [(p.spec, p.runs, p.games) for p in grouped.policies] == [("g", 3, 18), ("other", 1, 6)]
    assert (grouped["g"].ci95, grouped["g"].tile_ci95, grouped.pairs[0].ci95) == (None, {}, None)
    assert (grouped["g"].run_means, grouped["g"].run_range) == (means, (min(means), max(means)))
    assert all(words in str(result) for words in ("range of runs", "too few runs", "The runs"))
    assert grouped.pairs[0].difference == pytest.approx(np.mean(means) - result["other"].mean)
    assert "seed-1" not in str(result)
    assert result.to_dict()["grouped"]["policies"][0]["mean"] == pytest.approx(np.mean(means))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"g": "x*"}, "member of the group 'g'"),
        ({"g": "a"}, "two or more"),
        ({"c": ["a", "b"]}, "label of a policy"),
        ({"g": "[ab]", "h": "[bc]"}, "'b' is in two groups"),
    ],
)
def test_a_bad_group_is_refused(groups, message):
    with pytest.raises(PlygroundError, match=message):
        plyground.compare("Game2048-v0", dict.fromkeys("abc", "random"), groups=groups)


def test_a_group_flag_adds_its_members(cli, tmp_path):
    flags = "--games", 3, "--workers", 1, "--json", "--no-report", "--out", tmp_path
    done = cli("compare", "Game2048-v0", "--group", "G=random", "--group", "G=greedy", *flags)
    assert json.loads(done.out)["groups"] == {"G": ["random", "greedy"]}
    assert plyground.load_results(tmp_path).grouped()["G"].runs == 2
    assert not (tmp_path / "report.html").exists()


def test_report_redraws_a_stored_comparison_with_no_policy(cli, data, tmp_path):
    shutil.copytree(data / "formats" / "replays-1", tmp_path, dirs_exist_ok=True)
    replay = read_replays(tmp_path)[0]
    assert replay.frames == replay_by_hand("Game2048-v0", replay, size=2)
    assert cli("report", tmp_path, "--group", "td=runs/td-*").out == f"{tmp_path / 'report.html'}\n"
    for name in ("strength", "scores", "tiles", "differences"):
        assert Image.open(tmp_path / "figures" / f"{name}.png").width == 1100
        assert "<svg" in (tmp_path / "figures" / f"{name}.svg").read_text()
    assert "| td | 2 | 6 |" in (tmp_path / "table.md").read_text()
    assert "td & 2 & 6 &" in (tmp_path / "table.tex").read_text()


@pytest.mark.parametrize(
    ("run", "picture"), [("tune-1", "progress.png"), ("tournament-1", "figures/ratings.png")]
)
def test_report_tells_a_runs_kind_from_its_files(data, tmp_path, run, picture):
    shutil.copytree(data / "formats" / run, tmp_path, dirs_exist_ok=True)
    page = write_report(tmp_path).read_text()
    assert ("Tuning:" if run == "tune-1" else "Tournament:") in page
    assert Image.open(tmp_path / picture).width == 1100


@pytest.mark.parametrize("rows", ["", "1,10,,,0.5\n2,20,300,nan,\n3,30,400,1234,inf\n"])
def test_a_training_report_copes_with_gaps(tmp_path, rows):
    (tmp_path / "progress.csv").write_text("seconds,steps,mean_score,eval_score,loss\n" + rows)
    write_report(tmp_path)
    assert Image.open(tmp_path / "progress.png").width == 1100
    assert ("| 30 | 3.0 | 400.0 | 1,234 |" in (tmp_path / "table.md").read_text()) == bool(rows)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("replays.json", '{"format": 3}', "upgrade plyground"),
        ("replays.json", '{"format": 1, "replays": [{}]}', "replays.json is damaged"),
        ("results.json", '{"format": 1, "kind": "tune"}', "not as tune wrote it"),
        ("results.json", '{"format": 1, "kind": "other"}', "holds no results"),
    ],
)
def test_report_says_what_is_wrong_with_a_folder(cli, data, tmp_path, name, text, message):
    shutil.copytree(data / "formats" / "replays-1", tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text(text)
    done = cli("report", tmp_path)
    assert done.status == 2
    assert message in done.err


def test_a_bound_that_rounds_to_zero_has_no_sign():
    assert interval((-0.004, 0.3), scale=150) == "[0.0, 0.3]"
    assert interval((-0.4, 0.3), scale=150) == "[-0.4, 0.3]"


def test_labels_stay_text_in_markdown_and_latex():
    table = [["policy", "95% interval"], ["[a](b)|<i>_$x$\\input{y}\n&", "[-1, 2]"]]
    assert markdown_table(table).splitlines()[2] == (
        r"| \[a\](b)\|\<i\>\_\$x\$\\input{y}\\n\& | [-1, 2] |"
    )
    assert latex_table(table).splitlines()[5] == (
        r"{[}a{]}(b)\textbar{}\textless{}i\textgreater{}\_\$x\$\textbackslash{}input\{y\}"
        r"\textbackslash{}n\& & {[}$-$1, 2{]} \\"
    )
