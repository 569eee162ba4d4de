"""The one gate before anything reads a game's true state to choose for a player."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from plyground.core.game import AnyGame
from plyground.envs.hidden.in_env import EnvProbe
from plyground.envs.hidden.in_rules import Hidden, RulesProbe, survey_rules
from plyground.envs.hidden.leaks import check_resample
from plyground.envs.interop.plain import PlainGame
from plyground.envs.verdicts import check_once
from plyground.jit.functions import is_ours
from plyground.util.errors import PlygroundError

_IS_INSIDE = ContextVar("is_inside_a_planner", default=False)
_WOULD_CHEAT = (
    "This policy would read it as it looks ahead, and so cheat. {}To allow cheating, give the "
    "planner clairvoyant=true, as in mcts:clairvoyant=true or greedy:value=MODEL,clairvoyant=true."
)
_PLAY_FAIR = "ismcts and montecarlo search fairly. "
_NEEDS_RESAMPLE = "For fair search with ismcts or montecarlo, the game needs a resample method. "


def refuse_hidden(game: AnyGame, consequence: str) -> None:
    """Raise if the game hides something. `consequence` says what would go wrong, and a way out."""
    with _explained(game, consequence):
        if (declared := _declaration(game)) is not None:
            if declared:
                method = next((one for one in ("observe_as", "resample") if game.offers(one)), None)
                stated = "states hidden_information = True"
                raise Hidden(f"it has {method}" if method else f"it {stated}")
        elif isinstance(game, PlainGame):
            EnvProbe(game).survey()
        elif _has_users_chance(game):
            check_once(survey_rules, game)


def hides(game: AnyGame) -> bool:
    """Whether `refuse_hidden` would raise."""
    try:
        refuse_hidden(game, "")
    except PlygroundError:
        return True
    return False


class Audit:
    """Looks at what chance does next in real play, which goes where no survey has been."""

    def __init__(self, game: AnyGame, consequence: str) -> None:
        self.game = game
        self.consequence = consequence
        self.probe = EnvProbe(game) if isinstance(game, PlainGame) else RulesProbe(game)
        self.found: Hidden | None = None

    def check_move(self, state: Any, action: int) -> None:
        """Raise if this move leads to something hidden, or if any move has done so."""
        if self.found is None:
            try:
                return self.probe.follow_move(state, action)
            except Hidden as hidden:
                self.found = hidden
        with _explained(self.game, self.consequence):
            raise self.found


def audit_for(game: AnyGame, consequence: str) -> Audit | None:
    """None where nothing can be hidden, or the game says so, as `from_observation` also does."""
    may_hide = not game.has_rules or _has_users_chance(game)
    is_declared = _declaration(game) is not None or game.offers("from_observation")
    return Audit(game, consequence) if may_hide and not is_declared else None


def admit_planner(game: AnyGame, resamples: bool = False) -> Audit | None:
    """Refuse a policy that looks ahead in a game that hides something, unless it resamples."""
    if _IS_INSIDE.get():
        return None
    if resamples and game.offers("resample"):
        refuse_leaks(game)
        return None
    way_out = _PLAY_FAIR if game.offers("resample") else _NEEDS_RESAMPLE
    consequence = _WOULD_CHEAT.format(way_out * game.has_rules)
    refuse_hidden(game, consequence)
    return audit_for(game, consequence)


def refuse_leaks(game: AnyGame) -> None:
    """Raise if a user's `resample` gives away what it should hide."""
    if game.offers("resample") and not is_ours(type(game)):
        check_once(check_resample, game)


def needs_veil(game: AnyGame) -> bool:
    """Whether a user's own policy must be kept from this game's true states."""
    return game.has_rules and game.declares_hidden() and not _IS_INSIDE.get()


@contextmanager
def inside_a_planner() -> Iterator[None]:
    """Policies made in this block serve a planner, which answers for them at the gate."""
    token = _IS_INSIDE.set(True)
    try:
        yield
    finally:
        _IS_INSIDE.reset(token)


def _declaration(game: AnyGame) -> bool | None:
    if not isinstance(game, PlainGame):
        return True if game.declares_hidden() else game.hidden_information
    if not game.env.has_wrapper_attr("hidden_information"):
        return None
    return bool(game.env.get_wrapper_attr("hidden_information"))


def _has_users_chance(game: AnyGame) -> bool:
    return not is_ours(type(game)) and (game.offers("outcome") or game.offers("sample"))


@contextmanager
def _explained(game: AnyGame, consequence: str) -> Iterator[None]:
    try:
        yield
    except Hidden as hidden:
        name, owner = game.env_id or type(game).__name__, "game" if game.has_rules else "env"
        if_mistaken = (
            " If the players know all that the observation leaves out, or it never matters, set "
            f"hidden_information = False on the {owner}."
        ) * (not game.offers("resample"))
        text = f"{name} has hidden information: {hidden}. {consequence}{if_mistaken}"
        raise PlygroundError(text) from None
