"""Outside agents that know a game in other terms: through an env's wrappers, or by `adapt`."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space, iterate

from plyground.core.actor import Actor
from plyground.core.game import CHANCE, AnyGame, Array
from plyground.envs.foreign.plain import Snapshot
from plyground.envs.foreign.relabelled import View, WrappedView
from plyground.envs.game2048 import Game2048
from plyground.envs.unwrap import live_masks, live_states
from plyground.policies.analysis import Analysis
from plyground.policies.policy import Policy
from plyground.util.errors import PlygroundError, brief, check_bool, check_choice

Board = Callable[[Array], Any]


class ThroughWrappers(Policy):
    """An agent that is shown what the wrappers show, with masks in their order of actions."""

    game: WrappedView

    def __init__(self, env: Any, agent: Policy) -> None:
        super().__init__(agent.game)
        self.agent = agent
        self.wrapped = env

    def search(self, state: Any) -> Analysis:
        return Analysis(self.act(state))

    def act(self, state: Any) -> int:
        return self.agent.act(self._checked(state))

    def sample(self, state: Any) -> int:
        return self.agent.sample(self._checked(state))

    def reseed(self, word: int) -> None:
        self.agent.reseed(word)

    def warm_up(self, state: Any) -> None:
        self.agent.warm_up(state)

    def as_actor(self) -> Actor:
        raise self._not_in_a_search()

    def _checked(self, state: Any) -> Snapshot:
        if not isinstance(state, Snapshot):
            raise self._not_in_a_search()
        return state

    def _not_in_a_search(self) -> PlygroundError:
        return PlygroundError(
            f"Only the env's own position comes through {', '.join(self.game.effects.names)}. "
            "Inside another policy, give this agent its view of the game with plyground.adapt."
        )

    def _live_states(self) -> list[Any]:
        with suppress(gym.error.ResetNeeded):
            return live_states(self.wrapped)
        return []

    def _states(self, observation: Any, mask: Any = None) -> tuple[list[Any], bool]:
        view, count = self.game, getattr(self.wrapped, "num_envs", 0)
        if (shape := view.observation_space.shape) is None:
            is_batch = bool(count)
            batch = batch_space(view.observation_space, count or 1)
            rows = list(iterate(batch, observation)) if is_batch else [observation]
        elif shape in (np.shape(observation), np.shape(observation)[1:]):
            is_batch = np.shape(observation) != shape
            rows = list(observation) if is_batch else [observation]
        else:
            raise PlygroundError(
                f"The policy was made for observations of shape {shape}, or a batch of them, "
                f"not {np.shape(observation)}. Make it from the env that it will play."
            )
        effects = view.effects
        if effects.changes_observations or not view.rules.offers("from_observation"):
            states = self._live_states()
        else:
            states = [view.rules.from_observation(np.asarray(row)) for row in rows]
        if len(states) != len(rows):
            raise PlygroundError(
                f"Through wrappers, legal actions are read from the env, which is playing "
                f"{len(states)} game(s), not {len(rows)}. Make the policy from the env that "
                "it will play."
            )
        if mask is None and effects.has_masks:
            mask = live_masks(self.wrapped)
        masks = [None] * len(rows) if mask is None else np.reshape(mask, (len(rows), -1))
        return [view.show(*one) for one in zip(rows, states, masks, strict=True)], is_batch


@dataclass(frozen=True)
class Adaptation:
    """What `adapt` returns. `make_policy` joins it to a game."""

    agent: Any
    actions: tuple[str | int, ...] | None
    board: str | Board | None
    flat: bool

    @property
    def __name__(self) -> str:
        if isinstance(self.agent, str | os.PathLike):
            return str(self.agent)
        return str(getattr(self.agent, "__name__", type(self.agent).__name__))


def adapt(
    agent: Any,
    *,
    actions: str | Sequence[str | int] | None = None,
    board: str | Board | None = None,
    flat: bool = False,
) -> Any:
    """An agent that was made for another env of the same game, as a policy for ours.

    agent: a function `f(obs, mask)`, an object with `predict`, a torch module or an SB3 zip.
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


class Adapted(Policy):
    """`build(view)` makes the agent's policy. `space` is its own, if it states one."""

    def __init__(
        self, env: Any, how: Adaptation, space: Any, build: Callable[[View], Policy]
    ) -> None:
        super().__init__(env)
        self.board, self.flat = how.board, how.flat
        self.order = _order(self.game, how.actions)
        if how.board is not None and not isinstance(self.game, Game2048):
            raise PlygroundError(f"board describes 2048, not {self.game.env_id}.")
        self._dtype = space.dtype if space is not None and space.dtype.kind == "f" else None
        state = self.game.initial_state()
        while self.game.to_move(state) == CHANCE:
            state = self.game.sample(state, 0.5)
        shape = np.shape(self._observation(state))
        if space is None:
            space = gym.spaces.Box(-np.inf, np.inf, shape)
        elif space.shape != shape:
            raise PlygroundError(
                f"The agent takes observations of shape {space.shape}, and these have {shape}. "
                "Change adapt's board or flat."
            )
        self.agent = build(View(self.game, space, len(self.order)))

    def search(self, state: Any) -> Analysis:
        return Analysis(self.act(state))

    def act(self, state: Any) -> int:
        return self.order[self.agent.act(self._show(state))]

    def sample(self, state: Any) -> int:
        return self.order[self.agent.sample(self._show(state))]

    def reseed(self, word: int) -> None:
        self.agent.reseed(word)

    def warm_up(self, state: Any) -> None:
        self.agent.warm_up(self._show(state))

    def _show(self, state: Any) -> Snapshot:
        mask = self.game.action_mask(state)[self.order]
        return Snapshot(self._observation(state), mask, 0.0, False)

    def _observation(self, state: Any) -> Any:
        if self.board is None or not isinstance(self.game, Game2048):
            shown = self.game.observation(state)
        else:
            shown = np.array(self.game.tiles(state), np.int64)
            if callable(self.board):
                shown = self.board(shown)
            elif self.board == "exponents":
                shown = np.log2(np.maximum(shown, 1)).astype(np.int64)
        if self._dtype:
            shown = np.asarray(shown, self._dtype)
        return np.ravel(shown) if self.flat else shown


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
