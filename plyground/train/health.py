"""Telling that a learner has failed, so that its run stops and keeps what was sound."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from plyground.core.game import Array

#: A network that has died is given this many looks, since a unit can come back.
_PATIENCE = 3
#: Between checkpoints, looking takes at most this share of the run's time.
_SHARE = 0.01
#: A shorter run is only a trial, which may well end before any reward.
_TRIAL_STEPS = 10_000


class Fault(NamedTuple):
    #: A sentence or two: what is wrong, and what to try.
    cause: str
    #: Whether it is only that the outputs do not vary, as they may not before anything is learned.
    is_constant: bool = False


FindFault = Callable[[], Fault | None]


class Health:
    """Follows one learner through a run. `cause` is set once it has failed."""

    def __init__(self, find_fault: FindFault | None = None) -> None:
        self.cause: str | None = None
        self._find_fault = find_fault
        self._has_varied, self._dead_looks, self._seconds = False, 0, 0.0

    @property
    def is_sound(self) -> bool:
        """As of the last look: whether what the learner has is worth saving."""
        return not (self.cause or self._dead_looks)

    def is_due(self, seconds_run: float) -> bool:
        return bool(self._dead_looks) or self._seconds <= _SHARE * seconds_run

    def look(self, is_last: bool = False) -> None:
        if self.cause or not self._find_fault:
            return
        started, fault = time.perf_counter(), self._find_fault()
        self._seconds += time.perf_counter() - started
        if fault is None:
            self._has_varied, self._dead_looks = True, 0
            return
        self._dead_looks += self._has_varied
        if is_last or not fault.is_constant or self._dead_looks >= _PATIENCE:
            self.cause = fault.cause

    def read(self, rows: Sequence[Mapping[str, float]], is_last: bool) -> None:
        """Look at the newest row's losses. NaN may stand for "none yet", until there is one."""
        for name, value in rows[-1].items() if rows else ():
            is_loss = name.rpartition("_")[2] == "loss" or name == "td_error"
            if is_loss and not math.isfinite(value):
                has_had_one = any(math.isfinite(row.get(name, math.nan)) for row in rows)
                if is_last or has_had_one or math.isinf(value):
                    self.cause = self.cause or diverged(f"Its {name} is {value}").cause


def diverged(sign: str, rates: str = "learning_rate") -> Fault:
    return Fault(f"Training diverged. {sign}. Lower {rates}.")


def fault_in_tables(weights: Array, steps: int = 0, rates: str = "learning_rate") -> Fault | None:
    """For a learner whose values are sums of these weights. `steps` is that of a finished run."""
    least, most = weights.min(), weights.max()
    if not np.isfinite([least, most]).all():
        return diverged("Its weights hold NaN or infinity", rates)
    if least == most and steps >= _TRIAL_STEPS:
        return Fault(
            "It gives every position the same value, so no move can have earned anything. Train "
            "for longer, or give the game a reward that comes sooner.",
            is_constant=True,
        )
    return None
