"""Plyground's networks in the shapes that Stable-Baselines3 asks for."""

from typing import Any

from gymnasium import Space, spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from plyground.models.torch.architectures import NetworkDesign, q_values
from plyground.models.torch.patterns import PatternEmbedding
from plyground.util.errors import PlygroundError


class BoardExtractor(BaseFeaturesExtractor):
    """2048 features for any SB3 policy: `embedding` numbers for each symmetry of the board."""

    def __init__(self, observation_space: Space[Any], embedding: int = 16) -> None:
        keys = {"head": "value", "body": "patterns", "actions": 0, "layers": []}
        keys |= {"shape": observation_space.shape or (), "embedding": embedding}
        board = NetworkDesign.check(keys, "BoardExtractor").build().embedding
        assert isinstance(board, PatternEmbedding)
        super().__init__(observation_space, board.turns * embedding)
        self.embedding = board

    def forward(self, observations: Tensor) -> Tensor:
        features: Tensor = self.embedding(observations)
        return features.transpose(0, 1).flatten(1)


class NetworkExtractor(BaseFeaturesExtractor):
    """A whole network as the extractor, since SB3's own heads would undo its symmetry."""

    def __init__(
        self,
        observation_space: Space[Any],
        architecture: dict[str, Any],
        module: nn.Module | None = None,
    ) -> None:
        checked = NetworkDesign.check(architecture, "The architecture")
        if tuple(checked.shape) != observation_space.shape:
            raise PlygroundError(
                f"The network takes observations of shape {tuple(checked.shape)}, "
                f"not {observation_space.shape}."
            )
        super().__init__(observation_space, checked.actions + 1)
        self.network = checked.build(module)
        self.network.fit_inputs(observation_space)

    def forward(self, observations: Tensor) -> Tensor:
        outputs: Tensor = self.network(observations)
        return outputs


class _Columns(nn.Module):
    def __init__(self, columns: slice) -> None:
        super().__init__()
        self.columns = columns

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs[:, self.columns].contiguous()


class NetworkPolicy(MaskableActorCriticPolicy):
    """MaskablePPO's policy around a NetworkExtractor, which takes raw observations."""

    def _build(self, lr_schedule: Schedule) -> None:
        self._build_mlp_extractor()
        self.action_net = _Columns(slice(0, -1))
        self.value_net = _Columns(slice(-1, None))  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(
            self.parameters(), **{"lr": lr_schedule(1), **self.optimizer_kwargs}
        )

    def extract_features(self, obs: Any, features_extractor: Any = None) -> Any:
        return self.features_extractor(obs)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        distribution = self._get_action_dist_from_latent(self.features_extractor(obs))
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> Tensor:
        values: Tensor = self.value_net(self.features_extractor(obs))
        return values


class _DuelingNetwork(QNetwork):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        del self.q_net

    def forward(self, obs: Any) -> Tensor:
        return q_values(self.features_extractor(obs))


class NetworkQPolicy(DQNPolicy):
    """DQN's policy around a NetworkExtractor."""

    action_space: spaces.Discrete

    def make_q_net(self) -> QNetwork:
        arguments = self._update_features_extractor(self.net_args, features_extractor=None)
        return _DuelingNetwork(**arguments).to(self.device)


def policy_arguments(
    architecture: dict[str, Any], module: nn.Module | None = None
) -> dict[str, Any]:
    """The `policy_kwargs` of NetworkPolicy and NetworkQPolicy."""
    own = {} if module is None else {"module": module}
    return {
        "net_arch": [],
        "features_extractor_class": NetworkExtractor,
        "features_extractor_kwargs": {"architecture": architecture, **own},
    }
