"""A network of a user's own making, whatever it is written in: what its outputs mean."""

import copy
from typing import Any, Self

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.core.shaping import observation_space_of
from plyground.models.network import ForeignModel
from plyground.models.outputs import values_needed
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
        compiled: bool | str,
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

    def for_game(self, game: AnyGame) -> Self:
        if values_needed(game) == 1 or not self.has_values or self.scores_are_values:
            return self
        space = observation_space_of(self.observer_for(game))
        with np.errstate(all="ignore"):
            scores, values = self.raw_outputs(np.zeros((1, *(space.shape or ())), space.dtype))
        # A row of logits that ends in values may have been split in the wrong place.
        count = values.size + (scores.size - game.num_actions) * self.has_scores
        model = copy.copy(self)
        model.value_count = max(count, 1)
        return model

    def raw_outputs(self, observations: Array) -> tuple[Array, Array]:
        """The scores and the values, just as one call of the network gives them."""
        raise NotImplementedError

    def as_logits(self, scores: Array) -> Array:
        if self.reading.are_probabilities(scores, self.has_no_softmax):
            return np.asarray(np.log(np.maximum(scores, LEAST_PROBABILITY)))
        return scores

    def has_no_softmax(self) -> bool:
        """False also where that cannot be seen."""
        return False
