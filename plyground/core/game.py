"""The Game protocol: pure rules over immutable states. Everything else derives from it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from plyground.core.moves import NO_LEGAL_ACTION, FromLegalActions, TriedMoves
from plyground.core.points import Points, is_per_player
from plyground.core.seam import CompiledRules, PythonRules
from plyground.jit import Compiled, inline, is_compiled, jit, python_default, python_only
from plyground.jit.functions import is_ours
from plyground.jit.objects import interpreted, layout_of
from plyground.util.errors import PlygroundError, check_int, unknown

State = TypeVar("State")
Array = NDArray[Any]

#: What `Game.to_move` returns when no player moves.
CHANCE = -1
TERMINAL = -2

RewardKind = Literal["score", "log_score", "survival"]
#: The ways to turn a move's points into a reward.
REWARD_KINDS: tuple[RewardKind, ...] = ("score", "log_score", "survival")
SCORE, LOG_SCORE, SURVIVAL = range(3)
#: How many turns of chance may come before the first move, whose points show their form.
_OPENING_CHANCE = 1_000


@jit
@inline
def shape_reward(kind: int, points: float) -> float:
    if kind == SCORE:
        return points
    return math.log2(1.0 + points) if kind == LOG_SCORE else 1.0


class Game(TriedMoves, Generic[State]):
    """The rules of a turn-based game.

    Set `num_actions` and `observation_space`, and write the first five methods, or
    `legal_actions` in place of `is_legal`. A game with chance adds `outcome_count` and `outcome`.
    One that hides something writes `observe_as` in place of `observe`, and `resample`.
    The rest have defaults. States never change. Inherit from `Compiled` too, and the game runs as
    machine code.
    """

    #: The actions are the whole numbers below this.
    num_actions: int
    #: A Box, Discrete, MultiBinary or MultiDiscrete.
    observation_space: Space[Any]
    #: From 1 to 16.
    players = 1
    #: Whether points are a tuple with a number for each player. It is set for you, from the
    #: number of players and the first move's points.
    points_per_player: int = False
    no_points: Points = 0.0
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
        nearest = next(vars(one) for one in cls.__mro__ if vars(one).keys() & _OBSERVERS)
        if "observe" not in nearest:
            cls.observe = observe_as_mover  # type: ignore[method-assign]
        cls.tries_every_action = not _writes(cls, "list_candidates")
        super().__init_subclass__(**kwargs)

    # The rules.

    def initial_state(self) -> State:
        """The start. A random start is a state in which chance moves."""
        raise NotImplementedError

    def to_move(self, state: State) -> int:
        """A player's number, from 0, or CHANCE, or TERMINAL when the game is over."""
        raise NotImplementedError

    def is_legal(self, state: State, action: int) -> bool:
        """Whether the player to move may take this action."""
        raise NotImplementedError

    def apply(self, state: State, action: int) -> tuple[State, Points]:
        """The afterstate of a legal action, before any chance, and the points.

        A single number is the mover's, and with two players the other loses as much. A tuple has
        a number for each player, which three or more need.
        """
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

    # Hidden information.

    @inline
    def observe_as(self, state: State, player: int, out: Array) -> None:
        """Write what this player sees of any state. Writing it says that the game hides things."""
        self.observe(state, out)

    def resample(self, state: State, player: int, seed: int) -> State:
        """A state that `player` cannot tell from this one, with what it cannot see drawn afresh.

        `seed` is a random whole number below 2**62, and must decide the result.
        """
        return state

    # Chance.

    def outcome_count(self, state: State) -> int:
        """How many outcomes chance has here."""
        return 0

    def outcome(self, state: State, index: int) -> tuple[State, float]:
        """One outcome of chance, and its probability."""
        return state, 0.0

    def chance_points(self, state: State, outcome: State) -> Points:
        """Player 0's points, or each player's, when chance leads from `state` to `outcome`."""
        return self.no_points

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
    def render_text_as(self, state: State, player: int) -> str:
        """What this player sees, as text, in a game that hides something. By default, its array."""
        seen = np.array2string(self.observation_for(state, player), precision=3, threshold=10_000)
        return f"What player {player} observes:\n{seen}"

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
        self._find_form_of_points()
        points = (None,) * self.players if self.points_per_player else None
        alone = dict.fromkeys(("initial_state", "sample", "canonical", "resample"), start)
        scoring = {"apply": (start, points), "attempt": (None, start, points)}
        return {**alone, **scoring, "chance_points": points, "outcome": (start, None)}

    @python_only
    def _find_form_of_points(self) -> None:
        """Set `points_per_player`, once. Every later move is held to it."""
        if "no_points" in vars(self) or is_built_in(self):
            return
        vars(self)["no_points"] = 0.0
        if self.points_per_player or self.players > 2 or _opens_with_a_tuple(self):
            vars(self).update(points_per_player=True, no_points=(0.0,) * self.players)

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
        """A state's observation, as a new array. Where players see apart, it is the mover's."""
        out = np.zeros(self.observation_space.shape or (), self.observation_space.dtype)
        self._callee().observe(state, out)
        return out

    @python_only
    def observation_for(self, state: State, player: int) -> Array:
        """What this player sees of a state, as a new array."""
        if not self.offers("observe_as"):
            return self.observation(state)
        out = np.zeros(self.observation_space.shape or (), self.observation_space.dtype)
        self._callee().observe_as(state, check_int("player", player, 0, self.players - 1), out)
        return out

    @python_only
    def declares_hidden(self) -> bool:
        """Whether the game says that it hides something."""
        if self.hidden_information is None:
            return self.offers("observe_as") or self.offers("resample")
        return bool(self.hidden_information)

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
        if is_built_in(self):
            return None
        self._find_form_of_points()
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
_OBSERVERS = {"observe", "observe_as"}


def observe_as_mover(self: AnyGame, state: Any, out: Array) -> None:
    """The `observe` of a game that writes `observe_as`."""
    self.observe_as(state, max(self.to_move(state), 0), out)


def is_built_in(game: AnyGame) -> bool:
    """Whether its class is one of ours, or a subclass of one."""
    return any(is_ours(base) and Game in base.__mro__[1:] for base in type(game).__mro__)


def _opens_with_a_tuple(game: AnyGame) -> bool:
    plain = object.__new__(type(game)) if isinstance(game, Compiled) else game
    if isinstance(game, Compiled):  # A copy that runs as Python, so that nothing compiles yet.
        vars(plain).update(Compiled.__getstate__(game), _layout=None)
    with suppress(Exception), np.errstate(all="ignore"):  # The checks will say what is wrong.
        state = plain.initial_state()
        for _ in range(_OPENING_CHANCE):
            if plain.to_move(state) != CHANCE:
                return is_per_player(plain.apply(state, plain.random_action(state, 0.0))[1])
            state = plain.sample(state, 0.5)
    return False


def refuse_points_per_player(game: AnyGame, who: str, instead: str) -> None:
    """For an algorithm that needs one player, or two of whom one loses what the other gains."""
    if game.points_per_player:
        name = game.env_id or type(game).__name__
        has = f"has {game.players} players" if game.players > 2 else "gives each its own points"
        if game.players <= 2:
            instead += " If the game does fit, give its points as a single number, the mover's."
        raise PlygroundError(
            f"{who} needs one player, or two in a zero-sum game, and {name} {has}. {instead}"
        )


@jit
@inline
def sign_for(game: AnyGame, mover: int, player: int) -> float:
    """What one point of `mover`'s move is worth to `player`, as `points_of` counts it."""
    if game.players == 1 or game.points_per_player:
        return 1.0
    return 1.0 - 2 * (mover != player)  # No branch to mispredict.
