"""Boards as programs print them, and Connect Four positions as its solvers write them."""

import io
import json
import random

import numpy as np
import pytest

import plyground
from plyground import PlygroundError
from plyground.envs.pasting.parsing import parse_position

ID = "ConnectFour-v0"


def table(board, separator=" ", cell="{}"):
    return "\n".join(separator.join(map(cell.format, row)) for row in board)


def saved(board):
    np.savetxt(text := io.StringIO(), board, header="my board")
    return text.getvalue()


STYLES = {
    "print": str,
    "repr": lambda board: repr(board.astype(np.int8)),
    "floats": lambda board: "Board 3\n" + str(board.astype(float)),
    "flat print": lambda board: str(board.ravel()),
    "flat json": lambda board: json.dumps(board.ravel().tolist()),
    "json": lambda board: json.dumps(board.tolist()),
    "columns": lambda board: json.dumps(board.T.tolist()),
    "one line": lambda board: " ".join(map(str, board.ravel())),
    "commas": lambda board: table(board, ","),
    "header": lambda board: "0 1 2 3 4 5 6\n" + table(board),
    "savetxt": saved,
    "bottom first": lambda board: str(board[::-1]),
    "digits": lambda board: table(board % 3, ""),
    "42 digits": lambda board: "".join(map(str, board.ravel() % 3)),
    "42 marks": lambda board: "".join(".XO"[cell] for cell in board.ravel()),
}


@pytest.mark.parametrize("style", STYLES)
def test_a_board_of_numbers_is_the_position_of_its_moves(style):
    game, draws = plyground.make_game(ID), random.Random(style)
    for length, second in [(0, 2), (1, -1), (4, 2), (9, -1), (16, -1), (21, 2)]:
        state, board = game.initial_state(), np.zeros((6, 7), int)
        for move in range(length):
            after = {col: game.apply(state, col)[0] for col in game.legal_actions(state)}
            col = draws.choice([col for col in after if game.to_move(after[col]) >= 0])
            board[5 - np.count_nonzero(board[:, col]), col] = (1, second)[move % 2]
            state = after[col]
        assert parse_position(game, STYLES[style](board)) == state, STYLES[style](board)


def test_a_board_from_the_movers_side_or_a_printed_observation():
    game, board = plyground.make_game(ID), np.zeros((6, 7), int)
    board[5, 3:5], board[4, 3] = -1, 1
    state = game.from_options({"moves": [3, 3, 4]})
    for text in (str(board), str(game.observation(state)), "[3 3 4]", "3 3 4"):
        assert parse_position(game, text) == state
    for place, cell, message in [
        ((2, 0), 1, "no position"),
        ((5, 0), -1, "no position"),
        ((5, 0), 5, "0 where empty"),
    ]:
        bad = board.copy()
        bad[place] = cell
        with pytest.raises(PlygroundError, match=message):
            parse_position(game, str(bad))
    with pytest.raises(PlygroundError, match="5x7"):
        parse_position(game, table(board[1:]))


TILES = [[0, 0, 0, 0], [0, 16, 8, 0], [0, 0, 0, 0], [2, 0, 1024, 0]]


def padded(align, separator, frame=""):
    rows = ([f"{tile or '':_{align}5}" for tile in row] for row in TILES)
    return "\n".join(frame + separator.join(row) + frame for row in rows)


def behind(mark, text):
    return "".join(f"{mark}{line}\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        *(behind(mark, table(TILES)) for mark in ("# ", "#", "    // ", "% ", "-- ", "/// ")),
        "board = load()\n" + behind("# ", "Move 7:\n" + table(TILES, " | ", "{:4}")),
        "/*\n" + behind(" * ", table(TILES)) + " */",
        behind("# ", "+---+---+\n" + padded(">", "|", "|") + "\n+---+---+"),
        *(padded(align, by, "") for align in "<^>" for by in " |,"),
        *(padded(align, "|", "|") for align in "<^>"),
        " _______________________\n" + padded("^", "|", "|"),
    ],
)
def test_a_2048_table_behind_comment_marks_or_padded_with_underscores(text):
    game = plyground.make_game("Game2048-v0")
    assert game.tiles(parse_position(game, text)) == TILES


def test_grade_takes_a_solvers_lines_and_says_how_to_convert_bare_values(tmp_path):
    def first_legal(observation, mask):
        return int(mask.argmax())

    path, options = tmp_path / "positions", {"positions": tmp_path / "positions", "workers": 1}
    path.write_text("111111 -1000 -3 2 0 0 0 0\n44 1 0 0 0 0 0 0\n")  # Made-up scores.
    graded = plyground.grade(ID, [first_legal], **options)[0]
    assert (graded.mistakes, graded.regret) == (1, 2.5)
    path.write_text("4453 -2\n")
    with pytest.raises(PlygroundError, match=r"line 1: .*convert_pons\.py"):
        plyground.grade(ID, [first_legal], **options)
