"""The torch networks that the deep learners train, and the JSON that describes one."""

import math
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from gymnasium import Space, spaces
from pydantic import Field, model_validator
from torch import Tensor, nn

from plyground.core.game import Array
from plyground.core.symmetry import DIRECTIONS, symmetries, turned_actions
from plyground.models.outputs import split_rows
from plyground.models.probabilities import LEAST_PROBABILITY, ScoreReading
from plyground.models.torch.modules import evaluating, input_like, materialize, own_copy
from plyground.models.torch.patterns import (
    MAX_SIDE,
    WIDTH_STEP,
    PatternEmbedding,
    table_rows,
)
from plyground.models.torch.value_range import ValueRange, find_bounds
from plyground.util.errors import PlygroundError
from plyground.util.limits import MAX_ACTIONS, MAX_PLAYERS, check_memory
from plyground.util.settings import Count, Natural, Settings

Width = Annotated[Count, Field(le=65_536)]
Layers = Annotated[list[Width], Field(max_length=64)]
Embedding = Annotated[Count, Field(le=1_024, multiple_of=WIDTH_STEP)]
Head = Literal["value", "policy", "q", "search"]
#: Whole numbers in a Box are one-hot if each has at most so many values, and all so many in sum.
_MAX_LEVELS, _MAX_CLASSES = 32, 4_096
#: The planes that a residual network narrows to, before its dense layers.
_SUMMARY = 8


class NetworkDesign(Settings):
    """A network gives a score for each of `actions`, and then its values."""

    #: "policy" scores are logits, and "q" scores are advantages to add to the value.
    #: "search" scores are logits that guide a search, and share all their layers with the value.
    head: Head
    #: "patterns" embeds a board of sliding tiles. "mlp" takes any observation, "resnet" any
    #: board, and "own" is a user's module.
    body: Literal["patterns", "mlp", "resnet", "own"]
    #: Of one observation.
    shape: list[Count] = Field(max_length=16)
    actions: Annotated[Natural, Field(le=MAX_ACTIONS)]
    layers: Layers
    embedding: Embedding = 16
    #: For observations that are made one-hot: how many values each number takes.
    classes: list[Count] = Field(default_factory=list)
    channels: Annotated[Count, Field(le=4_096)] | None = None
    blocks: Annotated[Natural, Field(le=256)] | None = None
    #: Set if it has a value for each player, from the one to move onwards, and not just one.
    players: Annotated[Count, Field(ge=2, le=MAX_PLAYERS)] | None = None
    #: Whether each hidden dense layer is normalised before its activation.
    normalize: Literal[True] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.head == "value") != (self.actions == 0):
            raise ValueError("only a value network has no actions")
        if self.classes and len(self.classes) != math.prod(self.shape):
            raise ValueError("classes needs one count for each number in an observation")
        is_board = len(self.shape) in (2, 3) and all(2 <= n <= MAX_SIDE for n in self.shape[-2:])
        if self.body == "patterns" and not (is_board and self.actions in (0, 4)):
            raise ValueError("patterns need a 2048 board, or one like it")
        if self.players and (self.head != "search" or self.body == "patterns"):
            raise ValueError("only alphazero's mlp, resnet or own module values every player")
        if self.normalize and self.body not in ("mlp", "resnet"):
            raise ValueError("normalize is for an mlp or a resnet")
        if self.body == "resnet" and not (len(self.shape) in (2, 3) and self.channels):
            raise ValueError(
                "a resnet needs channels, and observations of the shape (planes, rows, cols) or "
                f"(rows, cols). These have {tuple(self.shape)}"
            )
        return self

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    @property
    def value_count(self) -> int:
        return self.players or 1

    def split(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """A network's rows as their scores, and their values."""
        return split_rows(outputs, self.value_count)

    @property
    def inputs(self) -> int:
        """The width of the first dense layer's input."""
        if self.body == "patterns":
            return self.embedding
        if self.body == "resnet":
            return _SUMMARY * math.prod(self.shape[-2:])
        return sum(self.classes) or math.prod(self.shape)

    @property
    def activations(self) -> int:
        """About how many numbers a forward pass works out for one observation."""
        planes = (self.channels or 0) * (1 + 2 * (self.blocks or 0))
        return self.inputs + sum(self.layers) + planes * math.prod(self.shape[-2:]) // 8

    @property
    def weights(self) -> int:
        """About how many weights the network has."""
        sizes = [self.inputs, *self.layers, self.actions + self.value_count]
        table = self.embedding * table_rows(*self.shape[-2:]) if self.body == "patterns" else 0
        convolutions = (self.channels or 0) * (1 + 18 * (self.blocks or 0) * (self.channels or 0))
        return table + convolutions + 2 * sum(a * b for a, b in pairwise(sizes))

    def build(self, module: nn.Module | None = None) -> "Network":
        """`module` is a user's own, of which the network gets a copy."""
        if self.body == "own":
            return OwnNetwork(self, own_copy(module).float().train())
        check_memory("This network", 8 * self.weights)
        kinds = {"patterns": BoardNetwork, "mlp": DenseNetwork, "resnet": ResidualNetwork}
        return kinds[self.body](self)


def count_classes(space: Space[Any], in_boxes: bool = False) -> list[int]:
    """`NetworkDesign.classes` for an observation space."""
    if in_boxes and isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "iu":
        levels = space.high.astype(float) - space.low + 1
        is_few = 2 < levels.max() <= _MAX_LEVELS and levels.sum() <= _MAX_CLASSES
        return levels.astype(int).ravel().tolist() if is_few else []
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    return space.nvec.ravel().tolist() if isinstance(space, spaces.MultiDiscrete) else []


class Network(nn.Module):
    """From a batch of observations to rows of action scores, each ending in its values."""

    def __init__(self, architecture: NetworkDesign) -> None:
        super().__init__()
        self.architecture = architecture

    def fit_inputs(self, space: Space[Any]) -> None:
        """Before training, adapt to the bounds of the observations."""

    def fit_targets(self, targets: Tensor | Array) -> None:
        """Before a gradient step, make sure that the network can reach these values."""


class BoardNetwork(Network):
    """Runs one small MLP on the embedding of each rotation and reflection, and averages.

    So turning the board turns the action scores with it, and every game teaches eight.
    """

    mixing: Tensor

    def __init__(self, architecture: NetworkDesign) -> None:
        super().__init__(architecture)
        rows, cols = architecture.shape[-2:]
        outputs, turns = architecture.actions + 1, range(len(symmetries(rows, cols)))
        self.embedding = PatternEmbedding(rows, cols, architecture.embedding)
        self.direct = nn.Linear(architecture.embedding, outputs)
        self.tower: Any = _mlp(architecture, outputs, 0.1) if architecture.layers else None
        moves = (turned_actions(DIRECTIONS, (rows, cols), turn) for turn in turns)
        orders = [[*actions[: outputs - 1], outputs - 1] for actions in moves]
        mixing = torch.eye(outputs)[:, np.transpose(orders).ravel()] / len(turns)
        self.register_buffer("mixing", mixing, persistent=False)

    def forward(self, observations: Tensor) -> Tensor:
        # A column for each symmetry of each board: narrow layers run three times faster this way.
        features = self.embedding(observations).flatten(0, 1).t()
        outputs = torch.addmm(self.direct.bias[:, None], self.direct.weight, features)
        if self.tower is not None:
            for layer in self.tower:
                if hasattr(layer, "weight"):  # TorchScript has no isinstance for modules.
                    features = torch.addmm(layer.bias[:, None], layer.weight, features)
                else:
                    features = features.relu_()
            outputs = outputs + features
        return (self.mixing @ outputs.view(self.mixing.shape[1], -1)).t()


class ScalingNetwork(Network):
    """Brings any observation's numbers near 0, or turns each into the index of its class."""

    centre: Tensor
    scale: Tensor

    def __init__(self, architecture: NetworkDesign) -> None:
        super().__init__(architecture)
        #: Not read from `architecture` in `forward`, where TorchScript could not.
        self.is_one_hot = bool(architecture.classes)
        self.register_buffer("centre", torch.zeros(math.prod(architecture.shape)))
        self.register_buffer("scale", torch.ones(math.prod(architecture.shape)))

    def fit_inputs(self, space: Space[Any]) -> None:
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            self.centre[:] = torch.as_tensor(np.ravel(space.start))
        elif isinstance(space, spaces.Box) and self.architecture.classes:
            self.centre[:] = torch.as_tensor(space.low.astype(float).ravel())
        elif isinstance(space, spaces.Box):
            # Bounds that stand for "any number" say nothing of the scale.
            size = np.maximum(np.abs(space.low.astype(float)), np.abs(space.high.astype(float)))
            size = np.where((size > 1) & (size < 1e6), size, 1.0)
            self.scale[:] = torch.as_tensor(1 / size.ravel())

    def scaled(self, observations: Tensor) -> Tensor:
        return (observations.reshape(-1, self.scale.shape[0]).float() - self.centre) * self.scale


class DenseNetwork(ScalingNetwork):
    """One MLP for the action scores and another for the value. For a search, one gives both."""

    starts: Tensor

    def __init__(self, architecture: NetworkDesign) -> None:
        super().__init__(architecture)
        starts = torch.as_tensor(np.cumsum([0, *architecture.classes])[:-1])
        self.register_buffer("starts", starts, persistent=False)
        self.width = architecture.inputs
        actions, is_shared = architecture.actions, architecture.head == "search"
        self.scores = _mlp(architecture, actions, 0.01) if actions and not is_shared else None
        outputs = actions * is_shared + architecture.value_count
        self.value = _mlp(architecture, outputs, 0.1 if is_shared else 1.0)

    def forward(self, observations: Tensor) -> Tensor:
        inputs = self.scaled(observations)
        if self.is_one_hot:
            blank = inputs.new_zeros((inputs.shape[0], self.width))
            inputs = blank.scatter_(1, inputs.long() + self.starts, 1.0)
        value: Tensor = self.value(inputs)
        return value if self.scores is None else torch.cat([self.scores(inputs), value], 1)


class ResidualNetwork(ScalingNetwork):
    """Blocks of two 3×3 convolutions, and then an MLP.

    Each block starts as the identity (Zhang et al., 2019), so it needs no batch statistics.
    """

    def __init__(self, architecture: NetworkDesign) -> None:
        super().__init__(architecture)
        shape, width = architecture.shape, architecture.channels or 0
        self.rows, self.cols = shape[-2:]
        self.levels = max(architecture.classes, default=1)
        self.stem = nn.Conv2d(math.prod(shape[:-2]) * self.levels, width, 3, padding=1)
        self.blocks = nn.ModuleList(_block(width) for _ in range(architecture.blocks or 0))
        self.summary = nn.Conv2d(width, _SUMMARY, 1)
        self.heads = _mlp(architecture, architecture.actions + architecture.value_count, 0.1)
        # Where actions may be cells, each also gets a score from its own place on the board.
        has_cells = architecture.actions - math.prod(shape[-2:]) in (0, 1)
        self.cells = nn.Conv2d(width, 1, 1) if has_cells and architecture.actions else None

    def forward(self, observations: Tensor) -> Tensor:
        rows, cols = self.rows, self.cols
        planes = self.scaled(observations).reshape(observations.shape[0], -1, rows, cols)
        if self.is_one_hot:
            levels = torch.arange(self.levels, device=planes.device)[:, None, None]
            planes = (planes[:, :, None] == levels).flatten(1, 2).float()
        planes = self.stem(planes).relu()
        for block in self.blocks:
            planes = (planes + block(planes)).relu()
        outputs: Tensor = self.heads(self.summary(planes).relu().flatten(1))
        if self.cells is None:
            return outputs
        rest = outputs.shape[1] - rows * cols
        return outputs + nn.functional.pad(self.cells(planes).flatten(1), (0, rest))


def _block(width: int) -> nn.Sequential:
    first, second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
    for weights in second.parameters():
        nn.init.zeros_(weights)
    return nn.Sequential(first, nn.ReLU(inplace=True), second)


class OwnNetwork(Network):
    """A user's module, which returns what a `TorchModel`'s does, as a learner needs it."""

    def __init__(self, architecture: NetworkDesign, module: nn.Module) -> None:
        super().__init__(architecture)
        materialize(module, torch.zeros(2, *architecture.shape))
        if not any(weights.requires_grad for weights in module.parameters()):
            raise PlygroundError("The torch module has no parameters to train.")
        self.module = module
        self.value_range = ValueRange()
        #: No true value is outside these, though a noisy target may be.
        self.least_value, self.most_value = -math.inf, math.inf
        #: In evaluation and in training, since a module may apply its softmax only in one.
        self.readings = ScoreReading(), ScoreReading()

    def find_bounds(self, observations: Array) -> tuple[float, float]:
        """The least and the most that the module's value can be."""
        inputs = torch.as_tensor(observations).float().to(input_like(self.module).device)
        first = 0 if self.architecture.head == "q" else -self.architecture.value_count
        with evaluating(self.module):
            bounds = find_bounds(self.module, lambda: self._rows(inputs)[:, first:])
            self._rows(inputs)  # Leaves nothing behind that was worked out from other weights.
        return bounds

    def fit_targets(self, targets: Tensor | Array) -> None:
        if self.value_range.is_bounded and len(targets):
            least, most = float(targets.min()), float(targets.max())
            self.value_range.cover(max(least, self.least_value), min(most, self.most_value))

    def forward(self, observations: Tensor) -> Tensor:
        rows, is_bounded = self._rows(observations), self.value_range.is_bounded
        if self.architecture.head == "q":
            rows = self.value_range(rows) if is_bounded else rows
            # With their mean as the value, Q-values are their own advantages.
            return torch.cat([rows, rows.mean(1, keepdim=True)], 1)
        count, reading = self.architecture.value_count, self.readings[self.training]
        scores, values = rows[:, :-count], rows[:, -count:]
        may_be_probabilities = scores.numel() and reading.verdict is not False
        is_plain = partial(has_no_softmax, self.module)
        if may_be_probabilities and reading.are_probabilities(scores.numpy(force=True), is_plain):
            scores = scores.clamp_min(LEAST_PROBABILITY).log()
        return torch.cat([scores, self.value_range(values) if is_bounded else values], 1)

    def _rows(self, observations: Tensor) -> Tensor:
        returned = self.module(observations.float())
        parts = [returned] if isinstance(returned, Tensor) else returned
        return torch.cat([part.reshape(len(observations), -1).float() for part in parts], 1)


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


def has_no_softmax(module: nn.Module) -> bool:
    """Whether its layers show that. One with a `forward` or a hook of its own shows nothing."""
    return all(
        type(part).__module__.startswith(("torch.nn.", __name__))
        and not (isinstance(part, nn.Softmax | nn.Softmin | nn.Softmax2d) or part._forward_hooks)
        for part in module.modules()
    )


def q_values(outputs: Tensor) -> Tensor:
    """A dueling network's action values (Wang et al., 2016)."""
    advantages = outputs[:, :-1]
    return advantages + (outputs[:, -1:] - advantages.mean(1, keepdim=True))


def _mlp(architecture: NetworkDesign, outputs: int, last_gain: float) -> nn.Sequential:
    sizes, layers = [architecture.inputs, *architecture.layers], list[nn.Module]()
    for inputs, width in pairwise(sizes):
        layers.append(nn.Linear(inputs, width))
        if architecture.normalize:  # With no bias to learn, it leaves some unit above 0.
            layers.append(nn.LayerNorm(width, elementwise_affine=False))
        layers.append(nn.ReLU(inplace=True))
    last = nn.Linear(sizes[-1], outputs)
    with torch.no_grad():
        last.weight *= last_gain
        last.bias.zero_()
    return nn.Sequential(*layers, last)
