"""Tables as programs draw them: each is read rightly or refused, and never misread."""

import io
import random
from functools import partial

import numpy as np
import pytest
from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.table import Table

import plyground
from plyground import PlygroundError
from plyground.envs.pasting.numbers import read_numbers
from plyground.envs.pasting.parsing import parse_position

TILES = [0, 2, 4, 16, 128, 1024]


def drawn(cells, above=0, below=0, rule="+", bar="|", cell="{:^6}"):
    """A framed table, with padding lines in each cell, and a rule between rows if it has one."""
    rules = [rule + f"------{rule}" * len(cells[0])] * bool(rule)
    lines = list(rules)
    for row in cells:
        padding = [[""] * len(row)]
        for fields in padding * above + [row] + padding * below:
            lines.append("|" + bar.join(map(cell.format, fields)) + "|")
        lines += rules
    return "\n".join(lines)


def markdown(cells, header, dashes="---"):
    cols = len(cells[0])
    rows = [header[:cols], [dashes] * cols, *cells]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def labelled(cells, separator, start=0, frame=""):
    """As pandas writes a DataFrame."""
    rows = [["", *range(start, start + len(cells[0]))]]
    rows += [[label, *row] for label, row in enumerate(cells, start)]
    return "\n".join(frame + separator.join(map(str, row)) + frame for row in rows)


def sheet(cells, separator, top=0, bottom=0, left=0, right=0):
    gap = [[""] * len(cells[0])]
    rows = [["Game 7", *gap[0][1:]], *gap * top, *cells, *gap * bottom]
    return "\n".join(separator.join([""] * left + row + [""] * right) for row in rows)


def by_rich(cells, panel=False, **options):
    table = Table(*"abcde"[: len(cells[0])], title="2048", caption="score 12", **options)
    for row in cells:
        table.add_row(*row, style="bold red")
    console = Console(file=io.StringIO(), width=60, force_terminal=True, legacy_windows=False)
    console.print(Panel(table, title="Move 3") if panel else table)
    return console.file.getvalue()


def marked(cells, mark):
    return drawn([[mark.format(cell) if cell == "2" else cell for cell in row] for row in cells])


#: These show where every cell is, even one that is left blank.
CLEAR = {
    "ruled": drawn,
    "padded": partial(drawn, above=1, below=1),
    "padded below": partial(drawn, below=1),
    "slash corners": lambda cells: "/---|---\\\n" + drawn(cells, rule="") + "\n\\---|---/",
    "underscore rules": lambda cells: drawn(cells, above=1, rule="|").replace("-", "_"),
    "arrows on a tile": partial(marked, mark="> {} <"),
    "a bold tile": partial(marked, mark="**{}**"),
    "a bracketed tile": partial(marked, mark="[{}]"),
    "a score beside it": lambda cells: drawn(cells).replace("|\n", "|  Score: 64\n", 1),
    "bracketed cells": lambda cells: "\n".join("".join(map("[{:4}]".format, r)) for r in cells),
    "markdown": partial(markdown, header="abcde"),
    "markdown, blank header": partial(markdown, header=[""] * 5),
    "markdown, counted header": partial(markdown, header="12345", dashes=":-:"),
    "pandas csv": partial(labelled, separator=","),
    "pandas markdown": lambda cells: labelled(cells, " | ", frame="|").replace(
        "\n", "\n|--:|\n", 1
    ),
    "counted from 1": partial(labelled, separator="\t", start=1),
    "spreadsheet": partial(sheet, separator=";"),
    "rich": by_rich,
    "rich, padded": partial(by_rich, box=box.DOUBLE, show_header=False, show_lines=True, padding=1),
}
#: These need their empty cells written, at least on some boards.
UNCLEAR = {
    "padded, no rules": partial(drawn, above=1, below=1, rule=""),
    "padded above, no rules": partial(drawn, above=1, rule=""),
    "outer frame": lambda cells: "+----+\n" + drawn(cells, rule="", bar=" ") + "\n+----+",
    "a box for each cell": partial(drawn, bar="| |"),
    "markdown, one dash": partial(markdown, header=[""] * 5, dashes="-"),
    "pandas print": partial(labelled, separator="  "),
    "spare lines": partial(sheet, separator=",", top=1, bottom=2),
    "spare columns": partial(sheet, separator="\t", left=2, right=1),
    "spare bars": partial(sheet, separator="|", right=3),
    "spare all round": partial(sheet, separator=",", top=1, bottom=1, left=1, right=1),
    "double spaced": lambda cells: f"\n{',' * (len(cells[0]) - 1)}\n".join(map(",".join, cells)),
    "numpy strings": lambda cells: str(np.array(cells)),
    "rich, no lines": partial(by_rich, box=box.SIMPLE),
    "rich, padded header": partial(by_rich, padding=1),
    "rich, in a panel": partial(by_rich, panel=True),
}


def random_boards(count):
    """Boards of several sizes, in which whole rows and columns are often empty."""
    rng = random.Random(0)
    for _ in range(count):
        shape = rng.choice([(4, 4), (4, 4), (4, 4), (2, 2), (3, 3), (2, 3), (5, 4), (3, 5)])
        rows, cols = ([rng.random() < 0.7 for _ in range(side)] for side in shape)
        board = [[rng.choice(TILES) * row * col for col in cols] for row in rows]
        if np.any(board):
            yield board


@pytest.mark.parametrize("empty", ["", "0", ".", "__"])
@pytest.mark.parametrize("style", [*CLEAR, *UNCLEAR])
def test_a_table_is_read_rightly_or_refused(style, empty):
    for board in random_boards(20 if "rich" in style else 100):
        text = (CLEAR | UNCLEAR)[style]([[str(tile or empty) for tile in row] for row in board])
        try:
            read = read_numbers(text, *np.shape(board), TILES, "")
        except PlygroundError as error:
            read = str(error)
        refused = isinstance(read, str) or not np.isin(read, TILES).all()  # The game checks values.
        assert read == board or (refused and style in UNCLEAR and not empty), f"{read}\n{text}"


def test_padding_does_not_move_a_board_with_one_row():
    game = plyground.make_game("Game2048-v0")
    for row in range(4):
        board = [[2, 0, 4, 0] if index == row else [0] * 4 for index in range(4)]
        text = drawn([[str(tile or "") for tile in tiles] for tiles in board], above=1, below=1)
        assert game.tiles(parse_position(game, text)) == board


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",,2,4,8,\n" * 4, "Columns 2 and 6 are blank.*Write 0"),
        ("2,,,\n,,,\n4,,,\n" + ",,,\n" * 4, "Lines 2 and 7 are blank"),
        ("1O24,,,\n" + "2,,,\n" * 3 + ",,,\n", "Line 1, column 1, has '1O24'"),
        ("NaN,2,4,\n" + "2,,,\n" * 3 + ",,,\n", "Line 1, column 1, has 'NaN'"),
        ("2,,,\n2,,,\nscore,,,\n2,,,\n2,,,\n", "Line 3, column 1, has 'score'"),
        (drawn([["2", "", "", "4"]] * 3, above=1, below=1), "3x4, but the game's is 4x4"),
        ("|  2       4|\n" + "|  2  4  8  2|\n" * 3, "Line 1 has 2 cells"),
        ("2 0 0 0\n" * 8, "8x4"),
    ],
)
def test_a_doubtful_table_is_refused_by_place(text, message):
    with pytest.raises(PlygroundError, match=message):
        read_numbers(text, 4, 4, TILES, "")


def test_a_comment_below_an_empty_row_keeps_it():
    assert read_numbers(",,\n# saved today\n,2,\n", 2, 3, TILES, "") == [[0, 0, 0], [0, 2, 0]]


def test_labels_that_could_be_cells_are_not_guessed():
    puzzle = "1,2,3\n4,5,6\n7,8,\n"
    assert read_numbers(puzzle, 3, 3, range(9), "") == [[1, 2, 3], [4, 5, 6], [7, 8, 0]]
    assert read_numbers("1,2,3\n" + puzzle, 3, 3, range(9), "")[2] == [7, 8, 0]
    with pytest.raises(PlygroundError, match="Line 1 may be labels or cells"):
        read_numbers(puzzle + ",,\n", 3, 3, range(9), "")
