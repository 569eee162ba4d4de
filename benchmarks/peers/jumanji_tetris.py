"""Placements a second of Jumanji's Tetris: jumanji_tetris.py ENVS.

Its fastest form: random legal placements and automatic resets, under jit, vmap and scan.
"""

import sys

import jax
import jax.numpy as jnp
from harness import serve
from jumanji.environments import Tetris
from jumanji.wrappers import AutoResetWrapper

WIDTH, HEIGHT, STEPS = 10, 20, 20
count = int(sys.argv[1])
env = AutoResetWrapper(Tetris(num_rows=HEIGHT, num_cols=WIDTH))


def step(carry, uniforms):
    state, timestep = carry
    legal = jnp.cumsum(timestep.observation.action_mask.reshape(count, -1), axis=1)
    chosen = jnp.argmax(legal > (uniforms * legal[:, -1])[:, None], axis=1)
    return jax.vmap(env.step)(state, jnp.stack(jnp.divmod(chosen, WIDTH), axis=1)), None


@jax.jit
def play(carry, key):
    key, draw = jax.random.split(key)
    return jax.lax.scan(step, carry, jax.random.uniform(draw, (STEPS, count)))[0], key


key = jax.random.PRNGKey(0)
carry = jax.jit(jax.vmap(env.reset))(jax.random.split(key, count))


def work():
    global carry, key
    carry, key = jax.block_until_ready(play(carry, key))
    return STEPS * count


for _ in range(2):  # The first call's results have other types, so the second compiles too.
    work()
serve(work)
