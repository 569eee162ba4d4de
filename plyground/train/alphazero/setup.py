"""All that surrounds AlphaZero's loop: defaults that fit the game, evaluation and checkpoints."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch

from plyground.core.episodes import NO_LIMIT, RUNNING, Episodes
from plyground.core.game import AnyGame, Array, extras_of
from plyground.core.grid import FittedGrid, Grid
from plyground.envs.vector import GameVectorEnv
from plyground.jit import is_compiled
from plyground.models.network import NetworkModel
from plyground.planners.mcts import MCTS
from plyground.policies.analysis import draw_actions
from plyground.policies.grammar import name_of
from plyground.policies.positions import Positions
from plyground.runs.workers import Workers
from plyground.train.alphazero.config import AlphaZeroConfig
from plyground.train.alphazero.replay import Replay
from plyground.train.alphazero.spreading import Play, SelfPlayJob, Spread
from plyground.train.deep.any_env import make_batch
from plyground.train.deep.learner import Learner, below
from plyground.train.deep.playing import restart
from plyground.train.run import Run, Snapshot
from plyground.util.errors import PlygroundError

_OPPONENT, _EXPLORATION = "mcts:simulations=100", 0.3
_SURVEY_GAMES, _SURVEY_MOVES = 64, 300


class SearchLearner(Learner):
    """`play(config, step limit, game, model)` makes what each worker runs."""

    config: AlphaZeroConfig
    takes_executor = True

    def __init__(self, config: AlphaZeroConfig, play: Callable[..., Play]) -> None:
        of_states = config.values == "states"
        super().__init__(config, "search" if of_states else "value")
        game = self.require_game()
        # A position costs a plain Python game far more to search, and no more to learn from.
        self.envs = config.envs or (128 if is_compiled(game) else 16)
        self.replays = config.replays or (4 if is_compiled(game) else 16)
        self.check_size(4 * self.envs * config.window, max(config.batch_size, self.envs))
        if not (config.reward_scale or "reward_scale" in self.defaults):
            self.info = self.info.model_copy(update={"reward_scale": _scale_for(game)})
        self.adopt(self.new_network())
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), weight_decay=config.weight_decay, **self.adam_arguments
        )
        observation, actions = game.observation(game.initial_state()), game.num_actions * of_states
        self.replay = Replay(observation, actions, config.replay_size, config.replay_share)
        is_symmetric = self.architecture.body == "patterns"
        self.grid = _symmetries_of(game) if config.symmetries and not is_symmetric else None

        exploration = config.exploration
        if exploration is None:
            exploration = self.defaults.get("exploration", _EXPLORATION)
        settled = {"envs": self.envs, "exploration": exploration}
        settled |= {"network": "auto", "eval_opponent": None}  # Objects that workers do not need.
        assert isinstance(self.eval_env, GameVectorEnv)
        limit = min(
            game.players * self.eval_env.episodes.max_steps, NO_LIMIT
        )  # It counts a seat's.
        self.job = SelfPlayJob(
            game, self.model, partial(play, config.model_copy(update=settled), limit)
        )

        self._add_opponents(game)
        self.contender = None
        if config.eval_simulations:
            self.contender = MCTS(game, value=self.model, simulations=config.eval_simulations)

    def train(self, run: Run) -> NetworkModel:
        with Workers(self.job, self.config.workers, run.executor) as workers:
            self.spread = Spread(self.job, workers)
            return super().train(run)

    def begin(self, seed: int, steps: int) -> None:
        self.draws = np.random.default_rng(seed)
        if not self.spread.workers.runs_here and self.spread.workers.is_own_pool:
            self.job.made["play"](seed, None)  # So that they all find its code in the cache.
        self.spread.play(seed)  # Each worker compiles before the clock starts.
        self.spread.games.clear()

    def best_actions(self, env: Any, observations: Array, legal: Array, playing: Array) -> Array:
        if self.contender is None:
            return super().best_actions(env, observations, legal, playing)
        actions, rows = legal.argmax(1), np.flatnonzero(playing & legal.any(1))
        if len(rows):
            self.contender.seed(self.config.seed)
            positions = Positions(env.episodes.states.take(rows), len(rows))
            actions[rows] = self.contender.act_many(positions)
        return np.asarray(actions)

    def snapshot(self) -> Snapshot:
        replay = {f"replay.{name}": array for name, array in self.replay.arrays().items()}
        return {**super().snapshot()[0], **replay}, {}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        super().restore(arrays)
        self.replay.restore(below("replay.", arrays))

    def _add_opponents(self, game: AnyGame) -> None:
        config, given = self.config, self.config.eval_opponent
        if given is None:
            has_own = game.players == 1 or "opponent" in config.env_kwargs
            given = [] if has_own or not is_compiled(game) else _OPPONENT
        elif game.players == 1:
            raise PlygroundError(f"{config.env} has one player, and so no eval_opponent.")
        for index, spec in enumerate(given if isinstance(given, list) else [given]):
            env = make_batch(config.env, config.eval_games, config.env_kwargs | {"opponent": spec})
            self.eval_envs[f"against {name_of(spec)}" if index else "eval_score"] = env


def _symmetries_of(game: AnyGame) -> FittedGrid | None:
    grid = Grid.of(game) if "grid" in extras_of(game) else None  # They are never guessed.
    return grid if grid and len(grid.symmetries) > 1 else None


def _scale_for(game: AnyGame) -> float:
    """The power of ten that brings the returns of random play nearest to 1."""
    games, draws = Episodes(game, _SURVEY_GAMES), np.random.default_rng(0)
    games.streams.counters[:] = draws.integers(2**63, size=games.count)
    rows, returns, largest = np.arange(games.count), np.zeros(games.count), 0.0
    restart(games, rows)
    for _ in range(_SURVEY_MOVES):
        masks = games.states.masks(games.count)[rows]
        games.step_rows(rows, draw_actions(masks, 1 - draws.random(len(rows))))
        returns[rows] += (1 - 2 * games.movers[rows]) * games.rewards[rows]
        largest = max(largest, np.abs(games.rewards[rows]).max())
        if not len(rows := np.flatnonzero(games.status == RUNNING)):
            break
    size = max(math.sqrt(np.square(returns).mean()), largest) or game.value_bound
    return float(10.0 ** -round(math.log10(size))) if 0 < size < math.inf else 1.0
