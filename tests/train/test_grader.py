import json

import own_games  # noqa: F401
import pytest

import plyground
from plyground.train import registry, training


class Cautious:
    """It bets safely, which is always a mistake, for the first half of its run."""

    def __init__(self, config):
        self.model = lambda observation, mask: 0

    def train(self, run):
        for _ in run.slices(lambda: ({}, {})):
            run.steps += 1
            if run.steps > 20:
                self.model = lambda observation, mask: 1
            run.log(mean_score=run.steps)
        return self.model


@pytest.fixture(autouse=True)
def few_positions(monkeypatch):
    monkeypatch.setattr("plyground.train.grader.DRAWN_GAMES", 20)
    monkeypatch.setitem(registry.LEARNERS, "cautious", Cautious)


def test_a_run_logs_its_mistakes_at_the_start_and_each_tenth_and_draws_them(tmp_path):
    config, rows = {"algorithm": "cautious", "env": "Bets-v0", "steps": 40, "grade": "Solver"}, []
    plyground.train_model(config, tmp_path, callback=rows.append)
    graded = {row["steps"]: row["mistake_rate"] for row in rows if "regret" in row}
    assert graded == {steps: steps <= 20 for steps in (1, *range(4, 41, 4))}
    assert "mistake_rate,mistake_low,mistake_high,regret" in (tmp_path / "progress.csv").read_text()
    assert (tmp_path / "figures" / "mistakes.svg").exists()


@pytest.mark.filterwarnings("ignore:.*plain Python")
def test_the_last_row_is_the_grade_of_the_saved_model(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "write_report", lambda folder: None)
    config, rows = {"algorithm": "td", "env": "TicTacToe-v0", "steps": 300, "evaluations": 0}, []
    plyground.train_model(config | {"grade": "solver"}, tmp_path, callback=rows.append)
    saved = plyground.grade("TicTacToe-v0", [str(tmp_path)], games=20, workers=1)[0]
    assert rows[-1]["regret"] == pytest.approx(saved.regret, 1e-5)


def test_a_bad_file_is_refused_before_the_folder_is_touched(tmp_path):
    (path := tmp_path / "solved.jsonl").write_text(json.dumps({"moves": [], "scores": [1]}))
    config = {"algorithm": "cautious", "env": "Stairs-v0", "steps": 1, "grade": path}
    with pytest.raises(plyground.PlygroundError, match="line 1"):
        plyground.train_model(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()
