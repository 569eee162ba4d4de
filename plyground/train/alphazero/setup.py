"""All that surrounds AlphaZero's loop: defaults that fit the game, evaluation and checkpoints."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from plyground.core.episodes import NO_LIMIT
from plyground.core.game import AnyGame, Array, refuse_points_per_player
from plyground.core.grid import FittedGrid, Grid
from plyground.core.shaping import observation_space_of, users_observation, users_reward
from plyground.envs.hidden.gate import hides, refuse_hidden
from plyground.envs.interop.masked import make_batch
from plyground.envs.registry import from_the_opening
from plyground.envs.vector import GameVectorEnv
from plyground.jit import is_compiled
from plyground.policies.grammar import name_of
from plyground.policies.positions import Positions
from plyground.policies.registry import make_policy
from plyground.runs.workers import Workers
from plyground.train.alphazero.config import AlphaZeroConfig
from plyground.train.alphazero.replay import ReplayBuffer
from plyground.train.alphazero.self_play import ParallelSelfPlay, Play, SelfPlayJob
from plyground.train.curriculum import curriculum_of
from plyground.train.deep.learner import Learner, below
from plyground.train.deep.playing import scale_for
from plyground.train.run import Checkpoint, Run
from plyground.util.errors import PlygroundError

_OPPONENT_SIMULATIONS, _EXPLORATION = 100, 0.3


class SearchLearner(Learner):
    config: AlphaZeroConfig
    takes_executor = True

    def __init__(self, config: AlphaZeroConfig) -> None:
        of_states = config.values == "states"
        super().__init__(config, "search" if of_states else "value")
        game = self.require_game()
        self.search_name = self._fit_search(game)
        self.settle(replay_size=self.replay_room(config.replay_size))
        config = self.config
        # A position costs a plain Python game far more to search, and no more to learn from.
        self.envs = config.envs or (128 if is_compiled(game) else 16)
        self.replays = config.replays or (4 if is_compiled(game) else 16)
        self.check_size(4 * self.envs * config.window, max(config.batch_size, self.envs))
        if not (config.reward_scale or "reward_scale" in self.defaults):
            self.info = self.info.model_copy(update={"reward_scale": scale_for(game)})
        self.adopt(self.new_network())
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), weight_decay=config.weight_decay, **self.adam_arguments
        )
        space, actions = observation_space_of(game), game.num_actions * of_states
        observation = np.zeros(space.shape or (), space.dtype)
        sizes = config.replay_size, config.replay_share, self.architecture.value_count
        self.replay = ReplayBuffer(observation, actions, *sizes)
        is_symmetric = self.architecture.body == "patterns"
        self.grid = _symmetries_of(game) if config.symmetries and not is_symmetric else None

        exploration = config.exploration
        if exploration is None:
            exploration = self.defaults.get("exploration", _EXPLORATION)
        settled = {"envs": self.envs, "exploration": exploration}
        settled |= {"network": "auto", "eval_opponent": None}  # Objects that workers do not need.
        settled |= {"env_kwargs": from_the_opening(config.env, config.env_kwargs)}
        assert isinstance(self.eval_env, GameVectorEnv)
        limit = min(
            game.players * self.eval_env.episodes.max_steps, NO_LIMIT
        )  # It counts a seat's.
        play = self.kind_of_play(game)
        make = partial(play, config.model_copy(update=settled), self.search_name, limit)
        self.job = SelfPlayJob(
            game, self.model, partial(make, curriculum=curriculum_of(config, game))
        )

        if config.data:
            self.imitate(config.data, self.grid, config.value_weight)
            self.takes_executor = False

        self._add_opponents(game)
        self.contender = None
        if config.eval_simulations:
            search = {"name": self.search_name, "simulations": config.eval_simulations}
            search["clairvoyant"] = config.search.get("clairvoyant", False)
            self.contender = make_policy(search | {"value": self.model}, game)

    def kind_of_play(self, game: AnyGame) -> Callable[..., Play]:
        """Given (config, search, step limit, game, model, curriculum), what each worker runs."""
        raise NotImplementedError

    @contextmanager
    def helpers(self, run: Run) -> Iterator[None]:
        with Workers(self.job, self.config.workers, run.executor) as workers:
            self.self_play = ParallelSelfPlay(self.job, workers)
            yield

    def begin(self, seed: int, steps: int) -> None:
        self.draws = np.random.default_rng(seed)
        if not self.self_play.workers.runs_here and self.self_play.workers.is_own_pool:
            self.job.made["play"](seed, None)  # So that they all find its code in the cache.
        self.self_play.play(seed)  # Each worker compiles before the clock starts.
        self.self_play.games.clear()

    def best_actions(self, env: Any, observations: Array, legal: Array, playing: Array) -> Array:
        if self.contender is None:
            return super().best_actions(env, observations, legal, playing)
        actions, rows = legal.argmax(1), np.flatnonzero(playing & legal.any(1))
        if len(rows):
            self.contender.seed(self.config.seed)
            positions = Positions(env.episodes.states.take(rows), len(rows))
            actions[rows] = self.contender.act_many(positions)
        return np.asarray(actions)

    def checkpoint(self) -> Checkpoint:
        replay = {f"replay.{name}": array for name, array in self.replay.arrays().items()}
        arrays, notes = super().checkpoint()
        return {**arrays, **replay}, notes

    def restore(self, arrays: Mapping[str, Array]) -> None:
        super().restore(arrays)
        self.replay.restore(below("replay.", arrays))

    def _fit_search(self, game: AnyGame) -> str:
        """The name of the search that plays this game fairly."""
        config, way_out = self.config, 'Leave values as "states".'
        if config.values == "afterstates":
            refuse_points_per_player(game, 'values = "afterstates"', way_out)
        if config.search.get("clairvoyant") or not hides(game):
            return "mcts"
        if not game.offers("resample"):
            cheats = "alphazero's search would read it, and so cheat."
            refuse_hidden(game, f"{cheats} Give the game a resample method, or train ppo or dqn.")
        if config.values == "afterstates":
            refuse_hidden(game, f"An afterstate shows another player's view. {way_out}")
        self.settle(selection="puct")
        if self.config.selection != "puct":
            refuse_hidden(game, 'alphazero searches it with ismcts, so set selection = "puct".')
        return "ismcts"

    def _add_opponents(self, game: AnyGame) -> None:
        config, given = self.config, self.config.eval_opponent
        if given is None:
            has_own = game.players == 1 or "opponent" in config.env_kwargs
            usual = f"{self.search_name}:simulations={_OPPONENT_SIMULATIONS}"
            usual += ",clairvoyant=true" * bool(config.search.get("clairvoyant"))
            given = [] if has_own or not is_compiled(game) else usual
        elif game.players == 1:
            raise PlygroundError(f"{config.env} has one player, and so no eval_opponent.")
        for index, spec in enumerate(given if isinstance(given, list) else [given]):
            env = make_batch(config.env, config.eval_games, config.env_kwargs | {"opponent": spec})
            self.eval_envs[f"against {name_of(spec)}" if index else "eval_score"] = env


def _symmetries_of(game: AnyGame) -> FittedGrid | None:
    if users_reward(game) or users_observation(game):
        return None  # Neither need turn with the board.
    grid = Grid.of(game) if "grid" in game.env_extras else None  # They are never guessed.
    # Asking for the maps tests them, before any self-play.
    return grid if grid and len(grid.cell_maps) > 1 else None
