"""Gumbel search of many positions in a learned model, against mctx with the same layers."""

import numpy as np
from harness import Contender, Row, Setup, rate
from rows_deep import one_thread

import plyground

POSITIONS, SIMULATIONS = 256, 32
ACTIONS, INPUTS, LATENT, HIDDEN = 4, 288, 128, 128


def make_model(draws: np.random.Generator) -> plyground.Dynamics:
    """MuZero's three networks, each with one hidden layer."""
    torch = one_thread()
    nn = torch.nn

    def linear(inputs, outputs):
        layer = nn.Linear(inputs, outputs)
        layer.weight.data[:] = torch.tensor(draws.normal(size=(inputs, outputs)).T / inputs**0.5)
        layer.bias.data[:] = 0
        return layer

    def mlp(inputs, outputs):
        return nn.Sequential(linear(inputs, HIDDEN), nn.ReLU(inplace=True), linear(HIDDEN, outputs))

    class Model(nn.Module, plyground.Dynamics):
        def __init__(self):
            super().__init__()
            self.represent = mlp(INPUTS, LATENT)
            self.move = mlp(LATENT + ACTIONS, LATENT + 1)
            self.predict = mlp(LATENT, ACTIONS + 1)
            self.one_hot = torch.eye(ACTIONS)

        def initial(self, observations):
            latents = self.represent(observations.flatten(1))
            predicted = self.predict(latents)
            return latents, predicted[:, :-1], predicted[:, -1]

        def step(self, latents, actions):
            moved = self.move(torch.cat([latents, self.one_hot.index_select(0, actions)], 1))
            latents, rewards = moved[:, :-1], moved[:, -1]
            predicted = self.predict(latents)
            return latents, rewards, 0.99, predicted[:, :-1], predicted[:, -1]

    return Model()


def searcher() -> Contender:
    """A function that searches random boards, and counts its simulations."""
    model = make_model(draws := np.random.default_rng(0))
    cells = draws.integers(7, size=(POSITIONS, 1, 4, 4))
    boards = (cells == np.arange(18)[:, None, None]).astype(np.int8)
    policy = plyground.MCTS(
        "Game2048-v0", dynamics=model, selection="gumbel", simulations=SIMULATIONS, noise=1, seed=0
    )

    def search() -> int:
        return int(policy.analyze_batch(boards).visits.sum())

    search()
    return search


def against_mctx(setup: Setup) -> tuple[Contender, Contender]:
    peer, search = setup.peer("mctx_dynamics.py"), searcher()
    return lambda: rate(search, setup.seconds), peer


ROWS = {
    "gumbel-dynamics": Row(
        "Gumbel search in a learned model on torch (simulations/s)",
        "mctx",
        0.8,
        against_mctx,
    ),
}
