"""Tournaments, comparisons and recordings of games for many, and of card games."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import leduc_poker  # noqa: F401
import numpy as np
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from table_games import picking

import plyground
from plyground import PlygroundError, PolicyFailed
from plyground.evaluate import seating
from plyground.runs.records import matches
from plyground.runs.records.deals import Deals
from plyground.runs.records.replays import read_replays

PICKERS = {"none": picking(0), "one": picking(1), "two": picking(2)}


def play(policies=PICKERS, env="Picks-v0", rules=None, **options):
    defaults = {"games": 12, "workers": 1, "report": False, "env_kwargs": rules}
    return plyground.tournament(env, policies, **defaults | options)


def outline(result):
    return [(g.policies, g.seed, g.results, g.points, g.ending, g.actions) for g in result.games]


def caller(observation, mask):
    return 1


@given(st.integers(2, 20), st.integers(3, 16), st.integers(1, 60))
def test_every_entrant_has_every_seat_equally_often_on_each_of_its_deals(entrants, seats, games):
    labels = list(map(str, range(entrants)))
    fixtures = seating.mixed_tables(labels, seats, games, 5)
    assert len(set(fixtures)) == len(fixtures)
    played = Counter(label for fixture in fixtures for label in set(fixture[:-1]))
    assert min(played[label] for label in labels) >= games
    sat = Counter((f[-1], label, seat) for f in fixtures for seat, label in enumerate(f[:-1]))
    assert all(count == sat[seed, label, 0] for (seed, label, _), count in sat.items())
    if entrants >= seats:
        assert all(len(set(fixture[:-1])) == seats for fixture in fixtures)
        assert len(set(played.values())) == 1


@pytest.mark.parametrize("players", [2, 3, 4, 16])
def test_the_luck_of_the_deal_cancels_with_more_as_many_or_fewer_entrants_than_seats(players):
    result = play(rules={"players": players})
    for picked, one in enumerate(result.policies):
        assert one.mean_points == pytest.approx(picked + 6 / players)
        assert one.points_ci95[0] <= one.mean_points <= one.points_ci95[1]
        assert one.score == pytest.approx(1 / players)  # The die's 6 points always win.
        assert one.rating is None
    leads = {(one.a, one.b): one.lead for one in result.meetings}
    assert leads["two", "none"] == pytest.approx(2)
    assert "Elo" not in str(result)
    assert result.opening_moves == 0


def test_partners_change_and_share_their_wins():
    result = play(
        {"none": picking(0), "two": picking(2)}, rules={"players": 4, "teams": 2}, games=24
    )
    assert {game.results for game in result.games} == {(0.5, 0, 0.5, 0), (0, 0.5, 0, 0.5)}
    assert {game.policies[0] == game.policies[2] for game in result.games} == {True, False}
    assert result["two"].mean_points > result["none"].mean_points


def test_a_cooperative_game_has_points_and_no_winners():
    result = play(opponents={"partner": picking(1)}, rules={"teams": 1})
    assert [result[label].mean_points for label in PICKERS] == [8, 9, 10]
    assert all(game.policies.count("partner") == 2 for game in result.games)
    assert "share of wins" not in str(result)


def test_a_seat_may_never_move_and_a_deal_may_end_the_game():
    result = play(rules={"cut": True}, games=90)
    assert {len(game.actions) for game in result.games} == {0, 1, 2}
    assert sum(one.mean_points for one in result.policies) == pytest.approx(
        np.mean([6 + sum(game.actions) for game in result.games])
    )


def test_a_foul_costs_its_own_seat_alone():
    result = play(PICKERS | {"none": picking(7)})
    assert (result["none"].score, result["none"].mean_points) == (0, 0)
    assert result["none"].illegal_moves == len(result.forfeits) == 12
    assert (result["one"].mean_points, result["two"].mean_points) == (3, 4)
    assert result["one"].score + result["two"].score == pytest.approx(1)


def test_the_tables_of_a_policy_that_raised_count_for_no_one():
    with pytest.raises(PolicyFailed) as failed:
        play(PICKERS | {"broken": lambda observation, mask: 1 // (observation[0] > 0).item()})
    result = failed.value.result
    assert (result["broken"].mean_points, result["broken"].score) == (None, None)
    assert [result[label].mean_points for label in PICKERS] == pytest.approx([2, 3, 4])
    assert len({result[label].games for label in PICKERS}) == 1


def test_a_policy_with_two_seats_does_not_remember_one_in_the_other():
    class Counting(plyground.Policy):
        def reseed(self, word):
            self.moves = 0

        def search(self, state):
            self.moves += 1
            return plyground.Analysis(self.moves)

    counting = Counting(plyground.make_game("Picks-v0"))
    result = play(["random"], opponents={"counting": counting})
    assert result["counting"].mean_points == 3
    counting.lock = threading.Lock()
    with pytest.raises(PlygroundError, match="several seats"):
        play(["random"], opponents={"counting": counting})


def test_batches_workers_and_a_resume_play_the_same_games(tmp_path):
    together = plyground.batched(lambda observations, masks: observations[:, 0] % 3)
    policies, options = {"random": "random", "batched": together}, {"rules": {"cut": True}}
    whole = play(policies, out=tmp_path, **options)
    assert whole["batched"].side_by_side
    assert outline(play(policies, side_by_side=1, **options)) == outline(whole)
    with ThreadPoolExecutor(2) as executor:
        assert outline(play(policies, executor=executor, **options)) == outline(whole)
    assert plyground.load_tournament(tmp_path).policies == whole.policies
    journal = tmp_path / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:1500])
    resumed = play(policies, out=tmp_path, resume=True, **options)
    assert (outline(resumed), resumed.meetings) == (outline(whole), whole.meetings)


def test_a_deterministic_table_counts_once():
    def first(observation, mask):
        return mask.argmax()

    result = play([first], "Trio-v0", opponents={"too": first}, opening_moves=0)
    assert (result[0].repeats, result[0].ci95, result[0].points_ci95) == (9, None, None)
    assert play([first], "Trio-v0", opponents={"too": first}).opening_moves == 3


@pytest.mark.parametrize("entrants", [2, 3, 5])
def test_intervals_hold_the_truth_when_a_deal_moves_all_its_games_together(entrants):
    labels, draws, held = list(map(str, range(entrants))), np.random.default_rng(0), []
    fixtures = seating.mixed_tables(labels, 3, 60, 0)
    for _ in range(100):
        luck = draws.normal(size=(len(fixtures), entrants))
        games = []
        for *table, seed in fixtures:
            points = tuple(luck[seed, int(label)] for label in table)
            games.append(matches.Match(tuple(table), seed, (), "finished", [], (), points))
        low, high = Deals(games, 0, has_chance=True).points("0")[1]
        held.append(low <= 0 <= high)
    assert np.mean(held) >= 0.9


def test_a_card_game_is_ranked_by_points_with_no_random_opening(tmp_path, no_figures):
    policies = {"caller": caller, "twin": caller, "random": "random"}
    result = play(policies, "Leduc-v0", games=40, out=tmp_path, report=True)
    assert (result.opening_moves, result["caller"].rating) == (0, None)
    # The same play from both seats of each deal comes to exactly nothing.
    assert [
        one.mean_points for one in result.meetings if {one.a, one.b} == {*policies} - {"random"}
    ] == [0, 0]
    game = plyground.make_game("Leduc-v0")
    for match in plyground.load_tournament(tmp_path).games:
        *_, end = matches.replay(game, match.seed, match.actions)
        assert match.points == (end.score(0), end.score(1))
    best = read_replays(tmp_path)[0]
    assert best.points[-1][best.seat] == max(
        g.points[g.policies.index("caller")] for g in result.games if "caller" in g.policies
    )


def test_an_illegal_move_is_no_cheap_fold():
    result = play({"cheat": picking(9), "caller": caller}, "Leduc-v0", games=4)
    assert result["cheat"].mean_points == -13 == -result["caller"].mean_points


def test_a_stored_table_loads(data):
    result = plyground.load_tournament(data / "formats" / "tournament-2-table")
    stored = json.loads((data / "formats" / "tournament-2-table" / "results.json").read_text())
    assert [one.mean_points for one in result.policies] == [
        one["mean_points"] for one in stored["policies"]
    ]
    assert (result.players, len(result.games[0].policies)) == (3, 3)


def test_a_forfeit_in_a_journal_of_format_1_keeps_its_loser():
    old = {"first": "a", "second": "b", "seed": 3, "result": 1.0, "ending": "illegal"}
    line = {"match": old | {"actions": [4, 5, 6], "seconds": [0, 0]}, "detail": "chose 9"}
    read = pydantic.TypeAdapter(matches.RefereedMatch).validate_python
    entry = read(line | {"moves": [1, 1], "slowest": [0, 0]})
    assert (entry.task, entry.match.results) == (("a", "b", 3), (1, 0))
    assert entry.fouls == [(1, 3, "illegal", "chose 9")]


# compare and record.


@pytest.mark.parametrize("batched", [False, True])
def test_a_comparisons_replays_have_the_policys_seat_and_every_players_points(
    tmp_path, no_figures, batched
):
    policy = plyground.batched(lambda seen, masks: [2] * len(seen)) if batched else picking(2)
    rules = {"cut": True, "opponent": picking(1)}
    result = plyground.compare(
        "Picks-v0", {"two": policy}, games=12, workers=1, env_kwargs=rules, out=tmp_path
    )
    assert "in the other 2 seats, from each seat in turn" in str(result)
    assert plyground.load_results(tmp_path).players == 3
    replays = read_replays(tmp_path)
    assert len(replays) == 2
    for replay in replays:
        points = replay.points[-1]
        assert (replay.seat, points[replay.seat]) == (replay.seed % 3, replay.scores[-1])
        die = int(np.argmax(points))
        picks = [(1 + (seat == replay.seat)) * (seat < die) for seat in range(3)]
        assert points == [pick + 6 * (seat == die) for seat, pick in enumerate(picks)]


def test_stalling_forfeits_the_points_so_far():
    rules = {"max_illegal_moves": 2}
    result = plyground.compare(
        "Trio-v0", {"stuck": picking(0)}, games=3, workers=1, env_kwargs=rules
    )
    assert (result[0].forfeits, result[0].mean) == (3, 0)


@pytest.mark.parametrize("side_by_side", [1, 4])
def test_a_recording_has_every_players_points(side_by_side):
    rules = {"opponent": "self"}
    data = plyground.record(
        "Picks-v0", "random", games=6, env_kwargs=rules, side_by_side=side_by_side
    )
    assert np.array_equal(data.points, np.eye(3)[data.players] * data.actions[:, None])
    dice = data.games["final_observations"][:, 0]
    totals = data.actions.reshape(6, 3) + 6 * np.eye(3)[dice]
    assert np.array_equal(data.games["points"], totals)


@pytest.mark.parametrize("side_by_side", [1, 8])
def test_a_recording_holds_only_the_policys_own_card(side_by_side):
    data = plyground.record("Leduc-v0", "random", games=24, side_by_side=side_by_side)
    assert set(data.players) == {0, 1}
    own = data.games["final_observations"][:, 0]
    assert np.array_equal(data.observations[:, 0], own[data.episodes])
