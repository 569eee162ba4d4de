"""A batch of episodes in progress: the one implementation behind every env and `compare`."""

from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array, shape_reward, sign_for
from plyground.core.states import make_states
from plyground.core.streams import Streams
from plyground.jit import Compiled, inline

#: What a step ends in. The last two can come together.
RUNNING, TERMINATED, TRUNCATED = 0, 1, 2
RANDOM_SEAT = -1
NO_LIMIT = 2**62

_PROGRESS = np.dtype(
    [("score", "f8"), ("moves", "i8"), ("steps", "i8"), ("illegal_run", "i8"), ("seat", "i8")],
    align=True,
)


class Episodes(Compiled):
    """Each episode waits at the agent's turn; chance and the opponent move in between."""

    def __init__(
        self,
        game: AnyGame,
        count: int,
        *,
        opponent: Actor,
        seat: int,
        max_illegal_moves: int,
        illegal_terminates: bool,
        max_steps: int,
    ) -> None:
        self.game = game
        self.count = count
        self.opponent = opponent
        self.seat = seat
        self.max_illegal_moves = max_illegal_moves
        self.illegal_terminates = illegal_terminates
        self.max_steps = max_steps
        self.states = make_states(game, count)
        self.streams = Streams(count)
        self.progress = np.zeros(count, _PROGRESS)
        self.status = np.zeros(count, np.uint8)

    def restart(self, index: int) -> None:
        seat = self.seat
        if self.game.players == 2 and seat == RANDOM_SEAT:
            seat = self.streams.word(index) & 1
        self.start(index, self.game.initial_state(), seat)

    def start(self, index: int, state: Any, seat: int) -> None:
        progress = self.progress[index]
        progress["seat"] = max(seat, 0)
        progress["moves"] = progress["steps"] = progress["illegal_run"] = 0
        state, progress["score"] = self.await_agent(index, state)
        self.states.put(index, state)
        self.status[index] = RUNNING

    @inline
    def await_agent(self, index: int, state: Any) -> tuple[Any, float]:
        """Play until the agent's turn or the end. Returns that state and the agent's points."""
        game, seat, points = self.game, self.progress[index]["seat"], 0.0
        while True:
            mover = game.to_move(state)
            if mover == CHANCE:
                outcome = game.sample(state, self.streams.uniform(index))
                points += sign_for(game, 0, seat) * game.chance_points(state, outcome)
                state = outcome
            elif game.players == 2 and mover == 1 - seat:
                action = self.opponent.choose(state, self.streams.word(index))
                state, lost = game.apply(state, action)
                points -= lost
            else:
                return state, points

    @inline
    def step(self, index: int, action: int) -> float:
        """Take an action within the action space. Returns the reward and sets `status`."""
        game, progress = self.game, self.progress[index]
        state, legal, points, reward = self.states.get(index), False, 0.0, 0.0
        if game.to_move(state) != TERMINAL:
            legal, state, points = game.attempt(state, action)
        if legal:
            state, later_points = self.await_agent(index, state)
            self.states.put(index, state)
            reward = shape_reward(game.reward_kind, points + later_points)
            progress["score"] += points + later_points
            progress["moves"] += 1
        progress["steps"] += 1
        progress["illegal_run"] = 0 if legal else progress["illegal_run"] + 1

        status = RUNNING
        if (
            game.to_move(state) == TERMINAL
            or game.is_goal(state)
            or (not legal and self.illegal_terminates)
        ):
            status = TERMINATED
        elif progress["illegal_run"] >= self.max_illegal_moves:
            status = TRUNCATED
        if progress["steps"] >= self.max_steps:
            status |= TRUNCATED
        self.status[index] = status
        return reward

    @inline
    def show(self, index: int, observation: Array, mask: Array) -> tuple[float, int]:
        """Fill a zeroed observation and mask. Returns the score and the game's statistic."""
        state = self.states.get(index)
        self.game.observe(state, observation)
        if self.game.to_move(state) != TERMINAL:
            self.game.write_mask(state, mask)
        return self.progress[index]["score"], self.game.statistic(state)

    def step_all(self, actions: Array, restart_ended: bool, rewards: Array, ends: Array) -> None:
        """`ends` gets a row of terminations and a row of truncations."""
        for index in range(self.count):
            if restart_ended and self.status[index] != RUNNING:
                self.restart(index)
                rewards[index] = 0.0
            else:
                rewards[index] = self.step(index, actions[index])
            status = self.status[index]
            ends[0, index], ends[1, index] = status & TERMINATED, status & TRUNCATED

    def restart_all(self, chosen: Array) -> None:
        for index in range(self.count):
            if chosen[index]:
                self.restart(index)

    def show_all(self, observations: Array, masks: Array, scores: Array, statistics: Array) -> None:
        for index in range(self.count):
            shown = self.show(index, observations[index, ...], masks[index])
            scores[index], statistics[index] = shown

    def first_outside(self, actions: Array) -> int:
        """The first env whose action is outside the action space, or -1."""
        for index in range(self.count):
            if not 0 <= actions[index] < self.game.num_actions:
                return index
        return -1


class LoneEpisode(Compiled):
    """Steps the first episode into arrays of its own: passing an array in takes longer."""

    def __init__(self, episodes: Episodes) -> None:
        self.episodes = episodes
        self.observation = episodes.game.observation(episodes.game.initial_state())
        self.mask = np.zeros(episodes.game.num_actions, np.int8)

    def step(self, action: int) -> tuple[float, bool, bool, float, int]:
        """The reward, terminated, truncated, and what `show` returns."""
        reward, status = self.episodes.step(0, action), self.episodes.status[0]
        score, statistic = self.show()
        return float(reward), bool(status & TERMINATED), bool(status & TRUNCATED), score, statistic

    @inline
    def show(self) -> tuple[float, int]:
        self.observation.fill(0)
        self.mask.fill(0)
        score, statistic = self.episodes.show(0, self.observation, self.mask)
        return float(score), statistic
