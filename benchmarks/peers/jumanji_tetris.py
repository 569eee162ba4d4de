"""Placements a second of Jumanji's Tetris: jumanji_tetris.py ENVS SECONDS.

Its fastest form: random legal placements and automatic resets, under jit, vmap and scan.
"""

import sys
import time

import jax
import jax.numpy as jnp
from jumanji.environments import Tetris
from jumanji.wrappers import AutoResetWrapper

WIDTH, HEIGHT, STEPS = 10, 20, 20
count, seconds = int(sys.argv[1]), float(sys.argv[2])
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
for _ in range(2):  # The first call's results have other types, so the second compiles too.
    carry, key = jax.block_until_ready(play(carry, key))
done, started = 0, time.perf_counter()
while (elapsed := time.perf_counter() - started) < seconds:
    carry, key = jax.block_until_ready(play(carry, key))
    done += STEPS * count
print(done / elapsed)
