"""Expectimax and MCTS on 2048, against the C++ engines."""

import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from harness import Contender, Row, Setup, Skip, process, rate, served
from workloads import decisions, deep_searches

import plyground

POSITIONS = 24


def real_positions() -> list[list[list[int]]]:
    """Boards of exponents, spread evenly over a game that expectimax plays."""
    env = gym.make("Game2048-v0", observation="exponents")
    policy, boards, over = plyground.make_policy("expectimax:depth=3", env), [], False
    board, _ = env.reset(seed=0)
    while not over:
        boards.append(board.tolist())
        board, _, over, _, _ = env.step(policy.predict(board)[0])
    return [boards[index] for index in np.linspace(0, len(boards) - 1, POSITIONS, dtype=int)]


def expectimax(setup: Setup) -> tuple[Contender, Contender]:
    if setup.nneonneo is None:
        raise Skip("needs --nneonneo")
    boards = real_positions()
    words = [sum(int(e) << 4 * cell for cell, e in enumerate(np.ravel(board))) for board in boards]
    script = Path(__file__).parent / "peers" / "nneonneo_moves.py"
    peer = served(setup.seconds, sys.executable, script, setup.nneonneo / "bin" / "2048.so", *words)
    return partial(rate, deep_searches(boards, "rows", None), setup.seconds), peer


def mcts(setup: Setup) -> tuple[Contender, Contender]:
    peer, env = setup.peer("openspiel_mcts.py"), gym.make("Game2048-v0")
    board, _ = env.reset(options={"board": [[2, 2, 0, 0], [0] * 4, [0] * 4, [0] * 4]})
    policy = plyground.MCTS(env, simulations=1_000, horizon=None, seed=0)

    def search() -> int:
        return sum(policy.analyze(board).visits.values())

    search()
    return lambda: rate(search, setup.seconds), peer


def first_move(setup: Setup) -> tuple[Contender, Contender]:
    script = Path(__file__).with_name("first_move.py")
    return process(sys.executable, script), setup.previous(script.name)


ROWS = {
    "expectimax": Row(
        "Expectimax at the same heuristic, depth and cut-off (moves/s)",
        "nneonneo/2048-ai",
        6,
        expectimax,
    ),
    "expectimax-previous": Row(
        "Expectimax at the same heuristic, depth and cut-off (moves/s)",
        "plyground 0.2.0",
        1.5,
        lambda setup: setup.both_versions(deep_searches, real_positions(), "rows", None),
    ),
    "expectimax-ntuple": Row(
        "`expectimax:depth=6,value=ntuple` (moves/s)",
        "plyground 0.2.0",
        None,
        lambda setup: setup.both_versions(deep_searches, real_positions(), "ntuple", 6),
    ),
    "first-move": Row(
        "Launch to the first expectimax move, cold cache (launches/min)",
        "plyground 0.1.0",
        2,
        first_move,
        rounds=3,
    ),
    "mcts": Row("MCTS, full random rollouts (simulations/s)", "OpenSpiel's C++ MCTS", 75, mcts),
    "ntuple-predict": Row(
        "`ntuple`, `predict` on one observation (moves/s)",
        "plyground 0.1.0",
        2,
        lambda setup: setup.both_versions(decisions, "ntuple"),
    ),
    "montecarlo": Row(
        "`montecarlo`, `predict` on one observation (moves/s)",
        "plyground 0.1.0",
        5,
        lambda setup: setup.both_versions(decisions, "montecarlo"),
    ),
}
