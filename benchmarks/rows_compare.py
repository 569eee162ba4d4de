"""`compare` of a user's torch network, against the loop that they would write by hand."""

from typing import Any

import gymnasium as gym
import numpy as np
from harness import Contender, Row, Setup, rate
from rows_deep import one_thread

import plyground

ENV, GAMES = "Game2048-v0", 1_000


def own_network(torch: Any) -> Any:
    """288-128-128-5: four logits and a value."""

    class Network(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.first, self.second = torch.nn.Linear(288, 128), torch.nn.Linear(128, 128)
            self.last = torch.nn.Linear(128, 5)

        def forward(self, boards: Any) -> Any:
            out = self.last(self.second(self.first(boards.flatten(1)).relu()).relu())
            return out[:, :4], out[:, 4]

    torch.manual_seed(0)
    return Network().eval()


def by_hand(torch: Any, network: Any) -> list[float]:
    """Each env's first game. The network is asked only about those that are still on."""
    envs = gym.make_vec(ENV, GAMES)
    boards, info = envs.reset(seed=0)
    scores, actions, on = np.zeros(GAMES), np.zeros(GAMES, np.int64), np.ones(GAMES, bool)
    while on.any():
        with torch.inference_mode():
            logits = network(torch.as_tensor(boards[on]).float())[0].numpy()
        actions[on] = np.where(info["action_mask"][on], logits, -np.inf).argmax(1)
        boards, rewards, over, _, info = envs.step(actions)
        scores += rewards * on
        on &= ~over
    return list(scores)


def network_games(setup: Setup) -> tuple[Contender, Contender]:
    network = own_network(torch := one_thread())

    def ours() -> list[float]:
        return plyground.compare(ENV, [network], games=GAMES, workers=1).scores(0)

    assert np.mean(np.equal(ours(), by_hand(torch, network))) > 0.99  # Rounding may turn a tie.
    return (
        lambda: rate(lambda: len(ours()), setup.seconds),
        lambda: rate(lambda: len(by_hand(torch, network)), setup.seconds),
    )


ROWS = {
    "compare-network": Row(
        "2048, `compare` of a torch MLP over 1,000 games, games/s",
        "a batched loop by hand",
        0.67,
        network_games,
    )
}
