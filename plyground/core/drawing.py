"""What every game's picture needs. Imported only when something is drawn."""

import functools
import importlib.util
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Frame = NDArray[np.uint8]

PAGE, BOARD, INK, MUTED = "#f7f8fa", "#c5ccd6", "#1f2933", "#5b6775"
_TEXT_SIDE, _TEXT_MARGIN = 480, 20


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


def mosaic(frames: Sequence[Frame]) -> Frame:
    """Frames of one size in a grid, reduced to about that size."""
    across = math.ceil(math.sqrt(len(frames)))
    height, width, _ = frames[0].shape
    image = Image.new("RGB", (across * width, math.ceil(len(frames) / across) * height), PAGE)
    for index, frame in enumerate(frames):
        image.paste(Image.fromarray(frame), (index % across * width, index // across * height))
    return np.array(image.reduce(math.ceil(across / 2)))
