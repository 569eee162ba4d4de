"""Fast board-game environments, search baselines and learned players, compared soundly.

Importing this package registers its Gymnasium envs.
"""

from typing import TYPE_CHECKING

from plyground import catalogue as _catalogue
from plyground.core.evaluator import Evaluator as Evaluator
from plyground.core.game import CHANCE as CHANCE
from plyground.core.game import TERMINAL as TERMINAL
from plyground.core.game import Game as Game
from plyground.core.grid import Grid as Grid
from plyground.core.sketch import Cell as Cell
from plyground.core.streams import next_seed as next_seed
from plyground.core.stretches import Stretches as Stretches
from plyground.core.view import GameView as GameView
from plyground.envs.registry import make_game as make_game
from plyground.envs.registry import register_game as register_game
from plyground.envs.registry import register_heuristic as register_heuristic
from plyground.envs.registry import register_observation as register_observation
from plyground.envs.registry import register_reward as register_reward
from plyground.jit import Compiled as Compiled
from plyground.jit.tuples.operations import replace as replace
from plyground.models.dynamics.protocol import Dynamics as Dynamics
from plyground.models.functions import heuristic as heuristic
from plyground.models.named_networks import register_network as register_network
from plyground.planners.alphabeta.policy import AlphaBeta as AlphaBeta
from plyground.planners.alphabeta.policy import Minimax as Minimax
from plyground.planners.book import Book as Book
from plyground.planners.expectimax.policy import Expectimax as Expectimax
from plyground.planners.ismcts.policy import ISMCTS as ISMCTS
from plyground.planners.mcts.policy import MCTS as MCTS
from plyground.planners.mirror import Mirror as Mirror
from plyground.planners.montecarlo import MonteCarlo as MonteCarlo
from plyground.planners.planner import Planner as Planner
from plyground.planners.solver.policy import Optimal as Optimal
from plyground.policies.analysis import Analysis as Analysis
from plyground.policies.interop.adapters import adapt as adapt
from plyground.policies.interop.agents import batched as batched
from plyground.policies.names import register_policy as register_policy
from plyground.policies.policy import Policy as Policy
from plyground.policies.registry import make_policy as make_policy
from plyground.policies.simple import Greedy as Greedy
from plyground.policies.simple import NTuple as NTuple
from plyground.policies.simple import Random as Random
from plyground.policies.simple import ValueNet as ValueNet
from plyground.policies.stored_states import afterstates as afterstates
from plyground.util.errors import PlygroundError as PlygroundError
from plyground.util.errors import RunFailed as RunFailed
from plyground.util.exports import exports as _exports
from plyground.util.version import __version__ as __version__

# A public name is imported as itself. Those below load on first use, which keeps
# `import plyground` quick in every worker process.
if TYPE_CHECKING:
    from plyground.envs.checking import check_game as check_game
    from plyground.evaluate.comparison import compare as compare
    from plyground.evaluate.grading.best_response import exploitability as exploitability
    from plyground.evaluate.grading.grades import grade as grade
    from plyground.evaluate.passes.rates import pass_rates as pass_rates
    from plyground.evaluate.recording.trajectories import record as record
    from plyground.evaluate.tournaments import tournament as tournament
    from plyground.models.function_model import FunctionModel as FunctionModel
    from plyground.models.loading import load_model as load_model
    from plyground.models.torch.architectures import PolicyValue as PolicyValue
    from plyground.models.torch.own_module import TorchModel as TorchModel
    from plyground.planners.solver.solving import Solution as Solution
    from plyground.planners.solver.solving import solve as solve
    from plyground.report.results import Comparison as Comparison
    from plyground.report.results import Tournament as Tournament
    from plyground.report.results import Tuning as Tuning
    from plyground.report.results import load_results as load_results
    from plyground.report.results import load_tournament as load_tournament
    from plyground.report.writing import write_report as write_report
    from plyground.runs.records.aggregates import interquartile_mean as interquartile_mean
    from plyground.runs.records.aggregates import (
        probability_of_improvement as probability_of_improvement,
    )
    from plyground.runs.records.failures import PolicyFailed as PolicyFailed
    from plyground.train.registry import register_learner as register_learner
    from plyground.train.training import train_model as train_model
    from plyground.tuning.search import tune as tune
else:
    # TorchModel and PolicyValue are public too, but listing them would make `import *` need torch.
    __all__, __getattr__, __dir__ = _exports(globals(), unlisted=("PolicyValue", "TorchModel"))

_catalogue.register()
