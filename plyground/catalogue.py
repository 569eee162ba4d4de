"""The games and policies that ship, registered the same way as a user's own."""

from plyground.games.connect_four import registration as connect_four
from plyground.games.game2048 import registration as game2048
from plyground.games.game2048.endgame_spec import beam_model, endgame, endgame_model
from plyground.games.game2048.nnue.spec import nnue_model
from plyground.games.isolation import registration as isolation
from plyground.games.tetris import registration as tetris
from plyground.models.kinds import register_model_kind
from plyground.planners.alphabeta.policy import AlphaBeta, Minimax
from plyground.planners.book import Book
from plyground.planners.expectimax.policy import Expectimax
from plyground.planners.ismcts.policy import ISMCTS
from plyground.planners.mcts.policy import MCTS
from plyground.planners.mirror import Mirror
from plyground.planners.montecarlo import MonteCarlo
from plyground.planners.solver.policy import Optimal
from plyground.policies.names import register_policy
from plyground.policies.simple import Greedy, NTuple, Random, ValueNet


def register() -> None:
    game2048.register()
    isolation.register()
    tetris.register()
    connect_four.register()

    register_model_kind("endgames", endgame_model, is_mapped=True)
    register_model_kind("beams", beam_model, is_mapped=True)
    register_model_kind("nnue", nnue_model)

    register_policy("random", Random)
    register_policy("greedy", Greedy)
    register_policy("expectimax", Expectimax)
    register_policy("minimax", Minimax)
    register_policy("alphabeta", AlphaBeta)
    register_policy("montecarlo", MonteCarlo)
    register_policy("mcts", MCTS)
    register_policy("ismcts", ISMCTS)
    register_policy("ntuple", NTuple)
    register_policy("valuenet", ValueNet)
    register_policy("optimal", Optimal)
    register_policy("endgame", endgame)
    register_policy("book", Book)
    register_policy("mirror", Mirror)
