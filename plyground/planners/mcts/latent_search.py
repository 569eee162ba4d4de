"""The loop around simulations in a learned model: one call of it for the leaves of all trees."""

from typing import Any

import numpy as np

from plyground.core.clock import Clock
from plyground.core.game import Array
from plyground.models.dynamics.calls import CheckedDynamics, Prediction
from plyground.models.dynamics.latents import Latents
from plyground.planners.mcts import latent_simulation as faults
from plyground.planners.mcts.latent_simulation import LatentSimulations
from plyground.util.errors import PlygroundError

#: The prior of a legal action that the model rules out: none, unless it rules them all out.
_LEAST_LOGIT = np.float64(-1e300)

_FROM_THE_MODEL = "the model gives the values and the priors"
_REFUSALS = {
    **dict.fromkeys(("rollout", "rollouts", "horizon", "value", "prior"), _FROM_THE_MODEL),
    "proofs": "a model's word proves nothing",
    "reuse": "each root's latent is made afresh from its observation",
    "max_nodes": "`simulations` sets the size of its trees",
    "clairvoyant": "the model is shown only observations",
}


def refuse_options(**is_set: bool) -> None:
    """For the options of MCTS that need the rules."""
    for name, reason in _REFUSALS.items():
        if is_set[name]:
            raise PlygroundError(
                f"{name} does not apply with dynamics, since {reason}. Leave it out."
            )


class LatentSearch:
    def __init__(
        self, simulations: LatentSimulations, model: CheckedDynamics, clock: Clock
    ) -> None:
        self.simulations, self.model, self.clock = simulations, model, clock
        self._forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return LatentSearch, (self.simulations, self.model, self.clock)  # Latents may be on a GPU.

    def plant(self, observations: Any, masks: Array, simulations: int) -> None:
        if simulations > (most := self.simulations.most):
            raise PlygroundError(f"This MCTS has room for {most:,} simulations. Make another.")
        count = len(masks)
        self._forget(count * (simulations + 1))
        self.simulations.masks[:count] = masks
        self.simulations.plant(count, simulations)
        with self.model.evaluating():
            found = self.model.initial(observations, count)
            logits = np.where(masks, np.maximum(found.logits, _LEAST_LOGIT, dtype=float), -np.inf)
            self._finish("initial", found._replace(logits=logits), False)

    def run(self, trees: int, work: int) -> bool:
        """Do all the work there is time for: a loop in Python needs no slices."""
        has_chance = self.simulations.has_chance
        with self.model.evaluating():
            while self.simulations.gather(trees):
                self._advance("step", self._positions, has_chance)
                if has_chance:
                    self._advance("resolve", self._afterstates, False)
                if self.clock.expired():
                    break
        self._forget()
        return True

    def _forget(self, slots: int = 0) -> None:
        self._positions, self._afterstates = Latents(slots), Latents(slots)

    def _advance(self, method: str, parents: Latents, to_chance: bool) -> None:
        calls = self.simulations.afterstates if to_chance else self.simulations.positions
        if count := calls.size.item():
            arguments = parents.take(calls.parents[:count], calls.choices[:count])
            self._finish(method, self.model.advance(method, *arguments), to_chance)

    def _finish(self, method: str, found: Prediction, of_chance: bool) -> None:
        calls = self.simulations.afterstates if of_chance else self.simulations.positions
        count, used, source = calls.size.item(), calls.used.item(), self.model.name(method)
        (self._afterstates if of_chance else self._positions).add(found.latents, count, source)
        calls.rewards[:count], calls.discounts[:count] = found.rewards, found.discounts
        calls.logits[used : used + count], calls.values[:count] = found.logits, found.values
        fault, row = calls.first_fault()
        if fault:
            said = {
                faults.BAD_REWARD: f"the reward {calls.rewards[row]}",
                faults.BAD_DISCOUNT: f"the discount {calls.discounts[row]}",
                faults.BAD_VALUE: f"the value {calls.values[row]}",
                faults.BAD_LOGIT: "a logit of NaN or +inf",
                faults.NO_CHOICE: "logits that are all -inf",
            }
            raise PlygroundError(
                f"{source} returned {said[fault]} in row {row}. Results must be finite, though "
                "some of a row's logits may be -inf. Where the game ends, give a discount of 0."
            )
        self.simulations.finish(of_chance)
