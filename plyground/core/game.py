"""The Game protocol: pure rules over immutable states. Everything else derives from it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from plyground.jit import inline, jit, python_only
from plyground.util.errors import PlygroundError, unknown

State = TypeVar("State")
Array = NDArray[Any]

#: What `Game.to_move` returns when no player moves.
CHANCE = -1
TERMINAL = -2

RewardKind = Literal["score", "log_score", "survival"]
#: The ways to turn a move's points into a reward.
REWARD_KINDS: tuple[RewardKind, ...] = ("score", "log_score", "survival")
SCORE, LOG_SCORE, SURVIVAL = range(3)


@jit
@inline
def shape_reward(kind: int, points: float) -> float:
    if kind == SCORE:
        return points
    return math.log2(1.0 + points) if kind == LOG_SCORE else 1.0


class Game(Generic[State]):
    """The rules of a game for one player, or of a zero-sum game for two.

    Set `num_actions` and `observation_space`, and write the first five methods. A game with
    chance adds `outcome_count` and `outcome`. The rest have defaults. States are hashable and
    never change. Inherit from `Compiled` too, and the game runs as machine code.
    """

    #: The actions are the whole numbers below this.
    num_actions: int
    #: A Box, Discrete, MultiBinary or MultiDiscrete.
    observation_space: Space[Any]
    #: 1, or 2 for a zero-sum game.
    players = 1
    reward_kind = SCORE

    #: The name of a whole number that `info` and comparisons report: see `statistic`.
    statistic_name: str | None = None
    #: The heuristic that planners use when they are given no `value`.
    default_heuristic: str | None = None
    #: What its `observation` argument may be, if it has one that changes nothing else. A network
    #: is then shown the kind that it was made for, whichever the env returns.
    observation_kinds: tuple[str, ...] = ()

    #: No player can gain more than this from any position on: 1 if only a win scores. With it,
    #: the solver stops looking at a position's moves when it finds one this good.
    value_bound = math.inf

    #: The id that `make_game` made this game from, and its `arguments`.
    env_id = ""
    arguments: Mapping[str, Any] = {}
    #: What `register_game` was given beside the rules, such as its grid and view. With
    #: them is the function that draws its picture, so that the rules import no view.
    _extras: Mapping[str, Any] = {}

    # The rules.

    def initial_state(self) -> State:
        """The start. A random start is a state in which chance moves."""
        raise NotImplementedError

    def to_move(self, state: State) -> int:
        """Player 0 or 1, CHANCE, or TERMINAL when the game is over."""
        raise NotImplementedError

    def is_legal(self, state: State, action: int) -> bool:
        """Whether the player to move may take this action."""
        raise NotImplementedError

    def apply(self, state: State, action: int) -> tuple[State, float]:
        """The afterstate of a legal action, before any chance, and the mover's points."""
        raise NotImplementedError

    def observe(self, state: State, out: Array) -> None:
        """Write any state's observation into `out`, which arrives full of zeros."""
        raise NotImplementedError

    # Chance.

    def outcome_count(self, state: State) -> int:
        """How many outcomes chance has here."""
        return 0

    def outcome(self, state: State, index: int) -> tuple[State, float]:
        """One outcome of chance, and its probability."""
        return state, 0.0

    def chance_points(self, state: State, outcome: State) -> float:
        """Player 0's points when chance leads from `state` to `outcome`."""
        return 0.0

    # Defaults that a game may replace with something faster.

    def sample(self, state: State, uniform: float) -> State:
        """The outcome of chance that a number drawn uniformly from [0, 1) picks."""
        picked = state
        for index in range(self.outcome_count(state)):
            outcome, probability = self.outcome(state, index)
            if probability > 0:
                picked = outcome
                uniform -= probability
                if uniform < 0:
                    break
        return picked

    @inline
    def attempt(self, state: State, action: int) -> tuple[bool, State, float]:
        """`is_legal` and `apply` in one. An illegal action leaves the state as it is."""
        if not self.is_legal(state, action):
            return False, state, 0.0
        afterstate, points = self.apply(state, action)
        return True, afterstate, float(points)

    @inline
    def write_moves(self, state: State, out: Any, end: int) -> int:
        """Write each legal move into the Moves `out` from row `end` on, and return the new end.

        There must be room for every action.
        """
        for action in range(self.num_actions):
            legal, afterstate, points = self.attempt(state, action)
            if legal:
                out.put(end, action, afterstate, points)
                end += 1
        return end

    def write_mask(self, state: State, out: Array) -> None:
        """Mark the legal actions of the player to move."""
        for action in range(self.num_actions):
            out[action] = self.is_legal(state, action)

    def random_action(self, state: State, uniform: float) -> int:
        """The legal action that a number drawn uniformly from [0, 1) picks."""
        count = 0
        for action in range(self.num_actions):
            if self.is_legal(state, action):
                count += 1
        remaining = int(uniform * count)
        for action in range(self.num_actions):
            if self.is_legal(state, action):
                if remaining == 0:
                    return action
                remaining -= 1
        raise ValueError("A player is to move but has no legal action. Run check_game.")

    # Optional extras.

    def is_goal(self, state: State) -> bool:
        """Whether an episode stops here although the rules would let play go on."""
        return False

    @inline
    def canonical(self, state: State) -> State:
        """One state for all those that differ only by a symmetry, so the solver keeps one."""
        return state

    @inline
    def is_well_formed(self, state: State) -> bool:
        """Whether a state is safe to use. For our own games, whose code checks no bounds."""
        return True

    def statistic(self, state: State) -> int:
        """The number that `statistic_name` names, such as the largest tile."""
        return 0

    @python_only
    def from_observation(self, observation: Array) -> State:
        """The state that an observation shows. With it, policies take any observation.

        A compiled game may add `read_observation(observation)`, a quick twin that raises nothing
        and gives some valid state for any input. It counts only if that state shows the same.
        """
        raise NotImplementedError

    @python_only
    def from_options(self, options: Mapping[str, Any]) -> State:
        """The state that `reset(options=...)` asks for."""
        raise unknown("reset option", next(iter(options)), ())

    @python_only
    def action_name(self, action: int) -> str:
        """An action as people read and type it, such as "up" or "d4"."""
        return str(action)

    @python_only
    def render_text(self, state: State) -> str:
        """A position as text, for `render_mode="ansi"` and for messages."""
        return str(state)

    @python_only
    def render_image(self, state: State, score: float) -> NDArray[np.uint8]:
        """An RGB frame, of the same size for every state. By default, of the game's view."""
        if "picture" in self._extras:
            return np.asarray(self._extras["picture"](self, state, score))
        from plyground.core.drawing import text_frame

        return text_frame(f"{self.render_text(state)}\nscore {score:g}")

    @python_only
    def heuristics(self) -> Mapping[str, Mapping[str, float]]:
        """Each built-in heuristic, as weights on features. A feature is `{name: 1}`."""
        return {}

    @python_only
    def weighted_features(self, weights: Mapping[str, float]) -> Any:
        """The Evaluator for a weighted sum of the features in `heuristics`."""
        raise PlygroundError(f"{type(self).__name__} has no built-in heuristics.")

    @python_only
    def training_defaults(self) -> Mapping[str, Any]:
        """The `network`, `reward_scale` or `exploration` for a learner whose config has none."""
        return {}

    @python_only
    def _example_results(self) -> dict[str, Any]:
        """Where a state is in what each method returns, so that compiled rules know its shape."""
        start = self.initial_state()
        alone = dict.fromkeys(("initial_state", "sample", "canonical"), start)
        pairs = dict.fromkeys(("apply", "outcome"), (start, None))
        return {**alone, **pairs, "attempt": (None, start, None)}

    # Conveniences for Python callers.

    @python_only
    def legal_actions(self, state: State) -> list[int]:
        """The actions that the player to move may take."""
        return [int(action) for action in np.flatnonzero(self.action_mask(state))]

    @python_only
    def action_mask(self, state: State) -> NDArray[np.bool_]:
        """Whether each action is legal. None is, unless a player is to move."""
        mask = np.zeros(self.num_actions, np.bool_)
        if self.to_move(state) >= 0:
            self.write_mask(state, mask)
        return mask

    @python_only
    def outcomes(self, state: State) -> list[tuple[State, float]]:
        """Every outcome of chance with its probability. Empty unless chance is to move."""
        count = self.outcome_count(state) if self.to_move(state) == CHANCE else 0
        return [self.outcome(state, index) for index in range(count)]

    @python_only
    def observation(self, state: State) -> Array:
        """A state's observation, as a new array."""
        out = np.zeros(self.observation_space.shape or (), self.observation_space.dtype)
        self.observe(state, out)
        return out

    @python_only
    def offers(self, method: str) -> bool:
        """Whether this game has its own version of an optional method."""
        own = getattr(type(self), method)
        return getattr(own, "__wrapped__", own) is not getattr(Game, method)


AnyGame = Game[Any]


def extras_of(game: AnyGame) -> Mapping[str, Any]:
    """A function, since a public attribute could clash with one of a user's game."""
    return game._extras


@jit
@inline
def sign_for(game: AnyGame, mover: int, player: int) -> float:
    """What one of `mover`'s points is worth to `player`."""
    return 1.0 if game.players == 1 or mover == player else -1.0
