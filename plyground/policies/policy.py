"""What all policies share: observations in, actions out, and what the search saw."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.evaluator import Evaluator
from plyground.core.game import AnyGame, Array
from plyground.core.shaping import observation_space_of, observer_of, users_observation
from plyground.core.states import States
from plyground.core.streams import derive_seed, start_streams
from plyground.envs.hidden.gate import Audit, admit_planner, needs_veil
from plyground.envs.interop.unwrap import find_game, live_state, live_states, own_game
from plyground.envs.sameness import same_rules
from plyground.jit import Compiled, is_compiled
from plyground.jit.functions import is_ours
from plyground.policies.actions import checked_action, checked_masks
from plyground.policies.analysis import Analyses, Analysis
from plyground.policies.locking import Turns, take_turns
from plyground.policies.observation_reader import Reader, reader_for
from plyground.policies.positions import Positions
from plyground.policies.veil import Veil
from plyground.util.errors import PlygroundError, brief, check_bool

_FOR_ONE = ("search", "act", "sample")
_FOR_MANY = ("search_many", "act_many", "sample_many")
#: Attributes that stay as they are, whatever a base class's `__init__` sets them to.
_FALSE: Any = property(lambda self: False, lambda self, value: None)
_NONE: Any = property(lambda self: None, lambda self, value: None)
#: Making one takes half as long as a quick policy's whole move.
_NUMPY_ACTIONS = tuple(np.arange(256, dtype=np.int64))


class Policy:
    """Chooses actions in the game of `env`, which is an env, a vector env, an id or a Game.

    A subclass writes `search` or `act`, and `reseed` if it draws random numbers or remembers
    anything. One that gains from batches also writes `search_many`, and sets `batched`. Calls
    from several threads take turns. In a game that hides something, a subclass is given a state
    that the game's `resample` has drawn, and never the true one.
    """

    #: Whether many positions at once are far cheaper for each than one at a time.
    batched = False
    #: Set by a policy that is no more than this actor, which lets whole games run compiled.
    actor: Actor | None = None
    #: Whether it was allowed to look ahead from what a game hides.
    clairvoyant = False
    _is_an_actor = False
    _turns = Turns()
    _is_compiled = False
    _network_syncs: tuple[Any, ...] = ()
    _audit: Audit | None = None
    _veil: Veil | None = None
    #: Whether it looks ahead only from states that `resample` gave.
    _resamples = False
    _observation_reader: Reader | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        take_turns(cls, (*_FOR_ONE, *_FOR_MANY))
        if is_ours(cls) or not vars(cls).keys() & _FOR_ONE:
            return
        # Neither an inherited actor nor a batch may bypass a user's own way with one position.
        if cls._is_an_actor:
            cls.actor = _NONE
        if not vars(cls).keys() & _FOR_MANY:
            for name in _FOR_MANY:
                setattr(cls, name, getattr(Policy, name))
            cls.batched = _FALSE

    def __init__(self, env: Any) -> None:
        self.game = find_game(env)
        self._turns = Turns()
        # Only a game that cannot be rebuilt from an observation needs the env itself.
        can_rebuild = self.game.offers("from_observation") and not users_observation(self.game)
        self._env = None if can_rebuild else env
        self._observation_reader = reader_for(self.game) if can_rebuild else None
        if not is_ours(type(self)) and needs_veil(self.game):
            self._veil = Veil(self.game, type(self).__name__)

    @property
    def compiled(self) -> bool:
        """Whether it runs as machine code throughout. A network that is changed may cease to."""
        return self._is_compiled and not has_fallen_back(self._network_syncs)

    @compiled.setter
    def compiled(self, value: bool) -> None:
        self._is_compiled, self._network_syncs = value, network_syncs(*vars(self).values())

    def _looks_ahead(self, clairvoyant: bool) -> None:
        """Whatever plays moves out from the true state passes here, when it is made."""
        self.clairvoyant = check_bool("clairvoyant", clairvoyant)
        self._audit = None if self.clairvoyant else admit_planner(self.game, self._resamples)

    def _audit_moves(self, asked: Any, answer: Any) -> None:
        """`answer` is what one of the methods below returned, for one state or for many."""
        assert self._audit
        if isinstance(asked, Positions):
            actions = answer.actions if isinstance(answer, Analyses) else answer
            moves = list(zip(asked, actions, strict=True))
        else:
            moves = [(asked, answer.action if isinstance(answer, Analysis) else answer)]
        for state, action in moves:
            self._audit.check_move(state, checked_action(self.game, action, "The policy"))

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
        if self.batched:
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
        Given those, the action is one that they allow, or the call is refused.
        A finished game, which a vector env shows for one step, gets action 0. If not
        `deterministic`, a network draws from its probabilities and MCTS from its weights.
        """
        reader = self._observation_reader
        if action_masks is not None:
            return self._predict_within(observation, deterministic, action_masks), None
        if reader is not None and deterministic and reader.takes_as_it_is(observation):
            with self._turns:  # The commonest call, by the shortest way.
                mover, shown = reader.read(observation)
            if mover >= 0:
                action = self.act(shown)
                is_made = type(action) is int and 0 <= action < len(_NUMPY_ACTIONS)
                return _NUMPY_ACTIONS[action] if is_made else np.int64(action), None
        return self._actions(*self._positions_in(observation), deterministic), None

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

    def _actions(self, shown: Any, size: int | None, deterministic: bool) -> Any:
        if size is None:
            choose = self.act if deterministic else self.sample
            return np.int64(choose(shown) if self.game.to_move(shown) >= 0 else 0)
        actions = np.zeros(size, np.int64)
        if len(shown):
            actions[shown.rows] = (self.act_many if deterministic else self.sample_many)(shown)
        return actions

    def _predict_within(self, observation: Any, deterministic: bool, given: Any) -> Any:
        shown, size = self._positions_in(observation, given)
        masks = checked_masks(self.game, given, 1 if size is None else size)
        actions = self._actions(shown, size, deterministic)
        if size is None:
            if masks[0, actions] or self.game.to_move(shown) < 0:
                return actions
            return np.int64(self._choose_again(shown, masks[0], deterministic))
        for index in np.flatnonzero(~masks[shown.rows, actions[shown.rows]]).tolist():
            row, state = shown.rows[index], shown.states.get(index)
            actions[row] = self._choose_again(state, masks[row], deterministic)
        return actions

    def _choose_again(self, state: Any, mask: Array, deterministic: bool) -> int:
        allowed = mask & self.game.action_mask(state)
        if not allowed.any():
            raise PlygroundError(
                f"action_masks allows none of the legal actions, {self.game.legal_actions(state)}."
            )
        action = self._choose_among(state, allowed, deterministic)
        if action is None or not allowed[action]:
            raise PlygroundError(
                "The policy chose an action that action_masks forbids, and has no second choice "
                "among those that it allows. Leave action_masks out, or use a policy that takes "
                "masks or rates every action."
            )
        return action

    def _choose_among(self, state: Any, allowed: Array, deterministic: bool) -> int | None:
        """Its choice of these legal actions, now that its first choice was none of them."""
        if allowed.sum() == 1:
            return int(allowed.argmax())
        found = self.search_many(Positions.of(self.game, [state]))
        values = np.where(allowed & ~np.isnan(found.values[0]), found.values[0], -np.inf)
        weights = allowed * found.weights[0]
        if weights.any():
            return int(weights.argmax())
        return int(values.argmax()) if values.max() > -np.inf else None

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
        shape = observation_space_of(self.game).shape
        if shape is None:
            return [live_state(self._env, self.game, observation, mask)], False
        array = _numbers(observation)
        is_batch = is_batch_of(shape, array.shape)
        if self._env is None:
            rows = array if is_batch else [array]
            return [self.game.from_observation(row) for row in rows], is_batch
        if users_observation(self.game):
            return self._envs_own(array if is_batch else array[None]), is_batch
        if is_batch and len(array) != 1:
            return self._envs_own(array), True
        shown = array[0] if is_batch else observation
        return [live_state(self._env, self.game, shown, mask)], is_batch

    def _envs_own(self, observations: Array) -> list[Any]:
        states = live_states(self._env) if own_game(self._env) else []
        shown = [observer_of(self.game).observation(state) for state in states]
        if not np.array_equal(shown, observations):
            if named := users_observation(self.game):
                raise PlygroundError(
                    f"No state can be rebuilt from the observation {named.name}, so the policy can "
                    "take only the latest of the env that it was made from. Make it from the env "
                    "that it will play, or give states to its act or search."
                )
            raise PlygroundError(
                f"{self.game.env_id} cannot rebuild a state from an observation, so the only batch "
                "that the policy can take is the latest of the vector env that it was made for."
            )
        return states


def network_syncs(*parts: Any) -> tuple[Any, ...]:
    """What keeps each compiled network in these policies and compiled objects true to torch."""
    found: list[Any] = []
    for part in parts:
        if isinstance(part, Policy):
            found += part._network_syncs
        if isinstance(part, Compiled) and (layout := vars(part).get("_layout")):
            found += (one for one in layout.synchronizers if hasattr(one, "has_fallen_back"))
    return tuple(dict.fromkeys(found))


def has_fallen_back(syncs: tuple[Any, ...]) -> bool:
    return any(one.has_fallen_back() for one in syncs)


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
