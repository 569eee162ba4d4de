"""Gumbel search written straight from its formulas, for a game's Python methods."""

import math

import numpy as np

from plyground import CHANCE, TERMINAL


def softmax(logits):
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()


class Node:
    """Returns are player 0's."""

    def __init__(self, state, reward=0.0):
        self.state, self.reward, self.children, self.returns = state, reward, None, []


def search(game, state, network, simulations, considered, noise=None):
    """The legal actions, their visits, the choice and the target.

    `network(state)` gives logits for every action, and the value for the player to move.
    """

    def sign(node):
        return 1 - 2 * game.to_move(node.state)

    def improved_logits(node):
        visits = np.array([len(child.returns) for child in node.children])
        q = sign(node) * np.array([np.mean(child.returns or [0]) for child in node.children])
        seen = softmax(node.logits) * (visits > 0)
        mixed = node.value + visits.sum() * (seen @ q) / max(seen.sum(), 1e-37)
        mixed /= 1 + visits.sum()
        completed = np.where(visits > 0, q, mixed)
        every = np.append(completed, [mixed] * (game.num_actions - len(q)))  # Illegal ones too.
        scaled = (completed - every.min()) / max(np.ptp(every), 1e-8)
        return node.logits + (50 + visits.max()) * 0.1 * scaled, visits

    def simulate(node, chosen=None):
        mover = game.to_move(node.state)
        if mover == TERMINAL:
            future = 0.0
        elif mover == CHANCE:
            outcomes = game.outcomes(node.state)
            node.children = node.children or [
                Node(one, game.chance_points(node.state, one)) for one, _ in outcomes
            ]
            due = [
                p / (len(c.returns) + 1) for (_, p), c in zip(outcomes, node.children, strict=True)
            ]
            future = simulate(node.children[np.argmax(due)])
        elif node.children is None:
            legal = game.legal_actions(node.state)
            logits, node.value = network(node.state)
            moves = [game.apply(node.state, action) for action in legal]
            node.children = [Node(after, sign(node) * points) for after, points in moves]
            node.logits, future = logits[legal], sign(node) * node.value
        else:
            if chosen is None:
                logits, visits = improved_logits(node)
                chosen = np.argmax(softmax(logits) - visits / (1 + visits.sum()))
            future = simulate(node.children[chosen])
        node.returns.append(node.reward + future)
        return node.returns[-1]

    root, legal = Node(state), game.legal_actions(state)
    noise = np.zeros(len(legal)) if noise is None else noise[legal]
    simulate(root)
    kept, size = list(range(len(legal))), min(considered, len(legal))
    phases, left = max(1, math.ceil(math.log2(size))), simulations
    while left:
        for _ in range(max(1, simulations // (phases * size))):
            waiting, kept = kept, []
            while len(kept) < size and left:  # The best so far goes first.
                scores = noise + improved_logits(root)[0]
                kept.append(max(sorted(set(waiting) - set(kept)), key=scores.__getitem__))
                simulate(root, kept[-1])
                left -= 1
        size = min(size, max(2, size // 2))
    logits, visits = improved_logits(root)
    choice = np.where(visits == visits.max(), noise + logits, -np.inf).argmax()
    return legal, visits, legal[choice], softmax(logits)
