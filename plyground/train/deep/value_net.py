"""Training a torch afterstate network, by TD(λ) or from a teacher. See docs/deep-rl.md."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from plyground.core.actor import Actor
from plyground.core.episodes import Episodes
from plyground.core.evaluator import Evaluator
from plyground.core.game import Array, refuse_points_per_player
from plyground.core.play import signs_for_player_0
from plyground.envs.hidden.gate import refuse_hidden
from plyground.models.network import NetworkValues
from plyground.policies.lookahead import Lookahead
from plyground.train.curriculum import curriculum_of
from plyground.train.deep.config import Batch, ImitatingConfig
from plyground.train.deep.playing import chance_gains, move_gains, restart, signs, whole_scores
from plyground.train.deep.teacher import Teacher
from plyground.util.errors import import_extra
from plyground.util.settings import Fraction, Positive

import_extra("torch", "deep")

import torch  # noqa: E402

from plyground.models.torch.architectures import BoardNetwork  # noqa: E402
from plyground.models.torch.modules import to_device  # noqa: E402
from plyground.train.deep.learner import Learner  # noqa: E402
from plyground.train.deep.pattern_fitting import PatternFitting, fits_passes  # noqa: E402
from plyground.train.deep.pattern_passes import PassValues  # noqa: E402


class ValueNetConfig(ImitatingConfig):
    discount: Annotated[Positive, Field(le=1)] = 1.0
    #: Moves in each game between updates, and so the longest λ-return.
    window: Batch = 16
    #: λ. 0 is TD(0).
    trace_decay: Fraction = 0.5
    #: The chance of a random move. Unset is 0 in 2048's self-play, and otherwise 0.05.
    exploration: Fraction | None = None
    #: A policy's spec. It chooses the moves, in place of the network.
    teacher: str | dict[str, Any] | None = None


class ValueNetLearner(Learner):
    config: ValueNetConfig

    def __init__(self, config: ValueNetConfig) -> None:
        super().__init__(config, "value")
        game = self.require_game()
        refuse_points_per_player(game, "value-net", "Train alphazero, ppo or dqn.")
        refuse_hidden(game, "value-net picks moves by true afterstates, and would cheat. Try ppo.")
        moves = config.envs * game.num_actions
        self.check_size(moves * (config.window if config.teacher else 1), config.batch_size)
        self.check_size(config.envs * config.window, 0)
        self.adopt(self.new_network())
        self.optimizer = torch.optim.Adam(self.network.parameters(), **self.adam_arguments)
        if config.data:
            self.imitate(config.data)
        values: Evaluator = NetworkValues(game, self.model)
        self.fitting = None
        if isinstance(self.network, BoardNetwork) and fits_passes(game, self.network):
            self.fitting = PatternFitting(self.network, self.optimizer)
            values = PassValues(game, self.info, self.fitting.passes)
        self.lookahead = Lookahead(values, moves)
        self.player_0 = np.zeros(config.envs, np.int64)
        self.games = Episodes(game, config.envs, curriculum=curriculum_of(config, game))
        self.rows = np.arange(config.envs)
        self.units, self.explorer = values.units(), Actor(game)
        self.teacher = None
        if config.teacher is not None:
            self.teacher = Teacher(config.teacher, game, values, config.envs)
        is_usual = self.architecture.body == self.defaults.get("network", "mlp")
        self.exploration = 0.05
        if is_usual and not self.teacher:
            self.exploration = self.defaults.get("exploration", self.exploration)
        if config.exploration is not None:
            self.exploration = config.exploration
        self.actions = np.zeros(config.envs, np.int64)
        self.action_values = np.zeros((config.envs, game.num_actions))

    def begin(self, seed: int, steps: int) -> None:
        self.draws = np.random.default_rng(seed)
        self.games.streams.counters[:] = self.draws.integers(2**63, size=self.games.count)
        restart(self.games, self.rows)
        if self.teacher:
            self.teacher.policy.seed(seed)
            self.teacher.actor.streams.seed(0, seed ^ 1)
        if self.fitting:
            self.fitting.compile()
        self._choose()
        self._move()
        self._finish()
        restart(self.games, self.rows)
        self.scores.clear()
        self._choose()

    def learn(self, fraction: float, rate: float) -> tuple[int, Mapping[str, float]]:
        copies = self.teacher is not None and self.teacher.has_values
        observations, targets = self._teachers_values() if copies else self._returns()
        loss = self._fit(observations, targets, rate)
        return self.config.envs * self.config.window, {"loss": loss}

    def best_actions(self, env: Any, observations: Array, legal: Array, playing: Array) -> Array:
        player_0, actions = np.zeros((2, env.num_envs), np.int64)
        values = np.zeros(legal.shape)
        self.lookahead.choose(env.episodes.states, env.num_envs, player_0, values, actions)
        return np.asarray(actions)

    def _choose(self) -> Array:
        """Set `actions`, and return what each is worth to player 0."""
        states, count, values = self.games.states, self.games.count, self.action_values
        if not self.teacher:
            self.lookahead.choose(states, count, self.player_0, values, self.actions)
            return values[self.rows, self.actions]
        if not self.teacher.has_values:
            self.lookahead.action_values(states, count, self.player_0, values)
        self.teacher.advise(states, self.actions, values)
        return values[self.rows, self.actions]

    def _move(self) -> Array:
        """Play `actions`, or now and then another, up to the afterstates. Returns where another."""
        games, strayed = self.games, np.zeros(self.games.count, np.bool_)
        if self.exploration:
            at_random = np.empty_like(self.actions)
            words = self.draws.integers(2**63, size=games.count)
            self.explorer.choose_all(games.states, games.count, words, at_random)
            explores = self.draws.random(games.count) < self.exploration
            strayed = explores & (at_random != self.actions)
            self.actions[strayed] = at_random[strayed]
        games.move_rows(self.rows, self.actions)
        return strayed

    def _finish(self) -> tuple[Array, Array]:
        """Let chance move, and restart what ends. Returns its rewards, and which games go on."""
        games = self.games
        games.finish_all()
        luck = chance_gains(self.units, games)
        ended = games.status.astype(np.bool_)
        self.scores += whole_scores(games)
        restart(self.games, np.flatnonzero(ended))
        return luck, ~ended

    def _returns(self) -> tuple[Array, Array]:
        """Play a window of moves. Returns their afterstates, and the λ-return of each."""
        games, config, observations = self.games, self.config, []
        targets, estimates, sides, carried = np.zeros((4, config.window, games.count))
        goes_on = np.zeros(games.count, np.bool_)
        for move in range(config.window):
            strayed = self._move()
            if move:  # A later surprise counts only along the path that the policy would take.
                carried[move - 1] = config.trace_decay * config.discount * (goes_on & ~strayed)
            estimates[move] = self._estimates()
            observations.append(games.states.observations(games.count))
            sides[move] = signs(games.states, games.count)
            luck, goes_on = self._finish()
            targets[move] = luck + goes_on * self._choose()
        for move in range(config.window - 2, -1, -1):
            targets[move] += carried[move] * (targets[move + 1] - estimates[move + 1])
        return np.concatenate(observations), (sides * targets).ravel()

    def _estimates(self) -> Array:
        """The network's value of each afterstate just reached, as `_choose` saw it."""
        gained = signs_for_player_0(self.games.movers) * move_gains(self.units, self.games)
        chosen = self.action_values[self.rows, self.actions]
        estimates: Array = (chosen - gained) / self.config.discount
        return estimates

    def _teachers_values(self) -> tuple[Array, Array]:
        """Play a window of moves. Returns every afterstate on offer, as the teacher values it."""
        games, moves = self.games, self.lookahead.moves
        gained, observations, targets = np.zeros_like(self.action_values), [], []
        for _ in range(self.config.window):
            moves.expand(games.states, 0, games.count, self.player_0, gained)
            afterstates, listed = moves.afterstates.states, moves.afterstates.size[0]
            origins = moves.afterstates.origins[:listed]
            futures = (self.action_values - gained).flat[origins] / self.config.discount
            futures *= signs(afterstates, listed)
            known = ~np.isnan(futures)
            observations.append(afterstates.observations(listed)[known])
            targets.append(futures[known])
            self._move()
            self._finish()
            self._choose()
        return np.concatenate(observations), np.concatenate(targets)

    def _fit(self, observations: Array, targets: Array, rate: float) -> float:
        """One pass in a random order. Returns the mean squared error."""
        inputs, wanted = to_device(observations, self.device), to_device(targets, self.device)
        self.network.fit_targets(targets)
        self.optimizer.param_groups[0]["lr"], total = rate, 0.0
        batches = -(-len(inputs) // self.config.batch_size)
        step = self.fitting.step if self.fitting else self._step
        for batch in torch.randperm(len(inputs)).chunk(batches) if batches else ():
            total += step(inputs[batch], wanted[batch]) / batches
        return total

    def _step(self, inputs: torch.Tensor, wanted: torch.Tensor) -> float:
        loss = (self.network(inputs).flatten() - wanted).square().mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return float(loss.item())
