"""Errors in a game, which fail that game alone."""

import math
import traceback

from plyground.runs.records.failures import Failure
from plyground.util.errors import PlygroundError

#: One game's failure must not cost the others, even if it calls `sys.exit`.
GAME_ERRORS = (Exception, SystemExit)


class Refused(PlygroundError):
    """A game has shown that no result of this run would be right, so the run stops."""


def failure(label: str, seed: int, move: int, position: str, error: BaseException) -> Failure:
    message = f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        message = f"SystemExit: the game called sys.exit({error.code!r})."
    return Failure(label, seed, move, position, message, "".join(traceback.format_exception(error)))


def check_finite(number: float, what: str, seed: int) -> None:
    if not math.isfinite(number):
        raise PlygroundError(f"The env gave a {what} of {number} in the game with seed {seed}.")
