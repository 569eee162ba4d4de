"""A user's own torch module as a model."""

from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from plyground.core.game import AnyGame, Array
from plyground.core.shaping import observation_space_of
from plyground.models.dense.layers import Branches, NotDense
from plyground.models.outputs import split_rows, values_needed
from plyground.models.own_model import OwnModel
from plyground.models.torch.architectures import has_no_softmax
from plyground.models.torch.dense_layers import read_branches
from plyground.models.torch.modules import evaluating, input_like, is_cpu_float32, refusing_misfits
from plyground.models.torch.rows import keeps_rows_apart, row_by_row
from plyground.models.torch.saving import save_module
from plyground.util.errors import PlygroundError, brief, check_bool
from plyground.util.files import PathLike


class TorchModel(OwnModel):
    """Your own `torch.nn.Module` as a policy, a rollout policy, a leaf value or a prior.

    The module takes a batch of observations as floats. A bare module needs no wrapping unless
    one of these differs from its default.

    outputs: "value" (one number each), "policy" (a logit for each action), "q" (a value for
        each action) or "policy_value" (a pair of logits and values, or rows of logits that
        each end in a value). Where each player has its own points, a value is a number for each.
    values: "afterstates" (valued for player 0) or "states" (for the player to move). Several
        players' values start from that player. By default "value" is of afterstates and the
        others are of states.
    probabilities: whether the scores of "policy" or "policy_value" are probabilities, and not
        logits. By default they are if every row of them sums to 1, as after a softmax.
    reward, reward_scale, discount: the units of its values. The default reward is the env's.
    compiled: let a small `Sequential` or `PolicyValue` of plain layers run as machine code
        inside the search. It follows any later training of the module. With "int16" its hidden
        layers are quicker, and no longer exact.
    batched: whether each row's output depends on that row alone, so that one call may serve
        many positions. By default its operations are followed to find out.
    """

    def __init__(
        self,
        module: nn.Module,
        *,
        outputs: str = "value",
        values: str | None = None,
        probabilities: bool | None = None,
        reward: str | None = None,
        reward_scale: float = 1.0,
        discount: float = 1.0,
        compiled: bool | str = True,
        batched: bool | None = None,
    ) -> None:
        if not isinstance(module, nn.Module):
            raise PlygroundError(f"Expected a torch.nn.Module, not {brief(module)}.")
        units = {"reward_scale": reward_scale, "discount": discount}
        super().__init__(module, outputs, values, probabilities, compiled, reward, **units)
        self._gives_both = self.outputs == "policy_value"
        self.declared_batched = batched if batched is None else check_bool("batched", batched)
        self._batched = self.declared_batched

    @property
    def module(self) -> Any:
        return self.network

    @classmethod
    def guess(cls, module: nn.Module, game: AnyGame) -> Self:
        """Tell what a bare module returns by showing it one batch."""
        blank = np.zeros((2, *(observation_space_of(game).shape or ())), np.float32)
        return cls(
            module, outputs=guess_outputs(module, blank, game.num_actions, values_needed(game))
        )

    def run(self, observations: Array, scores: bool, values: bool) -> tuple[Array, Array]:
        if len(observations) > 1 and not self.takes_batches(np.shape(observations)[1:]):
            by_action, value = row_by_row(self.raw_outputs, observations)
        else:
            by_action, value = self.raw_outputs(observations)
        return self.as_logits(by_action) if scores else by_action, value

    def save(self, path: PathLike, *, env: Any = None, network: str | None = None) -> None:
        """Write the weights and these settings. `load_model(path, network=module)` opens them.

        env: the env that it plays. Loading then checks the module's answers on some observations.
        network: the module's name in `register_network`, with which the path alone is a spec.
        """
        save_module(self, path, env, network)

    def has_no_softmax(self) -> bool:
        return has_no_softmax(self.network)

    def raw_outputs(self, observations: Array) -> tuple[Array, Array]:
        returned = _call(self.network, observations)
        if isinstance(returned, Tensor):
            rows = _array(returned)
            if not self._gives_both:
                return rows, rows
            if rows.ndim == 2 and rows.shape[1] > self.value_count:
                return split_rows(rows, self.value_count)
        parts = returned if self._gives_both and isinstance(returned, tuple | list) else ()
        if len(parts) == 2 and all(isinstance(part, Tensor) for part in parts):
            return _array(parts[0]), _array(parts[1])
        both = "a pair of tensors, logits and values, or rows of logits that each end in a value"
        raise PlygroundError(
            f"The torch module must return {both if self._gives_both else 'one tensor'}."
        )

    def takes_batches(self, shape: tuple[int, ...]) -> bool:
        if self._batched is None:
            as_inputs = partial(_tensor, like=input_like(network := self.network))
            with evaluating(network):
                self._batched = self._is_dense() or keeps_rows_apart(
                    network, network, as_inputs, shape
                )
        return self._batched

    def may_compile(self) -> bool:
        is_plain = is_cpu_float32(self.network) and not self.reading.declared
        return super().may_compile() and is_plain

    def dense_layers(self) -> Branches:
        return read_branches(self.network)

    def _is_dense(self) -> bool:
        try:
            read_branches(self.network)
        except NotDense:
            return False
        return True


def guess_outputs(module: nn.Module, batch: Array, actions: int, values: int) -> str:
    with refusing_misfits(batch.shape):
        returned = _call(module, batch)
    each = returned.numel() / len(batch) if isinstance(returned, Tensor) else 0
    if 1 < each == values and each in (actions, actions + 1):
        other = "policy" if each == actions else "policy_value"
        raise PlygroundError(
            f"The torch module's {values} outputs could be a value for each player, or hold a "
            f'logit for each action. Say which: plyground.TorchModel(module, outputs="value"), or '
            f'outputs="{other}".'
        )
    if isinstance(returned, tuple | list) or each in (actions + 1, actions + values):
        return "policy_value"
    return "value" if each in (1, values) else "policy"


def _call(module: nn.Module, observations: Array) -> Any:
    with evaluating(module):
        return module(_tensor(observations, input_like(module)))


def _tensor(observations: Array, like: Tensor) -> Tensor:
    if not (isinstance(observations, np.ndarray) and _is_plain(like)):
        return torch.as_tensor(observations).to(like.dtype).to(like.device)
    # NumPy converts sooner, and layers read torch's aligned memory sooner.
    converted = torch.empty(observations.shape, dtype=like.dtype, device=like.device)
    converted.numpy()[...] = observations
    return converted


def _array(tensor: Tensor) -> Array:
    is_ready = _is_plain(tensor) and not (tensor.requires_grad or tensor.is_neg())
    return tensor.numpy() if is_ready else tensor.float().numpy(force=True)


def _is_plain(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype is torch.float32
