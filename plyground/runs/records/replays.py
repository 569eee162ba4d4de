"""A game as it was played, in a form that can be shown with no policy, model or rules."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic

from plyground.core.game import CHANCE, AnyGame
from plyground.core.view import SeatView
from plyground.policies.analysis import Analysis
from plyground.runs.records.matches import win_shares
from plyground.runs.records.scenes import Scene, upgraded
from plyground.runs.records.stored import MAX_RESULTS_BYTES
from plyground.util.errors import PlygroundError
from plyground.util.files import read_json, write_text

FORMAT = 2
REPLAYS_FILE = "replays.json"
_MOST_REPLIES = 100


@dataclass
class Replay:
    """Action i, chosen among `options[i]` worth `values[i]`, leads from frame i to the next."""

    policy: str
    seed: int
    #: What the page needs to draw a frame: see scenes.py.
    scene: dict[str, Any]
    #: Why this game is shown, such as "median game".
    title: str = ""
    #: How many moves came before the first frame, and how many the whole game had.
    first_move: int = 0
    moves: int = 0
    #: Whether the last frame is the end of the game.
    finished: bool = False
    #: In a game of several players, the one that `policy` and `scores` belong to.
    seat: int | None = None
    frames: list[str] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    actions: list[int] = field(default_factory=list)
    action_names: dict[int, str] = field(default_factory=dict)
    options: list[list[int]] = field(default_factory=list)
    values: list[list[float | None]] = field(default_factory=list)
    #: Beside `values`, if the policy counts visits; and what the values measure.
    visits: list[list[int]] = field(default_factory=list)
    units: str = ""
    #: With several players: the others' label, and who chose each action.
    opponent: str = ""
    movers: list[int] = field(default_factory=list)
    #: Where the opponent's moves have no frames, the name of the one before each frame, if known.
    replies: list[str] = field(default_factory=list)
    #: How many of the game's first moves were random.
    opening: int = 0
    #: Why the game stopped, if not by its rules; and what else a reader should know.
    ending: str = ""
    note: str = ""
    #: How many play, if several do, and each one's label, if the others' are not all `opponent`.
    players: int = 0
    names: list[str] = field(default_factory=list)
    #: Every player's points at each frame, if `scores` do not tell them, and who has the most.
    points: list[list[float]] = field(default_factory=list)
    winners: list[int] = field(default_factory=list)
    #: Whether the frames show only what `seat` sees.
    is_private: bool = False

    def __post_init__(self) -> None:
        self.scene, self.frames = upgraded(self.scene, self.frames, self.actions)


class Recorder:
    """Call `show` for every position, and `choose` between each and the next.

    The positions are those of one `seat`, by default the first to move, unless it `shows_all`. A
    game that hides something is shown as that seat sees it, or to a spectator of all the moves
    whole, if the game has a way to show that.
    """

    def __init__(
        self,
        game: AnyGame,
        policy: str,
        seed: int,
        first_move: int = 0,
        seat: int | None = None,
        shows_all: bool = False,
    ) -> None:
        self.game = game
        self._finds_replies = not shows_all and game.players > 1
        can_show_all = game.offers("render_text") or {"view", "grid"} & game.env_extras.keys()
        is_private = game.has_rules and game.declares_hidden() and not (shows_all and can_show_all)
        self.scene = Scene(game, SeatView(game, seat or 0) if is_private else None)
        self.replay = Replay(policy, seed, self.scene.description, "", first_move, first_move)
        self.replay.is_private = is_private
        if game.players > 1:
            self.replay.players, self.replay.seat = int(game.players), seat
        # Values are most of a page's size where there are many actions.
        self._digits = 7 if game.num_actions <= 8 else 5

    def show(self, state: Any, score: float, points: Iterable[float] = ()) -> None:
        replay = self.replay
        if replay.players and replay.seat is None:
            replay.seat = max(0, int(self.game.to_move(state)))
        if self._finds_replies:
            replay.replies.append(self._reply(state))
        replay.frames.append(self.scene.frame(state))
        self._shown = state
        replay.scores.append(_brief(score))
        points = list(map(_brief, points))
        if len(points) > 1 and all(map(math.isfinite, points)):
            replay.points.append(points)
            replay.winners = [seat for seat, share in enumerate(win_shares(points)) if share]
        elif replay.points:
            replay.points, replay.winners = [], []

    def choose(self, action: int, analysis: Analysis | None = None) -> None:
        replay, values = self.replay, analysis.values if analysis else {}
        if self.scene.shows_actions:
            replay.frames[-1] = self.scene.frame(self._shown, int(action))
        replay.actions.append(int(action))
        replay.moves += 1
        if replay.players:
            replay.movers.append(int(self.game.to_move(self._shown)))
        if analysis:
            replay.options.append([int(option) for option in values])
            replay.values.append([self._rounded(value) for value in values.values()])
            # Other searches mark each move with 1.
            if max(analysis.visits.values(), default=0) > 1:
                replay.visits += [[]] * (len(replay.values) - 1 - len(replay.visits))
                replay.visits.append([int(analysis.visits.get(option, 0)) for option in values])
        for option in {action, *values} - replay.action_names.keys():
            replay.action_names[int(option)] = self.scene.view.name(option)

    def _reply(self, state: Any) -> str:
        """An env does not say what its opponent did. It is known if just one move leads here."""
        game, replay = self.game, self.replay
        if game.players > 2 or replay.is_private:
            return ""
        if not replay.actions:
            before = game.initial_state()
        elif 0 <= (action := replay.actions[-1]) < game.num_actions and game.is_legal(
            self._shown, action
        ):
            before = game.apply(self._shown, action)[0]
        else:
            return ""
        is_theirs = game.to_move(before) == 1 - (replay.seat or 0)
        if not is_theirs or len(legal := game.legal_actions(before)) > _MOST_REPLIES:
            return ""
        after = {action: game.apply(before, action)[0] for action in legal}
        if any(game.to_move(one) in (CHANCE, game.to_move(before)) for one in after.values()):
            return ""
        found = [action for action, one in after.items() if one == state]
        if len(found) != 1:
            return ""
        return replay.action_names.setdefault(int(found[0]), self.scene.view.name(found[0]))

    def _rounded(self, value: float) -> float | None:
        return float(f"{value:.{self._digits}g}") if math.isfinite(value) else None


def _brief(score: float) -> float:
    return int(score) if float(score).is_integer() else float(score)


def write_replays(folder: Path, replays: Sequence[Replay]) -> None:
    stored = {"format": FORMAT, "replays": [vars(replay) for replay in replays]}
    write_text(folder / REPLAYS_FILE, json.dumps(stored, separators=(",", ":")) + "\n")


def read_replays(folder: Path) -> list[Replay]:
    path = folder / REPLAYS_FILE
    if not path.exists():
        return []
    stored = read_json(path, MAX_RESULTS_BYTES, FORMAT).get("replays")
    try:
        read = pydantic.TypeAdapter(list[Replay]).validate_python(stored)
        if all(len(one.frames) == len(one.scores) == len(one.actions) + 1 for one in read):
            return read
    except pydantic.ValidationError:
        pass
    raise PlygroundError(f"{path} is damaged. Delete it to draw the report without replays.")
