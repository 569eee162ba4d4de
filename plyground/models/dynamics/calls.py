"""Calling a user's Dynamics, and checking what it returns."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import Array
from plyground.models.dynamics.latents import is_tensor, map_arrays, to_array
from plyground.models.dynamics.protocol import Dynamics, count_outcomes
from plyground.util.errors import PlygroundError, brief

_FROM_INITIAL = "latents", "logits", "values"
#: Attributes are searched this deep for torch modules. A longer list or dict is a table of data.
_DEPTH, _ITEMS = 3, 1_000


class Prediction(NamedTuple):
    """What a method returned. All but the latents are NumPy's, and of the right shape."""

    latents: Any
    rewards: Any
    discounts: Any
    logits: Array
    values: Array


class CheckedDynamics:
    """A user's `dynamics`, for a game with `actions`."""

    def __init__(self, dynamics: Dynamics, actions: int) -> None:
        self.outcomes = count_outcomes(dynamics)
        self.dynamics, self.actions = dynamics, actions

    def name(self, method: str) -> str:
        return f"{type(self.dynamics).__name__}.{method}"

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """No gradients, and no dropout or batch statistics in the torch modules that it holds."""
        with ExitStack() as stack:
            if "torch" in sys.modules:
                from plyground.models.torch.modules import evaluating

                stack.enter_context(sys.modules["torch"].no_grad())
                for module in _modules_in(self.dynamics, _DEPTH):
                    stack.enter_context(evaluating(module))
            yield

    def initial(self, observations: Any, count: int) -> Prediction:
        if _is_module(self.dynamics):
            observations = map_arrays(self._tensor, observations)
        latents, logits, values = self._call("initial", _FROM_INITIAL, observations)
        logits = self._logits("initial", logits, count, False)
        return Prediction(latents, 0.0, 1.0, logits, self._each("initial", "values", values, count))

    def advance(self, method: str, latents: Any, choices: Any) -> Prediction:
        """Call `step` or `resolve`."""
        returned, count = self._call(method, Prediction._fields, latents, choices), len(choices)
        latents, rewards, discounts, logits, values = returned
        if not isinstance(rewards, int | float):
            rewards = self._each(method, "rewards", rewards, count)
        if not isinstance(discounts, int | float):
            discounts = self._each(method, "discounts", discounts, count)
        logits = self._logits(method, logits, count, method == "step" and self.outcomes > 0)
        values = self._each(method, "values", values, count)
        return Prediction(latents, rewards, discounts, logits, values)

    def _call(self, method: str, results: tuple[str, ...], *arguments: Any) -> Any:
        returned = getattr(self.dynamics, method)(*arguments)
        if not isinstance(returned, tuple | list):
            found = f"one {type(returned).__name__}"
        elif len(returned) != len(results):
            found = f"{len(returned)} things"
        else:
            return returned
        raise PlygroundError(
            f"{self.name(method)} must return ({', '.join(results)}), and returned {found}."
        )

    def _each(self, method: str, what: str, returned: Any, count: int) -> Array:
        array = self._numbers(method, what, returned)
        if array.shape == (count,):
            return array
        if array.shape == (count, 1) or array.size == count == 1:  # As `squeeze()` leaves one.
            return array.reshape(count)
        raise PlygroundError(
            f"{self.name(method)} returned {what} of shape {array.shape} for {count:,} "
            f"position(s), and must give one number for each: shape ({count},)."
        )

    def _logits(self, method: str, returned: Any, count: int, of_chance: bool) -> Array:
        array = self._numbers(method, "logits", returned)
        width = self.outcomes if of_chance else self.actions
        if array.shape == (count, width) or (count == 1 and array.shape == (width,)):
            return array
        choices = f"its {width:,} outcomes" if of_chance else f"the env's {width:,} actions"
        raise PlygroundError(
            f"{self.name(method)} returned logits of shape {array.shape} for {count:,} "
            f"position(s), and must give one for each of {choices}: shape ({count}, {width})."
        )

    def _numbers(self, method: str, what: str, returned: Any) -> Array:
        try:
            array = to_array(returned) if is_tensor(returned) else np.asarray(returned)
            if array.dtype.kind in "biuf":
                return array
        except ValueError:  # Rows of unequal length.
            pass
        raise PlygroundError(
            f"The {what} from {self.name(method)} must be real numbers, not {brief(returned)}."
        )

    def _tensor(self, observations: Array) -> Any:
        """As a module's layers take them. Only int64, which is a Discrete's, stays for an index."""
        from plyground.models.torch.modules import input_like

        like = input_like(self.dynamics)  # type: ignore[arg-type]
        tensor = sys.modules["torch"].as_tensor(observations)
        return (tensor if observations.dtype == np.int64 else tensor.to(like.dtype)).to(like.device)


def _is_module(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def _modules_in(holder: Any, depth: int) -> Iterator[Any]:
    if _is_module(holder):
        yield holder
    elif depth and not isinstance(holder, type | type(sys)):
        parts = holder.values() if isinstance(holder, Mapping) else holder
        if not isinstance(holder, Mapping | list | tuple):
            parts = getattr(holder, "__dict__", {}).values()
        for part in parts if len(parts) <= _ITEMS else ():
            yield from _modules_in(part, depth - 1)
