"""The job of `tournament`: each fixture is a pair of policies in their seats, and a seed."""

import random
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

from plyground.core.game import AnyGame
from plyground.core.streams import derive_seed
from plyground.envs.unwrap import find_game, wrapped_view
from plyground.evaluate import faults, notes
from plyground.evaluate.match_lanes import MatchLanes, lanes_for
from plyground.evaluate.player import make_seeded
from plyground.evaluate.referee import MatchRules, Referee
from plyground.evaluate.side_by_side import Lanes, SideBySideJob, keeps_games_apart
from plyground.policies.policy import Policy
from plyground.runs import crashes
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.failures import Failure
from plyground.runs.records.matches import Fixture, MatchInPlay, RefereedMatch
from plyground.util.errors import PlygroundError
from plyground.util.generators import global_generators_seeded

_OPENING_DRAWS = 1_000


class MatchesJob(SideBySideJob):
    entry_type = RefereedMatch

    def __init__(
        self,
        env: EnvRecipe,
        policies: Mapping[str, Any],
        rules: MatchRules,
        first_seed: int = 0,
        side_by_side: int | None = None,
    ) -> None:
        super().__init__(side_by_side)
        self.env = env
        self.policies = dict(policies)
        self.rules = rules
        self.first_seed = first_seed
        self.patience = faults.Patience(bool(rules.max_moves))

    @property
    def game(self) -> AnyGame:
        if None not in self.made:
            if view := wrapped_view(env := self.env.make()):
                raise PlygroundError(
                    f"A tournament plays by the rules alone, without {view.effects.names[0]}. Pass "
                    "the env without it, and give an agent its own view with plyground.adapt."
                )
            self.made[None] = find_game(env)
        game: AnyGame = self.made[None]
        return game

    def player(self, label: str) -> Policy:
        if label not in self.made:
            limit, margin = self.rules.seconds_per_move, self.rules.margin or 0.0
            defaults = {"seconds": limit - margin} if limit else {}
            self.made[label] = make_seeded(label, self.policies[label], self.game, defaults)
        policy: Policy = self.made[label]
        return policy

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        policies = {label: self.player(label) for label in self.policies}
        return notes.budget_notes(self.policies, policies) if self.rules.seconds_per_move else []

    def opening(self, seed: int) -> MatchInPlay:
        """The game after random moves that do not end it."""
        game, moves = self.game, self.rules.opening_moves
        draws = random.Random(derive_seed(seed, "opening"))
        for _ in range(_OPENING_DRAWS):
            match = MatchInPlay(game, seed)
            while match.mover >= 0 and len(match.actions) < moves:
                match.play(int(game.random_action(match.state, draws.random())))
            if match.mover >= 0:
                return match
        raise PlygroundError(
            f"Random games of {game.env_id} end within {moves} moves. Lower opening_moves."
        )

    def warm_up(self, label: str) -> None:
        if (label, "warm") not in self.made:
            self.made[label, "warm"] = state = self.opening(self.first_seed).state
            # A game will meet the same error, and report it in full.
            with suppress(*faults.GAME_ERRORS), global_generators_seeded(0):
                crashes.as_turn(label, self.player(label).warm_up, state)

    def lanes(self, task: Fixture) -> int:
        policies = [self.player(label) for label in task[:2]]
        gains = any(policy.batched and keeps_games_apart(policy) for policy in policies)
        if self.rules.seconds_per_move or not gains:  # A move under a clock is timed alone.
            return 1
        for label, policy in zip(task[:2], policies, strict=True):
            if (label, "lanes") not in self.made:
                self.made[label, "lanes"] = lanes_for(policy)
        return int(min(self.most_lanes(*policies), *(self.made[one, "lanes"] for one in task[:2])))

    def open_lanes(self, task: Fixture, count: int) -> Lanes:
        return MatchLanes({label: self.player(label) for label in sorted(task[:2])}, self._begin)

    def _begin(self, fixture: Fixture) -> Referee:
        return Referee(fixture, self.opening(fixture[2]), self.rules, self.patience)

    def play(self, task: Fixture) -> RefereedMatch | Failure:
        labels, seed, seat = task[:2], task[2], 0
        for label in labels:
            self.warm_up(label)
        referee, policies = self._begin(task), [self.player(label) for label in labels]
        # Machine code draws from no global generator, so its threads need not take turns.
        is_compiled = all(policy.compiled for policy in policies)
        with nullcontext() if is_compiled else global_generators_seeded(seed):
            try:
                for seat, policy in enumerate(policies):
                    policy.reseed(referee.word(seat))
                while not referee.ending:
                    seat = referee.match.mover
                    referee.ask(policies[seat])
            except faults.GAME_ERRORS as error:
                position, moves = self.game.render_text(referee.match.state), referee.match.actions
                return faults.failure(labels[seat], seed, len(moves), position, error)
        return referee.verdict()
