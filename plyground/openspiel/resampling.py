"""Those of OpenSpiel's resamplers that are sound, and repairs for three that nearly are.

Being able to call one proves nothing. Those of oh_hell and euchre never deal a card that was left
in the deck, and so tell a search which cards the others hold between them.
"""

import random
from collections.abc import Callable, Mapping
from typing import Any

from plyground.openspiel.states import OpenSpielState, replayed

Resampler = Callable[[OpenSpielState, int, random.Random], OpenSpielState]

_CARDS, _HANDS, _PASSED = 52, 4, 3
#: Where the dealer's hidden card is in a history of blackjack.
_DOWN_CARD = 2


def resampler_for(name: str, parameters: Mapping[str, Any]) -> Resampler | None:
    """`parameters` include the defaults."""
    is_sound = {
        "bargaining": not parameters.get("prob_end"),  # It would replay that chance as a deal.
        "bridge": True,
        "kuhn_poker": True,
        "leduc_poker": not parameters.get("suit_isomorphism"),  # It would never deal a pair.
        "universal_poker": parameters.get("numPlayers") == 2,  # With more it crashes.
    }
    repaired = {"blackjack": _blackjack, "gin_rummy": _gin_rummy, "hearts": _hearts}
    return _own if is_sound.get(name) else repaired.get(name)


def _own(state: OpenSpielState, player: int, generator: random.Random) -> OpenSpielState:
    drawn = state.native.resample_from_infostate(player, generator.random)
    return OpenSpielState(state.source, drawn, state.last_mover)


def _blackjack(state: OpenSpielState, player: int, generator: random.Random) -> OpenSpielState:
    """With its own, the card that a seed picks depends on the dealer's true one."""
    return _dealt_again(state, {state.history()[_DOWN_CARD]}, generator)


def _gin_rummy(state: OpenSpielState, player: int, generator: random.Random) -> OpenSpielState:
    """Its own changes the other hand, but leaves the true one in the history."""
    native, other = state.native, 1 - player
    if native.knocked()[other]:  # That hand is on the table.
        return state
    hidden = set(native.hands()[other]) - set(native.known_cards()[other])
    return _dealt_again(state, hidden, generator)


def _dealt_again(
    state: OpenSpielState, hidden: set[int], generator: random.Random
) -> OpenSpielState:
    """With these cards, which no player has named, shuffled among those still in the deck."""
    native = state.native
    dealt = {step.action for step in native.full_history() if step.player < 0}
    unseen = sorted(set(range(native.get_game().max_chance_outcomes())) - dealt | hidden)
    generator.shuffle(unseen)
    history = [
        unseen.pop() if step.player < 0 and step.action in hidden else step.action
        for step in native.full_history()
    ]
    return replayed(state.source, history)


def _hearts(state: OpenSpielState, player: int, generator: random.Random) -> OpenSpielState:
    """While cards are being passed, its own keeps those that the player is about to be given."""
    direction, *actions = state.history()
    deal, passes = actions[:_CARDS], actions[_CARDS:]
    if direction == 0 or len(passes) >= _HANDS * _PASSED:
        return _own(state, player, generator)
    unseen = sorted(set(range(_CARDS)) - set(deal[player::_HANDS]))
    generator.shuffle(unseen)
    deal = [card if nth % _HANDS == player else unseen.pop() for nth, card in enumerate(deal)]
    others = [card for seat in range(player) for card in deal[seat::_HANDS][:_PASSED]]
    return replayed(state.source, [direction, *deal, *others, *passes[len(others) :]])
