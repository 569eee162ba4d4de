"""Leduc poker: two jacks, two queens and two kings, one card each and then one on the table.

plyground compare Leduc-v0 random ismcts:simulations=1000 --import examples/leduc_poker.py
"""

from gymnasium import spaces

import plyground
from plyground import replace

FOLD, CALL, RAISE = range(3)
UNDEALT, TABLE = -1, 2


def nth_in_deck(cards, nth):
    """Of the cards 0 to 5 that are not among these. A card's rank is card // 2."""
    for card in range(6):
        nth -= card not in cards
        if nth < 0:
            break
    return card


class Leduc(plyground.Game, plyground.Compiled):
    """A state is the three cards, the betting round, and each round's moves and raises."""

    players = 2
    num_actions = 3
    #: Rows: own rank, the table's rank, and each round's moves and raises so far.
    observation_space = spaces.MultiBinary((6, 5))

    def initial_state(self):
        return (UNDEALT, UNDEALT, UNDEALT), 0, (0, 0), (0, 0)

    def to_move(self, state):
        cards, stage, moves, _ = state
        if stage == 2:
            return plyground.TERMINAL
        return plyground.CHANCE if cards[1 + stage] == UNDEALT else moves[stage] % 2

    def is_legal(self, state, action):
        raised = state[3][state[1]]
        return raised > 0 if action == FOLD else action == CALL or raised < 2

    def apply(self, state, action):
        cards, stage, moves, raises = state
        mover, stake = moves[stage] % 2, 1 + 2 * raises[0] + 4 * raises[1]
        moves = replace(moves, stage, moves[stage] + 1)
        if action == FOLD:  # The last raise, of 2 or 4, was never matched.
            return (cards, 2, moves, raises), 2 + 2 * stage - stake
        if action == RAISE or moves[stage] == 1:
            return (cards, stage, moves, replace(raises, stage, raises[stage] + action - CALL)), 0
        mine, theirs, table = cards[mover] // 2, cards[1 - mover] // 2, cards[TABLE] // 2
        lead = (mine + 3 * (mine == table)) - (theirs + 3 * (theirs == table))
        return (cards, stage + 1, moves, raises), stage * stake * ((lead > 0) - (lead < 0))

    def outcome_count(self, state):
        return 6 - state[0].index(UNDEALT)

    def outcome(self, state, index):
        cards, stage, moves, raises = state
        dealt = replace(cards, cards.index(UNDEALT), nth_in_deck(cards, index))
        return (dealt, stage, moves, raises), 1 / self.outcome_count(state)

    def observe_as(self, state, player, out):
        cards, _, moves, raises = state
        for row, card in enumerate((cards[player], cards[TABLE])):
            out[row, card // 2] = card != UNDEALT
        for stage in range(2):
            out[2 + stage, moves[stage]] = out[4 + stage, raises[stage]] = 1

    def resample(self, state, player, seed):
        """Put the other player's card back in the deck, and deal it another."""
        cards, stage, moves, raises = state
        seen = replace(cards, 1 - player, UNDEALT)
        card = nth_in_deck(seen, seed % (5 - stage))
        return replace(cards, 1 - player, card), stage, moves, raises

    def action_name(self, action):
        return ("fold", "call", "raise")[action]

    def render_text_as(self, state, player):
        cards, _, moves, raises = state
        own, table = ("JJQQKK-"[cards[place]] for place in (player, TABLE))
        lines = [f"Own card: {own}", f"On the table: {table}"]
        for stage in range(1 + (cards[TABLE] != UNDEALT)):
            lines.append(f"Round {stage + 1}: {moves[stage]} move(s), {raises[stage]} raise(s)")
        return "\n".join(lines)

    def render_text(self, state):
        return "\n\n".join(f"Player {n}\n{self.render_text_as(state, n)}" for n in range(2))


plyground.register_game("Leduc-v0", Leduc)
