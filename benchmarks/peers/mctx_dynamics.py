"""Simulations a second of mctx's jitted Gumbel search over the MLP model of rows_dynamics.py."""

from itertools import count, pairwise

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from harness import serve

POSITIONS, SIMULATIONS, ACTIONS, INPUTS, LATENT, HIDDEN = 256, 32, 4, 288, 128, 128


# The same draws as in rows_dynamics.py, so that both sides grow trees of the same shape.
draws = np.random.default_rng(0)


def make_mlp(*sizes):
    matrices = (draws.normal(size=size) / size[0] ** 0.5 for size in pairwise(sizes))
    return [(jnp.float32(matrix), jnp.zeros(matrix.shape[1])) for matrix in matrices]


def mlp(layers, rows):
    for matrix, bias in layers[:-1]:
        rows = jax.nn.relu(rows @ matrix + bias)
    return rows @ layers[-1][0] + layers[-1][1]


weights = {
    "represent": make_mlp(INPUTS, HIDDEN, LATENT),
    "move": make_mlp(LATENT + ACTIONS, HIDDEN, LATENT + 1),
    "predict": make_mlp(LATENT, HIDDEN, ACTIONS + 1),
}


def step(weights, key, actions, latents):
    moved = mlp(weights["move"], jnp.concatenate([latents, jax.nn.one_hot(actions, ACTIONS)], 1))
    latents, rewards = moved[:, :-1], moved[:, -1]
    predicted = mlp(weights["predict"], latents)
    found = mctx.RecurrentFnOutput(
        reward=rewards,
        discount=jnp.full_like(rewards, 0.99),
        prior_logits=predicted[:, :-1],
        value=predicted[:, -1],
    )
    return found, latents


@jax.jit
def search(weights, key, observations):
    latents = mlp(weights["represent"], observations.astype(jnp.float32))
    predicted = mlp(weights["predict"], latents)
    root = mctx.RootFnOutput(
        prior_logits=predicted[:, :-1], value=predicted[:, -1], embedding=latents
    )
    found = mctx.gumbel_muzero_policy(weights, key, root, step, SIMULATIONS)
    return found.action, found.action_weights


cells = draws.integers(7, size=(POSITIONS, 1, 16))
observations = jnp.int8(cells == np.arange(18)[:, None]).reshape(POSITIONS, INPUTS)
seeds = count()


def work():
    jax.block_until_ready(search(weights, jax.random.PRNGKey(next(seeds)), observations))
    return POSITIONS * SIMULATIONS


work()
serve(work)
