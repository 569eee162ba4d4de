"""Keeping a compiled network true to the torch module that it was copied from."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.jit import Synchronizer
from plyground.jit.by_address import address_of
from plyground.models.dense.layers import Branches, NotDense, lay_out
from plyground.models.dense.passes import DensePass
from plyground.models.dense.products import ROWS
from plyground.models.outputs import fill
from plyground.util.context import holding

if TYPE_CHECKING:
    from plyground.models.model import ModelInfo

#: The address of the copy's `run` or, while the copy will not do, of the `Original` to call.
_ROUTE = np.dtype([(name, "i8") for name in ("code", "owner", "detour", "rows")])
_CHANGED = (
    "A network's layers, hooks, dtype or device have changed since it was compiled into a policy, "
    "which now calls torch in small batches. Make the policy again to get its speed back."
)
#: Those that are known to be up to date, inside `weights_at_rest`.
_REFRESHED: ContextVar[set["Original"] | None] = ContextVar("refreshed", default=None)


@contextmanager
def weights_at_rest() -> Iterator[None]:
    """While no code of a user's can run, each network's weights need only one look."""
    with holding(_REFRESHED, set()):
        yield


class Layered(Protocol):
    """What compiling needs of a `NetworkModel`."""

    info: "ModelInfo"
    network: Any
    has_scores: bool
    has_values: bool
    scores_are_values: bool
    values_the_mover: bool
    value_count: int

    def in_int16(self) -> bool: ...

    def dense_layers(self) -> Branches: ...

    def run(self, observations: Array, scores: bool, values: bool) -> tuple[Any, Any]: ...


class NetworkSync(Synchronizer):
    """Keeps compiled code true to a torch module, or else has it call this object instead."""

    #: One record, whose `detour` is this object's address while compiled code must call it.
    route: Array

    def fall_back(self) -> None:
        if not self.route[0]["detour"]:
            warnings.warn(_CHANGED, stacklevel=1)
        self.route["detour"] = id(self)

    def has_fallen_back(self) -> bool:
        self.refresh()
        return bool(self.route[0]["detour"])


class Original(NetworkSync):
    """Copies the weights whenever they change. If more than they have, it runs the network itself.

    It compares every byte, since torch's version counters miss writes through `.data` and NumPy.
    """

    def __init__(
        self, model: Layered, observer: AnyGame, copy: DensePass, scores_at: int, value_at: int
    ) -> None:
        self.model = model
        self.space, self.actions = observer.observation_space, observer.num_actions
        self.copy, self.int16 = copy, model.in_int16()
        self.scores_at, self.value_at = scores_at, value_at
        #: The outline and the bytes that were last copied. A bytearray compares with an array.
        self.seen: object = None
        self.route = np.zeros(1, _ROUTE)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"seen": None}

    def refresh(self) -> None:
        if (refreshed := _REFRESHED.get()) is not None:
            if self in refreshed:
                return
            refreshed.add(self)
        try:
            self.route[0]["detour"] = 0 if self._copy_weights() else id(self)
        except NotDense:
            self.seen = None
            self.fall_back()

    def _copy_weights(self) -> bool:
        """Returns whether all are finite. Skipping zeros could hide a NaN that torch will show."""
        branches = self.model.dense_layers()
        if self.seen == (branches.outline(), branches.arrays()):
            return True
        seen = branches.outline(), [bytearray(array) for array in branches.arrays()]
        program = lay_out(branches, self.space.shape or (), self.int16)
        if not np.array_equal(program.steps, self.copy.steps):
            raise NotDense
        self.copy.weights[:], self.copy.integers[:] = program.weights, program.integers
        self.route["code"], self.route["owner"] = address_of(self.copy.run, 2)
        self.seen = seen if np.isfinite(program.weights).all() else None
        return self.seen is not None

    def __call__(self) -> int:
        """What `copy.run` would do, by the network itself."""
        model, shape = self.model, self.space.shape or ()
        rows = self.copy.rows.reshape(ROWS, -1)[: self.route[0]["rows"]]
        observations = rows[:, : math.prod(shape)].reshape(-1, *shape).astype(self.space.dtype)
        with_value = model.has_values and not model.scores_are_values
        scores, values = model.run(observations, model.has_scores, with_value)
        if model.has_scores:
            fill(by_action := rows[:, self.scores_at :][:, : self.actions], scores)
        if with_value:
            fill(rows[:, self.value_at :][:, : model.value_count], values)
        elif self.value_at >= self.scores_at + self.actions:  # A dueling network's value.
            rows[:, self.value_at] = by_action.mean(1)
        return 0
