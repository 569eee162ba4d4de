"""Training a policy and a critic with sb3-contrib's MaskablePPO. See docs/deep-rl.md."""

from typing import Annotated

from pydantic import Field

from plyground.util.errors import PlygroundError, import_extra
from plyground.util.settings import Count, Fraction, Positive

import_extra("sb3_contrib", "deep")

from sb3_contrib import MaskablePPO  # noqa: E402

from plyground.models.sb3_policies import NetworkPolicy  # noqa: E402
from plyground.train.deep.config import Batch, DeepConfig  # noqa: E402
from plyground.train.deep.sb3_learner import SB3Learner, networks_of  # noqa: E402


class PPOConfig(DeepConfig):
    #: Steps in each env between updates.
    window: Batch = 128
    epochs: Annotated[Count, Field(le=1_000)] = 4
    #: λ, of generalised advantage estimation.
    trace_decay: Fraction = 0.95
    clip_range: Positive = 0.2
    entropy_weight: Fraction = 0.01
    value_weight: Positive = 0.5
    max_gradient_norm: Positive = 0.5


class _PPO(MaskablePPO):
    def train(self) -> None:
        networks_of(self)[0].fit_targets(self.rollout_buffer.returns)
        super().train()


class PPOLearner(SB3Learner):
    def __init__(self, config: PPOConfig) -> None:
        super().__init__(config, "policy")
        rollout = config.envs * config.window
        if rollout % config.batch_size:
            raise PlygroundError(
                f"batch_size = {config.batch_size:,} must divide envs × window = {rollout:,}."
            )
        self.check_size(rollout, max(config.batch_size, config.envs))
        algorithm = _PPO(
            NetworkPolicy,
            n_steps=config.window,
            n_epochs=config.epochs,
            gae_lambda=config.trace_decay,
            clip_range=config.clip_range,
            ent_coef=config.entropy_weight,
            vf_coef=config.value_weight,
            max_grad_norm=config.max_gradient_norm,
            **self.arguments(),
        )
        self.drive(algorithm, rollout)
