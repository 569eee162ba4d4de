"""What the learners that play a game against themselves need beside the batch stepper."""

import math
from typing import Any

import numpy as np

from plyground.core.episodes import RUNNING, Episodes
from plyground.core.evaluator import Units
from plyground.core.game import SCORE, TERMINAL, AnyGame, Array
from plyground.core.play import signs_for_player_0
from plyground.core.states import States
from plyground.models.outputs import values_needed
from plyground.policies.analysis import draw_actions
from plyground.util.errors import PlygroundError

#: Some games can be over before anyone moves. One that always is cannot be learned.
_STARTS = 1_000
_SURVEY_GAMES, _SURVEY_MOVES = 64, 300

#: Games in progress: their states, scores and steps, and what their `Starts` remember.
Paused = tuple[list[Any], Array, Array, Any]


def restart(games: Episodes, rows: Array) -> None:
    """Start these games again, until a player is to move in each."""
    for _ in range(_STARTS):
        if not len(rows):
            return
        games.restart_rows(rows)
        rows = np.flatnonzero(games.states.movers(games.count) == TERMINAL)
    raise PlygroundError("The game ends before any player moves, so there is nothing to learn.")


def pause(games: Episodes) -> Paused:
    states = [games.states.get(index) for index in range(games.count)]
    return states, games.scores.copy(), games.steps.copy(), games.starts.memory()


def resume(games: Episodes, paused: Paused | None) -> None:
    """Take up what `pause` gave, or else start afresh."""
    if paused is None:
        restart(games, np.arange(games.count))
        paused = pause(games)  # A first round then compiles all that later ones use.
    states, games.scores[:], games.steps[:], memory = paused
    games.starts.recall(memory)
    games.status[:] = RUNNING
    for index, state in enumerate(states):
        games.states.put(index, state)


def whole_scores(games: Episodes) -> list[float]:
    """Of the games that have just ended, and began at the opening."""
    return list(games.scores[(games.status != RUNNING) & games.starts.is_whole].tolist())


def move_gains(units: Units, games: Episodes) -> Array:
    """What each game's last move gained its mover."""
    if games.is_shaped:
        return units.reward_scale * games.move_rewards
    return gains(units, games.move_points)


def chance_gains(units: Units, games: Episodes) -> Array:
    """What player 0 gained from all that followed it."""
    if games.is_shaped:
        return units.reward_scale * games.later_rewards
    return np.where(games.later_points, gains(units, games.later_points), 0.0)


def gains(units: Units, points: Array) -> Array:
    if units.reward_kind == SCORE:
        return units.reward_scale * points
    distinct = np.unique(points)
    return np.take([units.gain(one) for one in distinct], distinct.searchsorted(points))


def signs(states: States, count: int) -> Array:
    """What turns player 0's values into those of the player to move, which a network learns."""
    if states.game.points_per_player:  # No one's points count against another.
        return np.ones(count)
    return signs_for_player_0(states.movers(count))


def from_player(values: Array, first: Array) -> Array:
    """Rows of every player's values, each turned to start at this place."""
    players = values.shape[-1]
    return np.take_along_axis(values, (first[..., None] + np.arange(players)) % players, -1)


def scale_for(game: AnyGame) -> float:
    """The power of ten that brings the returns of random play nearest to 1."""
    games, draws = Episodes(game, _SURVEY_GAMES), np.random.default_rng(0)
    games.streams.counters[:] = draws.integers(2**63, size=games.count)
    rows, largest = np.arange(games.count), 0.0
    returns = np.zeros((games.count, values_needed(game)))
    restart(games, rows)
    for _ in range(_SURVEY_MOVES):
        masks = games.states.masks(games.count)[rows]
        games.step_rows(rows, draw_actions(masks, 1 - draws.random(len(rows))))
        rewards = (signs_for_player_0(games.movers) * games.rewards)[:, None]
        if game.points_per_player:
            rewards = games.points.copy()
            rewards[rows, games.movers[rows]] = games.rewards[rows]
        returns[rows] += rewards[rows]
        largest = max(largest, np.abs(rewards[rows]).max())
        if not len(rows := np.flatnonzero(games.status == RUNNING)):
            break
    size = max(math.sqrt(np.square(returns).mean()), largest) or game.value_bound
    return float(10.0 ** -round(math.log10(size))) if 0 < size < math.inf else 1.0
