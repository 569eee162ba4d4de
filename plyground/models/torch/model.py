"""Torch models: the networks that plyground trains and stores, and a user's own module."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from plyground.core.evaluator import Evaluator
from plyground.core.game import REWARD_KINDS, AnyGame, Array
from plyground.envs.game2048 import Game2048
from plyground.models.batched import BatchedModel
from plyground.models.model import ModelInfo
from plyground.models.torch.networks import Architecture, BoardNetwork, Network, q_values
from plyground.models.torch.pattern_values import PatternValues, can_compile
from plyground.util.errors import PlygroundError, brief, check_choice


class NeuralModel(BatchedModel):
    """What `train ppo`, `dqn` and `value-net` make. `network` is its `torch.nn.Module`."""

    kind = "torch"

    def __init__(self, network: Network, info: ModelInfo) -> None:
        architecture = network.architecture
        self.network = network
        self.info = info
        self.shape = tuple(architecture.shape)
        self.actions = architecture.actions or None
        self.has_scores = architecture.head != "value"
        self.scores_are_values = architecture.head == "q"

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], info: ModelInfo) -> Self:
        architecture = Architecture.check(info.architecture, "The architecture")
        if (architecture.head == "value") != (info.values == "afterstates"):
            raise PlygroundError(f"A {architecture.head} network cannot value {info.values}.")
        if architecture.weights > 2 * sum(tensor.size for tensor in tensors.values()):
            raise PlygroundError("The file has fewer weights than its architecture needs.")
        with torch.random.fork_rng(devices=[]):  # Loading must not move a user's generator.
            network = architecture.build()
        load_weights(network, tensors)
        return cls(network, info)

    def tensors(self) -> dict[str, Array]:
        return weights_of(self.network)

    def evaluator(self, game: AnyGame) -> Evaluator:
        network = self.network
        if (
            isinstance(game, Game2048)
            and isinstance(network, BoardNetwork)
            and can_compile(network)
        ):
            self.view_of(game)  # Refuses another size of board.
            return PatternValues(game, network, self.info)
        return super().evaluator(game)

    def action_scores(self, observations: Array) -> Array:
        outputs = self._outputs(observations)
        return (q_values(outputs) if self.scores_are_values else outputs[:, :-1]).numpy()

    def values(self, observations: Array) -> Array:
        return self._outputs(observations)[:, -1].numpy()

    def outputs(self, observations: Array) -> tuple[Array, Array]:
        outputs = self._outputs(observations).numpy()
        return outputs[:, :-1], outputs[:, -1]

    def _outputs(self, observations: Array) -> Tensor:
        device = next(self.network.parameters()).device
        with torch.inference_mode():
            outputs: Tensor = self.network(torch.as_tensor(observations, device=device))
        return outputs.cpu()


def weights_of(module: nn.Module) -> dict[str, Array]:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, tensors: Mapping[str, Array]) -> None:
    """Fill a module with arrays, which must be finite and exactly those that it has."""
    own = module.state_dict()
    for name in sorted(own.keys() | tensors.keys()):
        if name not in own or name not in tensors or tensors[name].shape != own[name].shape:
            raise PlygroundError(f"The weights {brief(name)} do not fit the architecture.")
        if not np.isfinite(tensors[name]).all():
            raise PlygroundError(f"The weights {brief(name)} hold NaN or infinity.")
    module.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """No gradients, dropout or batch statistics, and afterwards the modes that it had."""
    training = [part for part in module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        with torch.no_grad():
            yield
    finally:
        for part in training:
            part.training = True


class ForeignModel(BatchedModel):
    """A model that was trained elsewhere, so that its user states its units."""

    kind = "foreign"

    def __init__(self, reward: str | None, **units: Any) -> None:
        self._takes_games_reward = reward is None
        reward = check_choice("reward", reward or "score", REWARD_KINDS)
        keys = {"kind": self.kind, "env": "", "architecture": {}, "reward": reward}
        self.info = ModelInfo.check(keys | units, "The model")

    def evaluator(self, game: AnyGame) -> Evaluator:
        evaluator = super().evaluator(game)
        if self._takes_games_reward:
            evaluator.reward_kind = game.reward_kind
        return evaluator

    def tensors(self) -> dict[str, Array]:
        raise PlygroundError(
            "Plyground stores only its own networks. Save this one as it was made."
        )


class TorchModel(ForeignModel):
    """Your own `torch.nn.Module` as a policy, a rollout policy, a leaf value or a prior.

    The module takes a batch of observations as floats. A bare module needs no wrapping unless
    one of these differs from its default.

    outputs: "value" (one number each), "policy" (a logit for each action), "q" (a value for
        each action) or "policy_value" (a pair of logits and values).
    values: "afterstates" (valued for player 0) or "states" (for the player to move).
        By default "value" is of afterstates and the others are of states.
    reward, reward_scale, discount: the units of its values. The default reward is the env's.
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
    ) -> None:
        if not isinstance(module, nn.Module):
            raise PlygroundError(f"Expected a torch.nn.Module, not {brief(module)}.")
        outputs = check_choice("outputs", outputs, ("value", "policy", "q", "policy_value"))
        values = values or ("afterstates" if outputs == "value" else "states")
        if outputs == "q" and values != "states":
            raise PlygroundError("Q-values are of states, so leave `values` out.")
        super().__init__(reward, values=values, reward_scale=reward_scale, discount=discount)
        self.module = module
        self.has_scores, self.has_values = outputs != "value", outputs != "policy"
        self.scores_are_values = outputs == "q"
        self.values_the_mover = values == "states"
        self._is_pair = outputs == "policy_value"

    @classmethod
    def guess(cls, module: nn.Module, game: AnyGame) -> Self:
        """Tell what a bare module returns by showing it one batch."""
        space = game.observation_space
        blank = np.zeros((2, *(space.shape or ())), np.float32)
        try:
            returned = _call(module, blank)
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            raise PlygroundError(
                f"The torch module cannot take a batch of shape {blank.shape}: {error}"
            ) from error
        if isinstance(returned, tuple | list):
            return cls(module, outputs="policy_value")
        is_value = isinstance(returned, Tensor) and returned.numel() == len(blank)
        return cls(module, outputs="value" if is_value else "policy")

    def action_scores(self, observations: Array) -> Array:
        return self.outputs(observations)[0]

    def values(self, observations: Array) -> Array:
        return self.outputs(observations)[1]

    def outputs(self, observations: Array) -> tuple[Array, Array]:
        returned = _call(self.module, observations)
        parts = returned if self._is_pair else (returned,)
        is_whole = isinstance(parts, tuple | list) and len(parts) == 1 + self._is_pair
        if not (is_whole and all(isinstance(part, Tensor) for part in parts)):
            wanted = "a pair of tensors, logits and values" if self._is_pair else "one tensor"
            raise PlygroundError(f"The torch module must return {wanted}.")
        arrays = [part.detach().float().cpu().numpy() for part in parts]
        return arrays[0], arrays[-1]

    def source(self) -> object:
        return self.module


def _call(module: nn.Module, observations: Array) -> Any:
    floats = (weights for weights in module.parameters() if weights.is_floating_point())
    like = next(floats, torch.empty(0))
    with evaluating(module):
        return module(torch.as_tensor(observations).to(like.device, like.dtype))
