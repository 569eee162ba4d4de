"""A user's own torch module, as a file stores it: weights and units, and none of its code."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from gymnasium import Space
from pydantic import Field
from torch import nn

from plyground.core.game import AnyGame, Array
from plyground.models.dense.layers import AFFINE, Branches, Layer
from plyground.models.model import Model, ModelInfo
from plyground.models.named_networks import build_network
from plyground.models.stored_space import SpaceKind, describe_space, rebuild_space
from plyground.models.torch.modules import (
    input_like,
    is_cpu_float32,
    layer_names,
    load_weights,
    materialize,
    own_copy,
    refusing_misfits,
    weights_of,
)
from plyground.models.torch.own_module import TorchModel
from plyground.models.torch.value_range import ValueRange
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike
from plyground.util.formats import check_format
from plyground.util.limits import MAX_ACTIONS, MAX_PLAYERS
from plyground.util.settings import Count, Natural, Settings

FORMAT = 2
#: Beside the weights: some observations, and what the module made of them.
_EXAMPLES, _ANSWERS = "plyground.examples", "plyground.answers"
#: The lowest and the highest observation.
_BOUNDS = "plyground.bounds"
#: The scale and the shift of its values, unless they are 1 and 0.
_VALUE_MAP = "plyground.value_map"
#: How far rounding may move an answer, as a share of the largest: in float32 on a CPU, and else.
_FINE, _COARSE = 3e-4, 3e-2


class ModuleDesign(Settings):
    format: int = 1
    #: As in `TorchModel`.
    outputs: Literal["value", "policy", "q", "policy_value"]
    #: How many it scores, or 0.
    actions: Annotated[Natural, Field(le=MAX_ACTIONS)]
    values_the_mover: bool
    value_count: Annotated[Count, Field(le=MAX_PLAYERS)] = 1
    #: "search" if its logits were fitted to a search's weights.
    head: Literal["search"] | None = None
    #: As in `TorchModel`, if its user said.
    probabilities: bool | None = None
    #: What the module computed in.
    dtype: Literal["float16", "bfloat16", "float32", "float64"] = "float32"
    #: Of the stored answers. None if the module is random, so that they show nothing.
    tolerance: Annotated[float, Field(ge=0)] | None = 0.01
    #: As in `TorchModel`.
    compiled: bool | Literal["int16"] = True
    batched: bool | None = None
    #: Its name in `register_network`, and what a factory is given beside the bounds.
    network: str | None = None
    space: SpaceKind | None = None
    num_actions: Annotated[Natural, Field(le=MAX_ACTIONS)] = 0
    #: With no examples, these stand in for them: see `layer_names`.
    layers: list[str] | None = None


class StoredModule(TorchModel):
    """A user's module from a run or a file. `module` is the trained copy."""

    kind = "module"

    def __init__(
        self,
        module: nn.Module,
        info: ModelInfo,
        examples: Array | None,
        value_range: ValueRange | None = None,
        bounds: Array | None = None,
    ) -> None:
        design = ModuleDesign.check(info.architecture, "The architecture")
        declared = design.model_dump(include={"outputs", "probabilities", "compiled", "batched"})
        super().__init__(module, values=info.values, **declared)
        self.info, self.value_range = info, value_range
        self.examples, self.bounds = examples, bounds
        self.actions, self.values_the_mover = design.actions or None, design.values_the_mover
        self.value_count = design.value_count
        if examples is not None:
            self.shape = examples.shape[1:]
            self.answers()

    @classmethod
    def describing(
        cls,
        module: nn.Module,
        info: ModelInfo,
        examples: Array | None,
        value_range: ValueRange | None = None,
        inputs: tuple[Space[Any], int] | None = None,
        **design: Any,
    ) -> Self:
        """A new model, with `info`'s env and units. `design` has keys of `ModuleDesign`.

        `inputs` are the observation space and the number of actions, for a network's factory.
        """
        dtype = str(input_like(module).dtype).removeprefix("torch.")
        is_fine, bounds = is_cpu_float32(module), None
        design |= {"format": FORMAT, "dtype": dtype, "tolerance": _FINE if is_fine else _COARSE}
        if design.get("value_count") == 1:  # Earlier releases refuse a key that they do not know.
            del design["value_count"]
        if inputs:
            (design["space"], bounds), design["num_actions"] = describe_space(inputs[0]), inputs[1]
        if examples is None:
            design["layers"] = layer_names(module)
        info = info.model_copy(update={"kind": cls.kind, "architecture": design})
        model = cls(module, info, examples, value_range, bounds)
        if examples is not None and model._is_random():
            model.info.architecture["tolerance"] = None
        return model

    @classmethod
    def from_tensors(
        cls, tensors: Mapping[str, Array], info: ModelInfo, module: Any = None
    ) -> Self:
        """`module` is one like the stored one or a registered name, by default the file's."""
        check_format("The module", info.architecture.get("format", 1), FORMAT)
        design, weights = ModuleDesign.check(info.architecture, "The architecture"), dict(tensors)
        examples, answers = weights.pop(_EXAMPLES, None), weights.pop(_ANSWERS, None)
        bounds = weights.pop(_BOUNDS, None)
        if design.layers is not None:
            examples = answers = None
        elif examples is None or answers is None or not examples.ndim:
            raise PlygroundError("The file lacks its examples.")
        if (module := design.network if module is None else module) is None:
            raise PlygroundError(
                "These are the weights of a torch module whose code is not in the file. "
                "Open it in Python, with plyground.load_model(path, network=module). A network "
                "that is trained or saved by its name in register_network opens by its path."
            )
        if isinstance(module, str):
            module = build_network(module, rebuild_space(design.space, bounds), design.num_actions)
        value_range = None
        if (value_map := weights.pop(_VALUE_MAP, None)) is not None:
            load_weights(value_range := ValueRange(), {"running_map": value_map})
        module, dtype = own_copy(module).eval(), getattr(torch, design.dtype)
        if dtype is torch.float32 or input_like(module).dtype is not dtype:
            module.to(dtype)
        with torch.random.fork_rng(devices=[]):  # Loading must not move a user's generator.
            if examples is not None:
                materialize(module, torch.tensor(examples))
            load_weights(module, weights)
            model = cls(module, info, examples, value_range, bounds)
            model._check_answers(answers, design)
        if design.format == 1 and design.head == "search":  # It learned its scores as logits.
            model.reading.verdict = False
        return model

    def for_game(self, game: AnyGame) -> Self:
        return super().for_game(game) if self.examples is None else self

    def takes_other_size(self, shape: tuple[int, ...]) -> bool:
        """A run that fixed its number of planes may have trained a fully convolutional module."""
        if not (
            self.info.env_kwargs.get("planes") and self.shape and self.shape[:-2] == shape[:-2]
        ):
            return False
        try:
            outputs = self.run(np.zeros((3, *shape), np.float32), self.has_scores, self.has_values)
        except (RuntimeError, ValueError, IndexError):
            return False
        return all(len(rows) == 3 for rows in outputs if rows is not None)

    def tensors(self) -> dict[str, Array]:
        tensors = self.weights() | ({} if self.bounds is None else {_BOUNDS: self.bounds})
        if self.examples is not None:
            tensors |= {_EXAMPLES: self.examples, _ANSWERS: self.answers()}
        return tensors

    def save(self, path: PathLike, *, env: Any = None, network: str | None = None) -> None:
        """It knows its env, if it has one. `network` gives its module a registered name."""
        if env is not None and not self.info.env:
            return super().save(path, env=env, network=network)
        model = self
        if network is not None:
            design = self.info.architecture | {"network": str(network).lower()}
            info = self.info.model_copy(update={"architecture": design})
            model = self.from_tensors(self.tensors(), info)
        return Model.save(model, path)

    def weights(self) -> dict[str, Array]:
        """All that training changes."""
        weights = weights_of(self.network)
        if self.value_range and self.value_range.running_map.tolist() != [1, 0]:
            weights[_VALUE_MAP] = self.value_range.running_map.numpy(force=True)
        return weights

    def set_weights(self, weights: Mapping[str, Array]) -> None:
        weights = dict(weights)
        if self.value_range:
            value_map = weights.pop(_VALUE_MAP, np.array([1, 0], np.float32))
            load_weights(self.value_range, {"running_map": value_map})
        load_weights(self.network, weights)

    def to_cpu(self) -> None:
        self.network.cpu()
        if self.value_range:
            self.value_range.cpu()

    def run(self, observations: Array, scores: bool, values: bool) -> tuple[Array, Array]:
        by_action, value = super().run(observations, scores, values)
        if self.value_range:
            scale, shift = self.value_range.running_map.tolist()
            value = scale * value + shift
        return value if self.scores_are_values else by_action, value

    def dense_layers(self) -> Branches:
        branches = super().dense_layers()
        if not self.value_range:
            return branches
        values = self.value_count * (not self.scores_are_values)
        size = self.value_count if branches.heads else (self.actions or 0) + values
        scales, shifts = np.ones(size, np.float32), np.zeros(size, np.float32)
        first = -values
        scales[first:], shifts[first:] = self.value_range.running_map.tolist()
        last = branches.heads[-1] if branches.heads else branches.body
        last.append(Layer(AFFINE, 0.0, (size,), (scales, shifts)))
        return branches

    def answers(self) -> Array:
        """A row of outputs for each example. Refuses a module that does not fit the game."""
        assert self.examples is not None
        count = len(self.examples)
        with refusing_misfits(self.examples.shape):
            scores, values = self.raw_outputs(self.examples)
        parts = [(scores, self.actions or 0, "scores")] * self.has_scores
        if self.has_values and not self.scores_are_values:
            name = "value" if self.value_count == 1 else "values, one for each player,"
            parts.append((values, self.value_count, name))
        for part, size, name in parts:
            if part.size != count * size:
                raise PlygroundError(
                    f"The torch module must give {size} {name} for each observation, "
                    f"and gave the shape {part.shape} for {count} of them."
                )
        self.reading.are_probabilities(scores, self.has_no_softmax)
        return np.hstack([part.reshape(count, -1) for part, _, _ in parts])

    def _check_answers(self, stored: Array | None, design: ModuleDesign) -> None:
        if stored is None:
            is_same = layer_names(self.network) == design.layers
        elif design.tolerance is None or (design.format == 1 and self._is_random()):
            return
        else:
            tolerance = max(design.tolerance, _FINE if is_cpu_float32(self.network) else _COARSE)
            is_same = _agree(self.answers(), stored, tolerance)
        if not is_same:
            raise PlygroundError(
                "The weights fit this module, but it does not compute what the trained one did. "
                "Give it the same activations, forward method and constants."
            )

    def _is_random(self) -> bool:
        return not _agree(self.answers(), self.answers(), _FINE)


def _agree(given: Array, stored: Array, tolerance: float) -> bool:
    """Each column by its own size, so that large logits hide no change in a value."""
    if given.shape != stored.shape:
        return False
    # A masked logit is huge, and says nothing of the rounding of the others.
    sizes = np.where(np.abs(stored) < 1e4, np.abs(stored), 0)
    margins = tolerance * (sizes.max(0) + 0.1 * sizes.max()) + 1e-6
    return bool(np.isclose(given, stored, tolerance, margins, equal_nan=True).all())
