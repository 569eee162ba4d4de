"""Every player's points in an env's game, where each player has its own."""

from typing import Any

import gymnasium as gym
import numpy as np

from plyground.envs.env import GameEnv


class Scoreboard:
    """Make one after a reset, and `update` it after each step. In other games it stays empty.

    The stepper keeps only its last step's points. They are NaN here once a wrapper has taken
    several steps for one.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        inner, self._steps = env.unwrapped, -1
        is_kept = isinstance(inner, GameEnv) and inner.game.points_per_player
        self._episodes = inner.episodes if isinstance(inner, GameEnv) and is_kept else None
        #: Of the last step, and of the game so far.
        self.last = self.totals = np.zeros(self._episodes.game.players if self._episodes else 0)
        self.update()

    def update(self) -> None:
        if episodes := self._episodes:
            steps = int(episodes.steps[0])
            self.last = episodes.points[0] * {0: 0.0, 1: 1.0}.get(steps - self._steps, np.nan)
            self.totals, self._steps = self.totals + self.last, steps
