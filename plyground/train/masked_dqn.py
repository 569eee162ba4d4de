"""Stable-Baselines3's DQN, taught to act, explore and bootstrap over legal actions only."""

import math
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.vec_env import VecNormalize

from plyground.core.game import Array
from plyground.models.sb3.normalization import what_is_normalized
from plyground.models.sb3_policies import NetworkExtractor
from plyground.models.torch.modules import to_device


class _MaskedReplay(ReplayBuffer):
    """Also keeps which actions are legal in each next observation."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        actions = int(self.action_space.n)  # type: ignore[attr-defined]
        self.next_masks = np.ones((self.buffer_size, self.n_envs, actions), np.bool_)

    def draw(self, count: int, normalizer: VecNormalize | None) -> list[torch.Tensor]:
        """Observations, actions, rewards, whether play goes on, next observations and masks."""
        stored = self.size() * self.n_envs
        at = np.divmod(torch.randint(stored, (count,)).numpy(), self.n_envs)
        goes_on = 1 - self.dones[at] * (1 - self.timeouts[at])
        # The buffer holds raw steps, so that old ones are seen by today's statistics.
        now = self._normalize_obs(self.observations[at], normalizer)
        then = self._normalize_obs(self.next_observations[at], normalizer)
        rewards = self._normalize_reward(self.rewards[at], normalizer)
        columns = [now, self.actions[at], rewards, goes_on, then, self.next_masks[at]]
        return [to_device(column, self.device) for column in columns]


class MaskableDQN(DQN):
    """Double DQN (van Hasselt et al., 2016) whose `predict` takes `action_masks`.

    It trains on an env with `action_masks()` and `info["action_mask"]`. The arguments are those of
    Stable-Baselines3's `DQN`.
    """

    replay_buffer: _MaskedReplay

    def _setup_model(self) -> None:
        self.replay_buffer_class = _MaskedReplay
        super()._setup_model()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, Any]:
        observations, is_batch = self.policy.obs_to_tensor(observation)
        with torch.no_grad():
            values = self.q_net(observations).cpu().numpy()
        if not deterministic:
            explores = torch.rand(len(values)).numpy() < self.exploration_rate
            values[explores] = torch.rand(values[explores].shape).numpy()
        if action_masks is not None:
            values = np.where(np.reshape(action_masks, values.shape), values, -np.inf)
        actions = values.argmax(1)
        return actions if is_batch else actions.squeeze(0), state

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[Array, Array]:
        assert self.env is not None
        actions, _ = self.predict(self._last_obs, action_masks=get_action_masks(self.env))
        return actions, actions

    def _store_transition(
        self,
        replay_buffer: Any,
        buffer_action: Array,
        new_obs: Any,
        reward: Array,
        dones: Array,
        infos: list[dict[str, Any]],
    ) -> None:
        assert self.env is not None
        masks = replay_buffer.next_masks[replay_buffer.pos]
        masks[...] = get_action_masks(self.env)
        for index in dones.nonzero()[0]:  # The env has already begun its next game.
            masks[index] = infos[index]["action_mask"]
        position = replay_buffer.pos
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)
        if normalizer := self.get_vec_normalize_env():
            # SB3 cuts a last observation to whole numbers before it undoes the normalising.
            stored = replay_buffer.next_observations[position]
            for index in dones.nonzero()[0]:
                last: Any = normalizer.unnormalize_obs(infos[index]["terminal_observation"])
                stored[index] = last if stored.dtype.kind == "f" else np.rint(last)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self._update_learning_rate(self.policy.optimizer)
        losses, normalizer = [], self.get_vec_normalize_env()
        for _ in range(gradient_steps):
            steps = self.replay_buffer.draw(batch_size, normalizer)
            now, actions, rewards, goes_on, then, legal = steps
            with torch.no_grad():
                best = self.q_net(then).masked_fill(~legal, -torch.inf).argmax(1, keepdim=True)
                future = self.q_net_target(then).gather(1, best).flatten()
            targets = rewards + self.gamma * goes_on * future
            if isinstance(extractor := self.q_net.features_extractor, NetworkExtractor):
                extractor.network.fit_targets(targets)
            values = self.q_net(now).gather(1, actions.long()).flatten()
            loss = torch.nn.functional.smooth_l1_loss(values, targets)
            self.policy.optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            if self.max_grad_norm < math.inf:
                torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
            self.policy.optimizer.step()
            losses.append(loss.item())
        self._n_updates += gradient_steps
        # SB3 saves this in the zip, which otherwise may not show that statistics are missing.
        self.plyground_normalized = what_is_normalized(normalizer)
        self.logger.record("train/loss", np.mean(losses))
