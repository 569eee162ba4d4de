"""Fit your own torch module to the scores of some games, and search with it."""

import argparse

import gymnasium as gym
import numpy as np
import torch

import plyground

SCALE = 0.001  # The module learns thousands of points.


def afterstates_and_returns(env, games):
    """Each afterstate of some greedy games, with the points that followed it."""
    player, boards, returns = plyground.make_policy("greedy", env), [], []
    for seed in range(games):
        observation, _ = env.reset(seed=seed)
        scores, over = [], False
        while not over:
            action, _ = player.predict(observation)
            boards.append(env.unwrapped.afterstate(action)[0])
            observation, _, over, _, info = env.step(action)
            scores.append(info["score"])
        returns += [SCALE * (scores[-1] - score) for score in scores]
    return torch.tensor(np.array(boards)).float(), torch.tensor(returns)


def main(steps=2_000, games=10, size=4):
    torch.manual_seed(0)
    env = gym.make("Game2048-v0", size=size)
    boards, returns = afterstates_and_returns(env, 10 * games)
    module = torch.nn.Sequential(
        torch.nn.Flatten(),
        torch.nn.Linear(boards[0].numel(), 64),
        torch.nn.ReLU(),
        torch.nn.Linear(64, 1),
    )
    optimizer = torch.optim.Adam(module.parameters())
    for _ in range(steps):
        batch = torch.randint(len(boards), (256,))
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(module(boards[batch]).flatten(), returns[batch]).backward()
        optimizer.step()

    # With the scale, search adds the points along a path to values in the same units.
    value = plyground.TorchModel(module, reward_scale=SCALE)
    policies = {
        "network alone": value,
        "network in MCTS": plyground.MCTS(env, simulations=100, value=value),
    }
    result = plyground.compare(env, policies, games=games, seed=1_000_000, workers=1)
    print(result)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000)
    main(parser.parse_args().steps)
