"""What all policies share: observations in, actions out, and what the search saw."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.evaluator import Evaluator
from plyground.core.game import AnyGame, Array
from plyground.core.states import States
from plyground.core.streams import derive_seed, start_streams
from plyground.envs.sameness import same_rules
from plyground.envs.unwrap import find_game, live_state, live_states, own_game
from plyground.jit import is_compiled
from plyground.policies.actions import checked_action
from plyground.policies.analysis import Analyses, Analysis
from plyground.policies.locking import Turns, take_turns
from plyground.policies.observation_reader import Reader, reader_for
from plyground.policies.positions import Positions
from plyground.util.errors import PlygroundError, brief

_FOR_ONE = ("search", "act", "sample")
_FOR_MANY = ("search_many", "act_many", "sample_many")
#: Making one takes half as long as a quick policy's whole move.
_NUMPY_ACTIONS = tuple(np.arange(256, dtype=np.int64))


class Policy:
    """Chooses actions in the game of `env`, which is an env, a vector env, an id or a Game.

    A subclass writes `search` or `act`, and `reseed` if it draws random numbers or remembers
    anything. One that gains from batches also writes `search_many`, and sets `batched`. Calls
    from several threads take turns.
    """

    #: Whether it runs as machine code throughout.
    compiled = False
    #: Set by a policy that is no more than this actor, which lets whole games run compiled.
    actor: Actor | None = None
    _turns = Turns()
    _observation_reader: Reader | None = None
    _gains_from_batches = _is_one_at_a_time = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        take_turns(cls, (*_FOR_ONE, *_FOR_MANY, "reseed", "warm_up", "prove"))
        # A batch must not bypass a subclass's own way with one position.
        if vars(cls).keys() & _FOR_MANY:
            cls._is_one_at_a_time = False
        elif vars(cls).keys() & _FOR_ONE:
            cls._is_one_at_a_time = True
            for name in _FOR_MANY:
                setattr(cls, name, getattr(Policy, name))

    def __init__(self, env: Any) -> None:
        self.game = find_game(env)
        self._turns = Turns()
        # Only a game that cannot be rebuilt from an observation needs the env itself.
        self._env = None if self.game.offers("from_observation") else env
        self._observation_reader = reader_for(self.game)

    @property
    def batched(self) -> bool:
        """Whether many positions at once are far cheaper for each than one at a time."""
        return self._gains_from_batches and not self._is_one_at_a_time

    @batched.setter
    def batched(self, value: bool) -> None:
        self._gains_from_batches = value

    # One state of `game`, in which a player is to move.

    def search(self, state: Any) -> Analysis:
        """Analyse a state of `game` in which a player is to move."""
        if type(self).act is Policy.act:
            raise NotImplementedError(f"{type(self).__name__} must write search or act.")
        return Analysis(self.act(state))

    def act(self, state: Any) -> int:
        """The action for a state of `game` in which a player is to move."""
        return self.search(state).action

    def sample(self, state: Any) -> int:
        """An action drawn from the policy's distribution, if it has one. Otherwise `act`'s."""
        return self.act(state)

    # Many of them.

    def search_many(self, positions: Positions) -> Analyses:
        found = Analyses.blank(len(positions), self.game.num_actions)
        for row, state in enumerate(self._each(positions)):
            analysis = self.search(state)
            found.actions[row] = checked_action(self.game, analysis.action, "The policy")
            found.values[row, list(analysis.values)] = list(analysis.values.values())
            found.visits[row, list(analysis.visits)] = list(analysis.visits.values())
        return found.finish(positions.masks())

    def act_many(self, positions: Positions) -> Array:
        if self.batched and not self._is_one_at_a_time:
            return self.search_many(positions).actions
        return np.array([self.act(state) for state in self._each(positions)], np.int64)

    def sample_many(self, positions: Positions) -> Array:
        if type(self).sample is Policy.sample:
            return self.act_many(positions)
        return np.array([self.sample(state) for state in self._each(positions)], np.int64)

    # Between games.

    def seed(self, seed: int | None = None) -> None:
        """Start afresh, as for a new game. The stream is unrelated to an env's with this seed."""
        self.reseed(derive_seed(seed, "policy"))

    def reseed(self, word: int) -> None:
        """Forget everything, and restart the random stream from these 63 bits."""

    def warm_up(self, state: Any) -> None:
        """Compile what `act` needs, so that no clock counts it. `seed` again afterwards."""
        self.act(state)

    # Inside another policy or an env.

    def _check_made_for(self, env: Any) -> None:
        """Refuse an env whose rules are not those that this policy was made for."""
        check_same_rules(self.game, find_game(env))

    def for_env(self, env: Any) -> "Policy":
        """This policy, to play in another env of the same rules."""
        return self

    def as_actor(self) -> Actor:
        """This policy as a rollout policy or a prior."""
        return self.actor or PolicyActor(self)

    def as_opponent(self) -> Actor:
        """This policy as an env's opponent, for which an illegal move is an error."""
        return self.actor if self.actor and is_compiled(self.actor) else _Opponent(self)

    def own_evaluator(self) -> Evaluator | None:
        """The values that it acts on, if it has any."""
        return self.actor.own_evaluator() if self.actor else None

    # From observations.

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """An action for one observation, or an array of them for a batch, as in SB3.

        The rules give the legal actions, so only a plain Gymnasium env needs `action_masks`.
        A finished game, which a vector env shows for one step, gets action 0. If not
        `deterministic`, a network draws from its probabilities and MCTS from its weights.
        """
        reader = self._observation_reader
        if reader is not None and deterministic and reader.takes_as_it_is(observation):
            with self._turns:  # The commonest call, by the shortest way.
                mover, shown = reader.read(observation)
            if mover >= 0:
                action = self.act(shown)
                is_made = type(action) is int and 0 <= action < len(_NUMPY_ACTIONS)
                return _NUMPY_ACTIONS[action] if is_made else np.int64(action), None
        shown, size = self._positions_in(observation, action_masks)
        if size is None:
            choose = self.act if deterministic else self.sample
            return np.int64(choose(shown) if self.game.to_move(shown) >= 0 else 0), None
        actions = np.zeros(size, np.int64)
        if len(shown):
            actions[shown.rows] = (self.act_many if deterministic else self.sample_many)(shown)
        return actions, None

    def analyze(self, observation: Any) -> Analysis:
        """Each legal action's value and visits in one position, with the search's size."""
        state, size = self._positions_in(observation)
        if size is not None:
            raise PlygroundError("analyze takes one observation. For a batch, use analyze_batch.")
        return self.analyze_state(state)

    def analyze_batch(self, observations: Any) -> Analyses:
        """`analyze` for a batch of observations, as arrays, with a policy target for each."""
        positions, size = self._positions_in(observations)
        if size is None:
            raise PlygroundError("analyze_batch takes a batch. For one observation, use analyze.")
        found = Analyses.blank(size, self.game.num_actions)
        if len(positions):
            found[positions.rows] = self.search_many(positions)
        return found

    def analyze_state(self, state: Any) -> Analysis:
        """`analyze` for a state of `game`."""
        if self.game.to_move(state) < 0:
            raise PlygroundError("The game is over in this position: no action is legal.")
        started = time.perf_counter()
        analysis = self.search(state)
        analysis.seconds, analysis.compiled = time.perf_counter() - started, self.compiled
        return analysis

    def _each(self, positions: Positions) -> Iterator[Any]:
        return iter(positions)

    def _positions_in(self, observation: Any, mask: Any = None) -> tuple[Any, int | None]:
        """A state and None. Or, for a batch, the Positions of its live games and its length."""
        if self._observation_reader:
            with self._turns:
                if found := self._observation_reader.take(observation):
                    return found
        states, is_batch = self._states(observation, mask)
        if not is_batch:
            return states[0], None
        rows = [row for row, state in enumerate(states) if self.game.to_move(state) >= 0]
        live = [states[row] for row in rows]
        return Positions.of(self.game, live, np.array(rows, np.int64)), len(states)

    def _states(self, observation: Any, mask: Any = None) -> tuple[list[Any], bool]:
        """The states that an observation or a batch of them shows, and which it was."""
        shape = self.game.observation_space.shape
        if shape is None:
            return [live_state(self._env, self.game, observation, mask)], False
        array = _numbers(observation)
        is_batch = is_batch_of(shape, array.shape)
        if self._env is None:
            rows = array if is_batch else [array]
            return [self.game.from_observation(row) for row in rows], is_batch
        if is_batch and len(array) != 1:
            return self._envs_own(array), True
        shown = array[0] if is_batch else observation
        return [live_state(self._env, self.game, shown, mask)], is_batch

    def _envs_own(self, observations: Array) -> list[Any]:
        states = live_states(self._env) if own_game(self._env) else []
        shown = [self.game.observation(state) for state in states]
        if not np.array_equal(shown, observations):
            raise PlygroundError(
                f"{self.game.env_id} cannot rebuild a state from an observation, so the only batch "
                "that the policy can take is the latest of the vector env that it was made for."
            )
        return states


def is_batch_of(shape: tuple[int, ...], given: tuple[int, ...]) -> bool:
    """Whether `given` is the shape of a batch of observations, and not that of one."""
    if shape not in (given, given[1:]):
        raise PlygroundError(
            f"The policy was made for observations of shape {shape}, or a batch of them, "
            f"not {given}. Make it from the env that it will play."
        )
    return given != shape


def check_same_rules(own: AnyGame, other: AnyGame) -> None:
    if not same_rules(own, other):
        raise PlygroundError(
            f"The policy was made for {own.env_id or type(own).__name__} {dict(own.arguments)}, "
            f"whose rules are not those of {other.env_id or type(other).__name__} "
            f"{dict(other.arguments)}. Make it from this env."
        )


def _numbers(observation: Any) -> Array:
    try:
        if (array := np.asarray(observation)).dtype.kind in "biuf":
            return array
    except ValueError:
        pass
    raise PlygroundError(f"An observation is an array of numbers, not {brief(observation)}.")


class PolicyActor(Actor):
    """Any policy as an actor. It is reseeded for each choice, so one serves many games."""

    role = "The rollout policy"

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy.game)
        self.policy = policy
        self.batched = policy.batched

    def choose(self, state: Any, word: int) -> int:
        self.policy.reseed(int(word))
        return self.legal(state, self.policy.act(state), word)

    def choose_all(self, states: States, count: int, words: Array, out: Array) -> None:
        if not (self.batched and count):
            return super().choose_all(states, count, words, out)
        out[:count] = self.policy.act_many(Positions(states, count, start_streams(words[:count])))
        in_space = np.clip(out[:count], 0, self.game.num_actions - 1)
        is_legal = states.masks(count)[np.arange(count), in_space] & (in_space == out[:count])
        for index in np.flatnonzero(~is_legal).tolist():
            out[index] = self.legal(states.get(index), out[index], words[index])

    def legal(self, state: Any, action: Any, word: int) -> int:
        action = checked_action(self.game, action, self.role)
        return action if self.game.is_legal(state, action) else self.instead(state, action, word)

    def instead(self, state: Any, action: int, word: int) -> int:
        """An illegal action would waste the rollout's step, and must never reach `apply`."""
        return super().choose(state, word)

    def own_evaluator(self) -> Evaluator | None:
        return self.policy.own_evaluator()


class _Opponent(PolicyActor):
    role = "The opponent"

    def instead(self, state: Any, action: int, word: int) -> int:
        raise PlygroundError(
            f"The opponent chose the illegal action {action} in this position:\n"
            f"{self.game.render_text(state)}"
        )
