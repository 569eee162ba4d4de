"""Tetris on a grid of cells, written plainly, to check the bit rows against.

A grid is a list of rows from the floor up, with four spare rows on top.
"""

from itertools import pairwise

#: By rotation, top row first, as docs/tetris.md draws them.
SHAPES = {
    "I": ["####", "#/#/#/#"],
    "O": ["##/##"],
    "T": [".#./###", "#./##/#.", "###/.#.", ".#/##/.#"],
    "S": [".##/##.", "#./##/.#"],
    "Z": ["##./.##", ".#/##/#."],
    "J": ["#../###", "##/#./#.", "###/..#", ".#/.#/##"],
    "L": ["..#/###", "#./#./##", "###/#..", "##/.#/.#"],
}


def place(grid, piece, action):
    """The next grid, the piece's (row, column) cells and the cleared rows. None if illegal."""
    width = len(grid[0])
    rotation, left = divmod(action, width)
    if rotation >= len(SHAPES[piece]):
        return None
    rows = SHAPES[piece][rotation].split("/")[::-1]
    if left + len(rows[0]) > width:
        return None
    shape = [(r, left + c) for r, row in enumerate(rows) for c, x in enumerate(row) if x == "#"]
    bottom = len(grid) - 4
    while bottom and not any(grid[bottom - 1 + r][c] for r, c in shape):
        bottom -= 1
    cells = [(bottom + r, c) for r, c in shape]
    grid = [[int(x or (r, c) in cells) for c, x in enumerate(row)] for r, row in enumerate(grid)]
    full = [r for r, row in enumerate(grid) if all(row)]
    return [row for row in grid if not all(row)] + [[0] * width for _ in full], cells, full


def features(grid, cells, full):
    height, width = len(grid) - 4, len(grid[0])
    columns = list(zip(*grid, strict=True))
    tops = [max((r + 1 for r, x in enumerate(column) if x), default=0) for column in columns]
    holes = [(r, c) for c in range(width) for r in range(tops[c]) if not grid[r][c]]
    filled = [(r, c) for r, row in enumerate(grid) for c, x in enumerate(row) if x]
    walled = [[1, *row, 1] for row in grid[:height]]
    wells = deep_wells = 0
    for c in range(width):
        is_well = [row[c : c + 3] == [1, 0, 1] for row in walled]
        depth = 0
        for r in reversed(range(height)):
            if is_well[r]:
                wells += [*columns[c][r::-1], 1].index(1)
            depth = depth + 1 if is_well[r] or (depth and not grid[r][c]) else 0
            deep_wells += depth
    steps = [b - a for a, b in pairwise(tops)]
    return {
        "landing_height": (min(cells)[0] + max(cells)[0]) / 2,
        "lines": len(full),
        "eroded_cells": len(full) * sum(r in full for r, _ in cells),
        "row_transitions": sum(a != b for row in walled for a, b in pairwise(row)),
        "column_transitions": sum(a != b for column in columns for a, b in pairwise([1, *column])),
        "holes": len(holes),
        "rows_with_holes": len({r for r, _ in holes}),
        "hole_depth": sum(0 in columns[c][:r] for r, c in filled),
        "wells": wells,
        "deep_wells": deep_wells,
        "diversity": len({step for step in steps if abs(step) <= 2}),
        "height": sum(r + 1 for r, _ in filled),
        "column_heights": sum(tops),
        "max_height": max(tops),
        "bumpiness": sum(map(abs, steps)),
    }
