"""A value head with bounds, such as a Tanh, and the map that lets it reach targets beyond them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

#: A head that gets this far has no bound on that side.
_UNBOUNDED = 1e6
_PUSH = 1e9
_LEAST_TRIALS = 64


class ValueRange(nn.Module):
    """`value = scale × output + shift`. It is the identity until a target is out of reach.

    `low` and `high` are the head's own bounds.
    """

    #: The scale and the shift. SB3 copies a buffer named `running_...` to DQN's target network.
    running_map: Tensor

    def __init__(self, low: float = -math.inf, high: float = math.inf) -> None:
        super().__init__()
        self.low, self.high = low, high
        self.register_buffer("running_map", torch.tensor([1.0, 0.0]))

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.low) or math.isfinite(self.high)

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs * self.running_map[0] + self.running_map[1]

    def cover(self, least: float, most: float) -> None:
        """Widen the range just enough. Any margin would feed on itself through bootstrapping."""
        scale, shift = self.running_map.tolist()
        low, high = scale * self.low + shift, scale * self.high + shift
        if not (least < low or most > high):
            return
        low, high = min(low, least), max(high, most)
        if math.isfinite(high - low):
            scale = (high - low) / (self.high - self.low)
        shift = low - scale * self.low if math.isfinite(low) else high - scale * self.high
        self.running_map.copy_(torch.tensor([scale, shift]))


def find_bounds(module: nn.Module, values: Callable[[], Tensor]) -> tuple[float, float]:
    """The least and the most that `values()` gives when the module's weights are pushed far.

    Whatever it gave it can reach, so these may be too narrow, which is safe, but never too wide.
    """
    trainable = [one for one in module.parameters() if one.requires_grad][::-1]
    draws, low, high = torch.Generator().manual_seed(0), math.inf, -math.inf
    with torch.no_grad():
        for trial in range(max(_LEAST_TRIALS, len(trainable))):
            weights = trainable[trial % len(trainable)]
            kept, push = weights.clone(), _PUSH * torch.randn(weights.shape, generator=draws)
            for sign in (1, -1):
                weights.copy_(sign * push)
                try:
                    given = values()
                except (RuntimeError, ValueError, AssertionError):  # It checks its own numbers.
                    continue
                finally:
                    weights.copy_(kept)
                if len(given := given[~given.isnan()]):
                    low, high = min(low, given.min().item()), max(high, given.max().item())
            if low < -_UNBOUNDED and high > _UNBOUNDED:
                break
    if not low < high:  # No weight moves it, and no map would.
        return -math.inf, math.inf
    return low if low >= -_UNBOUNDED else -math.inf, high if high <= _UNBOUNDED else math.inf
