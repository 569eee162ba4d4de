"""Asking a policy for one move in each of several games, and timing it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from plyground.core.game import Array
from plyground.core.states import States
from plyground.policies.actions import checked_actions
from plyground.policies.analysis import Analyses
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.util.collector import collector_paused

_FIRST_SAMPLES = 4


@dataclass
class PlayedMoves:
    """One move in each of several games. The arrays have a row for each, and may be kept."""

    seeds: Array
    #: How many moves came before. A game may start again from 0, and only its last try counts.
    moves: Array
    #: As the policy saw them: `states.observations(count)`, `states.movers(count)`, `masks()`.
    positions: Positions
    #: The actions taken, with the search's weights and values.
    found: Analyses
    rewards: Array
    terminations: Array
    truncations: Array
    #: Where the moves led.
    after: States
    #: Who moved. Through wrappers, `positions` does not know.
    players: Array
    #: Where each player has its own points: all of theirs, for this step and for the game so far.
    points: Array
    totals: Array
    #: What the envs returned before and after the moves, if each game has an env of its own.
    shown: list[Any] | None = None
    shown_after: list[Any] | None = None
    #: Without those, where players see apart: whose view the env would give of a game's end.
    viewers: Array | None = None


MovesCallback = Callable[[PlayedMoves], None]


def choose(
    policy: Policy, positions: Positions, with_analyses: bool
) -> tuple[Array, Analyses | None, float]:
    """The actions, their analyses if they are wanted, and each one's share of the time."""
    started, count = time.perf_counter(), len(positions)
    found = policy.search_many(positions) if with_analyses and plays_its_search(policy) else None
    chosen = policy.act_many(positions) if found is None else found.actions
    seconds = (time.perf_counter() - started) / count
    actions = checked_actions(policy.game, chosen, count, "The policy")
    if with_analyses and found is None:
        found = replace(Analyses.blank(count, policy.game.num_actions), actions=actions)
        found.finish(positions.masks())
    return actions, found, seconds


def plays_its_search(policy: Policy) -> bool:
    """Not so for a subclass that rewrites `act` and leaves its parent's search."""
    written = (
        vars(kind).keys() & {"act", "search", "search_many"} for kind in type(policy).__mro__
    )
    return policy.batched or next(filter(None, written)) != {"act"}


class Latency:
    """The time that a batched policy takes for one move alone.

    It is asked again about a position of the 1st, 4th, 9th, ... batch, and the latest time stands
    for the moves in between. So a long run is sampled throughout, at a falling share of its cost.
    """

    def __init__(self) -> None:
        self._batches, self._seconds = 0, 0.0

    def of(self, policy: Policy, positions: Positions) -> float:
        self._batches += 1
        if math.isqrt(self._batches) ** 2 == self._batches:
            size = len(positions)
            count = min(_FIRST_SAMPLES, 1 + size // 32) if self._batches == 1 else 1
            rows = ((self._batches + size * part // count) % size for part in range(count))
            states = [positions.states.get(row) for row in rows]
            with collector_paused():  # One pause would stand for many moves.
                started = time.perf_counter()
                for state in states:
                    policy.act(state)
                self._seconds = (time.perf_counter() - started) / count
        return self._seconds
