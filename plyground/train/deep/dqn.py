"""Training action values with a masked, double, dueling DQN. See docs/deep-rl.md."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field

from plyground.util.errors import PlygroundError, import_extra
from plyground.util.settings import Count, Fraction, Natural

import_extra("sb3_contrib", "deep")

from stable_baselines3.common.utils import ConstantSchedule  # noqa: E402

from plyground.models.sb3_policies import NetworkQPolicy  # noqa: E402
from plyground.train.deep.config import DeepConfig  # noqa: E402
from plyground.train.deep.sb3_learner import SB3Learner  # noqa: E402
from plyground.train.masked_dqn import MaskableDQN  # noqa: E402

#: Steps in each env in a slice of work.
_SLICE = 8


class DQNConfig(DeepConfig):
    #: Steps kept for replay, over all envs.
    replay_size: Count = 100_000
    #: Steps played before learning starts, also after a resume.
    warm_up_steps: Natural = 1_000
    #: Gradient steps after each step of all the envs.
    updates: Annotated[Count, Field(le=1_000)] = 1
    #: Steps between copies to the target network.
    target_interval: Count = 2_000
    #: The chance of a random move falls from 1 to this over `exploration_fraction` of the budget.
    exploration: Fraction = 0.02
    exploration_fraction: Fraction = 0.2

    kept_on_resume: ClassVar[dict[str, Any]] = DeepConfig.kept_on_resume | {"replay_size": 100_000}


class DQNLearner(SB3Learner):
    config: DQNConfig

    def __init__(self, config: DQNConfig) -> None:
        super().__init__(config, "q")
        self.settle(replay_size=max(self.replay_room(config.replay_size), config.envs))
        config = self.config
        for name in ("replay_size", "target_interval"):
            if getattr(config, name) < config.envs:
                raise PlygroundError(f"{name} must be at least envs = {config.envs:,}.")
        self.check_size(config.replay_size, max(config.batch_size, config.envs))
        algorithm = MaskableDQN(
            NetworkQPolicy,
            buffer_size=config.replay_size,
            learning_starts=config.warm_up_steps,
            train_freq=1,
            gradient_steps=config.updates,
            target_update_interval=config.target_interval,
            max_grad_norm=math.inf,
            **self.arguments(),
        )
        self.dqn = algorithm
        self.drive(algorithm, _SLICE * config.envs)

    def learn(self, fraction: float, rate: float) -> tuple[int, Mapping[str, float]]:
        config, span = self.config, self.config.exploration_fraction
        left = 1 - fraction / span if fraction < span else 0.0
        self.dqn.exploration_rate = config.exploration + (1 - config.exploration) * left
        self.dqn.exploration_schedule = ConstantSchedule(self.dqn.exploration_rate)
        steps, metrics = super().learn(fraction, rate)
        return steps, {**metrics, "exploration": self.dqn.exploration_rate}
