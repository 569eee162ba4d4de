"""Train MaskablePPO with ordinary Stable-Baselines3 code, and compare it with a planner."""

import argparse

from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy

import plyground
from plyground.sb3 import BoardExtractor, make_vec_env


def main(steps=200_000, games=20, size=4):
    # Any SB3 way to make envs works too. This one steps all 64 games in one compiled call.
    env = make_vec_env("Game2048-v0", n_envs=64, seed=0, size=size, reward="log_score")
    model = MaskablePPO(
        "MlpPolicy",
        env,
        n_steps=32,
        batch_size=512,
        n_epochs=2,
        learning_rate=2e-3,
        policy_kwargs={
            "features_extractor_class": BoardExtractor,
            "features_extractor_kwargs": {"embedding": 8},
        },
        seed=0,
    )
    model.learn(steps)

    test_env = make_vec_env("Game2048-v0", n_envs=4, seed=1, size=size)
    scores = {}
    for name, policy in [("PPO", model), ("greedy", plyground.make_policy("greedy", test_env))]:
        scores[name], _ = evaluate_policy(policy, test_env, n_eval_episodes=games)
        print(f"{name}: mean score {scores[name]:,.0f}")
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200_000)
    main(parser.parse_args().steps)
