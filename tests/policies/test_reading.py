"""The compiled way from observations to states, against each game's `from_observation`."""

import numpy as np
import pytest

import plyground
from plyground import CHANCE, TERMINAL, PlygroundError
from plyground.policies.observation_reader import reader_for

GAMES = [
    ("Game2048-v0", {}),
    ("Game2048-v0", {"size": (2, 3), "observation": "exponents"}),
    ("Isolation-v0", {"width": 8, "height": 8}),
    ("Tetris-v0", {"scoring": "classic"}),
]


def random_play(game, rng, count=300):
    state = game.initial_state()
    for _ in range(count):
        yield game.observation(state)
        if (mover := game.to_move(state)) == TERMINAL:
            state = game.initial_state()
        elif mover == CHANCE:
            state = game.sample(state, rng.random())
        else:
            state = game.apply(state, int(rng.choice(game.legal_actions(state))))[0]


@pytest.mark.parametrize(("id", "arguments"), GAMES)
def test_it_reads_what_from_observation_reads_and_nothing_that_it_refuses(id, arguments):
    game, rng, refused = plyground.make_game(id, **arguments), np.random.default_rng(0), 0
    reader = reader_for(game)
    for observation in random_play(game, rng):
        assert reader.take(observation) == (game.from_observation(observation), None)
        start = rng.integers(observation.size)
        observation.flat[start : start + rng.choice([1, 1, 25])] = rng.choice([0, 1, 1, 2, 40])
        try:
            assert reader.take(observation) in (None, (game.from_observation(observation), None))
        except PlygroundError:
            refused += 1
            assert reader.take(observation) is None
    assert refused > 30


def test_a_batch_of_any_number_type_lists_its_live_games():
    game = plyground.make_game("Game2048-v0")
    batch = np.array([*random_play(game, np.random.default_rng(0))])
    states = [game.from_observation(row) for row in batch]
    live = [row for row, state in enumerate(states) if game.to_move(state) == 0]
    assert 0 < len(live) < len(batch)
    for given in batch, batch.astype(np.float32), np.asfortranarray(batch):
        positions, size = reader_for(game).take(given)
        assert (positions.rows.tolist(), size) == (live, len(batch))
        assert list(positions) == [states[row] for row in live]
    policy = plyground.Random(game, seed=0)
    for row, state in zip(batch[:40], states, strict=False):
        action = policy.predict(row)[0]
        assert type(action) is np.int64
        assert action in (game.legal_actions(state) or [0])
    for wrong in 1.5, 257, np.nan:
        given = batch.astype(float)
        given[-1][given[-1] == 1] = wrong
        with pytest.raises(PlygroundError, match="exactly one 1"):
            plyground.Random(game).predict(given)
