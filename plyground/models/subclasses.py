"""A user's own subclass of `Evaluator`, as a search sees it."""

import inspect
import math
from contextlib import suppress
from typing import Any

import numpy as np

from plyground.core.batch import Batch
from plyground.core.evaluator import BatchedEvaluator, Evaluator, copy_units
from plyground.core.game import AnyGame, Array
from plyground.core.seam import behind_the_seam
from plyground.core.shaping import rewarded
from plyground.envs.sameness import same_rules
from plyground.envs.users_code import compiling, jit_helpers_of
from plyground.jit import inline, is_compiled
from plyground.jit.functions import is_ours
from plyground.models.averaged import of_afterstates
from plyground.models.functions import checked_values
from plyground.util.errors import PlygroundError, brief, check_float


def adopt(source: Evaluator, game: AnyGame) -> Evaluator:
    """An evaluator object that was given as `value=`, made safe to search `game` with."""
    name = type(source).__name__
    if not hasattr(source, "game"):
        raise PlygroundError(f"{name}.__init__ must call super().__init__(game).")
    if not same_rules(source.game, game):
        raise PlygroundError(f"This {name} was made for another game, or for other arguments.")
    if _writes(source, "gain") or _writes(source, "final"):
        raise PlygroundError(f"{name} cannot replace gain or final. Write value or evaluate.")
    if _writes(source, "evaluate"):
        return _Batches(source)
    if _writes(source, "value") and not _writes(source, "evaluate_batch"):
        return _Singles(source)
    if not (is_ours(type(source)) or _writes(source, "evaluate_batch")):
        raise PlygroundError(f"{name} must write value or evaluate.")
    return source


def _writes(source: Evaluator, method: str) -> bool:
    return not is_ours(inspect.unwrap(getattr(type(source), method)))


class _Adopted(Evaluator):
    informed = True

    def __init__(self, own: Evaluator) -> None:
        super().__init__(rewarded(own.game))
        check_float(f"{type(own).__name__}'s discount", own.discount, 0, 1)
        copy_units(own, self)
        self.own = own
        self.python = {"own": own}  # In a mapping, where compiled code does not look.
        self.of_states = bool(own.of_states) or not own.game.has_afterstates

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.python["own"],)

    def for_afterstates(self) -> Evaluator:
        return of_afterstates(self)


class _Singles(_Adopted):
    def __init__(self, own: Evaluator) -> None:
        super().__init__(own)
        if is_compiled(own):
            jit_helpers_of(type(own))
            alternative = "To run it as plain Python, do not inherit from Compiled."
            # Compile now, to explain a failure. A search may never ask for this state's value.
            with (
                compiling(f"{type(own).__name__}'s value", alternative),
                suppress(ArithmeticError, IndexError, ValueError, PlygroundError),
            ):
                self.own = behind_the_seam(own)
                self.value(own.game.initial_state(), 0)
        else:
            self.own = behind_the_seam(own)

    @inline
    def value(self, state: Any, player: int) -> float:
        value = float(self.own.value(state, player))
        if not math.isfinite(value):
            raise PlygroundError("An Evaluator's value returned NaN or infinity.")
        return value


class _Batches(_Adopted, BatchedEvaluator):
    has_priors = True

    def __init__(self, own: Evaluator) -> None:
        super().__init__(own)
        jit_helpers_of(type(own))
        self.own_evaluate = own.evaluate  # A Python attribute, which keeps all of this Python.

    def evaluate_batch(self, batch: Batch) -> None:
        players = batch.players[: batch.size[0]]
        for player in np.unique(players).tolist():
            rows = np.flatnonzero(players == player)
            returned = self.own_evaluate([batch.states.get(row) for row in rows.tolist()], player)
            if not (isinstance(returned, tuple) and len(returned) == 2):
                raise PlygroundError(
                    f"evaluate must return (values, priors or None), not {brief(returned)}."
                )
            batch.values[rows] = checked_values(returned[0], len(rows))
            if len(batch.priors):
                batch.priors[rows] = _priors(returned[1], batch.states.masks(len(players))[rows])


def _priors(returned: Any, legal: Array) -> Array:
    """Rows that sum to 1 over the legal actions, uniform where nothing legal has any weight."""
    weights = np.ones(legal.shape) if returned is None else np.asarray(returned, np.float64)
    if weights.shape != legal.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise PlygroundError(
            f"evaluate's priors must be probabilities, shape {legal.shape}, not {brief(returned)}."
        )
    weights = np.where((weights * legal).any(1, keepdims=True), weights * legal, legal)
    priors: Array = weights / np.maximum(weights.sum(1, keepdims=True), 1e-300)
    return priors
