"""Expert iteration: a search improves on your network, and the network learns to copy it."""

import argparse

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import plyground

MEMORY = 100  # It learns from the last 100 moves in each env.
STRAY = 0.2  # Without some random moves, it would know only the positions that good play reaches.


def main(game="ConnectFour-v0", opponent="mcts:simulations=30", moves=2_000, envs=128, games=200):
    torch.manual_seed(0)
    env = gym.make_vec(game, envs, opponent="self")
    (boards, info), draws = env.reset(seed=0), np.random.default_rng(0)
    actions = int(env.single_action_space.n)
    layers = nn.Linear(boards[0].size, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
    # A logit for each action, and then the value for the player to move.
    network = nn.Sequential(nn.Flatten(), *layers, nn.Linear(128, actions + 1))
    optimizer = torch.optim.Adam(network.parameters(), 2e-3)
    # The search is made once, and follows the network's training. Its noise varies the games.
    expert = plyground.MCTS(env, value=network, selection="gumbel", simulations=16, noise=1, seed=0)
    seen = torch.zeros(MEMORY, *boards.shape)
    policies, values = torch.zeros(MEMORY, envs, actions), torch.zeros(MEMORY, envs)

    def score():
        """The network alone, with no search: 1 if it always wins, and -1 if it always loses."""
        match = gym.make(game, opponent=opponent)
        return plyground.compare(match, [network], games=games, seed=1_000_000, workers=1)[0].mean

    scores = [score()]
    for move in range(1, moves + 1):
        found, slot = expert.analyze_batch(boards), (move - 1) % MEMORY
        seen[slot], policies[slot] = torch.tensor(boards), torch.tensor(found.weights)
        values[slot] = torch.tensor(found.root_values)
        strays = (info["action_mask"] * draws.random((envs, actions))).argmax(1)
        boards, *_, info = env.step(np.where(draws.random(envs) < STRAY, strays, found.actions))

        drawn = torch.randint(min(move, MEMORY), (256,)), torch.randint(envs, (256,))
        outputs = network(seen[drawn])
        loss = nn.functional.cross_entropy(outputs[:, :-1], policies[drawn])
        loss += nn.functional.mse_loss(outputs[:, -1], values[drawn])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if move % 500 == 0 or move == moves:
            scores.append(score())
            print(f"{move * envs:>9,} positions: {scores[-1]:+.2f}, from {scores[0]:+.2f}")
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="ConnectFour-v0", help="any game for two players")
    parser.add_argument("--moves", type=int, default=2_000)
    main(**vars(parser.parse_args()))
