"""A moment as a picture: the board, and beside it the values of its actions."""

import textwrap

from PIL import Image, ImageDraw

from plyground.core.drawing import MUTED, PAGE, font, text_frame
from plyground.core.sketch import INK, ink_for, rgb
from plyground.core.view import SeatView, picture_of, text_of
from plyground.ui.moments import Moment
from plyground.util.text import printable

_PANEL, _MARGIN, _LEAST_HEIGHT = 272, 16, 440
_ACCENT, _BAR = "#0072b2", "#b6c0cc"
_NAME_LENGTH = 26
_PLAIN = "DejaVuSans"


def board_picture(moment: Moment, slid: float = 0.0) -> Image.Image:
    """The game's own `render_image`, or else its view with the selected action marked."""
    game, state, score = moment.view.game, moment.state, moment.score
    if isinstance(moment.view, SeatView):
        return Image.fromarray(text_frame(f"{text_of(moment.view, state)}\n\nscore {score:g}"))
    if game.offers("render_image"):
        return Image.fromarray(game.render_image(state, score)).convert("RGB")
    return Image.fromarray(picture_of(game, state, score, moment.selected, slid))


def with_panel(board: Image.Image, moment: Moment) -> Image.Image:
    height = max(board.height, _LEAST_HEIGHT + 100 * bool(moment.keys) + 21 * len(moment.players))
    image = Image.new("RGB", (board.width + _PANEL, height), PAGE)
    image.paste(board)
    draw = ImageDraw.Draw(image)
    left, right, y = board.width + _MARGIN + 4, image.width - _MARGIN, _MARGIN + 2
    for line in textwrap.wrap(printable(moment.title), 24, max_lines=3, placeholder="…"):
        draw.text((left, y), line, INK, font(16))
        y += 22
    y += 12
    for fact in moment.facts:
        draw.text((left, y), printable(fact), MUTED, font(15, _PLAIN))
        y += 21
    for pieces, name, points in moment.players:
        for number, cell in enumerate(pieces):
            x = left + 18 * number
            draw.ellipse((x, y + 1, x + 16, y + 17), rgb(cell.piece), _BAR)
            draw.text((x + 8.5, y + 9), cell.text[:1], ink_for(cell), font(11), "mm")
        x, text = left + 18 * len(pieces) + 4 * bool(pieces), printable(name)
        room = _NAME_LENGTH - len(points) - bool(points)
        text = text if len(text) <= room else text[: room - 1] + "…"
        draw.text((right, y), points, INK, font(15), "ra")
        draw.text((x, y), text, INK, font(15, _PLAIN))
        y += 21
    y += 10
    draw.text((left, y), printable(moment.message), _ACCENT, font(16))
    y += 30
    is_roomy = len(moment.bars) <= 4
    for bar in moment.bars:
        face = font(15) if bar.is_chosen else font(15, _PLAIN)
        ink = INK if bar.worth is not None else MUTED
        draw.text((left, y), printable(bar.name)[:14], ink, face)
        draw.text((right, y), bar.value, ink, face, "ra")
        if bar.worth is not None:
            end = left + (right - left) * (0.04 + 0.96 * bar.worth)
            box = left, y + 19 + 3 * is_roomy, end, y + (34 if is_roomy else 22)
            draw.rectangle(box, _ACCENT if bar.is_chosen else _BAR)
        y += 50 if is_roomy else 27
    for number, line in enumerate(reversed(moment.keys), 1):
        draw.text((left, height - _MARGIN - 18 * number), line, MUTED, font(13, _PLAIN))
    return image
