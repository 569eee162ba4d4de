"""A user's own torch module as a model."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from plyground.core.game import AnyGame, Array
from plyground.models.dense.layers import Branches
from plyground.models.network import ForeignModel
from plyground.models.torch.dense_layers import read_branches
from plyground.models.torch.modules import evaluating, is_cpu_float32
from plyground.util.errors import PlygroundError, brief, check_choice


class TorchModel(ForeignModel):
    """Your own `torch.nn.Module` as a policy, a rollout policy, a leaf value or a prior.

    The module takes a batch of observations as floats. A bare module needs no wrapping unless
    one of these differs from its default.

    outputs: "value" (one number each), "policy" (a logit for each action), "q" (a value for
        each action) or "policy_value" (a pair of logits and values, or rows of logits that
        each end in a value).
    values: "afterstates" (valued for player 0) or "states" (for the player to move).
        By default "value" is of afterstates and the others are of states.
    reward, reward_scale, discount: the units of its values. The default reward is the env's.
    compiled: let a small `Sequential` or `PolicyValue` of plain layers run as machine code
        inside the search. It follows any later training of the module.
    """

    def __init__(
        self,
        module: nn.Module,
        *,
        outputs: str = "value",
        values: str | None = None,
        reward: str | None = None,
        reward_scale: float = 1.0,
        discount: float = 1.0,
        compiled: bool = True,
    ) -> None:
        if not isinstance(module, nn.Module):
            raise PlygroundError(f"Expected a torch.nn.Module, not {brief(module)}.")
        outputs = check_choice("outputs", outputs, ("value", "policy", "q", "policy_value"))
        values = values or ("afterstates" if outputs == "value" else "states")
        if outputs == "q" and values != "states":
            raise PlygroundError("Q-values are of states, so leave `values` out.")
        units = {"values": values, "reward_scale": reward_scale, "discount": discount}
        super().__init__(module, compiled, reward, **units)
        self.has_scores, self.has_values = outputs != "value", outputs != "policy"
        self.scores_are_values = outputs == "q"
        self.values_the_mover = values == "states"
        self._gives_both = outputs == "policy_value"

    @property
    def module(self) -> Any:
        return self.network

    @module.setter
    def module(self, module: nn.Module) -> None:
        self.network = module

    @classmethod
    def guess(cls, module: nn.Module, game: AnyGame) -> Self:
        """Tell what a bare module returns by showing it one batch."""
        blank = np.zeros((2, *(game.observation_space.shape or ())), np.float32)
        return cls(module, outputs=guess_outputs(module, blank, game.num_actions))

    def run(self, observations: Array, scores: bool, values: bool) -> tuple[Array, Array]:
        returned = _call(self.network, observations)
        if isinstance(returned, Tensor):
            rows = _array(returned)
            if not self._gives_both:
                return rows, rows
            if rows.ndim == 2 and rows.shape[1] > 1:
                return rows[:, :-1], rows[:, -1]
        parts = returned if self._gives_both and isinstance(returned, tuple | list) else ()
        if len(parts) == 2 and all(isinstance(part, Tensor) for part in parts):
            return _array(parts[0]), _array(parts[1])
        both = "a pair of tensors, logits and values, or rows of logits that each end in a value"
        raise PlygroundError(
            f"The torch module must return {both if self._gives_both else 'one tensor'}."
        )

    def may_compile(self) -> bool:
        return super().may_compile() and is_cpu_float32(self.network)

    def dense_layers(self) -> Branches:
        return read_branches(self.network)


def guess_outputs(module: nn.Module, batch: Array, actions: int) -> str:
    try:
        returned = _call(module, batch)
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        raise PlygroundError(
            f"The torch module cannot take a batch of shape {batch.shape}: {error}"
        ) from error
    each = returned.numel() / len(batch) if isinstance(returned, Tensor) else 0
    if isinstance(returned, tuple | list) or each == actions + 1:
        return "policy_value"
    return "value" if each == 1 else "policy"


def _call(module: nn.Module, observations: Array) -> Any:
    floats = (weights for weights in module.parameters() if weights.is_floating_point())
    like: Tensor | None = next(floats, None)
    if like is None:
        like = torch.empty(0, device=next((buffer.device for buffer in module.buffers()), None))
    with evaluating(module):
        return module(_tensor(observations, like))


def _tensor(observations: Array, like: Tensor) -> Tensor:
    if not (isinstance(observations, np.ndarray) and _is_plain(like)):
        return torch.as_tensor(observations).to(like.device, like.dtype)
    # NumPy converts sooner, and layers read torch's aligned memory sooner.
    converted = torch.empty(observations.shape, dtype=like.dtype, device=like.device)
    converted.numpy()[...] = observations
    return converted


def _array(tensor: Tensor) -> Array:
    is_ready = _is_plain(tensor) and not (tensor.requires_grad or tensor.is_neg())
    return tensor.numpy() if is_ready else tensor.float().numpy(force=True)


def _is_plain(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype is torch.float32
