"""Whose pieces are whose, for the key beside a drawn board."""

import itertools
from collections import defaultdict

from plyground.core.game import TERMINAL
from plyground.core.grid import kept_with
from plyground.core.planes import random_states
from plyground.core.sketch import PIECE_COLOURS, Cell
from plyground.core.view import GameView

_MOVES_SEEN = 60


def pieces_of(view: GameView) -> list[list[Cell]]:
    """For each player, the pieces that its moves put on the board, and no other player's do."""
    game = view.game
    if game.players > 1 and not view.cells(next(iter(random_states(game)))):
        # With no board, a colour still helps the eye to tell many players apart.
        discs = (Cell(piece=colour, symbol=" ") for colour in PIECE_COLOURS[: game.players])
        return [[disc] * (game.players > 2) for disc in discs]
    pieces: list[list[Cell]] = kept_with(game, "pieces", lambda _: _find(view))
    return pieces


def _find(view: GameView) -> list[list[Cell]]:
    game = view.game
    placed_by, looks = defaultdict[str, set[int]](set), {}
    turns = (state for state in random_states(game) if game.to_move(state) >= 0)
    for state in itertools.islice(turns, _MOVES_SEEN if game.players > 1 else 0):
        before = view.cells(state)
        after = game.apply(state, game.legal_actions(state)[0])[0]
        if game.to_move(after) == TERMINAL:
            continue
        cells = itertools.chain(*before), itertools.chain(*view.cells(after))
        for old, new in zip(*cells, strict=False):
            if new.piece and new.piece != old.piece:
                placed_by[new.piece].add(int(game.to_move(state)))
                looks[new.piece] = new
    return [
        [looks[colour] for colour, movers in placed_by.items() if movers == {player}]
        for player in range(game.players)
    ]
