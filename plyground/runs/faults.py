"""What can go wrong in a game, other than bad play."""

import math
import random
import sys
import time

from plyground.core.game import AnyGame
from plyground.envs.env import GameEnv
from plyground.util.errors import PlygroundError

#: One game's failure must not cost the others, even if it calls `sys.exit`.
GAME_ERRORS = (Exception, SystemExit)
LONG_MOVES, LONG_SECONDS = 500_000, 120.0
_SAMPLED_GAMES, _SAMPLED_MOVES = 200, 1_000


def describe(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"SystemExit: the game called sys.exit({error.code!r})."
    return f"{type(error).__name__}: {error}"


def check_finite(number: float, what: str, seed: int) -> None:
    if not math.isfinite(number):
        raise PlygroundError(f"The env gave a {what} of {number} in the game with seed {seed}.")


class Patience:
    """Says once that a game is very long. It plays on, since a good Tetris game is too."""

    def __init__(self, is_limited: bool) -> None:
        self._is_silent = is_limited
        self._players, self._seed, self._deadline = "", 0, math.inf

    def begin(self, players: str, seed: int) -> None:
        self._players, self._seed = players, seed
        self._deadline = time.perf_counter() + LONG_SECONDS

    def check(self, moves: int) -> None:
        if self._is_silent or (moves < LONG_MOVES and time.perf_counter() < self._deadline):
            return
        self._is_silent = True
        say = getattr(sys.modules.get("distributed"), "print", print)  # It reaches Dask's client.
        say(
            f"The game of {self._players!r} with seed {self._seed} has gone on for {moves:,} "
            "moves. If it may never end, cut games short with --max-moves (max_moves in Python).",
            file=sys.stderr,
            flush=True,
        )


def _largest_margin(env: GameEnv) -> float:
    draws, largest = random.Random(0), 0.0
    for seed in range(_SAMPLED_GAMES):
        info = env.reset(seed=seed)[1]
        for _ in range(_SAMPLED_MOVES):
            if not info["action_mask"].any():
                break
            info = env.step(env.game.random_action(env.state, draws.random()))[4]
        largest = max(largest, abs(info["score"]))
    return largest


def forfeit_score(game: AnyGame) -> float:
    """The worst loss in a two-player game: by its `value_bound`, or else in random games."""
    if math.isfinite(game.value_bound):
        return -game.value_bound
    return -(_largest_margin(GameEnv(game)) or 1.0)
