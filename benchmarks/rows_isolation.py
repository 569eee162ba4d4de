"""Isolation's move generator, against a plain Python board that counts the same way."""

from harness import Contender, Row, Setup, rate
from rows_deep import one_thread
from workloads import network_opponent

import plyground
from plyground.games.isolation.counting import SequenceCounter

SIDE, PLIES, SEQUENCES = 7, 5, 232_416
JUMPS = [(r, c) for r in (-2, -1, 1, 2) for c in (-2, -1, 1, 2) if abs(r) != abs(c)]


class PlainBoard:
    """A list of cells that each move copies, as a course's or a first project's board is."""

    def __init__(self, visited: list[bool], mover: int | None, waiter: int | None) -> None:
        self.visited, self.mover, self.waiter = visited, mover, waiter

    def legal_moves(self) -> list[int]:
        if self.mover is None:
            return [cell for cell, visited in enumerate(self.visited) if not visited]
        row, col = divmod(self.mover, SIDE)
        return [
            (row + r) * SIDE + col + c
            for r, c in JUMPS
            if 0 <= row + r < SIDE
            and 0 <= col + c < SIDE
            and not self.visited[(row + r) * SIDE + col + c]
        ]

    def after(self, cell: int) -> "PlainBoard":
        visited = self.visited.copy()
        visited[cell] = True
        return PlainBoard(visited, self.waiter, cell)

    def count(self, plies: int) -> int:
        """Like ours, it counts the last ply's moves without making them."""
        moves = self.legal_moves()
        return len(moves) if plies == 1 else sum(self.after(m).count(plies - 1) for m in moves)


def move_counting(setup: Setup) -> tuple[Contender, Contender]:
    game = plyground.make_game("Isolation-v0")
    counter, start = SequenceCounter(game), game.initial_state()
    board = PlainBoard([False] * SIDE**2, None, None)
    assert counter.count(start, PLIES) == board.count(PLIES) == SEQUENCES
    return (
        lambda: rate(lambda: counter.count(start, PLIES), setup.seconds),
        lambda: rate(lambda: board.count(PLIES), setup.seconds),
    )


def opponent(setup: Setup) -> tuple[Contender, Contender]:
    one_thread()
    return setup.both_versions(network_opponent, 256)


ROWS: dict[str, Row] = {
    "isolation-counting": Row(
        "Isolation, 5-ply move sequences counted a second",
        "a plain Python board",
        200,
        move_counting,
    ),
    "network-opponent": Row(
        "256 Isolation envs against a torch network (steps/s)", "plyground 0.1.0", None, opponent
    ),
}
