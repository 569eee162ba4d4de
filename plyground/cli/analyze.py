"""`plyground analyze`."""

import math
import sys
from typing import Annotated, Any

import typer

from plyground.cli import options as o
from plyground.cli.output import print_json
from plyground.core.game import AnyGame
from plyground.core.view import SeatView, adviser_for, view_for
from plyground.envs.pasting.parsing import parse_position
from plyground.envs.registry import game_arguments, make_game, resolve_id
from plyground.policies.analysis import Analysis
from plyground.policies.registry import make_policy
from plyground.report.tables import milliseconds, table_text
from plyground.ui.moments import value_text
from plyground.ui.positions import position_text
from plyground.util.errors import PlygroundError
from plyground.util.files import decode_text, read_text
from plyground.util.limits import MAX_TEXT_BYTES
from plyground.util.text import printable


def command(
    env: o.Env,
    position: Annotated[
        str, typer.Argument(metavar="POSITION_FILE", help="A text file, or - for standard input.")
    ] = "-",
    policy: Annotated[
        str | None, typer.Option(metavar="SPEC", help="The policy to ask. Each game has a default.")
    ] = None,
    seed: Annotated[int | None, o.count_option("The policy's seed. Default: 0.")] = None,
    env_kwargs: o.EnvKwargs = None,
    as_json: o.Json = False,
    imports: o.Imports = None,
) -> None:
    """Give each action's value in one position, and the best action."""
    game = make_game(env, **game_arguments(resolve_id(env), o.env_arguments(env_kwargs)))
    spec = policy or adviser_for(game)
    player = make_policy(spec, game)
    if position == "-":
        state = parse_position(game, _read_input(), "Standard input")
    else:
        state = parse_position(game, read_text(position), position)
    player.warm_up(state)
    player.seed(seed or 0)
    analysis = player.analyze_state(state)
    if as_json:
        print_json(_as_json(game, analysis))
    else:
        view = SeatView(game, game.to_move(state)) if game.declares_hidden() else view_for(game)
        print(*map(printable, position_text(view, state).split("\n")), sep="\n")
        print(f"\n{_as_text(game, analysis, spec)}")


def _read_input() -> str:
    if sys.stdin is None:
        raise PlygroundError("There is no standard input. Give a file with the position.")
    if sys.stdin.isatty():
        end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        print(f"Type or paste the position, and then press {end}.", file=sys.stderr)
    data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise PlygroundError(f"The position is larger than the limit of {MAX_TEXT_BYTES:,} bytes.")
    return decode_text(data, "Standard input")


def _as_json(game: AnyGame, analysis: Analysis) -> dict[str, Any]:
    """It leaves out the time, so that the same search always prints the same."""
    values = {int(a): v if math.isfinite(v) else None for a, v in analysis.values.items()}
    return {
        "action": int(analysis.action),
        "values": values,
        "visits": {int(action): int(count) for action, count in analysis.visits.items()},
        "names": {int(a): game.action_name(a) for a in sorted({analysis.action, *values})},
        "depth": int(analysis.depth),
        "nodes": int(analysis.nodes),
    } | ({"note": analysis.note} if analysis.note else {})


def _as_text(game: AnyGame, analysis: Analysis, spec: str) -> str:
    best = f"Best: {printable(game.action_name(analysis.action))} (action {analysis.action})"
    if not (values := analysis.values):
        return f"{best}\n{printable(spec)} gives its actions no values."
    largest = max((abs(value) for value in values.values() if math.isfinite(value)), default=0)
    table = [["move", "action", "value", "visits"]]
    for action in sorted(values, key=lambda action: (action != analysis.action, -values[action])):
        value, visits = value_text(values[action], largest), analysis.visits.get(action, 0)
        value = "-" if math.isnan(values[action]) else value
        table.append([game.action_name(action), str(action), value, f"{visits:,}"])
    effort = f"depth {analysis.depth}, {analysis.nodes:,} nodes"
    effort += f", {milliseconds(1e3 * analysis.seconds)} ms"
    best += f"\n{printable(analysis.note)}" * bool(analysis.note)
    return f"{table_text(table)}\n\n{best}\n{printable(spec)}: {effort}"
