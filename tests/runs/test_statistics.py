"""Intervals hold the true value, and tables show what went wrong in the games."""

import json
import math
import shutil
from dataclasses import replace
from string import ascii_lowercase

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import plyground
from plyground.report.writing import write_report
from plyground.runs.records.comparison import (
    GameRecord,
    games_by_policy,
    paired_differences,
    summarize,
)
from plyground.runs.records.failures import Failure
from plyground.runs.records.matches import Match, RefereedMatch
from plyground.runs.records.statistics import mean_interval, rate_interval
from plyground.runs.records.tournament import tally


def from_games(games, env="Isolation-v0", **fields):
    own = games_by_policy(games)
    policies = [summarize(label, played) for label, played in own.items()]
    return plyground.Comparison(
        env, {}, 0, {}, policies, paired_differences(own), games=games, **fields
    )


def from_scores(scores, **fields):
    games = [
        GameRecord(label, seed, float(score), 1, 1.0)
        for label, own in scores.items()
        for seed, score in enumerate(own)
    ]
    return from_games(games, **fields)


def from_matches(results, ending="finished", **fields):
    """`results` has, for each pair, a's result in each opening from the two seats."""
    games = [
        Match(seats, seed, (result, 1 - result), ending, [seed], (0.0, 0.0))
        for (a, b), openings in results.items()
        for seed, (first, second) in enumerate(openings)
        for seats, result in (((a, b), first), ((b, a), 1 - second))
    ]
    labels = {label: {} for pair in results for label in pair}
    tallied = tally(labels, [RefereedMatch(game, (1, 1), (0, 0)) for game in games])
    rules = None, None, 2, None
    return plyground.Tournament("Isolation-v0", {}, 0, {}, *rules, *tallied, games=games, **fields)


def holds(bounds, truth):
    return bounds[0] - 1e-9 <= truth <= bounds[1] + 1e-9


def test_a_rate_is_held_92_times_in_100_whatever_it_is():
    rates = np.linspace(0, 1, 1_001)[:, None]
    for count in (*range(5, 40), 100):
        low, high = np.array([rate_interval(k, count) for k in range(count + 1)]).T
        chances = stats.binom.pmf(range(count + 1), count, rates)
        assert (chances * ((low <= rates) & (rates <= high))).sum(1).min() >= 0.92
    wilson = stats.binomtest(50, 100).proportion_ci(method="wilson")
    assert rate_interval(50, 100) == pytest.approx(tuple(wilson), abs=0.002)


def test_wins_and_successes_have_wilsons_interval():
    result = from_scores({"a": [1] * 10, "b": [1] * 10}, two_player=True)
    assert result["a"].ci95 == pytest.approx((0.445, 1), abs=0.001)
    assert result.pairs[0].ci95 == pytest.approx((-0.65, 0.65), abs=0.05)
    assert mean_interval([1] * 10) == pytest.approx((0.722, 1), abs=0.001)
    assert mean_interval([1] + [0] * 19) == pytest.approx((0.002, 0.236), abs=0.001)


def test_compare_knows_that_a_game_for_two_can_be_lost():
    result = plyground.compare("Isolation-v0", ["alphabeta:depth=6"], games=4, workers=1)
    assert result.scores(0) == [1] * 4
    assert result[0].ci95 == pytest.approx((2 * 0.04**0.25 - 1, 1))


def test_symmetric_scores_have_students_interval():
    scores = np.arange(-15, 16)
    student = stats.ttest_1samp(scores, 0).confidence_interval()
    assert mean_interval(scores) == pytest.approx(tuple(student))


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-1, 1), min_size=2) | st.lists(st.integers(-999, 999), min_size=2),
    st.booleans(),
)
def test_an_interval_surrounds_its_mean_and_is_never_a_point(scores, cut):
    low, high = mean_interval(scores, cut)
    assert low < high
    assert holds((low, high), np.mean(scores))
    assert low >= 0 or min(scores) < 0
    assert -1 <= low < high <= 1 or max(map(abs, scores)) > 1


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.exponential(size=size),  # Tetris.
        lambda rng, size: rng.poisson(0.01, size),  # Random Tetris.
        lambda rng, size: rng.choice([-1, 1], size, p=[0.07, 0.93]),  # Isolation.
        lambda rng, size: rng.choice([-1, 0, 1], size, p=[0.01, 0.87, 0.12]),
    ],
)
def test_means_and_differences_are_held(draw):
    rng = np.random.default_rng(0)
    truth, runs = draw(rng, 10**6).mean(), draw(rng, (2_000, 2, 10))
    results = [from_scores({"a": a, "b": b}) for a, b in runs]
    assert np.mean([holds(result["a"].ci95, truth) for result in results]) >= 0.92
    assert np.mean([holds(result.pairs[0].ci95, 0) for result in results]) >= 0.92


def test_games_cut_short_allow_for_an_early_end_that_was_not_seen():
    rng = np.random.default_rng(0)
    pool = np.minimum(rng.exponential(4_000, 10**5), rng.integers(397, 400, 10**5))
    runs = rng.choice(pool, (1_000, 10))
    assert np.mean([holds(mean_interval(run, cut=True), pool.mean()) for run in runs]) >= 0.92


def test_a_groups_interval_covers_the_luck_of_its_shared_seeds():
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        runs = 100 + rng.normal(0, 10, 10) + rng.normal(0, 1, (10, 1))
        scores = dict(zip(ascii_lowercase, runs, strict=False)) | {"other": rng.normal(90, 1, 10)}
        grouped = from_scores(scores, groups={"g": list(ascii_lowercase[:10])}).grouped()
        held.append([holds(grouped["g"].ci95, 100), holds(grouped.pairs[0].ci95, 10)])
    assert np.mean(held, axis=0).min() >= 0.92


@pytest.mark.parametrize("chance", [0.5, 0.7, 0.98])
def test_scores_and_ratings_are_held_when_the_opening_picks_the_winner(chance):
    rating, score_held, rating_held = 200 * math.log10(chance / (1 - chance)), 0, 0
    for wins in range(6):
        one = from_matches({("a", "b"): [(1, 1)] * wins + [(0, 0)] * (5 - wins)})["a"]
        score_held += stats.binom.pmf(wins, 5, chance) * holds(one.ci95, chance)
        rating_held += stats.binom.pmf(wins, 5, chance) * holds(one.rating_ci95, rating)
    assert min(score_held, rating_held) >= 0.92


def test_two_players_ratings_span_what_their_score_does():
    result = from_matches({("a", "b"): [(1, 1)] * 30 + [(1, 0)] * 10 + [(0, 0)] * 10})
    expected = [200 * math.log10(score / (1 - score)) for score in result["a"].ci95]
    assert result["a"].rating_ci95 == pytest.approx(expected, abs=3)
    assert "took no point" not in str(result)
    assert "took no point" in str(from_matches({("a", "b"): [(1, 1)] * 5}))


def test_tile_rates_have_intervals():
    tiles = {"a": [2048] * 10, "b": [4096] * 5 + [2048] * 5}
    games = [
        GameRecord(label, seed, 10 * tile, 1, 1.0, statistics={"max_tile": tile})
        for label, own in tiles.items()
        for seed, tile in enumerate(own)
    ]
    result = from_games(games, "Game2048-v0")
    assert result["a"].tile_ci95["2048"] == pytest.approx((0.722, 1), abs=0.001)
    assert "100% [72, 100]    0% [0, 28]" in str(result)


def test_a_collapsed_interval_that_was_stored_is_worked_out_again(data, tmp_path):
    shutil.copytree(data / "formats" / "comparison-1-wins", tmp_path, dirs_exist_ok=True)
    assert json.loads((tmp_path / "results.json").read_text())["policies"][0]["ci95"] == [1, 1]
    assert plyground.load_results(tmp_path)[0].ci95 == pytest.approx((0.445, 1), abs=0.001)


def test_faults_and_notes_are_in_every_table_and_are_stored(tmp_path):
    games = from_scores({"a": [1, -1, 1], "b": [1, -1, -1], "c": [1, 1, 1]}).games
    games[1] = replace(games[1], illegal_moves=7, forfeited=True)
    games[4] = replace(games[4], illegal_moves=2, truncated=True)
    failures = [Failure("b", 3, 0, "", "ValueError", "")]
    fields = {"failures": failures, "notes": ["50% <b>_off_"], "groups": {"g": ["a", "b"]}}
    result = from_games(games, two_player=True, **fields)
    result.write(tmp_path)
    assert plyground.load_results(tmp_path) == result
    group = result.to_dict()["grouped"]["policies"][0]
    assert [group[n] for n in ("illegal_moves", "forfeits", "failed", "truncated")] == [9, 1, 1, 1]

    page = write_report(tmp_path).read_text()
    markdown, latex = ((tmp_path / name).read_text() for name in ("table.md", "table.tex"))
    for text in (str(result), page, markdown, latex):
        assert all(title in text for title in ("illegal moves", "forfeits", "failed", "cut short"))
    assert "| 9 | 1 | 1 | 1 |" in markdown
    assert "& 9 & 1 & 1 & 1 " in latex
    assert "50% <b>_off_" in str(result)
    assert "50% &lt;b&gt;_off_" in page
    assert r"50% \<b\>\_off\_" in markdown
    assert r"50\% \textless{}b\textgreater{}\_off\_" in latex


def test_a_tournament_shows_failed_and_cut_games_and_notes(tmp_path):
    fields = {"failures": [Failure("c", 9, 0, "", "ValueError", "")], "notes": ["Take care."]}
    drawn = dict.fromkeys([("a", "b"), ("a", "c")], [(0.5, 0.5)] * 2)
    result = from_matches(drawn, "max_moves", **fields)
    result.write(tmp_path)
    assert plyground.load_tournament(tmp_path) == result
    assert [(one.failed, one.truncated) for one in result.policies] == [(0, 4), (0, 4), (1, 0)]
    write_report(tmp_path)
    files = ((tmp_path / name).read_text() for name in ("table.md", "table.tex", "report.html"))
    for text in (str(result), *files):
        assert all(words in text for words in ("failed", "cut short", "Take care."))


def test_ten_runs_that_miss_a_tile_do_not_rule_it_out_for_another():
    games = [
        GameRecord(label, seed, 5_000 + seed, 1, 1.0, statistics={"max_tile": 512})
        for label in "abcdefghij"
        for seed in range(100)
    ]
    group = from_games(games, "Game2048-v0", groups={"g": list("abcdefghij")}).grouped()["g"]
    assert group.tile_ci95["1024"] == pytest.approx(rate_interval(0, 10))


def test_a_few_lines_of_tetris_are_not_taken_for_successes():
    pool = np.repeat([0, 1, 2, 3, 4], [639, 232, 93, 29, 7])  # As greedy:value=score on 10×10.
    runs = np.random.default_rng(0).choice(pool, (1_000, 10))
    results = [
        from_games(
            [GameRecord("a", seed, n, 1, 1.0, False, {"lines": n}) for seed, n in enumerate(run)]
        )
        for run in runs.tolist()
    ]
    assert np.mean([holds(result["a"].ci95, pool.mean()) for result in results]) >= 0.92
