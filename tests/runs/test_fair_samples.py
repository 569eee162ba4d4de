"""Repeats of a deterministic game count once, and a policy that raised gets no figures."""

import json
import shutil
from dataclasses import asdict, replace

import gymnasium as gym
import numpy as np
import pytest
from scipy import optimize

import plyground
from plyground.report.grades import Grading
from plyground.runs.records.failures import Failure
from plyground.runs.records.ratings import rating_intervals
from plyground.runs.records.statistics import Z, rate_interval, runs_interval

QUICK = {"workers": 1}


class Sticks(plyground.Game):
    """Take one to three of nine sticks. Whoever takes the last one wins."""

    num_actions, players = 3, 2
    observation_space = gym.spaces.Box(0, 9, (2,), np.int64)

    def initial_state(self):
        return 9, 0

    def to_move(self, state):
        return state[1] if state[0] else plyground.TERMINAL

    def is_legal(self, state, action):
        return action < state[0]

    def apply(self, state, action):
        return (state[0] - action - 1, 1 - state[1]), float(state[0] == action + 1)

    def observe(self, state, out):
        out[:] = state


class Coin(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(1)

    def __init__(self, chance):
        self.chance = chance

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(self.np_random.random() < self.chance), True, False, {}


plyground.register_game("Sticks-v0", Sticks)
gym.register("Coin-v0", Coin)


def perfect(observation, mask):
    return max(0, observation[0] % 4 - 1)


def timid(observation, mask):
    return 0


@plyground.batched
def timid_in_batches(observations, masks):
    return np.zeros(len(masks), int)


def fragile(observation, mask):
    """It raises wherever it is about to win."""
    if observation[0] == 1:
        raise ValueError("Too good to be true.")
    return 0


def test_a_tournament_of_one_opening_says_what_its_two_games_say():
    many, two = (
        plyground.tournament("Sticks-v0", [perfect, timid], games=n, opening_moves=0, **QUICK)
        for n in (60, 2)
    )
    assert (many[0].games, many[0].repeats, many.pairs[0].repeats) == (60, 58, 58)
    for name in ("ci95", "rating", "rating_ci95"):
        assert getattr(many[0], name) == pytest.approx(getattr(two[0], name))
    assert many[0].ci95[0] < 0.5


def test_each_random_opening_counts_once_unless_the_players_draw():
    players = [perfect, timid, "random"]
    result = plyground.tournament("Sticks-v0", players, games=60, opening_moves=1, **QUICK)
    assert [pair.repeats for pair in result.pairs] == [60 - 2 * 3, 0, 0]
    as_samples = replace(result, has_chance=True, policies=list(map(replace, result.policies)))
    assert result[0].score == as_samples[0].score
    assert np.ptp(result[0].ci95) > 1.5 * np.ptp(as_samples[0].ci95)


def test_a_comparison_against_a_deterministic_opponent_has_a_game_for_each_seat(tmp_path):
    options = {"env_kwargs": {"opponent": timid}, "out": tmp_path, "report": False}
    players = [perfect, timid, timid_in_batches, "random"]
    result = plyground.compare("Sticks-v0", players, games=40, **options, **QUICK)
    assert [one.repeats for one in result.policies] == [38, 38, 38, 0]
    assert result.pairs[2].ci95[0] < 0 < result.pairs[2].difference  # Also against `random`.
    assert result[0].ci95[0] < 0 < result[0].mean == 1
    assert result.pairs[0].ci95[0] < 0 < result.pairs[0].difference
    assert plyground.load_results(tmp_path).policies == result.policies

    stored = json.loads((tmp_path / "results.json").read_text())
    (tmp_path / "results.json").write_text(json.dumps(stored | {"format": 1}))
    # Format 1 has no seats, and `perfect` wins from both in as many moves.
    assert [one.repeats for one in plyground.load_results(tmp_path).policies] == [39, 38, 38, 0]


def test_random_games_that_end_alike_keep_their_weight():
    result = plyground.compare("Sticks-v0", [perfect], games=40, env_kwargs={"seat": 0}, **QUICK)
    assert {(game.score, game.moves) for game in result.games} == {(1, 3)}
    assert result[0].ci95 == pytest.approx((2 * rate_interval(40, 40)[0] - 1, 1))
    coin, sure = (
        plyground.compare("Coin-v0", [timid], games=50, env_kwargs={"chance": chance}, **QUICK)[0]
        for chance in (0.8, 1)
    )
    assert coin.ci95 == pytest.approx(rate_interval(50 * coin.mean, 50))
    assert (sure.mean, sure.ci95, sure.repeats) == (1, None, 49)


@pytest.mark.usefixtures("no_figures")
def test_a_policy_that_raised_has_no_figures_and_nor_has_its_group(tmp_path):
    options = {"games": 30, "out": tmp_path, "groups": {"g": ["fragile", "timid"]}}
    with pytest.raises(plyground.PolicyFailed) as caught:
        plyground.compare("Sticks-v0", [fragile, timid, perfect], **options, **QUICK)
    for result in (caught.value.result, plyground.load_results(tmp_path)):
        assert 0 < result[0].games < 30
        for one in (result[0], result.grouped()["g"]):
            assert (one.mean, one.median, one.ci95, one.run_means) == (None, None, None, [])
        assert [(pair.a, pair.b) for pair in result.pairs] == [("timid", "perfect")]
        assert not result.grouped().pairs


@pytest.mark.usefixtures("no_figures")
def test_a_tournament_is_rated_as_if_a_policy_that_raised_had_not_entered(tmp_path):
    sound = plyground.tournament("Sticks-v0", [perfect, "random"], games=20, **QUICK)
    players = [perfect, "random", fragile]
    with pytest.raises(plyground.PolicyFailed) as caught:
        plyground.tournament("Sticks-v0", players, games=20, out=tmp_path, **QUICK)
    for result in (caught.value.result, plyground.load_tournament(tmp_path)):
        assert (result[2].score, result[2].rating, result.pairs) == (None, None, sound.pairs)
        for name in ("games", "wins", "score", "ci95", "rating", "rating_ci95"):
            assert getattr(result[0], name) == getattr(sound[0], name)
    crash = Failure("perfect or random", 0, 0, "", "It crashed its worker.", "")
    assert [one.score for one in replace(sound, failures=[crash]).policies] == [None, None]


def test_a_stored_mean_of_the_finished_games_is_not_shown(data, tmp_path):
    shutil.copytree(data / "formats" / "comparison-1", tmp_path, dirs_exist_ok=True)
    stored = json.loads((tmp_path / "results.json").read_text())
    stored["failures"] = [asdict(Failure("greedy", 3, 0, "", "ValueError", ""))]
    (tmp_path / "results.json").write_text(json.dumps(stored))
    result = plyground.load_results(tmp_path)
    assert (result["greedy"].mean, result["greedy"].tile_rates, result.pairs) == (None, {}, [])
    assert result["random"].mean == 908


def test_a_recording_holds_a_deterministic_game_once():
    options = {"games": 10, "env_kwargs": {"opponent": "self"}}
    once = plyground.record("Sticks-v0", timid, **options)
    assert (once.games["seeds"].tolist(), len(once.actions)) == ([0], 9)
    assert "9 game(s) repeated" in once.about["notes"][0]
    assert plyground.record("Sticks-v0", timid, keep_repeats=True, **options).about["games"] == 10
    assert plyground.record("Coin-v0", timid, env_kwargs={"chance": 0.5}).about["games"] == 100


def test_a_policy_that_raised_has_no_grade():
    def picky(observation, mask):
        return [0][int(observation[0] == 3)]

    with pytest.raises(plyground.PolicyFailed) as caught:
        plyground.grade("Sticks-v0", [picky, timid], games=30, **QUICK)
    result = caught.value.result
    assert result[0].positions > 0
    assert (result[0].mistake_rate, result[0].regret) == (None, None)
    assert result.pairs == result.regret_pairs == []
    assert "mistakes  " in str(result).partition("regret")[0]


class Pick(plyground.Game):
    """A die is rolled, and one of three prizes is picked. The second is always nearly the best."""

    num_actions, observation_space = 3, gym.spaces.Box(0, 5, (1,), np.int64)

    def initial_state(self):
        return 0

    def to_move(self, state):
        return plyground.CHANCE if state == 0 else plyground.TERMINAL if state == 5 else 0

    def outcome_count(self, state):
        return 4

    def outcome(self, state, index):
        return index + 1, 0.25

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return 5, (10.0, 9.99, 0.0 if state == 1 else 10.0)[action]

    def observe(self, state, out):
        out[0] = state


plyground.register_game("Pick-v0", Pick)


@pytest.mark.usefixtures("no_figures")
def test_a_game_of_scores_is_graded_by_regret_first(tmp_path):
    players = {"near": lambda observation, mask: 1, "rash": lambda observation, mask: 2}
    result = plyground.grade("Pick-v0", players, games=100, out=tmp_path, **QUICK)
    assert result["near"].mistake_rate > result["rash"].mistake_rate
    (pair,) = result.regret_pairs
    assert pair.difference == pytest.approx(result["near"].regret - result["rash"].regret)
    assert pair.ci95[0] < 0.01 - 2.5 < pair.ci95[1] < 0
    text = " ".join(str(result).split())
    assert "positions regret 95% interval mistakes" in text
    assert f"near rash {-pair.difference:.3f} [" in text

    stored = json.loads((tmp_path / "results.json").read_text()) | {"format": 1}
    del stored["regret_pairs"], stored["of_scores"]
    (tmp_path / "results.json").write_text(json.dumps(stored))
    assert str(Grading._read(tmp_path)) == str(result)


def intervals_of(points):
    """As if every game were a trial of its own."""
    return np.array(rating_intervals(points, points + points.T, np.zeros((*points.shape, 1))))


def test_a_ratings_interval_is_its_profile_likelihoods():
    points = np.array([[0, 7, 9, 10], [3, 0, 6, 9], [1, 4, 0, 8], [0, 1, 2, 0.0]])

    def cost(strengths):
        return (points * np.logaddexp(0, strengths[None] - strengths[:, None])).sum()

    least = optimize.minimize(cost, np.zeros(4)).fun
    for player, ends in enumerate(intervals_of(points) * np.log(10) / 400):
        inner, outer = ends if ends.mean() > 0 else ends[::-1]
        drops = []
        for end in (inner, outer):
            fixed = {"type": "eq", "fun": lambda s, n=player, end=end: s[n] - s.mean() - end}
            found = optimize.minimize(cost, np.zeros(4), constraints=fixed, tol=1e-10).fun
            drops.append(found - least)
        assert drops[0] > drops[1] - 1e-3
        assert drops[1] == pytest.approx(Z**2 / 2, abs=1e-3)


@pytest.mark.parametrize("players", [3, 12, 40])
def test_one_who_lost_every_game_is_below_one_who_won_them_all(players):
    wins = np.triu(np.random.default_rng(0).integers(5, size=(players, players)), 1) * 1.0
    wins[0, 1:] = wins[:-1, -1] = 4
    best, *_, worst = intervals_of(wins + np.tril(4 - wins.T, -1))
    assert -2_000 < worst[0] < worst[1] < 0 < best[0] < best[1] < 2_000


@pytest.mark.parametrize("runs", [10, 20])
def test_the_mean_of_runs_is_held_when_one_in_five_fails(runs):
    draws = np.random.default_rng(0)
    scores = draws.normal(100, 10, (500, runs)) * np.where(draws.random((500, runs)) < 0.2, 0.1, 1)
    assert np.mean([low <= 82 <= high for low, high in map(runs_interval, scores)]) >= 0.93


def test_a_curve_is_not_drawn_from_only_the_runs_that_got_going(data, tmp_path):
    for seed in range(2):
        shutil.copytree(data / "formats" / "ntuple-1", tmp_path / f"td-{seed}")
    (tmp_path / "td-1" / "progress.csv").unlink()
    with pytest.raises(plyground.PlygroundError, match="other runs alone would flatter"):
        plyground.write_report(groups={"td": str(tmp_path / "td-?")}, out=tmp_path / "out")


def test_results_in_format_2_open(data):
    folder = data / "formats"
    compared = plyground.load_results(folder / "comparison-2")
    assert [(one.games, one.repeats) for one in compared.policies] == [(6, 4), (6, 0)]
    assert plyground.load_tournament(folder / "tournament-2").pairs[0].repeats == 4
    assert "less regret by" in str(Grading._read(folder / "grade-2"))
