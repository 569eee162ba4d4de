"""Positions as people type, paste and export them, and `plyground analyze`."""

import io
import json
import re
import sys

import numpy as np
import own_games  # noqa: F401
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plyground
from plyground import PlygroundError
from plyground.envs.pasting.parsing import parse_position

BOARD = [[0, 2, 0, 1024], [0, 16, 8, 0], [0, 0, 0, 0], [2, 0, 131072, 0]]


def spell(separator, blank="0", board=BOARD):
    return "".join(separator.join(str(t or blank) for t in row) + "\n" for row in board)


def bordered(blank):
    return "".join(f"| {line} |\n" for line in spell(" | ", blank).splitlines())


def saved_by_numpy():
    text = io.StringIO()
    np.savetxt(text, BOARD)
    return text.getvalue()


SPELLINGS = {
    **{
        f"{separator!r} and {blank!r}": spell(separator, blank)
        for separator in (" ", "   ", "\t", ",", ", ", ";", "|", " | ")
        for blank in ("0", ".", "-", "")
        if blank or separator.strip(" ")
    },
    "json": json.dumps(BOARD),
    "json on many lines": json.dumps(BOARD, indent=2),
    "json with nulls": json.dumps([[tile or None for tile in row] for row in BOARD]),
    "flat json": json.dumps(np.ravel(BOARD).tolist()),
    "json object": json.dumps({"board": BOARD}),
    "json under a title": "My board\n" + json.dumps(BOARD),
    "python with a trailing comma": str(BOARD)[:-1] + ",]",
    "numpy print": str(np.array(BOARD)),
    "numpy repr": repr(np.array(BOARD)),
    "numpy savetxt": saved_by_numpy(),
    "one line": " ".join(map(str, np.ravel(BOARD))),
    "one line of rows": "; ".join(spell(" ").splitlines()),
    "title": "Move 12, score 1,204\n" + spell(" "),
    "a number as the title": "2048\n" + spell(","),
    "a title of four words": "Game 7 move 12\n" + spell(" "),
    "blank lines": "\n\n" + spell(";", "").replace("\n", "\n\n"),
    "spreadsheet": "Board,,,\n,,,\n" + spell(",", "") + ",,,\n",
    "trailing commas": spell(",").replace("\n", ",\n"),
    "quotes and thousands": spell(",").replace("1024", '"1,024"'),
    "thousands": spell(" ").replace("131072", "131,072"),
    "borders": "+---+---+\n" + bordered(" ") + "+---+---+\n",
    "markdown": "| a | b | c | d |\n|---|---|---|---|\n" + bordered("-"),
    "no-break spaces": spell("\xa0"),
    "our own text": spell(" ", ".") + "score 1,204\n",
}


@pytest.fixture(scope="module")
def game():
    return plyground.make_game("Game2048-v0")


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_is_the_same_board(game, name):
    assert game.tiles(parse_position(game, SPELLINGS[name])) == BOARD


@given(
    st.lists(st.sampled_from([0, 0, 0, 2, 4, 1024]), min_size=15, max_size=15),
    st.integers(0, 15),
    st.sampled_from([("\t", ""), (",", ""), (";", "-"), ("|", ""), (" ", "."), (" ", "-")]),
    st.sampled_from(["", "Title\n", "Move 3\n\n"]),
)
def test_any_board_survives_being_written_down(game, tiles, hole, style, title):
    board = np.reshape([*tiles[:hole], 0, *tiles[hole:]], (4, 4)).tolist()
    if any(tiles):
        assert game.tiles(parse_position(game, title + spell(*style, board))) == board


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (spell(" ").replace("16", "3"), "row 2, column 2 must be a power of two"),
        ("Title\n" + spell(" ").replace("16 8", "16"), "Line 3 has 3 cells"),
        (spell(",").replace("16,8", "16,8,8"), "Line 2 has 5 cells"),
        (bordered("0").replace("16 | 8 | ", ""), "Line 2 has 2 cells"),
        (spell(",", "").replace("1024", "1O24"), "Line 1, column 4, has '1O24'"),
        (spell(",").replace("16", "NaN"), "Line 2, column 2"),
        (spell(" ").replace("16", "-16"), "Line 2, column 2"),
        ("2 4 2\n0 0 0\n0 0 0\n", "3x3, but the game's is 4x4.*--env size"),
        ("2 4 2 4\n4 2 4 2\n" * 2, "The game is over"),
        (",,,\n2,,,\n,2,,\n,,2,\n,,,\n", "Lines 1 and 5 are blank"),
        ('{"board": [[2, 0', "not valid JSON"),
        ('{"tiles": 1}', 'needs "board"'),
        ("hello", "no board"),
        (" \n", "empty"),
    ],
)
def test_a_bad_board_is_refused_by_place(game, text, message):
    with pytest.raises(PlygroundError, match=message):
        parse_position(game, text)


def saved_game(board):
    cells = [
        [{"position": {"x": x, "y": y}, "value": t} if t else None for y, t in enumerate(column)]
        for x, column in enumerate(zip(*board, strict=True))
    ]
    return json.dumps({"grid": {"size": len(board), "cells": cells}, "score": 8, "over": False})


def test_the_original_games_saved_state_lists_columns(game):
    text = saved_game(BOARD)
    for pasted in (text, f"'{text}'\n", json.dumps(json.loads(text)["grid"])):
        assert game.tiles(parse_position(game, pasted)) == BOARD
    for bad, message in [
        (text.replace('"x": 1, "y": 0', '"x": 0, "y": 1'), r"cells\[1\]\[0\]"),
        (text.replace("null]]", "null, null]]"), "one length"),
        (saved_game([[2, 0, 0]] * 3), "3 rows, but the game has 4"),
    ]:
        with pytest.raises(PlygroundError, match=message):
            parse_position(game, bad)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("0 1 0 10\n0 4 3 0\n0 0 0 0\n1 0 17 0", "exponents"),
        ("[0, 6, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]", "exponents"),
        ("010a043000001000", "hex"),
        ("0000000000120021", "hex"),
        ("0x1200b1ULL", "hex"),
        ("0 1 0 a\n0 4 3 0\n0 0 0 0\n1 0 b 0", "hex"),
        (spell(" ").replace("16", "3"), None),
        ("faded", None),
    ],
)
def test_exponents_and_hex_get_a_hint(game, text, hint):
    with pytest.raises(PlygroundError) as refusal:
        parse_position(game, text)
    assert re.findall("like (exponents|hex)", str(refusal.value)) == [hint] * bool(hint)


def test_isolation_takes_moves_or_its_own_picture():
    game = plyground.make_game("Isolation-v0")
    state = game.from_options({"moves": [24, 9, 15]})
    picture = game.render_text(state)
    bare = "\n".join(game.marks(state)).replace("+", ".")
    moves = [
        "24 9 15",
        "d4, C2, b3",
        "Opening 3\n1. d4 c2\n2. b3",
        "[24, 9, 15]",
        "moves: d4;c2;b3",
    ]
    for text in [*moves, '{"moves": ["d4", 9, 15]}', picture, bare, picture.replace(" ", ",")]:
        assert parse_position(game, text) == state, text
    assert parse_position(game, "[]") == game.initial_state()
    for text, message in [
        ("d4 c2 d5", "Move 3, action 31, is illegal"),
        ("d4 z9", "Move 2, 'z9'"),
        (bare.replace("1", "0"), "one 0"),
        (bare[1:], "Line 1 has 6 cells"),
    ]:
        with pytest.raises(PlygroundError, match=message):
            parse_position(game, text)


def test_tetris_takes_rows_and_a_piece():
    game = plyground.make_game("Tetris-v0")
    rows = ["##.......#", "###.######"]
    state = game.from_options({"board": rows, "piece": "T"})
    commas = "\n".join(",".join(row).replace(".", "").replace("#", "1") for row in rows)
    for text in [
        game.render_text(state),
        "Piece: t\n" + "\n".join(rows),
        f"A title\n\n{commas}\nT\n",
        json.dumps({"board": rows, "piece": "T"}),
    ]:
        assert parse_position(game, text) == state, text
    for text, message in [
        ("\n".join(rows), "Name the piece"),
        ("piece T\n##..\n", "Line 2 is not a row of 10"),
        ("piece T\n##...?...#\n", "Line 2 is not a row of 10"),
        ("piece T\n" + "#" * 10, "is full"),
    ]:
        with pytest.raises(PlygroundError, match=message):
            parse_position(game, text)


def test_a_users_game_takes_its_moves():
    game = plyground.make_game("TicTacToe-v0")
    assert parse_position(game, '{"moves": [4, 0]}') == "O...X...."
    with pytest.raises(PlygroundError, match="Move 2, action 4, is illegal"):
        parse_position(game, '{"moves": [4, 4]}')
    with pytest.raises(PlygroundError, match="is the moves so far"):
        parse_position(game, "X..")


@pytest.mark.parametrize("env", ["Game2048-v0", "Isolation-v0", "Tetris-v0"])
def test_any_text_gives_a_live_position_or_a_message(env):
    game = plyground.make_game(env)
    pieces = [*'024 \t\n,;|.-#[]{}"1e', "16", "piece T\n", "d4", '{"board":', "null", "2 0 0 0\n"]

    @settings(max_examples=200)
    @given(st.lists(st.sampled_from(pieces), max_size=40).map("".join))
    def check(text):
        try:
            state = parse_position(game, text)
        except PlygroundError:
            return
        assert game.legal_actions(state)

    check()


def test_analyze_gives_one_answer_for_every_encoding_and_for_standard_input(
    cli, game, tmp_path, monkeypatch
):
    path, text = tmp_path / "board.txt", "Board\r\n" + spell(";", "").replace("\n", "\r\n")
    answers = []
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"):
        path.write_bytes(text.encode(encoding))
        answers.append(cli("analyze", "Game2048-v0", path, "--policy", "greedy", "--json").out)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    answers.append(cli("analyze", "Game2048-v0", "--policy", "greedy", "--json").out)
    assert len(set(answers)) == 1
    expected = plyground.make_policy("greedy", game).analyze_state(game.from_tiles(BOARD))
    answer = json.loads(answers[0])
    assert answer["action"] == expected.action
    assert answer["values"] == {str(action): value for action, value in expected.values.items()}
    shown = cli("analyze", "Game2048-v0", path, "--policy", "greedy").out
    assert f"Best: {game.action_name(expected.action)}" in shown


def test_analyze_names_the_file_of_a_mistake(cli, tmp_path):
    (tmp_path / "bad.txt").write_text(spell(" ").replace("16", "3"))
    done = cli("analyze", "Game2048-v0", tmp_path / "bad.txt", "--policy", "random")
    assert done.status == 2
    assert "bad.txt: The tile in row 2, column 2" in done.err
