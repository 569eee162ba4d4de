"""What the keys do while a person plays, and while a policy does."""

import time

import numpy as np

from plyground.core.pieces import pieces_of
from plyground.core.symmetry import DIRECTIONS
from plyground.policies.analysis import Analysis
from plyground.policies.policy import Policy
from plyground.ui.moments import Moment, Screen, Seated, value_bars
from plyground.ui.session import Session
from plyground.util.limits import MAX_SEED

_WASD = dict(zip("wdsa", DIRECTIONS, strict=True))
_QUIT = ("q", "quit")
SLOWEST, FASTEST = 0.1, 100_000.0
_MOST_FRAMES_A_SECOND = 30


def moment_of(session: Session, title: str, analysis: Analysis | None = None) -> Moment:
    has_others = session.game.players > 1
    whose = f" of player {session.seat}" * has_others
    facts = [f"Move {session.moves:,}{whose}", f"Seed {session.seed}"]
    moment = Moment(session.view, session.state, session.score, title, facts)
    # What the others have scored may be among what the game hides.
    totals = session.scoreboard.totals if session.is_over or not session.is_private else np.zeros(0)
    for seat, pieces in enumerate(pieces_of(session.view) if has_others else ()):
        points = f"{round(totals[seat], 6):z,.15g}" if totals.any() else ""
        moment.players.append(Seated(pieces, f"Player {seat}: {session.name(seat)}", points))
    if analysis:
        moment.selected, moment.bars = analysis.action, value_bars(session.view, analysis)
    if session.is_over:
        moment.message = session.outcome()
    return moment


class Playing:
    """A person plays, with hints from `adviser` if there is one."""

    hint: Analysis | None
    selected: int | None
    message: str

    def __init__(self, session: Session, adviser: Policy | None, screen: Screen) -> None:
        self.session = session
        self.adviser = adviser
        self.screen = screen
        self._start_turn()

    def run(self) -> None:
        while True:
            self._show()
            if (key := self.screen.key(None)) in _QUIT:
                return
            if key is not None:
                self.message = ""
                self._press(_WASD.get(key, key) if isinstance(key, str) else key)

    def _press(self, key: str | int) -> None:
        session, view = self.session, self.session.view
        if key == "u" and session.is_private:  # You would know what you could not have known.
            self.message = "No undo in this game"
        elif key == "u" and session.undo():
            self._start_turn()
        elif key == "u":
            self.message = "Nothing to undo"
        elif key == "n":
            session.restart((session.seed + 1) % MAX_SEED)
            self._start_turn()
        elif session.is_over:
            return
        elif key == "h" and self.adviser is None:
            self.message = "No hints without --hint"
        elif key == "h" and self.adviser is not None:
            self._show("Thinking...")
            self.hint = self.adviser.analyze_state(session.state)
            self.message = f"Hint: {session.view.name(self.hint.action)}"
            if self.hint.action in session.game.legal_actions(session.state):
                self.selected = self.hint.action
        elif isinstance(key, int):
            self._play(key)
        elif key in DIRECTIONS and view.directions:
            self._play(view.directions.index(key))
        elif key in DIRECTIONS and self.selected is not None:
            self.selected = view.steer(session.state, self.selected, key)
        elif key in ("enter", " ") and self.selected is not None:
            self._play(self.selected)

    def _play(self, action: int) -> None:
        session = self.session
        if action not in session.game.legal_actions(session.state):
            self.message = f"Cannot move {session.view.name(action)}"
            return
        if session.game.players > 1:
            waiting = moment_of(session, session.title)
            waiting.message = "Thinking..."
            if not session.is_private:  # It may have only the observation of the next to move.
                waiting.state = session.game.apply(session.state, action)[0]
            self.screen.show(waiting)
        session.step(action, undoable=True)
        self._start_turn()

    def _start_turn(self) -> None:
        session = self.session
        self.hint = None
        self.message = ""
        self.selected = None
        if not (session.is_over or session.view.directions):
            self.selected = session.view.first_choice(session.state)

    def _show(self, message: str = "") -> None:
        moment = moment_of(self.session, self.session.title, self.hint)
        moment.selected = self.selected
        moment.message = message or self.message or moment.message
        if self.selected is not None:
            moment.facts.append(f"Selected: {self.session.view.name(self.selected)}")
        view = self.session.view
        usual = ["arrows or WASD choose", "enter plays"]
        controls = view.controls or (["arrows or WASD move"] if view.directions else usual)
        helps = ["h hint"] * (self.adviser is not None) + ["u undo"] * (not self.session.is_private)
        moment.keys = [*controls, ", ".join(helps), "n new game, q quit"]
        self.screen.show(moment)


def watch_live(
    session: Session, policy: Policy, label: str, screen: Screen, speed: float, last_move: int
) -> None:
    """The policy plays `speed` moves a second, or as many as it can."""
    is_paused, analysis = False, None
    moved_at = shown_at = time.monotonic()
    key: str | int | None = "start"
    while key not in _QUIT:
        has_ended = session.is_over or session.moves >= last_move
        if analysis is None and not has_ended:
            analysis = policy.analyze_state(session.state)
        is_still = is_paused or has_ended
        is_due = time.monotonic() - shown_at >= 1 / _MOST_FRAMES_A_SECOND
        if key or is_still or is_due or speed <= _MOST_FRAMES_A_SECOND:
            moment = moment_of(session, label, analysis)
            moment.facts.append(f"Speed {speed:g} moves/s")
            moment.message = moment.message or ("Stopped" if has_ended else "Paused" * is_paused)
            moment.keys = ["space pauses, right steps", "+ and - change speed", "q quit"]
            screen.show(moment)
            shown_at = time.monotonic()
        key = screen.key(None if is_still else max(0, moved_at + 1 / speed - time.monotonic()))
        is_step = key in ("right", "d", ".", "enter")
        is_paused = is_step or is_paused != (key == " ")
        if key in ("+", "=", "up"):
            speed = min(2 * speed, FASTEST)
        elif key in ("-", "down"):
            speed = max(speed / 2, SLOWEST)
        elif analysis and (is_step or (key is None and not is_still)):
            session.step(analysis.action)
            analysis, moved_at = None, time.monotonic()
