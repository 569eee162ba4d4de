"""The batch stepper: chance, endings and restarts for every env, match and self-play.

A step has two halves. `move` stops at the afterstate, and `finish` lets chance and any opponent
move and settles the reward. Each episode has a random stream of its own, so it goes the same way
alone as among others.
"""

import types
from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.chance import let_chance_move
from plyground.core.game import TERMINAL, AnyGame, Array, shape_reward, sign_for
from plyground.core.states import make_states
from plyground.core.streams import Streams
from plyground.jit import Compiled, inline, python_only

#: What a step ends in. The last two can come together.
RUNNING, TERMINATED, TRUNCATED = 0, 1, 2
RANDOM_SEAT, EVERY_SEAT = -1, -2
NO_LIMIT = 2**62


class Episodes(Compiled):
    """Episodes that stop at every player's turn. Callers keep actions within the action space.

    `streams` replaces the episodes' own with any `Uniforms`. `seat` is for `Opposed`.
    """

    def __init__(
        self,
        game: AnyGame,
        count: int,
        *,
        max_illegal_moves: int = NO_LIMIT,
        illegal_terminates: bool = False,
        max_steps: int = NO_LIMIT,
        seat: int = EVERY_SEAT,
        streams: Any = None,
    ) -> None:
        self.game = game
        self.count = count
        self.max_illegal_moves = max_illegal_moves
        self.illegal_terminates = illegal_terminates
        self.max_steps = max_steps
        self.seat = seat
        self.states = make_states(game, count)
        self.streams: Streams = streams or Streams(count)
        self.status = np.zeros(count, np.uint8)
        #: Whose score it is: the caller's seat against an opponent, and otherwise player 0.
        self.seats, self.scores = np.zeros(count, np.int64), np.zeros(count)
        #: The steps so far, the legal ones among them, and the illegal ones since the last legal.
        self.steps, self.moves, self.illegal_runs = (np.zeros(count, np.int64) for _ in range(3))
        #: Of the last step: who took it, and that player's reward.
        self.movers, self.rewards = np.zeros(count, np.int64), np.zeros(count)
        #: Its points: the mover's for the move itself, and player 0's for what followed.
        self.move_points, self.later_points = np.zeros(count), np.zeros(count)
        self.halfway = np.zeros(count, np.bool_)

    # One episode.

    def restart(self, index: int) -> None:
        self.begin(index, self.game.initial_state(), self.seat)
        self.finish(index)

    def start(self, index: int, state: Any) -> None:
        """Start from a position. Against an opponent, the caller takes the seat to move."""
        self.begin(index, state, 0 if self.seat == EVERY_SEAT else max(self.game.to_move(state), 0))
        self.finish(index)

    @inline
    def step(self, index: int, action: int) -> float:
        self.move(index, action)
        self.finish(index)
        return float(self.rewards[index])

    # Many of them. `rows` is an array of distinct indices, and `actions` has one for each.

    @python_only
    def restart_rows(self, rows: Array) -> None:
        self.unopposed().begin_rows(rows)
        self.finish_all()

    @python_only
    def step_rows(self, rows: Array, actions: Array) -> None:
        self.unopposed().move_rows(rows, actions)
        self.finish_all()

    def begin_rows(self, rows: Array) -> None:
        for row in range(len(rows)):
            self.begin(rows[row], self.game.initial_state(), self.seat)

    def move_rows(self, rows: Array, actions: Array) -> None:
        """The first half of `step_rows`. An episode that has ended begins again instead."""
        for row in range(len(rows)):
            if self.status[rows[row]] == RUNNING:
                self.move(rows[row], actions[row])
            else:
                self.begin(rows[row], self.game.initial_state(), self.seat)

    def finish_all(self) -> None:
        """The second half, for every episode that is between the two."""
        for index in range(self.count):
            if self.halfway[index]:
                self.finish(index)

    # The halves.

    def begin(self, index: int, state: Any, seat: int) -> None:
        if seat == RANDOM_SEAT:
            seat = self.streams.word(index) & 1
        self.states.put(index, state)
        self.seats[index] = self.movers[index] = max(seat, 0)
        self.steps[index] = self.moves[index] = self.illegal_runs[index] = 0
        self.scores[index] = self.move_points[index] = self.later_points[index] = 0.0
        self.status[index], self.halfway[index] = RUNNING, True

    @inline
    def move(self, index: int, action: int) -> None:
        row = np.uint64(index)
        if self.halfway[row]:  # An exception cut the last step short, so this one completes it.
            return
        state, legal, points = self.states.get(index), False, 0.0
        mover = self.game.to_move(state)
        if mover != TERMINAL:
            legal, state, points = self.game.attempt(state, action)
            self.movers[row] = mover
        if legal:
            self.states.put(index, state)
            self.moves[row] += 1
        self.steps[row] += 1
        self.illegal_runs[row] = 0 if legal else self.illegal_runs[row] + 1
        self.move_points[row], self.later_points[row] = points if legal else 0.0, 0.0
        self.halfway[row] = True

    @inline
    def roll(self, index: int) -> int:
        """Let chance move. Returns whose turn it then is."""
        row = np.uint64(index)
        state, mover, self.later_points[row] = let_chance_move(
            self.game, self.states.get(index), self.streams, index, self.later_points[row]
        )
        self.states.put(index, state)
        return mover

    @inline
    def finish(self, index: int) -> None:
        game, row = self.game, np.uint64(index)
        is_over, mover = self.roll(index) == TERMINAL, self.movers[row]
        points = self.move_points[row] + sign_for(game, 0, mover) * self.later_points[row]
        self.scores[row] += sign_for(game, mover, self.seats[row]) * points
        reward, status, illegal_run = 0.0, RUNNING, self.illegal_runs[row]
        if self.steps[row]:
            if not illegal_run:
                reward = shape_reward(game.reward_kind, points)
            is_over = is_over or game.is_goal(self.states.get(index))
            if is_over or (illegal_run and self.illegal_terminates):
                status = TERMINATED
            elif illegal_run >= self.max_illegal_moves:
                status = TRUNCATED
            if self.steps[row] >= self.max_steps:
                status |= TRUNCATED
        self.rewards[row], self.status[row], self.halfway[row] = reward, status, False

    @python_only
    def unopposed(self) -> "Episodes":
        """The same episodes without their opponent, which may be Python while they compile."""
        return self

    @python_only
    def twin(self, count: int) -> "Episodes":
        """A new batch of another size, with the same rules and opponent."""
        names = "max_illegal_moves", "illegal_terminates", "max_steps", "seat"
        return Episodes(self.game, count, **{name: getattr(self, name) for name in names})

    @python_only
    def restart_all(self, chosen: Array) -> None:
        self.restart_rows(np.flatnonzero(chosen))

    @types.DynamicClassAttribute
    def progress(self) -> Array:
        columns = [self.scores, self.moves, self.steps, self.illegal_runs, self.seats]
        return np.rec.fromarrays(columns, names="score,moves,steps,illegal_run,seat")


class _Replies(Compiled):
    """The episodes that wait for their opponent, and its random words and actions for them."""

    def __init__(self, episodes: Episodes) -> None:
        self.episodes = episodes
        self.states = make_states(episodes.game, episodes.count)
        self.rows, self.words, self.actions = (np.zeros(episodes.count, np.int64) for _ in range(3))

    @inline
    def is_due(self, index: int) -> bool:
        return bool(self.episodes.roll(index) == 1 - self.episodes.seats[index])

    @inline
    def play(self, index: int, action: int) -> None:
        episodes = self.episodes
        state, points = episodes.game.apply(episodes.states.get(index), action)
        episodes.states.put(index, state)
        episodes.later_points[index] += points if episodes.seats[index] else -points

    def play_and_gather(self, answered: int) -> int:
        """Play the actions of those gathered last time. Returns how many wait now."""
        episodes, waiting = self.episodes, 0
        for row in range(answered):
            self.play(self.rows[row], self.actions[row])
        for index in range(episodes.count):
            if episodes.halfway[index] and self.is_due(index):
                self.states.put(waiting, episodes.states.get(index))
                self.rows[waiting], self.words[waiting] = index, episodes.streams.word(index)
                waiting += 1
        return waiting


class Opposed(Episodes):
    """Episodes that stop only at the caller's seat. A batch's opponent is asked once for all."""

    def __init__(self, episodes: Episodes, opponent: Actor) -> None:
        vars(self).update(episodes.__getstate__())
        self.opponent = opponent
        self.replies = _Replies(episodes)

    @inline
    def finish(self, index: int) -> None:
        while self.replies.is_due(index):
            action = self.opponent.choose(self.states.get(index), self.streams.word(index))
            self.replies.play(index, action)
        self.replies.episodes.finish(index)

    def finish_all(self) -> None:
        replies = self.replies
        waiting = replies.play_and_gather(0)
        while waiting:
            self.opponent.choose_all(replies.states, waiting, replies.words, replies.actions)
            waiting = replies.play_and_gather(waiting)
        replies.episodes.finish_all()

    def unopposed(self) -> Episodes:
        return self.replies.episodes

    def twin(self, count: int) -> Episodes:
        return Opposed(super().twin(count), self.opponent)
