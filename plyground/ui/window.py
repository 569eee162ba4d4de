"""A window as a Screen."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from plyground.core.drawing import place_at
from plyground.core.view import sketch_of
from plyground.envs.display import draw_frame, open_display
from plyground.ui import pictures
from plyground.ui.moments import Moment

_NAMES = {"return": "enter", "escape": "quit", "space": " ", "[+]": "+", "[-]": "-"}
_POLL_SECONDS = 0.01


@contextmanager
def window_screen(title: str, instead: str) -> Iterator["WindowScreen"]:
    pygame = open_display(title, instead)
    try:
        pygame.key.set_repeat(300, 60)
        yield WindowScreen(pygame)
    finally:
        pygame.display.quit()


class WindowScreen:
    def __init__(self, pygame: Any) -> None:
        self._pygame = pygame
        self._moment: Moment | None = None

    def show(self, moment: Moment) -> None:
        self._moment, board = moment, pictures.board_picture(moment)
        draw_frame(self._pygame, np.array(pictures.with_panel(board, moment)))

    def key(self, seconds: float | None) -> str | int | None:
        pygame, started = self._pygame, time.monotonic()
        while True:
            event = pygame.event.poll()
            if event.type == pygame.QUIT:
                return "quit"
            if event.type == pygame.KEYDOWN:
                name = "+" if getattr(event, "unicode", "") == "+" else pygame.key.name(event.key)
                return _NAMES.get(name, name)
            if event.type == pygame.MOUSEBUTTONDOWN and event.button == 1:
                if (action := self._action_at(*event.pos)) is not None:
                    return action
            elif event.type == pygame.WINDOWEXPOSED:
                pygame.display.flip()
            elif event.type == pygame.NOEVENT:
                left = _POLL_SECONDS if seconds is None else started + seconds - time.monotonic()
                if left <= 0:
                    return None
                time.sleep(min(left, _POLL_SECONDS))  # Waiting inside SDL would hold up Ctrl-C.

    def _action_at(self, x: int, y: int) -> int | None:
        if not self._moment or self._moment.view.game.offers("render_image"):
            return None
        sketch = sketch_of(self._moment.view, self._moment.state)
        place = place_at(sketch, x, y) if sketch else None
        return sketch.action_at(*place) if sketch and place else None
