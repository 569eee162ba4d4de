"""Steps a second of 1,024 Pgx 2048 envs making random legal moves, jitted and scanned."""

import sys
import time

import jax
import jax.numpy as jnp
import pgx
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
state = jax.block_until_ready(play(state, jax.random.PRNGKey(1)))
state = jax.block_until_ready(play(state, jax.random.PRNGKey(2)))
steps, started = 0, time.perf_counter()
while (elapsed := time.perf_counter() - started) < float(sys.argv[1]):
    state = jax.block_until_ready(play(state, jax.random.PRNGKey(steps)))
    steps += ENVS * STEPS
print(steps / elapsed)
