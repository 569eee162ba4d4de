"""One pair's matches, side by side."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from plyground.core.game import Array
from plyground.core.streams import start_streams
from plyground.evaluate.referee import Referee
from plyground.evaluate.rounds import choose
from plyground.evaluate.side_by_side import Outcomes, keeps_games_apart
from plyground.policies import pickling
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.runs import crashes
from plyground.runs.records.matches import Fixture
from plyground.util.limits import MAX_SIDE_BY_SIDE

#: For all the copies of a planner that one worker holds.
_COPIES_BYTES = 256 << 20


def lanes_for(policy: Policy) -> int:
    """How many matches a policy can be in at once.

    One of our planners that takes no batches is copied for each, since it remembers its game.
    Other people's code may remember where no copy reaches, so it plays one at a time.
    """
    if keeps_games_apart(policy):
        return MAX_SIDE_BY_SIDE
    if type(policy).__module__.startswith("plyground.planners."):
        with suppress(Exception):  # It holds something that cannot be copied.
            return max(1, _COPIES_BYTES // len(pickling.dumps(policy)))
    return 1


@dataclass
class _Lane:
    referee: Referee
    #: A row for each seat.
    streams: Array
    #: Its copy of the policy that takes no batches, if one of the pair is such.
    planner: Policy | None


class MatchLanes:
    def __init__(self, policies: Mapping[str, Policy], begin: Callable[[Fixture], Referee]) -> None:
        self._policies, self._begin = policies, begin
        lone = (label for label, policy in policies.items() if not keeps_games_apart(policy))
        self._lone = next(lone, None)
        self._lanes: list[_Lane] = []
        self._spare: list[Policy] = []

    def advance(self, new: list[Fixture]) -> Outcomes:
        self._lanes += map(self._seat, new)
        for label, policy in self._policies.items():
            if due := [lane for lane in self._lanes if lane.referee.mover == label]:
                crashes.as_turn(label, self._move, label, policy, due)
        ended = [lane for lane in self._lanes if lane.referee.ending]
        self._lanes = [lane for lane in self._lanes if not lane.referee.ending]
        self._spare += [lane.planner for lane in ended if lane.planner]
        return [self._verdict(lane.referee) for lane in ended]

    def _seat(self, fixture: Fixture) -> _Lane:
        referee, planner = self._begin(fixture), None
        words = [referee.word(seat) for seat in (0, 1)]
        if self._lone is not None:
            if not self._spare:
                self._spare.append(copy.deepcopy(self._policies[self._lone]))
                self._spare[-1].warm_up(referee.match.state)
            planner = self._spare.pop()
            planner.reseed(words[fixture.index(self._lone)])
        return _Lane(referee, start_streams(words), planner)

    def _move(self, label: str, policy: Policy, due: list[_Lane]) -> None:
        for lane in due:
            lane.referee.company = len(self._lanes)
        if label == self._lone:
            for lane in due:
                lane.referee.ask(lane.planner or policy)
            return
        streams = np.array([lane.streams[lane.referee.match.mover] for lane in due])
        positions = Positions.of(policy.game, [lane.referee.match.state for lane in due])
        actions, _, seconds = choose(policy, replace(positions, streams=streams), False)
        for lane, action, row in zip(due, actions.tolist(), streams, strict=True):
            lane.streams[lane.referee.match.mover] = row
            lane.referee.rule_on(action, seconds)

    def _verdict(self, referee: Referee) -> tuple[Fixture, object]:
        first, second, _ = referee.fixture
        shared = first != self._lone, second != self._lone
        return referee.fixture, replace(referee.verdict(), side_by_side=shared)
