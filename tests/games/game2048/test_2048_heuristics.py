"""Each 2048 heuristic against its definition, written out on lists of tiles."""

import math
import random
from itertools import groupby, pairwise

import pytest

from plyground import PlygroundError, make_game, register_game, register_heuristic
from plyground.games.game2048.heuristics import HEURISTICS
from plyground.policies.values import make_evaluator

SIZES = [(4, 4), (2, 2), (2, 3), (5, 3), (8, 8)]


def lines(board):
    return [*board, *map(list, zip(*board, strict=True))]


def disorder(line):
    changes = [after - before for before, after in pairwise(line)]
    return min(sum(c for c in changes if c > 0), -sum(c for c in changes if c < 0))


def row_score(line):
    exponents = [int(math.log2(tile)) if tile else 0 for tile in line]
    runs = [len(list(run)) for _, run in groupby(e for e in exponents if e)]
    return (
        200_000
        + 270 * line.count(0)
        + 700 * sum(run for run in runs if run > 1)
        - 47 * disorder([e**4 for e in exponents])
        - 11 * sum(e**3.5 for e in exponents)
    )


def reference(board):
    last_row, last_col = len(board) - 1, len(board[0]) - 1
    tiles = [(r, c, tile) for r, row in enumerate(board) for c, tile in enumerate(row)]
    empty = sum(tile == 0 for _, _, tile in tiles)
    values = {
        "empty": empty,
        "crowding": empty - 15 / (empty + 0.01),
        "corner": board[0][0],
        "log_corner": math.log(1 + board[0][0]),
        "corner_gradient": sum(t * (last_row - r + last_col - c) for r, c, t in tiles)
        / (last_row + last_col),
        "top_row": 1.5 * sum(board[0]),
        "top_row_order": sum(left - right for left, right in pairwise(board[0])),
        "max_tile": max(map(max, board)),
        "monotonicity": -sum(map(disorder, lines(board))),
        "gradient": max(
            sum(t * (max(last_row, last_col) - abs(r - row) - abs(c - col)) for r, c, t in tiles)
            for row in (0, last_row)
            for col in (0, last_col)
        ),
        "rows": sum(map(row_score, lines(board))),
    }
    values["corner_strategy"] = values["crowding"] + values["corner"] + 4 * values["top_row"]
    return values


def boards(rows, cols):
    """Random boards that a reset accepts, and awkward ones with the largest tiles."""
    generator, cells = random.Random(rows * cols), rows * cols
    top = min(cells + 1, 30)
    limit = 2 ** min(cells + 2, 31)
    for number in range(90):
        if number % 3:
            highest = generator.randint(1, top)
            tiles = [2 ** generator.randint(0, highest) & ~1 for _ in range(cells)]
        elif number % 2:
            tiles = [2 ** max(top - cell, 1) for cell in range(cells)]
            generator.shuffle(tiles)
        else:  # All the weight in one place, or in a chequered pattern.
            spots = generator.choice([[generator.randrange(cells)], range(0, cells, 2)])
            tile = 2 ** (top - (len(spots) - 1).bit_length())
            tiles = [tile * (cell in spots) for cell in range(cells)]
        if 0 < sum(tiles) < limit:
            yield [tiles[first : first + cols] for first in range(0, cells, cols)]


def test_the_reference_covers_every_heuristic():
    assert HEURISTICS.keys() == reference([[2, 0], [0, 0]]).keys()


@pytest.mark.parametrize("size", SIZES)
def test_each_heuristic_matches_its_definition_and_stays_above_its_floor(size):
    game = make_game("Game2048-v0", size=size)
    cases = [(game.from_tiles(board), reference(board)) for board in boards(*size)]
    assert len(cases) > 50
    for name in HEURISTICS:
        for sign in (1, -1):
            evaluator = make_evaluator(f"{sign}*{name}", game)
            for state, expected in cases:
                assert evaluator.value(state, 0) == pytest.approx(sign * expected[name]), name
                assert -math.inf < evaluator.final(state) < sign * expected[name], name


@pytest.mark.parametrize("size", SIZES)
def test_weighted_sums(size):
    game, generator = make_game("Game2048-v0", size=size), random.Random(0)
    for board in list(boards(*size))[:12]:
        values, state = reference(board), game.from_tiles(board)
        weights = {name: generator.randint(-40, 40) / 8 for name in generator.sample([*values], 4)}
        evaluator = make_evaluator("".join(f"{w:+}*{name}" for name, w in weights.items()), game)
        expected = sum(weight * values[name] for name, weight in weights.items())
        assert evaluator.value(state, 0) == pytest.approx(expected, abs=1e-5)
        assert evaluator.final(state) < expected
        assert evaluator.gain(64.0) == 0  # A search adds no points to a judgement.


def test_a_variant_under_another_id_keeps_the_heuristics():
    register_game("Small2048-v0", lambda: make_game("Game2048-v0", size=2))
    game = make_game("Small2048-v0")
    state = game.from_options({"board": [[2, 0], [0, 0]]})
    assert make_evaluator("2*empty+corner", game).value(state, 0) == 8
    with pytest.raises(PlygroundError, match="is taken"):
        register_heuristic("Small2048-v0", "empty", lambda game, state, player: 0)
