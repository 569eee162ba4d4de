"""The latents of one search, kept as the model made them: on any device, and of any dtype."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.util.errors import PlygroundError, brief
from plyground.util.limits import check_memory

#: A pool starts with room for this many calls like its first, and doubles when it is full.
_FIRST_CALLS = 64


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def map_arrays(function: Callable[..., Any], nest: Any, *others: Any) -> Any:
    """Apply `function` to each array in tuples, lists and dicts, and to its fellows in `others`."""
    if isinstance(nest, Mapping):
        return {key: map_arrays(function, nest[key], *(one[key] for one in others)) for key in nest}
    if isinstance(nest, tuple | list):
        parts = [map_arrays(function, *fellows) for fellows in zip(nest, *others, strict=True)]
        return type(nest)(*parts) if hasattr(nest, "_fields") else type(nest)(parts)
    return None if nest is None else function(nest, *others)


def to_array(tensor: Any) -> Array:
    """It shares the tensor's memory where it can. NumPy has no bfloat16, so that is widened."""
    try:
        array: Array = tensor.numpy()
    except (RuntimeError, TypeError):
        is_narrow = tensor.element_size() < 4 and tensor.is_floating_point()
        array = (tensor.float() if is_narrow else tensor).numpy(force=True)
    return array


class Latents:
    """A pool of at most `most` latents. A latent's slot is its place in the order of `add`."""

    def __init__(self, most: int) -> None:
        self._most, self._size, self._capacity = most, 0, 0
        self._rows: Any = None
        #: One latent's shapes and devices, and the method that first made one.
        self._form: Any = None
        self._source = ""
        self._device: Any = None

    def add(self, latents: Any, count: int, source: str) -> None:
        """Copy in the `count` latents that the method named `source` returned."""
        form = map_arrays(lambda part: _form_of(part, count, source), latents)
        if not self._source:
            self._form, self._source = form, source
            self._rows = map_arrays(self._start, latents)
        elif form != self._form:
            raise PlygroundError(
                f"Each latent from {source} is {brief(form)}, and from {self._source} it was "
                f"{brief(self._form)}. They go to the same method, so they must be alike."
            )
        first, self._size = self._size, self._size + count
        if self._size > self._capacity:
            self._capacity = min(max(2 * self._size, _FIRST_CALLS * count), self._most)
        slots = slice(first, self._size)
        map_arrays(lambda rows, new: rows.put(slots, new, self._capacity), self._rows, latents)

    def take(self, slots: Array, choices: Array) -> tuple[Any, Any]:
        """Copies of these latents, and of an action or outcome for each, for the model."""
        latents, choices = map_arrays(lambda rows: rows.take(slots), self._rows), choices.copy()
        if self._device is None:
            return latents, choices
        return latents, sys.modules["torch"].from_numpy(choices).to(self._device)

    def _start(self, part: Any) -> "_ArrayRows":
        if not is_tensor(part):
            return _ArrayRows(np.asarray(part)[:0])
        self._device = self._device or part.device
        return _TensorRows(part[:0])


class _ArrayRows:
    """One array of each latent. Its dtype widens if `initial` gives ints and `step` floats."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows

    def put(self, slots: slice, new: Any, capacity: int) -> None:
        new, dtype = np.asarray(new), self.rows.dtype
        dtype = dtype if new.dtype == dtype else np.promote_types(dtype, new.dtype)
        if len(self.rows) < capacity or dtype != self.rows.dtype:
            _check_room(capacity, new[:1].size * dtype.itemsize)
            self._move_to(np.empty((capacity, *new.shape[1:]), dtype), slots.start)
        self.rows[slots] = new

    def take(self, slots: Array) -> Any:
        return self.rows.take(slots, 0)

    def _move_to(self, larger: Any, kept: int) -> None:
        larger[:kept] = self.rows[:kept]
        self.rows = larger


class _TensorRows(_ArrayRows):
    def put(self, slots: slice, new: Any, capacity: int) -> None:
        new, dtype = new.detach() if new.requires_grad else new, self.rows.dtype
        dtype = (
            dtype if new.dtype == dtype else sys.modules["torch"].promote_types(dtype, new.dtype)
        )
        if self.rows.shape[0] < capacity or dtype != self.rows.dtype:
            if new.is_cpu:
                _check_room(capacity, new[:1].numel() * dtype.itemsize)
            self._move_to(new.new_empty((capacity, *new.shape[1:]), dtype=dtype), slots.start)
        self.rows[slots] = new

    def take(self, slots: Array) -> Any:
        index = sys.modules["torch"].from_numpy(slots)
        return self.rows.index_select(0, index if self.rows.is_cpu else index.to(self.rows.device))


def _check_room(count: int, size: int) -> None:
    check_memory(f"Keeping {count:,} latents (positions × simulations)", count * size)


class _Form(tuple[Any, ...]):
    """One latent's shape, and its device if it is a tensor."""

    def __repr__(self) -> str:
        shape, device = self
        return f"<{f'tensor on {device}' if device else 'array'} of shape {shape}>"


def _form_of(part: Any, count: int, source: str) -> _Form:
    if not (hasattr(part, "__array__") and hasattr(part, "shape")):  # JAX's arrays pass too.
        raise PlygroundError(
            f"The latents from {source} must be NumPy arrays or torch tensors, or tuples or dicts "
            f"of them, and hold {brief(part)}. Python objects go in an array of dtype=object."
        )
    if (shape := tuple(part.shape))[:1] != (count,):
        raise PlygroundError(
            f"{source} returned latents of shape {shape} for {count:,} position(s). "
            "Their first axis must have a row for each."
        )
    return _Form((shape[1:], part.device if is_tensor(part) else None))
