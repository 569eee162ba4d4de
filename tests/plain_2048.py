"""2048 and expectimax on lists of tile values, sharing no code with the package."""

import numpy as np

import plyground


def slide_left(row):
    tiles, slid, points = [tile for tile in row if tile], [], 0
    while tiles:
        tile = tiles.pop(0)
        if tiles and tiles[0] == tile:
            tile += tiles.pop(0)
            points += tile
        slid.append(tile)
    return slid + [0] * (len(row) - len(slid)), points


def move(board, action):
    turns = (action + 1) % 4  # Turning anticlockwise this often makes the move a left.
    rows = [slide_left(row) for row in np.rot90(np.array(board), turns).tolist()]
    return np.rot90([row for row, _ in rows], -turns).tolist(), sum(points for _, points in rows)


def moves(board):
    results = {action: move(board, action) for action in range(4)}
    return {action: result for action, result in results.items() if result[0] != board}


def spawns(board, four=0.1):
    empty = np.argwhere(np.array(board) == 0).tolist()
    for row, col in empty:
        for tile, chance in ((2, 1 - four), (4, four)):
            spawned = [list(line) for line in board]
            spawned[row][col] = tile
            yield spawned, chance / len(empty)


def expectimax(board, depth, value, *, add_points, lost, cutoff=0.0, reach=1.0):
    """Each legal action's value."""

    def after_move(afterstate):
        if depth == 1 or reach < cutoff:
            return value(afterstate)
        total = 0.0
        for spawned, chance in spawns(afterstate):
            options = {"add_points": add_points, "lost": lost, "cutoff": cutoff}
            values = expectimax(spawned, depth - 1, value, **options, reach=reach * chance)
            total += chance * max(values.values(), default=lost)
        return total

    return {
        action: add_points * points + after_move(afterstate)
        for action, (afterstate, points) in moves(board).items()
    }


def rows_heuristic(board):
    exponents = np.log2(np.maximum(board, 1)).astype(int)
    total = 0.0
    for line in [*exponents.tolist(), *exponents.T.tolist()]:
        tiles = [e for e in line if e]
        merges = sum(
            e in tiles[max(i - 1, 0) : i] + tiles[i + 1 : i + 2] for i, e in enumerate(tiles)
        )
        steps = np.diff(np.array(line) ** 4)
        disorder = min(steps[steps > 0].sum(), -steps[steps < 0].sum())
        total += 200000 + 270 * line.count(0) + 700 * merges - 47 * disorder
        total -= 11 * sum(e**3.5 for e in line)
    return total


class Interpreted(plyground.Game):
    """A compiled game behind plain Python methods, so that planners run interpreted."""

    def __init__(self, game):
        self.num_actions, self.observation_space = game.num_actions, game.observation_space
        self.inner = game

    def from_observation(self, observation):
        return self.inner.from_observation(observation)


for _name in (
    *("initial_state", "to_move", "is_legal", "apply", "observe"),
    *("outcome_count", "outcome", "sample"),
):
    setattr(Interpreted, _name, lambda self, *args, _name=_name: getattr(self.inner, _name)(*args))
