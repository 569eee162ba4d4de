"""`check_game`: play a game at random, and tell its author the first thing that is wrong."""

import random
from collections.abc import Mapping
from typing import Any

from plyground.core.game import Game
from plyground.core.view import check_view
from plyground.envs.grid_checking import check_grid
from plyground.envs.hidden.gate import refuse_hidden, refuse_leaks
from plyground.envs.interop.unwrap import find_game
from plyground.envs.registry import make_game
from plyground.envs.walks import Walk
from plyground.envs.watchdog import Watchdog
from plyground.util.errors import PlygroundError, check_int
from plyground.util.limits import MAX_GAMES, MAX_SEED

_IS_HIDDEN = (
    "If observe has left something out by mistake, add it. If that is the game, write "
    "observe_as and resample, or set hidden_information = True."
)


def check_game(
    game: Any,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    games: int = 20,
    max_moves: int = 500,
    seed: int = 0,
) -> None:
    """Raise PlygroundError if the rules are wrong somewhere, with the moves that lead there.

    `game` is an id, a Game, its class or its env. It plays `games` random games, and at every
    state tries every action and every outcome of chance. A compiled game also runs as Python.
    """
    if isinstance(game, str):
        game = make_game(game, **(env_kwargs or {}))
    elif isinstance(game, type) and issubclass(game, Game):
        game = game(**(env_kwargs or {}))
    elif env_kwargs:
        raise PlygroundError("env_kwargs go with a game's id or class, not with an object.")
    game = find_game(game)
    if not game.has_rules:
        raise PlygroundError(f"{game.env_id} is a plain env: use Gymnasium's check_env.")
    max_moves = check_int("max_moves", max_moves, 1)
    generator = random.Random(check_int("seed", seed, 0, MAX_SEED))
    with Watchdog() as watchdog:
        for _ in range(check_int("games", games, 1, MAX_GAMES)):
            Walk(game, game.env_id or type(game).__name__, generator, watchdog).play(max_moves)
    if not game.declares_hidden():
        refuse_hidden(game, _IS_HIDDEN)
    refuse_leaks(game)
    check_grid(game, games, max_moves, seed)
    if "view" in game.env_extras:
        check_view(game)
