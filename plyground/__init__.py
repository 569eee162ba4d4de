"""Fast board-game environments, search baselines and learned players, compared soundly.

Importing this package registers its Gymnasium envs.
"""

import importlib
from typing import TYPE_CHECKING, Any

from plyground import catalogue as _catalogue
from plyground.core.evaluator import Evaluator
from plyground.core.game import CHANCE, TERMINAL, Game
from plyground.core.grid import Grid
from plyground.core.sketch import Cell
from plyground.core.stretches import Stretches
from plyground.core.view import GameView
from plyground.envs.registry import make_game, register_game, register_heuristic
from plyground.jit import Compiled
from plyground.jit.tuples.operations import replace
from plyground.models.functions import heuristic
from plyground.planners.alphabeta.policy import AlphaBeta, Minimax
from plyground.planners.base import Planner
from plyground.planners.book import Book
from plyground.planners.expectimax.policy import Expectimax
from plyground.planners.mcts import MCTS
from plyground.planners.mirror import Mirror
from plyground.planners.montecarlo import MonteCarlo
from plyground.planners.solver.policy import Optimal
from plyground.policies.adapting import adapt
from plyground.policies.analysis import Analysis
from plyground.policies.outsiders import batched
from plyground.policies.policy import Policy
from plyground.policies.registry import make_policy, register_policy
from plyground.policies.simple import Greedy, NTuple, Random
from plyground.util.errors import PlygroundError
from plyground.util.version import __version__ as __version__

if TYPE_CHECKING:
    from plyground.envs.checking import check_game
    from plyground.evaluate.comparison import compare
    from plyground.evaluate.grading.grades import grade
    from plyground.evaluate.passes.rates import pass_rates
    from plyground.evaluate.recording.trajectories import record
    from plyground.evaluate.tournaments import tournament
    from plyground.models.loading import load_model
    from plyground.models.torch.architectures import PolicyValue as PolicyValue
    from plyground.models.torch.own_module import TorchModel as TorchModel
    from plyground.planners.solver.solving import Solution, solve
    from plyground.report.results import (
        Comparison,
        Tournament,
        Tuning,
        load_results,
        load_tournament,
    )
    from plyground.report.writing import write_report
    from plyground.runs.records.aggregates import interquartile_mean, probability_of_improvement
    from plyground.runs.records.failures import PolicyFailed
    from plyground.train.registry import register_learner
    from plyground.train.training import train_model
    from plyground.tuning.search import tune

# TorchModel and PolicyValue are public too, but listing them would make `import *` need torch.
__all__ = [
    "CHANCE",
    "MCTS",
    "TERMINAL",
    "AlphaBeta",
    "Analysis",
    "Book",
    "Cell",
    "Comparison",
    "Compiled",
    "Evaluator",
    "Expectimax",
    "Game",
    "GameView",
    "Greedy",
    "Grid",
    "Minimax",
    "Mirror",
    "MonteCarlo",
    "NTuple",
    "Optimal",
    "Planner",
    "PlygroundError",
    "Policy",
    "PolicyFailed",
    "Random",
    "Solution",
    "Stretches",
    "Tournament",
    "Tuning",
    "adapt",
    "batched",
    "check_game",
    "compare",
    "grade",
    "heuristic",
    "interquartile_mean",
    "load_model",
    "load_results",
    "load_tournament",
    "make_game",
    "make_policy",
    "pass_rates",
    "probability_of_improvement",
    "record",
    "register_game",
    "register_heuristic",
    "register_learner",
    "register_policy",
    "replace",
    "solve",
    "tournament",
    "train_model",
    "tune",
    "write_report",
]

# These load on first use, which keeps `import plyground` quick in every worker process.
_LAZY = {
    "Comparison": "plyground.report.results",
    "PolicyFailed": "plyground.runs.records.failures",
    "PolicyValue": "plyground.models.torch.architectures",
    "Solution": "plyground.planners.solver.solving",
    "TorchModel": "plyground.models.torch.own_module",
    "Tournament": "plyground.report.results",
    "Tuning": "plyground.report.results",
    "check_game": "plyground.envs.checking",
    "compare": "plyground.evaluate.comparison",
    "interquartile_mean": "plyground.runs.records.aggregates",
    "grade": "plyground.evaluate.grading.grades",
    "load_model": "plyground.models.loading",
    "load_results": "plyground.report.results",
    "load_tournament": "plyground.report.results",
    "pass_rates": "plyground.evaluate.passes.rates",
    "probability_of_improvement": "plyground.runs.records.aggregates",
    "record": "plyground.evaluate.recording.trajectories",
    "register_learner": "plyground.train.registry",
    "solve": "plyground.planners.solver.solving",
    "tournament": "plyground.evaluate.tournaments",
    "train_model": "plyground.train.training",
    "tune": "plyground.tuning.search",
    "write_report": "plyground.report.writing",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'plyground' has no attribute {name!r}")


_catalogue.register()
