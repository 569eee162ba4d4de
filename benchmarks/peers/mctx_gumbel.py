"""Simulations a second of mctx's jitted Gumbel search on Pgx's 2048, with an MLP 288-128-128-5."""

from itertools import count, pairwise

import jax
import jax.numpy as jnp
import mctx
import pgx
from harness import serve
from pgx.experimental import auto_reset

POSITIONS, SIMULATIONS, OPENING = 256, 32, 60

env = pgx.make("2048")
weights = [
    (jax.random.normal(jax.random.PRNGKey(index), size) / size[0] ** 0.5, jnp.zeros(size[1]))
    for index, size in enumerate(pairwise([288, 128, 128, 5]))
]


def network(weights, state):
    outputs = state.observation[..., :18].reshape(POSITIONS, -1).astype(jnp.float32)
    for matrix, bias in weights[:-1]:
        outputs = jax.nn.relu(outputs @ matrix + bias)
    outputs = outputs @ weights[-1][0] + weights[-1][1]
    logits = jnp.where(state.legal_action_mask, outputs[:, :-1], jnp.finfo(jnp.float32).min)
    return logits, jnp.where(state.terminated, 0.0, outputs[:, -1])


def expand(weights, key, action, state):
    state = jax.vmap(env.step)(state, action, jax.random.split(key, POSITIONS))
    logits, value = network(weights, state)
    reward, discount = 1e-3 * state.rewards[:, 0], 1.0 - state.terminated
    found = mctx.RecurrentFnOutput(
        reward=reward, discount=discount, prior_logits=logits, value=value
    )
    return found, state


@jax.jit
def search(weights, key, state):
    logits, value = network(weights, state)
    root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
    found = mctx.gumbel_muzero_policy(
        weights, key, root, expand, SIMULATIONS, invalid_actions=~state.legal_action_mask
    )
    return found.action, found.action_weights


def random_move(state, key):
    action_key, step_key = jax.random.split(key)
    actions = jax.random.categorical(action_key, jnp.log(state.legal_action_mask), axis=1)
    step = jax.vmap(auto_reset(env.step, env.init))
    return step(state, actions, jax.random.split(step_key, POSITIONS)), None


@jax.jit
def opened(key):
    state = jax.vmap(env.init)(jax.random.split(key, POSITIONS))
    return jax.lax.scan(random_move, state, jax.random.split(key, OPENING))[0]


state = opened(jax.random.PRNGKey(0))
seeds = count()


def work():
    jax.block_until_ready(search(weights, jax.random.PRNGKey(next(seeds)), state))
    return POSITIONS * SIMULATIONS


work()
serve(work)
