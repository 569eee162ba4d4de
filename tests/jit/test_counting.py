"""Counts that compile to a loop give what NumPy gives."""

import numpy as np

from plyground import Compiled


class Counts(Compiled):
    def of(self, cells):
        kept = cells > 1
        return (
            (cells == 0).sum(),
            np.sum(cells[1:, ::2] >= 2),
            np.count_nonzero(cells.T < -1),
            np.count_nonzero(cells),
            np.count_nonzero(cells / 4 != 0),
            (cells <= 1).sum(axis=0)[1],
            (cells == cells[0, 0]).sum(),
            kept.sum() + kept[0, 0],
            (cells + 1).sum(),
        )


def test_counts_agree_with_numpy():
    for cells in np.random.default_rng(0).integers(-3, 4, (20, 3, 5)):
        assert Counts().of(cells) == Counts.of.__wrapped__(None, cells)
