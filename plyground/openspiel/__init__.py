"""OpenSpiel's games. Importing this registers each as `OpenSpiel/NAME-v0`.

It needs the `openspiel` extra. See docs/openspiel.md.
"""

from functools import partial

from plyground.envs.registry import register_game
from plyground.openspiel.game import OpenSpielGame, TextView
from plyground.openspiel.loading import game_names

__all__: list[str] = []

for _name in game_names():
    register_game(f"OpenSpiel/{_name}-v0", partial(OpenSpielGame, _name), view=TextView)
