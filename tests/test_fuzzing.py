"""Seeded damage to good input. Each reader must accept it or explain itself, and nothing else."""

import json
import random
import re

import numpy as np
import pytest
from safetensors.numpy import save_file

import plyground
from plyground import PlygroundError
from plyground.envs.pasting.parsing import parse_position
from plyground.evaluate.config import GamesConfig
from plyground.train.td import learner as td
from plyground.util.settings import read_config, shipped_configs

SCRAPS = [
    *"()[]{},:;=+-*|./\\\"' \t\n#x0123456789\0é²٣",
    *("nan", "inf", "1e999", "-1", "none", "true", "9" * 30, "9" * 5_000, "(" * 50, "[" * 2_000),
    *("rollout=", "value=", "prior=", "depth=", "seed=", "env=", "mcts", "ntuple", "1_", "~x/"),
]
VALUES = [None, True, -1, 0, 9, 1.5, 1e308, 10**30, "", "x", [], [[]], [[-1]], [[0] * 9], {}, [0.5]]


def damage(text, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 0, 1, 1, 2, 5, 20])
        text = text[:start] + rng.choice(["", rng.choice(SCRAPS), rng.choice(SCRAPS)]) + text[end:]
    return text


def damage_a_value(table, rng):
    key = rng.choice(list(table))
    deeper = isinstance(table[key], dict) and table[key] and rng.random() < 0.8
    return table | {key: damage_a_value(table[key], rng) if deeper else rng.choice(VALUES)}


def refuse(count, generate, read):
    """Feed `read` until it has refused `count` inputs."""
    rng, refused = random.Random(0), 0
    for _ in range(20 * count):
        given = generate(rng)
        try:
            read(given)
        except PlygroundError as error:
            refused += 1
            assert re.search("[a-z]{2,} [a-z]{2,}", str(error)), given  # noqa: PT017
        except Exception as error:
            pytest.fail(f"{str(given)[:500]!r} raised {error!r}")
        if refused == count:
            return
    pytest.fail(f"Only {refused} inputs were refused.")


def test_specs():
    game = plyground.make_game("Game2048-v0", size=(2, 3))
    good = [
        "expectimax:depth=3,seconds=0.1,value=crowding+corner+4*top_row,cutoff=0.001",
        "mcts:simulations=10,rollout=(greedy:value=empty),horizon=none,reuse=true,selection=ucb",
        "montecarlo:rollouts=3,horizon=2,value=zero",
        "alphabeta:depth=2,value=corner_strategy",
    ]
    refuse(
        4_000,
        lambda rng: damage(rng.choice(good), rng),
        lambda spec: plyground.make_policy(spec, game),
    )


@pytest.mark.parametrize(
    ("env", "good"),
    [
        ("Game2048-v0", "2 4 8 16\n. . 2 2\n0 0 0 4\n- - - 2\n"),
        ("Game2048-v0", "[[2, 4, 8, 16], [0, 0, 2, 2], [0, 0, 0, 4], [0, 0, 0, 2]]"),
        ("Isolation-v0", '{"moves": [26, 9, 39, 0, 48, 15]}'),
        ("Tetris-v0", "piece T, lines 3\n..........\n##..#####.\n"),
    ],
)
def test_positions(env, good):
    game = plyground.make_game(env)
    parse_position(game, good)
    refuse(750, lambda rng: damage(good, rng), lambda text: parse_position(game, text))


def test_model_metadata(tmp_path):
    game = plyground.make_game("Game2048-v0", size=2)
    architecture = {"size": [2, 2], "tuples": [[0, 1]], "stages": [], "downgrade_tile": 16}
    good = {"format": 1, "kind": "ntuple", "env": "Game2048-v0", "reward": "score"}
    good |= {"discount": 1, "reward_scale": 1, "env_kwargs": {}, "architecture": architecture}
    paths = (tmp_path / f"{index}.safetensors" for index in range(10**6))

    def generate(rng):
        if rng.random() < 0.7:
            return {key: json.dumps(value) for key, value in damage_a_value(good, rng).items()}
        metadata, key = {k: json.dumps(v) for k, v in good.items()}, rng.choice(list(good))
        return metadata | {key: damage(metadata[key], rng)}

    def read(metadata):
        save_file({"weights": np.zeros((1, 256), np.float32)}, path := next(paths), metadata)
        assert plyground.make_policy(path, game).compiled

    read({key: json.dumps(value) for key, value in good.items()})
    refuse(1_500, generate, read)


def test_configs(tmp_path):
    path, shipped = tmp_path / "config.toml", shipped_configs()
    good = read_config("td-strong") | {"tuples": [[0, 1]], "env_kwargs": {"size": 2}, "workers": 1}

    def read_comparison(text):
        path.write_text(text, encoding="utf-8")
        GamesConfig.merge(path, {}, [], {}).arguments()

    refuse(750, lambda rng: damage(shipped["demo"].read_text(), rng), read_comparison)
    refuse(
        750,
        lambda rng: damage_a_value(good, rng),
        lambda values: td.TDLearner(td.TDConfig.check(values, "config")),
    )
