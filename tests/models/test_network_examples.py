"""The examples that train a user's own network, on a small board and a tiny budget."""

import runpy
from pathlib import Path

import pytest

from plyground.models.named_networks import NETWORKS

pytest.importorskip("sb3_contrib")


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))["main"]


def test_masked_ppo_ends_in_a_search_that_beats_random_play():
    result = example("masked_ppo")(steps=8_192, games=20, size=3)
    assert result["PPO in MCTS"].mean > 1.5 * result["random"].mean


def test_the_convolutional_value_network_learns_and_is_graded(tmp_path, no_figures):
    try:
        result = example("convolutional_value")(steps=8_192, games=10, size=3, out=tmp_path)
    finally:
        NETWORKS.clear()
    assert result["network in expectimax"].mean > 1.5 * result["random"].mean
    assert "Costliest moves" in (tmp_path / "grade" / "report.html").read_text()
