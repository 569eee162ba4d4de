"""Running any torch module, and moving its weights in and out of arrays."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from plyground.core.game import Array
from plyground.util.errors import PlygroundError, brief


def weights_of(module: nn.Module) -> dict[str, Array]:
    return {name: tensor.cpu().contiguous().numpy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, tensors: Mapping[str, Array]) -> None:
    """Fill a module with arrays, which must be finite and exactly those that it has."""
    own = module.state_dict()
    for name in sorted(own.keys() | tensors.keys()):
        if name not in own or name not in tensors or tensors[name].shape != own[name].shape:
            raise PlygroundError(f"The weights {brief(name)} do not fit the architecture.")
        if not np.isfinite(tensors[name]).all():
            raise PlygroundError(f"The weights {brief(name)} hold NaN or infinity.")
    module.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})


def own_copy(module: object) -> nn.Module:
    """Two runs or models that were given one module must not share its weights."""
    if not isinstance(module, nn.Module):
        raise PlygroundError(f"network must be a torch.nn.Module, not {brief(module)}.")
    return copy.deepcopy(module).float()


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
