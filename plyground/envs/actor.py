"""The Actor protocol: a policy that is quick enough to play rollouts."""

from typing import Any

from plyground.envs.evaluator import Evaluator
from plyground.envs.game import AnyGame, Array
from plyground.envs.states import States
from plyground.envs.streams import Streams
from plyground.jit import Compiled, inline, python_only

#: As a prior, an actor with no probabilities of its own gives its choice this much.
_PRIOR_OF_CHOICE = 0.75


class Actor(Compiled):
    """Chooses legal actions where a player is to move. This base class chooses at random."""

    #: Whether `choose_all` is far cheaper for each state than `choose`.
    batched = False

    def __init__(self, game: AnyGame) -> None:
        self.game = game
        self.streams = Streams()

    @inline
    def choose(self, state: Any) -> int:
        return self.game.random_action(state, self.streams.uniform(0))

    @inline
    def choose_all(self, states: States, count: int, out: Array) -> None:
        """`choose` for the first `count` states."""
        for index in range(count):
            out[index] = self.choose(states.get(index))

    def probabilities(self, states: States, count: int, out: Array) -> None:
        """A row of action weights for each state. Those of illegal actions are ignored."""
        for index in range(count):
            for action in range(self.game.num_actions):
                out[index, action] = (1 - _PRIOR_OF_CHOICE) / self.game.num_actions
            out[index, self.choose(states.get(index))] += _PRIOR_OF_CHOICE

    @python_only
    def seed(self, word: int) -> None:
        self.streams.seed(0, word)

    @python_only
    def own_evaluator(self) -> Evaluator | None:
        """The values that it acts on, which by default also finish its rollouts."""
        return None
