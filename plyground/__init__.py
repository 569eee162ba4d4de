"""Fast board-game environments, search baselines and learned players, compared soundly.

Importing this package registers its Gymnasium envs.
"""

import importlib
from typing import TYPE_CHECKING, Any

from plyground import catalogue as _catalogue
from plyground.envs.game import CHANCE, TERMINAL, Game
from plyground.envs.registry import make_game, register_game
from plyground.errors import PlygroundError
from plyground.jit import Compiled
from plyground.models.functions import heuristic
from plyground.planners.expectimax import Expectimax
from plyground.planners.mcts import MCTS
from plyground.planners.montecarlo import MonteCarlo
from plyground.planners.policy import Analysis, Policy
from plyground.planners.registry import make_policy, register_policy
from plyground.planners.simple import Greedy, NTuple, Random

if TYPE_CHECKING:
    from plyground.evaluate.comparison import compare
    from plyground.evaluate.results import Comparison, load_results
    from plyground.models.loading import load_model
    from plyground.train.training import train_model

__version__ = "0.1.0"

__all__ = [
    "CHANCE",
    "MCTS",
    "TERMINAL",
    "Analysis",
    "Comparison",
    "Compiled",
    "Expectimax",
    "Game",
    "Greedy",
    "MonteCarlo",
    "NTuple",
    "PlygroundError",
    "Policy",
    "Random",
    "compare",
    "heuristic",
    "load_model",
    "load_results",
    "make_game",
    "make_policy",
    "register_game",
    "register_policy",
    "train_model",
]

# These load on first use, which keeps `import plyground` quick in every worker process.
_LAZY = {
    "AlphaBeta": "plyground.planners.alphabeta",
    "Minimax": "plyground.planners.alphabeta",
    "Optimal": "plyground.planners.optimal",
    "check_game": "plyground.envs.checking",
    "register_heuristic": "plyground.envs.registry",
    "solve": "plyground.planners.solver",
    "tournament": "plyground.evaluate.tournaments",
    "tune": "plyground.train.tuning",
    "write_report": "plyground.evaluate.report",
    "Comparison": "plyground.evaluate.results",
    "compare": "plyground.evaluate.comparison",
    "load_model": "plyground.models.loading",
    "load_results": "plyground.evaluate.results",
    "train_model": "plyground.train.training",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'plyground' has no attribute {name!r}")


_catalogue.register()
