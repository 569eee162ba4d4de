"""A tournament's games.csv. Its columns name the seats: first, second, third, and so on."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from plyground.runs.records.matches import Match
from plyground.runs.records.stored import read_csv, write_csv

_SEATS = (
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"),
    *("tenth", "eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth"),
)


def write_matches(path: Path, games: Sequence[Match], players: int) -> None:
    seats = _SEATS[:players]
    results = _result_columns(players)
    rows = (
        [
            *(*game.policies, game.seed, *map(_exact, game.results[: len(results)])),
            *(game.ending, len(game.actions), *(f"{seconds:.6g}" for seconds in game.seconds)),
            " ".join(map(str, game.actions)),
            *(map(_exact, game.points) if game.points else [""] * players),
        ]
        for game in games
    )
    header = [*_needed_columns(players), *(f"{seat}_points" for seat in seats)]
    write_csv(path, header, rows, labels=range(players))


def read_matches(path: Path, players: int) -> list[Match]:
    return read_csv(path, _needed_columns(players), partial(_parse, players))


def _result_columns(players: int) -> list[str]:
    """With two players, the first's result says what the second's is."""
    return ["result"] if players == 2 else [f"{seat}_result" for seat in _SEATS[:players]]


def _needed_columns(players: int) -> list[str]:
    seats = _SEATS[:players]
    times = (f"{seat}_seconds" for seat in seats)
    return [*seats, "seed", *_result_columns(players), "ending", "moves", *times, "actions"]


def _exact(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _parse(players: int, row: dict[str, str]) -> Match:
    seats, results = _SEATS[:players], [float(row[name]) for name in _result_columns(players)]
    results += [1 - results[0]] * (players == 2)
    points = [float(text) for seat in seats if (text := row.get(f"{seat}_points"))]
    winners = [result for result in results if result]
    if not (winners and all(math.isclose(one, 1 / len(winners), rel_tol=1e-3) for one in winners)):
        raise ValueError(f"results {results}")
    if len(points) not in (0, players) or not all(map(math.isfinite, points)):
        raise ValueError(f"points {points}")
    return Match(
        tuple(row[seat].removeprefix("'") for seat in seats),
        int(row["seed"]),
        tuple(results),
        row["ending"],
        [int(action) for action in row["actions"].split()],
        tuple(float(row[f"{seat}_seconds"]) for seat in seats),
        tuple(points),
    )
