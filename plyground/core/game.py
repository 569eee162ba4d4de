"""The Game protocol: pure rules over immutable states. Everything else derives from it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from plyground.core.moves import NO_LEGAL_ACTION, FromLegalActions, TriedMoves
from plyground.core.seam import CompiledRules, PythonRules
from plyground.jit import Compiled, inline, is_compiled, jit, python_default, python_only
from plyground.jit.functions import is_ours
from plyground.jit.objects import interpreted, layout_of
from plyground.util.errors import unknown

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


class Game(TriedMoves, Generic[State]):
    """The rules of a game for one player, or of a zero-sum game for two.

    Set `num_actions` and `observation_space`, and write the first five methods, or
    `legal_actions` in place of `is_legal`. A game with chance adds `outcome_count` and `outcome`.
    The rest have defaults. States never change. Inherit from `Compiled` too, and the game runs as
    machine code.
    """

    #: The actions are the whole numbers below this.
    num_actions: int
    #: A Box, Discrete, MultiBinary or MultiDiscrete.
    observation_space: Space[Any]
    #: 1, or 2 for a zero-sum game.
    players = 1
    reward_kind = SCORE

    #: False states that the players know all that the observation leaves out, so planners may too.
    hidden_information: bool | None = None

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

    #: Whether compiled rules need ints of 128 bits. The check before their first use sets it, if
    #: it sees ints outgrow 64.
    wide_ints = False

    #: A plain Gymnasium env has neither: it can only be stepped, and it counts its own steps.
    has_rules = has_afterstates = True

    #: The id that `make_game` made this game from, and its `arguments`.
    env_id = ""
    arguments: Mapping[str, Any] = {}
    #: What `register_game` was given beside the rules, such as its grid and view. With
    #: them is the function that draws its picture, so that the rules import no view.
    env_extras: Mapping[str, Any] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        if _writes(cls, "legal_actions"):
            for name, member in vars(FromLegalActions).items():
                if not (name.startswith("__") or _writes(cls, name)):
                    setattr(cls, name, member)
        cls.tries_every_action = not _writes(cls, "list_candidates")
        super().__init_subclass__(**kwargs)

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

    @python_default
    def legal_actions(self, state: State) -> list[int]:
        """The actions that the player to move may take.

        Write this in place of `is_legal` if few of the actions are legal at once, and a search
        spends nothing on the others. It may give a list or a tuple, in any order.
        """
        return [int(action) for action in np.flatnonzero(self.action_mask(state))]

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
        raise ValueError(NO_LEGAL_ACTION)

    # Optional extras.

    def is_goal(self, state: State) -> bool:
        """Whether an episode stops here although the rules would let play go on."""
        return False

    @inline
    def canonical(self, state: State) -> State:
        """One state for all those that differ only by a symmetry, so the solver keeps one."""
        return state

    def statistic(self, state: State) -> int:
        """The number that `statistic_name` names, such as the largest tile."""
        return 0

    @python_only
    def from_observation(self, observation: Array) -> State:
        """The state that an observation shows. With it, policies take any observation.

        A compiled game may add `read_observation(observation)`, a quick form that raises nothing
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
        if "picture" in self.env_extras:
            return np.asarray(self.env_extras["picture"](self, state, score))
        from plyground.core.drawing import text_frame

        return text_frame(f"{self.render_text(state)}\nscore {score:g}")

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
    def action_mask(self, state: State) -> NDArray[np.bool_]:
        """Whether each action is legal. None is, unless a player is to move."""
        mask = np.zeros(self.num_actions, np.bool_)
        if self.to_move(state) >= 0:
            self._callee().write_mask(state, mask)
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
        self._callee().observe(state, out)
        return out

    @python_only
    def offers(self, method: str) -> bool:
        """Whether this game has its own version of an optional method."""
        return _writes(type(self), method)

    # The seam.

    @python_only
    def _stand_in(self) -> Compiled | None:
        """What kernels hold in place of a user's game. They inline ours, and subclasses of ours."""
        if not is_compiled(self):
            return PythonRules(self)
        if any(is_ours(base) and Game in base.__mro__[1:] for base in type(self).__mro__):
            return None
        states = getattr(layout_of(self), "states", None)
        return CompiledRules(self, states.example if states else interpreted(self).initial_state())

    @python_only
    def _callee(self) -> Any:
        """A compiled game's stand-in, whose methods need no more compiling."""
        return getattr(vars(self).get("_layout"), "stand_in", None) or self


def _writes(cls: type, method: str) -> bool:
    own = getattr(cls, method)
    return getattr(own, "__wrapped__", own) is not getattr(Game, method)


AnyGame = Game[Any]


@jit
@inline
def sign_for(game: AnyGame, mover: int, player: int) -> float:
    """What one of `mover`'s points is worth to `player`."""
    return 1.0 if game.players == 1 else 1.0 - 2 * (mover != player)  # No branch to mispredict.
