"""Gradient steps by `PatternPasses`. All that lasts is in the torch network and its optimizer."""

import math

import numpy as np
import torch
from torch import Tensor

from plyground.core.game import AnyGame, Array
from plyground.jit import is_compiled
from plyground.models.torch.architectures import BoardNetwork
from plyground.models.torch.pattern_values import TENSORS, tensors_of
from plyground.models.torch.patterns import as_levels
from plyground.train.deep.pattern_passes import PatternPasses
from plyground.util.pages import aligned_zeros

#: Each layer is held as one vector.
_WIDTHS = {4, 8, 16, 32, 64, 128}
#: The mean squares of all the rows decay once in this many steps, and not a little at each.
_DECAY_STEPS = 32


def fits_passes(game: AnyGame, network: BoardNetwork) -> bool:
    design = network.architecture
    is_small = len(design.layers) == 1 and {design.embedding, *design.layers} <= _WIDTHS
    return is_small and bool(tensors_of(network)) and game.players == 1 and is_compiled(game)


class PatternFitting:
    def __init__(self, network: BoardNetwork, optimizer: torch.optim.Optimizer) -> None:
        self.network, self.optimizer = network, optimizer
        table = network.embedding.table
        # Scattered reads are quicker on huge pages.
        room = torch.from_numpy(aligned_zeros(table.numel(), np.float32))
        table.data = room.view_as(table).copy_(table.detach())
        weights = dict(zip(TENSORS, map(_flat, tensors_of(network) or ()), strict=True))
        self.passes = passes = PatternPasses(network.embedding, weights)
        hidden, _, last = network.tower
        self.gradients = {
            network.direct.weight: passes.direct_gradient[None],
            network.direct.bias: passes.bias_gradient,
            hidden.weight: passes.hidden_gradient.T,
            hidden.bias: passes.hidden_bias_gradient,
            last.weight: passes.last_gradient[None],
            last.bias: passes.bias_gradient,
        }

    def compile(self) -> None:
        self.passes.add_gradients(np.zeros((0, self.passes.cells), np.uint8), np.zeros(0))
        table = self.passes.table
        self.passes.row_gradients.descend(table, table, table, (0.0,) * 5)

    def step(self, observations: Tensor, targets: Tensor) -> float:
        """One step down the mean squared error, which it returns."""
        boards = as_levels(observations).flatten(1).to(torch.uint8).contiguous().numpy()
        loss = self.passes.add_gradients(boards, targets.double().numpy())
        for weights, gradient in self.gradients.items():
            weights.grad = torch.from_numpy(gradient.copy())
        for gradient in self.gradients.values():
            gradient[...] = 0
        self._step_rows()
        self.optimizer.step()
        return loss

    def _step_rows(self) -> None:
        table, settings = self.network.embedding.table, self.optimizer.param_groups[0]
        state, (kept, decay) = self.optimizer.state[table], settings["betas"]
        if not state:
            state["step"] = torch.zeros(())
            state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(table), torch.zeros_like(table)
        steps = int(state["step"].add_(1))
        if steps % _DECAY_STEPS == 0:
            state["exp_avg_sq"] *= decay**_DECAY_STEPS
        unbias = math.sqrt(1 - decay**steps)
        step = settings["lr"] * unbias, settings["eps"] * unbias, kept, decay, 1 / (1 - kept**steps)
        moments = _flat(state["exp_avg"]), _flat(state["exp_avg_sq"])
        self.passes.row_gradients.descend(self.passes.table, *moments, step)


def _flat(tensor: Tensor) -> Array:
    return tensor.numpy().reshape(-1)
