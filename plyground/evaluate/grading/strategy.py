"""A policy as a strategy: the probability of each action, in any state."""

from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.core.streams import derive_seed, start_streams
from plyground.evaluate.side_by_side import keeps_games_apart
from plyground.jit.memory import state_key
from plyground.planners.base import Search
from plyground.policies.analysis import Analyses
from plyground.policies.interop.agents import FunctionPolicy
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.policies.simple import ActorPolicy
from plyground.util.errors import PlygroundError

_MOST_ROWS, _MOST_CELLS = 1_024, 1 << 20


class Strategy:
    """The policy starts afresh from the same seed in every state.

    So its own random numbers tell no two states apart, and it is asked in each, since it may read
    more of one than the observation shows.
    """

    def __init__(self, policy: Policy, seed: int) -> None:
        self.policy, self.game = policy, policy.game
        self.word, self.other_word = derive_seed(seed, "policy"), derive_seed(seed, "again")
        takes_batches = keeps_games_apart(policy) or isinstance(policy, FunctionPolicy)
        self.rows = max(1, min(_MOST_ROWS, _MOST_CELLS // self.game.num_actions) * takes_batches)
        is_fair = policy._resamples and not policy.clairvoyant
        self.shares_searches = is_fair and self.game.offers("resample")

    def weights(self, states: list[Any], owners: Array, actions: Array) -> Array:
        """Each action's weight in the state that `owners` gives it."""
        places = np.arange(len(states))
        if self.shares_searches:
            states, places = self._distinct(states)
        order = np.argsort(places[owners], kind="stable")
        rows, found = places[owners][order], np.empty(len(actions))
        for first in range(0, len(states), self.rows):
            start, stop = np.searchsorted(rows, [first, first + self.rows])
            weights, steps = self._checked(states[first : first + self.rows]), order[start:stop]
            found[steps] = weights[rows[start:stop] - first, actions[steps]]
        return found

    def _distinct(self, states: list[Any]) -> tuple[list[Any], Array]:
        """Two states that resample alike look alike, and one search does for both."""
        game, firsts, places = self.game, dict[Any, tuple[int, Any]](), []
        for state in states:
            key = state_key(game.resample(state, game.to_move(state), 0))
            places.append(firsts.setdefault(key, (len(firsts), state))[0])
        return [state for _, state in firsts.values()], np.array(places)

    def _ask(self, states: list[Any], word: int) -> Analyses:
        positions = Positions.of(self.game, states)
        self.policy.reseed(word)
        if self.rows > 1:
            positions.streams = start_streams([word] * len(states))
        return self.policy.search_many(positions)

    def _checked(self, states: list[Any]) -> Array:
        found, legal = self._ask(states, self.word), Positions.of(self.game, states).masks()
        weights = np.asarray(found.weights, np.float64)
        totals = (weights * legal).sum(1, keepdims=True)
        is_sound = legal[range(len(states)), found.actions] & (weights >= 0).all(1)
        is_sound &= abs(totals[:, 0] - 1) < 1e-3
        if not is_sound.all():
            raise PlygroundError(
                "The policy chose an illegal action, or its weights are no probabilities of the "
                f"legal ones, in this position:\n{self.game.render_text(states[is_sound.argmin()])}"
            )
        if getattr(getattr(self.policy, "agent", self.policy), "_memory", None) is not None:
            raise PlygroundError(
                "The policy remembers earlier moves, so it cannot be asked about a position alone."
            )
        if not isinstance(self.policy, Search | ActorPolicy):
            again = self._ask(states, self.other_word)
            if ((weights.max(1) == 1) & (again.weights.argmax(1) != weights.argmax(1))).any():
                raise PlygroundError(
                    "The policy draws its actions at random and does not say with what "
                    "probabilities. Give it as a function of observations that returns them, or "
                    "as a Policy whose search_many fills in weights. See docs/grading.md."
                )
        return weights / totals  # type: ignore[no-any-return]
