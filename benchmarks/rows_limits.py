"""Each kernel against a loop that does only the work which it cannot avoid."""

from collections.abc import Callable
from functools import partial

import gymnasium as gym
import numba
import numpy as np
from harness import Contender, Row, Setup, rate
from rows_batched_search import searcher
from rows_search import real_positions
from workloads import ENV, greedy_boards

import plyground
from plyground.core.batch import Batch
from plyground.jit.memory import tail
from plyground.jit.vectors import LANES, load, minimum, multiply_add, multiply_pairs, store
from plyground.models.dense import products
from plyground.models.dense.layers import LINEAR, NO_BRANCH, Branches, Layer, lay_out
from plyground.models.dense.passes import DensePass
from plyground.policies.values import make_evaluator

Work = Callable[[], float]

ENVS, TURNS = 1_024, 50_000
#: Four registers of each. Three such vectors keep a processor's units busy.
FLOATS, SHORTS, BYTES = LANES, 2 * LANES, 4 * LANES
#: The bytes that a step reads for each env, and those that it writes beside the observation.
READ, WRITTEN = 57, 79
#: The vector operations in a rollout's move, counted in games/game2048/lanes.py, to two figures.
MOVE_OPERATIONS = 900
#: The multiply-adds of the network in rows_batched_search.py, without those by a zero input.
LEAF_PRODUCTS = 16 * 128 + 128 * 128 + 128 * 5


@numba.njit
def float_products(numbers: np.ndarray) -> int:
    a, b, c = load(numbers, 0, FLOATS), load(numbers, 1, FLOATS), load(numbers, 2, FLOATS)
    factor = numbers[-1]
    for _ in range(TURNS):
        a, b = multiply_add(a, factor, factor), multiply_add(b, factor, factor)
        c = multiply_add(c, factor, factor)
    store(numbers, 0, a + b + c)
    return 3 * FLOATS * TURNS


@numba.njit
def int16_products(shorts: np.ndarray, sums: np.ndarray) -> int:
    line = load(shorts, 0, SHORTS)
    a, b = load(sums, 0, FLOATS), load(sums, 1, FLOATS)  # A third would not fit AVX2's registers.
    for turn in range(TURNS):
        a += multiply_pairs(line, sums[turn])
        b += multiply_pairs(line, sums[turn + 99])
    store(sums, 0, a ^ b)
    return 2 * SHORTS * TURNS


@numba.njit
def byte_operations(numbers: np.ndarray) -> int:
    a, b, c = load(numbers, 0, BYTES), load(numbers, 1, BYTES), load(numbers, 2, BYTES)
    first, second = numbers[-1], numbers[-2]
    for _ in range(TURNS):
        a, b = minimum(a + first, second), minimum(b + first, second)
        c = minimum(c + first, second)
    store(numbers, 0, a ^ b ^ c)
    return 6 * BYTES * TURNS


@numba.njit
def look_ups(table: np.ndarray, places: np.ndarray, out: np.ndarray) -> int:
    """Add up the entries at every four places."""
    entries, at = tail(table, 0), tail(places, 0)
    for four in range(len(places) >> 2):
        first = entries[at[4 * four]] + entries[at[4 * four + 1]]
        out[four & 7] = first + (entries[at[4 * four + 2]] + entries[at[4 * four + 3]])
    return len(places)


def steps(observation: str) -> tuple[Work, Work]:
    envs = gym.make_vec(ENV, ENVS, observation=observation)
    shown = envs.reset(seed=0)[0][0].nbytes
    actions = np.random.default_rng(0).integers(4, size=(50, ENVS))
    given, made = np.ones(ENVS * READ, np.uint8), np.ones(ENVS * (WRITTEN + shown), np.uint8)

    def play() -> int:
        for row in actions:
            envs.step(row)
        return actions.size

    def copy() -> int:
        for _ in actions:
            made[: len(given)] = given
            made[len(given) :] = 0
        return actions.size

    return play, copy


def rollouts() -> tuple[Work, Work]:
    env, moves = gym.make(ENV), 30  # No game ends so soon.
    board = env.reset(seed=0)[0]
    policy = plyground.make_policy(f"montecarlo:rollouts=1024,horizon={moves}", env, 0)
    numbers = np.ones(2 * BYTES + 2, np.uint8)
    return (
        lambda: policy.analyze(board).nodes * moves,
        lambda: byte_operations(numbers) / MOVE_OPERATIONS,
    )


def expectimax() -> tuple[Work, Work]:
    env, boards = gym.make(ENV, observation="exponents"), np.array(real_positions(), np.uint8)
    policy = plyground.Expectimax(env, depth=5)
    lines = np.concatenate([boards, boards.swapaxes(1, 2)]) @ 16 ** np.arange(4)
    places = np.tile(lines.ravel().astype(np.uint16), 100)
    return (
        lambda: sum(policy.analyze(board).nodes for board in boards),
        lambda: look_ups(policy.evaluator.table, places, np.zeros(8)) / 16,
    )


def ntuples() -> tuple[Work, Work]:
    env = gym.make(ENV)
    game, boards = env.unwrapped.game, greedy_boards(env, 1_000)
    values, batch = make_evaluator("ntuple", game), Batch(game, len(boards))
    reader = values.reader
    place, places = reader.new_places(1)[0], np.zeros((len(boards), reader.features), np.int64)
    for board, row in zip(boards, places, strict=True):
        batch.add(state := game.from_observation(board), 0, 0)
        reader.locate(state, place)
        reader.write_indices(place, row)
    flat, out = places.ravel().astype(np.uint32), np.zeros(8, np.float32)
    return (
        lambda: values.evaluate_batch(batch) or len(boards),
        lambda: look_ups(values.weights, flat, out) / reader.features,
    )


def dense(int16: bool) -> tuple[Work, Work]:
    draws, rows, width, repeats = np.random.default_rng(0), products.ROWS, 128, 50
    arrays = draws.normal(0, 0.1, (width, width)).astype(np.float32), np.zeros(width, np.float32)
    program = lay_out(Branches([Layer(LINEAR, 0.0, (width,), arrays)] * 2), (width,), int16)
    # Only the second layer, since the first is never in int16.
    network = DensePass(program.steps[1:].repeat(repeats), *program[1:4])
    network.rows[:] = draws.random(len(network.rows))
    sums = np.ones(TURNS + 99, np.int32)
    limit = partial(int16_products, np.ones(SHORTS, np.int16), sums) if int16 else _floats()
    return lambda: network.run(rows, NO_BRANCH) or repeats * rows * width * width, limit


def gumbel() -> tuple[Work, Work]:
    limit = _floats()
    return searcher(True), lambda: limit() / LEAF_PRODUCTS


def _floats() -> Work:
    return partial(float_products, np.full(2 * FLOATS, 0.5, np.float32))


def row(work: str, limit: str, make: Callable[[], tuple[Work, Work]]) -> Row:
    def prepare(setup: Setup) -> tuple[Contender, Contender]:
        kernel, loop = make()
        kernel(), loop()
        return partial(rate, kernel, setup.seconds), partial(rate, loop, setup.seconds)

    return Row(work, limit, None, prepare)


MOVING = "moving the bytes that it reads and writes"
ROWS = {
    "limit-steps": row(
        "A step of 1,024 envs, exponents (steps/s)", MOVING, partial(steps, "exponents")
    ),
    "limit-onehot": row(
        "A step of 1,024 envs, one-hot (steps/s)", MOVING, partial(steps, "onehot")
    ),
    "limit-rollouts": row("Random rollouts (moves/s)", "900 vector operations a move", rollouts),
    "limit-expectimax": row("Expectimax (nodes/s)", "16 look-ups in its table a node", expectimax),
    "limit-ntuple": row("An n-tuple network (boards/s)", "reading the same weights", ntuples),
    "limit-dense": row(
        "A 128×128 layer (multiply-adds/s)", "float32 in registers", partial(dense, False)
    ),
    "limit-int16": row(
        "The same in int16 (multiply-adds/s)", "int16 in registers", partial(dense, True)
    ),
    "limit-gumbel": row("Gumbel search (simulations/s)", "its network's multiply-adds", gumbel),
}
