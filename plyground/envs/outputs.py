"""What an env shows of its episodes, written into arrays by compiled code."""

import numpy as np

from plyground.core.episodes import TERMINATED, TRUNCATED, Episodes
from plyground.core.game import TERMINAL, AnyGame, Array, shape_reward
from plyground.core.moves import ILLEGAL
from plyground.core.points import points_of
from plyground.core.shaping import make_observer, make_reward, rewarded
from plyground.core.states import States
from plyground.jit import Compiled, inline
from plyground.util.errors import PlygroundError


def refuse_looking_ahead(game: AnyGame) -> None:
    if game.declares_hidden():
        raise PlygroundError(
            f"{game.env_id} has hidden information, which its afterstates would give away."
        )


class EpisodeOutputs(Compiled):
    """Observations and masks must arrive full of zeros."""

    def __init__(self, episodes: Episodes) -> None:
        self.episodes = episodes.unopposed()
        self.game = episodes.game
        self.observer = make_observer(self.game)

    @inline
    def show(self, index: int, observation: Array, mask: Array) -> int:
        """Returns the game's statistic."""
        state = self.episodes.states.get(index)
        turn = self.game.to_move(state)
        self.observer.observe_as(state, self.episodes.viewer(index, turn), observation)
        if turn != TERMINAL:
            self.game.write_mask(state, mask)
        return self.game.statistic(state)

    def show_rows(self, rows: Array, observations: Array, masks: Array, statistics: Array) -> None:
        for row in range(len(rows)):
            index = max(rows[row], 0)  # Spares each use of it the test for a negative index.
            statistics[index] = self.show(index, observations[index, ...], masks[index])

    def write_ends(self, ends: Array) -> None:
        """Fill a row of terminations and a row of truncations."""
        for index in range(self.episodes.count):
            status = self.episodes.status[index]
            ends[0, index], ends[1, index] = status & TERMINATED, status & TRUNCATED

    def first_outside(self, actions: Array) -> int:
        """The first env whose action is outside the action space, or -1."""
        for index in range(self.episodes.count):
            if not 0 <= actions[index] < self.game.num_actions:
                return index
        return -1


class AfterstateOutputs(Compiled):
    """Where each action leads from these states. The arrays must arrive full of zeros."""

    def __init__(self, game: AnyGame, states: States) -> None:
        refuse_looking_ahead(game)
        self.states = states
        self.game, self.observer = rewarded(game), make_observer(game)
        self.reward = make_reward(game)
        self.listed = np.zeros(game.num_actions, np.int64)

    def show(self, observations: Array, rewards: Array, masks: Array, ends: Array) -> None:
        game = self.game
        for index in range(len(rewards)):
            state = self.states.get(index)
            mover = game.to_move(state)
            for nth in range(game.list_candidates(state, self.listed) if mover >= 0 else 0):
                action, afterstate, won = game.try_candidate(state, self.listed, nth)
                if action != ILLEGAL:
                    points = points_of(game, won, mover)
                    self.observer.observe(afterstate, observations[index, action, ...])
                    is_over = game.to_move(afterstate) == TERMINAL
                    if not is_over and game.is_goal(afterstate):
                        is_over, points = True, points + self.reward.final
                    rewards[index, action] = shape_reward(game.reward_kind, points)
                    masks[index, action], ends[index, action] = True, is_over


class LoneEpisode(Compiled):
    """Steps the first episode into arrays of its own: passing an array in takes longer."""

    def __init__(self, episodes: Episodes) -> None:
        self.episodes = episodes
        self.outputs = EpisodeOutputs(episodes)
        space = self.outputs.observer.observation_space
        self.observation = np.zeros(space.shape or (), space.dtype)
        self.mask = np.zeros(episodes.game.num_actions, np.int8)

    def step(self, action: int) -> tuple[float, bool, bool, float, int]:
        """The reward, terminated, truncated, and what `show` returns."""
        reward, status = self.episodes.step(0, action), self.episodes.status[0]
        score, statistic = self.show()
        return reward, bool(status & TERMINATED), bool(status & TRUNCATED), score, statistic

    @inline
    def show(self) -> tuple[float, int]:
        self.observation.fill(0)
        self.mask.fill(0)
        statistic = self.outputs.show(0, self.observation, self.mask)
        return float(self.episodes.scores[0]), statistic
