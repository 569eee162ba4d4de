"""Training a torch afterstate network, by TD(λ) or from a teacher. See docs/deep-rl.md."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from plyground.core.game import Array
from plyground.models.batched import NetworkValues
from plyground.policies.lookahead import Lookahead
from plyground.train.deep.config import Batch, DeepConfig
from plyground.train.deep.self_play import SelfPlay
from plyground.train.deep.teacher import Teacher
from plyground.util.errors import PlygroundError, import_extra
from plyground.util.settings import Fraction, Positive

import_extra("torch", "deep")

import torch  # noqa: E402

from plyground.models.torch.model import NeuralModel  # noqa: E402
from plyground.train.deep.learner import Learner  # noqa: E402


class Config(DeepConfig):
    discount: Annotated[Positive, Field(le=1)] = 1.0
    #: Moves in each game between updates, and so the longest λ-return.
    window: Batch = 16
    #: λ. 0 is TD(0).
    trace_decay: Fraction = 0.5
    #: The chance of a random move. Unset is 0 in 2048's self-play, and otherwise 0.05.
    exploration: Fraction | None = None
    #: A policy's spec. It chooses the moves, in place of the network.
    teacher: str | dict[str, Any] | None = None


class Trainer(Learner):
    config: Config

    def __init__(self, config: Config) -> None:
        super().__init__(config, "value")
        if (game := self.game) is None:
            raise PlygroundError(
                f"value-net needs a game's afterstates, and {config.env} is a plain Gymnasium "
                "env. Train ppo or dqn on it, or write it as a plyground.Game."
            )
        moves = config.envs * game.num_actions
        self.check_size(moves * (config.window if config.teacher else 1), config.batch_size)
        self.check_size(config.envs * config.window, 0)
        network = self.architecture.build()
        network.fit_inputs(game.observation_space)
        self.model = NeuralModel(network.to(self.device), self.info)
        self.optimizer = torch.optim.Adam(network.parameters(), **self.adam_arguments)
        values = NetworkValues(game, self.model)
        self.lookahead = Lookahead(values, moves)
        self.player_0 = np.zeros(config.envs, np.int64)
        self.games = SelfPlay(game, values.units(), config.envs)
        self.teacher = None
        if config.teacher is not None:
            self.teacher = Teacher(config.teacher, game, values, config.envs)
        # 2048's own chance explores enough, and one random move can lose a long game.
        explores_itself = self.architecture.body == "patterns" and not self.teacher
        self.exploration = 0.0 if explores_itself else 0.05
        if config.exploration is not None:
            self.exploration = config.exploration
        self.actions = np.zeros(config.envs, np.int64)
        self.action_values = np.zeros((config.envs, game.num_actions))

    def begin(self, seed: int, steps: int) -> None:
        self.games.streams.seed(0, seed)
        self.games.begin()
        if self.teacher:
            self.teacher.policy.seed(seed)
            self.teacher.actor.streams.seed(0, seed ^ 1)
        self._choose()
        self._move()
        self.games.begin()
        self.scores.clear()
        self._choose()

    def learn(self, fraction: float, rate: float) -> tuple[int, Mapping[str, float]]:
        copies = self.teacher is not None and self.teacher.has_values
        observations, targets = self._teachers_values() if copies else self._returns()
        loss = self._fit(observations, targets, rate)
        return self.config.envs * self.config.window, {"loss": loss}

    def _choose(self) -> Array:
        """Set `actions`, and return what each is worth to player 0."""
        states, count, values = self.games.states, self.games.count, self.action_values
        if not (self.teacher and self.teacher.has_values):
            self.lookahead.action_values(states, count, self.player_0, values)
        if self.teacher:
            self.teacher.advise(states, self.actions, values)
        else:
            self.lookahead.moves.best_actions(states, count, self.player_0, values, self.actions)
        return values[np.arange(count), self.actions]

    def _move(self) -> Array:
        """Play `actions`, or now and then another. Returns where it played another."""
        strayed = np.zeros(self.games.count, np.bool_)
        self.games.explore(self.exploration, self.actions, strayed)
        self.games.step(self.actions)
        finals = self.games.final_scores
        self.scores += finals[~np.isnan(finals)].tolist()
        return strayed

    def _returns(self) -> tuple[Array, Array]:
        """Play a window of moves. Returns their afterstates, and the λ-return of each."""
        games, config, observations = self.games, self.config, []
        targets, estimates, signs, carried = np.zeros((4, config.window, games.count))
        goes_on = np.zeros(games.count, np.bool_)
        for move in range(config.window):
            strayed = self._move()
            if move:  # A later surprise counts only along the path that the policy would take.
                carried[move - 1] = config.trace_decay * config.discount * (goes_on & ~strayed)
            estimates[move] = self._estimates()
            observations.append(games.afterstates.observations(games.count))
            goes_on, signs[move] = np.isnan(games.final_scores), games.signs
            targets[move] = games.chance_gains + goes_on * self._choose()
        for move in range(config.window - 2, -1, -1):
            targets[move] += carried[move] * (targets[move + 1] - estimates[move + 1])
        return np.concatenate(observations), (signs * targets).ravel()

    def _estimates(self) -> Array:
        """The network's value of each afterstate just reached, as `_choose` saw it."""
        chosen = self.action_values[np.arange(self.games.count), self.actions]
        estimates: Array = (chosen - self.games.move_gains) / self.config.discount
        return estimates

    def _teachers_values(self) -> tuple[Array, Array]:
        """Play a window of moves. Returns every afterstate on offer, as the teacher values it."""
        games, moves = self.games, self.lookahead.moves
        gains, observations, targets = np.zeros_like(self.action_values), [], []
        for _ in range(self.config.window):
            moves.expand(games.states, 0, games.count, self.player_0, gains)
            afterstates, listed = moves.afterstates.states, moves.afterstates.size[0]
            origins = moves.afterstates.origins[:listed]
            futures = (self.action_values - gains).flat[origins] / self.config.discount
            games.to_movers(afterstates, listed, futures)
            known = ~np.isnan(futures)
            observations.append(afterstates.observations(listed)[known])
            targets.append(futures[known])
            self._move()
            self._choose()
        return np.concatenate(observations), np.concatenate(targets)

    def _fit(self, observations: Array, targets: Array, rate: float) -> float:
        """One pass in a random order. Returns the mean squared error."""
        inputs = torch.as_tensor(observations, device=self.device)
        wanted = torch.as_tensor(targets, dtype=torch.float32, device=self.device)
        self.optimizer.param_groups[0]["lr"], total = rate, 0.0
        batches = -(-len(inputs) // self.config.batch_size)
        for batch in torch.randperm(len(inputs)).chunk(batches) if batches else ():
            loss = (self.model.network(inputs[batch]).flatten() - wanted[batch]).square().mean()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.item() / batches
        return total
