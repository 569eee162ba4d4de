"""What can be wrong with a torch network: weights that are not finite, and outputs that died."""

from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import nn

from plyground.core.game import Array
from plyground.envs.interop.masked import make_batch
from plyground.models.network import NetworkModel
from plyground.train.config import TrainConfig
from plyground.train.deep.own_network import random_play
from plyground.train.health import Fault, diverged

_GAMES, _MOVES, _MOST_PROBES = 4, 64, 128
#: Rows may differ by this share of their size through rounding alone.
_ROUNDING = 1e-6
RATES = "learning_rate or reward_scale"


class NetworkFaults:
    """Shows a network the different positions of some random games."""

    def __init__(self, model: NetworkModel, config: TrainConfig) -> None:
        self.model = model
        # A user's module may hold infinities from the start, as in a mask.
        self.weights = [one for one in model.network.parameters() if not one.isinf().any()]
        self.probes = _distinct_observations(config)

    def __call__(self) -> Fault | None:
        if not all(weights.isfinite().all() for weights in self.weights):
            return diverged("Its weights hold NaN or infinity", RATES)
        if len(self.probes) < 2:
            return None
        heads = self._heads()
        if any(np.isnan(outputs).any() for outputs in heads.values()):
            return diverged("Its network returns NaN", RATES)
        if not (constant := [name for name, outputs in heads.items() if _is_constant(outputs)]):
            return None
        # One head alone may rightly be constant, as where the same action is always best.
        if not (dead := self._dead_layers()) and len(constant) < len(heads):
            return None
        cause = f"Its network gives the same {' and '.join(constant)} for {len(self.probes)} "
        cause += "different positions" + "".join(f", and {layer}" for layer in dead[:1])
        advice = "Lower learning_rate, or normalise its layers (normalize = true for an mlp)."
        return Fault(f"{cause}. {advice}", is_constant=True)

    def _heads(self) -> dict[str, Array]:
        model, heads = self.model, {}
        has_values = model.has_values and not model.scores_are_values
        with torch.random.fork_rng(devices=[]):  # Looking must not change what is learned.
            scores, values = model.run(self.probes, model.has_scores, has_values)
        if model.has_scores:
            heads["action scores"] = np.asarray(scores)
        return heads | ({"value": np.asarray(values)} if has_values else {})

    def _dead_layers(self) -> list[str]:
        names = {part: name for name, part in self.model.network.named_modules()}
        fired: dict[nn.Module, bool] = {}

        def note(part: nn.Module, inputs: Any, outputs: torch.Tensor) -> None:
            fired[part] = fired.get(part, False) or bool(outputs.any())

        hooks = [part.register_forward_hook(note) for part in names if isinstance(part, nn.ReLU)]
        try:
            self._heads()
        finally:
            for hook in hooks:
                hook.remove()
        dead = (names[part] for part, has_fired in fired.items() if not has_fired)
        return [f"its layer {name} is dead: no unit fires for any of them" for name in dead]


def _distinct_observations(config: TrainConfig) -> Array:
    rules = {name: one for name, one in config.env_kwargs.items() if name != "opponent"}
    env, seen = make_batch(config.env, _GAMES, rules), dict[bytes, Array]()
    for observations, legal in islice(random_play(env), _MOVES):
        seen |= {one.tobytes(): one for one in observations[legal.any(1)]}
    env.close()
    return np.array([*seen.values()][:: -(-len(seen) // _MOST_PROBES) or 1])


def _is_constant(outputs: Array) -> bool:
    sizes = np.abs(outputs[np.isfinite(outputs)])
    return bool(np.allclose(outputs, outputs[:1], 0, _ROUNDING * sizes[sizes < 1e6].max(initial=0)))
