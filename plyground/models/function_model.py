"""A network that is a plain function of observations, as one in NumPy or JAX is."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.models.own_model import OwnModel
from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.limits import MAX_BATCH


class FunctionModel(OwnModel):
    """`function(observations)` as a policy, a rollout policy, a leaf value or a prior.

    It gets a NumPy array of the env's observations, and returns arrays of any library. Each row's
    outputs must depend on that row alone. A bare function needs no wrapping unless one of these
    differs from its default.

    outputs, values, probabilities, reward, reward_scale, discount: as in `TorchModel`.
    batch_size: how many rows every call has, so that JAX compiles once. A shorter batch is padded
        with copies of its last row, and a longer one is split. Of several sizes, such as
        [1, 32, 1024], each call takes the smallest that holds its rows.
    """

    def __init__(
        self,
        function: Callable[[Array], Any],
        *,
        outputs: str = "value",
        values: str | None = None,
        probabilities: bool | None = None,
        reward: str | None = None,
        reward_scale: float = 1.0,
        discount: float = 1.0,
        batch_size: int | Sequence[int] | None = None,
    ) -> None:
        if not callable(function):
            raise PlygroundError(f"Expected a function of observations, not {brief(function)}.")
        units = {"reward_scale": reward_scale, "discount": discount}
        super().__init__(function, outputs, values, probabilities, False, reward, **units)
        sizes: Any = [] if batch_size is None else np.ravel(np.array(batch_size, object))
        self.batch_sizes = sorted(check_int("batch_size", size, 1, MAX_BATCH) for size in sizes)

    def run(self, observations: Array, scores: bool, values: bool) -> tuple[Array, Array]:
        observations = np.asarray(observations)
        most = self.batch_sizes[-1] if self.batch_sizes else len(observations)
        starts = range(0, len(observations), most)
        parts = [self.raw_outputs(observations[first : first + most]) for first in starts]
        by_action, value = map(np.concatenate, zip(*parts, strict=True))
        value = value[:, 0] if value.shape[1] == 1 else value
        return self.as_logits(by_action) if scores else by_action, value

    def raw_outputs(self, observations: Array) -> tuple[Array, Array]:
        count = len(observations)
        size = next((size for size in self.batch_sizes if size >= count), count)
        if size > count:
            observations = observations[np.minimum(np.arange(size), count - 1)]
        returned = self.network(observations)
        if (split := self._split(returned, size)) is None:
            both = "a pair of logits and values, or rows of logits that each end in a value"
            one = 'one array (for a pair, say outputs="policy_value")'
            raise PlygroundError(
                f"The function must return {both if self.outputs == 'policy_value' else one}, with "
                f"a row for each of the {size} observations that it is given, not "
                f"{brief(returned)}."
            )
        return split[0][:count], split[1][:count]

    def _split(self, returned: Any, count: int) -> tuple[Array, Array] | None:
        """The scores and the values, as rows."""
        try:
            if self.outputs != "policy_value":
                return (rows := _rows(returned, count)), rows
            if isinstance(returned, tuple) or _is_listed_pair(returned):
                scores, values = returned
                return _rows(scores, count), _rows(values, count)
            rows = _rows(returned, count)
            actions = rows.shape[1] - self.value_count
            return (rows[:, :actions], rows[:, actions:]) if actions > 0 else None
        except (TypeError, ValueError):
            return None


def _is_listed_pair(returned: Any) -> bool:
    return isinstance(returned, list) and len(returned) == 2 and np.ndim(returned[0]) == 2


def _rows(array: Any, count: int) -> Array:
    """A copy, since a function may write its next answer over this one."""
    rows = np.asarray(array).astype(np.float64)
    if rows.shape[:1] != (count,) and (count, rows.ndim) != (1, 0):
        raise ValueError
    return rows.reshape(count, -1)
