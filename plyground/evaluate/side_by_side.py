"""Which of a job's games are played side by side, so that a policy is asked about all at once.

Nothing here decides that a game has failed: one that cannot be played among others is played alone.
"""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

from plyground.evaluate import faults, notices
from plyground.evaluate.loop import GameInPlay, Games, Loop, Outcomes
from plyground.planners.base import Search
from plyground.planners.move_limit import move_limit
from plyground.policies.actions import BadAction
from plyground.policies.policy import Policy
from plyground.policies.simple import ActorPolicy
from plyground.runs import crashes
from plyground.runs.crashes import Task
from plyground.runs.job import Job
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.failures import Failure
from plyground.util.errors import check_int
from plyground.util.global_generators import global_generator_states, global_generators_seeded
from plyground.util.limits import MAX_SIDE_BY_SIDE

#: Finished games are handed on this often.
_HAND_ON_SECONDS = 0.1
#: A search fills a network's batches with fewer games, and they are dearer to lose in a kill.
_GAMES, _SEARCH_GAMES = 1_024, 256


def keeps_games_apart(policy: Policy) -> bool:
    """Whether `act_many`, given each game's streams, plays each as it would alone."""
    # A user's own `reseed` shows that a policy has one stream or memory, and not one for each game.
    theirs = (kind for kind in type(policy).__mro__ if not kind.__module__.startswith("plyground."))
    if any(vars(kind).keys() & {"seed", "reseed"} for kind in theirs):
        return False
    return policy.batched or type(policy).act_many is ActorPolicy.act_many


class GamesMix(Exception):
    """Games side by side would depend on each other. Its text says what they do."""


class SideBySideJob(Job):
    """A job whose tasks share batches wherever `games_at_once` is above 1.

    `seconds` is the budget of each planner whose spec sets none.
    """

    def __init__(
        self,
        env: EnvRecipe,
        policies: Mapping[str, Any],
        seconds: float | None = None,
        side_by_side: int | None = None,
    ) -> None:
        super().__init__()
        self.env, self.policies = env, dict(policies)
        self.defaults = {"seconds": seconds} if seconds else {}
        if side_by_side is not None:
            side_by_side = check_int("side_by_side", side_by_side, 1, MAX_SIDE_BY_SIDE)
        self.side_by_side = side_by_side
        self._said: set[str] = set()

    def begin(self, task: Any) -> GameInPlay:
        """The task's game, to be played alone."""
        raise NotImplementedError

    def open_games(self, task: Any, count: int) -> Games:
        """Room for `count` games of this task's policies, side by side."""
        return Loop(self.begin, task[:-1])

    def check_apart(self, task: Any) -> None:
        """After each move of games side by side: raise GamesMix if they share some state."""

    @cached_property
    def has_one_env(self) -> bool:
        """Whether its env is an object that cannot be copied, and so plays one game at a time."""
        return self.env.is_copied and self.env.make().unwrapped is self.env.make().unwrapped

    def most_moves(self, task: Any) -> int | None:
        """The moves, of all players together, after which this task's game is cut."""
        return None

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        return []

    def most_at_once(self, *policies: Policy) -> int:
        searches = any(isinstance(policy, Search) for policy in policies)
        return self.side_by_side or (_SEARCH_GAMES if searches else _GAMES)

    def play_all(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        groups = deque([deque(tasks)])
        first, unexplained = groups[0][0], None
        if (width := self.games_at_once(first)) > 1:
            for label in first[:-1]:
                crashes.as_turn(label, self.warm_up, label)
        while groups:
            if len(waiting := groups.popleft()) == 1 or width == 1:
                for task, outcome in super().play_all(waiting):
                    unexplained = None if isinstance(outcome, Failure) else unexplained
                    yield task, outcome
                continue
            begun: dict[Task, None] = {}
            error = yield from self._share(waiting, begun, min(width, len(waiting)))
            if isinstance(error, GamesMix):
                width = 1
                self._say(first, f"{error}, so they go one at a time.")
            elif error and not isinstance(error, BadAction):
                unexplained = f"{type(error).__name__}: {error}"
            # Those that had begun start again in two halves, until the one at fault is alone.
            again, half = list(begun), len(begun) // 2
            groups.extendleft(filter(None, (waiting, deque(again[half:]), deque(again[:half]))))
        if unexplained:
            self._say(first, f"went in smaller batches, since a larger one raised {unexplained}")

    def _share(
        self, waiting: deque[Task], begun: dict[Task, None], width: int
    ) -> Generator[tuple[Task, Any], None, BaseException | None]:
        """Play until all have ended or something goes wrong, which it returns."""
        first = waiting[0]
        play = partial(self._play_a_moment, first, self.open_games(first, width), width)
        while waiting or begun:
            ended: Outcomes = []
            error = None
            with global_generators_seeded(0), move_limit(self.most_moves(first)):
                before = global_generator_states()
                try:
                    crashes.as_games(first, partial(play, waiting, begun, ended))
                except faults.Refused:
                    raise
                except GamesMix as mixing:
                    return mixing
                except faults.GAME_ERRORS as raised:
                    error = raised
                after = global_generator_states()
            if len(after) != len(before):  # A game has loaded torch, and the next try will tell.
                return None
            if after != before:
                return GamesMix("draw from a global random generator")
            for task, outcome in ended:
                del begun[task]
                yield task, outcome
            if error:
                return error
        return None

    def _play_a_moment(
        self,
        first: Task,
        games: Games,
        width: int,
        waiting: deque[Task],
        begun: dict[Task, None],
        ended: Outcomes,
    ) -> None:
        """A game that has ended is replaced at once."""
        deadline = time.perf_counter() + _HAND_ON_SECONDS
        while (playing := len(begun) - len(ended)) or waiting:
            new = [waiting.popleft() for _ in range(min(width - playing, len(waiting)))]
            begun |= dict.fromkeys(new)
            ended += games.advance(new)
            self.check_apart(first)
            if time.perf_counter() > deadline:
                return

    def _say(self, task: Task, text: str) -> None:
        if (text := f"The games of {crashes.players_name(task)} {text}") not in self._said:
            self._said.add(text)
            notices.say(text)
