"""The torch networks that the deep learners train, and the JSON that describes one."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from gymnasium import Space, spaces
from pydantic import Field, model_validator
from torch import Tensor, nn

from plyground.core.symmetry import DIRECTIONS, symmetries, turned_actions
from plyground.models.torch.patterns import (
    LANES,
    MAX_SIDE,
    PatternEmbedding,
    table_rows,
)
from plyground.util.limits import MAX_ACTIONS, check_memory
from plyground.util.settings import Count, Natural, Settings

Width = Annotated[Count, Field(le=65_536)]
Layers = Annotated[list[Width], Field(max_length=64)]
Embedding = Annotated[Count, Field(le=1_024, multiple_of=LANES)]
Head = Literal["value", "policy", "q"]


class NetworkDesign(Settings):
    """A network gives a score for each of `actions`, and then one value."""

    #: "policy" scores are logits, and "q" scores are advantages to add to the value.
    head: Head
    #: "patterns" embeds a board of sliding tiles. "mlp" takes any observation.
    body: Literal["patterns", "mlp"]
    #: Of one observation.
    shape: list[Count] = Field(max_length=16)
    actions: Annotated[Natural, Field(le=MAX_ACTIONS)]
    layers: Layers
    embedding: Embedding = 16
    #: For Discrete and MultiDiscrete observations: how many values each number takes.
    classes: list[Count] = Field(default_factory=list)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.head == "value") != (self.actions == 0):
            raise ValueError("only a value network has no actions")
        if self.classes and len(self.classes) != math.prod(self.shape):
            raise ValueError("classes needs one count for each number in an observation")
        is_board = len(self.shape) in (2, 3) and all(2 <= n <= MAX_SIDE for n in self.shape[-2:])
        if self.body == "patterns" and not (is_board and self.actions in (0, 4)):
            raise ValueError("patterns need a 2048 board, or one like it")
        return self

    @property
    def inputs(self) -> int:
        """The width of the first dense layer's input."""
        if self.body == "patterns":
            return self.embedding
        return sum(self.classes) or math.prod(self.shape)

    @property
    def weights(self) -> int:
        """About how many weights the network has."""
        sizes = [self.inputs, *self.layers, self.actions + 1]
        table = self.embedding * table_rows(*self.shape[-2:]) if self.body == "patterns" else 0
        return table + 2 * sum(a * b for a, b in pairwise(sizes))

    def build(self) -> "Network":
        check_memory("This network", 8 * self.weights)
        return (BoardNetwork if self.body == "patterns" else DenseNetwork)(self)


def count_classes(space: Space[Any]) -> list[int]:
    """`NetworkDesign.classes` for an observation space."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    return space.nvec.ravel().tolist() if isinstance(space, spaces.MultiDiscrete) else []


class Network(nn.Module):
    """From a batch of observations to rows of action scores, each ending in a value."""

    def __init__(self, architecture: NetworkDesign) -> None:
        super().__init__()
        self.architecture = architecture

    def fit_inputs(self, space: Space[Any]) -> None:
        """Before training, adapt to the bounds of the observations."""


class BoardNetwork(Network):
    """Runs one small MLP on the embedding of each rotation and reflection, and averages.

    So turning the board turns the action scores with it, and every game teaches eight.
    """

    mixing: Tensor

    def __init__(self, architecture: NetworkDesign) -> None:
        super().__init__(architecture)
        rows, cols = architecture.shape[-2:]
        outputs, views = architecture.actions + 1, range(len(symmetries(rows, cols)))
        self.embedding = PatternEmbedding(rows, cols, architecture.embedding)
        self.direct = nn.Linear(architecture.embedding, outputs)
        self.tower = _mlp(architecture, outputs, 0.1) if architecture.layers else None
        moves = (turned_actions(DIRECTIONS, (rows, cols), view) for view in views)
        orders = [[*actions[: outputs - 1], outputs - 1] for actions in moves]
        mixing = torch.eye(outputs)[:, np.transpose(orders).ravel()] / len(views)
        self.register_buffer("mixing", mixing, persistent=False)

    def forward(self, observations: Tensor) -> Tensor:
        # A column for each view of each board: narrow layers run three times faster this way.
        features = self.embedding(observations).flatten(0, 1).T
        outputs = _on_columns(self.direct, features)
        if self.tower is not None:
            for layer in self.tower:
                features = _on_columns(layer, features)
            outputs = outputs + features
        return (self.mixing @ outputs.view(self.mixing.shape[1], -1)).T


def _on_columns(layer: nn.Module, columns: Tensor) -> Tensor:
    if isinstance(layer, nn.Linear):
        return torch.addmm(layer.bias[:, None], layer.weight, columns)
    return columns.relu_()


class DenseNetwork(Network):
    """One MLP for the action scores and another for the value."""

    centre: Tensor
    scale: Tensor
    starts: Tensor

    def __init__(self, architecture: NetworkDesign) -> None:
        super().__init__(architecture)
        self.register_buffer("centre", torch.zeros(math.prod(architecture.shape)))
        self.register_buffer("scale", torch.ones(math.prod(architecture.shape)))
        starts = torch.as_tensor(np.cumsum([0, *architecture.classes])[:-1])
        self.register_buffer("starts", starts, persistent=False)
        actions = architecture.actions
        self.scores = _mlp(architecture, actions, 0.01) if actions else None
        self.value = _mlp(architecture, 1, 1.0)

    def fit_inputs(self, space: Space[Any]) -> None:
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            self.centre[:] = torch.as_tensor(np.ravel(space.start))
        elif isinstance(space, spaces.Box):
            # Bounds that stand for "any number" say nothing of the scale.
            size = np.maximum(np.abs(space.low.astype(float)), np.abs(space.high.astype(float)))
            size = np.where((size > 1) & (size < 1e6), size, 1.0)
            self.scale[:] = torch.as_tensor(1 / size.ravel())

    def forward(self, observations: Tensor) -> Tensor:
        inputs = (observations.reshape(-1, len(self.scale)).float() - self.centre) * self.scale
        if self.architecture.classes:
            blank = inputs.new_zeros(len(inputs), self.architecture.inputs)
            inputs = blank.scatter_(1, inputs.long() + self.starts, 1.0)
        value: Tensor = self.value(inputs)
        return value if self.scores is None else torch.cat([self.scores(inputs), value], 1)


class PolicyValue(nn.Module):
    """Two heads on one body. It returns their outputs as a pair: logits, and then values.

    If all three parts are made of plain layers, it compiles into a search as a `Sequential` does.
    """

    def __init__(self, body: nn.Module, policy: nn.Module, value: nn.Module) -> None:
        super().__init__()
        self.body, self.policy, self.value = body, policy, value

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(observations)
        # A head may begin by changing its input in place.
        return self.policy(features.clone()), self.value(features)


def q_values(outputs: Tensor) -> Tensor:
    """A dueling network's action values (Wang et al., 2016)."""
    advantages = outputs[:, :-1]
    return advantages + (outputs[:, -1:] - advantages.mean(1, keepdim=True))


def _mlp(architecture: NetworkDesign, outputs: int, last_gain: float) -> nn.Sequential:
    sizes, layers = [architecture.inputs, *architecture.layers], list[nn.Module]()
    for inputs, width in pairwise(sizes):
        layers += [nn.Linear(inputs, width), nn.ReLU(inplace=True)]
    last = nn.Linear(sizes[-1], outputs)
    with torch.no_grad():
        last.weight *= last_gain
        last.bias.zero_()
    return nn.Sequential(*layers, last)
