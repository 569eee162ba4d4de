"""Small games in plain Python for three players, or with hidden cards, and their exact values."""

import functools
import random

import numpy as np
from gymnasium import spaces

import plyground
from plyground import CHANCE, TERMINAL


class Tree(plyground.Game):
    """Three moves among three, with a coin after the first. Every step pays each player apart."""

    players, num_actions, observation_space = 3, 3, spaces.Box(-1, 3, (4,), np.int64)

    def __init__(self, salt=0):
        self.salt = salt

    def pay(self, state):
        draws = random.Random(f"{self.salt} {state}")
        return tuple(draws.randint(-3, 9) * 10**seat for seat in range(self.players))

    def initial_state(self):
        return ()

    def to_move(self, state):
        return (0, CHANCE, 1, 2, TERMINAL)[len(state)]

    def is_legal(self, state, action):
        return action < 2 or len(state) != 2

    def apply(self, state, action):
        return (*state, action), self.pay((*state, action))

    def outcome_count(self, state):
        return 2

    def outcome(self, state, index):
        return (*state, index), (0.25, 0.75)[index]

    def chance_points(self, state, outcome):
        return self.pay(outcome)

    def observe(self, state, out):
        out[:] = (*state, -1, -1, -1, -1)[:4]

    def from_observation(self, observation):
        return tuple(int(step) for step in observation if step >= 0)


def worths(game, state, choose):
    """Every player's expected points from here, if movers `choose` among (worths, mover)."""
    if (mover := game.to_move(state)) == TERMINAL:
        return np.zeros(game.players)
    if mover == CHANCE:
        return sum(
            chance * (game.chance_points(state, one) + worths(game, one, choose))
            for one, chance in game.outcomes(state)
        )
    return choose(list(action_worths(game, state, choose).values()), mover)


def action_worths(game, state, choose):
    moves = {action: game.apply(state, action) for action in game.legal_actions(state)}
    return {a: points + worths(game, after, choose) for a, (after, points) in moves.items()}


def selfish(options, mover):
    return max(options, key=lambda option: option[mover])


def at_random(options, mover):
    return np.mean(options, 0)


class Showdown(plyground.Game):
    """Each of three gets one of five cards, and stays for 1 chip or leaves. The best takes all."""

    players, num_actions, observation_space = 3, 2, spaces.Box(-1, 5, (4,), np.int64)

    def initial_state(self):
        return (), ()

    def to_move(self, state):
        cards, stays = state
        return CHANCE if len(cards) < 3 else TERMINAL if len(stays) == 3 else len(stays)

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        cards, stays = state[0], (*state[1], action)
        if len(stays) < 3:
            return (cards, stays), 0
        best = max(card * stay + stay for card, stay in zip(cards, stays, strict=True)) - 1
        pot = sum(stays)
        return (cards, stays), [
            s * (pot * (c == best) - 1) for c, s in zip(cards, stays, strict=True)
        ]

    def outcome_count(self, state):
        return 5 - len(state[0])

    def outcome(self, state, index):
        deck = [card for card in range(5) if card not in state[0]]
        return ((*state[0], deck[index]), ()), 1 / len(deck)

    def observe_as(self, state, player, out):
        out[:] = ((*state[0], -1, -1, -1)[player], *state[1], -1, -1, -1)[:4]

    def resample(self, state, player, seed):
        own = state[0][player]
        cards = random.Random(seed).sample([card for card in range(5) if card != own], 2)
        return (*cards[:player], own, *cards[player:]), state[1]


@functools.cache
def register():
    plyground.register_game("Tree-v0", Tree)
    plyground.register_game("Showdown-v0", Showdown)
