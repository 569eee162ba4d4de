"""What a screen or an animation shows at one moment."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from plyground.core.sketch import Cell
from plyground.core.view import GameView
from plyground.policies.analysis import Analysis

_MOST_BARS = 8


class Bar(NamedTuple):
    name: str
    value: str
    #: From 0 for the worst action to 1 for the best. None for an illegal one.
    worth: float | None
    is_chosen: bool


class Seated(NamedTuple):
    pieces: list[Cell]
    name: str
    #: Empty where no one has scored, or the score says it all.
    points: str


@dataclass
class Moment:
    view: GameView
    state: Any
    score: float
    title: str
    #: Short lines, such as the move's number.
    facts: list[str]
    #: The action that is about to be played.
    selected: int | None = None
    bars: list[Bar] = field(default_factory=list)
    message: str = ""
    keys: list[str] = field(default_factory=list)
    #: In a game of several players.
    players: list[Seated] = field(default_factory=list)


class Screen(Protocol):
    """A terminal or a window."""

    def show(self, moment: Moment) -> None: ...

    def key(self, seconds: float | None) -> str | int | None:
        """The next key, or the action that was clicked. None after `seconds` with neither.

        A key is a lower-case character, a direction, "enter" or "quit".
        """


def value_text(value: float, largest: float) -> str:
    """With about five significant digits of the largest value beside it."""
    if not math.isfinite(value) or abs(value) >= 1e12:
        return f"{value:.5g}"
    # What is left of a sum that should be 0 sets no scale.
    value, largest = round(value, 12), round(largest, 12)
    if value == round(value) and largest == round(largest):
        return f"{value:z,.0f}"
    decimals = 4 - math.floor(math.log10(largest)) if largest else 0
    return f"{value:z,.{max(0, min(6, decimals))}f}"


def value_bars(view: GameView, analysis: Analysis) -> list[Bar]:
    """The best few actions. Four directions keep their rows, so that the eye can follow them."""
    values = analysis.values
    finite = [value for value in values.values() if math.isfinite(value)] or [0.0]
    low, high, largest = min(finite), max(finite), max(map(abs, finite))
    actions = sorted(values, key=lambda action: (action != analysis.action, -values[action]))
    bars = []
    for action in range(4) if values and view.directions else actions[:_MOST_BARS]:
        text, worth = "-", None
        if action in values:
            text = value_text(values[action], largest)
            share = (values[action] - low) / (high - low) if high > low else 1.0
            worth = 0.0 if math.isnan(share) else min(1.0, max(0.0, share))
        bars.append(Bar(view.name(action), text, worth, action == analysis.action))
    return bars
