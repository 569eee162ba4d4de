"""The keys that the torch learners share. docs/deep-rl.md explains them."""

from typing import Annotated, Any

from pydantic import Field, field_serializer, field_validator

from plyground.policies.recognition import Kind, kind_of
from plyground.train.config import TrainConfig
from plyground.util.errors import check_choice
from plyground.util.limits import MAX_BATCH
from plyground.util.settings import Count, Fraction, Natural, Positive

Batch = Annotated[Count, Field(le=MAX_BATCH)]


class DeepConfig(TrainConfig):
    #: "auto" is a CUDA GPU if there is one, and otherwise the CPU.
    device: str = "auto"
    #: Games played side by side.
    envs: Batch = 16
    #: A kind of network, or a torch module. "auto" is "patterns" for 2048, and otherwise "mlp".
    network: Any = "auto"
    embedding: Count = 16
    channels: Count = 32
    blocks: Natural = 2
    #: Hidden widths. Unset is [128, 128] for an MLP, and otherwise [32].
    layers: list[Count] | None = None
    learning_rate: Annotated[Positive, Field(le=1)] = 1e-3
    #: The learning rate falls in a straight line to this fraction of itself.
    final_rate: Fraction = 0.05
    adam_epsilon: Annotated[Positive, Field(le=1)] = 1e-8
    batch_size: Annotated[Batch, Field(ge=2)] = 256
    discount: Fraction = 0.99
    #: Multiplies rewards. Unset is 0.001 for 2048's score, and otherwise 1.
    reward_scale: Positive | None = None
    #: How many times in a run to play `eval_games` games with no exploration.
    evaluations: Annotated[Natural, Field(le=100)] = 10
    eval_games: Batch = 32
    eval_max_moves: Count = 10_000
    tensorboard: bool = True

    @field_validator("network")
    @classmethod
    def _known_network(cls, network: Any) -> Any:
        if kind_of(network) is Kind.TORCH_MODULE:
            return network
        if isinstance(network, str) and network == "own":
            raise ValueError('give the module in Python, as overrides={"network": module}')
        return check_choice("network", network, ("auto", "patterns", "mlp", "resnet"))

    @field_serializer("network")
    def _network_name(self, network: Any) -> str:
        return network if isinstance(network, str) else "own"
