"""A user's observation function, as `register_observation` keeps it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space

from plyground.core.game import AnyGame, Array
from plyground.core.seam import NOTHING
from plyground.core.shaping import UsersObserver, users_observation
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
from plyground.jit.exports import Out, Signature
from plyground.jit.memory import state_type, tail
from plyground.jit.stack import stack_table
from plyground.util.errors import PlygroundError, brief


@functools.cache
def _observation_kernel(function: Callable[..., Any], shape: Shape) -> type[Kernel]:
    if shape is None:
        show = for_states(function, lambda game, state, out: function(state, out))

        class OfStates(Kernel):
            @inline
            def call(self, state: Any, out: Array) -> None:
                show(self.source, state, out)

        return OfStates
    jit_helper(function)
    rows, cols = shape

    class OfCells(Kernel):
        @inline
        def call(self, state: Any, out: Array) -> None:
            cells, levels = stack_table(rows, cols)
            self.source.write(state, levels)
            function(cells, out)

    return OfCells


class _ObservationCalledBack(Compiled):
    def __init__(self, game: AnyGame, function: Callable[..., None], space: Space[Any]) -> None:
        self.states = states = make_states(game, 1)
        shown = np.zeros(space.shape or (), space.dtype)

        def answer() -> int:
            shown.fill(0)
            function(states.get(0), shown)
            return 0

        self.python, self.answer, self.flat = {"answer": answer}, id(answer), shown.reshape(-1)

    def call(self, state: Any, out: Array) -> None:
        self.states.put(0, state)
        call_python(self.answer)
        items = tail(out, 0)
        for index in range(len(self.flat)):
            items[index] = self.flat[index]


@dataclass(eq=False)
class NamedObservation(NamedFunction):
    kind = "observation"
    space: Space[Any]

    def made_for(self, game: AnyGame) -> UsersObserver:
        return UsersObserver(game, self, self._call_for(game))

    def _signature(self, game: AnyGame) -> Signature:
        out = Out(tuple(self.space.shape or ()), np.dtype(self.space.dtype))
        return NOTHING, state_type(game.initial_state()), out

    def _called_back(self, game: AnyGame, function: Callable[..., Any]) -> Compiled:
        return _ObservationCalledBack(game, function, self.space)

    def _kernel(self, function: Callable[..., Any], shape: Shape) -> type[Kernel]:
        return _observation_kernel(function, shape)

    def _in_python(self, cells: Cells, *arguments: Any) -> Any:
        state, out = arguments
        return self.function(cells(state), out)

    def _try_on(self, game: AnyGame, cells: Cells) -> None:
        if game.declares_hidden():
            raise PlygroundError(
                f"{self.label} would be given the true state of {game.env_id}, which has hidden "
                "information. Write these features in the game's observe_as, or in a wrapper."
            )
        for state, *_ in random_moves(game, TRIAL_MOVES):
            out = np.zeros(self.space.shape or (), self.space.dtype)
            with self._blamed(game, state):
                returned = self._in_python(cells, state, out)
            if returned is not None and returned is not out:
                raise PlygroundError(
                    f"{self.label} must write into its second argument, as in out[:] = ..., and "
                    f"return nothing. It returned {brief(returned)}."
                )
            if not self.space.contains(out):
                raise PlygroundError(
                    f"{self.label} wrote numbers from {out.min()} to {out.max()}, which are not "
                    f"all within its space, {self.space}. The position was:\n"
                    f"{game.render_text(state)}"
                )


def refuse_users_observation(game: AnyGame, learner: str) -> None:
    """For a learner with inputs of its own, whose run would pass for a test of the user's."""
    if named := users_observation(game):
        raise PlygroundError(
            f"{learner} reads the board's cells, so it would learn nothing from the observation "
            f"{named.name}. Leave that out, or train value-net, alphazero, ppo or dqn."
        )
