"""`plyground watch`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.screens import Position, Window, choose_screen, print_ending
from plyground.policies.policy import Policy
from plyground.policies.registry import make_policy
from plyground.ui import controls, saving
from plyground.ui.session import Session
from plyground.util.errors import PlygroundError, check_float, check_int
from plyground.util.progress import progress_bar

#: Good Tetris players never finish, so a saved game has a limit.
_SAVED_MOVES, _MAX_SAVED_MOVES = 50_000, 500_000


def command(
    env: o.Env,
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="A policy, such as ntuple.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a .html page or a .gif instead.")
    ] = None,
    seed: o.Seed = None,
    speed: Annotated[float, typer.Option(metavar="N", help="Moves a second.")] = 5,
    start: Annotated[int | None, o.count_option("Play this many moves unseen first.")] = None,
    max_moves: Annotated[
        int | None, o.count_option(f"Show at most this many. With --out: {_SAVED_MOVES:,}.")
    ] = None,
    position: Position = None,
    window: Window = False,
    env_kwargs: o.EnvKwargs = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite --out.")] = False,
    imports: o.Imports = None,
) -> None:
    """Watch a policy play, live or as a page or animation."""
    speed = check_float("--speed", speed, controls.SLOWEST, controls.FASTEST)
    start = check_int("--start", start or 0, 0)
    if max_moves is not None:
        check_int("--max-moves", max_moves, 1, _MAX_SAVED_MOVES if out else sys.maxsize)
    if out:
        _check_out(out, window, force)
    instead = "To save the game, add --out game.html or --out game.gif."
    screen = None if out else choose_screen(window, instead)
    session = Session(env, o.env_arguments(env_kwargs), seed or 0, position, spec)
    policy = make_policy(spec, session.env)
    _begin(session, policy, start)
    last_move = start + (max_moves or (_SAVED_MOVES if out else sys.maxsize))
    if screen:
        with screen as opened:
            controls.watch_live(session, policy, spec, opened, speed, last_move)
    elif out:
        _save(session, policy, spec, out, speed, last_move)
    print_ending(session)


def _check_out(out: Path, window: bool, force: bool) -> None:
    if window:
        raise PlygroundError("--out saves the game and --window shows it. Choose one.")
    if out.suffix.lower() not in (".html", ".gif"):
        raise PlygroundError(f"--out must end in .html or .gif, not {out}.")
    if out.is_dir():
        raise PlygroundError(f"{out} is a folder. Give a file's name as --out.")
    if out.exists() and not force:
        raise PlygroundError(f"{out} exists. Choose another --out, or overwrite it with --force.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PlygroundError(f"Cannot write to {out.parent}: {error.strerror}.") from None


def _begin(session: Session, policy: Policy, start: int) -> None:
    with progress_bar("Starting", max(start, 1), True) as report:
        if not session.is_over:
            policy.warm_up(session.state)
        policy.seed(session.seed)
        while session.moves < start:
            if session.is_over:
                raise PlygroundError(f"The game ends after {session.moves:,} moves. Lower --start.")
            session.step(policy.act(session.state))
            report(session.moves, "")


def _save(
    session: Session, policy: Policy, label: str, out: Path, speed: float, last_move: int
) -> None:
    stride = 1
    with progress_bar("Playing", last_move, True) as report:
        moves = saving.moves_of(session, policy, last_move, report)
        if out.suffix.lower() == ".html":
            saving.save_page(session, moves, policy, label, out)
        else:
            stride = saving.save_gif(session, moves, label, out, speed)
    note = f"Wrote {out} ({out.stat().st_size / 1e3:,.0f} kB)."
    if stride > 1:
        note += f" It shows one move in {stride}: for every move, use --start and --max-moves."
    if not session.is_over:
        note += " The game goes on past --max-moves."
    print(note, file=sys.stderr)
