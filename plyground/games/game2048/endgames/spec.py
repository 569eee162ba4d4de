"""The `endgame` policy's options. The player and its model load only when needed."""

from typing import Any

from plyground.util.limits import MAX_ENDGAME_DEPTH


def endgame_model() -> Any:
    from plyground.games.game2048.endgames.model import EndgameModel

    return EndgameModel


def endgame(
    env: Any,
    *,
    model: Any = None,
    depth: int | None = None,
    seconds: float | None = None,
    cutoff: float = 0.02,
    margin: float = 0.04,
    seed: int | None = None,
) -> Any:
    """2048 by exact endgame tables where they apply, and by search over a network elsewhere.

    model: the folder of `plyground train strongest`.
    depth: player moves looked at, the root's included. It is 6 unless `seconds` is set.
    seconds: deepen until this time is up.
    cutoff: a line of play less likely than this is judged without looking further.
    margin: a move that the network rates this much worse than the best is not searched.
    """
    from plyground.games.game2048.endgames.player import EndgamePlayer  # It loads pydantic.

    if depth is None:
        depth = MAX_ENDGAME_DEPTH if seconds else 6
    return EndgamePlayer(env, model, depth, seconds, cutoff, margin, seed)
