"""The entry point: picks the command, and turns errors into messages and exit statuses."""

import importlib
import signal
import sys
import threading
from contextlib import nullcontext
from typing import Any, NoReturn

import typer

import plyground
from plyground.cli.output import stdout_reserved
from plyground.util import opened
from plyground.util.errors import PlygroundError, RunFailed

#: Each has a module in this package, whose `command` function runs it.
COMMANDS = (
    *("list", "compare", "train", "tune", "tournament", "grade", "pass-rates", "record"),
    *("solve", "analyze", "play", "watch", "report"),
)
_RESUMABLE = ("compare", "train", "tune", "tournament", "grade", "pass-rates")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"plyground {plyground.__version__}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Train, search and compare players of 2048, Connect Four, Isolation, Tetris or your game."""


def build_app(wanted: str | None = None) -> typer.Typer:
    """The application. Naming the command that will run spares importing the others."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        callback=_root,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        module = importlib.import_module(f"plyground.cli.{name.replace('-', '_')}")
        app.command(name)(module.command)
    return app


class _Stopped(BaseException):
    """Ctrl-C or SIGTERM. Not a KeyboardInterrupt, which Typer would swallow."""


def _stop(number: int, frame: object) -> NoReturn:
    raise _Stopped(number)


def _stop_again(unraisable: Any) -> None:
    """Python drops an exception raised in a finalizer or a callback, as happens in compiling."""
    if isinstance(unraisable.exc_value, _Stopped):
        threading.Timer(0.02, signal.raise_signal, unraisable.exc_value.args).start()
    else:
        sys.__unraisablehook__(unraisable)


def _exit(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def main(arguments: list[str] | None = None) -> None:
    """Exits 2 for a user's mistake, 1 for a run that failed, and 128 + n for signal n."""
    is_the_process = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    handlers = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    hook, sys.unraisablehook = sys.unraisablehook, _stop_again
    can_resume = bool(arguments) and arguments[0] in _RESUMABLE
    has_out = any(argument.startswith("--out") for argument in arguments)
    hint = " Add --resume to the same command to carry on." if can_resume and has_out else ""
    prints_json = "--json" in arguments and not {"-h", "--help"} & {*arguments}
    output = stdout_reserved(for_good=is_the_process) if prints_json else nullcontext()
    try:
        with output, opened.recording():
            build_app(arguments[0] if arguments else None)(arguments, prog_name="plyground")
    except PlygroundError as error:
        _exit(2, f"Error: {error}")
    except RunFailed as error:
        _exit(1, f"Error: {error}")
    except (OSError, MemoryError) as error:
        _exit(1, f"Error: {str(error) or 'Out of memory'}.{hint}")
    except _Stopped as stopped:
        _exit(128 + stopped.args[0], f"Stopped.{hint}")
    finally:
        sys.unraisablehook = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)
