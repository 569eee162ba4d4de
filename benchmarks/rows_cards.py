"""Search in a game with hidden cards."""

import runpy
from pathlib import Path

import gymnasium
from harness import Contender, Row, Setup, rate

import plyground


def ismcts(setup: Setup) -> tuple[Contender, Contender]:
    peer = setup.peer("openspiel_ismcts.py")
    if "Leduc-v0" not in gymnasium.registry:
        runpy.run_path(str(Path(__file__).parents[1] / "examples" / "leduc_poker.py"))
    policy = plyground.ISMCTS("Leduc-v0", simulations=1_000, seed=0)
    state = (2, 5, -1), 0, (0, 0), (0, 0)

    def search() -> int:
        return sum(policy.analyze_state(state).visits.values())

    search()
    return lambda: rate(search, setup.seconds), peer


ROWS = {
    "ismcts": Row(
        "`ismcts` on a compiled Leduc poker (simulations/s)", "OpenSpiel's C++ ISMCTS", 5, ismcts
    ),
}
