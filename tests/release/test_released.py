"""What the releases up to 0.2.0 promised: the names that their manuals show, and their episodes.

The files in data/ were written by those releases. A release adds to them, and changes nothing.
"""

import hashlib
import importlib
import inspect
import json
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import plyground

DATA = Path(__file__).parent / "data"
PINNED = json.loads((DATA / "released.json").read_text())
STEPS = 400


def absorb(digest, *parts):
    for part in parts:
        if isinstance(part, dict):
            absorb(
                digest, *(part.get(key, 0) for key in ("action_mask", "score", "max_tile", "lines"))
            )
        else:
            digest.update(np.asarray(part, "<f8").tobytes())


def pick(masks, step):
    """Mostly legal actions, by a rule that depends on no library's random stream."""
    masks = np.atleast_2d(masks)
    keys = (np.arange(masks.size).reshape(masks.shape) + 3 + step) ** 3 * 2654435761 % 1009
    return (keys + 1009 * masks.astype(int) * (step % 17 > 0)).argmax(1)


def lone_digest(id, arguments):
    env, digest = gym.make(id, **arguments), hashlib.sha256()
    observation, info = env.reset(seed=0)
    for step in range(STEPS):
        absorb(digest, observation, info)
        observation, *outcome, info = env.step(pick(info["action_mask"], step)[0])
        absorb(digest, *outcome)
        if any(outcome[1:]):
            absorb(digest, observation, info)
            observation, info = env.reset()
    return digest.hexdigest()[:16]


def batch_digest(id, arguments):
    digest = hashlib.sha256()
    for count, mode in (67, "NextStep"), (5, "SameStep"):
        envs = gym.make_vec(id, count, autoreset_mode=mode, **arguments)
        observations, info = envs.reset(seed=11)
        for step in range(STEPS):
            absorb(digest, observations, info)
            observations, *outcome, info = envs.step(pick(info["action_mask"], step))
            absorb(digest, *outcome)
    return digest.hexdigest()[:16]


@pytest.mark.parametrize(("id", "arguments", "alone", "batched"), PINNED["episodes"])
def test_seeded_episodes_never_change(id, arguments, alone, batched):
    assert (lone_digest(id, arguments), batch_digest(id, arguments)) == (alone, batched)


def resolve(name):
    module, _, path = name.partition(":")
    found = importlib.import_module(module)
    for part in path.split("."):
        found = getattr(found, part)
    return found


def parameters(function):
    """The names that may be given by position, those by keyword, and those that must be."""
    named = [
        one
        for one in inspect.signature(getattr(function, "__wrapped__", function)).parameters.values()
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]
    return (
        [one.name for one in named if one.kind is not one.KEYWORD_ONLY],
        [one.name for one in named if one.kind is one.KEYWORD_ONLY],
        [one.name for one in named if one.default is one.empty],
    )


def test_every_public_name_is_still_listed():
    assert set(PINNED["all"]) <= set(plyground.__all__)


def test_every_released_call_still_binds():
    for name, released in PINNED["calls"].items():
        found = resolve(name)
        if released:
            (positional, keywords, required), now = map(str.split, released), parameters(found)
            assert now[0][: len(positional)] == positional, name
            assert set(keywords) <= {*now[0], *now[1]}, name
            assert set(now[2]) <= set(required), name


@pytest.mark.parametrize("name", PINNED["returned"])
def test_every_released_field_is_still_there(name):
    """These classes are only returned, so they may move. The reference says where they are."""
    pages = (Path(__file__).parents[2] / "docs" / "reference").glob("*.rst")
    reference = "".join(page.read_text("utf-8") for page in pages)
    module = re.search(rf"autoclass:: (?:([\w.]+)\.)?{name}\b", reference)[1] or "plyground"
    found = resolve(f"{module}:{name}")
    fields = {field for base in found.__mro__ for field in inspect.get_annotations(base)}
    assert set(PINNED["returned"][name].split()) <= {*dir(found), *fields}


def flags(cli, command):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", cli(command, "--help").out))


@pytest.mark.parametrize("command", PINNED["flags"])
def test_every_released_flag_is_still_offered(cli, command):
    assert set(PINNED["flags"][command].split()) <= flags(cli, command)


def choices(message):
    return set(re.search(r"Choices: (.*)\.", message)[1].split(", "))


def config_keys(cli, folder, command, text):
    """A config's keys, from the refusal of one that it does not have."""
    path = folder / "config.toml"
    path.write_text(f"no_such_key = 1\n{text}")
    given = ["--config", path] if command in ("compare", "tournament") else [path]
    return choices(cli(command, *given, "--out", folder / "out").err)


@pytest.mark.parametrize(("command", "text", "keys"), PINNED["configs"])
def test_every_released_config_key_is_still_read(cli, tmp_path, command, text, keys):
    assert set(keys.split()) <= config_keys(cli, tmp_path, command, text)


@pytest.mark.parametrize("id", PINNED["env_arguments"])
def test_every_released_env_argument_is_still_taken(id):
    with pytest.raises(plyground.PlygroundError) as refusal:
        plyground.make_game(id, no_such_argument=1)
    assert set(PINNED["env_arguments"][id].split()) <= choices(str(refusal.value))


def test_a_stored_env_spec_still_makes_its_env():
    spec = gym.envs.registration.EnvSpec.from_json(PINNED["env_spec"])
    assert gym.make(spec).reset(seed=0)[0].shape == (3, 3)
    assert gym.make_vec(spec, 2).reset(seed=0)[0].shape == (2, 3, 3)


def test_a_users_sb3_zip_opens_in_sb3_and_here():
    import torch

    from plyground.sb3 import MaskableDQN

    path, stored = DATA / "maskable-dqn.zip", PINNED["zip"]
    boards = np.array(stored["boards"], np.uint8)
    with torch.no_grad():
        values = MaskableDQN.load(path, device="cpu").q_net(torch.as_tensor(boards))
    assert values.numpy() == pytest.approx(np.array(stored["q_values"]), abs=1e-5)
    env = gym.make("Game2048-v0", size=2, observation="exponents")
    assert plyground.make_policy(path, env).predict(boards)[0].tolist() == stored["actions"]
