"""Whether two games have the same rules, although their arguments may be spelled differently."""

from typing import Any

from plyground.core.game import AnyGame
from plyground.core.shaping import observation_space_of, unrewarded, users_observation
from plyground.envs.registry import GAMES, SHAPING_ARGUMENTS, make_game
from plyground.envs.verdicts import rules_digest


def same_rules(own: AnyGame, other: AnyGame) -> bool:
    """Whether they are of one class, with the same arguments or else the same attributes.

    The shape of the reward, and a tile at which an episode stops, make no difference.
    """
    own, other = unrewarded(own), unrewarded(other)
    if own is other:
        return True
    if _outline(own) != _outline(other):
        return False
    if not own.has_rules:  # Its states carry the env whose rules a search follows.
        return True
    if own.env_id and _same_arguments(_rules_arguments(own), _rules_arguments(other)):
        return True
    digest = rules_digest(_bare(own))
    return digest is not None and digest == rules_digest(_bare(other))


def _outline(game: AnyGame) -> tuple[object, ...]:
    shown = observation_space_of(game).shape, getattr(users_observation(game), "name", None)
    return type(game), game.env_id, game.num_actions, game.players, shown


def _rules_arguments(game: AnyGame) -> dict[str, Any]:
    others = {name for name in SHAPING_ARGUMENTS if name in game.env_extras}
    others |= {
        *getattr(game, "arguments_beside_rules", ()),
        *["observation"] * bool(game.observation_kinds),
    }
    return {name: value for name, value in game.arguments.items() if name not in others}


def _bare(game: AnyGame) -> AnyGame:
    """The game without the arguments that are no rules."""
    arguments = _rules_arguments(game)
    if game.env_id not in GAMES or len(arguments) == len(game.arguments):
        return game
    return make_game(game.env_id, **arguments)


def _same_arguments(own: dict[str, Any], other: dict[str, Any]) -> bool:
    return own.keys() == other.keys() and all(
        value is other[name] or (isinstance(value, str | int | float) and value == other[name])
        for name, value in own.items()
    )
