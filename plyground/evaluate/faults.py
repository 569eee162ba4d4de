"""What can go wrong in a game, other than bad play."""

import math
import random
import sys
import traceback

from plyground.core.game import AnyGame
from plyground.envs.env import GameEnv
from plyground.runs.records.failures import Failure
from plyground.util.errors import PlygroundError
from plyground.util.text import printable

#: One game's failure must not cost the others, even if it calls `sys.exit`.
GAME_ERRORS = (Exception, SystemExit)
LONG_MOVES, LONG_SECONDS = 500_000, 120.0
_SAMPLED_GAMES, _SAMPLED_MOVES = 200, 1_000


def failure(label: str, seed: int, move: int, position: str, error: BaseException) -> Failure:
    message = f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        message = f"SystemExit: the game called sys.exit({error.code!r})."
    return Failure(label, seed, move, position, message, "".join(traceback.format_exception(error)))


def check_finite(number: float, what: str, seed: int) -> None:
    if not math.isfinite(number):
        raise PlygroundError(f"The env gave a {what} of {number} in the game with seed {seed}.")


def say(text: str) -> None:
    """Tell the user, even from a Dask worker."""
    getattr(sys.modules.get("distributed"), "print", print)(
        printable(text), file=sys.stderr, flush=True
    )


class Patience:
    """Says once that a game is very long. It plays on, since a good Tetris game is too."""

    def __init__(self, is_limited: bool) -> None:
        self._is_silent = is_limited

    def check(self, players: str, seed: int, moves: int, seconds: float) -> None:
        if self._is_silent or (moves < LONG_MOVES and seconds < LONG_SECONDS):
            return
        self._is_silent = True
        say(
            f"The game of {players!r} with seed {seed} has gone on for {moves:,} "
            "moves. If it may never end, cut games short with --max-moves (max_moves in Python)."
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
