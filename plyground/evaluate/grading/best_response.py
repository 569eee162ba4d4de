"""`exploitability`: what each player gains by a best response to a policy in every other seat."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.core.seam import sorted_actions
from plyground.evaluate.grading.positions import rules_of
from plyground.evaluate.grading.strategy import Strategy
from plyground.evaluate.grading.tree import OVER, Level, Tree
from plyground.policies.policy import Policy
from plyground.policies.registry import make_policy
from plyground.runs.portable import EnvRecipe
from plyground.util.errors import PlygroundError, check_int
from plyground.util.limits import MAX_SEED


class BestResponses(NamedTuple):
    #: Each player's expected points when the policy plays every seat.
    points: list[float]
    #: How many more each can get by changing its own play alone.
    gains: list[float]

    @property
    def exploitability(self) -> float:
        return float(np.mean(self.gains))


def exploitability(
    env: Any,
    policy: Any,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    seed: int = 0,
    max_states: int | None = None,
) -> float:
    """The mean, over the players, of what a best response gains when `policy` plays every seat.

    It is exact, in the game's points, and 0 at a Nash equilibrium. The policy plays by its
    `weights`, and `seed` fixes a search's. A game with more than `max_states` states, 2,000,000
    by default, is refused. `env` is an id, an env or a Game. See docs/grading.md.
    """
    seed = check_int("seed", seed, 0, MAX_SEED)
    if isinstance(env, str):
        env = EnvRecipe(env, env_kwargs).make()
    elif env_kwargs:
        raise PlygroundError("env_kwargs go with an env's id, not with an env.")
    tree = Tree(game := rules_of(env), max_states)
    return best_responses(tree, make_policy(policy, game, seed), seed).exploitability


def best_responses(tree: Tree, policy: Policy, seed: int) -> BestResponses:
    levels = _played(tree.levels(), Strategy(policy, seed))
    points, best = (_over_information_sets if tree.hides else _over_states)(tree.game, levels)
    return BestResponses(points.tolist(), np.maximum(best - points, 0.0).tolist())


def _played(levels: Iterable[Level], strategy: Strategy) -> Iterator[Level]:
    """With the policy's weights as the chances of the players' steps."""
    for level in levels:
        turns, is_move = np.flatnonzero(level.movers >= 0), level.movers[level.parents] >= 0
        if len(turns):
            owners = np.searchsorted(turns, level.parents[is_move])
            states = [level.states[turn] for turn in turns]
            level.chances[is_move] = strategy.weights(states, owners, level.actions[is_move])
        yield level


def _over_states(game: AnyGame, levels: Iterable[Level]) -> tuple[Array, Array]:
    """Each player's points under the policy, and at best, by backward induction."""
    ended = played = best = np.zeros((1, game.players))  # It is last, where OVER points.
    for level in reversed([level._replace(states=[]) for level in levels]):
        firsts, chances = np.unique(level.parents, return_index=True)[1], level.chances[:, None]
        played = np.add.reduceat(chances * (level.points + played[level.children]), firsts)
        worths = level.points + best[level.children]
        best = np.where(
            level.movers[:, None] == np.arange(game.players),
            np.maximum.reduceat(worths, firsts),
            np.add.reduceat(chances * worths, firsts),
        )
        played, best = np.vstack([played, ended]), np.vstack([best, ended])
    return played[0], best[0]


class _Recall:
    """All that one player may have seen and done so far, as a tree of numbered memories."""

    def __init__(self, game: Any, player: int) -> None:
        self.game, self.player = game, player
        self.has_own_sets = getattr(game, "has_information_states", False)
        # Without `observe_as` the only view is the mover's, which is not for the others.
        self.watches = game.offers("observe_as") and not self.has_own_sets
        self.numbers: dict[tuple[int, Hashable], int] = {}
        #: For each memory, the last thing seen.
        self.views: list[Hashable] = [None]
        #: The memories in which points were won, and those points times the others' reach.
        self.winnings: list[tuple[Array, Array]] = []

    def see(self, memory: int, state: Any, mover: int) -> int:
        game, is_turn = self.game, mover == self.player
        if not (is_turn or self.watches):
            return memory
        if self.has_own_sets:
            view = game.information_state(state, self.player)
        else:
            view = game.observation_for(state, self.player).tobytes()
        if is_turn:
            return self._after(memory, (view, *sorted_actions(game, state)), view)
        # A step that changes nothing in sight goes unnoticed.
        return memory if view == self.views[memory] else self._after(memory, view, view)

    def do(self, memory: int, action: int) -> int:
        return self._after(memory, action, self.views[memory])

    def _after(self, memory: int, event: Hashable, view: Hashable) -> int:
        number = self.numbers.setdefault((memory, event), len(self.views))
        if number == len(self.views):
            self.views.append(view)
        return number

    def best(self) -> float:
        """A memory is worth its best action, or else the sum over what may be seen next."""
        won = np.zeros(len(self.views))
        for memories, points in self.winnings:
            np.add.at(won, memories, points)
        worths, chosen = won.tolist(), dict[int, float]()
        for (before, event), memory in reversed(self.numbers.items()):
            worth = worths[memory] + chosen.get(memory, 0.0)
            if isinstance(event, int):
                chosen[before] = max(worth, chosen.get(before, worth))
            else:
                worths[before] += worth
        return float(worths[0])


def _over_information_sets(game: AnyGame, levels: Iterable[Level]) -> tuple[Array, Array]:
    """The same for a player that must act alike wherever it has seen and done the same."""
    recalls = [_Recall(game, player) for player in range(game.players)]
    played, reach = np.zeros(game.players), np.ones(1)
    # For each state and player: its memory, and the chance of getting here if it always tries to.
    memories, others = np.zeros((1, game.players), np.int64), np.ones((1, game.players))
    for level in levels:
        parents, movers = level.parents, level.movers.tolist()
        is_own = level.movers[parents, None] == np.arange(game.players)
        reach = reach[parents] * level.chances
        others = others[parents] * np.where(is_own, 1.0, level.chances[:, None])
        played += reach @ level.points
        columns = []
        for player, recall in enumerate(recalls):
            seen = map(recall.see, memories[:, player].tolist(), level.states, movers)
            column, own = np.array(list(seen))[parents], is_own[:, player]
            column[own] = list(map(recall.do, column[own].tolist(), level.actions[own].tolist()))
            recall.winnings.append((column, others[:, player] * level.points[:, player]))
            columns.append(column)
        goes_on = level.children != OVER
        memories, others, reach = np.stack(columns, 1)[goes_on], others[goes_on], reach[goes_on]
    return played, np.array([recall.best() for recall in recalls])
