import csv
import json
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import plyground
from plyground.runs.records.failures import PolicyFailed

ENV = "Game2048-v0"


def first_legal(observation, mask):
    return int(np.flatnonzero(mask)[0])


def test_random_play_scores_as_published():
    summary = plyground.compare(ENV, ["random"], games=3_000, workers=1)["random"]
    assert summary.ci95[0] < 1_096 < summary.ci95[1]


def test_the_summary_agrees_with_the_games():
    result = plyground.compare(ENV, ["greedy", "random"], games=30, workers=1)
    a, b = result.scores("greedy"), result.scores("random")
    assert result.pairs[0].difference == pytest.approx(np.mean(a) - np.mean(b))
    assert result[0].median == np.median(a)
    tiles = [game.statistics["max_tile"] for game in result.games[:30]]
    assert result[0].tile_rates["256"] == np.mean(np.array(tiles) >= 256)


def test_scores_do_not_depend_on_where_games_run():
    def np_random(observation, mask):
        return np.random.choice(np.flatnonzero(mask))  # noqa: NPY002

    def scores(policies, **where):
        result = plyground.compare(ENV, policies, games=6, max_moves=150, **where)
        return [(game.policy, game.seed, game.score) for game in result.games]

    specs = ["random", "mcts:simulations=10,reuse=true", plyground.Expectimax(ENV, depth=2)]
    assert scores([*specs, np_random], workers=1) == scores([*specs, np_random], workers=2)
    with ThreadPoolExecutor(3) as threads:
        assert scores(specs, workers=1) == scores(specs, executor=threads)


def test_a_game_is_the_envs_episode_for_that_seed():
    env, over = gym.make(ENV), False
    observation, info = env.reset(seed=41)
    while not over:
        observation, _, over, _, info = env.step(first_legal(observation, info["action_mask"]))
    result = plyground.compare(ENV, [first_legal], games=1, seed=41, workers=1)
    assert (result[0].spec, result[0].mean, result[0].ci95) == ("first_legal", info["score"], None)


def test_predict_gets_masks_only_if_it_takes_them():
    class Masked:
        def predict(self, observation, deterministic=False, action_masks=None):
            return np.array(first_legal(observation, action_masks)), None

    class Stubborn:
        def predict(self, observation, deterministic=False):
            return 0, None

    result = plyground.compare(ENV, [Masked(), first_legal, Stubborn()], games=3, workers=1)
    assert result.scores(0) == result.scores(1)
    assert [summary.truncated for summary in result.policies] == [0, 0, 3]


def test_one_failure_spoils_nothing_else(tmp_path):
    def fragile(observation, mask):
        if observation[8].any():
            raise RuntimeError("a 256!")
        return first_legal(observation, mask)

    with pytest.raises(PolicyFailed, match=r"(?s)fragile with seed \d+.*256.*a 256!") as caught:
        plyground.compare(ENV, [fragile, "random"], games=12, workers=1, out=tmp_path)
    stored = plyground.load_results(tmp_path)
    assert stored.failures == caught.value.result.failures
    assert 0 < stored["fragile"].games == 12 - len(stored.failures) < 12
    assert stored["random"].games == 12


def test_the_command_writes_the_documented_files(cli, tmp_path):
    command = ["compare", ENV, "random", "greedy", "--games", "1e1", "--env", "size=2x3"]
    command += ["--workers", 1, "--out", tmp_path]
    done = cli(*command)
    assert done.status == 0
    assert "Paired differences" in done.out
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["format"], results["env"], results["seed"]) == (2, ENV, 0)
    assert [policy["spec"] for policy in results["policies"]] == ["random", "greedy"]
    rows = list(csv.reader((tmp_path / "games.csv").read_text().splitlines()))
    assert rows[0][:6] == ["policy", "seed", "score", "moves", "seconds", "max_tile"]
    assert np.mean([float(row[2]) for row in rows[1:11]]) == results["policies"][0]["mean"]

    refused = cli(*command)
    assert refused.status == 2
    assert "--force" in refused.err


def test_a_config_holds_policies_as_tables(cli, tmp_path):
    (tmp_path / "mine.toml").write_text(
        f'env = "{ENV}"\ngames = 2\nworkers = 1\nmax_moves = 20\n'
        '[[policies]]\nname = "montecarlo"\nlabel = "=flat [bold]"\nhorizon = "none"\n'
    )
    done = cli("compare", "--config", tmp_path / "mine.toml", "--out", tmp_path)
    assert "=flat [bold]" in done.out
    assert "'=flat [bold]" in (tmp_path / "games.csv").read_text()
    assert len(plyground.load_results(tmp_path).scores("=flat [bold]")) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Game2084-v0", "random"], "Did you mean 'Game2048-v0'"),
        ([ENV, "randm"], "Did you mean 'random'"),
        ([ENV], "at least one policy"),
        ([ENV, "random", "--games", "0"], "games"),
        ([ENV, "random", "--env", "size"], "key=value"),
        ([ENV, "random", "--env", "size=1"], "from 2 to 8"),
        ([ENV, "random", "--seconds-per-move", "nan"], "seconds_per_move"),
        ([ENV, "random", "--import", "no_such_module"], "Cannot import"),
        ([ENV, "random", "--resume"], "--out"),
    ],
)
def test_a_mistake_exits_2_with_one_message(cli, arguments, message):
    done = cli("compare", *arguments)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert "Traceback" not in done.err


def test_list_shows_everything_by_name(cli):
    out = cli("list").out
    assert all(name in out for name in (ENV, "cutoff=0.0001", "corner_strategy", "td-quick"))
