"""A Stable-Baselines3 model in memory, as a batched policy, prior and critic."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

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
from plyground.core.shaping import observation_space_of, users_observation
from plyground.models.dense.layers import Branches
from plyground.models.network import ForeignModel, observer_shaped
from plyground.models.sb3.forward import forward, read_policy
from plyground.models.sb3.normalization import NOTHING, normalizer_of
from plyground.models.sb3.owners import policy_of, with_its_algorithm
from plyground.models.sb3.preprocessing import Preprocessing, TrainingEnv
from plyground.models.sb3.rewards import LearnedRewards
from plyground.models.sb3.spaces import check_actions
from plyground.models.torch.modules import evaluating, is_cpu_float32, to_device
from plyground.models.torch.rows import keeps_rows_apart, row_by_row
from plyground.util.errors import PlygroundError, brief

_KNOWN_LAYERS = ("plyground.", "sb3_contrib.", "stable_baselines3.", "torch.nn.")


class SB3Model(ForeignModel):
    """An SB3 algorithm or policy, with the units of its critic. It takes only legal actions.

    A bare SB3 model needs no wrapping unless it learned from rewards other than the env's.

    normalized: for a model that cannot show whether it learned in a `VecNormalize`: False if it
        did not, or "rewards" if that left its observations alone.
    reward, reward_scale: what it was trained on. The default is its env's reward, unscaled.
    discount: by default the algorithm's `gamma`.
    compiled: let a small `MlpPolicy` run as machine code inside the search, or "int16".
    """

    has_scores = True
    _batched: bool | None = None

    def __init__(
        self,
        model: Any,
        *,
        normalized: bool | str | None = None,
        reward: str | None = None,
        reward_scale: float | None = None,
        discount: float | None = None,
        compiled: bool | str = True,
    ) -> None:
        self.policy = policy = policy_of(model := with_its_algorithm(model))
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
        self.training = TrainingEnv(model, normalized)
        self.preprocess = self.training.preprocess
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
        is_stated = reward or reward_scale is not None or hasattr(model, "plyground_units")
        self._rewards = None if is_stated else LearnedRewards(model)
        self.shape = self.training.spaces[0].shape
        self.actions = int(policy.action_space.n)
        # SB3's docs turn both off after training, which hides whether rewards were normalised.
        is_frozen = normalizer and not (normalizer.training or normalizer.norm_reward)
        knows_scale = self.training.lost == {NOTHING} and not is_frozen
        self.has_values = knows_scale or reward_scale is not None

    def evaluator(self, game: AnyGame) -> Evaluator:
        fitted, training = self._fitted(game), self.training
        if not self.has_values and training.lost == {NOTHING}:
            raise PlygroundError(
                "The model's VecNormalize has training and norm_reward off, which hides the scale "
                "of its values. If it learned with norm_reward, turn that back on. If not, say "
                f"so: {training.how_to_say('reward_scale', 1)}."
            )
        if not self.has_values:
            way_out = f" Or state the scale, as in {training.how_to_say('reward_scale', 0.1)}."
            raise training.missing_statistics("the scale of its values is unknown", way_out)
        if self._rewards and not fitted.has_values:
            raise PlygroundError(
                f"{training.name} {self._rewards.doubt(game)}, so a search cannot add points to "
                "its values. State its units with reward or reward_scale, as in "
                f"{training.how_to_say('reward_scale', 0.01)}."
            )
        return ForeignModel.evaluator(fitted, game)

    def actor(self, game: AnyGame) -> Actor | None:
        return ForeignModel.actor(self._fitted(game), game)

    def observer_for(self, game: AnyGame) -> AnyGame:
        return observer_shaped(game, self.shape)

    def _fitted(self, game: AnyGame) -> "SB3Model":
        """The model for this game's observations and rewards: a copy, as it may serve others."""
        check_actions(self.policy.action_space, game.num_actions)
        space = observation_space_of(self.observer_for(game))
        if space.shape is None:  # A search flattens dict and tuple observations.
            space = spaces.flatten_space(space)
        preprocess = self.training.preprocessing_for(
            space, normalized=getattr(game, "normalized", False)
        )
        fitted = copy.copy(self)
        fitted.preprocess = preprocess
        # A search of a plain env gets its rewards through the env's own wrappers.
        if (rewards := self._rewards) and game.has_rules:
            if rewards.doubt(game):
                fitted.has_values = False
            elif rewards.name:
                fitted.info = self.info.model_copy(update={"reward": rewards.name})
        return fitted

    def run(self, observations: Array, scores: bool, values: bool) -> tuple[Any, Any]:
        if len(observations) > 1 and not self.takes_batches(observations.shape[1:]):
            return row_by_row(partial(self.run, scores=scores, values=values), observations)
        shown = maybe_transpose(self.preprocess(observations), self.policy.observation_space)
        with evaluating(self.policy):
            inputs = to_device(shown, self.policy.device)
            outputs = forward(self.policy, inputs, scores, values)
        first, second = (part if part is None else part.numpy(force=True) for part in outputs)
        return first, second

    def takes_batches(self, shape: tuple[int, ...]) -> bool:
        if self._batched is None:
            self._batched = policy_takes_batches(self.policy)
        return self._batched

    def may_compile(self) -> bool:
        return (
            super().may_compile() and not self.preprocess.wrappers and is_cpu_float32(self.policy)
        )

    def dense_layers(self) -> Branches:
        return read_policy(self.policy)


def policy_takes_batches(policy: Any) -> bool:
    """SB3's own layers keep a batch's rows apart. A user's features extractor may not."""
    if all(type(part).__module__.startswith(_KNOWN_LAYERS) for part in policy.modules()):
        return True
    space = policy.observation_space
    is_dict = isinstance(space, spaces.Dict)
    shape = {name: part.shape for name, part in space.items()} if is_dict else space.shape

    def as_inputs(rows: Any) -> Any:
        if is_dict:
            return {name: to_device(part, policy.device) for name, part in rows.items()}
        return to_device(rows, policy.device)

    with evaluating(policy):
        call = partial(forward, policy, scores=True, values=True)
        return keeps_rows_apart(policy, call, as_inputs, shape)


def find_preprocessing(
    model: Any, game: AnyGame | None, space: Space[Any], env: Any, normalized: bool
) -> Callable[[Any], Any]:
    """From observations of `space`, which may be `game`'s own, to what `model.predict` takes."""
    training = TrainingEnv(model)
    if game is not None and game.observation_space == space and not users_observation(game):
        observer = observer_shaped(game, training.spaces[0].shape)
        if observer is not game:
            return partial(
                _redraw, game, observer, training.preprocessing_for(observer.observation_space)
            )
    return training.preprocessing_for(space, env, normalized)


def _redraw(game: AnyGame, observer: AnyGame, preprocess: Preprocessing, observation: Array) -> Any:
    return preprocess(observer.observation(game.from_observation(observation)))
