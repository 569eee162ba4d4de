"""Loading OpenSpiel's games, with checked parameters, and refusing those that do not fit."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from plyground.util.errors import (
    PlygroundError,
    brief,
    check_bool,
    check_float,
    check_int,
    import_extra,
    unknown,
)

pyspiel: Any = import_extra("pyspiel", "openspiel")

#: These deal from a generator inside the game, and draw from it only before the first move.
_DEALT_BY_SEED = ("bridge_uncontested_bidding", "negotiation", "tarok")
_SEED = "rng_seed"
_INT32 = 2**31


class Source(NamedTuple):
    """All that it takes to load a game again, in any process."""

    name: str
    parameters: tuple[tuple[str, Any], ...]

    @property
    def is_dealt_by_seed(self) -> bool:
        return self.name in _DEALT_BY_SEED

    def seeded(self, uniform: float) -> "Source":
        return self._replace(parameters=(*self.parameters, (_SEED, int(uniform * _INT32 / 2))))


@functools.cache
def _types() -> dict[str, Any]:
    return {kind.short_name: kind for kind in pyspiel.registered_games()}


def game_names() -> list[str]:
    """All but the transforms, which take another game."""
    own = (name for name, kind in _types().items() if "game" not in kind.parameter_specification)
    return sorted(set(own) - {"repeated_game"})


def is_simultaneous(name: str) -> bool:
    return bool(_types()[name].dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS)


def checked_source(name: str, parameters: Mapping[str, Any]) -> Source:
    kind = _types()[name]
    if reason := _misfit(kind):
        raise PlygroundError(f"OpenSpiel/{name}-v0 cannot be played here: {reason}.")
    if name in _DEALT_BY_SEED and _SEED in parameters:
        raise PlygroundError(f"Each episode's seed decides the deal in {name}: give no {_SEED}.")
    defaults = kind.parameter_specification
    for key in parameters.keys() - defaults.keys():
        raise unknown(f"OpenSpiel/{name}-v0 argument", key, defaults)
    typed = {key: _like(defaults[key], key, value) for key, value in parameters.items()}
    return Source(name, tuple(sorted(typed.items())))


def _misfit(kind: Any) -> str | None:
    if kind.dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD:
        return "it is a mean-field game, whose moves depend on a whole population"
    if kind.short_name == "crossword":
        return "its actions are not numbered"
    is_sampled = kind.chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC
    if is_sampled and kind.short_name not in _DEALT_BY_SEED:
        return "its moves draw from a generator that all its states share"
    return None


def _like(default: Any, key: str, value: Any) -> Any:
    """OpenSpiel takes no int for a float, and no number for text."""
    if isinstance(default, bool):
        return check_bool(key, value)
    if isinstance(default, int):
        return check_int(key, value, -_INT32, _INT32 - 1)
    if isinstance(default, float):
        return check_float(key, value)
    if not isinstance(value, str | int | float):
        raise PlygroundError(f"{key} must be text or a number, not {brief(value)}.")
    return str(value) if isinstance(default, str) else value


def load_afresh(source: Source) -> Any:
    game = pyspiel.load_game(source.name, dict(source.parameters))
    is_at_once = game.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS
    return pyspiel.convert_to_turn_based(game) if is_at_once else game


load = functools.cache(load_afresh)


@functools.cache  # Never dropped, as morpion_solitaire's states point into their first.
def _opening(source: Source) -> Any:
    return load(source).new_initial_state()


def new_state(source: Source) -> Any:
    """One of OpenSpiel's states at the opening, which the caller may change."""
    if source.is_dealt_by_seed and _SEED in dict(source.parameters):
        return load_afresh(source).new_initial_state()
    return _opening(source).clone()
