"""Whose pieces are whose, and what a person is shown in place of a raw state or number."""

import own_games
import pytest

import plyground
from plyground.core.pieces import pieces_of
from plyground.core.sketch import PIECE_COLOURS
from plyground.core.view import view_for
from plyground.ui.moments import value_text
from plyground.ui.positions import position_text


class Flipped(own_games.TicTacToe):
    """Player 0's marks are -1, which a board draws in the second colour."""

    def observe(self, state, out):
        out.flat = ["X.O".index(mark) - 1 for mark in state]


plyground.register_game("Flipped-v0", Flipped, grid=plyground.Grid(actions="cells"))


@pytest.mark.parametrize(("env", "order"), [("TicTacToe-v0", (0, 1)), ("Flipped-v0", (1, 0))])
def test_the_key_follows_who_places_a_colour(env, order):
    pieces = pieces_of(view_for(plyground.make_game(env)))
    assert [[cell.piece for cell in own] for own in pieces] == [[PIECE_COLOURS[n]] for n in order]


def test_a_cell_is_named_by_the_boards_coordinates():
    view = view_for(plyground.make_game("Flipped-v0"))
    assert view.name(5) == "row 1, col 2"
    assert position_text(view, ".....X...") == "  0 1 2\n0 . . .\n1 . . O\n2 . . ."


def test_what_is_left_of_a_sum_is_shown_as_zero():
    assert (value_text(-2.8e-17, 2.8e-17), value_text(-3e-9, 0.25)) == ("0", "0.00000")
