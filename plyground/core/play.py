"""Games played by their rules from Python: with the caller's moves, or at random.

The stepper does the same for compiled code. With a Python generator for chance, a move on it costs
eight times as much.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from plyground.core.chance import Dice, let_chance_move
from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array, sign_for
from plyground.core.points import Points, add_points, as_points, points_of, with_points


class Playthrough:
    """`chance` draws numbers in [0, 1), so the same draws and actions replay the game."""

    #: The player to move, or TERMINAL once the game is over.
    mover: int

    def __init__(self, game: AnyGame, chance: Callable[[], float], start: Any = None) -> None:
        self.game, self._dice = game, Dice(chance)
        self.actions: list[int] = []
        self._total = game.no_points
        self._arrive(game.initial_state() if start is None else start, game.no_points)

    def allows(self, action: int) -> bool:
        in_space = 0 <= action < self.game.num_actions
        return self.mover >= 0 and in_space and self.game.is_legal(self.state, action)

    def play(self, action: int) -> None:
        """Make a legal move, and let chance follow."""
        afterstate, points = self.game.apply(self.state, action)
        self.actions.append(action)
        self._arrive(afterstate, like_chance_points(self.game, points, self.mover))

    def forfeit(self, points: float) -> None:
        """End the game, at this cost to the player who is to move."""
        lost = with_points(self.game, self.game.no_points, self.mover, -points)
        self._arrive(self.state, like_chance_points(self.game, lost, self.mover))
        self.mover = TERMINAL

    def play_on(self, choose: Callable[[Any], int], moves: int) -> list[Any]:
        """Play at most so many more moves. Returns the states in which they were chosen."""
        states: list[Any] = []
        while self.mover >= 0 and len(states) < moves:
            states.append(self.state)
            self.play(int(choose(self.state)))
        return states

    def play_at_random(self, draw: Callable[[], float], moves: int) -> list[Any]:
        return self.play_on(lambda state: self.game.random_action(state, draw()), moves)

    def score(self, player: int) -> float:
        """That player's points. In a zero-sum game the other's count against it."""
        return 0.0 + sign_for(self.game, 0, player) * points_of(self.game, self._total, player)

    def reward(self, player: int) -> float:
        """The part of that score which came with the last move, and the chance after it."""
        return 0.0 + sign_for(self.game, 0, player) * points_of(self.game, self._last, player)

    def _arrive(self, state: Any, points: Points) -> None:
        self.state, mover, self._last = let_chance_move(self.game, state, self._dice, 0, points)
        self._total = add_points(self.game, self._total, self._last)
        self.mover = TERMINAL if self.game.is_goal(self.state) else mover


def like_chance_points(game: AnyGame, points: Points, mover: int) -> Points:
    """A move's points as player 0's, if they are a single number, so that they add up."""
    points = as_points(game, points)
    return points if game.points_per_player else sign_for(game, mover, 0) * points


def signs_for_player_0(movers: Array) -> Array:
    """`sign_for` in a batch. A state in which no player moves counts as player 0's."""
    return np.where(movers > 0, -1.0, 1.0)


class Step(NamedTuple):
    state: Any
    #: A player, or CHANCE.
    mover: int
    after: Any
    #: As `apply` or `chance_points` gave them.
    points: Points


def random_steps(game: AnyGame, draw: Callable[[], float], state: Any) -> Iterator[Step]:
    """Each move and each turn of chance from `state` on, until the rules allow no more."""
    while (mover := game.to_move(state)) != TERMINAL:
        if mover == CHANCE:
            after = game.sample(state, draw())
            points = game.chance_points(state, after)
        else:
            after, points = game.apply(state, game.random_action(state, draw()))
        yield Step(state, mover, after, points)
        state = after


def random_walk(game: AnyGame, draw: Callable[[], float], longest: int) -> Iterator[Any]:
    """Every state of one random game after another, each of at most `longest` steps."""
    while True:
        yield (start := game.initial_state())
        yield from (step.after for step in islice(random_steps(game, draw, start), longest))
