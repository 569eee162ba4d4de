"""A user's reward function, as `register_reward` keeps it."""

import functools
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.core.grid import Grid
from plyground.core.seam import FLOAT, INT
from plyground.core.shaping import UsersReward, users_reward
from plyground.core.states import make_states
from plyground.envs.named_shaping import (
    TRIAL_MOVES,
    Cells,
    Kernel,
    NamedFunction,
    Shape,
    for_states,
    random_moves,
)
from plyground.envs.users_code import jit_helper
from plyground.jit import Compiled, inline
from plyground.jit.callback import call_python
from plyground.jit.exports import Signature
from plyground.jit.memory import state_type
from plyground.jit.stack import stack_table
from plyground.util.errors import PlygroundError, brief


def _not_finite(label: str) -> str:
    return f"{label} returned NaN or infinity. It must give a finite number for every move."


@functools.cache
def _reward_kernel(function: Callable[..., Any], shape: Shape, label: str) -> type[Kernel]:
    complaint = _not_finite(label)
    if shape is None:
        pay = for_states(function, lambda game, b, action, a, p: function(b, action, a, p))

        class OfStates(Kernel):
            @inline
            def call(self, before: Any, action: int, after: Any, points: float) -> float:
                reward = float(pay(self.source, before, action, after, points))
                if not math.isfinite(reward):
                    raise PlygroundError(complaint)
                return reward

        return OfStates
    jit_helper(function)
    rows, cols = shape

    class OfCells(Kernel):
        @inline
        def call(self, before: Any, action: int, after: Any, points: float) -> float:
            old, old_levels = stack_table(rows, cols)
            new, new_levels = stack_table(rows, cols)
            self.source.write(before, old_levels)
            self.source.write(after, new_levels)
            reward = float(function(old, action, new, points))
            if not math.isfinite(reward):
                raise PlygroundError(complaint)
            return reward

    return OfCells


class _RewardCalledBack(Compiled):
    def __init__(self, game: AnyGame, function: Callable[..., float]) -> None:
        self.states, self.numbers = states, numbers = make_states(game, 2), np.zeros(2)

        def answer() -> int:
            numbers[1] = function(states.get(0), int(numbers[0]), states.get(1), float(numbers[1]))
            return 0

        self.python, self.answer = {"answer": answer}, id(answer)

    def call(self, before: Any, action: int, after: Any, points: float) -> float:
        self.states.put(0, before)
        self.states.put(1, after)
        self.numbers[0], self.numbers[1] = action, points
        call_python(self.answer)
        return float(self.numbers[1])


@dataclass(eq=False)
class NamedReward(NamedFunction):
    kind = "reward"
    final: float

    def made_for(self, game: AnyGame) -> UsersReward:
        return UsersReward(game, self, self._call_for(game))

    def breaks_symmetry(self, game: AnyGame) -> bool:
        """Whether a move was found that earns something else on a turned board."""
        grid, cells = Grid.of(game), Cells(game)
        for state, action, afterstate, points in random_moves(game, TRIAL_MOVES):
            rewards = []
            for cell_map, action_map in zip(grid.cell_maps, grid.action_maps, strict=True):
                old, new = (
                    cells(one).ravel()[cell_map].reshape(grid.shape) for one in (state, afterstate)
                )
                rewards.append(
                    float(self.function(old, action_map.tolist().index(action), new, points))
                )
            if not np.allclose(rewards, rewards[0]):
                return True
        return False

    def _signature(self, game: AnyGame) -> Signature:
        state = state_type(game.initial_state())
        return FLOAT, state, INT, state, FLOAT

    def _kernel(self, function: Callable[..., Any], shape: Shape) -> type[Kernel]:
        return _reward_kernel(function, shape, self.label)

    def _called_back(self, game: AnyGame, function: Callable[..., Any]) -> Compiled:
        return _RewardCalledBack(game, function)

    def _in_python(self, cells: Cells, *move: Any) -> Any:
        before, action, after, points = move
        reward = self.function(cells(before), int(action), cells(after), points)
        if isinstance(reward, np.ndarray | np.bool_) and not reward.ndim:
            reward = reward.item()
        if not isinstance(reward, Real):
            raise PlygroundError(f"{self.label} must return one number, not {brief(reward)}.")
        if not math.isfinite(reward):
            raise PlygroundError(_not_finite(self.label))
        return reward

    def _try_on(self, game: AnyGame, cells: Cells) -> None:
        if self.final and game.players != 1:
            raise PlygroundError(
                f"{self.label} has a final of {self.final:g}, but in {game.env_id} one player's "
                "gain may be another's loss, so no ending can pay everyone. Leave final out: the "
                "function's points tell it when a move wins."
            )
        for move in random_moves(game, TRIAL_MOVES):
            with self._blamed(game, move[0]):
                self._in_python(cells, *move)


def warn_of_asymmetry(game: AnyGame, network: str) -> None:
    """For a network that shares its weights among the board's symmetries."""
    if (named := users_reward(game)) and named.breaks_symmetry(game):
        warnings.warn(
            f"{named.label} changes when the board is turned, and {network} gives a board one "
            "value however it is turned. So it can only approximate the rewards to come. "
            'value-net with network = "resnet" or "mlp" has no such limit.',
            stacklevel=1,
        )
