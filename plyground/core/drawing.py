"""Boards and text as RGB frames. Imported only when something is drawn."""

import functools
import importlib.util
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from plyground.core.sketch import INK, MARK, Cell, Place, Sketch, ink_for, rgb

Frame = NDArray[np.uint8]

PAGE, MUTED = "#f7f8fa", "#5b6775"
_TEXT_SIDE, _TEXT_MARGIN = 480, 20
_HEADER, _LABELS, _LEAST_WIDTH = 56, 26, 240
#: From one cell to the next, and across the whole board.
_LARGEST_PITCH, _LARGEST_BOARD = 104, 560
_OVERSIZE = 3  # Cells are drawn large and reduced, for smooth edges.


@functools.cache
def font(size: int, name: str = "DejaVuSans-Bold") -> ImageFont.FreeTypeFont:
    """One of the fonts that matplotlib ships, found without the cost of importing it."""
    package = importlib.util.find_spec("matplotlib")
    assert package is not None
    assert package.origin is not None
    folder = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf"
    return ImageFont.truetype(str(folder / f"{name}.ttf"), size)


def text_frame(text: str) -> Frame:
    """A frame for a game that only renders text, in the largest type that fits."""
    lines = [line[:110] for line in text.expandtabs().split("\n")[:55]]
    room = _TEXT_SIDE - 2 * _TEXT_MARGIN
    size = int(min(28, room / (0.61 * max(1, *map(len, lines))), room / (1.25 * len(lines))))
    image = Image.new("RGB", (_TEXT_SIDE, _TEXT_SIDE), PAGE)
    draw = ImageDraw.Draw(image)
    for number, line in enumerate(lines):
        place = _TEXT_MARGIN, _TEXT_MARGIN + 1.25 * size * number
        draw.text(place, line, INK, font(size, "DejaVuSansMono"))
    return np.array(image)


def board_frame(
    sketch: Sketch, title: str, marked: Place | None, shifts: Mapping[Place, Any]
) -> Frame:
    """`shifts` says by how many rows and columns some tiles have slid."""
    (rows, cols), (left, top, pitch, gap) = sketch.shape, _layout(sketch)
    right, bottom = left + cols * pitch, top + rows * pitch
    size = max(right + left - gap, _LEAST_WIDTH), bottom + _LABELS * bool(sketch.labels[1])
    image = Image.new("RGB", [length + length % 2 for length in size], PAGE)  # Even, for video.
    draw, background = ImageDraw.Draw(image), rgb(sketch.background)
    draw.rectangle((left - gap, top - gap, right - 1, bottom - 1), background)
    indent, room = max(left, 8), size[0] - max(left, 8) - 4
    if sketch.caption:
        draw.text((indent, 41), sketch.caption, MUTED, _fitted(sketch.caption, 15, room), "lm")
    middle, height = (18, 20) if sketch.caption else (_HEADER / 2, 24)
    draw.text((indent, middle), title, INK, _fitted(title, height, room), "lm")
    side = pitch - gap
    for row, label in enumerate(sketch.labels[0]):
        at = _LABELS / 2, top + row * pitch + side / 2
        draw.text(at, label, MUTED, _fitted(label, min(14, pitch), _LABELS - 4), "mm")
    for col, label in enumerate(sketch.labels[1]):
        at = left + col * pitch + side / 2, bottom + _LABELS / 2
        draw.text(at, label, MUTED, _fitted(label, 14, side), "mm")
    still = [(place, Cell() if place in shifts else cell) for place, cell in sketch.cells()]
    sliding = [(place + shifts[place], cell) for place, cell in sketch.cells() if place in shifts]
    for (row, col), cell in [*still, *sliding]:
        square = _square(cell._replace(action=None), side, background, (row, col) == marked)
        image.paste(square, (left + round(col * pitch), top + round(row * pitch)))
    return np.array(image)


def place_at(sketch: Sketch, x: int, y: int) -> Place | None:
    """The cell at a point of its `board_frame`."""
    left, top, pitch, _ = _layout(sketch)
    row, col = (y - top) // pitch, (x - left) // pitch
    return (row, col) if 0 <= row < sketch.shape[0] and 0 <= col < sketch.shape[1] else None


def _layout(sketch: Sketch) -> tuple[int, int, int, int]:
    """The first cell's left and top, the pitch of the cells, and the gap between them."""
    pitch = max(4, min(_LARGEST_PITCH, _LARGEST_BOARD // max(sketch.shape)))
    gap = max(1, pitch // 13)
    left = max(_LABELS * bool(sketch.labels[0]), (_LEAST_WIDTH - sketch.shape[1] * pitch) // 2, 0)
    return left + gap, _HEADER + gap, pitch, gap


@functools.lru_cache(4096)
def _square(cell: Cell, side: int, background: str, is_marked: bool) -> Image.Image:
    side *= _OVERSIZE
    image = Image.new("RGB", (side, side), background)
    draw, centre = ImageDraw.Draw(image), (side / 2, side / 2)
    edge = MARK if is_marked else None
    draw.rounded_rectangle(
        (0, 0, side - 1, side - 1), side // 12, rgb(cell.colour), edge, side // 10
    )
    if cell.piece:
        draw.ellipse([end + way * 0.4 * side for way in (-1, 1) for end in centre], rgb(cell.piece))
    face = _fitted(cell.text, 7 * side // 16, side * (0.66 if cell.piece else 0.84))
    draw.text(centre, cell.text, ink_for(cell), face, "mm")
    return image.reduce(_OVERSIZE)


def _fitted(text: str, size: int, width: float) -> ImageFont.FreeTypeFont:
    return font(max(1, min(size, int(size * width / max(1, font(size).getlength(text))))))


def mosaic(frames: Sequence[Frame]) -> Frame:
    """Frames of one size in a grid, reduced to about that size."""
    across = math.ceil(math.sqrt(len(frames)))
    height, width, _ = frames[0].shape
    image = Image.new("RGB", (across * width, math.ceil(len(frames) / across) * height), PAGE)
    for index, frame in enumerate(frames):
        image.paste(Image.fromarray(frame), (index % across * width, index // across * height))
    return np.array(image.reduce(math.ceil(across / 2)))
