"""Whether a network gives each row of a batch what it would give that row alone.

Comparing outputs is not enough: `x / x.max()` before a threshold agrees on most batches. So the
rows are followed through every operation that torch runs.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution
from torch.nn.functional import one_hot
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from plyground.util.global_generators import global_generators_seeded

#: A prime, so that a tensor which has lost the batch's axis shows it by its size.
_ROWS = 23
_TO_PYTHON = {"__array__", "__bool__", "item", "numpy", "tolist"}
_BY_ROWS = (
    "A row's output from the network {} may depend on the rest of its batch, so it is called "
    "with one position at a time, which is slow. Look for a max, mean or softmax with no `dim`, "
    "or an `if` on a tensor's values. TorchModel(module, batched=True) states that it does not."
)


class _MixesRows(Exception):
    pass


def keeps_rows_apart(
    network: object, call: Callable[[Any], Any], as_inputs: Callable[[Any], Any], shape: Any
) -> bool:
    """False also where it cannot be shown, which is then said on standard error.

    `call` runs `network` on the tensors that `as_inputs` makes of an array of observations.
    `shape` is that of one observation, or a dict of such shapes.
    """
    try:
        with global_generators_seeded(0), _unchecked_and_uncompiled():
            batch, other = map(as_inputs, _two_batches(shape))
            alone = [call(_row(batch, row)) for row in (0, _ROWS - 1)]
            outputs, steps = _follow(call, batch)
            _check_one_row_differs(steps, _follow(call, other)[1])
        for whole, first, last in zip(*map(_tensors, (outputs, *alone)), strict=True):
            expected = torch.stack([first.flatten(), last.flatten()])
            is_short = whole.dtype in (torch.float16, torch.bfloat16)
            given = whole.reshape(_ROWS, -1)[[0, -1]]
            scale = float(expected.nan_to_num(0, 0, 0).abs().max())
            if not torch.allclose(given, expected, 0, (0.05 if is_short else 2e-3) * scale + 1e-6):
                raise _MixesRows
    except Exception:  # If it fails on real observations too, they will report it.
        print(_BY_ROWS.format(type(network).__name__), file=sys.stderr)
        return False
    return True


def row_by_row(run: Callable[[Any], tuple[Any, Any]], observations: Any) -> tuple[Any, Any]:
    """A model's scores and values, from one call of `run` for each observation."""
    rows = [
        [part if part is None else np.array(part).reshape(1, -1) for part in run(observation[None])]
        for observation in observations
    ]
    scores, values = (
        None if parts[0] is None else np.concatenate(parts) for parts in zip(*rows, strict=True)
    )
    return scores, values if values is None or values.shape[1] > 1 else values[:, 0]


def _two_batches(shape: Any) -> tuple[Any, Any]:
    """Zeros and ones, which nearly every network takes. The two differ in one row."""
    if isinstance(shape, Mapping):
        pairs = {name: _two_batches(part) for name, part in shape.items()}
        return {n: pair[0] for n, pair in pairs.items()}, {n: pair[1] for n, pair in pairs.items()}
    batch = np.random.default_rng(0).integers(0, 2, (_ROWS, *shape))
    other = batch.copy()
    other[1] = 1 - other[1]
    return batch, other


def _row(inputs: Any, row: int) -> Any:
    return tree_map(lambda tensor: tensor[row : row + 1].clone(), inputs)


def _tensors(value: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def _check_one_row_differs(steps: list[Tensor], others: list[Tensor]) -> None:
    for step, other in zip(steps, others, strict=True):
        differ = ~torch.isclose(step, other, 1e-5, 1e-7, equal_nan=True)
        if _ROWS * int(differ.sum()) > step.numel():
            raise _MixesRows


def _follow(call: Callable[[Any], Any], inputs: Any) -> tuple[Any, list[Tensor]]:
    """What the call returns, and what each operation that could mix rows made of them."""
    flow = _Flow(_tensors(inputs))
    with _NoWayOut(flow), flow:
        return call(inputs), flow.steps


class _Flow(TorchDispatchMode):
    """Marks each tensor that comes from the inputs, and requires it to have the batch's axis."""

    def __init__(self, inputs: list[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        #: By their memory, which views share. Holding them keeps an address from being reused.
        self._marked = {_address(tensor): tensor for tensor in inputs}
        self.steps: list[Tensor] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it imports it, which takes seconds.

    def is_marked(self, value: Any) -> bool:
        return any(_address(tensor) in self._marked for tensor in _tensors(value))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **kwargs or {}), func.overloadpacket.__name__
        reads_only_a_shape = name.startswith("new_") or name.endswith("_like")
        if reads_only_a_shape or not self.is_marked((args, kwargs)):
            return result
        if torch.Tag.data_dependent_output in func.tags:
            raise _MixesRows
        # `x[x > 0]` has no axis for the batch, but each of its numbers is still one row's own.
        is_by_element = torch.Tag.pointwise in func.tags or name in ("index", "detach", "_to_copy")
        for tensor in _tensors(result):
            if not tensor.numel():
                continue
            self._marked[_address(tensor)] = tensor
            if not is_by_element:
                if tensor.numel() % _ROWS:
                    raise _MixesRows
                self.steps.append(tensor.clone())
        return result


class _NoWayOut(TorchFunctionMode):
    """Numbers that go to Python or NumPy cannot be followed."""

    def __init__(self, flow: _Flow) -> None:
        super().__init__()
        self._flow = flow

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in _TO_PYTHON and self._flow.is_marked(args):
            raise _MixesRows
        return (_one_hot if func is one_hot else func)(*args, **kwargs or {})


def _one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """torch's own reads the whole batch to check its range."""
    if num_classes < 0:
        raise _MixesRows
    return (tensor.unsqueeze(-1) == torch.arange(num_classes, device=tensor.device)).long()


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.layout is torch.strided else id(tensor)


@contextmanager
def _unchecked_and_uncompiled() -> Iterator[None]:
    """A distribution's check of its arguments reads the whole batch, and changes no output."""
    with ExitStack() as stack:
        stack.callback(Distribution.set_default_validate_args, Distribution._validate_args)
        Distribution.set_default_validate_args(False)
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield
