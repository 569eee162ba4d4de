"""The layout that the network of `beams` is taught."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plyground
from plyground.games.game2048.beams import layout
from plyground.games.game2048.beams.practice import Practice
from plyground.games.game2048.endgames.ranks import Ranks
from plyground.games.game2048.nnue.features import INPUTS, read_inputs, write_inputs
from plyground.games.game2048.nnue.learning import Descent
from plyground.games.game2048.nnue.network import Network, Widths

GAME = plyground.make_game("Game2048-v0")
RANKS = Ranks(GAME)


@numba.njit
def is_in_order(board):
    inputs = np.zeros(INPUTS, np.int32)
    write_inputs(board, inputs, 0)
    word, present = read_inputs(inputs, 0)
    return layout.is_in_order(word, present)


@numba.njit
def put_in_order(word):
    return layout.put_in_order(word)


@pytest.mark.parametrize(
    ("top", "second", "expected"),
    [
        ([4, 512, 2, 0], [256, 0, 0, 0], True),
        ([1024, 2, 0, 0], [0, 512, 0, 0], True),
        ([2, 1024, 0, 0], [0, 0, 0, 0], False),
        ([8192, 4096, 1024, 512], [0, 0, 0, 256], True),
        ([8192, 4096, 2048, 512], [0, 0, 0, 256], False),
        ([8192, 4096, 2048, 2], [512, 256, 4, 128], True),
        ([8192, 2048, 4096, 2], [512, 256, 4, 128], False),
        ([16384, 8192, 4096, 2048], [2, 0, 0, 0], False),
        ([16384, 8192, 4096, 2], [2048, 256, 0, 0], True),
        ([16384, 8192, 4096, 256], [2048, 1024, 512, 0], True),
        ([16384, 8192, 4096, 512], [2048, 1024, 256, 0], False),
        ([32768, 16384, 8192, 512], [4096, 2048, 1024, 256], True),
    ],
)
def test_order_is_read_from_the_networks_inputs_in_every_symmetry(top, second, expected):
    board = np.array([top, second, [2, 0, 0, 0], [0, 0, 0, 0]])
    for image in (np.rot90(one, turns) for one in (board, board.T) for turns in range(4)):
        assert is_in_order(GAME.from_tiles(image)) == expected


@given(
    st.sets(st.sampled_from([1024 << n for n in range(6)])).flatmap(
        lambda large: st.permutations([*large, 512, 256, 8, 2, 2, *[0] * 11][:16])
    )
)
def test_putting_in_order_only_swaps_tiles(tiles):
    word, present = RANKS.coded(GAME.from_tiles(np.reshape(tiles, (4, 4))))
    after = np.array(GAME.tiles(RANKS.decoded(put_in_order(word), present)))
    large = sorted((tile for tile in tiles if tile >= 1024), reverse=True)
    assert after[:2, :3].ravel().tolist()[: len(large)] == large
    assert sorted(after.ravel()) == sorted(tiles)


@pytest.mark.parametrize(
    ("top", "second", "discount"),
    [([8192, 4096, 2048, 2], [1024, 4, 2, 8], 0.9), ([8192, 4096, 2048, 1024], [2, 4, 2, 8], 1.0)],
)
def test_practice_discounts_only_the_moves_that_are_in_order(top, second, discount):
    widths = Widths(embedding=8, hidden=8)
    network = Network(widths, *(np.zeros(n, "f4") for n in (widths.table_size, widths.dense_size)))
    practice = Practice(GAME, Descent(network, np.zeros(1, np.float32)), 0.9, 0.5)
    practice.boards.put(0, GAME.from_tiles([top, second, [16, 32, 16, 32], [64, 128, 2, 2]]))
    practice.numbers[0] = 15
    practice.play(0)
    assert practice.discount_of(0) == discount
