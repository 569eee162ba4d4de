"""`adapt`: an agent that was made for another env of the same game."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import gymnasium as gym
import numpy as np

from plyground.core.chance import Dice, let_chance_move
from plyground.core.game import AnyGame, Array
from plyground.envs.foreign.plain import Snapshot
from plyground.envs.foreign.relabelled import View
from plyground.envs.unwrap import find_game
from plyground.policies.grammar import name_of
from plyground.policies.policy import Policy
from plyground.policies.recognition import Kind, is_sb3, kind_of
from plyground.policies.relays import Relay
from plyground.util.errors import PlygroundError, brief, check_bool, check_choice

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


class Adapted(Relay):
    """`build(agent, view)` makes the agent's policy."""

    def __init__(
        self, env: Any, how: Adaptation, agent: Any, build: Callable[[Any, View], Policy]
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
        super().__init__(env, build(agent, View(game, space, len(order))), order)

    def _show(self, state: Any) -> Snapshot:
        mask = self.game.action_mask(state)[self.order]
        return Snapshot(self._observation(state), mask, 0.0, False)

    def _observation(self, state: Any) -> Any:
        if self.board is None:
            shown = self.game.observation(state)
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
    from plyground.models.sb3.sight import Training

    return (Training(agent) if kind_of(agent) is Kind.SB3 else agent.training).spaces[0]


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
