"""A policy whose values stand in for exact ones, in a game that is too large to solve."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator, Heuristic, familiar
from plyground.core.game import REWARD_KINDS, SCORE, AnyGame, Array
from plyground.core.shaping import Rewarded, users_reward
from plyground.core.streams import derive_seed
from plyground.envs.hidden.gate import refuse_hidden
from plyground.evaluate.player import make_seeded
from plyground.planners.built_in import BuiltInPlanner
from plyground.planners.solver.policy import Optimal
from plyground.policies.grammar import name_of
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.policies.simple import ActorPolicy
from plyground.runs.records.grading import POINTS
from plyground.util.errors import PlygroundError
from plyground.util.global_generators import global_generators_seeded

_AT_ONCE = 256


class Reference:
    def __init__(self, spec: Any, game: AnyGame, seed: int) -> None:
        refuse_hidden(game, "A reference would judge a move by what its player could not know.")
        self.label, self.game, self._seed = name_of(spec), game, seed
        self.policy = make_seeded(self.label, spec, game, {})
        #: What its values measure, once they are divided by the scale.
        self.units, self._scale = _units(self.policy)
        self._downgraded = False

    def begin(self, name: str) -> Any:
        """A block in which its own draws depend on the seed and `name` alone."""
        self.policy.seed(word := derive_seed(self._seed, f"reference {name}"))
        return global_generators_seeded(word)

    def scores_of(self, state: Any) -> Array:
        analysis, scores = self.policy.search(state), np.full(self.game.num_actions, np.nan)
        if analysis.note:
            raise PlygroundError(
                f"The values of {self.label} change their meaning with the position, so they "
                "cannot be averaged. Take a model, or a search over one, as the reference."
            )
        scores[list(analysis.values)] = list(analysis.values.values())
        return self._checked(state, scores)

    def scores_of_all(self, states: Sequence[Any], show: Callable[[float], None]) -> list[Array]:
        scores: list[Array] = []
        for first in range(0, len(states), _AT_ONCE):
            part = states[first : first + _AT_ONCE]
            with self.begin(f"from {first}"):
                if self.policy.batched or isinstance(self.policy, ActorPolicy):
                    values = self.policy.search_many(Positions.of(self.game, part)).values
                    scores += map(self._checked, part, values)
                else:
                    scores += map(self.scores_of, part)
            show(len(scores) / len(states))
        return scores

    def notes(self) -> list[str]:
        downgraded = (
            "On boards with the largest tiles, the reference values the board with those tiles "
            "halved, and so counts their merges at less than their points."
        )
        return [downgraded] * self._downgraded

    def _checked(self, state: Any, scores: Array) -> Array:
        legal = self.game.action_mask(state)
        if (unknown := legal & ~np.isfinite(scores)).any():
            if not np.isfinite(scores[legal]).any():
                raise PlygroundError(
                    f"{self.label} gives its actions no values, so it cannot be a reference. Take "
                    "a model with a value, or a search, such as expectimax:depth=2,value=ntuple."
                )
            raise PlygroundError(
                f"The reference {self.label} has no value for the legal action "
                f"{self.game.action_name(int(unknown.argmax()))}, and regret needs them all. Give "
                "it more simulations, or take expectimax, which values every action. The position "
                f"is:\n{self.game.render_text(state)}"
            )
        if hasattr(evaluator := self.policy.own_evaluator(), "familiar") and evaluator:
            self._downgraded |= familiar(evaluator, state) != state
        return np.where(legal, scores / self._scale, np.nan)


def _units(policy: Policy) -> tuple[str, float]:
    if isinstance(policy, Optimal):
        return _reward(policy.rules, SCORE) if policy.counts_points else "its chance of the tile", 1
    evaluator: Evaluator | None = policy.own_evaluator()
    if isinstance(policy, BuiltInPlanner):
        evaluator = policy.evaluator if evaluator is None else evaluator
    elif not isinstance(policy, ActorPolicy):
        evaluator = None  # A user's search may make anything of its evaluator's values.
    if evaluator is None:
        return "the reference's own units", 1
    if isinstance(evaluator, Heuristic):
        return "the units of the reference's heuristic, which are not points", 1
    reward = _reward(evaluator.game, evaluator.reward_kind)
    discounted = f", discounted by {evaluator.discount:g} a move" * (evaluator.discount != 1)
    return reward + discounted, evaluator.reward_scale


def _reward(rules: AnyGame, kind: int) -> str:
    if isinstance(rules, Rewarded):
        return f"the reward {users_reward(rules).name}"
    return POINTS if kind == SCORE else f"the reward {REWARD_KINDS[kind]}"
