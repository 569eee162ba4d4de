"""Recognising a learned model among the things that a policy or a value may be given as."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from plyground.envs.game import AnyGame

if TYPE_CHECKING:
    from plyground.models.model import Model


def names_a_model(text: str) -> bool:
    """Whether text that is no registered name should be read as a model's name or path."""
    is_path = "/" in text or os.sep in text or text.endswith((".safetensors", ".zip"))
    return text.lower() == "ntuple" or is_path or os.path.exists(text)


def as_model(source: Any, game: AnyGame) -> Model | None:
    """The model that `source` is or names, if any."""
    # Imported here because searching with a heuristic should not wait for pydantic to load.
    from plyground.models.loading import load_model
    from plyground.models.model import Model

    if isinstance(source, str | os.PathLike):
        return load_model(source)
    return source if isinstance(source, Model) else None
