"""An exam from a file of solved positions, with a line of JSON for each."""

import hashlib
import itertools
import json
import os
import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, AnyGame, Array
from plyground.envs.move_lists import after_moves, has_chance
from plyground.evaluate.grading.exam import Exam, Question
from plyground.util.errors import PlygroundError, brief, check_float, check_int
from plyground.util.files import PathLike, read_text

MAX_POSITIONS_BYTES, MAX_SETS = 64 << 20, 100
_EXAMPLE = '{"set": "easy", "moves": [3, 3], "scores": [0, 1, null, ...]}'

_Moves = tuple[int, ...]


def read_exam(game: AnyGame, path: PathLike) -> Exam:
    text = read_text(os.path.expanduser(path), MAX_POSITIONS_BYTES)
    moves: dict[int, _Moves] = {}
    questions: dict[int, Question] = {}
    digest, sets = hashlib.sha256(), dict[str, str]()
    for line_number, line in enumerate(text.split("\n"), 1):
        line = line.strip().lstrip("\ufeff")  # Files that were joined have a mark inside.
        if not line or line.startswith(("#", "//")):
            continue
        number = len(questions) + 1
        try:
            moves[number], question = _parse(game, line)
            spelling = unicodedata.normalize("NFKC", question.set).casefold()
            question = replace(question, set=sets.setdefault(spelling, question.set))
            check_int("The number of sets", len(sets), 1, MAX_SETS)
        except PlygroundError as error:
            raise PlygroundError(f"{path}, line {line_number}: {error}") from None
        questions[number] = question
        digest.update(repr((moves[number], question.set)).encode())
        digest.update(question.scores.tobytes())
    if not questions:
        raise PlygroundError(f"{path} has no positions. A line is like {_EXAMPLE}.")
    questions = {n: replace(questions[n], game=own) for n, own in sorted(_games(moves).items())}
    return Exam(questions, game.players == 2, os.fspath(path), digest.hexdigest()[:16])


def _parse(game: AnyGame, line: str) -> tuple[_Moves, Question]:
    try:
        entry = json.loads(line, object_pairs_hook=_keys_once)
    except PlygroundError:
        raise
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "It is too large")
        raise PlygroundError(
            f"This is not JSON ({reason}). Each position is one whole line, like {_EXAMPLE}."
        ) from None
    keys = entry if isinstance(entry, dict) else {}
    for key in ("moves", "scores"):
        if not isinstance(keys.get(key), list):
            raise PlygroundError(f'It needs a list called "{key}", as in {_EXAMPLE}.')
    if not isinstance(name := keys.get("set"), str | int | None):
        raise PlygroundError(f'"set" must be a name, not {brief(name)}.')
    state, moves = after_moves(game, keys["moves"]), tuple(map(int, keys["moves"]))
    if (mover := game.to_move(state)) == CHANCE:
        raise has_chance(game)
    if mover < 0:
        raise PlygroundError(f"The game is over after {len(moves)} moves.")
    scores = _scores(game, state, keys["scores"])
    return moves, Question(state, scores, 0, "" if name is None else str(name).strip())


def _keys_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = {name.strip().lower(): value for name, value in pairs}
    if len(keys) < len(pairs):
        raise PlygroundError("It gives a key twice.")
    return keys


def _scores(game: AnyGame, state: Any, given: list[Any]) -> Array:
    if len(given) != game.num_actions:
        raise PlygroundError(
            f"It has {len(given)} scores, and {game.env_id} has {game.num_actions} actions."
        )
    scores = np.full(len(given), np.nan)
    for action, (score, is_legal) in enumerate(zip(given, game.action_mask(state), strict=True)):
        if is_legal:
            name = f"The score of the legal action {action}"
            scores[action] = check_float(name, score, -1e100, 1e100)
        elif score is not None:
            raise PlygroundError(
                f"Action {action} is illegal here, so its score must be null, not {brief(score)}."
            )
    return scores


def _games(moves: dict[int, _Moves]) -> dict[int, int]:
    """For each position, the last of its game. One that leads to another is in that game."""
    order = sorted(moves, key=moves.__getitem__, reverse=True)
    games = {order[0]: order[0]}
    for later, number in itertools.pairwise(order):
        leads_on = moves[later][: len(moves[number])] == moves[number]
        games[number] = games[later] if leads_on else number
    return games
