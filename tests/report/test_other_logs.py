"""Learning curves from the logs that Stable-Baselines3, TensorBoard and W&B write."""

import csv
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor
from torch.utils.tensorboard import SummaryWriter

from plyground import PlygroundError
from plyground.runs.logs.reading import log_path, read_logs


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path, *wanted):
    (log,) = read_logs(Path(path), wanted)
    return {name: column.tolist() for name, column in log.columns.items()}


def written(text, name="log.csv"):
    Path(name).write_text(text)
    return name


def tiny_ppo(envs, logger):
    model = PPO("MlpPolicy", envs, n_steps=32, batch_size=64, n_epochs=1, seed=0)
    model.set_logger(logger)
    return model


@pytest.mark.parametrize("resets", [False, True])
def test_every_log_of_one_sb3_model_over_two_calls(resets):
    envs = make_vec_env("CartPole-v1", 2, seed=0, monitor_dir="games")
    model = tiny_ppo(envs, configure("sb3", ["csv", "tensorboard"]))
    evaluation = EvalCallback(
        Monitor(gym.make("CartPole-v1")), None, None, 2, 40, "eval", verbose=0
    )
    for _ in range(2):
        model.learn(128, evaluation, reset_num_timesteps=resets)
    model.logger.close()

    progress = read("sb3")
    assert progress["steps"] == [64, 80, 128, 160, 192, 240, 256]
    means = np.mean(evaluation.evaluations_results, 1).tolist()
    assert [score for score in progress["eval_score"] if score == score] == means

    games, lengths = read("games"), [one.get_episode_lengths() for one in envs.envs]
    assert games["steps"] == np.cumsum(games["mean_score"]).tolist()  # A point for each step.
    assert sorted(games["mean_score"]) == sorted([*lengths[0], *lengths[1]])
    assert games["seconds"] == sorted(games["seconds"])
    assert read("games/1.monitor.csv")["mean_score"] == lengths[1]

    (events,) = Path("sb3").glob("events.*")
    for path in ("eval", events):
        if resets:
            with pytest.raises(PlygroundError, match="falls"):
                read(path)
        else:
            assert (read(path)["steps"], read(path)["eval_score"]) == ([80, 160, 240], means)


def test_two_sb3_models_in_one_log_are_not_joined():
    logger = configure("sb3", ["csv"])
    for _ in range(2):
        tiny_ppo(make_vec_env("CartPole-v1", 2), logger).learn(192)
    with pytest.raises(PlygroundError, match=r"line 5: steps falls.*reset_num_timesteps"):
        read("sb3")


def test_the_clocks_of_several_calls_add_up_even_if_none_falls():
    rows = "1,3,10,0\n1,3,20,0\n1,4,30,0\n2,8,40,0\n"
    header = "time/iterations,time/time_elapsed,time/total_timesteps,rollout/ep_rew_mean\n"
    assert read(written(header + rows))["seconds"] == [3, 6, 10, 14]


def test_monitors_are_merged_by_the_time_that_games_ended():
    for index, (start, rows) in enumerate([(100.0, "1,10,1\n3,30,5\n"), (102.5, "2,20,1\n")]):
        written(f'#{{"t_start": {start}, "env_id": "A-v0"}}\nr,l,t\n{rows}', f"{index}.monitor.csv")
    assert read(".") == {"seconds": [1, 3.5, 5], "steps": [10, 30, 60], "mean_score": [1, 2, 3]}
    written("r,l,t\n", "eval.monitor.csv")
    with pytest.raises(PlygroundError, match="may not be the envs of one run"):
        read(".")


def test_events_are_read_whole_and_several_scores_need_a_choice():
    with SummaryWriter("board") as writer:
        for step in range(30):
            for tag, sign in (("train/return", 1), ("test/return", -1), ("loss", 0)):
                writer.add_scalar(tag, sign * step, 10 * step, new_style=sign < 0)
    with pytest.raises(PlygroundError, match=r"--score.*test/return, train/return, loss"):
        read("board")
    assert read("board", "train/return")["mean_score"] == list(range(30))
    assert read("board", "test/return")["eval_score"] == list(range(0, -30, -1))


def test_tensorboards_export_is_named_for_its_tag():
    text = "Wall time,Step,Value\n1700000000.5,10,1.5\n1700000007.5,20,2.5\n"
    assert read(written(text, "eval.csv"))["steps"] == [10, 20]
    assert "eval_score" in read(written(text, "run-PPO_1-tag-eval_mean_reward.csv"))
    assert "mean_score" in read(written(text, "run-eval-tag-rollout_ep_rew_mean.csv"))


def wandb_export(axis, series, rows):
    titles = [axis, *(f"{name}{end}" for name in series for end in ("", "__MIN", "__MAX"))]
    with open("wandb.csv", "w", newline="") as file:
        cells = [[step, *(one for one in rest for _ in range(3))] for step, *rest in rows]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([titles, *cells])
    return "wandb.csv"


@pytest.mark.parametrize(("axis", "other"), [("global_step", "_step"), ("Step", "global_step")])
def test_wandbs_export_is_drawn_against_env_steps(axis, other):
    rows = [(100, 1, 5), (200, 2, 7)] if other == "_step" else [(1, 100, 5), (2, 200, 7)]
    path = wandb_export(axis, [f"my - run - {other}", "my - run - tiles"], rows)
    assert read(path) == {"steps": [100, 200], "mean_score": [5, 7]}


def test_the_runs_of_one_export_are_a_groups_seeds(cli):
    series = [f"{run} - {metric}" for run in "ab" for metric in ("x/reward", "y/reward")]
    path = wandb_export("Step", series, [(1, 0, 1, 0, 3), (2, 0, 2, "", ""), (3, 0, 3, 0, 7)])
    command = ["report", "--group", f"ppo={path}", "--out", "out"]
    assert "x/reward, y/reward" in cli(*command).err
    assert cli(*command, "--score", "Y/reward").status == 0
    rows = list(csv.DictReader(Path("out/curves.csv").read_text().splitlines()))
    assert [(row["runs"], float(row["mean"])) for row in rows] == [("2", 2), ("2", 3.5), ("2", 5)]


def test_a_named_score_is_never_replaced_by_another(cli):
    written("steps,score,max_tile\n1,2,3\n", "a.csv")
    written("steps,score\n1,2\n", "b.csv")
    assert "No log has 'tile'" in cli("report", "a.csv", "--out", "o", "--score", "tile").err
    mixed = cli("report", "--group", "g=*.csv", "--out", "o", "--score", "max_tile")
    assert "b.csv has no max_tile" in mixed.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("r,l,t,score\n1,2,3,4\n", "--score.*r, score"),
        ("r,l,t\n1,2,3\n4,,\n", "line 3: l '' is not a whole number"),
        ("r,l,t\n#DIV/0!,2,3\n", "line 2: r '#DIV/0!' is not a number"),
        ("Wall time,Step,Value\n1,20,1\nTotal,20,1\n", "line 3: it has no Wall time"),
        ("steps,reward,return\n1,2,3\n", "--score.*reward, return"),
        ("Wall time,Step,Value\n1,20,1\n2,10,1\n", "line 3: Step falls"),
    ],
)
def test_a_doubtful_log_is_refused(text, message):
    with pytest.raises(PlygroundError, match=message):
        read(written(text))


def test_an_npz_is_never_unpickled_and_a_recording_is_no_log(data):
    np.savez("evaluations.npz", timesteps=[1, 2], results=np.array([[1], [1, 2]], object))
    with pytest.raises(PlygroundError, match="not an EvalCallback's"):
        read("evaluations.npz")
    assert log_path(data / "formats/recording-1.npz") is None
