"""A user's own network inside search, against our previous release."""

from harness import Contender, Row, Setup
from rows_deep import one_thread
from workloads import convolutional_search


def expectimax(setup: Setup) -> tuple[Contender, Contender]:
    one_thread()  # Skips the row where there is no torch.
    return setup.both_versions(convolutional_search, 3)


ROWS = {
    "expectimax-convolutional": Row(
        "`expectimax:depth=3` over two 2×2 convolutions of 32 channels, on torch (moves/s)",
        "plyground 0.2.0",
        2,
        expectimax,
    ),
}
