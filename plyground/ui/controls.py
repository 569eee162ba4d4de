"""What the keys do while a person plays, and while a policy does."""

import time

from plyground.envs.scenes import DIRECTIONS
from plyground.policies.analysis import Analysis
from plyground.policies.policy import Policy
from plyground.ui.session import Session
from plyground.ui.views import Screen, View, value_bars
from plyground.util.limits import MAX_SEED

_WASD = dict(zip("wdsa", DIRECTIONS, strict=True))
_QUIT = ("q", "quit")
SLOWEST, FASTEST = 0.1, 100_000.0
_MOST_FRAMES_A_SECOND = 30


def view_of(session: Session, title: str, analysis: Analysis | None = None) -> View:
    facts = [f"Move {session.moves:,}", f"Seed {session.seed}"]
    if session.game.players == 2:
        facts.append(f"Playing as player {session.seat}")
    view = View(session.scene, session.state, session.score, title, facts)
    if analysis:
        view.selected, view.bars = analysis.action, value_bars(session.game, analysis)
    if session.is_over:
        view.message = session.outcome()
    return view


class Playing:
    """A person plays, with hints from `adviser`."""

    hint: Analysis | None
    selected: int | None
    message: str

    def __init__(self, session: Session, adviser: Policy, screen: Screen) -> None:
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
        session, scene = self.session, self.session.scene
        if key == "u" and session.undo():
            self._start_turn()
        elif key == "u":
            self.message = "Nothing to undo"
        elif key == "n":
            session.restart((session.seed + 1) % MAX_SEED)
            self._start_turn()
        elif session.is_over:
            return
        elif key == "h":
            self._show("Thinking...")
            self.hint = self.adviser.analyze_state(session.state)
            self.message = f"Hint: {session.game.action_name(self.hint.action)}"
            if self.hint.action in session.game.legal_actions(session.state):
                self.selected = self.hint.action
        elif isinstance(key, int):
            self._play(key)
        elif key in DIRECTIONS and scene.moves_at_once:
            self._play(DIRECTIONS.index(key))
        elif key in DIRECTIONS and self.selected is not None:
            self.selected = scene.steer(session.state, self.selected, key)
        elif key in ("enter", " ") and self.selected is not None:
            self._play(self.selected)

    def _play(self, action: int) -> None:
        session = self.session
        if action not in session.game.legal_actions(session.state):
            self.message = f"Cannot move {session.game.action_name(action)}"
            return
        if session.game.players == 2:
            after, _ = session.game.apply(session.state, action)
            waiting = view_of(session, session.title)
            waiting.state, waiting.message = after, "Thinking..."
            self.screen.show(waiting)
        session.step(action, undoable=True)
        self._start_turn()

    def _start_turn(self) -> None:
        session = self.session
        self.hint = None
        self.message = ""
        self.selected = None
        if not (session.is_over or session.scene.moves_at_once):
            self.selected = session.scene.first_choice(session.state)

    def _show(self, message: str = "") -> None:
        view = view_of(self.session, self.session.title, self.hint)
        view.selected = self.selected
        view.message = message or self.message or view.message
        if self.selected is not None:
            view.facts.append(f"Selected: {self.session.game.action_name(self.selected)}")
        view.keys = [*self.session.scene.controls, "h hint, u undo", "n new game, q quit"]
        self.screen.show(view)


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
            view = view_of(session, label, analysis)
            view.facts.append(f"Speed {speed:g} moves/s")
            view.message = view.message or ("Stopped" if has_ended else "Paused" * is_paused)
            view.keys = ["space pauses, right steps", "+ and - change speed", "q quit"]
            screen.show(view)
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
