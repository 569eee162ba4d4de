"""A planner or model whose play a value network is distilled from."""

from typing import Any

import numpy as np

from plyground.envs.evaluator import Evaluator, Heuristic
from plyground.envs.game import AnyGame, Array, sign_for
from plyground.envs.states import States
from plyground.planners.lookahead import Lookahead
from plyground.planners.registry import make_policy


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
            and (own.reward_kind, own.discount) == (pupil.reward_kind, pupil.discount)
        )
        self.lookahead = None
        if own and self.has_values:
            self.scale = pupil.reward_scale / own.reward_scale
            if self.policy.actor:
                self.lookahead = Lookahead(game, own.for_afterstates(), count)

    def advise(self, states: States, actions: Array, values: Array) -> None:
        """Fill in its actions and, if it has them, each action's value to player 0 or NaN."""
        if self.has_values and self.lookahead is None:
            self._search(states, actions, values)
            return
        self.actor.choose_all(states, self.count, actions)
        if self.lookahead:
            self.lookahead.action_values(states, self.count, 0, values)
            values *= self.scale

    def _search(self, states: States, actions: Array, values: Array) -> None:
        values[...] = np.nan
        for lane in range(self.count):
            state = states.get(lane)
            analysis = self.policy.search(state)
            actions[lane] = analysis.action
            scale = self.scale * sign_for(self.game, self.game.to_move(state), 0)
            for action, value in analysis.values.items():
                values[lane, action] = scale * value
