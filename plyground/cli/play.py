"""`plyground play`."""

import secrets
from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.screens import Position, Window, choose_screen, print_ending
from plyground.core.view import GameView, adviser_for
from plyground.envs.hidden.gate import hides, refuse_hidden
from plyground.envs.registry import GAMES, game_arguments, make_game, resolve_id
from plyground.policies.registry import make_policy
from plyground.ui.controls import Playing
from plyground.ui.session import Session

_WOULD_CHEAT = (
    "The default opponent would read it, since the game has no resample for ismcts. Name one "
    "with --opponent: random, a trained network, or mcts:clairvoyant=true."
)


def command(
    env: o.Env,
    hint: Annotated[
        str | None,
        typer.Option("--hint", "--policy", metavar="SPEC", help="The policy that gives hints."),
    ] = None,
    opponent: Annotated[
        str | None, typer.Option(metavar="SPEC", help="The policy in every other seat.")
    ] = None,
    seed: Annotated[int | None, o.count_option("The game's seed. Default: a new one.")] = None,
    position: Position = None,
    window: Window = False,
    env_kwargs: o.EnvKwargs = None,
    imports: o.Imports = None,
) -> None:
    """Play a game yourself, with undo and hints."""
    arguments = o.env_arguments(env_kwargs) | o.given(opponent=opponent)
    is_private = lacks_adviser = False
    if resolve_id(env) in GAMES:
        game = make_game(env, **game_arguments(resolve_id(env), arguments))
        is_private = hides(game)
        lacks_adviser = is_private and adviser_for(game) == GameView.adviser
        if game.players > 1:
            if lacks_adviser and "opponent" not in arguments:
                refuse_hidden(game, _WOULD_CHEAT)
            arguments = {"opponent": adviser_for(game), "seat": 0} | arguments
    screen = choose_screen(window, "For one position's best move, use `plyground analyze`.")
    seed = secrets.randbelow(10**6) if seed is None else seed
    session = Session(env, arguments, seed, position, is_private=is_private)
    hint = hint or (None if lacks_adviser else adviser_for(session.game))
    adviser = make_policy(hint, session.env, session.seed) if hint else None
    with screen as opened:
        Playing(session, adviser, opened).run()
    print_ending(session)
