import csv
import shutil
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import plyground
from plyground import PlygroundError
from plyground.core.stretches import stretches_of

#: The chance of surviving a step, in each kind of stretch, with the careful action.
SURVIVAL = (0.99, 0.9)


class Bridge(plyground.Game):
    """A state is the steps so far, and 0 to choose, 1 or 2 for chance, or 3 once fallen."""

    num_actions = 2
    observation_space = spaces.Box(0, 1_000, (2,), np.int64)

    def initial_state(self):
        return 0, 0

    def to_move(self, state):
        return (0, plyground.CHANCE, plyground.CHANCE, plyground.TERMINAL)[state[1]]

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (state[0], 1 + action), 1.0

    def outcome_count(self, state):
        return 2

    def outcome(self, state, index):
        safe = SURVIVAL[state[0] // 4 % 2] if state[1] == 1 else 0.5
        return ((state[0] + 1, 0), safe) if index else ((state[0], 3), 1 - safe)

    def observe(self, state, out):
        out[:] = state

    def from_observation(self, observation):
        return tuple(observation.tolist())

    def from_options(self, options):
        return options["steps"], 0


class Spans(plyground.Stretches):
    unit, usual_kinds = "gaps", (0, 1)

    def number(self, state):
        return state[0] // 4

    def kind(self, number):
        return number % 2

    def made_up(self, kind, generator):
        return (4 * kind, 0) if kind < 2 else None

    def options(self, state):
        return {"steps": state[0]}


plyground.register_game("Bridge-v0", Bridge, stretches=Spans)


def careful(observation, mask):
    return 0


def assert_true_rates(passes):
    assert [one.kind for one in passes] == [0, 1]
    for one in passes:
        truth = SURVIVAL[one.kind] ** 4
        assert one.rate == pytest.approx(truth, abs=3.5 * (truth * (1 - truth) / one.tried) ** 0.5)
        assert one.ci95[0] < one.rate < one.ci95[1]


def test_made_up_starts_give_the_true_rates():
    result = plyground.pass_rates("Bridge-v0", [careful], trials=500, workers=1)
    assert_true_rates(result[0].passes)
    assert result[0][1].tried == 500
    assert max(trial.moves for trial in result.trials) == 4


def test_whole_games_give_the_true_rates():
    assert_true_rates(plyground.compare("Bridge-v0", [careful], games=300, workers=1)[0].passes)


def test_a_limit_on_moves_is_no_death():
    found = plyground.compare("Bridge-v0", [careful], games=200, max_moves=5, workers=1)
    cut = sum(game.truncated for game in found.games)
    assert cut > 100
    assert found[0].passes[1].tried == found[0].passes[0].passed - cut


def test_recorded_starts_are_the_first_position_of_each_stretch(tmp_path):
    recording = plyground.record("Bridge-v0", careful, games=100, out=tmp_path / "games.npz")
    entered = Counter(steps // 4 % 2 for steps in recording.observations[:, 0] if steps % 4 == 0)
    for starts in (recording, tmp_path / "games.npz"):
        result = plyground.pass_rates("Bridge-v0", [careful], starts=starts, trials=999, workers=1)
        assert {one.kind: one.tried for one in result[0].passes} == entered
    assert_true_rates(result[0].passes)


def test_2048s_stretches_follow_the_sum_of_its_tiles():
    game = plyground.make_game("Game2048-v0")
    stretches, generator = stretches_of(game), np.random.default_rng(0)
    for kind in range(7):
        state = stretches.made_up(kind, generator)
        tiles = np.ravel(game.tiles(state))
        assert (tiles >= 1024).sum() == kind == stretches.kind(stretches.number(state))
        assert 128 <= tiles.sum() % 1024 < 200
    rest = [[0] * 4] * 2
    before, after = ([[4096, 2048, 1024, 0], [64, 32, 16, last], *rest] for last in (8, 16))
    assert [stretches.number(game.from_tiles(one)) for one in (before, after)] == [6, 7]
    for rules in ({"size": 3}, {"target_tile": 2048}):
        assert stretches_of(plyground.make_game("Game2048-v0", **rules)) is None


def test_a_report_of_2048_shows_where_each_policy_dies(tmp_path, no_figures):
    found = plyground.compare("Game2048-v0", ["random", "ntuple"], games=5, workers=1, out=tmp_path)
    assert [(one.kind, one.tried, one.passed) for one in found["random"].passes] == [(0, 5, 0)]
    assert sum(one.tried - one.passed for one in found["ntuple"].passes) == 5
    env, policy = gym.make("Game2048-v0").unwrapped, plyground.make_policy("ntuple", "Game2048-v0")
    passed = 0
    for seed in range(5):
        env.reset(seed=seed)
        while not env.step(policy.act(env.state))[2]:
            pass
        passed += (np.sum(env.game.tiles(env.state)) - 128) // 1024
    assert sum(one.passed for one in found["ntuple"].passes) == passed
    assert plyground.load_results(tmp_path)["ntuple"].passes == found["ntuple"].passes
    assert "Pass rates" in (tmp_path / "report.html").read_text("utf-8")


def test_the_command_writes_a_run_that_resumes_and_workers_change_nothing(cli, tmp_path):
    arguments = "pass-rates", "Game2048-v0", "ntuple", "--kind", 1, "--kind", 3, "--trials", 6

    def rows(folder):
        with (tmp_path / folder / "trials.csv").open() as file:
            return [row[:5] for row in csv.reader(file)]

    assert "large tiles" in cli(*arguments, "--workers", 1, "--out", tmp_path / "a").out
    assert (tmp_path / "a" / "figures" / "passes.svg").exists()
    cli(*arguments, "--workers", 2, "--out", tmp_path / "b", "--no-report")
    assert len(rows("a")) == 13
    assert rows("a") == rows("b")
    assert cli(*arguments, "--out", tmp_path / "b", "--no-report", "--resume").status == 0
    assert rows("a") == rows("b")
    assert "other settings" in cli(*arguments, "--seed", 1, "--out", tmp_path / "b", "--resume").err


def test_a_policy_that_raises_is_reported_and_not_counted():
    def timid(observation, mask):
        if observation[0] >= 4:
            raise RuntimeError("too high")
        return 0

    with pytest.raises(plyground.PolicyFailed, match="too high") as failed:
        plyground.pass_rates("Bridge-v0", [timid], trials=5, workers=1)
    own = failed.value.result[0]
    assert (own.failed, [one.kind for one in own.passes]) == (5, [])


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        ("Tetris-v0", {}, "no stretches"),
        ("Game2048-v0", {"kinds": [9]}, "cannot make up a start with 9 large tiles"),
        ("Game2048-v0", {"kinds": 4}, "a list"),
        ("Game2048-v0", {"trials": 0}, "trials"),
        ("Game2048-v0", {"env_kwargs": {"max_episode_steps": 99}}, "limit on steps"),
        ("Game2048-v0", {"starts": "nowhere.npz"}, "Cannot read"),
        ("Game2048-v0", {"starts": __file__}, "not an .npz"),
    ],
)
def test_bad_input_is_refused(env, arguments, message):
    with pytest.raises(PlygroundError, match=message):
        plyground.pass_rates(env, ["random"], workers=1, **arguments)


def test_a_recording_must_be_of_this_game_and_reach_the_kind():
    recording = plyground.record("Game2048-v0", "random", games=1)
    with pytest.raises(PlygroundError, match="not of Bridge-v0"):
        plyground.pass_rates("Bridge-v0", ["random"], starts=recording)
    with pytest.raises(PlygroundError, match="came to 4 large tiles"):
        plyground.pass_rates("Game2048-v0", ["random"], starts=recording, kinds=[4])


def test_format_1_opens(data, tmp_path, no_figures):
    folder = shutil.copytree(data / "formats" / "pass-rates-1", tmp_path / "run")
    plyground.write_report(folder)
    assert "| ntuple | 1 | 4 |" in " ".join((folder / "table.md").read_text("utf-8").split())


class Crossing(Bridge):
    """It is won, and ends, in the middle of its second span."""

    def is_goal(self, state):
        return state == (6, 0)


class PaidCrossing(Bridge):
    def to_move(self, state):
        return plyground.TERMINAL if state == (6, 0) else super().to_move(state)

    def apply(self, state, action):
        return (state[0], 1 + action), 0.0

    def chance_points(self, state, outcome):
        return float(outcome == (6, 0))


@pytest.mark.parametrize("game", [Crossing, PaidCrossing])
def test_a_win_passes_its_stretch(game):
    plyground.register_game(env := f"{game.__name__}-v0", game, stretches=Spans)
    together = plyground.batched(lambda seen, masks: masks.argmax(1))
    for one in plyground.compare(env, [careful, together], games=200, workers=1).policies:
        assert one.passes[1].rate == pytest.approx(SURVIVAL[1] ** 2, abs=0.15)
    trials = plyground.pass_rates(env, [careful], kinds=[1], trials=200, workers=1)
    assert trials[0][1].rate == pytest.approx(SURVIVAL[1] ** 2, abs=0.12)


def test_a_cut_is_no_death_even_after_an_illegal_move():
    def sloppy(observation, mask):
        return int(mask.argmin())

    limits = {"games": 3, "workers": 1, "max_moves": 60}
    result = plyground.compare("Game2048-v0", [sloppy], **limits)
    assert [(bool(game.illegal_moves), game.died) for game in result.games] == [(True, False)] * 3
    stalled = plyground.compare(
        "Game2048-v0", [sloppy], env_kwargs={"max_illegal_moves": 5}, **limits
    )
    assert all(game.died for game in stalled.games)


def test_a_wrapper_that_cuts_a_trial_is_refused():
    class Budget(gym.Wrapper):
        def step(self, action):
            observation, reward, over, _, info = self.env.step(action)
            return observation, reward, over, observation[0] == 2, info

    with pytest.raises(plyground.PlygroundError, match="A wrapper ended a trial"):
        plyground.pass_rates(Budget(gym.make("Bridge-v0")), [careful], kinds=[0], workers=1)
