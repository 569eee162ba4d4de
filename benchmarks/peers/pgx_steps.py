"""Steps a second of 1,024 Pgx 2048 envs making random legal moves, jitted and scanned."""

from itertools import count

import jax
import jax.numpy as jnp
import pgx
from harness import serve
from pgx.experimental import auto_reset

ENVS, STEPS = 1_024, 100

env = pgx.make("2048")
step = jax.vmap(auto_reset(env.step, env.init))


def one_step(state, key):
    action_key, step_key = jax.random.split(key)
    actions = jax.random.categorical(action_key, jnp.log(state.legal_action_mask), axis=1)
    return step(state, actions, jax.random.split(step_key, ENVS)), None


@jax.jit
def play(state, key):
    return jax.lax.scan(one_step, state, jax.random.split(key, STEPS))[0]


state = jax.vmap(env.init)(jax.random.split(jax.random.PRNGKey(0), ENVS))
seeds = count(1)


def work():
    global state
    state = jax.block_until_ready(play(state, jax.random.PRNGKey(next(seeds))))
    return ENVS * STEPS


for _ in range(2):  # The first call's results have other types, so the second compiles too.
    work()
serve(work)
