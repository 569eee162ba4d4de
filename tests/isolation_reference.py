"""Isolation on lists of moves, written for clarity, as a check on the bit boards."""

import functools
import random

import plyground


@functools.cache
def make(width=7, height=7, moves="knight"):
    return plyground.make_game("Isolation-v0", width=width, height=height, moves=moves)


def targets(game, cell, visited):
    free = set(range(game.num_actions)) - set(visited)
    if cell is None:
        return sorted(free)
    found = []
    for other in sorted(free):
        down, right = (
            other // game.width - cell // game.width,
            other % game.width - cell % game.width,
        )
        if not game.slides:
            is_reached = abs(down * right) == 2
        else:
            steps = max(abs(down), abs(right))
            in_line = down == 0 or right == 0 or abs(down) == abs(right)
            step = down // steps * game.width + right // steps
            is_reached = in_line and all(cell + n * step in free for n in range(1, steps))
        if is_reached:
            found.append(other)
    return found


def cell_of(moves, player):
    return moves[player::2][-1] if len(moves) > player else None


def legal(game, moves):
    return targets(game, cell_of(moves, len(moves) % 2), moves)


def mover_wins(game, moves):
    return any(not mover_wins(game, [*moves, move]) for move in legal(game, moves))


def random_game(game, seed):
    draws, moves = random.Random(seed), []
    while choices := legal(game, moves):
        moves.append(draws.choice(choices))
    return moves


def state_of(game, moves):
    return game.from_options({"moves": moves})
