"""What the jobs of `tournament` and `grade` share."""

from contextlib import suppress
from typing import Any

from plyground.core.game import AnyGame
from plyground.evaluate import faults, notes
from plyground.evaluate.loop import Loop
from plyground.evaluate.player import make_seeded
from plyground.evaluate.side_by_side import SideBySideJob
from plyground.planners.move_limit import move_limit
from plyground.policies.policy import Policy
from plyground.runs import crashes
from plyground.util.global_generators import global_generators_seeded


class RulesJob(SideBySideJob):
    """A job that sets its positions by the rules alone, and steps no env."""

    def find_rules(self, env: Any) -> AnyGame:
        raise NotImplementedError

    def first_state(self) -> Any:
        """A position for policies to warm up in."""
        raise NotImplementedError

    def global_seed(self, task: Any) -> int:
        """What the global generators are seeded with, for a task that is played alone."""
        return int(task[-1])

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

    def play(self, task: Any) -> Any:
        for label in task[:-1]:
            self.warm_up(label)
        is_compiled = all(self.player(label).compiled for label in task[:-1])
        with move_limit(self.most_moves(task)):
            return Loop(self.begin).play_alone(task, self.global_seed(task), is_compiled)

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        policies = {label: self.player(label) for label in self.policies}
        return notes.budget_notes(self.policies, policies) if self.defaults else []
