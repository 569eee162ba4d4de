"""How each game is shown to a person and steered by one, in a page, a terminal or a window."""

from plyground.envs.game import AnyGame
from plyground.envs.game2048.rules import Game2048
from plyground.envs.scenes.game2048 import Scene2048
from plyground.envs.scenes.scene import DIRECTIONS, Cell, Scene

__all__ = ["DIRECTIONS", "Cell", "Scene", "scene_for"]


def scene_for(game: AnyGame) -> Scene:
    """A built-in game's own scene, or else its `render_text`."""
    if isinstance(game, Game2048):
        return Scene2048(game)
    return Scene(game)
