"""The positions that self-play has labelled, and a buffer of the latest."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from plyground.core.game import Array
from plyground.core.grid import FittedGrid
from plyground.util.errors import PlygroundError
from plyground.util.limits import check_memory


class Examples(NamedTuple):
    """A row for each position. Afterstates have no columns in `masks` and `weights`."""

    observations: Array
    masks: Array
    weights: Array
    #: In the network's units: the mover's, or a row of every player's that starts with that.
    values: Array

    def take(self, rows: Array) -> "Examples":
        return Examples(*(column[rows] for column in self))

    def turned(self, grid: FittedGrid, symmetries: Array) -> "Examples":
        """Each row under its own symmetry."""
        masks, weights = self.masks, self.weights
        if masks.size:
            masks, weights = (grid.turn_actions(one, symmetries) for one in (masks, weights))
        observations = grid.turn_observations(self.observations, symmetries)
        return Examples(observations, masks, weights, self.values)


class ReplayBuffer:
    """Keeps the latest `share` of all that it was given, and at most `capacity` rows."""

    def __init__(
        self, observation: Array, actions: int, capacity: int, share: float, values: int = 1
    ) -> None:
        row_bytes = observation.nbytes + 5 * actions + 4 * values
        check_memory(f"replay_size = {capacity:,}", 2 * capacity * row_bytes)  # And a checkpoint.
        self.capacity, self.share = capacity, share
        self.rows = Examples(
            np.zeros((capacity, *observation.shape), observation.dtype),
            np.zeros((capacity, actions), np.bool_),
            np.zeros((capacity, actions), np.float32),
            np.zeros((capacity, values) if values > 1 else capacity, np.float32),
        )
        self.added = self.kept = 0

    def add(self, examples: Examples) -> None:
        count = len(examples.values)
        places = np.arange(self.added, self.added + count)[-self.capacity :] % self.capacity
        for column, new in zip(self.rows, examples, strict=True):
            column[places] = new[-self.capacity :]
        self.added += count
        wanted = max(self.kept, count, int(self.share * self.added))
        self.kept = min(wanted, self.kept + count, self.capacity)

    def batches(self, count: int, size: int, draws: np.random.Generator) -> Iterator[Examples]:
        """At random, and no row twice before each has come once."""
        ages = draws.choice(self.kept, min(count * size, self.kept), replace=False)
        for batch in np.resize(ages, (count * bool(self.kept), size)):
            yield self.rows.take((self.added - 1 - batch) % self.capacity)

    def arrays(self) -> dict[str, Array]:
        kept = self.rows.take(np.arange(self.added - self.kept, self.added) % self.capacity)
        return {**kept._asdict(), "added": np.array([self.added])}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        try:
            examples = Examples(*(arrays[name] for name in Examples._fields))
            self.added = int(arrays["added"][0]) - len(examples.values)
            self.add(examples)
        except (KeyError, ValueError, IndexError, TypeError):
            raise PlygroundError("The checkpoint's replay does not match this config.") from None
