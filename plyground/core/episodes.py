"""The batch stepper: chance, endings and restarts for every env, match and self-play.

A step has two halves. The first stops at the afterstate, and the second lets chance and any
opponent move and settles the reward. Each episode has a random stream of its own, so it goes
the same way alone as among others.
"""

from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.chance import let_chance_move
from plyground.core.game import TERMINAL, AnyGame, Array, shape_reward, sign_for
from plyground.core.points import Points, add_points, points_of
from plyground.core.shaping import UsersReward, make_reward
from plyground.core.starts import Curriculum, Starts, make_starts
from plyground.core.states import make_states
from plyground.core.streams import Streams
from plyground.jit import Compiled, Fixed, inline, is_compiled, python_only

#: What a step ends in. The last two can come together.
RUNNING, TERMINATED, TRUNCATED = 0, 1, 2
RANDOM_SEAT, EVERY_SEAT, NEXT_SEAT = -1, -2, -3
NO_LIMIT = 2**62

#: The first half of a step: who moved, the points, the steps so far, and the illegal run.
_Move = tuple[int, float, int, int]


class Episodes(Compiled):
    """Episodes that stop at every player's turn. Callers keep actions within the action space.

    `streams` replaces the episodes' own with any `Uniforms`. `seat` is for `Opposed`.
    Without a `curriculum`, every episode starts at the opening.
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
        curriculum: Curriculum | None = None,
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
        #: The steps so far, the illegal ones among them, and those since the last legal one.
        self.steps, self.illegal_steps = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self.illegal_runs = np.zeros(count, np.int64)
        #: Of the last step: who took it, and that player's reward.
        self.movers, self.rewards = np.zeros(count, np.int64), np.zeros(count)
        #: Its points: the mover's for the move itself, and player 0's for what followed.
        self.move_points, self.later_points = np.zeros(count), np.zeros(count)
        #: Where each player has its own points: all of theirs, for the whole step.
        self.is_per_player = Fixed(game.points_per_player)
        self.points = np.zeros((count, game.players * self.is_per_player))
        self.halfway = np.zeros(count, np.bool_)
        self.starts = make_starts(game, count, curriculum)
        self.has_starts = Fixed(type(self.starts) is not Starts)
        self.python = {"curriculum": curriculum}  # Where compiled code does not look.
        self.reward = make_reward(game)
        self.is_shaped = Fixed(isinstance(self.reward, UsersReward))
        #: Under a user's reward, the last step's parts as with the points, and the `final` that
        #: the second has yet to pay if the game ends.
        self.move_rewards, self.later_rewards, self.finals = np.zeros((3, count))

    # One episode.

    @python_only
    def seed_seats(self, rows: Array | int, seeds: Any) -> None:
        """Where seats go round, an episode that is started with a seed has that seed's seat."""
        if self.seat == NEXT_SEAT:
            self.seats[rows] = (np.asarray(seeds, object) - 1) % self.game.players

    @inline
    def viewer(self, index: int, turn: int) -> int:
        """Whose observation the caller gets. With no one to move, that of the next seat."""
        if self.seat != EVERY_SEAT:
            return int(self.seats[index])
        return turn if turn >= 0 else int(self.movers[index] + 1) % self.game.players

    def restart(self, index: int) -> None:
        self.begin_anew(index)
        self.finish(index)

    def start(self, index: int, state: Any) -> None:
        """Start from a position. Against an opponent, the caller takes the seat to move."""
        self.begin(index, state, 0 if self.seat == EVERY_SEAT else max(self.game.to_move(state), 0))
        self.finish(index)

    @inline
    def step(self, index: int, action: int) -> float:
        """Both halves, with nothing stored in between, which lets LLVM share their work."""
        state, mover, legal, points = self.attempt(index, action)
        state, turn, later = self.proceed(index, state, 0.0) if legal else (state, mover, 0.0)
        return self.settle(index, self.count_move(index, mover, legal, points), state, turn, later)

    # Many of them. `rows` is an array of distinct indices, and `actions` has one for each.

    @python_only
    def restart_rows(self, rows: Array) -> None:
        self.status[rows] = TERMINATED
        self.step_rows(rows, rows)

    def step_rows(self, rows: Array, actions: Array) -> None:
        """An episode that has ended starts again instead."""
        for row in range(len(rows)):
            index = max(rows[row], 0)  # Spares each use of it the test for a negative index.
            if self.status[index] == RUNNING:
                self.step(index, actions[row])
            else:
                self.restart(index)

    def move_rows(self, rows: Array, actions: Array) -> None:
        """The first half of `step_rows`. After an exception in the second, it waits for that."""
        for row in range(len(rows)):
            index = rows[row]
            if self.status[index] != RUNNING:
                self.begin_anew(index)
            elif not self.halfway[index]:
                state, mover, legal, points = self.attempt(index, actions[row])
                self.count_move(index, mover, legal, points)
                self.states.put(index, state)
                self.later_points[index], self.halfway[index] = 0.0, True

    def finish_all(self) -> None:
        """The second half, for every episode that is between the two."""
        for index in range(self.count):
            if self.halfway[index]:
                self.finish(index)

    # The parts of a step.

    @inline
    def begin_anew(self, index: int) -> None:
        state, seat = self.starts.pick(index, self.streams), self.seat
        if self.has_starts and EVERY_SEAT != seat < 0 and not self.starts.is_whole[index]:
            seat = self.game.to_move(state)
        self.begin(index, state, seat)

    @inline
    def begin(self, index: int, state: Any, seat: int) -> None:
        if seat == RANDOM_SEAT:
            seat = self.streams.word(index) % self.game.players
        elif seat == NEXT_SEAT:
            seat = (self.seats[index] + 1) % self.game.players
        self.clear_points(index)
        self.states.put(index, state)
        row = np.uint64(index)
        self.seats[row] = self.movers[row] = max(seat, 0)
        self.steps[row] = self.illegal_steps[row] = self.illegal_runs[row] = 0
        self.scores[row] = self.move_points[row] = self.later_points[row] = 0.0
        self.status[row], self.halfway[row] = RUNNING, True

    @inline
    def attempt(self, index: int, action: int) -> tuple[Any, int, bool, float]:
        """The afterstate, the mover, whether the move is legal, and its points."""
        state = self.states.get(index)
        mover = self.game.to_move(state)
        self.clear_points(index)
        if self.is_shaped:
            self.move_rewards[index] = self.later_rewards[index] = 0.0
            self.finals[index] = 0.0 if mover == TERMINAL else self.reward.final
        if mover == TERMINAL:
            return state, mover, False, 0.0
        action = int(action)  # In Python rules, `1 << action` would wrap round for NumPy's int.
        legal, afterstate, won = self.game.attempt(state, action)
        points = points_of(self.game, won, mover)
        if self.is_per_player and legal:
            self.credit(index, won)
        if self.is_shaped and legal:
            self.reward_move(index, state, action, afterstate, points)
        return (afterstate, mover, True, points) if legal else (state, mover, False, 0.0)

    @inline
    def clear_points(self, index: int) -> None:
        for player in range(self.game.players * self.is_per_player):
            self.points[index, player] = 0.0

    @inline
    def credit(self, index: int, won: Points) -> None:
        for player in range(self.game.players):
            self.points[index, player] += points_of(self.game, won, player)

    @inline
    def reward_move(self, index: int, state: Any, action: int, after: Any, points: float) -> None:
        reward = self.reward.of_move(state, action, after, points)
        if self.finals[index] and self.game.to_move(after) == TERMINAL:
            reward, self.finals[index] = reward + self.finals[index], 0.0
        self.move_rewards[index] = reward

    @inline
    def reply(self, index: int, state: Any, action: int) -> tuple[Any, float]:
        """An opponent's move: its afterstate, and player 0's points."""
        afterstate, won = self.game.apply(state, int(action))
        if self.is_per_player:
            self.credit(index, won)
            return afterstate, 0.0
        points, sign = points_of(self.game, won, 0), sign_for(self.game, 1, self.seats[index])
        if self.is_shaped:  # `settle` adds the points back, with those of chance.
            reward = self.reward.of_move(state, action, afterstate, points)
            self.later_rewards[index] += sign * (reward - points)
        return afterstate, sign * points

    @inline
    def count_move(self, index: int, mover: int, legal: bool, points: float) -> _Move:
        row, mover, illegal_run = np.uint64(index), max(mover, 0), 0
        if not legal:
            illegal_run = self.illegal_runs[row] + 1
            self.illegal_steps[row] += 1
        steps = self.steps[row] + 1
        self.movers[row], self.move_points[row] = mover, points
        self.steps[row], self.illegal_runs[row] = steps, illegal_run
        return mover, points, steps, illegal_run

    @inline
    def roll(self, index: int, state: Any, points: float) -> tuple[Any, int, float]:
        """Let chance move. Returns the state, who moves there, and `points` plus player 0's."""
        game = self.game
        so_far = add_points(game, game.no_points, points)
        state, turn, won = let_chance_move(game, state, self.streams, index, so_far)
        if self.is_per_player:
            self.credit(index, won)
            return state, turn, 0.0
        return state, turn, points_of(game, won, 0)

    #: Play on to where the episode stops.
    proceed = roll

    def finish(self, index: int) -> None:
        row = np.uint64(index)
        state, turn, points = self.proceed(index, self.states.get(index), self.later_points[row])
        move = self.movers[row], self.move_points[row], self.steps[row], self.illegal_runs[row]
        self.settle(index, move, state, turn, points)

    @inline
    def settle(self, index: int, move: _Move, state: Any, turn: int, later_points: float) -> float:
        game, row = self.game, np.uint64(index)
        mover, move_points, steps, illegal_run = move
        is_over = turn == TERMINAL or game.is_goal(state)
        self.states.put(index, state)
        points = move_points + sign_for(game, 0, mover) * later_points
        scored = sign_for(game, mover, self.seats[row]) * points
        if self.is_per_player:
            points, scored = self.points[index, mover], self.points[index, self.seats[row]]
            later_points = points - move_points
        self.later_points[row] = later_points
        self.scores[row] += scored
        reward, status = 0.0, RUNNING
        if steps:
            if not illegal_run:
                reward = shape_reward(game.reward_kind, points)
            if is_over or (illegal_run and self.illegal_terminates):
                status = TERMINATED
            elif illegal_run >= self.max_illegal_moves:
                status = TRUNCATED
            if steps >= self.max_steps:
                status |= TRUNCATED
            if self.is_shaped:
                self.later_rewards[row] += later_points + (status & TERMINATED) * self.finals[row]
                reward = self.move_rewards[row] + sign_for(game, 0, mover) * self.later_rewards[row]
            if self.has_starts and not is_over:
                self.starts.remember(index, state)
        self.rewards[row], self.status[row], self.halfway[row] = reward, status, False
        return float(reward)

    @python_only
    def unopposed(self) -> "Episodes":
        """The same episodes without their opponent, which may be Python while they compile."""
        return self

    @python_only
    def resized(self, count: int) -> "Episodes":
        """A new batch of another size, with the same rules and opponent."""
        names = "max_illegal_moves", "illegal_terminates", "max_steps", "seat"
        rules = {name: getattr(self, name) for name in names}
        return Episodes(self.game, count, **rules, curriculum=self.python["curriculum"])


class _Replies(Compiled):
    """The episodes that wait for their opponent, and its random words and actions for them."""

    def __init__(self, episodes: Episodes) -> None:
        self.episodes = episodes
        self.states = make_states(episodes.game, episodes.count)
        self.rows, self.words, self.actions = (np.zeros(episodes.count, np.int64) for _ in range(3))

    def play_and_gather(self, answered: int) -> int:
        """Play the actions of those gathered last time. Returns how many wait now."""
        episodes, points, waiting = self.episodes, self.episodes.later_points, 0
        for row in range(answered):
            index = self.rows[row]
            state, won = episodes.reply(index, self.states.get(row), self.actions[row])
            episodes.states.put(index, state)
            points[index] += won
        for index in range(episodes.count):
            if episodes.halfway[index]:
                state = episodes.states.get(index)
                state, turn, points[index] = episodes.proceed(index, state, points[index])
                episodes.states.put(index, state)
                if turn >= 0 and turn != episodes.seats[index]:
                    self.states.put(waiting, state)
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
    def proceed(self, index: int, state: Any, points: float) -> tuple[Any, int, float]:
        seat = self.seats[index]
        while True:
            state, turn, points = self.roll(index, state, points)
            if turn < 0 or turn == seat:
                return state, turn, points
            action = self.opponent.choose(state, self.streams.word(index))
            state, won = self.reply(index, state, action)
            points += won

    step_in_turn = Episodes.step_rows

    @python_only
    def step_rows(self, rows: Array, actions: Array) -> None:
        if is_compiled(self) and not self.opponent.batched:
            self.step_in_turn(rows, actions)
        else:
            self.unopposed().move_rows(rows, actions)
            self.finish_all()

    def finish_all(self) -> None:
        replies = self.replies
        waiting = replies.play_and_gather(0)
        while waiting:
            self.opponent.choose_all(replies.states, waiting, replies.words, replies.actions)
            waiting = replies.play_and_gather(waiting)
        replies.episodes.finish_all()

    def unopposed(self) -> Episodes:
        return self.replies.episodes

    def resized(self, count: int) -> Episodes:
        return Opposed(super().resized(count), self.opponent)
