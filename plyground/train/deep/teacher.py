"""A planner or model whose play a value network is distilled from."""

from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator, Heuristic
from plyground.core.game import AnyGame, Array
from plyground.core.play import signs_for_player_0
from plyground.core.shaping import Rewarded, users_reward
from plyground.core.states import States
from plyground.core.streams import random_words
from plyground.policies.lookahead import Lookahead
from plyground.policies.positions import Positions
from plyground.policies.registry import make_policy


class Teacher:
    """Chooses moves, and also values them if its values are in the pupil's kind of reward."""

    def __init__(self, spec: Any, game: AnyGame, pupil: Evaluator, count: int) -> None:
        self.game = game
        self.count = count
        self.policy = make_policy(spec, game)
        self.actor = self.policy.as_actor()
        own = self.policy.own_evaluator()
        self.has_values = (
            own is not None
            and own.informed
            and not isinstance(own, Heuristic)
            and _kind_of_reward(own) == _kind_of_reward(pupil)
        )
        self.lookahead = None
        if own and self.has_values:
            self.scale = pupil.reward_scale / own.reward_scale
            if self.policy.actor:
                self.lookahead = Lookahead(own.for_afterstates())

    def advise(self, states: States, actions: Array, values: Array) -> None:
        """Fill in its actions and, if it has them, each action's value to player 0 or NaN."""
        if self.has_values and self.lookahead is None:
            self._search(states, actions, values)
            return
        words = random_words(self.actor.streams.counters[None], 0, self.count)
        self.actor.choose_all(states, self.count, words[0], actions)
        if self.lookahead:
            self.lookahead.action_values(states, self.count, np.zeros_like(actions), values)
            values *= self.scale

    def _search(self, states: States, actions: Array, values: Array) -> None:
        found = self.policy.search_many(Positions(states, self.count))
        signs = signs_for_player_0(states.movers(self.count))
        actions[:], values[:] = found.actions, self.scale * signs[:, None] * found.values


def _kind_of_reward(values: Evaluator) -> tuple[Any, ...]:
    named = users_reward(values.game) if isinstance(values.game, Rewarded) else None
    return named and named.name, values.reward_kind, values.discount
