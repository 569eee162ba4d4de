"""The games and policies that ship, registered the same way as a user's own."""

from plyground.envs.game2048 import make_2048
from plyground.envs.registry import register_game
from plyground.planners.expectimax import Expectimax
from plyground.planners.mcts import MCTS
from plyground.planners.montecarlo import MonteCarlo
from plyground.planners.registry import register_policy
from plyground.planners.simple import Greedy, NTuple, Random


def register() -> None:
    register_game("Game2048-v0", make_2048)

    register_policy("random", Random)
    register_policy("greedy", Greedy)
    register_policy("expectimax", Expectimax)
    register_policy("montecarlo", MonteCarlo)
    register_policy("mcts", MCTS)
    register_policy("ntuple", NTuple)

    # TEMPORARY until these modules land
    import importlib
    import warnings

    for add, name, module, attribute in [
        (register_game, "Isolation-v0", "envs.isolation", "make_isolation"),
        (register_game, "Tetris-v0", "envs.tetris", "make_tetris"),
        (register_policy, "minimax", "planners.alphabeta", "Minimax"),
        (register_policy, "alphabeta", "planners.alphabeta", "AlphaBeta"),
        (register_policy, "book", "planners.book", "Book"),
        (register_policy, "mirror", "planners.mirror", "Mirror"),
        (register_policy, "optimal", "planners.optimal", "Optimal"),
    ]:
        try:
            add(name, getattr(importlib.import_module(f"plyground.{module}"), attribute))
        except Exception as error:
            if not isinstance(error, ModuleNotFoundError):
                print(f"({module} is not ready: {error!r})", file=__import__("sys").stderr)
