"""Flat Monte Carlo: each action is worth the mean of some rollouts from its afterstate."""

from typing import Any

import numpy as np

from plyground.envs.evaluator import Evaluator
from plyground.envs.states import make_states
from plyground.errors import check_int
from plyground.jit import is_compiled
from plyground.limits import MAX_ROLLOUTS
from plyground.planners.clock import Clock
from plyground.planners.policy import Analysis, Policy
from plyground.planners.rollouts import Rollouts, check_horizon, rollout_parts

#: Under a time budget, each action's rollouts between looks at the clock.
_TIMED_ROUND = 16


class MonteCarlo(Policy):
    """Plays rollouts after each action, and takes the action with the best mean.

    rollouts: for each action. The default is 30, or as many as fit in `seconds` if that is set.
    horizon: moves in each rollout, after the action itself. None plays to the end.
    rollout: the policy that plays them, random by default.
    value: added at the horizon. By default the rollout policy's own, if it has one.
    """

    def __init__(
        self,
        env: Any,
        *,
        rollouts: int | None = None,
        horizon: int | None = 20,
        rollout: Any = None,
        value: Any = None,
        seconds: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(env)
        self.clock = Clock(seconds)
        if rollouts is None:
            rollouts = MAX_ROLLOUTS if seconds else 30
        self.rollouts = check_int("rollouts", rollouts, 1, MAX_ROLLOUTS)
        self._round = min(self.rollouts, _TIMED_ROUND if seconds else 256)
        actor, self.evaluator = rollout_parts(env, self.game, rollout, value)
        capacity = self._round * self.game.num_actions
        self._rollouts = Rollouts(actor, self.evaluator, check_horizon(horizon), capacity)
        self._afterstates = make_states(self.game, self.game.num_actions)
        self.compiled = is_compiled(self._rollouts)
        self.seed(seed)

    def search(self, state: Any) -> Analysis:
        self.clock.start(self.warm_up, state)
        actions, gains = self._expand(state)
        totals, played = np.zeros(len(actions)), 0
        while played < self.rollouts and not (played and self.clock.expired()):
            repeats = min(self._round, self.rollouts - played)
            self._rollouts.begin(self._afterstates, len(actions), repeats, self.game.to_move(state))
            if not any(self._rollouts.run(work) >= 0 for work in self.clock.slices()):
                break
            totals += repeats * self._rollouts.returns[: len(actions)]
            played += repeats
        # If not one round fitted in the time, the returns so far are the best guide there is.
        futures = totals / played if played else self._rollouts.returns[: len(actions)]
        worths = gains + self.evaluator.discount * futures
        return Analysis(
            actions[int(worths.argmax())],
            values=dict(zip(actions, worths.tolist(), strict=True)),
            visits=dict.fromkeys(actions, played),
            depth=1,
            nodes=played * len(actions),
        )

    def reseed(self, word: int) -> None:
        self._rollouts.seed(word)

    def warm_up(self, state: Any) -> None:
        self._expand(state)
        self._rollouts.begin(self._afterstates, 1, 1, self.game.to_move(state))
        self._rollouts.run(1)

    def own_evaluator(self) -> Evaluator | None:
        return self.evaluator if self.evaluator.informed else None

    def _expand(self, state: Any) -> tuple[list[int], list[float]]:
        state = self.evaluator.familiar(state)
        actions, gains = self.game.legal_actions(state), []
        for index, action in enumerate(actions):
            afterstate, points = self.game.apply(state, action)
            self._afterstates.put(index, afterstate)
            gains.append(self.evaluator.gain(points))
        return actions, gains
