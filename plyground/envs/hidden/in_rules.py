"""Looking for outcomes of chance that are different states, and the same to a player."""

import copy
import dataclasses
import itertools
import math
import random
import time
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame
from plyground.core.play import like_chance_points
from plyground.core.points import Points, add_points, as_points
from plyground.core.seam import sorted_actions
from plyground.jit.memory import state_key
from plyground.util.errors import brief

#: A survey's calls of the rules: to list a game from its start, and then to play far into it.
_LISTING, _PLAYING = 40_000, 40_000
_LONGEST_WALK, _MOST_CHANCE_IN_A_ROW = 2_000, 1_000
#: Outcomes compared: usually, in a kind of chance that is new, and in one too large to list.
_FEW, _MANY, _CROWD = 3, 64, 1_500
#: A kind of chance is new so many times.
_NEW_TIMES, _CROWDS = 8, 3
#: Moves made to reach the other player's turn, and then to see if a difference matters.
_TO_THE_OTHER, _TO_MATTER = 6, 30
_REMEMBERED = 100_000
#: Slow rules are surveyed for no longer than this, and again in the next process.
_MOST_SECONDS = 10.0


class Hidden(Exception):
    """Says what was found."""


class _World(NamedTuple):
    """One way in which chance may have gone, and the points since, which all can see."""

    state: Any
    mover: int
    points: Points


def survey_rules(game: AnyGame) -> bool:
    """Raise Hidden, or return whether it finished.

    A small game is listed whole, and a large one is also played.
    """
    probe, now = RulesProbe(game), time.monotonic()
    probe.deadline = now + _MOST_SECONDS / 2
    with _ignoring_faults():
        if probe.list_states():
            return True
    probe.work, probe.deadline = 0, now + _MOST_SECONDS
    while probe.may_work(_PLAYING):
        probe.work += 10
        with _ignoring_faults():
            probe.walk()
    return probe.work >= _PLAYING


@contextmanager
def _ignoring_faults() -> Iterator[None]:
    """Rules that fail are for `check_game`, which shows the moves, or the game that meets them."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Hidden):
            raise


class RulesProbe:
    def __init__(self, game: AnyGame) -> None:
        self.game = game
        self.draws = random.Random(0)
        #: About how many calls of the rules it has made.
        self.work = 0
        self.deadline = math.inf
        #: How often chance was looked at, by its number of outcomes.
        self.kinds = Counter[int]()
        self.crowds = 0
        #: States in which chance moves, all of whose outcomes have been compared.
        self.cleared: set[Hashable] = set()

    # Where to look.

    def may_work(self, budget: int) -> bool:
        return self.work < budget and time.monotonic() < self.deadline

    def list_states(self) -> bool:
        """Look at all chance, breadth first. Returns whether that was the whole game."""
        game, start = self.game, self.game.initial_state()
        waiting, seen, is_whole = deque([start]), {state_key(start)}, True
        while waiting and self.may_work(_LISTING):
            state = waiting.popleft()
            if (mover := game.to_move(state)) == CHANCE:
                successors = self.look(state, _MANY)
                is_whole &= 0 < game.outcome_count(state) <= _MANY
            else:
                legal = self._legal(state) if mover != TERMINAL else []
                successors = [game.apply(state, action)[0] for action in legal]
            for successor in successors:
                if (key := state_key(successor)) not in seen:
                    seen.add(key)
                    waiting.append(successor)
        return is_whole and not waiting

    def walk(self) -> None:
        """Look at the chance in one random game, which goes on for as long as it can."""
        game, state = self.game, self.game.initial_state()
        for _ in range(_LONGEST_WALK):
            if (mover := game.to_move(state)) == TERMINAL or not self.may_work(_PLAYING):
                return
            if mover == CHANCE:
                self.look(state)
                state = game.sample(state, self.draws.random())
                continue
            before, legal = state, self._legal(state)
            for action in self.draws.sample(legal, len(legal)):
                state = game.apply(before, action)[0]
                if game.to_move(state) != TERMINAL:
                    break

    @_ignoring_faults()
    def follow_move(self, state: Any, action: int) -> None:
        """Look at the chance between this move and the same player's next."""
        game, player = self.game, self.game.to_move(state)
        if player < 0 or not 0 <= action < game.num_actions or not game.is_legal(state, action):
            return
        state = game.apply(state, action)[0]
        for _ in range(_MOST_CHANCE_IN_A_ROW if game.players == 1 else _MANY):
            if (mover := game.to_move(state)) in (player, TERMINAL):
                return
            if mover == CHANCE:
                self.look(state)
                state = game.sample(state, self.draws.random())
            else:
                state = game.apply(state, game.random_action(state, self.draws.random()))[0]

    # Comparing the outcomes of one state.

    def look(self, state: Any, width: int = _FEW) -> list[Any]:
        """Raise Hidden if some outcomes here look alike. Returns those that it compared."""
        if (key := state_key(state)) in self.cleared:
            return []
        count = self.game.outcome_count(state)
        self.kinds[count] += 1
        width = _MANY if self.kinds[count] <= _NEW_TIMES else width
        outcomes = self._outcomes(state, count, width)
        if width == _MANY and len(outcomes) > _MANY // 2 and not 0 < count <= _MANY:
            self._look_at_a_crowd(state, count)
        worlds = self._compare(state, outcomes)
        for _ in range(self.game.players - 1):
            worlds = self._compare_for_the_next(worlds)
        if 0 < count <= width and len(self.cleared) < _REMEMBERED:
            self.cleared.add(key)
        return outcomes

    def _outcomes(self, state: Any, count: int, width: int) -> list[Any]:
        game, draws = self.game, self.draws
        if count:
            # Neighbours in a list are the likeliest to differ in one card alone.
            firsts = [draws.randrange(count - 1) for _ in range(width - 1)] if count > width else []
            picked = [first + step for first in firsts[: (width + 1) // 2] for step in (0, 1)]
            listed = [game.outcome(state, index) for index in picked or range(count)]
            outcomes = [outcome for outcome, probability in listed if probability > 0]
        else:
            outcomes = [game.sample(state, draws.random()) for _ in range(width)]
        self.work += len(outcomes)
        return list({state_key(outcome): outcome for outcome in outcomes}.values())

    def _compare(self, state: Any, outcomes: list[Any]) -> list[_World]:
        luck: list[float] = []
        points = (as_points(self.game, self.game.chance_points(state, one)) for one in outcomes)
        worlds = [self._settle(*pair, luck) for pair in zip(outcomes, points, strict=True)]
        for one, other in self._alike(worlds):
            raise Hidden(self._words(one, other))
        return worlds

    def _compare_for_the_next(self, worlds: list[_World]) -> list[_World]:
        """One player may see a card that the next does not. Returns the worlds as that has them."""
        first = worlds[0].mover if worlds else TERMINAL
        for _ in range(_TO_THE_OTHER):
            moving = [world for world in worlds if world.mover == first >= 0]
            if len(moving) < 2:
                break
            worlds = self._play(moving, self.draws.choice(moving))
            pairs = self._alike([world for world in worlds if world.mover != first])
            for one, other in itertools.islice(pairs, _FEW):
                # What is left of the last player's roll, say, is no secret.
                if self._matters(one, other):
                    raise Hidden(self._words(one, other))
        return [world for world in worlds if first != world.mover >= 0]

    def _matters(self, one: _World, other: _World) -> bool:
        """Whether the same moves and the same luck lead to something else for its mover."""
        blind = one.mover
        for _ in range(_TO_MATTER):
            if len(worlds := self._play([one, other], one)) < 2:
                return True
            one, other = worlds
            if (one.mover, one.points) != (other.mover, other.points):
                return True
            if one.mover == TERMINAL or state_key(one.state) == state_key(other.state):
                return False
            if one.mover == blind and self._seen(one.state) != self._seen(other.state):
                return True
        return False

    def _look_at_a_crowd(self, state: Any, count: int) -> None:
        """Two shuffles may never show the same hand. So see if any part of them goes unshown."""
        if self.crowds == _CROWDS:
            return
        self.crowds, work = self.crowds + 1, self.work
        worlds = self._compare(state, self._outcomes(state, count, _CROWD))
        self.work = work
        live = [world.state for world in worlds if world.mover >= 0]
        if len(live) < 0.9 * _CROWD or self._is_rebuilt(live[0]):
            return
        shows: dict[str, list[bool]] = defaultdict(list)
        for one, other in itertools.pairwise(live[:: len(live) // 24]):
            seen = self._seen(one)
            for place, mixed in _mixtures(one, other):
                shows[place].append(True)
                with suppress(Exception):  # A mixture need not be a state that the game can have.
                    shows[place][-1] = self._seen(mixed) != seen
        for place, shown in shows.items():
            if len(shown) >= 8 and not any(shown):
                raise Hidden(f"chance sets state{place}, and the next player is not shown it")

    def _is_rebuilt(self, state: Any) -> bool:
        game = self.game
        return game.offers("from_observation") and (
            state_key(game.from_observation(game.observation(state))) == state_key(state)
        )

    # Worlds.

    def _settle(self, state: Any, points: Points, luck: list[float]) -> _World:
        """Let chance finish, by the numbers in `luck`, which grows as it is needed."""
        game = self.game
        for turn in range(_MOST_CHANCE_IN_A_ROW):
            self.work += 1
            if (mover := game.to_move(state)) != CHANCE:
                return _World(state, mover, points)
            if turn == len(luck):
                luck.append(self.draws.random())
            before, state = state, game.sample(state, luck[turn])
            points = add_points(game, points, game.chance_points(before, state))
        return _World(state, TERMINAL, points)

    def _play(self, worlds: list[_World], leader: _World) -> list[_World]:
        """One of the leader's moves, with the same luck after it, wherever it is legal."""
        game, played, luck = self.game, [], list[float]()
        action = self.draws.choice(self._legal(leader.state))
        for state, mover, points in worlds:
            if game.is_legal(state, action):
                afterstate, gained = game.apply(state, action)
                total = add_points(game, points, like_chance_points(game, gained, mover))
                played.append(self._settle(afterstate, total, luck))
        return played

    def _alike(self, worlds: list[_World]) -> Iterator[tuple[_World, _World]]:
        """Pairs of different states in which the player to move sees the same."""
        groups: dict[Hashable, list[_World]] = defaultdict(list)
        for world in worlds:
            if world.mover >= 0:
                self.work += 1
                shown = self.game.observation(world.state).tobytes()
                groups[world.mover, world.points, shown].append(world)
        for group in (group for group in groups.values() if len(group) > 1):
            by_actions: dict[Hashable, _World] = {}
            for world in group:
                first = by_actions.setdefault(tuple(self._legal(world.state)), world)
                if state_key(first.state) != state_key(world.state):
                    yield first, world

    def _seen(self, state: Any) -> Hashable:
        mover = self.game.to_move(state)
        legal = self._legal(state) if mover >= 0 else []
        return mover, self.game.observation(state).tobytes(), tuple(legal)

    def _legal(self, state: Any) -> list[int]:
        legal = sorted_actions(self.game, state)
        self.work += len(legal) if self.game.lists_actions else self.game.num_actions
        return legal

    def _words(self, one: _World, other: _World) -> str:
        return (
            f"chance can lead to the state {brief(one.state)} or to {brief(other.state)}, and "
            f"player {one.mover}, who is to move, sees the same in both"
        )


def _mixtures(one: Any, other: Any) -> Iterator[tuple[str, Any]]:
    """Copies of `one` with a single part from `other`, each with that part's place."""
    if isinstance(one, np.ndarray) and np.shape(other) == one.shape:
        for cell in np.argwhere(one != other).tolist():
            mixed = one.copy()
            mixed[tuple(cell)] = other[tuple(cell)]
            yield str(cell), mixed
    elif isinstance(one, tuple) and type(other) is type(one) and len(other) == len(one):
        make = getattr(one, "_make", tuple)
        for index, parts in enumerate(zip(one, other, strict=True)):
            for place, part in _mixtures(*parts):
                yield f"[{index}]{place}", make((*one[:index], part, *one[index + 1 :]))
    elif dataclasses.is_dataclass(one) and type(other) is type(one):
        for name in (field.name for field in dataclasses.fields(one)):
            for place, part in _mixtures(getattr(one, name), getattr(other, name)):
                object.__setattr__(instance := copy.copy(one), name, part)
                yield f".{name}{place}", instance
    elif state_key(one) != state_key(other):
        yield "", other
