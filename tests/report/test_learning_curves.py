"""Several runs in one figure, and a user's own progress.csv."""

import csv
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from plyground import PlygroundError, write_report
from plyground.report.averaging import points_of
from plyground.runs.records.progress import read_progress

COLUMNS = "at", "mean", "ci95_low", "ci95_high", "range_low", "range_high"


@pytest.fixture(autouse=True)
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    """A run whose score is `slope` times its steps, with 100 steps a second."""

    def write(name, steps=(100, 200), slope=1.0, config="", column="eval_score"):
        (folder := tmp_path / name).mkdir()
        rows = "".join(f"{n},{n / 100},{slope * n}\n" for n in steps)
        (folder / "progress.csv").write_text(f"steps,seconds,{column}\n{rows}")
        if config:
            (folder / "config.toml").write_text(config)

    return write


def curve(out, method, against="steps"):
    with (out / "curves.csv").open() as file:
        rows = [r for r in csv.DictReader(file) if (r["method"], r["against"]) == (method, against)]
    return np.array([[r[n] or "nan" for n in COLUMNS] for r in rows], float).T


def test_curves_and_baselines_share_a_figure(cli, data, run, tmp_path):
    shutil.copytree(data / "formats" / "replays-1", "versus")
    config = 'env = "Game2048-v0"\nenv_kwargs = { size = "2x2", reward = "log_score" }'
    for seed in range(3):
        run(f"a-{seed}", slope=1 + seed / 10, config=config)
    for seed in range(10):
        run(f"b-{seed}", slope=2 + seed / 10)
    run("mine")
    (tmp_path / "a-0.log").touch()
    done = cli("report", "versus", "mine", "--group", "A=a-*", "--group", "B=b-?", "--out", "paper")
    out = tmp_path / "paper"
    assert done.status == 0, done.err
    for name in ("progress", "progress-time"):
        assert Image.open(out / "figures" / f"{name}.png").width == 1100
        assert all(
            f"<!-- {text} -->" in (out / "figures" / f"{name}.svg").read_text()
            for text in ("A: 3 runs, range", "B: 10 runs, 95% interval", "mine", "runs/td-0")
        )
    at, mean, low, high, least, most = curve(out, "A")
    assert (at.tolist(), mean.tolist()) == ([100, 200], [110, 220])
    assert np.isnan([low, high]).all()
    assert (least.tolist(), most.tolist()) == ([100, 200], [120, 240])
    low, high = curve(out, "B")[2:4, -1]
    student = stats.ttest_1samp(range(400, 600, 20), 0).confidence_interval()
    assert low < student.low < student.high <= high < 1.1 * student.high
    assert curve(out, "A", "seconds")[0].tolist() == [1, 2]
    assert np.isnan(curve(out, "mine")[2:4]).all()
    table, page = (out / "table.md").read_text(), (out / "report.html").read_text()
    assert re.search(
        r"\| A \| 3 \| 220.0 \| - \| 200.0 to 240.0 \| evaluation games \| 200 \| 2.000 ", table
    )
    assert "No config.toml names the env of B; mine." in table
    assert all(words in page for words in ("Interquartile mean", "Probability of improvement"))


@pytest.mark.usefixtures("no_figures")
def test_a_mean_covers_only_what_every_run_reached(run, tmp_path):
    run("a-0", (0, 100, 200, 300, 1000), 1, "seed = 0\nlearning_rate = 1")
    run("a-1", (50, 250), 3, "seed = 0\nlearning_rate = 2")
    run("b-0", (10, 20), column="mean_score")
    run("b-1", (30, 40), column="mean_score")
    (tmp_path / "a-2").mkdir()
    write_report(groups={"a": "a-*", "b": ["b-0", tmp_path / "b-1"]}, out="out")
    at, mean, *_ = curve(tmp_path / "out", "a")
    assert at.tolist() == [50, 100, 200, 250]
    assert mean.tolist() == (2 * at).tolist()
    table = (tmp_path / "out" / "table.md").read_text()
    assert re.search(r"\| a \| 2 \| 500.0 \|.*\| evaluation games \| 250 \| 2.500 ", table)
    for words in (
        "stops with the shortest, a-1",
        "share a seed",
        r"seed: learning\_rate",
        "a-2 is left out",
        "b have no stretch",
        "may include exploration",
    ):
        assert words in table


def test_a_log_of_every_game_is_averaged_in_stretches():
    steps = np.arange(1, 1001.0)
    at, means = points_of(steps, np.where(steps % 2, 0, 10), 25)
    assert (at.tolist(), means.tolist()) == (list(range(40, 1001, 40)), [5] * 25)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "tetris"], "a is on Game2048-v0 size=4 and tetris on Tetris-v0"),
        (["--group", "g=[as]*"], "small on Game2048-v0 size=3"),
        (["a", "versus"], "versus on Game2048-v0 size=2"),
        (["--group", "g=a", "--group", "g=games"], "only eval_score and others only mean_score"),
        (["--group", "g=a", "--group", "h=./a/progress.csv"], "in two groups"),
        (["a", "--group", "g=nothing-*"], "matches nothing"),
        (["losses"], "has no scores"),
        ([], "Give training runs"),
        (["default", "--out", "a"], "holds a run"),
    ],
)
def test_what_does_not_belong_together_is_refused(cli, data, run, tmp_path, arguments, message):
    shutil.copytree(data / "formats" / "replays-1", "versus")
    run("a", config='env = "Game2048-v0"\nenv_kwargs.size = 4')
    run("default", config='env = "Game2048-v0"')
    run("small", config='env = "Game2048-v0"\nenv_kwargs.size = 3')
    run("tetris", config='env = "Tetris-v0"')
    run("games", column="mean_score")
    run("losses", column="loss")
    done = cli("report", "--out", "out", *arguments)
    assert (done.status, message in done.err) == (2, True), done.err
    assert not (tmp_path / "out").exists()


@pytest.mark.usefixtures("no_figures")
def test_a_default_is_the_same_env_and_a_users_file_is_not_overwritten(run, tmp_path):
    run("a", config='env = "Game2048-v0"\nenv_kwargs.size = [4, 4]')
    run("b", config='env = "Game2048-v0"')
    assert write_report(["a", "b"], out="out") == write_report(["b"], out="out")
    (tmp_path / "table.tex").write_text("mine")
    with pytest.raises(PlygroundError, match="never overwrites"):
        write_report(["a", "b"], out=".")


@pytest.mark.parametrize(
    "text",
    [
        "steps,eval_score\n1000,1234.5\n2000,-7",
        "\ufeffMy run\r\n\r\nSteps; Eval score;note\r\n1.000;1.234,5;ok\r\n;;\r\n2.000;−7;\r\n",
        ',step,eval_score\n0,"1,000","1,234.5"\n,step,eval_score\n1,2e3,-7\n',
        "# steps\teval_score\tloss\n1 000\t1234.5\tN/A\n2000.0\t-7\n",
        "eval/mean_reward,time/total_timesteps\n1234.5,1000\n-7,2000\n",
    ],
)
def test_progress_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "p.csv").write_bytes(text.encode())
    columns = read_progress(tmp_path / "p.csv")
    assert (columns["steps"].tolist(), columns["eval_score"].tolist()) == (
        [1000, 2000],
        [1234.5, -7],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("episode,score\n1,2\n", "no header with a column named steps"),
        ("steps;score\n10;1.234\n", "line 2: mean_score '1.234' could have a decimal mark or"),
        ("steps,score\n10,1,5\n", "line 2, has more cells"),
        ("steps,score\n10,1\n20,high\n", "line 3: mean_score 'high' is not a number"),
        ("steps,score\n10,1\n,2\n", "line 3: steps '' is not a whole number"),
        ("steps,score\n10,1\n20,2\n10,3\n", "line 4: steps falls"),
        ("steps,seed,score\n10,0,1\n10,1,2\n", "more than one seed"),
        ("steps,score,Score\n", "two columns"),
    ],
)
def test_a_doubtful_progress_file_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(PlygroundError, match=message):
        read_progress(tmp_path / "p.csv")
