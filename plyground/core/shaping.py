"""A user's reward and observation, as kernels see them. envs/named_shaping.py makes them.

They stand beside a game and change none of its methods, so scores, grids and heuristics stay the
game's own. Each has scratch space: whoever keeps one makes their own.
"""

import math
import threading
from typing import Any

import numpy as np
from gymnasium import Space

from plyground.core.game import SCORE, TERMINAL, AnyGame, Array, Game
from plyground.core.grid import kept_with
from plyground.core.points import Points, add_points, points_of, with_points
from plyground.jit import Compiled, Fixed, inline, python_only


class Reward(Compiled):
    """What a move earns its mover. This base class leaves the points as they are."""

    #: What the end of the game adds.
    final = 0.0

    @inline
    def of_move(self, before: Any, action: int, after: Any, points: float) -> float:
        return points


class UsersReward(Reward):
    """`call` is a pointer or a Python function, so no kernel is typed by the user's code."""

    def __init__(self, game: AnyGame, named: Any, call: Any) -> None:
        self.final, self.call = float(named.final), call
        self.python = {"game": game, "named": named}  # Where compiled code does not look.

    def __reduce__(self) -> tuple[Any, ...]:
        return self.python["named"].made_for, (self.python["game"],)

    @inline
    def of_move(self, before: Any, action: int, after: Any, points: float) -> float:
        return float(self.call(before, action, after, points))


class UsersObserver(Compiled):
    """It has what a game has to show its states, and may be used in the game's place for that."""

    def __init__(self, game: AnyGame, named: Any, call: Any) -> None:
        self.observation_space: Space[Any] = named.space
        self.num_actions, self.call = int(game.num_actions), call
        self.python = {"game": game, "named": named}

    def __reduce__(self) -> tuple[Any, ...]:
        return self.python["named"].made_for, (self.python["game"],)

    @inline
    def observe(self, state: Any, out: Array) -> None:
        self.call(state, out)

    @inline
    def observe_as(self, state: Any, player: int, out: Array) -> None:
        self.call(state, out)

    @python_only
    def observation(self, state: Any) -> Array:
        out = np.zeros(self.observation_space.shape or (), self.observation_space.dtype)
        self.observe(state, out)
        return out

    @python_only
    def observation_for(self, state: Any, player: int) -> Array:
        return self.observation(state)


class Rewarded(Game[Any], Compiled):
    """A game with the same states and moves, whose points are a user's rewards.

    Searches and learners maximise those by playing it. It promises no `value_bound` and has no
    `canonical`, since a reward need not keep to the game's bound or to its symmetries.
    """

    reward_kind = SCORE
    value_bound = math.inf

    def __init__(self, game: AnyGame, reward: UsersReward) -> None:
        self.game, self.reward = game, reward
        self.num_actions, self.players = Fixed(game.num_actions), Fixed(game.players)
        self.has_final = Fixed(reward.final != 0)
        self.points_per_player, self.no_points = Fixed(game.points_per_player), game.no_points
        for name in ("observation_space", "lists_actions", "env_id", "arguments", "statistic_name"):
            setattr(self, name, getattr(game, name))

    @inline
    def earned(self, state: Any, action: int, afterstate: Any, points: Points) -> Points:
        """The mover's points become its reward. Any others' stay as they are."""
        mover = self.to_move(state) if self.points_per_player else 0
        reward = self.reward.of_move(state, action, afterstate, points_of(self, points, mover))
        return with_points(self, points, mover, reward + self.on_arrival(afterstate))

    @inline
    def on_arrival(self, state: Any) -> float:
        return self.reward.final if self.has_final and self.to_move(state) == TERMINAL else 0.0

    @inline
    def apply(self, state: Any, action: int) -> tuple[Any, Points]:
        afterstate, points = self.game.apply(state, action)
        return afterstate, self.earned(state, action, afterstate, points)

    @inline
    def try_candidate(self, state: Any, listed: Array, nth: int) -> tuple[int, Any, Points]:
        action, afterstate, points = self.game.try_candidate(state, listed, nth)
        earned = self.earned(state, action, afterstate, points) if action >= 0 else self.no_points
        return action, afterstate, earned

    @inline
    def write_moves(self, state: Any, out: Any, end: int) -> int:
        first, end = end, self.game.write_moves(state, out, end)
        for row in range(first, end):
            at, afterstate = np.uint64(row), out.afterstates.get(row)
            out.points[at] = self.earned(state, out.actions[at], afterstate, out.points[at])
        return end

    @inline
    def chance_points(self, state: Any, outcome: Any) -> Points:
        final = with_points(self, self.no_points, 0, self.on_arrival(outcome))
        return add_points(self, self.game.chance_points(state, outcome), final)

    # The rest is the game's.

    @inline
    def initial_state(self) -> Any:
        return self.game.initial_state()

    @inline
    def to_move(self, state: Any) -> int:
        return self.game.to_move(state)

    @inline
    def is_legal(self, state: Any, action: int) -> bool:
        return self.game.is_legal(state, action)

    @inline
    def write_actions(self, state: Any, listed: Array) -> int:
        return self.game.write_actions(state, listed)

    @inline
    def list_candidates(self, state: Any, listed: Array) -> int:
        return self.game.list_candidates(state, listed)

    @inline
    def write_mask(self, state: Any, out: Array) -> None:
        self.game.write_mask(state, out)

    @inline
    def random_action(self, state: Any, uniform: float) -> int:
        return self.game.random_action(state, uniform)

    @inline
    def outcome_count(self, state: Any) -> int:
        return self.game.outcome_count(state)

    @inline
    def outcome(self, state: Any, index: int) -> tuple[Any, float]:
        return self.game.outcome(state, index)

    @inline
    def sample(self, state: Any, uniform: float) -> Any:
        return self.game.sample(state, uniform)

    @inline
    def observe(self, state: Any, out: Array) -> None:
        self.game.observe(state, out)

    @inline
    def observe_as(self, state: Any, player: int, out: Array) -> None:
        self.game.observe_as(state, player, out)

    @inline
    def resample(self, state: Any, player: int, seed: int) -> Any:
        return self.game.resample(state, player, seed)

    @inline
    def is_goal(self, state: Any) -> bool:
        return self.game.is_goal(state)

    @inline
    def is_well_formed(self, state: Any) -> bool:
        return self.game.is_well_formed(state)

    @inline
    def statistic(self, state: Any) -> int:
        return self.game.statistic(state)

    @python_only
    def offers(self, method: str) -> bool:
        if method == "chance_points" and self.has_final:
            return True
        return method != "canonical" and self.game.offers(method)


def unrewarded(game: AnyGame) -> AnyGame:
    """The game whose points are its own."""
    return game.game if isinstance(game, Rewarded) else game


def users_reward(game: AnyGame) -> Any:
    """The `NamedReward` that the game was made with, or None."""
    if isinstance(game, Rewarded):
        return game.reward.python["named"]
    return game.env_extras.get("reward")


def users_observation(game: AnyGame) -> Any:
    """The `NamedObservation` that the game was made with, or None."""
    return unrewarded(game).env_extras.get("observation")


def make_reward(game: AnyGame) -> Reward:
    return named.made_for(game) if (named := game.env_extras.get("reward")) else Reward()


def rewarded(game: AnyGame, named: Any = None) -> AnyGame:
    """The game whose points are this user's reward, or by default the one it was made with."""
    named, game = named or users_reward(game), unrewarded(game)
    return Rewarded(game, named.made_for(game)) if named else game


def make_observer(game: AnyGame) -> Any:
    """What shows this game's states as its env does: a `UsersObserver`, or else the game."""
    game = unrewarded(game)
    return named.made_for(game) if (named := users_observation(game)) else game


def observer_of(game: AnyGame) -> Any:
    """The same, to use at once and not to keep: each thread has one."""
    if users_observation(game) is None:
        return game
    kept = vars(kept_with(unrewarded(game), "observers", lambda _: threading.local()))
    if not kept:
        kept["observer"] = make_observer(game)
    return kept["observer"]


def observation_space_of(game: AnyGame) -> Space[Any]:
    """Of the observations that this game's env returns."""
    space: Space[Any] = (
        named.space if (named := users_observation(game)) else game.observation_space
    )
    return space
