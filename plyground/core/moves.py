"""How kernels find a state's moves, from whichever rule a game has for that.

A search goes through `list_candidates` and `try_candidate`. Where a game writes `is_legal`, every
action is a candidate. Where it writes `legal_actions`, only those are, so the others cost nothing.
"""

from typing import Any

from numpy.typing import NDArray

from plyground.core.points import Points, as_points
from plyground.jit import counts_references, inline, jit
from plyground.jit.bits import deposit, lowest_bit, popcount, wrapping_add
from plyground.util.errors import PlygroundError

Array = NDArray[Any]

ILLEGAL = -1
NO_LEGAL_ACTION = "A player is to move but has no legal action. Run check_game."
BAD_LIST = "legal_actions must give distinct whole numbers from 0 to num_actions - 1."


class TriedMoves:
    """Tries each action in turn. `listed` is scratch space for `num_actions` int64s."""

    num_actions: int
    is_legal: Any
    apply: Any
    legal_bits: Any
    no_points: Points
    #: Whether it is cheaper to list the legal actions than to ask about one.
    lists_actions = False
    #: Whether every action is a candidate. A loop that asks this can be unrolled.
    tries_every_action = True

    @inline
    def attempt(self, state: Any, action: int) -> tuple[bool, Any, Points]:
        """`is_legal` and `apply` in one. An illegal action leaves the state as it is."""
        if not self.is_legal(state, action):
            return False, state, self.no_points
        afterstate, points = self.apply(state, action)
        return True, afterstate, as_points(self, points)

    @inline
    def write_actions(self, state: Any, listed: Array) -> int:
        """List the legal actions in rising order, and return how many there are."""
        count = 0
        for action in range(self.num_actions):
            listed[count] = action  # The next overwrites an illegal one: no branch to predict.
            count += bool(self.is_legal(state, action))
        return count

    def random_action_in_one_pass(self, state: Any, uniform: float) -> int:
        """`random_action` for under 64 actions, which asks about each once and not twice."""
        legal = 0
        for action in range(self.num_actions):
            legal |= int(bool(self.is_legal(state, action))) << action
        picked = deposit(1 << (int(uniform * popcount(legal)) & 63), legal)
        if not picked:
            raise ValueError(NO_LEGAL_ACTION)
        return lowest_bit(picked)

    @inline
    def write_actions_from_bits(self, state: Any, listed: Array) -> int:
        """The same, for a game whose `legal_bits` has a bit for each legal action."""
        legal, count = self.legal_bits(state), 0
        while legal:
            action = lowest_bit(legal)
            if action >= self.num_actions:
                raise PlygroundError("legal_bits set a bit that is no action.")
            listed[count] = action
            legal &= wrapping_add(legal, -1)
            count += 1
        return count

    @inline
    def list_candidates(self, state: Any, listed: Array) -> int:
        """How many actions there are to try. They include all the legal ones, in rising order."""
        return self.num_actions

    @inline
    def try_candidate(self, state: Any, listed: Array, nth: int) -> tuple[int, Any, Points]:
        """The action, or ILLEGAL, with its afterstate and its points."""
        legal, afterstate, points = self.attempt(state, nth)
        return nth if legal else ILLEGAL, afterstate, points

    @inline
    def write_moves(self, state: Any, out: Any, end: int) -> int:
        """Write each legal move into the Moves `out` from row `end` on, and return the new end.

        There must be room for every action.
        """
        for nth in range(self.list_candidates(state, out.listed)):
            action, afterstate, points = self.try_candidate(state, out.listed, nth)
            if action != ILLEGAL:
                out.put(end, action, afterstate, points)
                end += 1
        return end

    @inline
    def is_well_formed(self, state: Any) -> bool:
        """Whether a state is safe to use. For our own games, whose code checks no bounds."""
        return True


class ListedMoves(TriedMoves):
    """Tries only what `write_actions` lists."""

    tries_every_action = False

    @inline
    def list_candidates(self, state: Any, listed: Array) -> int:
        return self.write_actions(state, listed)

    @inline
    def try_candidate(self, state: Any, listed: Array, nth: int) -> tuple[int, Any, Points]:
        action = int(listed[nth])
        afterstate, points = self.apply(state, action)
        return action, afterstate, as_points(self, points)


class FromLegalActions:
    """What a game gets when it writes `legal_actions`, unless it writes these too."""

    num_actions: int
    legal_actions: Any
    lists_actions = True
    list_candidates = ListedMoves.list_candidates
    try_candidate = ListedMoves.try_candidate

    @counts_references
    def is_legal(self, state: Any, action: int) -> bool:
        for legal in self.legal_actions(state):  # noqa: SIM110  (Numba has no generators here.)
            if legal == action:
                return True
        return False

    @counts_references
    def write_actions(self, state: Any, listed: Array) -> int:
        count = 0
        for action in self.legal_actions(state):
            if not 0 <= action < self.num_actions or count == self.num_actions:
                raise PlygroundError(BAD_LIST)
            place = count
            while place and listed[place - 1] >= action:
                if listed[place - 1] == action:
                    raise PlygroundError(BAD_LIST)
                listed[place] = listed[place - 1]
                place -= 1
            listed[place] = action
            count += 1
        return count

    @counts_references
    def write_mask(self, state: Any, out: Array) -> None:
        for action in self.legal_actions(state):
            if not 0 <= action < self.num_actions or out[action]:
                raise PlygroundError(BAD_LIST)
            out[action] = True

    @counts_references
    def random_action(self, state: Any, uniform: float) -> int:
        actions = self.legal_actions(state)
        if len(actions) == 0:
            raise ValueError(NO_LEGAL_ACTION)
        # By rank, so that the order of the list changes no seeded game.
        nth = int(uniform * len(actions))
        low = high = int(actions[nth])
        if _count_below(actions, low) != nth:
            low, high = 0, self.num_actions - 1
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (low, middle - 1) if _count_below(actions, middle) > nth else (middle, high)
        return low


@jit
@counts_references
def _count_below(actions: Any, bound: int) -> int:
    count = 0
    for action in actions:
        count += action < bound
    return count
