"""A game in progress, with undo."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plyground.core.game import TERMINAL
from plyground.core.view import view_for
from plyground.envs.env import GameEnv
from plyground.envs.interop.unwrap import find_game, live_state
from plyground.envs.pasting.parsing import parse_position
from plyground.evaluate.env_game import take_step
from plyground.policies.grammar import name_of
from plyground.report.tables import env_title
from plyground.runs.portable import EnvRecipe
from plyground.util.errors import PlygroundError, check_int
from plyground.util.files import read_text
from plyground.util.limits import MAX_SEED


class Session:
    """With the same seed and actions, it is the game that `compare` plays.

    With the file of a `position`, each game starts there, from the seat that is to move.
    """

    def __init__(
        self,
        env: str,
        env_kwargs: Mapping[str, Any],
        seed: int,
        position: Path | None = None,
        player: str = "you",
    ) -> None:
        recipe = EnvRecipe(env, env_kwargs)
        self.title = env_title(recipe.id, recipe.kwargs)
        #: Who plays its own seat.
        self.player = player
        self.opponent = name_of(recipe.kwargs.get("opponent", "random"))
        self.env = recipe.make()
        self.game = find_game(self.env)
        self.view = view_for(self.game)
        inner = self.env.unwrapped
        self._episodes = inner.episodes if isinstance(inner, GameEnv) else None
        if position and not self._episodes:
            raise PlygroundError(f"{recipe.id} is a plain env, which cannot start at a position.")
        self._start = position and parse_position(self.game, read_text(position), str(position))
        self.restart(seed)

    @property
    def state(self) -> Any:
        return live_state(self.env, self.game)

    @property
    def seat(self) -> int:
        return int(self._episodes.seats[0]) if self._episodes else 0

    def restart(self, seed: int) -> None:
        self.seed = check_int("seed", seed, 0, MAX_SEED)
        info = self.env.reset(seed=self.seed)[1]
        self.score: float = info["score"] if self._episodes else 0.0
        if self._episodes and self._start is not None:
            self._episodes.start(0, self._start)
            self.score = 0.0
        self.moves = 0
        self.is_over = self.game.to_move(self.state) == TERMINAL
        #: Whether it is over by the env's limit, and not by its rules.
        self.is_cut = False
        #: The action of each move that can be undone, and what it changed.
        self._history: list[tuple[int, Any]] = []

    def step(self, action: int, undoable: bool = False) -> None:
        if undoable:
            self._history.append((action, self._snapshot()))
        self.score, terminated, truncated = take_step(self.env, action, self.score)
        self.moves += 1
        self.is_over, self.is_cut = terminated or truncated, truncated and not terminated

    def undo(self) -> bool:
        """Take back a move and its answer. The same move then meets the same chance."""
        if not self._history:
            return False
        _, snapshot = self._history.pop()
        if episodes := self._episodes:
            state, saved, self.score = snapshot
            for array, before in saved:
                array[:] = before
            episodes.states.put(0, state)
            self.moves, self.is_over, self.is_cut = self.moves - 1, False, False
        else:  # A plain Gymnasium env can only be played again from its seed.
            history = self._history
            self.restart(self.seed)
            for action, _ in history:
                self.step(action, undoable=True)
        return True

    def name(self, seat: int) -> str:
        return self.player if seat == self.seat else self.opponent

    def outcome(self, named: bool = False) -> str:
        if self.game.players == 1 or self.game.to_move(self.state) != TERMINAL:
            return "Game over"
        winner = self.seat if self.score > 0 else 1 - self.seat
        who = f" ({self.name(winner)})" * named
        return f"Player {winner}{who} wins" if self.score else "A draw"

    def _snapshot(self) -> Any:
        if episodes := self._episodes:
            counts = episodes.steps, episodes.illegal_steps, episodes.illegal_runs
            changing = episodes.streams.counters, episodes.scores, *counts
            return self.state, [(array, array.copy()) for array in changing], self.score
        return None
