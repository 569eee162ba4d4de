"""Reading a torch module as dense layers, if we know all that it computes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules import module as every_module

from plyground.core.game import Array
from plyground.models.dense import layers
from plyground.models.dense.layers import Branches, Layer, NotDense, one_hot
from plyground.models.torch.architectures import DenseNetwork, PolicyValue


def read_branches(module: Any) -> Branches:
    """Raises NotDense for any other module. The arrays may share the module's memory."""
    forward = forward_of(module)
    if forward is PolicyValue.forward:
        heads = read_layers(module.policy), read_layers(module.value)
        return Branches(read_layers(module.body), heads)
    if forward is not DenseNetwork.forward:
        return Branches(read_layers(module))
    scale, design = _array(module.scale), module.architecture
    body = [Layer(layers.FLATTEN), _affine(scale, -_array(module.centre) * scale)]
    body += one_hot(design.classes)
    if module.scores is None:
        return Branches(body + read_layers(module.value))
    heads = read_layers(module.scores), read_layers(module.value)
    return Branches(body, heads, design.head == "q")


def read_layers(module: Any) -> list[Layer]:
    if (read := _READERS.get(forward_of(module))) is None:
        raise NotDense
    return read(module)


def forward_of(module: Any) -> object:
    """The function that calling the module runs, or None if a hook or a subclass may add to it."""
    kind = type(module)
    is_altered = (
        kind.__call__ is not nn.Module.__call__
        or isinstance(module, torch.jit.ScriptModule)
        or "forward" in vars(module)
        or module._forward_hooks
        or module._forward_pre_hooks
        or every_module._global_forward_hooks
        or every_module._global_forward_pre_hooks
    )
    return None if is_altered else kind.forward


def _array(tensor: Tensor | None, absent: float = 0.0, shape: Any = ()) -> Array:
    if tensor is None:
        return np.full(shape, absent, np.float32)
    is_plain = type(tensor) in (Tensor, nn.Parameter) and tensor.layout is torch.strided
    if not is_plain or tensor.is_meta:
        raise NotDense
    return np.ascontiguousarray(tensor.float().numpy(force=True))


def _own(module: nn.Module, name: str, absent: float, shape: Any) -> Array:
    """A parameter that is stored, and not worked out by pruning or a parametrization."""
    if name not in module._parameters:
        raise NotDense
    return _array(module._parameters[name], absent, shape)


def _affine(scales: Array, shifts: Array) -> Layer:
    return Layer(layers.AFFINE, 0.0, scales.shape, (scales, shifts))


def _linear(module: nn.Linear) -> list[Layer]:
    weights = _own(module, "weight", 0, ())
    arrays = weights, _own(module, "bias", 0, len(weights))
    return [Layer(layers.LINEAR, 0.0, weights.shape[1:], arrays)]


def _flatten(module: nn.Flatten) -> list[Layer]:
    if (module.start_dim, module.end_dim) != (1, -1):
        raise NotDense
    return [Layer(layers.FLATTEN)]


def _layer_norm(module: nn.LayerNorm) -> list[Layer]:
    shape = tuple(module.normalized_shape)
    scaling = _affine(_own(module, "weight", 1, shape), _own(module, "bias", 0, shape))
    return [Layer(layers.NORMALIZE, module.eps, shape)] + [scaling] * (module.weight is not None)


def _batch_norm(module: Any) -> list[Layer]:
    if not isinstance(module, nn.BatchNorm1d) or module.running_mean is None:
        raise NotDense  # With no running statistics, a row depends on the rest of its batch.
    size = module.num_features
    scales = _own(module, "weight", 1, size) / np.sqrt(_array(module.running_var) + module.eps)
    # The mean goes first: folded into the bias, a large one would cost precision.
    centring = _affine(np.ones_like(scales), -_array(module.running_mean))
    return [centring, _affine(scales, _own(module, "bias", 0, size))]


def _gelu(module: nn.GELU) -> list[Layer]:
    return [Layer(layers.GELU_BY_TANH if module.approximate == "tanh" else layers.GELU)]


#: By `forward`, so that a subclass counts as its base unless it has its own.
_READERS: dict[object, Callable[[Any], list[Layer]]] = {
    nn.Sequential.forward: lambda parts: [one for part in parts for one in read_layers(part)],
    nn.Linear.forward: _linear,
    nn.Flatten.forward: _flatten,
    nn.LayerNorm.forward: _layer_norm,
    nn.BatchNorm1d.forward: _batch_norm,
    nn.Identity.forward: lambda _: [],
    nn.Dropout.forward: lambda _: [],
    nn.ReLU.forward: lambda _: [Layer(layers.RELU)],
    nn.LeakyReLU.forward: lambda module: [Layer(layers.RELU, module.negative_slope)],
    nn.Tanh.forward: lambda _: [Layer(layers.TANH)],
    nn.Sigmoid.forward: lambda _: [Layer(layers.SIGMOID)],
    nn.SiLU.forward: lambda _: [Layer(layers.SILU)],
    nn.ELU.forward: lambda module: [Layer(layers.ELU, module.alpha)],
    nn.GELU.forward: _gelu,
}
