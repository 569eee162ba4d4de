"""Gumbel search of many positions with a user's own network, against mctx on Pgx."""

from functools import partial

import gymnasium as gym
import numpy as np
from harness import Contender, Row, Setup, rate
from rows_deep import one_thread

import plyground

POSITIONS, SIMULATIONS, OPENING = 256, 32, 60


def searcher(compiled: bool | str) -> Contender:
    """A function that searches the boards after some random moves, and counts its simulations."""
    torch = one_thread()
    torch.manual_seed(0)
    nn = torch.nn
    layers = nn.Linear(288, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 5)
    network = nn.Sequential(nn.Flatten(), *layers)
    model = plyground.TorchModel(
        network, outputs="policy_value", reward_scale=1e-3, compiled=compiled
    )
    envs, draws = gym.make_vec("Game2048-v0", POSITIONS), np.random.default_rng(0)
    boards, info = envs.reset(seed=0)
    for _ in range(OPENING):
        boards, *_, info = envs.step((info["action_mask"] * draws.random((POSITIONS, 4))).argmax(1))
    policy = plyground.MCTS(
        envs, value=model, selection="gumbel", simulations=SIMULATIONS, temperature=1, seed=0
    )
    assert policy.compiled == bool(compiled)

    def search() -> int:
        return int(policy.analyze_batch(boards).visits.sum())

    search()
    return search


def against_mctx(compiled: bool | str, setup: Setup) -> tuple[Contender, Contender]:
    peer, search = setup.peer("mctx_gumbel.py"), searcher(compiled)
    return lambda: rate(search, setup.seconds), peer


ROWS = {
    "gumbel-torch": Row(
        "Gumbel search with that MLP on torch (simulations/s)",
        "mctx on Pgx",
        0.8,
        partial(against_mctx, False),
    ),
    "gumbel-compiled": Row(
        "Gumbel search with a compiled MLP (simulations/s)",
        "mctx on Pgx",
        2.5,
        partial(against_mctx, True),
    ),
    "gumbel-int16": Row(
        "Gumbel search with that MLP in int16 (simulations/s)",
        "mctx on Pgx",
        3,
        partial(against_mctx, "int16"),
    ),
}
