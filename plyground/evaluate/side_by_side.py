"""Playing many games side by side, so that a policy is asked about all of them at once.

Each game has random streams of its own, and so is the game that it would be alone. Nothing here
decides that a game has failed: one that cannot be played among others is played alone.
"""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from plyground.core.game import AnyGame
from plyground.evaluate import faults, notes
from plyground.evaluate.player import make_seeded
from plyground.planners.base import Planner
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
_STRETCH_SECONDS = 0.1
#: A search fills a network's batches with fewer games, and they are dearer to lose in a kill.
_LANES, _SEARCH_LANES = 1_024, 256

Outcomes = list[tuple[Task, Any]]


class Lanes(Protocol):
    """Games in progress. After an exception it is not used again."""

    def advance(self, new: list[Any]) -> Outcomes:
        """Begin these tasks too, and move in every game. Returns those that have ended."""


def keeps_games_apart(policy: Policy) -> bool:
    """Whether `act_many`, given each game's streams, plays each as it would alone."""
    # A user's own `reseed` shows that a policy has one stream or memory, and not one for each game.
    theirs = (kind for kind in type(policy).__mro__ if not kind.__module__.startswith("plyground."))
    if any(vars(kind).keys() & {"seed", "reseed"} for kind in theirs):
        return False
    return policy.batched or type(policy).act_many is ActorPolicy.act_many


class _DrewGlobally(Exception):
    """Games that draw from one generator would depend on each other."""


class SideBySideJob(Job):
    """A job whose tasks share batches wherever `lanes` is above 1.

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

    def most_lanes(self, *policies: Policy) -> int:
        searches = any(isinstance(policy, Planner) for policy in policies)
        return self.side_by_side or (_SEARCH_LANES if searches else _LANES)

    def open_lanes(self, task: Any, count: int) -> Lanes:
        """Room for `count` games of this task's policies."""
        raise NotImplementedError

    def play_all(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        groups = deque([deque(tasks)])
        first, unexplained = groups[0][0], None
        if (width := self.lanes(first)) > 1:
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
            if isinstance(error, _DrewGlobally):
                width = 1
                self._say(first, "draw from a global random generator, so they go one at a time.")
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
        lanes = self.open_lanes(first, width)
        while waiting or begun:
            ended: Outcomes = []
            error = None
            with global_generators_seeded(0):
                before = global_generator_states()
                try:
                    crashes.as_games(first, partial(_stretch, lanes, width, waiting, begun, ended))
                except faults.GAME_ERRORS as raised:
                    error = raised
                after = global_generator_states()
            if after != before:  # If a game has only loaded torch, the next try will tell.
                return _DrewGlobally() if len(after) == len(before) else None
            for task, outcome in ended:
                del begun[task]
                yield task, outcome
            if error:
                return error
        return None

    def _say(self, task: Task, text: str) -> None:
        if (text := f"The games of {crashes.players_name(task)} {text}") not in self._said:
            self._said.add(text)
            faults.say(text)


class RulesJob(SideBySideJob):
    """A job that sets its positions by the rules alone, and steps no env."""

    def find_rules(self, env: Any) -> AnyGame:
        raise NotImplementedError

    def first_state(self) -> Any:
        """A position for policies to warm up in."""
        raise NotImplementedError

    @property
    def game(self) -> AnyGame:
        return self.once(None, lambda: self.find_rules(self.env.make()))

    def player(self, label: str) -> Policy:
        spec = self.policies[label]
        return self.once(label, lambda: make_seeded(label, spec, self.game, self.defaults))

    def warm_up(self, label: str) -> None:
        if (label, "warm") not in self.made:
            self.made[label, "warm"] = state = self.first_state()
            # A task will meet the same error, and report it in full.
            with suppress(*faults.GAME_ERRORS), global_generators_seeded(0):
                crashes.as_turn(label, self.player(label).warm_up, state)

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        policies = {label: self.player(label) for label in self.policies}
        return notes.budget_notes(self.policies, policies) if self.defaults else []


def _stretch(
    lanes: Lanes, width: int, waiting: deque[Task], begun: dict[Task, None], ended: Outcomes
) -> None:
    """Play for a moment. A lane whose game has ended is filled at once."""
    deadline = time.perf_counter() + _STRETCH_SECONDS
    while (playing := len(begun) - len(ended)) or waiting:
        new = [waiting.popleft() for _ in range(min(width - playing, len(waiting)))]
        begun |= dict.fromkeys(new)
        ended += lanes.advance(new)
        if time.perf_counter() > deadline:
            return
