"""Turning a planner's `value=` option into an evaluator."""

from typing import Any

from plyground.core.evaluator import Evaluator, Heuristic
from plyground.core.game import AnyGame
from plyground.core.shaping import rewarded
from plyground.envs.hidden.gate import inside_a_planner
from plyground.envs.interop.plain import StepRewards
from plyground.envs.named_heuristics import NamedHeuristic, weighted_sum
from plyground.envs.registry import load_plugins, registered_heuristics
from plyground.models.functions import FunctionHeuristic, FunctionValues, MarkedHeuristic
from plyground.models.subclasses import adopt
from plyground.policies.goals import aim_at_goals
from plyground.policies.grammar import name_of, parse_sum
from plyground.policies.kinds import as_model
from plyground.policies.names import (
    holds_a_model,
    is_registered,
    names_a_model,
    open_model,
    resolve,
)
from plyground.policies.policy import Policy
from plyground.util.errors import PlygroundError, brief, unknown

#: As a value: no estimate of the future, so that only rewards count.
REWARDS_ONLY = "zero"


def make_evaluator(value: Any, game: AnyGame, env: Any = None) -> Evaluator:
    """From a sum of heuristics, a model, a function, a policy that has values, or a spec of one.

    None gives the game's default. `env` is for the factory of a registered name.
    """
    if value is None:
        value = game.default_heuristic or REWARDS_ONLY
    if isinstance(value, str) and (evaluator := _named(value, game)):
        return evaluator
    # A model's folder wins over a registered name, whose own factory may well name that folder.
    if isinstance(value, str) and holds_a_model(value):
        source = open_model(value, game.env_id)
    else:
        with inside_a_planner():
            source = resolve(value, game if env is None else env)
    if isinstance(source, type) and issubclass(source, Evaluator):
        source = source(game)
    if isinstance(source, Evaluator):
        return adopt(source, game)
    if model := as_model(source, game):
        return model.evaluator(game)
    if isinstance(source, MarkedHeuristic):
        return aim_at_goals(FunctionHeuristic(game, source))
    if callable(value):
        return FunctionValues(game, value)
    if isinstance(source, Policy) and (evaluator := source.as_actor().own_evaluator()):
        source._check_made_for(game)
        return evaluator
    if source is value and not isinstance(source, Policy):
        raise PlygroundError(
            f"value must be a heuristic, a model or a function, not {brief(value)}."
        )
    raise PlygroundError(f"value={name_of(value)} is a policy that has no values of its own.")


def _named(text: str, game: AnyGame) -> Evaluator | None:
    """The evaluator for a sum of heuristics. None if the text names a model or a policy."""
    if text.lower() == REWARDS_ONLY:
        return Evaluator(rewarded(game)) if game.has_afterstates else StepRewards(game)
    terms = parse_sum(text)
    if terms and any(name not in registered_heuristics(game) for _, name in terms):
        load_plugins()
    known = registered_heuristics(game)
    if terms and all(name in known for _, name in terms):
        total = weighted_sum(game, [(weight, known[name]) for weight, name in terms])
        has_functions = any(isinstance(known[name], NamedHeuristic) for _, name in terms)
        return aim_at_goals(total) if has_functions and isinstance(total, Heuristic) else total
    if is_registered(text.partition(":")[0].strip().lower()) or names_a_model(text):
        return None
    if not terms:
        raise PlygroundError(
            f"value={brief(text)} is neither a model's path nor a sum of heuristics "
            f"such as a+2*b. The heuristics are: {', '.join(known) or 'none'}."
        )
    missing = next(name for _, name in terms if name not in known)
    raise unknown("heuristic or model", missing, [*known, REWARDS_ONLY, "ntuple", "valuenet"])
