"""docs/own-game.md, from the rules to the comparison, on a tiny budget."""

import json
import re
import shlex
import sys
from pathlib import Path

import gymnasium as gym
import pytest

import plyground
from plyground.core.view import sketch_of
from plyground.envs.registry import GAMES

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "own-game.md").read_text(encoding="utf-8")


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Run the page's first command that starts with some words, with more flags."""
    (tmp_path / "examples").mkdir()
    example = Path("examples", "shut_the_box.py")
    (tmp_path / example).write_bytes((ROOT / example).read_bytes())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(start, *flags):
        line = re.search(f"^plyground ({start} .*)", PAGE.replace("\\\n", ""), re.MULTILINE)[1]
        finished = cli(*shlex.split(line), *flags)
        assert finished.status == 0, finished.err
        return finished.out

    yield run
    sys.modules.pop("shut_the_box", None)
    for id in ("ShutTheBox-v0", "FastShutTheBox-v0"):
        GAMES.pop(id, None)
        gym.registry.pop(id, None)


def test_the_page_shows_the_example():
    example = (ROOT / "examples" / "shut_the_box.py").read_text()
    rules = re.search("```python\n(.*?)```", PAGE, re.DOTALL)[1]
    assert rules in example


def test_the_pages_view_draws_the_box(monkeypatch):
    registered = {}
    monkeypatch.setattr(
        plyground, "register_game", lambda id, rules, view: registered.update(view=view)
    )
    rules, names = re.search("```python\n(.*?)```", PAGE, re.DOTALL)[1], {}
    grids = (ROOT / "docs" / "grids.md").read_text(encoding="utf-8")
    exec(rules + re.search("(class BoxView.*?)```", grids, re.DOTALL)[1], names)
    view = registered["view"](names["ShutTheBox"]())
    sketch = sketch_of(view, (0b101, 4))
    assert (sketch.places(), sketch.caption) == ({0: (0, 0), 2: (0, 2)}, "4 to pay")


def score(model, seed):
    """One game that SB3 plays by itself, scored by the tiles that it shut."""
    env = gym.make("ShutTheBox-v0")
    (observation, info), over = env.reset(seed=seed), False
    while not over:
        action, _ = model.predict(observation, action_masks=info["action_mask"], deterministic=True)
        observation, _, over, _, info = env.step(action)
    return sum(tile for tile in range(1, 10) if not observation[tile - 1])


def test_from_rules_to_mcts_against_maskable_ppo(run):
    pytest.importorskip("sb3_contrib")
    from plyground.sb3 import to_sb3

    run("train", "--set", "steps=1024", "--set", "envs=4")
    results = json.loads(run("compare ShutTheBox-v0", "--games", 16, "--workers", 1, "--json"))
    assert {(policy["games"], policy["truncated"]) for policy in results["policies"]} == {(16, 0)}
    means = {policy["spec"]: policy["mean"] for policy in results["policies"]}
    model = to_sb3("runs/box")
    assert means["runs/box"] == pytest.approx(sum(score(model, seed) for seed in range(16)) / 16)
    # MCTS is about 8 points ahead of random play, and within 2 of perfect play.
    assert means["mcts:simulations=100"] > (means["random"] + means["optimal"]) / 2
