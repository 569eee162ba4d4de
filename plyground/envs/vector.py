"""Any Game as a Gymnasium vector env that steps the whole batch in compiled code."""

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from plyground.core.episodes import NO_LIMIT
from plyground.core.game import AnyGame, Array
from plyground.core.lane_steps import FLAG_ROWS, lane_steps, step_layouts
from plyground.core.shaping import observation_space_of
from plyground.core.states import state_bytes
from plyground.envs.action_space import make_action_space
from plyground.envs.env import (
    GameEnv,
    begin_episode,
    check_render_mode,
    illegal_action,
    make_episodes,
    render_episode,
    stream_seed,
    window_for,
)
from plyground.envs.outputs import AfterstateOutputs, EpisodeOutputs
from plyground.util.errors import PlygroundError, brief, check_choice, check_int
from plyground.util.limits import MAX_BATCH, check_memory
from plyground.util.spares import Spares

Info = dict[str, Any]

_ENVS_IN_A_WINDOW = 16
# Looking these up would be a noticeable part of a step.
_INT8, _INT64 = np.dtype(np.int8), np.dtype(np.int64)
_SAME_STEP, _DISABLED = AutoresetMode.SAME_STEP, AutoresetMode.DISABLED


class Afterstates(NamedTuple):
    """Where each action leads before chance or an opponent moves, indexed by env and action.

    An illegal action has zeros throughout.
    """

    observations: Array
    #: For the move itself, to the player who makes it.
    rewards: Array
    #: Which actions are legal.
    masks: Array
    #: Whether the move itself ends the game. Chance may still end it after one that does not.
    terminations: Array


def list_afterstates(outputs: AfterstateOutputs) -> Afterstates:
    space, count = outputs.observer.observation_space, outputs.states.capacity
    moves = count, int(outputs.game.num_actions)
    shape = (*moves, *(space.shape or ()))
    size = math.prod(shape) * np.dtype(space.dtype).itemsize
    check_memory(f"Listing the afterstates of {count:,} positions", size)
    masks, ends = np.zeros(moves, np.bool_), np.zeros(moves, np.bool_)
    found = Afterstates(np.zeros(shape, space.dtype), np.zeros(moves), masks, ends)
    outputs.show(*found)
    return found


class GameVectorEnv(VectorEnv[Any, Any, Any]):
    """Gives the same episodes as a `SyncVectorEnv` of `GameEnv`s with the same seeds."""

    def __init__(
        self,
        game: AnyGame,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **rules: Any,
    ) -> None:
        self.game = game
        self.num_envs = check_int("num_envs", num_envs, 1, MAX_BATCH)
        space = observation_space_of(game)
        self._batch_shape = (self.num_envs, *(space.shape or ()))
        self._mask_shape, self._dtype = (self.num_envs, game.num_actions), space.dtype
        # The batched space keeps its bounds for each element, beside the observations.
        size = 8 * math.prod(self._batch_shape) * np.dtype(space.dtype).itemsize
        check_memory(f"A batch of {num_envs:,} envs", size + self.num_envs * state_bytes(game))
        max_steps = NO_LIMIT
        if max_episode_steps not in (None, -1):
            max_steps = check_int("max_episode_steps", max_episode_steps, 1)
        self.episodes = make_episodes(game, self.num_envs, max_steps=max_steps, **rules)
        self.autoreset_mode = _check_autoreset_mode(autoreset_mode)
        self.metadata = {**GameEnv.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = check_render_mode(render_mode)
        self._window = window_for(self.render_mode, game)
        self.single_observation_space = copy.deepcopy(space)
        self.single_action_space = make_action_space(game)
        self.observation_space = batch_space(space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._raises_on_illegal = rules.get("on_illegal", "").lower() == "raise"
        self._everyone = np.ones(self.num_envs, np.bool_)
        #: One copy gives a step its terminations, its truncations, and each info key's `_key`.
        self._flags = np.ones((FLAG_ROWS, self.num_envs), np.bool_)
        self._statistic_flag = f"_{game.statistic_name}"
        self._rows = np.arange(self.num_envs)
        self._outputs, self._lanes = EpisodeOutputs(self.episodes), lane_steps(self.episodes)
        self._spares = Spares(step_layouts(self.episodes) if self._lanes else [])
        self._afterstates: AfterstateOutputs | None = None
        #: Whether the caller moves for every seat.
        self.is_self_play = rules.get("opponent") == "self"
        self._was_reset = False

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        options = dict(options or {})
        chosen = self._everyone
        if "reset_mask" in options:
            self._require_reset()
            chosen = self._checked_reset_mask(options.pop("reset_mask"))
        seeds = self._seeds(seed)
        rows = np.flatnonzero(chosen)
        for index in rows.tolist():
            if seeds[index] is not None or not self._was_reset:
                self.episodes.streams.seed(index, stream_seed(seeding.np_random(seeds[index])[0]))
            if seeds[index] is not None:
                self.episodes.seed_seats(index, seeds[index])
            if options:
                begin_episode(self.episodes, index, options)
        if not options:
            self.episodes.restart_rows(rows)
        super().reset(seed=seeds[0])
        self._was_reset = True
        observations, info = self.observe()
        return observations, info if chosen is self._everyone else _only(info, chosen)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Info]:
        if self.autoreset_mode is not _SAME_STEP:
            return self.advance(actions)
        observations, rewards, terminated, truncated, info = self.advance(actions)
        if len(rows := self.episodes.status.nonzero()[0]):
            ended, final_observations = terminated | truncated, np.empty(self.num_envs, object)
            for index in rows.tolist():
                final_observations[index] = observations[index].copy()
            final = {"final_obs": final_observations, "final_info": _only(info, ended)}
            self.restart(rows, observations, info)
            info |= final | {f"_{key}": ended.copy() for key in final}
        return observations, rewards, terminated, truncated, info

    def advance(self, actions: Any) -> tuple[Array, Array, Array, Array, Info]:
        """`step`, without starting again in the same step."""
        actions = self._checked(actions)
        if self._lanes is None:
            flags = self._flags.copy()
            self._check_in_space(actions)
            self.episodes.step_rows(self._rows, actions)
            self._outputs.write_ends(flags)
            rewards, scores = self.episodes.rewards.copy(), self.episodes.scores.copy()
            observations, masks, statistics = self._show()
        else:
            observations, masks, statistics, numbers, flags = outputs = self._spares.take()
            if not self._lanes.step(id(actions), id(outputs)):
                self._check_in_space(actions)
            observations, masks, statistics = observations.view(), masks.view(), statistics.view()
            rewards, scores = numbers[0], numbers[1]
        info = self._info(masks, scores, statistics, flags)
        return observations, rewards, flags[0], flags[1], info

    def observe(self) -> tuple[Array, Info]:
        """New arrays of the current observations and info."""
        observations, masks, statistics = self._show()
        scores, flags = self.episodes.scores.copy(), self._flags.copy()
        return observations, self._info(masks, scores, statistics, flags)

    def restart(self, rows: Array, observations: Array, info: Info) -> None:
        """Start these envs again, and bring what `observe` returned up to date."""
        self.episodes.restart_rows(rows)
        if self._window is not None:
            self.render()
        name, masks = self.game.statistic_name, info["action_mask"]
        observations[rows] = masks[rows] = 0
        statistics = info[name] if name else np.empty(self.num_envs, np.int64)
        self._outputs.show_rows(rows, observations, masks, statistics)
        info["score"] = self.episodes.scores.copy()
        if self.is_self_play:
            info["player"] = self._players()

    def afterstates(self) -> Afterstates:
        """Every action's afterstate in every env, with its reward."""
        self._require_reset()
        self._afterstates = self._afterstates or AfterstateOutputs(self.game, self.episodes.states)
        return list_afterstates(self._afterstates)

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are legal now, a row for each env."""
        self._require_reset()
        return self.episodes.states.masks(self.num_envs)

    def render(self) -> tuple[Any, ...]:
        self._require_reset()
        indices = range(self.num_envs)
        if self._window is None:
            return tuple(render_episode(self.episodes, i, self.render_mode) for i in indices)
        if self._window.is_wanted:
            from plyground.core.drawing import mosaic

            shown = indices[:_ENVS_IN_A_WINDOW]
            frames = [render_episode(self.episodes, index, "rgb_array") for index in shown]
            self._window.show(mosaic(frames), self.metadata["render_fps"])
        return (None,) * self.num_envs

    def close_extras(self, **arguments: Any) -> None:
        if self._window:
            self._window.close()

    def _show(self) -> tuple[Array, Array, Array]:
        observations = np.zeros(self._batch_shape, self._dtype)
        masks, statistics = np.zeros(self._mask_shape, _INT8), np.empty(self.num_envs, _INT64)
        self._outputs.show_rows(self._rows, observations, masks, statistics)
        return observations, masks, statistics

    def _info(self, masks: Array, scores: Array, statistics: Array, flags: Array) -> Info:
        if self._window is not None:
            self.render()
        info = {"action_mask": masks, "score": scores, "_action_mask": flags[2], "_score": flags[3]}
        if name := self.game.statistic_name:
            info[name], info[self._statistic_flag] = statistics, flags[4]
        if self.is_self_play:
            info["player"], info["_player"] = self._players(), flags[5]
            if self.game.points_per_player:
                info["points"], info["_points"] = self.episodes.points.copy(), flags[5].copy()
        return info

    def _players(self) -> Array:
        """Whose turn it is. In a finished game, the seat after the one that moved last."""
        turns = self.episodes.states.movers(self.num_envs)
        return np.where(turns < 0, (self.episodes.movers + 1) % self.game.players, turns)

    def _checked(self, given: Any) -> Array:
        if not self._was_reset:
            self._require_reset()
        actions = np.asarray(given)
        is_int64 = actions.dtype is _INT64
        if actions.shape != (self.num_envs,) or not (is_int64 or actions.dtype.kind in "iu"):
            raise PlygroundError(
                f"actions must be {self.num_envs} whole numbers, one for each env, "
                f"not {actions.dtype} of shape {actions.shape}."
            )
        if not (is_int64 and actions.flags.carray):
            actions = actions.astype(np.int64)
        if self.autoreset_mode is _DISABLED and self.episodes.status.any():
            raise gym.error.ResetNeeded(
                f"Env {self.episodes.status.argmax()} has ended and autoreset is disabled. "
                "Call reset(options={'reset_mask': ...}) first."
            )
        if self._raises_on_illegal:
            self._check_in_space(actions)
            legal = self.action_masks()[np.arange(self.num_envs), actions]
            for index in np.flatnonzero(~legal & (self.episodes.status == 0)).tolist():
                raise illegal_action(self.game, self.episodes.states.get(index), actions[index])
        return actions

    def _check_in_space(self, actions: Array) -> None:
        if (index := self._outputs.first_outside(actions)) >= 0:
            raise PlygroundError(
                f"An action is a whole number from 0 to {self.game.num_actions - 1}, "
                f"but env {index} got {actions[index]}."
            )

    def _checked_reset_mask(self, given: Any) -> Array:
        mask = np.asarray(given)
        if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
            raise PlygroundError(f"reset_mask must be {self.num_envs} bools, not {brief(given)}.")
        return mask

    def _seeds(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if np.ndim(seed) == 0:
            first = check_int("seed", seed, 0, 2**128)
            return [first + index for index in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise PlygroundError(f"Got {len(seed)} seeds for {self.num_envs} envs.")
        return [None if one is None else check_int("seed", one, 0, 2**128) for one in seed]

    def _require_reset(self) -> None:
        if not self._was_reset:
            raise gym.error.ResetNeeded("Call reset() before using the env.")


def _check_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    return AutoresetMode(check_choice("autoreset_mode", mode, [m.value for m in AutoresetMode]))


def _only(info: Info, chosen: Array) -> Info:
    """The info of the chosen envs, with zeros for the rest, as Gymnasium reports it."""
    return {key: (values.T * chosen).T for key, values in info.items()}
