"""Agents that know a game in other terms: through an env's wrappers, or as `adapt` describes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space, iterate

from plyground.core.actor import Actor
from plyground.core.chance import Dice, let_chance_move
from plyground.core.game import AnyGame, Array
from plyground.core.shaping import observer_of, users_observation
from plyground.core.states import states_of
from plyground.envs.interop.observed import ObservedGame, WrappedGame
from plyground.envs.interop.plain import Snapshot
from plyground.envs.interop.unwrap import find_game, live_masks, live_states, wrapped_game
from plyground.policies.analysis import Analyses
from plyground.policies.grammar import name_of
from plyground.policies.kinds import Kind, is_sb3, kind_of
from plyground.policies.policy import Policy, check_same_rules, is_batch_of
from plyground.policies.positions import Positions
from plyground.util.errors import PlygroundError, brief, check_bool, check_choice


class Adapter(Policy):
    """Hands each position on to `agent`, which plays an ObservedGame."""

    def __init__(self, env: Any, agent: Policy, order: Sequence[int]) -> None:
        super().__init__(env)
        self.agent, self.batched = agent, agent.batched
        #: Our number for each of the agent's actions.
        self.order = np.array(order, np.int64)

    def act(self, state: Any) -> int:
        return int(self.order[self.agent.act(self._show(state))])

    def sample(self, state: Any) -> int:
        return int(self.order[self.agent.sample(self._show(state))])

    def act_many(self, positions: Positions) -> Array:
        return self.order.take(self.agent.act_many(self._show_all(positions)))

    def sample_many(self, positions: Positions) -> Array:
        return self.order.take(self.agent.sample_many(self._show_all(positions)))

    def search_many(self, positions: Positions) -> Analyses:
        found, theirs = self.agent.search_many(self._show_all(positions)), self.order.argsort()
        return Analyses(
            self.order[found.actions],
            found.weights[:, theirs],
            found.values[:, theirs],
            found.visits[:, theirs],
            found.root_values,
        )

    def reseed(self, word: int) -> None:
        self.agent.reseed(word)

    def warm_up(self, state: Any) -> None:
        self.agent.warm_up(self._show(state))

    def _choose_among(self, state: Any, allowed: Array, deterministic: bool) -> int | None:
        theirs = self.agent._choose_among(self._show(state), allowed[self.order], deterministic)
        return None if theirs is None else int(self.order[theirs])

    def _show(self, state: Any) -> Snapshot:
        raise NotImplementedError

    def _show_all(self, positions: Positions) -> Positions:
        shown = states_of(self.agent.game, [self._show(state) for state in positions])
        return replace(positions, states=shown)


class ThroughWrappers(Adapter):
    """An agent that is shown what the wrappers show, with masks in their order of actions.

    `make_bare` makes it for the game itself, if the wrappers are not known to change anything.
    """

    game: WrappedGame

    def __init__(
        self, env: Any, agent: Policy, make_bare: Callable[[], Policy] | None = None
    ) -> None:
        super().__init__(agent.game, agent, range(agent.game.num_actions))
        self.wrapped, self._make_bare = env, make_bare

    @cached_property
    def _bare(self) -> Policy:
        if self._make_bare is None:
            raise self._not_in_a_search()
        return self._make_bare()

    def _check_made_for(self, env: Any) -> None:
        seen, effects = wrapped_game(env, always=True), self.game.effects
        if self._make_bare and not (seen and seen.effects):
            return self._bare._check_made_for(env)
        if seen is None or seen.effects != effects:
            raise PlygroundError(
                f"The policy was made for an env in {self._names}, and this env has "
                "other wrappers or none. Make it from this env."
            )
        check_same_rules(self.game.rules, seen.rules)

    def for_env(self, env: Any) -> Policy:
        return self._bare if self._make_bare and not wrapped_game(env) else self

    def as_actor(self) -> Actor:
        return self._bare.as_actor()

    def act(self, state: Any) -> int:
        return super().act(state) if isinstance(state, Snapshot) else self._bare.act(state)

    def _show(self, state: Any) -> Snapshot:
        if not isinstance(state, Snapshot):
            raise self._not_in_a_search()
        return state

    @property
    def _names(self) -> str:
        return ", ".join(self.game.effects.names) or self.game.env_id

    def _not_in_a_search(self) -> PlygroundError:
        return PlygroundError(
            f"Only the env's own position comes through {self._names}. "
            "Inside another policy, give this agent its view of the game with plyground.adapt."
        )

    def _live_states(self) -> list[Any]:
        with suppress(gym.error.ResetNeeded):
            return live_states(self.wrapped)
        return []

    def _states(self, observation: Any, mask: Any = None) -> tuple[list[Any], bool]:
        seen, count = self.game, getattr(self.wrapped, "num_envs", 0)
        if (shape := seen.observation_space.shape) is None:
            is_batch = bool(count)
            batch = batch_space(seen.observation_space, count or 1)
            rows = list(iterate(batch, observation)) if is_batch else [observation]
        else:
            is_batch = is_batch_of(shape, np.shape(observation))
            rows = list(observation) if is_batch else [observation]
        effects = seen.effects
        states = None
        are_own = not (effects.changes_observations or users_observation(seen.rules))
        if are_own and seen.rules.offers("from_observation"):
            with suppress(PlygroundError):  # It is no position, so a wrapper has changed it.
                states = [seen.rules.from_observation(np.asarray(row)) for row in rows]
        if states is None:
            states = self._live_states()
        if len(states) != len(rows):
            raise PlygroundError(
                f"Through wrappers, legal actions are read from the env, which is playing "
                f"{len(states)} game(s), not {len(rows)}. Make the policy from the env that "
                "it will play."
            )
        if mask is None and effects.has_masks:
            mask = live_masks(self.wrapped)
        masks = [None] * len(rows) if mask is None else np.reshape(mask, (len(rows), -1))
        return [seen.show(*one) for one in zip(rows, states, masks, strict=True)], is_batch


Board = Callable[[Array], Any]


@dataclass(frozen=True)
class Adaptation:
    """What `adapt` returns. `make_policy` joins it to a game."""

    agent: Any
    actions: tuple[str | int, ...] | None
    board: str | Board | None
    flat: bool

    @property
    def __name__(self) -> str:
        return name_of(self.agent)


def adapt(
    agent: Any,
    *,
    actions: str | Sequence[str | int] | None = None,
    board: str | Board | None = None,
    flat: bool = False,
) -> Any:
    """An agent that was made for another env of the same game, as a policy for ours.

    agent: a function `f(obs, mask)`, perhaps `batched`, an object with `predict`, a torch module
        or an SB3 zip.
    actions: what its actions 0, 1, ... mean, as in "up down left right", or as our numbers.
        Its masks come in that order too.
    board: what it sees of 2048: "tiles" (face values, 0 where empty), "exponents", or a function
        of the array of face values. By default it sees the env's observation.
    flat: whether it sees that as one row.
    """
    if isinstance(actions, str):
        actions = actions.replace(",", " ").split()
    if not (actions is None or np.ndim(actions) == 1):
        raise PlygroundError(f"actions is a list of names or numbers, not {brief(actions)}.")
    if not (board is None or callable(board)):
        board = check_choice("board", board, ("tiles", "exponents"))
    order = None if actions is None else tuple(actions)
    return Adaptation(agent, order, board, check_bool("flat", flat))


class Adapted(Adapter):
    """`build(agent, observed_game)` makes the agent's policy."""

    def __init__(
        self, env: Any, how: Adaptation, agent: Any, build: Callable[[Any, ObservedGame], Policy]
    ) -> None:
        self.game = game = find_game(env)
        self.board, self.flat = how.board, how.flat
        order, space = _order(game, how.actions), _own_space(agent)
        if how.board is not None and not hasattr(game, "tiles"):
            raise PlygroundError(
                f"board describes 2048, or a game with a tiles(state) method, not {game.env_id}."
            )
        self._dtype = space.dtype if space is not None and space.dtype.kind == "f" else None
        state = let_chance_move(game, game.initial_state(), Dice(lambda: 0.5), 0, 0.0)[0]
        shape = np.shape(self._observation(state))
        if space is None:
            space = gym.spaces.Box(-np.inf, np.inf, shape)
        elif space.shape != shape:
            raise PlygroundError(
                f"The agent takes observations of shape {space.shape}, and these have {shape}. "
                "Change adapt's board or flat."
            )
        super().__init__(env, build(agent, ObservedGame(game, space, len(order))), order)

    def _show(self, state: Any) -> Snapshot:
        mask = self.game.action_mask(state)[self.order]
        return Snapshot(self._observation(state), mask, 0.0, False)

    def _observation(self, state: Any) -> Any:
        if self.board is None:
            shown = observer_of(self.game).observation(state)
        else:
            shown = np.array(cast(Any, self.game).tiles(state), np.int64)
            if callable(self.board):
                shown = self.board(shown)
            elif self.board == "exponents":
                shown = np.log2(np.maximum(shown, 1)).astype(np.int64)
        if self._dtype:
            shown = np.asarray(shown, self._dtype)
        return np.ravel(shown) if self.flat else shown


def _own_space(agent: Any) -> Any:
    """The observations that an agent says it takes, or None."""
    if not is_sb3(agent):
        return getattr(agent, "observation_space", None)
    from plyground.models.sb3.preprocessing import TrainingEnv

    return (TrainingEnv(agent) if kind_of(agent) is Kind.SB3 else agent.training).spaces[0]


def _order(game: AnyGame, actions: tuple[str | int, ...] | None) -> list[int]:
    """Our number for each of the agent's actions."""
    every = list(range(game.num_actions))
    if actions is None:
        return every
    known = {name: a for a in every for name in (str(a), game.action_name(a).lower())}
    order = [known[check_choice("action", str(action), known)] for action in actions]
    if sorted(order) != every:
        raise PlygroundError(
            f"actions must name each of {game.env_id}'s {game.num_actions} actions once, "
            f"not {brief(actions)}."
        )
    return order
