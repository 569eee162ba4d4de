"""Seeing that `resample` gives nothing away: what it draws must not depend on what is hidden.

Two states that a player cannot tell apart are each resampled many times. If the draws from each
play on more like that state than like the other, or less, a search could tell which is true.
"""

import math
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array
from plyground.core.play import Step, random_steps
from plyground.envs.hidden.in_rules import Hidden, survey_rules
from plyground.jit.memory import state_key
from plyground.util.errors import PlygroundError, brief

_GAMES, _STEPS, _LOOK_AHEAD = 60, 200, 12
#: Pairs that get the full test, and the draws from each state.
_PAIRS, _DRAWS = 6, 300
#: A sum of symmetric terms exceeds this many times their norm with a chance below 1e-9.
_SURE = 6.6
_MOST_SECONDS = 5.0


def check_resample(game: AnyGame) -> bool:
    """Raise PlygroundError at a leak. Returns whether the check had time to finish."""
    name, draws = game.env_id or type(game).__name__, random.Random(0)
    end, tested, has_changed = time.process_time() + _MOST_SECONDS, 0, False
    played: list[Step] = []
    for _ in range(_GAMES):
        steps = list(islice(random_steps(game, draws.random, game.initial_state()), _STEPS))
        played += draws.sample(steps, min(len(steps), 3))
        for one, other, is_own_draw in _look_alikes(game, steps, draws):
            has_changed |= is_own_draw
            if _draws_alike(game, one, other, draws):
                continue
            if _leaks(game, one, other, draws):
                raise PlygroundError(
                    f"{name}'s resample gives away what is hidden. Player {game.to_move(one)} "
                    f"cannot tell the state {brief(one)} from {brief(other)}, yet their resampled "
                    "states differ on average. Put back all that the player cannot see, the other "
                    "players' cards too, and then deal it afresh."
                )
            tested += 1
            if tested >= _PAIRS and has_changed:
                return True
        if time.process_time() > end:
            return False
    try:
        return has_changed or (_has_no_secret_move(game, played, draws) and survey_rules(game))
    except Hidden as hidden:
        raise PlygroundError(f"{name}'s resample never changes a state, but {hidden}.") from None


def _has_no_secret_move(game: AnyGame, steps: list[Step], draws: random.Random) -> bool:
    for state, mover, after, points in (step for step in steps if step.mover >= 0):
        other, its_points = game.apply(state, game.random_action(state, draws.random()))
        blind = [player for player in range(game.players) if player != mover]
        if np.array_equal(points, its_points):
            for pair in islice(_played_alike(game, after, other, blind, draws), 1):
                raise Hidden(f"the mover cannot tell {brief(pair[0])} from {brief(pair[1])}")
    return True


def _look_alikes(
    game: AnyGame, steps: list[Step], draws: random.Random
) -> Iterator[tuple[Any, Any, bool]]:
    """Two states that look the same to their mover, and whether `resample` gave the second."""
    if turns := [step for step in steps if step.mover >= 0]:
        state, mover, *_ = draws.choice(turns)
        drawn = game.resample(state, mover, draws.getrandbits(62))
        if state_key(drawn) != state_key(state):
            yield state, drawn, True
    if lucky := [at for at, step in enumerate(steps) if step.mover == CHANCE]:
        state, _, one, points = steps[draws.choice(lucky)]
        other, blind = game.sample(state, draws.random()), list(range(game.players))
        if np.array_equal(points, game.chance_points(state, other)):
            pairs = list(_played_alike(game, one, other, blind, draws))
            yield from ((*pair, False) for pair in draws.sample(pairs, min(len(pairs), 1)))


def _played_alike(
    game: AnyGame, one: Any, other: Any, blind: list[int], draws: random.Random
) -> Iterator[tuple[Any, Any]]:
    """The turns of these players, as both states play on alike, while they see no difference."""
    for _ in range(_STEPS):
        blind = [player for player in blind if _sees_the_same(game, one, other, player)]
        mover = game.to_move(one)
        if not blind or mover == TERMINAL or state_key(one) == state_key(other):
            return
        if mover == CHANCE:
            luck, before = draws.random(), (one, other)
            one, other = game.sample(one, luck), game.sample(other, luck)
            points = [game.chance_points(*pair) for pair in zip(before, (one, other), strict=True)]
        else:
            if mover in blind:
                yield one, other
            if not game.is_legal(other, action := game.random_action(one, draws.random())):
                return
            (one, first), (other, second) = game.apply(one, action), game.apply(other, action)
            points = [first, second]
        if not np.array_equal(*points):
            return


def _sees_the_same(game: AnyGame, one: Any, other: Any, player: int) -> bool:
    if game.to_move(one) != game.to_move(other):
        return False
    if game.to_move(one) == player and (game.action_mask(one) != game.action_mask(other)).any():
        return False
    return np.array_equal(game.observation_for(one, player), game.observation_for(other, player))


def _draws_alike(game: AnyGame, one: Any, other: Any, draws: random.Random) -> bool:
    """Whether a seed gives the same from both, as it does when the cards are first put back."""
    mover, seeds = game.to_move(one), [draws.getrandbits(62) for _ in range(12)]
    return all(
        state_key(game.resample(one, mover, seed)) == state_key(game.resample(other, mover, seed))
        for seed in seeds
    )


def _leaks(game: AnyGame, one: Any, other: Any, draws: random.Random) -> bool:
    mover, differences = game.to_move(one), []
    for _ in range(_DRAWS):
        luck = draws.random()
        first, second = _future(game, one, luck), _future(game, other, luck)
        drawn = (game.resample(state, mover, draws.getrandbits(62)) for state in (one, other))
        futures = [_future(game, state, luck) for state in drawn]
        leanings = [np.sign(_likeness(own, first) - _likeness(own, second)) for own in futures]
        differences.append(leanings[0] - leanings[1])
    return bool(abs(sum(differences)) > _SURE * math.hypot(*differences))


def _future(game: AnyGame, state: Any, luck: float) -> Array:
    """What is seen and scored in the next few steps. What never matters again is not in it."""
    shown = [np.zeros(0)]
    with suppress(ValueError):  # `check_game` names a player who has no legal action.
        for step in islice(random_steps(game, random.Random(luck).random, state), _LOOK_AHEAD):
            shown.append(np.ravel(step.points))
            if game.to_move(step.after) >= 0:
                shown.append(game.observation(step.after).ravel())
    return np.concatenate(shown, dtype=float)


def _likeness(one: Array, other: Array) -> int:
    length = min(len(one), len(other))
    return int((one[:length] == other[:length]).sum())
