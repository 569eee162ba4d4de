"""Exact values for any small game: a table of every state, filled depth first."""

from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array, sign_for
from plyground.core.moves import NO_LEGAL_ACTION
from plyground.core.states import make_states, state_bytes
from plyground.core.streams import Streams
from plyground.jit import Compiled, inline, is_compiled
from plyground.jit.memory import state_key
from plyground.util.limits import check_memory

WORKING, DONE, FULL = range(3)
_NONE = -1

# The parents of the unfinished nodes are the search's stack.
_NODE = np.dtype([("value", "f8"), ("parent", "i4"), ("next", "i4")])
_FINISHED = -1
_PROGRESS = np.dtype(
    [
        ("size", "i8"),
        ("current", "i8"),
        ("finished", "i8"),
        ("settled", "i8"),  # Nodes finished before any cycle was met, whose values are final.
        ("met_cycle", "i8"),
    ]
)


class StateTable(Compiled):
    """Values are player 0's points to come, or the chance that `statistic` reaches `target`."""

    def __init__(self, game: AnyGame, target: int, capacity: int) -> None:
        size = capacity * (state_bytes(game) + _NODE.itemsize + 12)
        check_memory(f"A table of {capacity:,} states", size)
        self.game = game
        self.target = target
        self.bound = 1.0 if target else float(game.value_bound)
        self.states = make_states(game, capacity)
        self.nodes = np.zeros(capacity, _NODE)
        self.order = np.zeros(capacity, np.int32)  # The nodes, each after its children.
        self.slots = np.zeros(2 * capacity, np.int32)  # A hash table of node numbers, plus 1.
        self.progress = np.zeros(1, _PROGRESS)
        self.listed = np.zeros(game.num_actions, np.int64)

    @inline
    def hash(self, state: Any) -> int:
        return self.states.hash(state)

    @inline
    def slot_of(self, state: Any) -> int:
        """Where this state is, or the empty slot where it belongs."""
        slots = self.slots
        slot = (self.hash(state) & 0xFFFFFFFF) * len(slots) >> 32
        while slots[slot] and not self.states.holds(slots[slot] - 1, state):
            slot = slot + 1 if slot + 1 < len(slots) else 0
        return slot

    def value_of(self, state: Any) -> float:
        """The value of a state in the table, or NaN."""
        number = self.slots[self.slot_of(self.game.canonical(state))]
        return float(self.nodes[number - 1]["value"]) if number else np.nan

    def begin(self, state: Any) -> bool:
        """Start on a state that is not in the table. Returns whether there was room."""
        progress, state = self.progress[0], self.game.canonical(state)
        progress["current"], progress["met_cycle"] = _NONE, 0
        progress["settled"] = progress["finished"]
        return self.push(state, self.slot_of(state))

    @inline
    def push(self, state: Any, slot: int) -> bool:
        progress = self.progress[0]
        index = progress["size"]
        if index == len(self.nodes):
            return False
        self.states.put(index, state)
        self.nodes[index]["parent"] = progress["current"]
        self.slots[slot] = progress["size"] = index + 1
        progress["current"] = index
        return True

    def run(self, steps: int) -> int:
        progress = self.progress[0]
        for _ in range(steps):
            index = progress["current"]
            if index == _NONE:
                return DONE
            if not self.scan(index):
                return FULL
            if progress["current"] == index:
                progress["current"] = self.nodes[index]["parent"]
                self.order[progress["finished"]] = index
                progress["finished"] += 1
                progress["settled"] += not progress["met_cycle"]
        return WORKING

    def sweep(self, first: int, last: int) -> float:
        """Value some finished nodes again, as cycles need. Returns the largest relative change."""
        change = 0.0
        for index in self.order[first:last]:
            node = self.nodes[index]
            before, node["next"] = float(node["value"]), 0
            self.scan(index)
            change = max(change, abs(node["value"] - before) / max(1.0, abs(before)))
        return change

    def scan(self, index: int) -> bool:
        """Go through a node's children until one is new, and push it. False if there is no room."""
        game, progress = self.game, self.progress[0]
        node, state = self.nodes[index], self.states.get(index)
        mover, value = game.to_move(state), float(node["value"])
        sign = sign_for(game, mover, 0)
        count = game.outcome_count(state) if mover == CHANCE else game.num_actions
        has_reached = self.target > 0 and mover != CHANCE and game.statistic(state) >= self.target
        if has_reached or mover == TERMINAL or (mover != CHANCE and game.is_goal(state)):
            count, value = 0, 1.0 if has_reached else 0.0
        elif node["next"] == 0:
            value = 0.0 if mover == CHANCE else -sign * np.inf
        # A scan starts again after each new child, so it lists the actions only if it must.
        if count and mover != CHANCE and game.lists_actions:
            count = game.list_candidates(state, self.listed)
        for branch in range(int(node["next"]), count):
            if mover == CHANCE:
                child, weight = game.outcome(state, branch)
                points = float(game.chance_points(state, child))
            elif game.lists_actions:
                _, child, points = game.try_candidate(state, self.listed, branch)
                weight, points = 1.0, sign * points
            else:
                legal, child, points = game.attempt(state, branch)
                weight, points = 1.0 if legal else 0.0, sign * points
            if weight == 0:
                continue
            child = game.canonical(child)
            slot = self.slot_of(child)
            if self.slots[slot] == 0:
                node["next"], node["value"] = branch, value
                return self.push(child, slot)
            known = self.nodes[self.slots[slot] - 1]
            worth = float(known["value"])
            if known["next"] != _FINISHED and self.progress[0]["current"] != _NONE:
                progress["met_cycle"], worth = 1, 0.0
            worth += 0.0 if self.target else points
            value = (
                value + weight * worth
                if mover == CHANCE
                else sign * max(sign * value, sign * worth)
            )
            if mover != CHANCE and sign * value >= self.bound and not progress["met_cycle"]:
                break
        if not np.isfinite(value):
            raise ValueError(NO_LEGAL_ACTION)
        node["next"], node["value"] = _FINISHED, value
        return True


class _PythonStateTable(StateTable):
    def hash(self, state: Any) -> int:
        return hash((state_key(state), 0))  # An int is its own hash, and a tuple mixes it.


def make_table(game: AnyGame, target: int, capacity: int) -> StateTable:
    return (StateTable if is_compiled(game) else _PythonStateTable)(game, target, capacity)


class _Walkers(Compiled):
    """Random games, played in step."""

    def __init__(self, game: AnyGame, count: int) -> None:
        self.game = game
        self.states = make_states(game, count)
        self.streams = Streams()

    def start(self, count: int) -> None:
        for index in range(count):
            self.states.put(index, self.game.initial_state())

    def advance(self, count: int, target: int, hashes: Array) -> int:
        """Take one step in each game, and hash where it leads. Returns how many go on."""
        game, kept = self.game, 0
        for index in range(count):
            state = self.states.get(index)
            mover, uniform = game.to_move(state), self.streams.uniform(0)
            if mover == CHANCE:
                state = game.sample(state, uniform)
            elif mover == TERMINAL or game.is_goal(state) or 0 < target <= game.statistic(state):
                continue
            else:
                state = game.apply(state, game.random_action(state, uniform))[0]
            self.states.put(kept, state)
            hashes[kept] = self.states.hash(game.canonical(state))
            kept += 1
        return kept


def has_more_states(game: AnyGame, target: int, threshold: float, crowd: int) -> bool:
    """Whether random games meet each other too seldom for there to be only this many states.

    Among n states, two games are in the same one after k steps with a chance of at least 1 / n.
    """
    count = crowd * int((40 * threshold) ** 0.5) + 1  # n = threshold gives 20 meetings or more.
    walkers, hashes = _Walkers(game, count), np.zeros(count, np.int64)
    walkers.start(count)
    for _ in range(40):
        count = walkers.advance(count, target, hashes)
        sharing = np.unique(hashes[:count], return_counts=True)[1]
        meetings = (sharing * (sharing - 1)).sum() / 2
        if count * (count - 1) / 2 > threshold * (2 * meetings + 10):
            return True
    return False
