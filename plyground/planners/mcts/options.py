"""The options that `mcts` and `ismcts` share."""

from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator
from plyground.core.game import Array
from plyground.core.streams import random_uniforms
from plyground.planners.base import inner_policy
from plyground.planners.built_in import BuiltInPlanner
from plyground.planners.rollouts import check_horizon
from plyground.policies.analysis import draw_actions
from plyground.util.errors import PlygroundError, check_choice, check_int
from plyground.util.limits import MAX_SIMULATIONS

DEFAULT_MAX_NODES = 1_000_000
NETWORK_BATCH = 32
#: Trees grown in step. Without a network to feed, a few stay in the processor's cache.
TREES, FOREST_BYTES = 16, 1 << 30
_DEFAULT_SIMULATIONS = 100
#: A network's value is a better guide than a long rollout, and far cheaper.
_INFORMED_HORIZON = 2
_SELECTIONS = ("ucb", "puct", "gumbel", "greedy", "random")


def check_simulations(simulations: int | None, seconds: float | None) -> int:
    if simulations is None:
        simulations = MAX_SIMULATIONS if seconds else _DEFAULT_SIMULATIONS
    return check_int("simulations", simulations, 1, MAX_SIMULATIONS)


def check_selection(selection: str | None, prior: Any, noise: float, reuse: bool) -> str:
    is_guided = prior is not None or noise > 0
    name = check_choice("selection", selection or ("puct" if is_guided else "ucb"), _SELECTIONS)
    if is_guided and name not in ("puct", "gumbel"):
        raise PlygroundError(
            f"A prior and its noise guide only selection=puct and gumbel, not selection={name}."
        )
    if reuse and name == "gumbel":
        raise PlygroundError("selection=gumbel shares out a fresh root's visits: it has no reuse.")
    return name


def horizon_for(horizon: int | str | None, rollout: Any, evaluator: Evaluator) -> int:
    if str(horizon).lower() == "auto":
        with_value = 0 if rollout is None else _INFORMED_HORIZON
        horizon = with_value if evaluator.informed else None
    return check_horizon(horizon)


def find_prior(planner: BuiltInPlanner, env: Any, prior: Any, selection: str) -> Evaluator | None:
    own = planner.evaluator if planner.evaluator.has_priors else None
    if prior is None:
        return own if selection in ("puct", "gumbel") else None
    given = planner.in_rules(inner_policy(prior, env).as_actor()).as_prior()
    return own if own and own.source() is given.source() else given


def draw_by_temperature(weights: Array, temperature: float, streams: Array) -> Array:
    tried = np.flatnonzero(weights.any(0))
    sharpened = (weights[:, tried] / weights.max(1, keepdims=True)) ** (1 / temperature)
    actions: Array = tried[draw_actions(sharpened, random_uniforms(streams))]
    return actions
