"""A view as a picture: the board, and beside it the values of its actions."""

import textwrap

from PIL import Image, ImageDraw

from plyground.core.drawing import BOARD, INK, MUTED, PAGE, Frame, font
from plyground.envs.scenes import Cell
from plyground.ui.views import View
from plyground.util.text import printable

_PANEL, _MARGIN, _LEAST_HEIGHT = 272, 16, 440
_LONGEST_SIDE, _LARGEST_CELL = 600, 72
_ACCENT, _BAR = "#0072b2", "#b6c0cc"
_PLAIN = "DejaVuSans"


def board_picture(view: View) -> Image.Image:
    return as_image(view.scene.game.render_image(view.state, view.score))


def as_image(frame: Frame) -> Image.Image:
    return Image.fromarray(frame).convert("RGB")


def cell_side(cells: list[list[Cell]]) -> int:
    return min(_LARGEST_CELL, _LONGEST_SIDE // max(len(cells), len(cells[0])))


def cells_picture(cells: list[list[Cell]]) -> Image.Image:
    """A scene's cells, which unlike the game's own picture show the selected action."""
    side = cell_side(cells)
    image = Image.new("RGB", (side * len(cells[0]), side * len(cells)), PAGE)
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(cells):
        for col, cell in enumerate(line):
            x, y = col * side, row * side
            edge = BOARD if cell.action is not None else None
            draw.rounded_rectangle(
                (x + 1, y + 1, x + side - 2, y + side - 2), side // 10, cell.colour, edge
            )
            draw.text((x + side / 2, y + side / 2), cell.text, cell.ink, font(side // 3), "mm")
    return image


def with_panel(board: Image.Image, view: View) -> Image.Image:
    height = max(board.height, _LEAST_HEIGHT + 100 * bool(view.keys))
    image = Image.new("RGB", (board.width + _PANEL, height), PAGE)
    image.paste(board)
    draw = ImageDraw.Draw(image)
    left, right, y = board.width + _MARGIN + 4, image.width - _MARGIN, _MARGIN + 2
    for line in textwrap.wrap(printable(view.title), 24, max_lines=3, placeholder="…"):
        draw.text((left, y), line, INK, font(16))
        y += 22
    y += 12
    for fact in view.facts:
        draw.text((left, y), printable(fact), MUTED, font(15, _PLAIN))
        y += 21
    y += 10
    draw.text((left, y), printable(view.message), _ACCENT, font(16))
    y += 30
    is_roomy = len(view.bars) <= 4
    for bar in view.bars:
        face = font(15) if bar.is_chosen else font(15, _PLAIN)
        ink = INK if bar.worth is not None else MUTED
        draw.text((left, y), printable(bar.name)[:12], ink, face)
        draw.text((right, y), bar.value, ink, face, "ra")
        if bar.worth is not None:
            end = left + (right - left) * (0.04 + 0.96 * bar.worth)
            box = left, y + 19 + 3 * is_roomy, end, y + (34 if is_roomy else 22)
            draw.rectangle(box, _ACCENT if bar.is_chosen else _BAR)
        y += 50 if is_roomy else 27
    for number, line in enumerate(reversed(view.keys), 1):
        draw.text((left, height - _MARGIN - 18 * number), line, MUTED, font(13, _PLAIN))
    return image
