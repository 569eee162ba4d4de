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
from plyground.envs.game2048 import Game2048
from plyground.envs.registry import make_game
from plyground.models.sb3.spaces import check_actions
from plyground.models.sb3.wrappers import STATISTICS_HINT, Sight, Training, normalizer_of
from plyground.models.torch.model import ForeignModel, evaluating
from plyground.util.errors import PlygroundError, brief


class SB3Model(ForeignModel):
    """An SB3 algorithm or policy, with the units of its critic. It takes only legal actions.

    A bare SB3 model needs no wrapping unless it learned from rewards other than the env's.

    reward, reward_scale: what it was trained on. The default is the env's reward, unscaled.
    discount: by default the algorithm's `gamma`.
    """

    has_scores = True

    def __init__(
        self,
        model: Any,
        *,
        reward: str | None = None,
        reward_scale: float | None = None,
        discount: float | None = None,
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

    def source(self) -> object:
        return self.policy

    def view_of(self, game: AnyGame) -> AnyGame:
        return _view_shaped(game, self.shape)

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

    def action_scores(self, observations: Array) -> Array:
        policy: Any = self.policy
        with evaluating(policy):
            inputs = self._inputs(observations)
            if isinstance(policy, QRDQNPolicy):
                scores = policy.quantile_net(inputs).mean(1)
            elif isinstance(policy, DQNPolicy):
                scores = policy.q_net(inputs)
            else:
                scores = policy.get_distribution(inputs).distribution.logits
        array: Array = scores.cpu().numpy()
        return array

    def values(self, observations: Array) -> Array:
        policy: Any = self.policy
        with evaluating(policy):
            array: Array = policy.predict_values(self._inputs(observations)).cpu().numpy()
        return array

    def _inputs(self, observations: Array) -> torch.Tensor:
        shown = maybe_transpose(self.sight(observations), self.policy.observation_space)
        return torch.as_tensor(shown, device=self.policy.device)


def sight_in(
    model: Any, game: AnyGame | None, space: Space[Any], env: Any, normalized: bool
) -> Callable[[Any], Any]:
    """From observations of `space`, which may be `game`'s own, to what `model.predict` takes."""
    training = Training(model)
    if game is not None and game.observation_space == space:
        view = _view_shaped(game, training.spaces[0].shape)
        if view is not game:
            return partial(_redraw, game, view, training.sight_from(view.observation_space))
    return training.sight_from(space, env, normalized)


def _view_shaped(game: AnyGame, shape: tuple[int, ...] | None) -> AnyGame:
    """2048 with its other kind of observation, if that is the one of this shape. Else `game`."""
    if isinstance(game, Game2048) and shape != game.observation_space.shape:
        kind = "exponents" if game.onehot else "onehot"
        other = make_game(game.env_id, **{**game.arguments, "observation": kind})
        if shape == other.observation_space.shape:
            return other
    return game


def _redraw(game: AnyGame, view: AnyGame, sight: Sight, observation: Array) -> Any:
    return sight(view.observation(game.from_observation(observation)))
