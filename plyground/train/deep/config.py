"""The keys that ppo, dqn and value-net share. docs/deep-rl.md explains them."""

from typing import Annotated, Literal

from pydantic import Field

from plyground.train.config import TrainConfig
from plyground.util.limits import MAX_BATCH
from plyground.util.settings import Count, Fraction, Natural, Positive

Batch = Annotated[Count, Field(le=MAX_BATCH)]


class DeepConfig(TrainConfig):
    #: "auto" is a CUDA GPU if there is one, and otherwise the CPU.
    device: str = "auto"
    #: Games played side by side.
    envs: Batch = 16
    #: "auto" is "patterns" for 2048, and otherwise "mlp".
    network: Literal["auto", "patterns", "mlp"] = "auto"
    embedding: Count = 16
    #: Hidden widths. Unset is [32] after patterns, and otherwise [128, 128].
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
