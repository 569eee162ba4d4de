"""A Stable-Baselines3 model in memory, as a batched policy, prior and critic."""

import copy
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from gymnasium import Space, spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import maybe_transpose
from stable_baselines3.dqn.policies import DQNPolicy

from plyground.core.actor import Actor
from plyground.core.evaluator import Evaluator
from plyground.core.game import AnyGame, Array
from plyground.models.dense.layers import Branches
from plyground.models.network import ForeignModel, view_shaped
from plyground.models.sb3.forward import forward, read_policy
from plyground.models.sb3.sight import STATISTICS_HINT, Sight, Training, normalizer_of
from plyground.models.sb3.spaces import check_actions
from plyground.models.torch.modules import evaluating, is_cpu_float32
from plyground.util.errors import PlygroundError, brief


class SB3Model(ForeignModel):
    """An SB3 algorithm or policy, with the units of its critic. It takes only legal actions.

    A bare SB3 model needs no wrapping unless it learned from rewards other than the env's.

    reward, reward_scale: what it was trained on. The default is the env's reward, unscaled.
    discount: by default the algorithm's `gamma`.
    compiled: let a small `MlpPolicy` run as machine code inside the search.
    """

    has_scores = True

    def __init__(
        self,
        model: Any,
        *,
        reward: str | None = None,
        reward_scale: float | None = None,
        discount: float | None = None,
        compiled: bool = True,
    ) -> None:
        self.policy = policy = getattr(model, "policy", model)
        self.scores_are_values = isinstance(policy, DQNPolicy | QRDQNPolicy)
        has_critic = isinstance(policy, ActorCriticPolicy | MaskableActorCriticPolicy)
        if (
            not (has_critic or self.scores_are_values)
            or isinstance(policy, RecurrentActorCriticPolicy)
            or not isinstance(policy.action_space, spaces.Discrete)
            or policy.observation_space.shape is None
        ):
            raise PlygroundError(
                "A search can use an SB3 actor-critic or DQN with no memory, Discrete actions "
                f"and one array as its observation, not {brief(type(policy).__name__)}."
            )
        self.training = Training(model)
        self.sight = self.training.sight
        # `to_sb3` leaves a run's units on the algorithm, and SB3 saves them with it.
        units: dict[str, Any] = dict(getattr(model, "plyground_units", {}))
        normalizer = normalizer_of(model)
        if normalizer and normalizer.norm_reward:
            units["reward_scale"] = float(normalizer.ret_rms.var + normalizer.epsilon) ** -0.5
        super().__init__(
            policy,
            compiled,
            reward or units.get("reward"),
            values="states",
            reward_scale=units.get("reward_scale", 1.0) if reward_scale is None else reward_scale,
            discount=getattr(model, "gamma", 1.0) if discount is None else discount,
        )
        self.shape = self.training.spaces[0].shape
        self.actions = int(policy.action_space.n)
        self.has_values = reward_scale is not None or not self.training.lost
        # SB3's docs turn both off after training, which hides whether rewards were normalised.
        is_frozen = normalizer and not (normalizer.training or normalizer.norm_reward)
        self._doubts_scale = bool(is_frozen) and reward_scale is None

    def evaluator(self, game: AnyGame) -> Evaluator:
        fitted = self._fitted(game)
        if not self.has_values:
            raise PlygroundError(
                f"{self.training.name} was trained in VecNormalize, and without its statistics "
                f"the scale of its values is unknown. {STATISTICS_HINT} Or state the scale: "
                "plyground.sb3.SB3Model(model, reward_scale=...)."
            )
        if self._doubts_scale:
            warnings.warn(
                "The model's VecNormalize has training and norm_reward off, so its values are "
                "taken to be in the env's rewards. If it learned with norm_reward, turn that "
                "back on. If not, SB3Model(model, reward_scale=1) says so.",
                stacklevel=2,
            )
        return ForeignModel.evaluator(fitted, game)

    def actor(self, game: AnyGame) -> Actor | None:
        return ForeignModel.actor(self._fitted(game), game)

    def view_of(self, game: AnyGame) -> AnyGame:
        return view_shaped(game, self.shape)

    def _fitted(self, game: AnyGame) -> "SB3Model":
        """The model for this game's observations: a copy if need be, as it may serve others."""
        check_actions(self.policy.action_space, game.num_actions)
        space = self.view_of(game).observation_space
        if space.shape is None:  # A search flattens dict and tuple observations.
            space = spaces.flatten_space(space)
        sight = self.training.sight_from(space, normalized=getattr(game, "normalized", False))
        if sight.wrappers == self.sight.wrappers and not self._doubts_scale:
            return self
        fitted = copy.copy(self)
        fitted.sight, fitted._doubts_scale = sight, False
        return fitted

    def run(self, observations: Array, scores: bool, values: bool) -> tuple[Any, Any]:
        shown = maybe_transpose(self.sight(observations), self.policy.observation_space)
        with evaluating(self.policy):
            inputs = torch.as_tensor(shown, device=self.policy.device)
            outputs = forward(self.policy, inputs, scores, values)
        first, second = (part if part is None else part.numpy(force=True) for part in outputs)
        return first, second

    def may_compile(self) -> bool:
        return super().may_compile() and not self.sight.wrappers and is_cpu_float32(self.policy)

    def dense_layers(self) -> Branches:
        return read_policy(self.policy)


def sight_in(
    model: Any, game: AnyGame | None, space: Space[Any], env: Any, normalized: bool
) -> Callable[[Any], Any]:
    """From observations of `space`, which may be `game`'s own, to what `model.predict` takes."""
    training = Training(model)
    if game is not None and game.observation_space == space:
        view = view_shaped(game, training.spaces[0].shape)
        if view is not game:
            return partial(_redraw, game, view, training.sight_from(view.observation_space))
    return training.sight_from(space, env, normalized)


def _redraw(game: AnyGame, view: AnyGame, sight: Sight, observation: Array) -> Any:
    return sight(view.observation(game.from_observation(observation)))
