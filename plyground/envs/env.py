"""Any Game as a Gymnasium env."""

import copy
import operator
from collections.abc import Mapping
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from plyground.core.actor import Actor
from plyground.core.episodes import NEXT_SEAT, NO_LIMIT, RANDOM_SEAT, Episodes, Opposed
from plyground.core.game import AnyGame, Array
from plyground.core.points import points_of
from plyground.core.shaping import observation_space_of, observer_of
from plyground.core.starts import Curriculum
from plyground.envs.action_space import make_action_space
from plyground.envs.display import EnvWindow
from plyground.envs.outputs import LoneEpisode, refuse_looking_ahead
from plyground.util.errors import PlygroundError, brief, check_choice, check_int

RENDER_MODES = ["ansi", "rgb_array", "human"]
_SEATINGS = {"random": RANDOM_SEAT, "rotate": NEXT_SEAT}


def make_episodes(
    game: AnyGame,
    count: int,
    *,
    opponent: Actor | Literal["self"] | None = None,
    seat: int | str | None = None,
    max_illegal_moves: int = 100,
    on_illegal: str = "ignore",
    max_steps: int = NO_LIMIT,
    starts: Curriculum | None = None,
) -> Episodes:
    """Check the arguments that every env shares, and set up its episodes."""
    on_illegal = check_choice("on_illegal", on_illegal, ("ignore", "terminate", "raise"))
    if seat not in (None, *_SEATINGS, *range(game.players)):
        seats = "0 or 1" if game.players <= 2 else f"from 0 to {game.players - 1}"
        raise PlygroundError(f"seat must be 'random', 'rotate', or {seats}, not {brief(seat)}.")
    rules: dict[str, Any] = {
        "max_illegal_moves": check_int("max_illegal_moves", max_illegal_moves, 1),
        "illegal_terminates": on_illegal == "terminate",
        "max_steps": max_steps,
        "curriculum": starts,
    }
    if opponent == "self" and seat not in (None, "random"):
        raise PlygroundError("With opponent='self' the caller moves for every seat: give no seat.")
    if opponent == "self" or game.players == 1:
        return Episodes(game, count, **rules)
    if seat is None:
        seat = "random" if game.players == 2 else "rotate"
    rules["seat"] = _SEATINGS[seat] if isinstance(seat, str) else int(seat)
    return Opposed(Episodes(game, count, **rules), opponent or Actor(game))


def check_render_mode(mode: str | None) -> str | None:
    return None if mode is None else check_choice("render_mode", mode, RENDER_MODES)


def window_for(mode: str | None, game: AnyGame) -> EnvWindow | None:
    return EnvWindow(game.env_id or type(game).__name__) if mode == "human" else None


def stream_seed(generator: np.random.Generator) -> int:
    """Where an env's own stream starts, given the generator that Gymnasium seeded."""
    return int(generator.integers(2**63))


def begin_episode(episodes: Episodes, index: int, options: Mapping[str, Any] | None) -> None:
    if options:
        episodes.start(index, episodes.game.from_options(options))
    else:
        episodes.restart(index)


def illegal_action(game: AnyGame, state: Any, action: int) -> PlygroundError:
    return PlygroundError(
        f"Action {action} is illegal here. The legal actions are {game.legal_actions(state)}."
    )


def render_episode(episodes: Episodes, index: int, mode: str | None) -> Any:
    if mode is None:
        return None
    state, score = episodes.states.get(index), float(episodes.scores[index])
    if mode == "ansi":
        return f"{episodes.game.render_text(state)}\nscore {score:,.15g}\n"
    return episodes.game.render_image(state, score)


class GameEnv(gym.Env[Any, Any]):
    """One game as a Gymnasium env. docs/environments.md gives each game's spaces and arguments.

    ## Info
    `action_mask` (int8) and `score` for the position returned, and the game's statistic.

    ## Episode end
    The end of the game terminates. An illegal action changes nothing and gives reward 0, and
    `max_illegal_moves` in a row truncate, unless `on_illegal` is "terminate" or "raise".
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 8}  # noqa: RUF012

    def __init__(self, game: AnyGame, render_mode: str | None = None, **rules: Any) -> None:
        if rules.get("opponent") == "self":
            raise PlygroundError(
                "opponent='self' needs a batch: use gymnasium.make_vec, even for one game, or "
                "plyground.pettingzoo.aec_env."
            )
        self.game = game
        self.episodes = make_episodes(game, 1, **rules)
        self.render_mode = check_render_mode(render_mode)
        self._window = window_for(self.render_mode, game)
        self.action_space = make_action_space(game)
        # A copy, since a space holds a generator.
        self.observation_space = copy.deepcopy(observation_space_of(game))
        self._raises_on_illegal = rules.get("on_illegal", "").lower() == "raise"
        self._seeded_from: np.random.Generator | None = None
        self._episode = LoneEpisode(self.episodes)
        #: What last came through any wrappers.
        self.last_action = -1

    @property
    def state(self) -> Any:
        """The current state, for the methods of `game`. It is immutable."""
        self._require_reset()
        return self.episodes.states.get(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=None if seed is None else check_int("seed", seed, 0, 2**128))
        if self.np_random is not self._seeded_from:
            self.episodes.streams.seed(0, stream_seed(self.np_random))
        if seed is not None:
            self.episodes.seed_seats(0, seed)
        begin_episode(self.episodes, 0, options)
        self._seeded_from = self.np_random
        return self._present(*self._episode.show())

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if type(action) is not int or not 0 <= action < self.game.num_actions:
            action = self._checked(action)
        if self._seeded_from is None:
            self._require_reset()
        if self._raises_on_illegal and not self.action_masks()[action]:
            raise illegal_action(self.game, self.state, action)
        self.last_action = action
        reward, terminated, truncated, score, statistic = self._episode.step(action)
        observation, info = self._present(score, statistic)
        return observation, reward, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are legal now, as sb3-contrib asks for it."""
        return self.game.action_mask(self.state)

    def afterstate(self, action: int) -> tuple[Array, float]:
        """The observation after a legal action and before any chance, and the move's points."""
        state, points = self._look_ahead(action)
        return observer_of(self.game).observation(state), points

    def chance_outcomes(self, action: int) -> list[tuple[Array, float]]:
        """Each observation that chance can turn a legal action into, with its probability."""
        state, _ = self._look_ahead(action)
        outcomes = self.game.outcomes(state) or [(state, 1.0)]
        observer = observer_of(self.game)
        return [(observer.observation(outcome), chance) for outcome, chance in outcomes]

    def render(self) -> Any:
        self._require_reset()
        if self._window is None:
            return render_episode(self.episodes, 0, self.render_mode)
        if self._window.is_wanted:
            frame = render_episode(self.episodes, 0, "rgb_array")
            self._window.show(frame, self.metadata["render_fps"])
        return None

    def close(self) -> None:
        if self._window:
            self._window.close()

    def _drop_opponent(self) -> None:
        """Stop at every player's turn, as a batch with `opponent="self"` does."""
        limits = ("max_illegal_moves", "illegal_terminates")
        self.episodes = Episodes(self.game, 1, **{n: getattr(self.episodes, n) for n in limits})
        self._episode, self._seeded_from = LoneEpisode(self.episodes), None

    def _drop_starts(self) -> None:
        """Start every episode at the opening, as an evaluation does."""
        if self.episodes.has_starts:
            self.episodes.python["curriculum"] = None
            self.episodes = self.episodes.resized(1)
            self._episode, self._seeded_from = LoneEpisode(self.episodes), None

    def _present(self, score: float, statistic: int) -> tuple[Any, dict[str, Any]]:
        if self._window is not None:
            self.render()
        observation = self._episode.observation.copy()
        info = {"action_mask": self._episode.mask.copy(), "score": score}
        if name := self.game.statistic_name:
            info[name] = statistic
        return observation if observation.ndim else observation[()], info

    def _look_ahead(self, action: int) -> tuple[Any, float]:
        refuse_looking_ahead(self.game)
        action = self._checked(action)
        if not self.action_masks()[action]:
            raise illegal_action(self.game, self.state, action)
        afterstate, points = self.game.apply(self.state, action)
        return afterstate, points_of(self.game, points, self.game.to_move(self.state))

    def _checked(self, action: Any) -> int:
        try:
            if 0 <= (index := operator.index(action)) < self.game.num_actions:
                return index
        except TypeError:
            pass
        raise PlygroundError(
            f"An action is a whole number from 0 to {self.game.num_actions - 1}, "
            f"not {brief(action)}."
        )

    def _require_reset(self) -> None:
        if self._seeded_from is None:
            raise gym.error.ResetNeeded("Call reset() before using the env.")
