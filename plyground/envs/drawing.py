"""What every game's picture needs. Imported only when something is drawn."""

import functools
import importlib.util
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont


@functools.cache
def font(size: int, name: str = "DejaVuSans-Bold") -> ImageFont.FreeTypeFont:
    """One of the fonts that matplotlib ships, found without the cost of importing it."""
    package = importlib.util.find_spec("matplotlib")
    assert package is not None
    assert package.origin is not None
    folder = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf"
    return ImageFont.truetype(folder / f"{name}.ttf", size)


def text_frame(text: str) -> NDArray[np.uint8]:
    """A frame for a game that only renders text."""
    image = Image.new("RGB", (480, 480), "white")
    ImageDraw.Draw(image).text((16, 16), text, "black", font(18, "DejaVuSansMono"))
    return np.array(image)
