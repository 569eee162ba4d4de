"""`plyground play`."""

import secrets
from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.screens import Position, Window, choose_screen, print_ending
from plyground.core.view import view_for
from plyground.envs.hidden.gate import refuse_hidden
from plyground.envs.registry import GAMES, game_arguments, make_game, resolve_id
from plyground.policies.registry import make_policy
from plyground.ui.controls import Playing
from plyground.ui.session import Session

_WOULD_CHEAT = (
    "The default hints and opponent would read it. Name them with --hint and, for two players, "
    "--opponent: random, a trained network, or mcts:clairvoyant=true."
)


def command(
    env: o.Env,
    hint: Annotated[
        str | None,
        typer.Option("--hint", "--policy", metavar="SPEC", help="The policy that gives hints."),
    ] = None,
    opponent: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Your opponent in a two-player game.")
    ] = None,
    seed: Annotated[int | None, o.count_option("The game's seed. Default: a new one.")] = None,
    position: Position = None,
    window: Window = False,
    env_kwargs: o.EnvKwargs = None,
    imports: o.Imports = None,
) -> None:
    """Play a game yourself, with undo and hints."""
    arguments = o.env_arguments(env_kwargs) | o.given(opponent=opponent)
    if resolve_id(env) in GAMES:
        game = make_game(env, **game_arguments(resolve_id(env), arguments))
        if hint is None or (game.players == 2 and "opponent" not in arguments):
            refuse_hidden(game, _WOULD_CHEAT)
        if game.players == 2:
            arguments = {"opponent": view_for(game).adviser, "seat": 0} | arguments
    screen = choose_screen(window, "For one position's best move, use `plyground analyze`.")
    seed = secrets.randbelow(10**6) if seed is None else seed
    session = Session(env, arguments, seed, position)
    adviser = make_policy(hint or session.view.adviser, session.env, session.seed)
    with screen as opened:
        Playing(session, adviser, opened).run()
    print_ending(session)
