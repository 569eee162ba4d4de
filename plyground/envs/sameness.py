"""Whether two games have the same rules, although their arguments may be spelled differently."""

import random

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame
from plyground.envs.foreign.plain import PlainGame

_STEPS = 3_000


def same_rules(own: AnyGame, other: AnyGame) -> bool:
    """Whether `own` gives the moves, points and chances of `other`, in random games of `other`.

    So the shape of the reward, and a goal at which an episode stops, make no difference.
    """
    if own is other:
        return True
    if _outline(own) != _outline(other):
        return False
    if isinstance(own, PlainGame):  # Its states carry the env whose rules a search follows.
        return True
    if own.env_id and own.env_id == other.env_id and _same_arguments(own, other):
        return True
    # States of one game could be nonsense to another's compiled rules.
    if own.initial_state() != other.initial_state():
        return own.observation_space == other.observation_space and _agree(own, other)
    return _agree(own, other)


def _outline(game: AnyGame) -> tuple[object, ...]:
    return type(game), game.env_id, game.num_actions, game.players, game.observation_space.shape


def _same_arguments(own: AnyGame, other: AnyGame) -> bool:
    return own.arguments.keys() == other.arguments.keys() and all(
        value is other.arguments[name]
        or (isinstance(value, str | int | float) and value == other.arguments[name])
        for name, value in own.arguments.items()
    )


def _agree(own: AnyGame, other: AnyGame) -> bool:
    draws, state = random.Random(0), other.initial_state()
    for _ in range(_STEPS):
        mover, uniform = other.to_move(state), draws.random()
        if own.to_move(state) != mover:
            return False
        if mover == TERMINAL:
            state = other.initial_state()
        elif mover == CHANCE:
            count, outcome = other.outcome_count(state), other.sample(state, uniform)
            index = int(uniform * count)
            if (
                (own.outcome_count(state), own.sample(state, uniform)) != (count, outcome)
                or (count and own.outcome(state, index) != other.outcome(state, index))
                or own.chance_points(state, outcome) != other.chance_points(state, outcome)
            ):
                return False
            state = outcome
        else:
            if not np.array_equal(own.action_mask(state), other.action_mask(state)):
                return False
            action = draws.choice(other.legal_actions(state))
            if own.apply(state, action) != (result := other.apply(state, action)):
                return False
            state = result[0]
    return True
