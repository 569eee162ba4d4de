"""Stochastic MuZero (Antonoglou et al., 2022) on 3×3 2048: learn the game, and plan in the model.

The search knows no rules: it is given only the board and its legal moves. What chance does is
learned too, as one of 32 codes that an encoder picks by looking at the next board.
"""

import argparse
import time

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

import plyground

LATENT, HIDDEN, ACTIONS = 96, 128, 4
DISCOUNT, REWARD_SCALE, LAMBDA = 0.98, 0.1, 0.5
MEMORY = 200  # It learns from the last 200 moves in each env.
UNROLL, AHEAD = 2, 6  # The model is unrolled for 2 moves, and returns look 6 ahead.


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs))


class Model(nn.Module, plyground.Dynamics):
    outcomes = 32

    def __init__(self, inputs):
        super().__init__()
        self.represent = mlp(inputs, LATENT)
        self.move = mlp(LATENT + ACTIONS, LATENT)
        self.spawn = mlp(LATENT + self.outcomes, LATENT)
        self.judge_position = mlp(LATENT, ACTIONS + 2)
        self.judge_afterstate = mlp(LATENT, self.outcomes + 2)
        # Only training uses these two.
        self.encode = mlp(2 * inputs, self.outcomes)
        self.decode = nn.Linear(LATENT, inputs)

    def initial(self, observations):
        latents = F.layer_norm(self.represent(observations.flatten(1)), [LATENT])
        judged = self.judge_position(latents)
        return latents, judged[:, 2:], judged[:, 0]

    def step(self, latents, actions):
        moved = self.move(torch.cat([latents, 4 * F.one_hot(actions, ACTIONS)], 1))
        afterstates = F.layer_norm(latents + moved, [LATENT])
        judged = self.judge_afterstate(afterstates)
        return afterstates, judged[:, 1], 1.0, judged[:, 2:], judged[:, 0]

    def resolve(self, afterstates, outcomes):
        return self.resolve_codes(afterstates, F.one_hot(outcomes, self.outcomes))

    def resolve_codes(self, afterstates, codes):
        spawned = self.spawn(torch.cat([afterstates, 4 * codes], 1))
        latents = F.layer_norm(afterstates + spawned, [LATENT])
        judged = self.judge_position(latents)
        goes_on = judged[:, 1].sigmoid()
        return latents, 0.0, DISCOUNT * goes_on, judged[:, 2:], judged[:, 0]

    def codes(self, boards, next_boards):
        """What chance did, one-hot. Gradients pass straight through to the encoder."""
        logits = self.encode(torch.cat([boards.flatten(1), next_boards.flatten(1)], 1))
        return F.gumbel_softmax(logits, hard=True)


def losses(model, boards, actions, rewards, goes_on, policies, searched):
    """Each argument has AHEAD consecutive steps of a batch of games."""
    returns = searched.clone()
    for k in reversed(range(AHEAD - 1)):
        later = LAMBDA * returns[k + 1] + (1 - LAMBDA) * searched[k + 1]
        returns[k] = rewards[k] + DISCOUNT * goes_on[k] * later

    def entropy(logits, targets):
        return F.cross_entropy(logits, targets, reduction="none")

    def drawing(latents, boards):
        """Not in the paper: a latent must show its board, which teaches the model far sooner."""
        return entropy(model.decode(latents).view_as(boards), boards).sum((1, 2))

    latents, logits, values = model.initial(boards[0])
    is_live = policies[0].sum(1)  # A finished game has no policy.
    loss = is_live * (entropy(logits, policies[0]) + (values - returns[0]) ** 2)
    loss += drawing(latents, boards[0])
    for k in range(UNROLL):
        afterstates, reward, _, chances, values = model.step(latents, actions[k])
        codes = model.codes(boards[k], boards[k + 1])
        latents, _, discounts, logits, next_values = model.resolve_codes(afterstates, codes)
        loss += is_live * (
            10 * (reward - rewards[k]) ** 2
            + (values - (returns[k] - rewards[k])) ** 2
            + entropy(chances, codes.detach())
            + F.binary_cross_entropy(discounts / DISCOUNT, goes_on[k], reduction="none")
            + drawing(latents, boards[k + 1])
        )
        is_live = is_live * goes_on[k]
        loss += is_live * (entropy(logits, policies[k + 1]) + (next_values - returns[k + 1]) ** 2)
    return loss


def train(moves, envs=128, batch=256):
    torch.manual_seed(0)
    env = gym.make_vec("Game2048-v0", envs, size=3, reward="log_score")
    boards, _ = env.reset(seed=0)
    model = Model(boards[0].size)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.05, moves)
    # The search is made once, and follows the model's training. Its noise varies the games.
    planner = plyground.MCTS(
        env, dynamics=model, selection="gumbel", simulations=12, noise=1, least_range=1, seed=0
    )
    memory, scores = [], []
    for move in range(moves):
        found = planner.analyze_batch(boards)
        next_boards, rewards, over, _, info = env.step(found.actions)
        step = (
            boards,
            found.actions,
            REWARD_SCALE * rewards,
            ~over,
            found.weights,
            found.root_values,
        )
        memory = memory or [torch.zeros(MEMORY, *part.shape) for part in step]
        for column, part in zip(memory, step, strict=True):
            column[move % MEMORY] = torch.tensor(part)
        boards = next_boards
        scores += info["score"][over].tolist()
        if move < AHEAD:
            continue

        last = move - torch.randint(min(move, MEMORY) - AHEAD + 1, (batch,))
        drawn = (last + torch.arange(1 - AHEAD, 1)[:, None]) % MEMORY, torch.randint(envs, (batch,))
        seen, actions, *targets = (column[drawn] for column in memory)
        optimizer.zero_grad()
        losses(model, seen, actions.long(), *targets).mean().backward()
        optimizer.step()
        schedule.step()
        if (move + 1) % 500 == 0:
            mean, seconds = np.mean(scores[-500:]), time.process_time()
            print(f"{(move + 1) * envs:>9,} positions, {seconds:3.0f} CPU-seconds: {mean:,.0f}")
    return model


def main(moves=3_000, games=300, simulations=100):
    model = train(moves)

    @plyground.batched
    def network(observations, masks):
        with torch.no_grad():
            _, logits, _ = model.initial(torch.tensor(observations).float())
        return np.where(masks, logits, -np.inf).argmax(1)

    planner = {"name": "mcts", "dynamics": model, "simulations": simulations}
    policies = {"planner": planner, "policy network": network, "random": "random"}
    env = gym.make("Game2048-v0", size=3)
    results = plyground.compare(env, policies, games=games, seed=1_000_000, workers=1)
    print(results)
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moves", type=int, default=3_000, help="in each of 128 envs")
    parser.add_argument("--games", type=int, default=300, help="to compare the players on")
    torch.set_num_threads(1)  # These layers are too small to share out.
    main(**vars(parser.parse_args()))
