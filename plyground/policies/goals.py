"""Which of a lone player's endings are goals. A heuristic ignores points, and so cannot tell.

A game says so with `is_goal`. Otherwise an ending is a goal if it pays more than an ordinary step
and more than any ending that is shown to be a death, by a way to play on that scores more.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field

from plyground.core.chance import Dice, let_chance_move
from plyground.core.evaluator import Heuristic
from plyground.core.game import CHANCE, TERMINAL, AnyGame
from plyground.core.points import points_of
from plyground.core.seam import sorted_actions
from plyground.jit.functions import is_ours
from plyground.util.global_generators import global_generators_seeded

#: Steps tried in all. Each of a plain env's costs a copy of it.
_STEPS, _PLAIN_STEPS = 4_000, 800
_LONGEST_WALK, _ACTIONS_TRIED = 300, 8
#: Enough to prefer the sooner of two goals, and too little to change any other choice.
_HURRY = 1 - 2.0**-40


@dataclass
class _Turn:
    """A position in a walk that plays on whenever it can."""

    #: For each action that ends the game: all its points, and those of its last move or chance.
    endings: list[tuple[float, float]] = field(default_factory=list)
    #: The points of the step by which the walk went on, if there was one.
    step: float | None = None


def aim_at_goals(heuristic: Heuristic) -> Heuristic:
    """A new heuristic, once it values its game's goals above every position."""
    game = heuristic.game
    if game.players > 1 or _is_built_in(game):
        return heuristic
    above = goals_pay_over(game)
    if game.offers("is_goal") or above < math.inf:
        heuristic.goal_points, heuristic.discount = above, _HURRY
        heuristic.goal_worth = heuristic.ceiling - heuristic.floor
    return heuristic


def _is_built_in(game: AnyGame) -> bool:
    """Our own games for one player go on until they are lost."""
    return is_ours(type(game)) and game.has_rules


def goals_pay_over(game: AnyGame) -> float:
    """The points that the last move or chance of a game must exceed for it to end in a goal."""
    if game.offers("is_goal") or _is_built_in(game):
        return math.inf
    with global_generators_seeded(0):
        walks = list(_walks(game))
    steps = [turn.step for walk in walks for turn in walk if turn.step is not None]
    deaths = {last for walk in walks for last in _deaths(walk)}
    least = min(steps, default=0.0)
    must_end = any(walk[-1].step is None for walk in walks)
    if sum(last > 0 for last in deaths) > 1 and (must_end or max(steps) > 0):
        return math.inf  # Deaths pay all sorts of amounts, so points say nothing.
    # Where steps cost, an ending that costs no more than one of them is worth reaching.
    return max([math.nextafter(least, -math.inf) if least < 0 else least, *deaths])


def _deaths(walk: list[_Turn]) -> Iterator[float]:
    """The last points of each ending that the rest of the walk beats."""
    earned = 0.0  # The most that the rest of the walk earns without ending.
    later: dict[float, float] = {}  # By an ending's last points, the most that it totals.
    for turn in reversed(walk):
        if turn.step is not None:
            earned = max(0.0, earned + turn.step)
            later = {last: total + turn.step for last, total in later.items()}
        for total, last in turn.endings:
            rivals = [theirs for other, theirs in later.items() if other > last]
            if max(rivals + [earned] * (earned > 0), default=-math.inf) > total + 1e-9:
                yield last
        for total, last in turn.endings:
            later[last] = max(total, later.get(last, total))


def _walks(game: AnyGame) -> Iterator[list[_Turn]]:
    draws = random.Random(0)
    dice, left = Dice(draws.random), _STEPS if game.has_rules else _PLAIN_STEPS
    while left > 0:
        state, mover, _ = let_chance_move(game, game.initial_state(), dice, 0, 0.0)
        walk: list[_Turn] = []
        left -= 1
        while mover != TERMINAL and len(walk) < _LONGEST_WALK and left > 0:
            walk.append(turn := _Turn())
            legal = sorted_actions(game, state)
            before, mover = state, TERMINAL
            for action in draws.sample(legal, min(len(legal), _ACTIONS_TRIED)):
                afterstate, points = game.apply(before, action)
                outcome, then, luck = let_chance_move(game, afterstate, dice, 0, 0.0)
                points, luck = points_of(game, points, 0), points_of(game, luck, 0)
                total, left = points + luck, left - 1
                if then == TERMINAL:
                    last = luck if game.to_move(afterstate) == CHANCE else points
                    turn.endings.append((total, float(last)))
                else:
                    state, mover, turn.step = outcome, then, total
        if walk:
            yield walk
