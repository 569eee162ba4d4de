"""The noise that makes a root explore. It is drawn only for the actions that are asked for."""

from typing import NamedTuple

import numpy as np

from plyground.core.game import Array
from plyground.core.streams import random_uniforms_at

#: The root's Dirichlet concentrations add up to this, as in KataGo (Wu, 2019).
_CONCENTRATION = 10.83


class Noise(NamedTuple):
    """Some items of an array that has a row for each root and a column for each action."""

    places: tuple[Array, ...]
    values: Array

    def of(self, roots: slice) -> "Noise":
        """That of some roots, numbered from 0 again."""
        rows, columns = self.places
        items = slice(*rows.searchsorted((roots.start, roots.stop)))
        return Noise((rows[items] - roots.start, columns[items]), self.values[items])


def gumbel_noise(legal: Array, streams: Array, scale: float) -> Noise:
    places = legal.nonzero()
    if not scale:
        return Noise(places, np.zeros(len(places[0])))
    uniforms = random_uniforms_at(streams, places, legal.shape[1])
    return Noise(places, -scale * np.log(-np.log(uniforms)))


def dirichlet_noise(legal: Array, streams: Array) -> Noise:
    from scipy.special import gammaincinv  # It takes a while to import.

    roots, _ = places = legal.nonzero()
    shapes = _CONCENTRATION / np.bincount(roots)[roots]
    draws = gammaincinv(shapes, random_uniforms_at(streams, places, legal.shape[1])) + 1e-300
    return Noise(places, draws / np.bincount(roots, draws)[roots])
