"""The base of every model's evaluator."""

from plyground.core.evaluator import Evaluator
from plyground.core.game import REWARD_KINDS, AnyGame
from plyground.models.model import ModelInfo


class LearnedValues(Evaluator):
    """Turns a move's points into the rewards that the model was trained on."""

    informed = True

    def __init__(self, game: AnyGame, info: ModelInfo) -> None:
        super().__init__(game)
        self.reward_kind = REWARD_KINDS.index(info.reward)
        self.reward_scale = info.reward_scale
        self.discount = info.discount
