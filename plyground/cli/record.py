"""`plyground record`."""

from pathlib import Path
from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.output import print_json
from plyground.evaluate.recording.trajectories import Recording, record
from plyground.runs.records.failures import PolicyFailed
from plyground.util.errors import PlygroundError
from plyground.util.text import printable

OneSpec = Annotated[str, typer.Argument(metavar="SPEC", help="A policy, such as mcts or runs/td.")]


def command(
    env: o.Env,
    spec: OneSpec,
    games: Annotated[int | None, o.count_option("Games to record. Default: 100.")] = None,
    seed: o.Seed = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.npz", help="For the arrays.")] = None,
    minari: Annotated[
        str | None, typer.Option(metavar="ID", help="Write this local Minari dataset instead.")
    ] = None,
    workers: o.WorkerCount = None,
    env_kwargs: o.EnvKwargs = None,
    seconds_per_move: o.SecondsPerMove = None,
    max_moves: o.MaxMoves = None,
    side_by_side: o.SideBySide = None,
    keep_repeats: Annotated[
        bool, typer.Option("--keep-repeats", help="Store a deterministic game for every seed.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file or dataset.")] = False,
    as_json: o.Json = False,
    imports: o.Imports = None,
) -> None:
    """Save a policy's games move by move, with a search's targets."""
    if out is None and minari is None:
        raise PlygroundError("Say where the recording goes: --out FILE.npz, or --minari ID.")

    def show(recording: Recording) -> None:
        if as_json:
            print_json(recording.about)
        elif recording.about["games"] or not recording.failures:
            size = "{moves:,} moves of {games:,} game(s)".format_map(recording.about)
            lines = f"Recorded {size} in {out or minari}.", *recording.about["notes"]
            print(*map(printable, lines), sep="\n")

    flags = o.given(games=games, seed=seed, out=out, minari=minari, max_moves=max_moves)
    flags |= o.given(seconds_per_move=seconds_per_move, side_by_side=side_by_side)
    flags |= {"env_kwargs": o.env_arguments(env_kwargs), "keep_repeats": keep_repeats}
    try:
        show(record(env, spec, workers=workers, force=force, progress=True, **flags))
    except PolicyFailed as error:
        show(error.result)
        raise
