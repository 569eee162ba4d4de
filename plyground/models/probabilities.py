"""Whether a user's network gives logits or probabilities."""

from collections.abc import Callable

import numpy as np

from plyground.core.game import Array
from plyground.util.errors import PlygroundError

#: A probability of 0 counts as this, so that its logit is finite.
LEAST_PROBABILITY = 1e-30
#: How far from 1 a row may sum. One in bfloat16 is up to 0.004 away.
_TOLERANCE = 0.01
#: A masked probability is no more than this.
_MASKED = 1e-6
_WAY_OUT = (
    "Make it return logits, or say which: plyground.TorchModel(module, outputs=..., "
    "probabilities=True or False), or the same with FunctionModel."
)


class ScoreReading:
    """Scores are probabilities if every row that the module gives is a distribution.

    So one row that is not proves them logits, unless it could be a distribution times a mask,
    which nothing here can tell. While they are read as probabilities each row is checked.
    """

    def __init__(self, declared: bool | None = None) -> None:
        self.declared = declared
        #: None until a row has shown which.
        self.verdict = declared

    def are_probabilities(self, scores: Array, has_no_softmax: Callable[[], bool] = bool) -> bool:
        """`has_no_softmax` may know the module's layers, and so that a sum of 1 is chance."""
        if self.verdict is False:
            return False
        if self.declared:
            if (scores < 0).any():
                raise PlygroundError(
                    "The network gave a negative score, so leave out probabilities=True."
                )
            return True
        rows = scores.reshape(len(scores), -1)
        # Equal scores mean the same either way, and NaN is refused later.
        if not len(rows := rows[rows.max(1) > rows.min(1)]):
            return False
        sums = rows.sum(1)
        are_whole = np.abs(sums - 1) <= _TOLERANCE
        fit = bool(rows.min() >= 0 and are_whole.all())
        if self.verdict and not fit:
            raise PlygroundError(
                "The network's scores sum to 1 for some observations and not for others, so they "
                f"could be probabilities or logits. {_WAY_OUT}"
            )
        are_masked = (sums < 1) & (rows.min(1) <= _MASKED)
        if not fit and rows.min() >= 0 and (are_whole | are_masked).all() and not has_no_softmax():
            raise PlygroundError(
                "The network's scores are never negative, hold zeros and sum to less than 1, so "
                f"they could be probabilities times a mask, or logits. {_WAY_OUT}"
            )
        if self.verdict is None:
            self.verdict = fit and not has_no_softmax()
        return self.verdict
