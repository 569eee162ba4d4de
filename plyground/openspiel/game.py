"""Any of OpenSpiel's turn-based or simultaneous games as a Game."""

import operator
import random
import textwrap
from typing import Any

from plyground.core.game import CHANCE, TERMINAL, Array, Game
from plyground.core.points import Points
from plyground.core.view import GameView
from plyground.openspiel.loading import checked_source, load, new_state, pyspiel
from plyground.openspiel.observing import Observer
from plyground.openspiel.resampling import resampler_for
from plyground.openspiel.states import OpenSpielState, replayed
from plyground.util.errors import PlygroundError
from plyground.util.limits import MAX_ACTIONS

_Type = pyspiel.GameType
_SEED_BITS = 2**31 - 1
_MOST_NAMED, _LINE = 48, 60


class OpenSpielGame(Game[OpenSpielState]):
    """One of OpenSpiel's games, whose parameters are the env's arguments."""

    states_are_histories = True

    def __init__(self, name: str, /, observation: str | None = None, **parameters: Any) -> None:
        self.source = checked_source(name, parameters)
        try:
            game = load(self.source)
            kind, start = game.get_type(), self.initial_state()
        except (RuntimeError, IndexError) as error:
            raise PlygroundError(f"OpenSpiel cannot make {name}: {error}") from None
        self.players, self.num_actions = game.num_players(), game.num_distinct_actions()
        if self.num_actions > MAX_ACTIONS:
            raise PlygroundError(
                f"OpenSpiel/{name}-v0 cannot be played here: it has {self.num_actions:,} actions, "
                f"and the limit is {MAX_ACTIONS:,}."
            )
        is_duel = self.players == 2 and kind.utility == _Type.Utility.ZERO_SUM
        self.points_per_player = self.players > 1 and not is_duel
        self.no_points = (0.0,) * self.players if self.points_per_player else 0.0
        self.pays_at_the_end = kind.reward_model == _Type.RewardModel.TERMINAL
        if is_duel and self.pays_at_the_end and game.max_utility() == 1:
            self.value_bound = 1.0
        #: In moves of the players. See `play_out`.
        self.longest_game = game.max_game_length()

        self.hidden_information = kind.information != _Type.Information.PERFECT_INFORMATION
        self.observer = Observer(self.source, self.hidden_information, observation)
        self.observation_space = self.observer.space
        self.observation_kinds = self.observer.kinds
        self.has_information_states = kind.provides_information_state_string
        self.resampler = resampler_for(name, game.get_parameters())
        has_chance = kind.chance_mode != _Type.ChanceMode.DETERMINISTIC or start.mover == CHANCE
        lists_outcomes = has_chance and not self.source.is_dealt_by_seed
        self.has = {
            "observe_as": self.hidden_information,
            "render_text_as": self.hidden_information,
            "resample": self.resampler is not None,
            "sample": has_chance,
            "chance_points": has_chance,
            "outcome": lists_outcomes,
            "outcome_count": lists_outcomes,
        }

    def offers(self, method: str) -> bool:
        return self.has.get(method, True) and super().offers(method)

    def initial_state(self) -> OpenSpielState:
        return OpenSpielState(self.source, new_state(self.source))

    def to_move(self, state: OpenSpielState) -> int:
        return state.mover

    def legal_actions(self, state: OpenSpielState) -> list[int]:
        return state.native.legal_actions() if state.mover >= 0 else []

    def is_legal(self, state: OpenSpielState, action: int) -> bool:
        return action in self.legal_actions(state)

    def write_mask(self, state: OpenSpielState, out: Array) -> None:
        out[self.legal_actions(state)] = True

    def random_action(self, state: OpenSpielState, uniform: float) -> int:
        actions = self.legal_actions(state)
        return actions[int(uniform * len(actions))]

    def apply(self, state: OpenSpielState, action: int) -> tuple[OpenSpielState, Points]:
        after = state.child(action)
        if self.pays_at_the_end and after.mover != TERMINAL:
            return after, self.no_points
        return after, self._points(state, after.native.returns(), state.mover)

    # Chance.

    def outcome_count(self, state: OpenSpielState) -> int:
        return len(state.outcomes())

    def outcome(self, state: OpenSpielState, index: int) -> tuple[OpenSpielState, float]:
        action, probability = state.outcomes()[index]
        return state.child(action), probability

    def sample(self, state: OpenSpielState, uniform: float) -> OpenSpielState:
        if self.source.is_dealt_by_seed:
            return replayed(self.source.seeded(uniform), [state.outcomes()[0][0]])
        for action, probability in state.outcomes():
            if probability > 0:
                picked, uniform = action, uniform - probability
                if uniform < 0:
                    break
        return state.child(picked)

    def chance_points(self, state: OpenSpielState, outcome: OpenSpielState) -> Points:
        if self.pays_at_the_end and outcome.mover != TERMINAL:
            return self.no_points
        return self._points(state, outcome.native.returns(), 0)

    # What the players see.

    def observe(self, state: OpenSpielState, out: Array) -> None:
        self.observer.write(state, max(state.mover, 0), out)

    def observe_as(self, state: OpenSpielState, player: int, out: Array) -> None:
        self.observer.write(state, player if self.hidden_information else max(state.mover, 0), out)

    def resample(self, state: OpenSpielState, player: int, seed: int) -> OpenSpielState:
        if self.resampler is None and self.hidden_information:
            raise PlygroundError(f"OpenSpiel has no sound resampler for {self.source.name}.")
        return self.resampler(state, player, random.Random(seed)) if self.resampler else state

    def render_text(self, state: OpenSpielState) -> str:
        return str(state.native).rstrip() + _choices(state)

    def render_text_as(self, state: OpenSpielState, player: int) -> str:
        if not self.hidden_information:
            return self.render_text(state)
        liked = self.observer.kind.replace("tensor", "string"), *self.observer.kinds
        strings = (one for one in liked if one.endswith("string") and one in self.observer.kinds)
        kind = next(strings, None)
        seen = (
            getattr(state.native, kind)(player) if kind else super().render_text_as(state, player)
        )
        return str(seen).rstrip() + (_choices(state) if player == state.mover else "")

    # What others look for by name.

    def information_state(self, state: OpenSpielState, player: int) -> str:
        """All that OpenSpiel says a player knows, of which a tensor may hold only a part."""
        return str(state.native.information_state_string(player))

    def play_out(self, state: OpenSpielState, word: int) -> Points:
        """The points, as chance gives them, of a random game from here, played in C++."""
        if self.source.is_dealt_by_seed and state.mover == CHANCE:
            state = self.sample(state, word / 2**63)
        seed = word & _SEED_BITS
        bots = [
            pyspiel.make_uniform_random_bot(seat, (seed + 1 + seat) & _SEED_BITS)
            for seat in range(self.players)
        ]
        return self._points(state, pyspiel.evaluate_bots(state.clone(), bots, seed), 0)

    def _points(self, before: OpenSpielState, returns: list[float], player: int) -> Points:
        """What has been gained since `before`: each player's, or in a duel this player's."""
        if not self.pays_at_the_end or before.mover == TERMINAL:
            returns = list(map(operator.sub, returns, before.native.returns()))
        return tuple(returns) if self.points_per_player else returns[player]


class TextView(GameView):
    """OpenSpiel's own text, since a tensor's planes do not say how a board should look."""

    grid = None


def _choices(state: OpenSpielState) -> str:
    """The legal actions' names, which depend on the state and so cannot be `action_name`'s."""
    actions = state.native.legal_actions() if state.mover >= 0 else []
    if not 0 < len(actions) <= _MOST_NAMED:
        return ""
    names = (f"{one}={state.native.action_to_string(one).strip()}" for one in actions)
    return "\n\n" + textwrap.fill(", ".join(names), _LINE, break_long_words=False)
