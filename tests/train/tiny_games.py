"""Games and settings with which a torch learner needs a second or two, and compiles nothing."""

import csv

from gymnasium import spaces

import plyground

TINY = {
    "steps": 384,
    "envs": 8,
    "window": 4,
    "simulations": 3,
    "layers": [32],
    "batch_size": 32,
    "replays": 12,
    "learning_rate": 0.01,
    "warm_up_updates": 0,
    "discount": 1,
    "evaluations": 0,
    "eval_games": 4,
    "tensorboard": False,
}


class Matches(plyground.Game):
    """Take one to three of ten. Whoever takes the last wins `prize`."""

    players = 2
    num_actions = 3
    observation_space = spaces.MultiBinary(11)

    def __init__(self, prize=1.0):
        self.prize = prize

    def initial_state(self):
        return 10, 0

    def to_move(self, state):
        return state[1] if state[0] else plyground.TERMINAL

    def is_legal(self, state, action):
        return action < state[0]

    def apply(self, state, action):
        left = state[0] - action - 1
        return (left, 1 - state[1]), 0.0 if left else self.prize

    def observe(self, state, out):
        out[state[0]] = 1


plyground.register_game("Matches-v0", Matches)


class Lamps(plyground.Game):
    """Chance lights the top left lamp of four, and naming it scores."""

    num_actions = 4
    observation_space = spaces.MultiBinary((2, 2))

    def initial_state(self):
        return 0

    def to_move(self, state):
        return plyground.TERMINAL if state < 0 else 0

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return -1, float(action == state)

    def observe(self, state, out):
        out.flat[max(state, 0)] = state >= 0

    def from_observation(self, observation):
        return int(observation.argmax()) if observation.any() else -1


plyground.register_game("Lamps-v0", Lamps, grid=plyground.Grid(symmetries="all", actions="cells"))


def train(folder, env="Matches-v0", *, arguments=None, **keys):
    overrides = TINY | {"env": env} | keys
    return plyground.train_model(
        "alphazero-general", folder, overrides=overrides, **arguments or {}
    )


def plays_matches_perfectly(policy, **rules):
    player = plyground.make_policy(policy, plyground.make_game("Matches-v0", **rules))
    return all(player.act((left, left % 2)) + 1 == left % 4 for left in range(1, 11) if left % 4)


def rows_of(folder):
    with (folder / "progress.csv").open() as file:
        return list(csv.DictReader(file))
