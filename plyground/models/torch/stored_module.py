"""A user's own torch module, as a run stores it: weights and units, and none of its code."""

import warnings
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from torch import nn

from plyground.core.game import Array
from plyground.models.model import ModelInfo
from plyground.models.torch.modules import load_weights, own_copy, weights_of
from plyground.models.torch.own_module import TorchModel
from plyground.util.errors import PlygroundError
from plyground.util.limits import MAX_ACTIONS
from plyground.util.settings import Natural, Settings

#: Beside the weights: some observations, and what the module made of them.
_EXAMPLES, _ANSWERS = "plyground.examples", "plyground.answers"


class ModuleDesign(Settings):
    #: As in `TorchModel`.
    outputs: Literal["value", "policy", "q", "policy_value"]
    #: How many it scores, or 0.
    actions: Annotated[Natural, Field(le=MAX_ACTIONS)]
    values_the_mover: bool
    #: "search" if its logits were fitted to a search's weights.
    head: Literal["search"] | None = None


class StoredModule(TorchModel):
    """What training a user's module makes. `module` is the trained copy."""

    kind = "module"

    def __init__(self, module: nn.Module, info: ModelInfo, examples: Array) -> None:
        design = ModuleDesign.check(info.architecture, "The architecture")
        super().__init__(module, outputs=design.outputs, values=info.values)
        self.info, self.examples = info, examples
        self.shape, self.actions = examples.shape[1:], design.actions or None
        self.values_the_mover = design.values_the_mover
        self.answers()

    @classmethod
    def from_tensors(
        cls, tensors: Mapping[str, Array], info: ModelInfo, module: Any = None
    ) -> Self:
        if module is None:
            raise PlygroundError(
                "These are the weights of a torch module whose code is not in the file. "
                "Open it in Python, with plyground.load_model(path, network=module)."
            )
        weights = dict(tensors)
        examples, answers = weights.pop(_EXAMPLES, None), weights.pop(_ANSWERS, None)
        if examples is None or answers is None or not examples.ndim:
            raise PlygroundError("The file lacks its examples.")
        load_weights(module := own_copy(module).eval(), weights)
        given = (model := cls(module, info, examples)).answers()
        if given.shape != answers.shape or not np.allclose(given, answers, 1e-2, 1e-2):
            warnings.warn(
                "The weights fit this module, but it does not compute what the trained one did. "
                "Check its activations and its forward method.",
                stacklevel=4,
            )
        return model

    def tensors(self) -> dict[str, Array]:
        return weights_of(self.network) | {_EXAMPLES: self.examples, _ANSWERS: self.answers()}

    def answers(self) -> Array:
        """A row of outputs for each example. Refuses a module that does not fit the game."""
        count = len(self.examples)
        try:
            scores, values = self.run(self.examples, True, True)
        except (RuntimeError, TypeError, IndexError) as error:
            raise PlygroundError(
                f"The torch module cannot take a batch of shape {self.examples.shape}: {error}"
            ) from error
        parts = [(scores, self.actions or 0, "scores")] * self.has_scores
        parts += [(values, 1, "value")] * (self.has_values and not self.scores_are_values)
        for part, size, name in parts:
            if part.size != count * size:
                raise PlygroundError(
                    f"The torch module must give {size} {name} for each observation, "
                    f"and gave the shape {part.shape} for {count} of them."
                )
        return np.hstack([part.reshape(count, -1) for part, _, _ in parts])
