"""A position as plain text, for a person to read."""

from typing import Any

from plyground.core.view import GameView, SeatView, sketch_of, text_of


def position_text(view: GameView, state: Any) -> str:
    """The game's own text, or else its drawn board. A raw state would tell a person nothing."""
    if isinstance(view, SeatView) or view.game.offers("render_text"):
        return text_of(view, state)
    if not (sketch := sketch_of(view, state)):
        return ""
    (beside, below), rows = sketch.labels, [[cell.mark for cell in row] for row in sketch.rows]
    if beside:
        rows = [[label, *row] for label, row in zip(beside, rows, strict=False)]
    if below:
        rows.insert(0, [""] * bool(beside) + below)
    width = max(len(mark) for row in rows for mark in row)
    lines = [" ".join(mark.rjust(width) for mark in row) for row in rows]
    return "\n".join(filter(None, [*lines, sketch.caption]))
