"""What results say in a notebook, in a terminal and in their replays."""

import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import own_games  # noqa: F401
import pytest
from scipy import stats

import plyground
from plyground.core.view import view_for
from plyground.report.comparison import comparison_report
from plyground.report.figures import PHONE_WIDTH, new_canvas
from plyground.report.results import load_tuning
from plyground.report.series import find_series
from plyground.report.strength import lines_of, strength_plot
from plyground.runs.records.comparison import (
    GameRecord,
    games_by_policy,
    paired_differences,
    summarize,
)
from plyground.runs.records.groups import iqm_interval
from plyground.runs.records.replays import read_replays


def made_up(scores, **fields):
    games = [
        GameRecord(label, seed, float(score), 1, 1.0)
        for label, own in scores.items()
        for seed, score in enumerate(own)
    ]
    own = games_by_policy(games)
    policies = [summarize(label, played) for label, played in own.items()]
    return plyground.Comparison(
        "Made-v0", {}, 0, {}, policies, paired_differences(own), games=games, **fields
    )


def test_a_notebook_shows_a_table_with_the_best_marked_and_a_short_repr(data):
    noise = np.arange(20) % 2
    result = made_up(
        {"<i>$a$": 10 + noise, "top": 50.1 + noise, "close": 51 - noise}
        | {f"p{n}": n + noise for n in range(8)}
    )
    html = result._repr_html_()
    assert all(text in html for text in ("&lt;i&gt;$a$", "<b>★ top</b>", "☆ close", ">50.60<"))
    assert (html.count("★"), html.count("☆"), "<i>" in html) == (2, 2, False)
    assert "The highest mean: top" in str(result)
    assert (
        repr(result) == "<Comparison on Made-v0, mean: '<i>$a$' 10.50, 'top' 50.60, "
        "'close' 50.50, 'p0' 0.5000, and 7 more>"
    )
    for other in (
        plyground.load_tournament(data / "formats" / "tournament-1"),
        load_tuning(data / "formats" / "tune-1"),
    ):
        assert "<table" in other._repr_html_()
        assert repr(other).startswith(f"<{type(other).__name__} on {other.env}, ")


def test_the_labels_of_close_points_do_not_cover_each_other():
    result = made_up({f"m:n={n}": [100 + n / 50, 110] for n in (5, 10, 20, 40)} | {"r": [1, 2]})
    result["r"].ms_per_move = 1e-3
    series = find_series({one.spec: [one.spec] for one in result.policies})
    with new_canvas(PHONE_WIDTH) as canvas:
        strength_plot(result.policies, lines_of(result.policies, series)).draw(canvas)
        canvas.figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in canvas.figure.axes[0].texts]
    assert len(boxes) == 4
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.usefixtures("no_figures")
def test_learning_curves_say_how_the_methods_differ(tmp_path):
    for name, rate in (("slow", 0.01), ("fast", 0.1)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.toml").write_text(f"seed = 0\ndecay = 1\nrate = {rate}")
        (tmp_path / name / "progress.csv").write_text("steps,eval_score\n1,2\n")
    groups = {name: str(tmp_path / name) for name in ("slow", "fast")}
    page = plyground.write_report(groups=groups, out=tmp_path / "out").read_text()
    assert all(words in page for words in ("slow has rate=0.01.", "fast has rate=0.1."))


def test_a_two_player_comparison_names_its_opponent():
    result = made_up({"a": [1, -1]}, two_player=True)
    result.env_kwargs = {"opponent": "<function Mine.<locals>.first_free at 0x7f00>", "seat": 1}
    assert "the opponent first_free, as player 1. A score is 1 for a win" in str(result)


def test_an_analysis_of_many_actions_has_a_short_repr():
    assert "values={0: 1.5, 2: 3}, visits={}" in repr(plyground.Analysis(2, {0: 1.5, 2: 3}))
    assert "values={7: 0.5, and 360 more}" in repr(
        plyground.Analysis(7, dict.fromkeys(range(361), 0.5))
    )


def test_groups_have_an_iqm_whose_interval_allows_for_the_games_too():
    luck = np.random.default_rng(0).normal(0, 30, 10)
    means = {"a": [100, 101, 102, 103, 110] * 2, "b": [90, 101.5]}
    scores = {f"{name}{n}": mean + luck for name in means for n, mean in enumerate(means[name])}
    result = made_up(scores, groups={name: [s for s in scores if s[0] == name] for name in means})
    (low, high), student = (
        iqm_interval(result, "a"),
        stats.ttest_1samp(102 + luck, 0).confidence_interval(),
    )
    assert low < student.low < student.high < high
    text = " ".join(str(result).split())
    assert f"a 10 {102 + luck.mean():.1f} [{low:.1f}, {high:.1f}]" in text
    assert "a b 80% 16 of 20" in text


@pytest.mark.usefixtures("no_figures")
def test_a_tournament_with_opponents_and_a_limit_says_what_happened(tmp_path):
    entrants, opponents = dict.fromkeys("ab", "random"), {"c": "random"}
    options = {"games": 4, "max_moves": 2, "workers": 1, "out": tmp_path}
    result = plyground.tournament("TicTacToe-v0", entrants, opponents=opponents, **options)
    text = " ".join(str(result).split())
    for words in (
        "at most 2 more moves",
        "a 4 0-0-0",
        "at 2 moves after its opening",
        "1 a 50% [",
        "2 b 50% [",
        "3 is c.",
    ):
        assert words in text
    assert "at most 2 more moves" in (tmp_path / "report.html").read_text()
    replay = read_replays(tmp_path)[0]
    assert (replay.movers, replay.opening, replay.opponent) == ([0, 1, 0, 1], 2, "c")
    assert (replay.finished, replay.ending[:9]) == (False, "Cut short")


@pytest.mark.usefixtures("no_figures")
def test_a_comparisons_replays_name_the_opponents_moves_and_explain_the_median(tmp_path):
    seen = []

    def first_free(observation, mask):
        seen.append(int(np.flatnonzero(mask)[0]))
        return seen[-1]

    arguments = {"opponent": first_free, "seat": 1}
    plyground.compare(
        "TicTacToe-v0", ["random"], games=1, workers=1, env_kwargs=arguments, out=tmp_path / "a"
    )
    (replay,) = comparison_report(tmp_path / "a", None).replays
    replies, game = list(filter(None, replay.replies)), plyground.make_game("TicTacToe-v0")
    assert len(replies) >= max(3, len(replay.actions))
    assert replies == [view_for(game).name(action) for action in seen[-len(replies) :]]
    assert "first_free" in replay.opponent

    result = plyground.compare(
        "Game2048-v0", ["random"], games=2, max_moves=40, workers=1, out=tmp_path / "b"
    )
    middle = comparison_report(tmp_path / "b", None).replays[0]
    assert f"The median, {result[0].median:g}, is halfway" in middle.note
    assert middle.ending == "Cut short by the limit of 40 moves"


def test_the_example_makes_a_curve_a_scaling_figure_and_a_table(tmp_path, monkeypatch):
    save = plyground.report.document._save
    wanted = {("curves", "progress"), ("search", "scaling"), ("search", "strength")}
    monkeypatch.setattr(
        "plyground.report.document._save",
        lambda plot, folder: save(plot, folder) if (folder.name, plot.name) in wanted else ("", ""),
    )
    main = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "paper_figures.py"))["main"]
    main(tmp_path, steps=2_000, games=3, size=2, depths=(1, 2))
    for folder, name in wanted:
        assert "<!-- TD(0)" in (tmp_path / folder / "figures" / f"{name}.svg").read_text()
    assert "<!-- TD(0), depth N -->" in (tmp_path / "search/figures/scaling.svg").read_text()
    assert "TD(0), depth 2 & 3 & 9 &" in (tmp_path / "search" / "table.tex").read_text()
    if shutil.which("pdflatex"):
        paper = r"\documentclass{article}\usepackage{booktabs}"
        paper += r"\begin{document}\input{search/table}\end{document}"
        (tmp_path / "paper.tex").write_text(paper)
        subprocess.run(
            ["pdflatex", "-halt-on-error", "paper"],
            cwd=tmp_path,
            check=True,
            stdin=subprocess.DEVNULL,
        )
