import gc
import itertools
import json
import math
import types
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from isolation_reference import legal, make
from own_games import Scramble

import plyground
from plyground import TERMINAL, PlygroundError, tournament
from plyground.envs.registry import GAMES
from plyground.evaluate import matches_job, referee
from plyground.evaluate.config import TournamentConfig
from plyground.report.results import load_tournament
from plyground.runs.portable import EnvRecipe
from plyground.runs.records import matches
from plyground.runs.records.failures import PolicyFailed
from plyground.runs.records.ratings import fit_ratings

SPECS = ["random", "mirror", "alphabeta:depth=4"]


def play(policies=SPECS, **options):
    defaults = {"games": 8, "workers": 1, "report": False}
    return tournament(options.pop("env", "Isolation-v0"), policies, **defaults | options)


def outline(result):
    return [(g.first, g.second, g.seed, g.result, g.ending, g.actions) for g in result.games]


def first_legal(observation, mask):
    return int(np.flatnonzero(mask)[0])


def test_every_pair_plays_the_same_openings_from_both_seats():
    result = play(games=7, seed=10)
    played = [(game.first, game.second, game.seed) for game in result.games]
    expected = [(*seats, s) for seats in itertools.permutations(SPECS, 2) for s in range(10, 14)]
    assert sorted(played) == sorted(expected)
    assert len({(game.seed, *game.actions[:2]) for game in result.games}) == 4
    assert len({tuple(game.actions[:2]) for game in result.games}) == 4
    for game in result.games:
        assert all(move in legal(make(), game.actions[:n]) for n, move in enumerate(game.actions))
        assert not legal(make(), game.actions)
        assert game.result == len(game.actions) % 2
    for standing in result.policies:
        winners = [game.first if game.result else game.second for game in result.games]
        assert (standing.games, standing.wins) == (16, winners.count(standing.spec))
        assert standing.ci95[0] <= standing.score <= standing.ci95[1]
    assert result[2].rating > 0 > result["random"].rating
    assert [(pair.a, pair.b) for pair in result.pairs] == list(itertools.combinations(SPECS, 2))


def test_results_do_not_depend_on_where_or_with_whom_games_run():
    expected = outline(play())
    with ThreadPoolExecutor(2) as executor:
        assert outline(play(executor=executor)) == expected
    assert outline(play(workers=2)) == expected
    assert outline(play(SPECS[:2])) == expected[:8]


def test_with_opponents_the_policies_do_not_meet_each_other():
    result = play(["mirror", "random"], opponents=["random"], games=2)
    assert [(pair.a, pair.b) for pair in result.pairs] == [
        ("mirror", "random (opponent)"),
        ("random", "random (opponent)"),
    ]


@pytest.mark.parametrize(
    "action", [lambda o, m: int(m.argmin()), lambda o, m: -1, lambda o, m: "a1"]
)
def test_an_illegal_move_loses_and_is_listed(action):
    result = play({"cheat": action, "fair": "random"}, games=4)
    assert (result["cheat"].losses, result["cheat"].illegal_moves, result["fair"].wins) == (4, 4, 4)
    listed = [(f.policy, f.reason, f.seat, f.move) for f in result.forfeits]
    assert listed == [("cheat", "illegal", 0, 2), ("cheat", "illegal", 1, 3)] * 2
    assert "Forfeits" in str(result)


def test_a_late_move_loses_but_compiling_is_not_timed(monkeypatch):
    now = types.SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(referee, "time", types.SimpleNamespace(perf_counter=lambda: now.seconds))

    class Slow(plyground.Policy):
        def __init__(self, pace):
            super().__init__("Isolation-v0")
            self.pace, self.compiling = pace, 30

        def search(self, state):
            now.seconds += self.pace + self.compiling
            self.compiling = 0
            return plyground.Analysis(self.game.legal_actions(state)[0])

    result = play({"late": Slow(0.2), "prompt": Slow(0.1)}, games=2, seconds_per_move=0.15)
    assert [(one.timeouts, one.wins) for one in result.policies] == [(2, 0), (0, 2)]
    assert result.forfeits[0].detail == "took 200.0 ms"
    assert result["prompt"].ms_per_move == pytest.approx(100)
    assert gc.isenabled()


def test_planners_are_given_the_limit_less_the_margin():
    specs = {"default": "book:plies=1", "own": "alphabeta:seconds=0.01"}
    rules = referee.MatchRules(0.5, 0.125, 2, None)
    job = matches_job.MatchesJob(EnvRecipe("Isolation-v0"), specs, rules)
    assert (job.player("default").then.seconds, job.player("own").seconds) == (0.375, 0.01)


def test_a_failing_policy_spoils_nothing_else_and_its_games_resume(tmp_path):
    broken = True

    def flaky(observation, mask):
        return 1 // 0 if broken else first_legal(observation, mask)

    policies = {"flaky": flaky, "random": "random", "mirror": "mirror"}
    with pytest.raises(PolicyFailed, match="flaky with seed 0") as failed:
        play(policies, out=tmp_path)
    assert outline(load_tournament(tmp_path)) == outline(play(SPECS[:2]))
    assert {failure.policy for failure in failed.value.result.failures} == {"flaky"}
    assert failed.value.result["flaky"].score is None
    assert "flaky" in str(failed.value.result)
    broken = False
    assert outline(play(policies, out=tmp_path, resume=True)) == outline(play(policies))


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    whole = play(out=tmp_path)
    journal = tmp_path / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:2000])  # Killed in the middle of a line.
    with pytest.raises(PlygroundError, match="already holds results"):
        play(out=tmp_path)
    with pytest.raises(PlygroundError, match="opening_moves was 2"):
        play(out=tmp_path, resume=True, opening_moves=4)
    resumed = play(out=tmp_path, resume=True)
    assert (outline(resumed), resumed.pairs) == (outline(whole), whole.pairs)
    assert resumed.games[0].seconds == whole.games[0].seconds
    journal.write_text('{"match": 3}\n')
    with pytest.raises(PlygroundError, match=r"line 1 .* is damaged"):
        play(out=tmp_path, resume=True)


def test_a_game_that_reaches_max_moves_is_a_draw():
    result = play(SPECS[:2], games=2, max_moves=1)
    assert [(g.result, g.ending, len(g.actions)) for g in result.games] == [
        (0.5, "max_moves", 3)
    ] * 2
    assert (result[0].draws, result[0].score, result[0].rating) == (2, 0.5, 0)


def test_a_plain_game_with_chance_is_scored_by_its_points_and_replays():
    plyground.register_game("Scramble-v0", Scramble(2, 1))
    try:
        result = play(["random", "alphabeta"], env="Scramble-v0", games=40, max_moves=30)
    finally:
        del GAMES["Scramble-v0"], gym.registry["Scramble-v0"]
    game = Scramble(2, 1)
    assert result["alphabeta"].score > 0.5
    for match in result.games:
        *_, end = matches.replay(game, match.seed, match.actions)
        assert (end.mover == TERMINAL) == (match.ending == "finished")
        assert match.points == (end.score(0), -end.score(0))


def test_ratings_recover_the_strengths_behind_a_table():
    strengths = np.array([-300.0, -50, 100, 250])
    points = 1e6 / (1 + 10 ** ((strengths[None] - strengths[:, None]) / 400)) * (1 - np.eye(4))
    assert fit_ratings(points) == pytest.approx(strengths, abs=0.01)
    ratings = fit_ratings(np.array([[0.0, 10], [0, 0]]))
    assert ratings[0] - ratings[1] == pytest.approx(400 * math.log10(10.5 / 0.5))


def test_labels_stay_text(tmp_path):
    result = play({"=cmd()": "random", '\x1b[31m,"': "mirror"}, games=2, out=tmp_path)
    assert (tmp_path / "games.csv").read_text().splitlines()[1].startswith("'=cmd(),")
    assert "\x1b" not in str(result)
    assert outline(load_tournament(tmp_path)) == outline(result)


def test_format_1_still_loads(data):
    result = load_tournament(data / "formats" / "tournament-1")
    assert [(one.spec, one.games) for one in result.policies] == [("random", 2), ("alphabeta", 2)]
    assert all(not legal(make(), game.actions) for game in result.games)


def test_the_command(cli, tmp_path):
    done = cli(
        *("tournament", "Isolation-v0", "alphabeta", "--opponent", "random", "--env", "width=5"),
        *("--games", 4, "--workers", 1, "--opening-moves", 4, "--out", tmp_path, "--json"),
    )
    stored = json.loads((tmp_path / "results.json").read_text())
    assert (done.status, json.loads(done.out)) == (0, stored)
    assert (stored["kind"], stored["opening_moves"]) == ("tournament", 4)
    assert "alphabeta" in (tmp_path / "report.html").read_text()


def test_the_shipped_config_is_the_courses_seven_opponents():
    gauntlet = TournamentConfig.merge("isolation-course", {}, ["mcts"], {}).arguments()
    assert list(gauntlet["policies"]) == ["mcts"]
    assert (len(gauntlet["opponents"]) * gauntlet["games"]) == 280
    alone = TournamentConfig.merge("isolation-course", {}, [], {}).arguments()
    assert (alone["policies"], alone["opponents"]) == (gauntlet["opponents"], None)
    result = play(alone["policies"], games=2, seconds_per_move=None)
    assert len(result.pairs) == 21


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "at least two policies"),
        (["Isolation-v0", "random"], "from 2 to"),
        (["Game2048-v0", "random", "greedy"], "Use compare"),
        (["Isolation-v0", "random", "alphabta"], "Did you mean 'alphabeta'"),
        (["Isolation-v0", *SPECS, "--env", "seat=0"], "takes no seat"),
        (["Isolation-v0", *SPECS, "--opening-moves", 60], "Lower opening_moves"),
        (["Isolation-v0", *SPECS, "--margin", 1], "give that too"),
        (["Isolation-v0", *SPECS, "--seconds-per-move", 1, "--margin", 1], "margin must be"),
        (["Isolation-v0", *SPECS, "--resume"], "--out"),
    ],
)
def test_mistakes(cli, arguments, message):
    done = cli("tournament", *arguments)
    assert done.status == 2
    assert message in done.err
