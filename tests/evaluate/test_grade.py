import csv
import functools
import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from own_games import TicTacToe

import plyground
from plyground import PlygroundError, grade
from plyground.evaluate.grading.positions import draw_positions, read_positions
from plyground.planners.solver import solving
from plyground.runs.records.statistics import clustered_interval, rate_interval

GAME, ID = TicTacToe(), "TicTacToe-v0"
graded = functools.partial(grade, workers=1)


@functools.cache
def scores_in(state):
    """By plain negamax. As in Connect Four's yardstick, a quicker win scores more."""
    scores = [None] * 9
    for action in GAME.legal_actions(state):
        after, won = GAME.apply(state, action)
        replies = [score for score in scores_in(after) if score is not None]
        scores[action] = state.count(".") if won else -max(replies, default=0)
    return scores


def line(moves, **more):
    state = functools.reduce(lambda state, move: GAME.apply(state, move)[0], moves, "." * 9)
    return json.dumps({"moves": moves, "scores": scores_in(state), **more})


def first_legal(observation, mask):
    return int(mask.argmax())


@pytest.fixture
def solved(tmp_path):
    def write(*lines):
        (tmp_path / "solved.jsonl").write_text("\n".join(lines) + "\n")
        return tmp_path / "solved.jsonl"

    return write


def test_the_solvers_marks_agree_with_plain_negamax():
    result = graded(ID, ["optimal", first_legal], games=150, seed=3)
    solved, lost = draw_positions(plyground.make_game(ID), range(3, 153)), []
    for position in solved.by_number.values():
        outcomes = [np.sign(score) for score in scores_in(position.state) if score is not None]
        assert max(outcomes) > min(outcomes)
        lost.append(max(outcomes) - outcomes[0])
    naive, wrong = result["first_legal"], np.count_nonzero(lost)
    assert (naive.positions, naive.mistakes) == (len(lost), wrong)
    assert naive.regret == pytest.approx(np.mean(lost))
    assert naive.mistake_ci95 == pytest.approx(rate_interval(wrong, len(lost)))
    assert (result[0].mistakes, result[0].regret) == (0, 0)
    assert result[0].regret_ci95[1] > 0
    assert result.pairs[0].difference == pytest.approx(-naive.mistake_rate)
    assert result.games == result.positions


def test_regret_with_chance_is_in_expected_points():
    result = graded("Bets-v0", {"safe": lambda *_: 0, "bold": lambda *_: 1}, games=20)
    assert [(one.mistake_rate, one.regret) for one in result.policies] == [(1, 1), (0, 0)]


def test_perfect_play_makes_no_mistake_where_positions_come_again():
    result = graded("Pig-v0", ["optimal", "random"], games=60)
    assert result[0].mistakes == 0 < result[1].mistakes


def test_a_seeds_position_depends_on_no_other_seed():
    game = plyground.make_game(ID)
    few, many = (draw_positions(game, seeds).by_number for seeds in (range(10, 15), range(15)))
    assert [one.state for one in few.values()] == [many[seed].state for seed in few]


def test_in_a_file_a_slower_win_has_regret_but_is_no_mistake(solved):
    path = solved(line([4, 1, 0, 2], set="slow"), line([0, 3, 1, 5, 8], set="lost"))
    result = graded(ID, {"3": lambda *_: 3, "6": lambda *_: 6}, positions=path)
    slow, lost = result["3"].sets["slow"], result["3"].sets["lost"]
    assert (slow.mistakes, slow.regret) == (0, 2)
    assert (lost.mistakes, result["3"].illegal_moves) == (1, 1)
    assert lost.regret == result["6"].sets["lost"].regret == 4 + 3
    assert "An illegal move is a mistake" in str(result)


def test_with_one_player_any_lower_score_is_a_mistake(solved):
    path = solved('{"moves": [], "scores": [5, 4]}', '{"moves": [1], "scores": [-5, 4]}')
    result = graded("Stairs-v0", [lambda *_: 1], positions=path)[0]
    assert (result.mistakes, result.regret, result.sets) == (1, 0.5, {})


def test_batches_and_workers_change_no_answer():
    sizes = []

    @plyground.batched
    def leaning(observations, masks):
        sizes.append(len(masks))
        return (masks * (2 + np.roll(observations.reshape(-1, 9), 1, 1))).argmax(1)

    policies = [leaning, "random", "mcts:simulations=8", lambda _, mask: random.randrange(9)]
    together = graded(ID, policies, games=40)
    assert max(sizes) == together.positions
    with ThreadPoolExecutor(2) as threads:
        alone = grade(ID, policies, games=40, side_by_side=1, executor=threads)
    assert together.answers == alone.answers
    assert [one[0].side_by_side for one in (together, alone)] == [True, False]


def test_a_failure_costs_only_its_position_and_resuming_asks_only_that(tmp_path):
    asked, service = [], tmp_path / "service is up"

    def fragile(observation, mask):
        asked.append(mask.sum())
        assert service.exists() or mask.sum() != 6, "six"
        return int(mask.argmax())

    run = functools.partial(graded, ID, [fragile], games=30, out=tmp_path, report=False)
    with pytest.raises(plyground.PolicyFailed, match=r"(?s)fragile in position \d+:.*six") as stop:
        run()
    failed, asked[:] = stop.value.result[0].failed, []
    service.touch()
    assert run(resume=True)[0].mistakes == graded(ID, [first_legal], games=30)[0].mistakes
    assert len(asked) == failed > 0


def test_the_command_writes_a_folder_that_a_changed_file_cannot_resume(cli, solved, tmp_path):
    path, out = solved(line([4, 1], set="=<b>"), line([0, 4, 8])), tmp_path / "run"
    command = "grade", ID, "random", "optimal", "--positions", path, "--workers", 1, "--out", out
    printed = json.loads(cli(*command, "--json", "--no-report").out)
    assert printed == json.loads((out / "results.json").read_text())
    assert printed["policies"][1]["sets"]["=<b>"]["mistakes"] == 0
    with (out / "positions.csv").open() as file:
        assert [row["set"] for row in csv.DictReader(file)] == ["'=<b>", ""] * 2
    solved(line([4, 2], set="=<b>"), line([0, 4, 8]))
    assert "digest" in cli(*command, "--resume").err


def test_the_first_format_still_draws(data, tmp_path):
    folder = shutil.copytree(data / "formats" / "grade-1", tmp_path / "run")
    page = plyground.write_report(folder).read_text()
    stored = json.loads((folder / "results.json").read_text())["policies"][0]
    assert f"{stored['sets']['late']['mistake_rate']:.2%}" in page
    assert (folder / "figures" / "mistakes.svg").exists()


def test_a_notebook_shows_labels_as_text():
    result = graded(ID, {"<i>": "random"}, games=5)
    assert "&lt;i&gt;" in result._repr_html_()
    assert repr(result).startswith("<Grading on TicTacToe-v0")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"moves": [0]', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[0, 1]", 'list called "moves"'),
        ('{"moves": [0]}', 'list called "scores"'),
        ('{"moves": [], "Moves": [], "scores": []}', "key twice"),
        ('{"moves": [9], "scores": []}', "Move 1 must be a whole number from 0 to 8"),
        ('{"moves": [0, 0], "scores": []}', "Move 2, action 0, is illegal"),
        ('{"moves": [0, 3, 1, 4, 2], "scores": []}', "over after 5 moves"),
        ('{"moves": [], "scores": [0]}', "1 scores"),
        (line([]).replace("[]", "[0]"), "Action 0 is illegal here"),
        (line([]).replace("[0,", "[null,"), "legal action 0"),
        (line([]).replace("[0,", "[NaN,"), "finite"),
        (line([], set=["a"]), "must be a name"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_line_is_refused_with_its_number(solved, bad, cause):
    with pytest.raises(PlygroundError, match=f"line 3: .*{cause}"):
        graded(ID, ["random"], positions=solved(line([4]), "", bad))


def test_a_file_from_windows_reads_the_same(solved):
    path = solved(line([4]), line([0, 1], set="b"))
    clean = read_positions(GAME, path).digest
    path.write_bytes(path.read_text().replace("\n", " \r\n\r\n").encode("utf-16"))
    assert read_positions(GAME, path).digest == clean
    path = solved("// Two of a set.", line([4], set="Café"), line([0], set="cafe\u0301 "))
    assert [one.set for one in read_positions(GAME, path).by_number.values()] == ["Café"] * 2


def test_what_cannot_be_graded_is_refused_with_the_way_out(solved):
    flipped = gym.wrappers.TransformAction(gym.make(ID), lambda a: 8 - a, gym.spaces.Discrete(9))
    for env, options, message in [
        (ID, {"max_states": 50}, "too large.*--positions FILE"),
        (ID, {"positions": solved(line([])), "games": 5}, "graded whole"),
        (ID, {"env_kwargs": {"max_episode_steps": 2}}, "max_episode_steps"),
        (flipped, {}, "plyground.adapt"),
        ("FrozenLake-v1", {}, "plain Gymnasium env"),
        ("Bets-v0", {"positions": solved(line([]).replace("[]", "[0]"))}, "has chance"),
    ]:
        with pytest.raises(PlygroundError, match=message):
            graded(env, ["random"], **options)


def test_a_large_game_whose_random_games_end_early_is_refused_before_the_table_fills(monkeypatch):
    class Pitfalls(TicTacToe):
        """Half of all random moves end it, and the other moves never meet."""

        def to_move(self, state):
            return plyground.TERMINAL if state[-1] in "0123" or len(state) > 30 else len(state) % 2

        def is_legal(self, state, action):
            return action < 8

        def apply(self, state, action):
            return state + str(action), 0

    monkeypatch.setattr(solving, "_FIRST_CAPACITY", 8)
    monkeypatch.setattr(solving, "_CROWDS", {8: 1, 64: 30})
    with pytest.raises(PlygroundError, match="more than 1,000 states"):
        draw_positions(Pitfalls(), range(1), 1_000)


def test_positions_that_lead_to_one_another_are_one_game(solved):
    games = [[0, 1, 2], [4, 0, 8]]
    path = solved(*(line(moves[:length]) for length in (2, 1, 3, 3) for moves in games))
    own = [position.game for position in read_positions(GAME, path).by_number.values()]
    assert own == own[:2] * 4
    assert own[0] != own[1]


@pytest.mark.parametrize("rate", [0.02, 0.3])
def test_intervals_hold_when_a_games_positions_go_together(rate):
    draws, games, held = np.random.default_rng(0), np.arange(40).repeat(20), []
    for _ in range(300):
        wrong = draws.random(len(games)) < draws.beta(rate, 1 - rate, 40)[games]
        rates = clustered_interval(wrong, games, 0, 1)
        lost = wrong * draws.exponential(1, len(games))
        regrets = clustered_interval(lost, games, 0, lost.max() or 5, has_tail=True)
        held.append([low <= rate <= high for low, high in (rates, regrets)])
    assert np.mean(held, 0).min() > 0.92
