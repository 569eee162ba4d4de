"""The torch networks that plyground trains and stores."""

from collections.abc import Mapping
from typing import Self

import torch

from plyground.core.evaluator import Evaluator
from plyground.core.game import AnyGame, Array
from plyground.models.dense.layers import Branches
from plyground.models.model import ModelInfo
from plyground.models.network import NetworkModel
from plyground.models.torch.architectures import Network, NetworkDesign, q_values
from plyground.models.torch.dense_layers import read_branches
from plyground.models.torch.modules import (
    check_finite,
    is_cpu_float32,
    load_weights,
    to_device,
    weights_of,
)
from plyground.models.torch.pattern_values import pattern_values
from plyground.util.errors import PlygroundError


class TrainedModel(NetworkModel):
    """What the torch learners make. `network` is its `torch.nn.Module`."""

    kind = "torch"
    network: Network

    def __init__(self, network: Network, info: ModelInfo) -> None:
        design = network.architecture
        self.network = network
        self.info = info
        self.shape = tuple(design.shape)
        self.actions = design.actions or None
        self.has_scores = design.head != "value"
        self.scores_are_values = design.head == "q"
        self.value_count = design.value_count

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], info: ModelInfo) -> Self:
        design = NetworkDesign.check(info.architecture, "The architecture")
        if (design.head == "value") != (info.values == "afterstates"):
            raise PlygroundError(f"A {design.head} network cannot value {info.values}.")
        if design.body == "own":
            raise PlygroundError("A user's module is stored as a model of the kind 'module'.")
        if design.weights > 2 * sum(tensor.size for tensor in tensors.values()):
            raise PlygroundError("The file has fewer weights than its architecture needs.")
        with torch.random.fork_rng(devices=[]):  # Loading must not move a user's generator.
            network = design.build()
        load_weights(network, tensors)
        check_finite(tensors)
        return cls(network, info)

    def tensors(self) -> dict[str, Array]:
        return self.weights()

    def weights(self) -> dict[str, Array]:
        """All that training changes."""
        return weights_of(self.network)

    def set_weights(self, weights: Mapping[str, Array]) -> None:
        load_weights(self.network, weights)
        check_finite(weights)

    def to_cpu(self) -> None:
        self.network.cpu()

    def evaluator(self, game: AnyGame) -> Evaluator:
        self.observer_for(game)  # Refuses another game, or another size of board.
        may_compile = self.may_compile() and not game.points_per_player
        compiled = pattern_values(game, self.network, self.info) if may_compile else None
        return compiled or super().evaluator(game)

    def run(self, observations: Array, scores: bool, values: bool) -> tuple[Array, Array]:
        device = next(self.network.parameters()).device
        with torch.inference_mode():
            outputs = self.network(to_device(observations, device)).cpu()
        by_action, value = self.network.architecture.split(outputs)
        return (q_values(outputs) if self.scores_are_values else by_action).numpy(), value.numpy()

    def may_compile(self) -> bool:
        return super().may_compile() and is_cpu_float32(self.network)

    def dense_layers(self) -> Branches:
        return read_branches(self.network)
