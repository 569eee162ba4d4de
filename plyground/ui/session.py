"""A game in progress, with undo."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plyground.core.game import TERMINAL
from plyground.core.view import GameView, SeatView, view_for
from plyground.envs.env import GameEnv
from plyground.envs.interop.unwrap import find_game, live_state
from plyground.envs.pasting.parsing import parse_position
from plyground.evaluate.env_game import seat_in, take_step
from plyground.evaluate.scoreboard import Scoreboard
from plyground.policies.grammar import name_of
from plyground.report.tables import env_title
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.matches import win_shares
from plyground.util.errors import PlygroundError, check_int
from plyground.util.files import read_text
from plyground.util.limits import MAX_SEED


class Session:
    """With the same seed and actions, it is the game that `compare` plays.

    With the file of a `position`, each game starts there, from the seat that is to move.
    A game that hides something is shown as its own seat sees it. `is_private` says that it does,
    where the game itself does not.
    """

    def __init__(
        self,
        env: str,
        env_kwargs: Mapping[str, Any],
        seed: int,
        position: Path | None = None,
        player: str = "you",
        is_private: bool = False,
    ) -> None:
        recipe = EnvRecipe(env, env_kwargs)
        self.title = env_title(recipe.id, recipe.kwargs)
        #: Who plays its own seat.
        self.player = player
        self.opponent = name_of(recipe.kwargs.get("opponent", "random"))
        self.env = recipe.make()
        self.game = find_game(self.env)
        self.is_private = self.game.has_rules and (is_private or self.game.declares_hidden())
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
        return seat_in(self.env)

    def restart(self, seed: int) -> None:
        self.seed = check_int("seed", seed, 0, MAX_SEED)
        info = self.env.reset(seed=self.seed)[1]
        self.score: float = info["score"] if self._episodes else 0.0
        if self._episodes and self._start is not None:
            self._episodes.start(0, self._start)
            self.score = 0.0
        self.view: GameView = view_for(self.game)
        if self.is_private:
            self.view = SeatView(self.game, self.seat)
        self.scoreboard = Scoreboard(self.env)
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
        self.scoreboard.update()
        self.moves += 1
        self.is_over, self.is_cut = terminated or truncated, truncated and not terminated

    def undo(self) -> bool:
        """Take back a move and its answer. The same move then meets the same chance."""
        if not self._history:
            return False
        _, snapshot = self._history.pop()
        if episodes := self._episodes:
            state, saved, self.score, self.scoreboard = snapshot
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
        points = self.scoreboard.totals.tolist()
        points = points or [self.score if seat == self.seat else -self.score for seat in (0, 1)]
        winners = [seat for seat, share in enumerate(win_shares(points)) if share]
        if len(winners) == len(points):
            return "Game over" if self.game.points_per_player else "A draw"
        *others, last = (f"{seat}" + f" ({self.name(seat)})" * named for seat in winners)
        return f"Players {', '.join(others)} and {last} win" if others else f"Player {last} wins"

    def _snapshot(self) -> Any:
        if episodes := self._episodes:
            counts = episodes.steps, episodes.illegal_steps, episodes.illegal_runs
            changing = episodes.streams.counters, episodes.scores, *counts
            saved = [(array, array.copy()) for array in changing]
            return self.state, saved, self.score, copy.copy(self.scoreboard)
        return None
