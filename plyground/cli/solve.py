"""`plyground solve`."""

from dataclasses import asdict
from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.output import print_json
from plyground.envs.interop.unwrap import find_game
from plyground.envs.registry import GAMES, make_game, resolve_id
from plyground.planners.solver.solving import solve


def command(
    env: o.Env,
    env_kwargs: o.EnvKwargs = None,
    target_tile: Annotated[
        int | None, o.count_option("Find the chance of this tile, not the expected score.")
    ] = None,
    max_states: Annotated[int | None, o.count_option("Refuse a game with more states.")] = None,
    clairvoyant: Annotated[
        bool, typer.Option("--clairvoyant", help="Solve a game as if it hid nothing.")
    ] = False,
    as_json: o.Json = False,
    imports: o.Imports = None,
) -> None:
    """Find the exact value of a small game under perfect play."""
    arguments = o.env_arguments(env_kwargs)
    game = make_game(env, **arguments) if resolve_id(env) in GAMES else find_game(env)
    solution = solve(
        game, target_tile=target_tile, max_states=max_states, clairvoyant=clairvoyant, progress=True
    )
    if as_json:
        print_json(asdict(solution), indent=None)
        return
    meaning = "Expected score" if game.players == 1 else "Points for player 0"
    if target_tile is not None:
        meaning = f"Chance of {target_tile}"
    play = "perfect, clairvoyant play" if clairvoyant else "perfect play"
    print(f"{meaning} with {play}: {solution.value:.6f} ({solution.states:,} states)")
