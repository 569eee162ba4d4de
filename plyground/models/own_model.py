"""A network of a user's own making, whatever it is written in: what its outputs mean."""

from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.models.network import ForeignModel
from plyground.models.probabilities import LEAST_PROBABILITY, ScoreReading
from plyground.util.errors import PlygroundError, check_bool, check_choice


class OwnModel(ForeignModel):
    """The arguments are those of `TorchModel`."""

    def __init__(
        self,
        network: Any,
        outputs: str,
        values: str | None,
        probabilities: bool | None,
        compiled: bool,
        reward: str | None,
        **units: float,
    ) -> None:
        outputs = check_choice("outputs", outputs, ("value", "policy", "q", "policy_value"))
        values = values or ("afterstates" if outputs == "value" else "states")
        if outputs == "q" and values != "states":
            raise PlygroundError("Q-values are of states, so leave `values` out.")
        has_policy = outputs in ("policy", "policy_value")
        if probabilities is not None and check_bool("probabilities", probabilities) > has_policy:
            raise PlygroundError('probabilities=True needs outputs="policy" or "policy_value".')
        super().__init__(network, compiled, reward, values=values, **units)
        self.outputs = outputs
        self.has_scores, self.has_values = outputs != "value", outputs != "policy"
        self.scores_are_values = outputs == "q"
        self.values_the_mover = values == "states"
        self.reading = ScoreReading(probabilities if has_policy else False)

    def as_logits(self, scores: Array) -> Array:
        if self.reading.are_probabilities(scores, self.has_no_softmax):
            return np.asarray(np.log(np.maximum(scores, LEAST_PROBABILITY)))
        return scores

    def has_no_softmax(self) -> bool:
        """False also where that cannot be seen."""
        return False
