"""Train a value network, and play it against search, and inside search, on the same seeds."""

import argparse
import tempfile

import plyground


def main(steps=1_000_000, games=10, size=4):
    with tempfile.TemporaryDirectory() as folder:
        overrides = {"steps": steps, "env_kwargs.size": size, "evaluations": 0}
        network = plyground.train_model("value-net", folder, overrides=overrides, progress=True)
    env = plyground.make_game("Game2048-v0", size=size)
    policies = {
        "learned": network,
        "search": "expectimax:depth=2",
        "learned, in search": plyground.Expectimax(env, depth=2, value=network),
    }
    result = plyground.compare(
        "Game2048-v0", policies, env_kwargs={"size": size}, games=games, seed=0, workers=1
    )
    print(result)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    main(parser.parse_args().steps)
