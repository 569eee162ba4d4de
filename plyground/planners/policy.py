"""What all policies share: observations in, actions out, and what the search saw."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plyground.envs.actor import Actor
from plyground.envs.evaluator import Evaluator
from plyground.envs.game import AnyGame, Array
from plyground.envs.streams import derive_seed
from plyground.envs.unwrap import find_game, live_state
from plyground.errors import PlygroundError, brief
from plyground.planners.turns import Turns, take_turns


@dataclass
class Analysis:
    """What a policy made of one position. `values` and `visits` have a key for each legal action.

    Values are in the evaluator's units. A policy that values nothing leaves them empty.
    """

    action: int
    values: dict[int, float] = field(default_factory=dict)
    visits: dict[int, int] = field(default_factory=dict)
    depth: int = 0
    nodes: int = 0
    seconds: float = 0.0
    #: Whether it ran as machine code throughout.
    compiled: bool = False


class Policy:
    """Chooses actions in the game of `env`, which is an env, a vector env, an id or a Game.

    A subclass writes `search`, and `reseed` if it draws random numbers or remembers anything.
    """

    #: Whether it runs as machine code throughout.
    compiled = False
    #: Set by a policy that is no more than this actor, which lets whole games run compiled.
    actor: Actor | None = None
    _turns = Turns()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        take_turns(cls, ("search", "act", "sample", "reseed", "warm_up", "prove"))

    def __init__(self, env: Any) -> None:
        self.game = find_game(env)
        self._turns = Turns()
        # Only a game that cannot be rebuilt from an observation needs the env itself.
        self._env = None if self.game.offers("from_observation") else env

    def search(self, state: Any) -> Analysis:
        """Analyse a state of `game` in which a player is to move."""
        raise NotImplementedError

    def act(self, state: Any) -> int:
        """The action for a state of `game` in which a player is to move."""
        return self.search(state).action

    def sample(self, state: Any) -> int:
        """An action drawn from the policy's distribution, if it has one. Otherwise `act`'s."""
        return self.act(state)

    def seed(self, seed: int | None = None) -> None:
        """Start afresh, as for a new game. The stream is unrelated to an env's with this seed."""
        self.reseed(derive_seed(seed, "policy"))

    def reseed(self, word: int) -> None:
        """Forget everything, and restart the random stream from these 63 bits."""
        if self.actor is not None:
            self.actor.seed(word)

    def warm_up(self, state: Any) -> None:
        """Compile what `act` needs, so that no clock counts it. `seed` again afterwards."""
        self.act(state)

    def as_actor(self) -> Actor:
        """This policy as a rollout policy or a prior."""
        return self.actor or _PolicyActor(self)

    def own_evaluator(self) -> Evaluator | None:
        """The values that it acts on, if it has any."""
        return self.actor.own_evaluator() if self.actor else None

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
        A finished game, which a vector env shows for one step, gets action 0.
        """
        states, is_batch = self._states(observation, action_masks)
        choose = self.act if deterministic else self.sample
        actions = [choose(one) if self.game.to_move(one) >= 0 else 0 for one in states]
        return np.array(actions, np.int64) if is_batch else np.int64(actions[0]), None

    def analyze(self, observation: Any) -> Analysis:
        """Each legal action's value and visits in one position, with the search's size."""
        states, is_batch = self._states(observation)
        if is_batch:
            raise PlygroundError("analyze takes one observation, not a batch.")
        return self.analyze_state(states[0])

    def analyze_state(self, state: Any) -> Analysis:
        """`analyze` for a state of `game`."""
        if self.game.to_move(state) < 0:
            raise PlygroundError("The game is over in this position: no action is legal.")
        started = time.perf_counter()
        analysis = self.search(state)
        analysis.seconds, analysis.compiled = time.perf_counter() - started, self.compiled
        return analysis

    def _states(self, observation: Any, mask: Any = None) -> tuple[list[Any], bool]:
        """The states that an observation or a batch of them shows, and which it was."""
        shape = self.game.observation_space.shape
        if shape is None:
            return [live_state(self._env, self.game, observation, mask)], False
        array = _numbers(observation)
        is_batch = array.shape != shape
        if is_batch and (array.shape[1:] != shape or not array.ndim):
            raise PlygroundError(
                f"The policy was made for observations of shape {shape}, or a batch of them, "
                f"not {array.shape}. Make it from the env that it will play."
            )
        if self._env is None:
            rows = array if is_batch else [array]
            return [self.game.from_observation(row) for row in rows], is_batch
        if is_batch and len(array) != 1:
            raise PlygroundError(
                f"{self.game.env_id} cannot rebuild a state from an observation, so the policy "
                "reads the env that it was made for and cannot take a batch."
            )
        shown = array[0] if is_batch else observation
        return [live_state(self._env, self.game, shown, mask)], is_batch


def _numbers(observation: Any) -> Array:
    try:
        if (array := np.asarray(observation)).dtype.kind in "biuf":
            return array
    except ValueError:
        pass
    raise PlygroundError(f"An observation is an array of numbers, not {brief(observation)}.")


class BadAction(PlygroundError):
    """A policy returned something that is outside the action space."""


def checked_action(game: AnyGame, action: Any, source: str) -> int:
    """An action from a user's code, as an int within the action space."""
    array = np.asarray(action)
    if array.size == 1 and array.dtype.kind in "iu" and 0 <= array.item() < game.num_actions:
        return int(array.item())
    raise BadAction(
        f"{source} returned {brief(action)}, "
        f"but an action is a whole number from 0 to {game.num_actions - 1}."
    )


class _PolicyActor(Actor):
    def __init__(self, policy: Policy) -> None:
        super().__init__(policy.game)
        self.policy = policy

    def choose(self, state: Any) -> int:
        action = checked_action(self.game, self.policy.act(state), "The rollout policy")
        # An illegal action would waste the rollout's step, and must never reach `apply`.
        return action if self.game.is_legal(state, action) else super().choose(state)

    def seed(self, word: int) -> None:
        super().seed(word)
        self.policy.reseed(word + 1)

    def own_evaluator(self) -> Evaluator | None:
        return self.policy.own_evaluator()
