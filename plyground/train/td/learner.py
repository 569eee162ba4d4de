"""Training an n-tuple network by TD(0), TD(λ) and temporal coherence. See docs/training.md."""

import copy
import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from plyground.core.game import Array, refuse_points_per_player
from plyground.core.grid import Grid
from plyground.core.streams import derive_seed
from plyground.envs.hidden.gate import refuse_hidden
from plyground.envs.named_observations import refuse_users_observation
from plyground.envs.named_rewards import warn_of_asymmetry
from plyground.envs.registry import GAMES, game_arguments, make_game
from plyground.jit import is_compiled
from plyground.models.model import Model
from plyground.models.ntuple.model import NTupleNetwork, TileTuples
from plyground.policies.simple import Greedy
from plyground.train.curriculum import given_starts
from plyground.train.health import fault_in_tables
from plyground.train.run import Checkpoint, Run, restore_arrays
from plyground.train.td.config import TDConfig
from plyground.train.td.design import design
from plyground.train.td.evaluation import EvaluationGames
from plyground.train.td.kernel import NEVER, SLOTS, SelfPlay
from plyground.train.td.paths import Paths
from plyground.train.td.starting import copy_weights
from plyground.util.errors import PlygroundError
from plyground.util.limits import check_memory, count_cores

#: Table look-ups for each of four actions in a slice of work: a few hundredths of a second.
_SLICE_FEATURES = 3_200_000
#: Moves tried in a slice of a plain Python game.
_SLICE_ATTEMPTS = 2_000
#: A tile that fewer games than this reach is one that the network has not learned to play with.
_RARE = 0.1
#: Whole games behind each row of the log, if training plays none.
_SCORED_GAMES = 10
#: Under TC, a start's weight counts as having had errors of this many times its size, which
#: cancelled. At the full rate, the shipped network would at once lose half its score.
_SETTLED = 1_000
#: A thread's arrays that checkpoints of release 0.1 lack.
_NEWER_ARRAYS = ("ages", "windfalls", "tally")


class TDLearner:
    def __init__(self, config: TDConfig) -> None:
        if config.env not in GAMES:
            raise PlygroundError(f"td needs a game's rules, which {config.env} hides. Try ppo.")
        self.config = config
        self.game = game = make_game(config.env, **game_arguments(config.env, config.env_kwargs))
        refuse_points_per_player(game, "td", "Train alphazero, ppo or dqn.")
        refuse_hidden(game, "td picks moves by their true afterstates, and would cheat. Try ppo.")
        refuse_users_observation(game, "td")
        plan, starts = design(config, game), given_starts(config, game)
        size = math.prod(plan.architecture.weights_shape)
        features = len(plan.architecture.tuples) * len(Grid.of(game).symmetries)
        self.coherence_from = plan.coherence_from
        coherent = self.coherence_from < 1
        window = config.window or (16 if config.trace_decay else 1)
        workers = (config.workers or count_cores()) if is_compiled(game) else 1
        scratch = 8 * workers * SLOTS * (window + game.num_actions) * features
        check_memory("Training this network", (12 if coherent else 4) * size + scratch)

        self.network = plan.network(game)
        self.coherence = np.zeros(2 * size if coherent else 2, np.float32)
        self.has_tiles = isinstance(plan.architecture, TileTuples)
        # Threads share a reader of tiles, whose stages change for all at once, but not a grid's.
        self.values = self.network.learning_evaluator(game)
        self.players = []
        for index in range(workers):
            values = (
                self.network.learning_evaluator(game)
                if index and not self.has_tiles
                else self.values
            )
            paths = Paths(
                values.sums, self.coherence, SLOTS, window, config.trace_decay, plan.discount
            )
            self.players.append(SelfPlay(values, paths, plan.variety, config.restart_tiles, starts))
        #: If no training game starts at the opening, this plays some that do, and learns nothing.
        self.scorer = None
        if starts and starts.probability == 1:
            paths = Paths(self.values.sums, self.coherence, SLOTS, 1, 0.0, plan.discount)
            self.scorer = SelfPlay(self.values, paths, plan.variety, [])
        # Until the weights are promoted, no board is late enough for a later stage.
        self.stages: Array = getattr(self.values.reader, "stages", np.zeros(0, np.int64))
        self.stages[:] = NEVER
        self.recent_games, self.has_start = np.zeros(64), False
        is_scored = game.players == 2 and config.evaluations
        self.evaluation = EvaluationGames(config, self.values) if is_scored else None

    @property
    def model(self) -> Greedy:
        """The player so far, which reads only the stages that have been learned."""
        return Greedy(self.game, value=self.values)

    def start_from(self, model: Model) -> None:
        has_stages, self.has_start = copy_weights(model, self.network, self.game), True
        self.stages[:] = self.config.stages if has_stages else NEVER
        if self.coherence_from < 1:
            np.abs(self.network.weights.ravel(), out=self.coherence[1::2])
            self.coherence[1::2] *= _SETTLED

    def model_to_save(self) -> NTupleNetwork:
        """The network as it plays now. It shares its weights with the one that learns."""
        if not self.has_tiles:
            return self.network
        saved = copy.copy(self.network)
        architecture = saved.info.architecture | {"downgrade_tile": self._downgrade_tile()}
        if not self._is_promoted():
            architecture, saved.weights = architecture | {"stages": []}, saved.weights[:1]
        saved.info = saved.info.model_copy(update={"architecture": architecture})
        saved.architecture = TileTuples.check(architecture, "The network")
        return saved

    def train(self, run: Run) -> NTupleNetwork:
        config = self.config
        self._begin(run)
        weights, rates = self.network.weights, "learning_rate or coherence_rate"
        run.watch(lambda: fault_in_tables(weights, run.steps * (run.fraction >= 1), rates))
        with ThreadPoolExecutor(len(self.players)) as threads:
            for fraction in run.slices(self._checkpoint):
                if fraction >= config.promote_at:
                    self._promote()
                coherent = fraction >= self.coherence_from
                rate = config.coherence_rate if coherent else config.learning_rate
                rate *= 1 - config.anneal * fraction
                moves = self._slice_moves(run)
                jobs = [threads.submit(p.play, moves, rate, coherent) for p in self.players]
                for job in jobs:
                    job.result()
                run.steps += moves * len(self.players)
                if run.log_due():
                    self._log(run)
        self._promote()
        return self.model_to_save()

    def _begin(self, run: Run) -> None:
        if not is_compiled(self.game):
            warnings.warn(
                f"{self.config.env} runs as plain Python, so td learns it on one thread and about "
                "a hundred times more slowly. Let the game inherit from plyground.Compiled too.",
                stacklevel=1,
            )
        warn_of_asymmetry(self.game, "an n-tuple network")
        if checkpoint := run.restore():
            self._restore(*checkpoint)
        else:
            if not self.has_start:
                sums, start = self.values.sums, self.config.initial_value
                start = math.atanh(start / sums.bound) if sums.squashes else start
                self.network.weights[: 1 if self.has_tiles else None] = start / sums.features
            for index, player in enumerate(self.players):
                # A run that goes on from its weights alone must not meet its first games again.
                name = f"td thread {index}" + f" at step {run.steps}" * bool(run.steps)
                player.streams.seed(0, derive_seed(self.config.seed, name))
        if not (checkpoint and is_compiled(self.game)):
            for player in self.players:
                player.begin()
        # Compile before the clock starts.
        self.players[0].play(0, 0.0, False)
        if self.evaluation:
            self.evaluation.score(2)

    def _checkpoint(self) -> Checkpoint:
        arrays: dict[str, Array] = {"weights": self.network.weights, "coherence": self.coherence}
        arrays |= {"stages": self.stages, "recent_games": self.recent_games}
        for index, player in enumerate(self.players):
            arrays |= {f"thread{index}.{name}": array for name, array in player.arrays().items()}
        return arrays, {"architecture": self.network.info.architecture}

    def _restore(self, arrays: Any, notes: Any) -> None:
        live, own = self._checkpoint()
        if notes.get("architecture", own["architecture"]) != own["architecture"]:
            raise PlygroundError("Cannot resume: the game or its grid has changed since the start.")
        newer = {name: array for name, array in live.items() if name.endswith(_NEWER_ARRAYS)}
        restore_arrays(newer | arrays, live)

    def _slice_moves(self, run: Run) -> int:
        actions = max(self.game.num_actions, 4)
        moves = 4 * _SLICE_FEATURES // (actions * self.values.sums.features)
        moves = max(moves if is_compiled(self.game) else _SLICE_ATTEMPTS // actions, 1)
        if self.config.steps:  # Short runs need short slices, for schedules and the log.
            left = min(self.config.steps - run.steps, self.config.steps // 100 + 1)
            moves = min(moves, -(-left // len(self.players)))
        return -(-moves // SLOTS) * SLOTS

    def _is_promoted(self) -> bool:
        return bool(self.stages.tolist() == self.config.stages)

    def _promote(self) -> None:
        """Weight promotion: each later stage starts from what the first has learned."""
        if not self._is_promoted():
            self.network.weights[1:] = self.network.weights[0]
            self.stages[:] = self.config.stages

    def _log(self, run: Run) -> None:
        scorers = [self._whole_games(self.scorer, run)] if self.scorer else self.players
        games = np.sum([player.games for player in scorers], axis=0)
        if not (count := int(games.sum())):
            return
        score = sum(float(player.total_score[0]) for player in scorers) / count
        tallies = np.concatenate([player.paths.tally for player in self.players])
        for player in self.players:
            player.games[:] = player.total_score[:] = player.paths.tally[:] = 0
        self.recent_games[:] = self.recent_games / 2 + games
        if self.has_tiles:
            rates = {f"rate_{1 << e}": round(games[e:].sum() / count, 4) for e in range(11, 16)}
            run.log(games=count, mean_score=round(score, 1), **rates)
            return
        row = {"mean_score" if self.game.players == 1 else "first_player_lead": score}
        row["td_error"] = tallies["error"].sum() / max(tallies["count"].sum(), 1)
        row |= self.evaluation.score_if_due(run) if self.evaluation else {}
        run.log(games=count, **{name: float(f"{value:.6g}") for name, value in row.items()})

    def _whole_games(self, scorer: SelfPlay, run: Run) -> SelfPlay:
        scorer.games[:] = scorer.total_score[:] = scorer.slots["length"] = 0
        scorer.streams.seed(0, derive_seed(self.config.seed, f"td's games at step {run.steps}"))
        scorer.begin()
        while scorer.games.sum() < _SCORED_GAMES:
            scorer.play(SLOTS * _SCORED_GAMES, 0.0, False)
        return scorer

    def _downgrade_tile(self) -> int:
        if self.config.downgrade_tile is not None:
            return self.config.downgrade_tile
        reached = self.recent_games[::-1].cumsum()[::-1]
        rare = int(np.argmax(reached < _RARE * reached[0]))
        return 1 << min(rare or 15, 15)
