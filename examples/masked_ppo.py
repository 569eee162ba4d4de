"""Masked PPO on 2048 in one file, which then scores its agent alone and inside a search.

The loop reads from top to bottom, in the manner of CleanRL (Huang et al., 2022). Until its last
few lines it uses only Gymnasium's vector API.
"""

import argparse

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

import plyground

ENV = "Game2048-v0"
REWARD, REWARD_SCALE, DISCOUNT, TRACE_DECAY = "log_score", 0.02, 0.99, 0.9
ENVS, WINDOW, EPOCHS, BATCH_SIZE = 256, 16, 2, 512
LEARNING_RATE, CLIP, ENTROPY_WEIGHT, VALUE_WEIGHT = 2e-3, 0.2, 0.01, 0.5


def tower(inputs, outputs, last_gain):
    last = nn.Linear(64, outputs)
    nn.init.orthogonal_(last.weight, last_gain)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), last)


def masked(logits, masks):
    return Categorical(logits=logits.masked_fill(~masks, -1e9), validate_args=False)


def main(steps=1_500_000, games=50, size=4, seed=0):
    torch.manual_seed(seed)
    # A game that ends starts again in the same step, so every stored step is a real move.
    envs = gym.make_vec(ENV, ENVS, size=size, reward=REWARD, autoreset_mode="SameStep")
    shape, count = envs.single_observation_space.shape, int(envs.single_action_space.n)
    inputs = int(np.prod(shape))
    agent = plyground.PolicyValue(nn.Flatten(), tower(inputs, count, 0.01), tower(inputs, 1, 1.0))
    optimizer = torch.optim.Adam(agent.parameters(), LEARNING_RATE, eps=1e-5)

    boards = torch.zeros(WINDOW, ENVS, *shape)
    masks = torch.zeros(WINDOW, ENVS, count, dtype=torch.bool)
    actions = torch.zeros(WINDOW, ENVS, dtype=torch.long)
    log_probs, rewards, goes_on, advantages = torch.zeros(4, WINDOW, ENVS)
    values = torch.zeros(WINDOW + 1, ENVS)
    observation, info = envs.reset(seed=seed)
    scores, updates = [], max(1, steps // (WINDOW * ENVS))

    for update in range(updates):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)

        # Play. A masked agent makes no illegal move, so no game is truncated.
        with torch.no_grad():
            for t in range(WINDOW):
                boards[t], masks[t] = torch.tensor(observation), torch.tensor(info["action_mask"])
                logits, value = agent(boards[t])
                choices = masked(logits, masks[t])
                actions[t] = choices.sample()
                log_probs[t], values[t] = choices.log_prob(actions[t]), value.flatten()
                observation, reward, ended, _, info = envs.step(actions[t].numpy())
                rewards[t], goes_on[t] = torch.tensor(REWARD_SCALE * reward), torch.tensor(~ended)
                if ended.any():
                    scores += info["final_info"]["score"][ended].tolist()
            values[WINDOW] = agent(torch.tensor(observation).float())[1].flatten()

        # Generalised advantage estimation.
        later = 0.0
        for t in reversed(range(WINDOW)):
            surprise = rewards[t] + DISCOUNT * goes_on[t] * values[t + 1] - values[t]
            advantages[t] = later = surprise + DISCOUNT * TRACE_DECAY * goes_on[t] * later
        returns = advantages + values[:WINDOW]

        # Learn, by the clipped objective.
        stored = boards, masks, actions, log_probs, advantages, returns
        for _ in range(EPOCHS):
            for batch in torch.randperm(WINDOW * ENVS).split(BATCH_SIZE):
                board, mask, action, old, gain, target = (x.flatten(0, 1)[batch] for x in stored)
                logits, value = agent(board)
                choices = masked(logits, mask)
                ratio = (choices.log_prob(action) - old).exp()
                gain = (gain - gain.mean()) / (gain.std() + 1e-8)
                loss = -torch.min(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain).mean()
                loss += VALUE_WEIGHT * (value.flatten() - target).square().mean()
                loss -= ENTROPY_WEIGHT * choices.entropy().mean()
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimizer.step()

        if update % 40 == 39 and scores:
            print(f"{(update + 1) * WINDOW * ENVS:>10,} steps: mean score {np.mean(scores):,.0f}")
            scores.clear()

    # With its units, search adds the rewards along a path to values of the same kind.
    units = {"reward": REWARD, "reward_scale": REWARD_SCALE, "discount": DISCOUNT}
    model = plyground.TorchModel(agent, outputs="policy_value", **units)
    policies = {
        "random": "random",
        "PPO": model,
        "PPO in MCTS": {"name": "mcts", "simulations": 32, "prior": model, "value": model},
    }
    options = {"env_kwargs": {"size": size}, "games": games, "seed": 1_000_000, "workers": 1}
    result = plyground.compare(ENV, policies, **options)
    print(result)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_500_000)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
