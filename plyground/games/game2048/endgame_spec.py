"""The `endgame` policy's options. The players and their models load only when needed."""

import os
from typing import Any

from plyground.policies.names import open_model
from plyground.util.errors import PlygroundError, brief
from plyground.util.limits import MAX_ENDGAME_DEPTH


def endgame_model() -> Any:
    from plyground.games.game2048.endgames.model import EndgameModel

    return EndgameModel


def beam_model() -> Any:
    from plyground.games.game2048.beams.model import BeamModel

    return BeamModel


def endgame(
    env: Any,
    *,
    model: Any = None,
    depth: int | None = None,
    seconds: float | None = None,
    cutoff: float | None = None,
    margin: float | None = None,
    seed: int | None = None,
) -> Any:
    """2048 by stored tables where they apply, and by search over a network elsewhere.

    model: the folder of `plyground train strongest` or `plyground train endgames`.
    depth: player moves looked at, the root's included. It is 6 unless `seconds` is set.
    seconds: deepen until this time is up.
    cutoff: a line of play less likely than this is judged without looking further.
    margin: a move that the network rates this much worse than the best is not searched.
    """
    from plyground.games.game2048.beams.player import BeamPlayer  # These load pydantic.
    from plyground.games.game2048.endgames.player import EndgamePlayer

    opened = open_model(model) if isinstance(model, str | os.PathLike) else model
    if not isinstance(opened, endgame_model() | beam_model()):
        raise PlygroundError(
            f"endgame needs the folder of `plyground train strongest` as its model, as in "
            f"endgame:model=runs/strongest, not {brief(model)}."
        )
    if depth is None:
        depth = MAX_ENDGAME_DEPTH if seconds else 6
    player = BeamPlayer if isinstance(opened, beam_model()) else EndgamePlayer
    return player(env, opened, depth, seconds, cutoff, margin, seed)
