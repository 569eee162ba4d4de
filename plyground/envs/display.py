"""A window that shows RGB frames, through pygame-ce."""

import logging
import os
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plyground.util.errors import PlygroundError, import_extra

_INVISIBLE_DRIVERS = ("dummy", "offscreen")


def open_display(title: str, instead: str) -> Any:
    """pygame, with its display ready. `instead` says what to do where there is none."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # Or SDL would swallow SIGTERM.
    pygame = import_extra("pygame", "window")
    try:
        pygame.display.init()
        # SDL falls back on an invisible driver, which is fine only if it was asked for.
        is_seen = pygame.display.get_driver() not in _INVISIBLE_DRIVERS
        if is_seen or os.environ.get("SDL_VIDEODRIVER"):
            pygame.display.set_caption(title)
            return pygame
        pygame.display.quit()
    except pygame.error:
        pass
    raise PlygroundError(f"There is no display to open a window on. {instead}")


def draw_frame(pygame: Any, frame: NDArray[np.uint8]) -> None:
    size, surface = frame.shape[1::-1], pygame.display.get_surface()
    if surface is None or surface.get_size() != size:
        surface = pygame.display.set_mode(size)
    surface.blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
    pygame.display.flip()


class EnvWindow:
    """The `human` render mode. It holds nothing of pygame's, so its env can be copied.

    Where no window can open it logs why and the env runs on: Gymnasium's `check_env` tries every
    render mode, and must pass on a server too.
    """

    def __init__(self, title: str) -> None:
        self.title = title
        self.is_wanted = True
        self._shown_at: float | None = None

    def show(self, frame: NDArray[np.uint8], frames_a_second: float) -> None:
        try:
            pygame = open_display(self.title, 'Use render_mode="rgb_array" or "ansi".')
        except PlygroundError as error:
            logging.getLogger("plyground").warning("Nothing is rendered. %s", error)
            self.is_wanted = False
            return
        if self._shown_at is not None:
            time.sleep(max(0, self._shown_at + 1 / frames_a_second - time.monotonic()))
        draw_frame(pygame, frame)
        self._shown_at = time.monotonic()
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.is_wanted = False
            self.close()

    def close(self) -> None:
        if self._shown_at is not None:
            self._shown_at = None
            import_extra("pygame", "window").display.quit()
