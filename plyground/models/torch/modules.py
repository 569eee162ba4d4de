"""Running any torch module, and moving its weights in and out of arrays."""

import copy
import io
import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from plyground.core.game import Array
from plyground.util.errors import PlygroundError, brief

T = TypeVar("T")


def weights_of(module: nn.Module) -> dict[str, Array]:
    """By their plain names."""
    arrays = {}
    for name, tensor in module.state_dict().items():
        if not isinstance(tensor, Tensor):
            raise PlygroundError(
                f"A model's file holds only tensors, and the module's {brief(name)} is none. "
                "Keep it in a buffer."
            )
        arrays[plain_name(name)] = to_array(tensor)
    return arrays


def to_array(tensor: Tensor) -> Array:
    """NumPy has no bfloat16, so narrow floats become float32, which holds them exactly."""
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_narrow else tensor).contiguous().numpy(force=True)


def load_weights(module: nn.Module, tensors: Mapping[str, Array]) -> None:
    """Fill a module with arrays, which must be exactly those that it has."""
    state = module.state_dict()
    own = {plain_name(name): tensor for name, tensor in state.items()}
    given = {plain_name(name): array for name, array in tensors.items()}
    for name in sorted(own.keys() | given.keys()):
        is_in_both = name in own and name in given
        if not is_in_both or not (is_lazy(own[name]) or given[name].shape == own[name].shape):
            raise PlygroundError(f"The weights {brief(name)} do not fit the architecture.")
    module.load_state_dict({name: torch.tensor(given[plain_name(name)]) for name in state})


def check_finite(tensors: Mapping[str, Array]) -> None:
    """Only for architectures that we know: a user's may hold infinities, as in a mask."""
    for name, array in tensors.items():
        if not np.isfinite(array).all():
            raise PlygroundError(f"The weights {brief(name)} hold NaN or infinity.")


def plain_name(name: str) -> str:
    """A weight's name without what `torch.compile` adds to it."""
    return name.replace("_orig_mod.", "")


def own_copy(module: object) -> nn.Module:
    """Two runs or models that were given one module must not share its weights."""
    if not isinstance(module, nn.Module):
        raise PlygroundError(f"network must be a torch.nn.Module, not {brief(module)}.")
    try:
        return deep_copy(module, module)
    except (RuntimeError, TypeError) as error:
        raise PlygroundError(f"The torch module cannot be copied: {error}") from error


def deep_copy(holder: T, module: nn.Module) -> T:
    """`copy.deepcopy` of something that holds `module`, even a pruned or a scripted one."""
    # Pruning keeps a computed weight as an attribute, which torch refuses to copy.
    attributes = (one for part in module.modules() for one in vars(part).values())
    computed = (one for one in attributes if isinstance(one, Tensor) and not one.is_leaf)
    memo: dict[int, Any] = {id(one): one.detach().clone() for one in computed}
    copied, result = copy.deepcopy((module, holder), memo)
    for weights in copied.parameters():
        if not weights.is_leaf:  # TorchScript's copies pass their gradients to the originals.
            weights.detach_().requires_grad_()
    return result


def save_script(module: nn.Module) -> bytes:
    torch.jit.save(module, file := io.BytesIO())
    return file.getvalue()


def load_script(saved: bytes) -> Any:
    """Of what `save_script` made in the process that started this one."""
    device = None if torch.cuda.is_available() else "cpu"
    return torch.jit.load(io.BytesIO(saved), device)  # type: ignore[no-untyped-call]


def materialize(module: nn.Module, observations: Tensor) -> None:
    """Give any lazy layers their weights, which takes a batch."""
    tensors = itertools.chain(module.parameters(), module.buffers())
    if not any(map(is_lazy, tensors)):
        return
    with refusing_misfits(observations.shape), evaluating(module):
        module(observations.to(input_like(module)))
    if any(map(is_lazy, module.parameters())):
        raise PlygroundError("The torch module has a lazy layer that it never calls. Remove it.")


@contextmanager
def refusing_misfits(shape: tuple[int, ...]) -> Iterator[None]:
    """Around a module's first call."""
    try:
        yield
    except PlygroundError:
        raise
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        raise PlygroundError(
            f"The torch module cannot take a batch of shape {tuple(shape)}: {error}"
        ) from error


def input_like(module: nn.Module) -> Tensor:
    """A tensor of the dtype and device in which the module takes its inputs."""
    for weights in module.parameters():
        if weights.is_floating_point():
            return weights
    return torch.empty(0, device=next((buffer.device for buffer in module.buffers()), None))


def to_device(array: Any, device: torch.device) -> Tensor:
    """Our networks take float32, and Apple's GPUs have no float64."""
    tensor = torch.as_tensor(array)
    return (tensor.float() if tensor.dtype is torch.float64 else tensor).to(device)


def layer_names(module: nn.Module) -> list[str]:
    """The classes of the layers that are torch's own, in order. TorchScript keeps their names."""
    leaves = (part for part in module.modules() if next(part.children(), None) is None)
    names = (getattr(part, "original_name", type(part).__name__) for part in leaves)
    return [name.removeprefix("Lazy") for name in names if hasattr(nn, name)]


def is_cpu_float32(module: nn.Module) -> bool:
    """Whether our own kernels could stand in for it, with no loss of precision or of a GPU."""
    return all(one.is_cpu and one.dtype == torch.float32 for one in module.parameters())


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """No gradients, dropout or batch statistics, and afterwards the modes that it had."""
    training = [part for part in module.modules() if part.training]
    _set_training(training, False)
    try:
        with torch.set_grad_enabled(False):
            yield
    finally:
        _set_training(training, True)


def _set_training(parts: list[nn.Module], mode: bool) -> None:
    for part in parts:
        if "training" in vars(part):  # Module's own setattr costs as much as a small layer.
            vars(part)["training"] = mode
        else:  # TorchScript keeps it elsewhere.
            part.training = mode
