"""An exam from the solver: one position from each of many seeded games."""

import functools
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from plyground.core.chance import Dice, let_chance_move
from plyground.core.game import AnyGame, Array
from plyground.core.streams import derive_seed
from plyground.evaluate.grading.exam import Exam, Question, regrets
from plyground.planners.solver.policy import Optimal
from plyground.util.errors import PlygroundError

#: Perfect play need not end a game in which positions come again.
_MOST_MOVES = 2_000
_REMEMBERED_SCORES = 1 << 19

_Scores = Callable[[Any], Array]


def draw_exam(game: AnyGame, seeds: range, max_states: int | None = None) -> Exam:
    """A seed's position is the same whichever other seeds are drawn."""
    try:
        scores_of = _solved(game, max_states)
        drawn = {seed: _draw(game, scores_of, seed) for seed in seeds}
    except PlygroundError as error:
        raise PlygroundError(
            f"{error} Or grade against solved positions, with --positions FILE: see "
            "docs/grading.md."
        ) from None
    if not (questions := {seed: question for seed, question in drawn.items() if question}):
        raise PlygroundError(
            f"In {len(seeds):,} game(s) of {game.env_id}, no move was worse than another, so "
            "there is nothing to grade."
        )
    return Exam(questions)


def _solved(game: AnyGame, max_states: int | None) -> _Scores:
    solver = Optimal(game, max_states=max_states, seed=0)

    @functools.lru_cache(_REMEMBERED_SCORES // (game.num_actions + 4))
    def scores_of(state: Any) -> Array:
        scores, values = np.full(game.num_actions, np.nan), solver.search(state).values
        scores[list(values)] = list(values.values())
        return scores

    return scores_of


def _draw(game: AnyGame, scores_of: _Scores, seed: int) -> Question | None:
    """One of a game's positions in which some move is a mistake, if it has any.

    Random play alone never reaches a long game's late positions, and perfect play alone visits
    few. So each game has a skill from 0 to 1: the chance that a move in it is perfect.
    """
    draws = random.Random(derive_seed(seed, "grading"))
    skill, dice, state, seen = draws.random(), Dice(draws.random), game.initial_state(), []
    for _ in range(_MOST_MOVES):
        state, mover, _ = let_chance_move(game, state, dice, 0, 0.0)
        if mover < 0 or game.is_goal(state):
            break
        seen.append(state)
        if draws.random() < skill:
            scores = scores_of(state)
            best = np.flatnonzero(~np.isnan(scores) & (regrets(scores) == 0))
            action = best[int(draws.random() * len(best))]
        else:
            action = game.random_action(state, draws.random())
        state, _ = game.apply(state, int(action))
    shuffled = sorted(seen, key=lambda _: draws.random())  # Only `random` keeps its stream.
    telling = (state for state in shuffled if regrets(scores_of(state)).any())
    return next((Question(state, scores_of(state), seed) for state in telling), None)
