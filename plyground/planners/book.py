"""An opening book: a search's answer to every early position, stored once for each symmetry."""

import inspect
import json
import os
from pathlib import Path
from typing import Any

from plyground.core.game import CHANCE, AnyGame, refuse_points_per_player
from plyground.core.seam import sorted_actions
from plyground.envs.registry import GAMES
from plyground.jit.memory import state_key
from plyground.planners.base import FOR_MANY_PLAYERS, inner_policy
from plyground.policies.analysis import Analysis
from plyground.policies.grammar import Spec
from plyground.policies.policy import Policy
from plyground.util import opened
from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.files import PathLike, read_json
from plyground.util.limits import MAX_DEPTH
from plyground.util.scratch import scratch_for

FORMAT = 1
MAX_BOOK_POSITIONS = 200_000
_MAX_BOOK_BYTES = 64 << 20
_DEFAULT_PLIES, _DEFAULT_SEARCH = 3, "alphabeta:depth=8"

#: The actions that lead from the start to a position.
Line = list[int]


class Book(Policy):
    """Plays the first moves from a book that a search builds, and then hands over.

    plies: the book answers every position with fewer moves played than this. The default is 3.
    search: the policy whose moves fill the book, by default alphabeta:depth=8.
    then: the policy that plays beyond the book.
    seconds: its time for a move, unless it sets its own.
    file: where the book is kept. It is read if it exists, and otherwise built and written.
    clairvoyant: play a game that hides something all the same, by reading what it hides.
    """

    def __init__(
        self,
        env: Any,
        *,
        plies: int | None = None,
        search: Any = None,
        then: Any = "alphabeta",
        seconds: float | None = None,
        file: PathLike | None = None,
        clairvoyant: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(env)
        refuse_points_per_player(self.game, "book", FOR_MANY_PLAYERS)
        if plies is not None:
            plies = check_int("plies", plies, 1, MAX_DEPTH)
        if file is not None:
            _check_path(file)
            file = opened.pinned(file) or file
        _require_no_chance(self.game, self.game.initial_state())
        self._looks_ahead(clairvoyant)
        self.then = inner_policy(then, env, seconds=seconds)
        asked = {"env": self.game.env_id, "plies": plies, "search": _text_of(search)}
        #: Each canonical position, and the canonical position that its answer leads to.
        self._answers: dict[Any, Any] = {}
        if file is not None and os.path.exists(file):
            self._read(Path(file), asked)
        else:
            plies, search = plies or _DEFAULT_PLIES, search or _DEFAULT_SEARCH
            lines = self._build(plies, inner_policy(search, env, seed=0))
            if file is not None:
                built = {"plies": plies, "search": _text_of(search)}
                self._write(Path(file), asked | built, lines)
        if file is not None:
            opened.note(file, Path(file))
        self.compiled = self.then.compiled
        self.seed(seed)

    @property
    def positions(self) -> int:
        """How many positions the book holds, counting symmetric ones once."""
        return len(self._answers)

    def lookup(self, state: Any) -> int | None:
        """The book's action in this position, if it has one."""
        game = self.game
        if (key := _position(game, state)) not in self._answers:
            return None
        for action in sorted_actions(game, state):
            if _position(game, game.apply(state, action)[0]) == self._answers[key]:
                return action
        return None

    def search(self, state: Any) -> Analysis:
        action = self.lookup(state)
        return self.then.search(state) if action is None else Analysis(action)

    def act(self, state: Any) -> int:
        action = self.lookup(state)
        return self.then.act(state) if action is None else action

    def reseed(self, word: int) -> None:
        self.then.reseed(word)

    def warm_up(self, state: Any) -> None:
        self.lookup(self.game.initial_state())
        self.then.warm_up(state)

    def _build(self, plies: int, searcher: Policy) -> list[Line]:
        """Fill the book. Returns its lines, each of which ends in the answer."""
        lines = []
        for state, line in _openings(self.game, plies):
            action = searcher.act(state)
            if not self.game.is_legal(state, action):
                raise PlygroundError(f"The book's search chose the illegal {action} after {line}.")
            self._note(state, action)
            lines.append([*line, action])
        return lines

    def _note(self, state: Any, action: int) -> None:
        afterstate, _ = self.game.apply(state, action)
        self._answers[_position(self.game, state)] = _position(self.game, afterstate)

    def _write(self, path: Path, header: dict[str, Any], lines: list[Line]) -> None:
        stored = {"format": FORMAT, "kind": "book", **header, **_rules(self.game), "lines": lines}
        if not path.exists():  # Building takes long, and a file may have come meanwhile.
            with scratch_for(path) as scratch:  # It is the user's, even in a run's folder.
                text = json.dumps(stored, default=repr, separators=(",", ":"))
                scratch.write_bytes(text.encode() + b"\n")

    def _read(self, path: Path, asked: dict[str, Any]) -> None:
        stored = read_json(path, _MAX_BOOK_BYTES, FORMAT)
        try:
            lines = [list(line) for line in stored["lines"]]
        except (TypeError, KeyError) as error:
            raise PlygroundError(f"{path} is not an opening book ({error!r}).") from None
        for name, value in (asked | _rules(self.game)).items():
            if value is not None and stored.get(name) != value:
                raise PlygroundError(
                    f"The book in {path} has {name} = {brief(stored.get(name))}, not "
                    f"{brief(value)}. Name another file, and a new book is built there."
                )
        game = self.game
        for line in lines:
            state = game.initial_state()
            for played, action in enumerate(line, 1):
                fits = type(action) is int and 0 <= action < game.num_actions
                if not (fits and game.to_move(state) >= 0 and game.is_legal(state, action)):
                    raise PlygroundError(f"{path} has the illegal line {brief(line)}.")
                if played == len(line):
                    self._note(state, action)
                state, _ = game.apply(state, action)


def _position(game: AnyGame, state: Any) -> Any:
    """The same for states that differ only by a symmetry."""
    return state_key(game.canonical(state))


def _text_of(search: Any) -> str | None:
    return str(search) if isinstance(search, str | Spec) else None


def _openings(game: AnyGame, plies: int) -> list[tuple[Any, Line]]:
    """One position for each symmetry, with a line that reaches it, in order of length."""
    found: list[tuple[Any, Line]] = [(game.initial_state(), [])]
    seen = {_position(game, game.initial_state())}
    for state, line in found:
        for action in sorted_actions(game, state) if len(line) + 1 < plies else []:
            child, _ = game.apply(state, action)
            _require_no_chance(game, child)
            if game.to_move(child) >= 0 and (key := _position(game, child)) not in seen:
                seen.add(key)
                found.append((child, [*line, action]))
        if len(found) > MAX_BOOK_POSITIONS:
            raise PlygroundError(
                f"A book of {plies} plies would pass the limit of {MAX_BOOK_POSITIONS:,} "
                f"positions. Use plies={len(line) + 1} or fewer."
            )
    return found


def _rules(game: AnyGame) -> dict[str, Any]:
    """The game's arguments with their defaults, as a file holds them."""
    arguments = dict(game.arguments)
    if registration := GAMES.get(game.env_id):
        bound = inspect.signature(registration.factory).bind(**arguments)
        bound.apply_defaults()
        arguments = bound.arguments
    return {"env_kwargs": json.loads(json.dumps(arguments, default=repr))}


def _require_no_chance(game: AnyGame, state: Any) -> None:
    if game.to_move(state) == CHANCE or game.offers("sample"):
        raise PlygroundError(f"A book needs openings without chance, and {game.env_id} has chance.")


def _check_path(file: Any) -> None:
    if not (isinstance(file, str | os.PathLike) and os.path.isdir(Path(file).parent)):
        raise PlygroundError(f"file must be a path in a folder that exists, not {brief(file)}.")
