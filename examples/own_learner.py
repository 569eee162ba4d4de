"""A learner of your own, with run folders and reports: REINFORCE. See docs/own-learner.md."""

import argparse

import gymnasium as gym
import torch
from torch import nn

import plyground


class Reinforce:
    """Plays one game in each env, and makes the moves of the better games likelier."""

    def __init__(self, config, *, envs=64, learning_rate=0.01):
        torch.manual_seed(config.seed)
        self.env = gym.make_vec(config.env, envs, **config.env_kwargs)
        inputs = gym.spaces.flatdim(self.env.single_observation_space)
        actions = self.env.single_action_space.n
        self.module = nn.Sequential(nn.Flatten(), nn.Linear(inputs, actions))
        self.model = plyground.TorchModel(self.module, outputs="policy")
        self.optimizer = torch.optim.Adam(self.module.parameters(), learning_rate)

    def train(self, run):
        if checkpoint := run.restore():
            self.module.load_state_dict({k: torch.tensor(v) for k, v in checkpoint[0].items()})
        self.env.reset(seed=run.config.seed + run.steps)
        for _ in run.slices(lambda: (self.module.state_dict(), {})):
            scores, log_chances, moves = self.play()
            loss = -(log_chances * (scores - scores.mean())).mean()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            run.steps += moves
            if run.log_due():
                run.log(mean_score=scores.mean(), loss=loss)
        return self.model

    def play(self):
        observations, info = self.env.reset()
        playing = torch.ones(self.env.num_envs, dtype=torch.bool)
        scores = log_chances = moves = 0
        while playing.any():
            logits = self.module(torch.tensor(observations, dtype=torch.float32))
            legal = torch.tensor(info["action_mask"], dtype=torch.bool)
            choice = torch.distributions.Categorical(logits=logits.masked_fill(~legal, -1e9))
            actions = choice.sample()
            observations, rewards, ended, cut, info = self.env.step(actions.numpy())
            log_chances = log_chances + playing * choice.log_prob(actions)
            scores, moves = scores + playing * torch.tensor(rewards), moves + int(playing.sum())
            playing = playing & ~torch.tensor(ended | cut)
        return scores, log_chances, moves


plyground.register_learner("reinforce", Reinforce)


def main(out, steps=200_000):
    config = {"algorithm": "reinforce", "env": "ConnectFour-v0", "steps": steps}
    model = plyground.train_model(config, out, force=True, progress=True)
    result = plyground.compare(config["env"], {"learned": model, "random": "random"}, workers=1)
    print(result)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="runs/reinforce")
    main(parser.parse_args().out)
