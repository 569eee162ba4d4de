"""From a config and a game to the network to train, and the way to explore."""

import statistics
from typing import Any, NamedTuple

from plyground.core.game import AnyGame
from plyground.core.grid import Grid
from plyground.core.shaping import users_reward
from plyground.envs.action_space import reward_name
from plyground.models.model import ModelInfo
from plyground.models.ntuple.grid_reader import table_sizes
from plyground.models.ntuple.model import (
    GridNetwork,
    GridTuples,
    NTupleNetwork,
    TileTuples,
    Tuples,
    describe_grid,
    own_reader,
)
from plyground.train.td.config import TDConfig
from plyground.train.td.kernel import NEVER, Variety
from plyground.train.td.survey import Survey
from plyground.train.td.tuples import grid_tuples, tile_tuples
from plyground.util.errors import PlygroundError

_EXPLORATION = 0.15
#: Where play can go round in circles, a reward must be worth more the sooner it comes.
_DISCOUNT_OF_CIRCLES = 0.99


class Design(NamedTuple):
    kind: type[NTupleNetwork]
    architecture: Tuples
    discount: float
    variety: Variety
    coherence_from: float

    def network(self, game: AnyGame) -> NTupleNetwork:
        info = ModelInfo(
            kind=self.kind.kind,
            env=game.env_id,
            env_kwargs=dict(game.arguments),
            discount=self.discount,
            reward=reward_name(game),
            architecture=self.architecture.model_dump(mode="json"),
        )
        return self.kind(info)


def design(config: TDConfig, game: AnyGame) -> Design:
    keys = {"size": Grid.of(game).shape, "precision": config.precision.lower()}
    return (_for_tiles if own_reader(game) else _for_grid)(config, game, keys)


def _for_tiles(config: TDConfig, game: AnyGame, keys: dict[str, Any]) -> Design:
    if config.value_bound:
        raise PlygroundError(f"A network for {game.env_id} takes no value_bound.")
    sets = own_reader(game).named_sets(keys["size"])
    keys |= {"tuples": tile_tuples(config.tuples, keys["size"], sets), "stages": config.stages}
    variety = Variety(config.opening_moves or 0, config.exploration or 0.0, NEVER, NEVER)
    architecture, discount = TileTuples.check(keys, "The network"), _given(config.discount, 1.0)
    return Design(NTupleNetwork, architecture, discount, variety, config.coherence_from or 0.0)


def _for_grid(config: TDConfig, game: AnyGame, keys: dict[str, Any]) -> Design:
    if config.stages or config.downgrade_tile:
        raise PlygroundError(f"stages and downgrade_tile are for 2048, not {game.env_id}.")
    if config.restart_tiles and not game.offers("statistic"):
        raise PlygroundError(f"restart_tiles needs a statistic, which {game.env_id} does not have.")
    keys |= describe_grid(game)
    survey = Survey(game)
    keys |= {"tuples": grid_tuples(config.tuples, Grid.of(game), survey)}
    keys |= {
        "turns": sorted(survey.turns) or [0],
        "bound": _given(config.value_bound, 0.0 if users_reward(game) else survey.bound),
    }
    if 0 < keys["bound"] <= abs(config.initial_value):
        raise PlygroundError(f"initial_value must lie within the value_bound of {keys['bound']:g}.")
    small = GridTuples.check(keys | {"table_bits": 1}, "The network")
    fitting = (
        bits
        for bits in range(30, 0, -1)
        if len(small.turns) * sum(table_sizes(small.tuples, small.levels, bits))
        <= config.max_weights
    )
    if (bits := next(fitting, None)) is None:
        raise PlygroundError(f"max_weights is too small for {len(small.tuples)} tuples.")
    discount = _given(config.discount, _DISCOUNT_OF_CIRCLES if survey.may_not_end else 1.0)
    architecture = small.model_copy(update={"table_bits": bits})
    coherence_from = _given(config.coherence_from, 1.0 if small.bound else 0.0)
    return Design(GridNetwork, architecture, discount, _variety(config, survey), coherence_from)


def _variety(config: TDConfig, survey: Survey) -> Variety:
    usual, longest = statistics.fmean(survey.lengths), max(*survey.lengths, 1)
    opening_moves, exploration = round(usual), _EXPLORATION
    if survey.game.players == 1 and survey.has_chance:
        # Chance varies the games already, and one random move can lose a long one.
        opening_moves, exploration = 0, min(exploration, 1 / max(usual, 1))
    return Variety(
        _given(config.opening_moves, opening_moves),
        _given(config.exploration, exploration),
        exploring_moves=NEVER if survey.may_not_end else longest,
        longest=10 * longest if survey.may_not_end else NEVER,
    )


def _given(value: Any, default: Any) -> Any:
    return default if value is None else value
