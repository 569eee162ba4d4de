"""The network's kind of model, which loads only when a file needs it."""

from typing import Any


def nnue_model() -> Any:
    from plyground.games.game2048.nnue.model import NNUEModel

    return NNUEModel
