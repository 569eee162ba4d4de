"""How each game is shown to a person and steered by one, in a page, a terminal or a window."""

from plyground.core.game import AnyGame
from plyground.core.scene import DIRECTIONS, Cell, Scene
from plyground.envs.game2048.rules import Game2048
from plyground.envs.game2048.scene import Scene2048
from plyground.envs.isolation.rules import Isolation
from plyground.envs.isolation.scene import IsolationScene
from plyground.envs.tetris.rules import Tetris
from plyground.envs.tetris.scene import TetrisScene

__all__ = ["DIRECTIONS", "Cell", "Scene", "scene_for"]


def scene_for(game: AnyGame) -> Scene:
    """A built-in game's own scene, or else its `render_text`."""
    if isinstance(game, Game2048):
        return Scene2048(game)
    if isinstance(game, Isolation):
        return IsolationScene(game)
    return TetrisScene(game) if isinstance(game, Tetris) else Scene(game)
