"""The Actor protocol: a policy as kernels see it, in rollouts and as an env's opponent."""

from typing import Any

import numpy as np

from plyground.core.batch import NETWORK_ROWS, Batch
from plyground.core.evaluator import Evaluator
from plyground.core.game import AnyGame, Array
from plyground.core.states import States
from plyground.core.streams import NOISE_STREAM, Streams, to_uniform
from plyground.jit import Compiled, inline, is_compiled, python_only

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
    def choose(self, state: Any, word: int) -> int:
        """An action that depends on nothing but the state and these 63 random bits."""
        return self.game.random_action(state, to_uniform(word))

    @inline
    def choose_all(self, states: States, count: int, words: Array, out: Array) -> None:
        for index in range(count):
            out[index] = self.choose(states.get(index), words[index])

    @inline
    def act(self, state: Any) -> int:
        """`choose`, with bits from the actor's own stream."""
        return self.choose(state, self.streams.word(0))

    @python_only
    def own_evaluator(self) -> Evaluator | None:
        """The values that it acts on, which by default also finish its rollouts."""
        return None

    @python_only
    def as_prior(self) -> Evaluator:
        return _ChoiceAsPrior(self)


class _ChoiceAsPrior(Evaluator):
    has_priors = True

    def __init__(self, actor: Actor) -> None:
        super().__init__(actor.game)
        self.actor = actor
        self.batched = actor.batched
        self.listed = np.zeros(self.game.num_actions, np.int64)

    def evaluate_batch(self, batch: Batch) -> None:
        for row in range(batch.size[0]):
            state = batch.states.get(row)
            if self.game.to_move(state) >= 0:
                count = self.game.write_actions(state, self.listed)
                for action in self.listed[:count]:
                    batch.priors[row, action] = (1 - _PRIOR_OF_CHOICE) / count
                choice = self.actor.choose(state, batch.word(row, NOISE_STREAM))
                batch.priors[row, choice] += _PRIOR_OF_CHOICE


class _Likeliest(Compiled):
    """The part of `PriorActor` that needs no evaluator, and so can always compile."""

    def __init__(self, game: AnyGame) -> None:
        rows = max(1, min(NETWORK_ROWS, (1 << 20) // game.num_actions))
        self.batch = Batch(game, rows, priors=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.batch.game,)  # The rest is scratch.

    def load(self, states: States, first: int, count: int) -> None:
        self.batch.size[0] = 0
        for index in range(first, min(count, first + self.batch.capacity)):
            self.batch.add(states.get(index), 0, index)

    def pick(self, row: int) -> int:
        priors, best = self.batch.priors[row], 0
        for action in range(1, len(priors)):
            best = action if priors[action] > priors[best] else best
        return best

    def pick_all(self, out: Array) -> None:
        for row in range(self.batch.size[0]):
            out[self.batch.origins[row]] = self.pick(row)


class _LikeliestInPython(_Likeliest):
    """Copies with NumPy, as passing `states` to machine code is as slow as a small network."""

    @python_only
    def load(self, states: States, first: int, count: int) -> None:
        rows = np.arange(first, min(count, first + self.batch.capacity))
        states.write_rows(rows, self.batch.states)
        self.batch.size[0], self.batch.origins[: len(rows)] = len(rows), rows


class PriorActor(Actor):
    """Takes the legal action with the highest prior. `critic` has the same network's values."""

    def __init__(self, prior: Evaluator, critic: Evaluator | None) -> None:
        super().__init__(prior.game)
        self.prior = prior
        self.critic = critic
        self.batched = prior.batched
        self.likeliest = (_Likeliest if is_compiled(prior) else _LikeliestInPython)(prior.game)

    def choose(self, state: Any, word: int) -> int:
        batch = self.likeliest.batch
        batch.size[0] = 0
        batch.add(state, 0, 0)
        self.prior.evaluate_batch(batch)
        return self.likeliest.pick(0)

    def choose_all(self, states: States, count: int, words: Array, out: Array) -> None:
        for first in range(0, count, self.likeliest.batch.capacity):
            self.likeliest.load(states, first, count)
            self.prior.evaluate_batch(self.likeliest.batch)
            self.likeliest.pick_all(out)

    def own_evaluator(self) -> Evaluator | None:
        return self.critic

    def as_prior(self) -> Evaluator:
        return self.prior
