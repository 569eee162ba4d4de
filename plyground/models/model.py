"""What every learned model offers, and the description that travels in its file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from plyground.core.actor import Actor
from plyground.core.evaluator import Evaluator
from plyground.core.game import REWARD_KINDS, AnyGame, Array
from plyground.core.shaping import rewarded, unrewarded
from plyground.envs.action_space import reward_name
from plyground.envs.registry import (
    GAMES,
    SHAPING_ARGUMENTS,
    NotRegistered,
    game_arguments,
    how_to_register,
    make_game,
    registered_shaping,
)
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike
from plyground.util.settings import Positive, Settings
from plyground.util.tensors import write_tensors

MODEL_FILE = "model.safetensors"
_NOT_REGISTERED = "The model was trained with a function that is not registered here."


class ModelInfo(Settings):
    """The one record of what a model plays, and of its units. Its file holds it as JSON."""

    kind: str
    #: Empty for a model that was trained elsewhere.
    env: str
    #: The env's arguments in training, which fix the observation.
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    #: One of ours, or the name of a user's. None is the reward of whichever env it plays.
    reward: str | None = "score"
    #: What each reward was multiplied by in training.
    reward_scale: Positive = 1.0
    discount: float = Field(1.0, ge=0, le=1)
    values: Literal["afterstates", "states"] = "afterstates"
    #: Each kind has its own keys here.
    architecture: dict[str, Any]

    def check_registered(self) -> None:
        """Refuse a model whose game lacks the reward or the observation that it learned with."""
        if self.env in GAMES and self.env_kwargs.keys() & set(SHAPING_ARGUMENTS):
            try:
                make_game(self.env, **game_arguments(self.env, self.env_kwargs))
            except NotRegistered as error:
                raise PlygroundError(f"{_NOT_REGISTERED} {error}") from None


def known_rewards() -> list[str]:
    """Ours, and those that users have registered in any game."""
    return [
        *REWARD_KINDS,
        *(name for one in GAMES.values() for name in one.shaping.get("reward", ())),
    ]


def _paying(game: AnyGame, reward: str | None) -> AnyGame:
    """The game whose points a model's rewards are made from."""
    if reward in REWARD_KINDS:
        return unrewarded(game)
    if reward in (None, reward_name(game)):
        return rewarded(game)
    if named := registered_shaping(game.env_id, "reward", reward):
        return rewarded(game, named)
    advice = how_to_register(game.env_id, "reward")
    raise PlygroundError(f"{_NOT_REGISTERED} {game.env_id} has no reward {reward!r}. {advice}")


class ModelValues(Evaluator):
    """The base of every model's evaluator. It turns points into the model's units."""

    informed = True

    def __init__(self, game: AnyGame, info: ModelInfo) -> None:
        Evaluator.__init__(self, _paying(game, info.reward))
        if info.reward in REWARD_KINDS:
            self.reward_kind = REWARD_KINDS.index(info.reward)
        self.reward_scale = info.reward_scale
        self.discount = info.discount
        #: A prior that was fitted to a search's weights guides `mcts` without being asked to.
        self.default_selection = "puct" if info.architecture.get("head") == "search" else None


class Model:
    """A learned value function or policy. Pass one wherever a spec takes a model's path."""

    kind: ClassVar[str]
    #: The policy that plays it, as `model=`, if not greedy play or its `actor`.
    player: ClassVar[str | None] = None
    info: ModelInfo

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], info: ModelInfo) -> Self:
        """Check a file's contents and build the model from them."""
        raise NotImplementedError

    def tensors(self) -> dict[str, Array]:
        raise NotImplementedError

    def evaluator(self, game: AnyGame) -> Evaluator:
        """The model as a leaf value for this game. Refuses a game that it was not made for."""
        raise NotImplementedError

    def actor(self, game: AnyGame) -> Actor | None:
        """The model's own way to choose actions. None means greedily, by its evaluator."""
        return None

    def save(self, path: PathLike) -> None:
        write_tensors(Path(path), self.tensors(), self.info.model_dump(mode="json"))

    def check_env(self, game: AnyGame) -> None:
        if game.env_id != self.info.env:
            raise PlygroundError(
                f"The model was trained on {self.info.env}, so it cannot play {game.env_id}."
            )
