"""Any game of several players as a PettingZoo AEC env. It needs the `pettingzoo` extra."""

import copy
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from plyground.core.game import TERMINAL, AnyGame
from plyground.core.play import Playthrough
from plyground.core.points import points_of
from plyground.core.shaping import UsersReward, make_observer, make_reward
from plyground.envs.env import RENDER_MODES, check_render_mode, illegal_action, window_for
from plyground.envs.hidden.gate import audit_for, refuse_hidden
from plyground.envs.registry import make_game
from plyground.util.errors import PlygroundError, check_choice, check_int, import_extra

if TYPE_CHECKING:
    from pettingzoo import AECEnv
else:
    AECEnv = import_extra("pettingzoo", "pettingzoo").AECEnv

__all__ = ["aec_env"]

#: Seats, each with an amount.
_Payments = tuple[tuple[int, float], ...]
_WOULD_SHOW = "With no observe_as, aec_env would show the mover's observation to every agent."


def aec_env(
    id: str = "Isolation-v0",
    *,
    render_mode: str | None = None,
    on_illegal: str = "ignore",
    max_illegal_moves: int = 100,
    **arguments: Any,
) -> "GameAECEnv":
    """A registered game of several players, with that game's `arguments`, as an AEC env.

    The agents are `player_0`, `player_1` and so on. Each sees a dict of its `observation` and an
    `action_mask`, which is empty out of turn, and is rewarded with its own points. A game with
    hidden information needs `observe_as`.

    on_illegal: "ignore" has the same agent move again, "terminate" ends the game and costs it a
        point, and "raise" raises.
    max_illegal_moves: so many in a row truncate the game.
    """
    return GameAECEnv(make_game(id, **arguments), render_mode, on_illegal, max_illegal_moves)


class GameAECEnv(AECEnv):  # type: ignore[misc]
    """The agents are `player_0`, `player_1` and so on, each rewarded with its own points.

    ## Observations
    A dict of the agent's `observation` and an int8 `action_mask`, which is empty out of turn.

    ## Illegal actions
    One changes nothing and the same agent moves again; `max_illegal_moves` in a row truncate.
    With `on_illegal="terminate"` it ends the game and costs one point, and "raise" raises.
    """

    def __init__(
        self, game: AnyGame, render_mode: str | None, on_illegal: str, max_illegal_moves: int
    ) -> None:
        super().__init__()
        if game.players == 1:
            raise PlygroundError(f"{game.env_id} has one player. Make it with gymnasium.make.")
        if not game.offers("observe_as"):
            refuse_hidden(game, _WOULD_SHOW)
        self.game = game
        self._observer, self._reward = make_observer(game), make_reward(game)
        self._audit = audit_for(game, _WOULD_SHOW)
        self.render_mode = check_render_mode(render_mode)
        self.on_illegal = check_choice("on_illegal", on_illegal, ("ignore", "terminate", "raise"))
        self.max_illegal_moves = check_int("max_illegal_moves", max_illegal_moves, 1)
        self.metadata: dict[str, Any] = {
            "name": game.env_id,
            "render_modes": RENDER_MODES,
            "render_fps": 2,
            "is_parallelizable": False,
        }
        self.possible_agents = [f"player_{seat}" for seat in range(game.players)]
        self.observation_spaces = {
            agent: gym.spaces.Dict(
                observation=copy.deepcopy(self._observer.observation_space),
                action_mask=gym.spaces.Box(0, 1, (game.num_actions,), np.int8),
            )
            for agent in self.possible_agents
        }
        self.action_spaces = {
            agent: gym.spaces.Discrete(game.num_actions) for agent in self.possible_agents
        }
        if not game.declares_hidden():
            self.state_space = copy.deepcopy(self._observer.observation_space)
        self._generator = np.random.default_rng()
        self._window = window_for(self.render_mode, game)
        self._was_reset = False

    def observation_space(self, agent: str) -> gym.spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        if seed is not None:
            self._generator = np.random.default_rng(check_int("seed", seed, 0, 2**128))
        # PettingZoo's own tests pass this key to every env.
        options = {name: value for name, value in (options or {}).items() if name != "options"}
        state = self.game.from_options(options) if options else self.game.initial_state()
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.truncations = dict.fromkeys(self.agents, False)
        self._played = Playthrough(self.game, self._draw, state)
        self._illegal_run, self._was_reset = 0, True
        dealt = tuple(enumerate(map(self._played.score, range(self.game.players))))
        # PettingZoo pays nothing at a reset, so what the deal scored waits for the first step.
        is_over = self._played.mover == TERMINAL
        self._owed: _Payments = () if is_over else dealt
        self._hand_out(has_moved=is_over)

    def step(self, action: Any) -> None:
        self._require_reset()
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        if isinstance(action, np.ndarray) and not action.ndim:
            action = action.item()
        action = check_int("An action", action, 0, self.game.num_actions - 1)
        if self._audit:
            self._audit.check_move(self.position, action)
        legal = self._played.allows(action)
        if not legal and self.on_illegal == "raise":
            raise illegal_action(self.game, self.position, action)
        bonus = self._bonus(action) if legal and isinstance(self._reward, UsersReward) else ()
        if legal:
            self._played.play(action)
        elif self.on_illegal == "terminate":
            self._played.forfeit(1.0)
        self._illegal_run = 0 if legal else self._illegal_run + 1
        self.truncations = dict.fromkeys(self.agents, self._illegal_run >= self.max_illegal_moves)
        self._cumulative_rewards[agent] = 0.0
        self._hand_out(has_moved=legal or self.on_illegal == "terminate", bonus=bonus + self._owed)
        self._owed = ()

    @property
    def position(self) -> Any:
        """The game's own state, hidden parts and all, for `game`'s methods and `Policy.act`."""
        return self._played.state

    def observe(self, agent: str) -> dict[str, Any]:
        self._require_reset()
        seat = self.possible_agents.index(agent)
        mask = self.game.action_mask(self.position) & (self.game.to_move(self.position) == seat)
        seen = self._observer.observation_for(self.position, seat)[()]
        return {"observation": seen, "action_mask": mask.astype(np.int8)}

    def state(self) -> Any:
        self._require_reset()
        if self.game.declares_hidden():
            raise NotImplementedError(
                f"{self.game.env_id} has hidden information, so no one observation is its state. "
                "For a central critic, stack what observe(agent) gives each agent."
            )
        return self._observer.observation(self.position)[()]

    def render(self) -> Any:
        self._require_reset()
        if self._window:
            if self._window.is_wanted:
                frame = self.game.render_image(self.position, self._played.score(0))
                self._window.show(frame, self.metadata["render_fps"])
            return None
        if self.render_mode == "rgb_array":
            return self.game.render_image(self.position, self._played.score(0))
        return self.game.render_text(self.position) + "\n" if self.render_mode else None

    def close(self) -> None:
        if self._window:
            self._window.close()

    def _draw(self) -> float:
        return self._generator.random()

    def _bonus(self, action: int) -> _Payments:
        """The seats that a user's reward pays for this move beyond its points, and how much."""
        afterstate, won = self.game.apply(self.position, action)
        points = points_of(self.game, won, mover := self._played.mover)
        bonus = float(self._reward.of_move(self.position, action, afterstate, points) - points)
        return (mover, bonus), *[(1 - mover, -bonus)] * (not self.game.points_per_player)

    def _hand_out(self, has_moved: bool, bonus: _Payments = ()) -> None:
        """Each agent's reward and score, and the turn."""
        played, seats = self._played, list(enumerate(self.possible_agents))
        self.rewards = {agent: played.reward(seat) if has_moved else 0.0 for seat, agent in seats}
        for seat, amount in bonus:
            self.rewards[self.possible_agents[seat]] += amount
        self.infos = {agent: {"score": played.score(seat)} for seat, agent in seats}
        self.terminations = dict.fromkeys(self.agents, played.mover == TERMINAL)
        if played.mover != TERMINAL:
            self.agent_selection = self.possible_agents[played.mover]
        self._accumulate_rewards()
        if self._window:
            self.render()

    def _require_reset(self) -> None:
        if not self._was_reset:
            raise gym.error.ResetNeeded("Call reset() before using the env.")
