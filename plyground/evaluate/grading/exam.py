"""Positions whose every action has an exact score, and how an answer is marked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.envs.foreign.plain import PlainGame
from plyground.envs.unwrap import find_game, step_limit, wrapped_view
from plyground.util.errors import PlygroundError

#: Scores this close, for their size, differ only by the solver's rounding.
_TIE = 1e-9


@dataclass(frozen=True, slots=True)
class Question:
    state: Any
    #: Each action's, for the player to move. NaN where it is illegal.
    scores: Array
    #: Positions that share this number come from one game.
    game: int
    set: str = ""


@dataclass(frozen=True)
class Exam:
    #: By their places in the file, from 1, or by the seeds of the games that they come from.
    questions: dict[int, Question]
    #: Whether only a worse win, draw or loss is a mistake, and not any lower score.
    by_outcome: bool = False
    #: The file, if the scores are not the solver's, and a digest of its positions.
    file: str | None = None
    digest: str | None = None


def regrets(scores: Array) -> Array:
    """How far each action falls short of the best. An illegal one counts as the worst."""
    best = np.nanmax(scores, -1, keepdims=True)
    short = best - np.where(np.isnan(scores), np.nanmin(scores, -1, keepdims=True), scores)
    return np.where(short > _TIE * np.maximum(1, abs(best)), short, 0.0)


def mistakes(scores: Array, by_outcome: bool) -> Array:
    """Which actions are mistakes, as every illegal one is."""
    wrong: Array = np.isnan(scores) | (regrets(np.sign(scores) if by_outcome else scores) > 0)
    return wrong


def rules_of(env: Any) -> AnyGame:
    """The game of an env in which any position can be set."""
    if view := wrapped_view(env):
        raise PlygroundError(
            f"Positions are set by the rules alone, without {view.effects.names[0]}. Grade on "
            "the env without it, and give an agent its own view with plyground.adapt."
        )
    if isinstance(game := find_game(env), PlainGame):
        raise PlygroundError(
            f"Grading needs a game's rules, and {game.env_id} is a plain Gymnasium env. "
            "Use compare, or write it as a plyground.Game."
        )
    if step_limit(env):
        raise PlygroundError("Exact values are of the whole game: grade with no max_episode_steps.")
    return game
