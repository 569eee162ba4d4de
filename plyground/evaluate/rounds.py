"""One move in each of several games, as someone who watches them sees it."""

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


@dataclass
class Round:
    """Each array has a row for each game, and is the watcher's to keep."""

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
    #: What the envs returned before and after the moves, if each game has an env of its own.
    shown: list[Any] | None = None
    shown_after: list[Any] | None = None


Watch = Callable[[Round], None]


def choose(
    policy: Policy, positions: Positions, is_watched: bool
) -> tuple[Array, Analyses | None, float]:
    """The actions, their analyses if they are watched, and each one's share of the time."""
    started, count = time.perf_counter(), len(positions)
    found = policy.search_many(positions) if is_watched and plays_its_search(policy) else None
    chosen = policy.act_many(positions) if found is None else found.actions
    seconds = (time.perf_counter() - started) / count
    actions = checked_actions(policy.game, chosen, count, "The policy")
    if is_watched and found is None:
        found = replace(Analyses.blank(count, policy.game.num_actions), actions=actions)
        found.finish(positions.masks())
    return actions, found, seconds


def plays_its_search(policy: Policy) -> bool:
    """Not so for a subclass that rewrites `act` and leaves its parent's search."""
    written = (
        vars(kind).keys() & {"act", "search", "search_many"} for kind in type(policy).__mro__
    )
    return policy.batched or next(filter(None, written)) != {"act"}
