"""Each policy's costliest moves, with the boards that a report shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.core.view import sketch_of
from plyground.evaluate import faults
from plyground.evaluate.grading.positions import SolvedPosition, SolvedPositions, regrets
from plyground.jit.memory import state_key
from plyground.runs.records.grading import CostlyMove, GradedMove, ValuedAction
from plyground.runs.records.scenes import Scene

_MOVES, _ACTIONS = 6, 4


def costliest_moves(
    game: AnyGame, solved: SolvedPositions, graded: Mapping[str, Sequence[GradedMove]]
) -> dict[str, Any]:
    """The record's `costliest` and `scene`."""
    try:
        scene, shown = Scene(game), []
        for moves in graded.values():
            by_board: dict[Any, GradedMove] = {}
            for move in sorted(moves, key=lambda move: -move.regret):
                if not move.regret or len(by_board) == _MOVES:
                    break
                by_board.setdefault(state_key(solved.by_number[move.position].state), move)
            shown += [
                _shown(scene, one, solved.by_number[one.position]) for one in by_board.values()
            ]
    except faults.GAME_ERRORS:  # A user's view costs only the boards.
        return {}
    return {"costliest": shown, "scene": scene.description}


def _shown(scene: Scene, move: GradedMove, position: SolvedPosition) -> CostlyMove:
    game, scores, costs = scene.view.game, position.scores, regrets(position.scores)
    ranked = [int(one) for one in np.argsort(-scores, kind="stable") if not np.isnan(scores[one])]
    listed = ranked[:_ACTIONS]
    if move.action not in listed:
        listed = [*ranked[: _ACTIONS - 1], move.action]
    sketch = sketch_of(scene.view, position.state, move.action)
    cells = (
        {a: row * sketch.shape[1] + col for a, (row, col) in sketch.places().items()}
        if sketch
        else {}
    )
    actions = [
        ValuedAction(
            action,
            game.action_name(action),
            None if np.isnan(scores[action]) else float(costs[action]),
            cells.get(action),
        )
        for action in listed
    ]
    frame, player = scene.frame(position.state, move.action), int(game.to_move(position.state))
    return CostlyMove(
        move.policy, move.position, position.place, player, move.action, move.regret, frame, actions
    )
