"""What the torch learners share: the network, the training loop, evaluation and the logs."""

import math
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.vector import SyncVectorEnv

from plyground.core.actor import Actor
from plyground.core.game import SCORE, AnyGame, Array
from plyground.core.grid import FittedGrid, Grid
from plyground.core.shaping import users_observation, users_reward
from plyground.core.streams import derive_seed
from plyground.envs.interop.masked import make_batch
from plyground.envs.interop.unwrap import own_game
from plyground.envs.named_rewards import warn_of_asymmetry
from plyground.envs.vector import GameVectorEnv
from plyground.models.model import Model, ModelInfo
from plyground.models.named_networks import NETWORKS, build_network
from plyground.models.network import NetworkModel, NetworkValues
from plyground.models.outputs import values_needed
from plyground.models.torch.architectures import (
    Head,
    Network,
    NetworkDesign,
    OwnNetwork,
    count_classes,
)
from plyground.models.torch.modules import to_device
from plyground.models.torch.patterns import fits_patterns
from plyground.models.torch.stored_module import StoredModule
from plyground.models.torch.trained import TrainedModel
from plyground.policies.simple import greedy_actor
from plyground.train.deep.config import DeepConfig
from plyground.train.deep.imitation import Imitation
from plyground.train.deep.network_faults import RATES, NetworkFaults
from plyground.train.deep.observed_imitation import ObservedImitation
from plyground.train.deep.own_network import describe, example_observations
from plyground.train.deep.playing import scale_for
from plyground.train.deep.recorded import is_learned_from_observations
from plyground.train.deep.starting import copy_weights
from plyground.train.health import diverged
from plyground.train.run import Checkpoint, Run
from plyground.train.starting import start_info
from plyground.util.errors import PlygroundError, brief, import_extra
from plyground.util.ledger import record
from plyground.util.limits import check_memory, count_cores

#: An evaluation is skipped while those so far have taken more than this share of `seconds`.
_EVALUATING = 0.05
#: What a replay buffer may take, unless the config gives its size.
_REPLAY_BYTES = 2 << 30
_NO_PATTERNS = (
    'network = "patterns" is for 2048 and games like it: a Grid with symmetries="all", the actions '
    'up, right, down and left, and an observation of its levels. Use "mlp" for {}.'
)


class Learner:
    """A subclass calls `adopt`, sets `optimizer`, and writes `begin` and `learn`."""

    optimizer: torch.optim.Optimizer

    def __init__(self, config: DeepConfig, head: Head) -> None:
        self.config = config
        self.device = _checked_device(config.device)
        self.eval_env = env = make_batch(config.env, config.eval_games, config.env_kwargs)
        #: By their columns in progress.csv.
        self.eval_envs = {"eval_score": env}
        self.game = game = env.game if isinstance(env, GameVectorEnv) else None
        self.defaults = defaults = _defaults_for(game, config) if game else {}
        self.num_actions = int(env.single_action_space.n)  # type: ignore[attr-defined]
        #: A user's own, which is copied and never changed.
        self.module = None if isinstance(config.network, str) else config.network
        self.inputs = env.single_observation_space, self.num_actions
        self.network_name = config.network if config.network in list(NETWORKS) else None
        if self.network_name:
            seed = derive_seed(config.seed, "network")
            self.module = build_network(self.network_name, *self.inputs, seed)
        self.architecture = self._design(head)
        self.info = ModelInfo(
            kind=TrainedModel.kind,
            reward_scale=config.reward_scale or defaults.get("reward_scale", 1.0),
            discount=config.discount,
            values="afterstates" if head == "value" else "states",
            architecture=self.architecture.to_json(),
            **describe(env, config),
        )
        self.adam_arguments: dict[str, Any] = {"eps": config.adam_epsilon, "fused": True}
        #: Of the training games that have ended since the last row of progress.csv.
        self.scores: list[float] = []
        self.imitation: Imitation | None = None
        #: What it learns from, by the config's names for them. A resumed run needs them unchanged.
        self.data_files: dict[str, Path] = {}
        torch.manual_seed(derive_seed(config.seed, "network"))

    def _design(self, head: Head) -> NetworkDesign:
        config, space = self.config, self.eval_env.single_observation_space
        body = config.network if self.module is None else "own"
        body = self.defaults.get("network", "mlp") if body == "auto" else body
        if body == "patterns":
            if not (self.game and _shows_its_cells(self.game) and fits_patterns(self.game)):
                raise PlygroundError(_NO_PATTERNS.format(config.env))
            Grid.of(self.game).maps  # noqa: B018  (It tests the symmetries, which are built in.)
            warn_of_asymmetry(self.game, 'network = "patterns"')
        default_layers = [128, 128] if body == "mlp" else [32]
        keys: dict[str, Any] = {"head": head, "body": body, "shape": space.shape}
        keys |= {"actions": 0 if head == "value" else self.num_actions}
        keys |= {"layers": default_layers if config.layers is None else config.layers}
        spreads = body == "resnet" or (body, head) == ("mlp", "search")
        if config.start_from:  # Its first layer is for numbers that were read one way or the other.
            spreads = bool(start_info(config).architecture.get("classes", spreads))
        keys |= {"embedding": config.embedding, "classes": count_classes(space, spreads)}
        if body == "resnet":
            keys |= {"channels": config.channels, "blocks": config.blocks}
        if body in ("mlp", "resnet") and config.normalize:
            keys["normalize"] = True
        if head == "search" and self.game and values_needed(self.game) > 1:
            keys["players"] = values_needed(self.game)
        return NetworkDesign.check(keys, "The network")

    def settle(self, **keys: Any) -> None:
        """Replace the defaults of these keys with what suits the game. The run records them."""
        unset = {key: one for key, one in keys.items() if key not in self.config.model_fields_set}
        self.config = self.config.model_copy(update=unset)

    def replay_room(self, most: int) -> int:
        """Fewer positions than `most` if they are large, as with thousands of actions."""
        return min(most, _REPLAY_BYTES // self._position_bytes())

    def require_game(self) -> AnyGame:
        if self.game is None:
            raise PlygroundError(
                f"{self.config.algorithm} needs a game's rules, and {self.config.env} is a plain "
                "Gymnasium env. Train ppo or dqn on it, or write it as a plyground.Game."
            )
        return self.game

    def new_network(self) -> Network:
        network = self.architecture.build(self.module)
        network.fit_inputs(self.eval_env.single_observation_space)
        return network.to(self.device)

    def adopt(self, network: Network) -> None:
        """Set `network`, which learns, and `model`, which plays with the same weights."""
        self.network, design = network, self.architecture
        self.model: TrainedModel | StoredModule
        if not isinstance(network, OwnNetwork):
            self.model = TrainedModel(network, self.info)
            return
        examples = example_observations(self.eval_env)
        self.model = model = StoredModule.describing(
            network.module,
            self.info,
            examples,
            inputs=self.inputs,
            network=self.network_name,
            outputs=design.head if design.head in ("value", "q") else "policy_value",
            actions=design.actions,
            values_the_mover=True,
            value_count=design.value_count,
            head="search" if design.head == "search" else None,
        )
        model.weights()  # Refuses now what could not be saved later.
        network.value_range.low, network.value_range.high = network.find_bounds(examples)
        if network.value_range.is_bounded:
            model.value_range = network.value_range
        if self.game and self.game.reward_kind == SCORE and not users_reward(self.game):
            network.most_value = self.game.value_bound * self.info.reward_scale
            if self.game.players == 2 and not self.game.points_per_player:
                network.least_value = -network.most_value

    def start_from(self, model: Model) -> None:
        copy_weights(model, self.model, self.eval_env)
        if isinstance(model, StoredModule) and isinstance(self.model, StoredModule):
            self.model.answers()  # Which shows whether the scores are probabilities.
            if self.model.reading.verdict and model.reading.verdict is False:
                self._keep_logits()

    def imitate(self, source: str, grid: FittedGrid | None = None, value_weight: float = 1) -> None:
        """Learn from this recording, and never call the subclass's `begin` and `learn`."""
        parts = self.config, (game := self.require_game()), self.model, self.network, self.optimizer
        self.check_size(
            0, self.config.batch_size * (1 if self.model.has_scores else self.num_actions)
        )
        kind = ObservedImitation if is_learned_from_observations(game) else Imitation
        self.imitation = kind(source, *parts, grid, value_weight)
        self.data_files[source] = self.imitation.moves.path

    def helpers(self, run: Run) -> AbstractContextManager[object]:
        """What training needs to hold, from when the weights are in place."""
        return nullcontext()

    def check_size(self, stored: int, at_once: int) -> None:
        """Refuse a run that keeps, or shows the network, more positions than memory holds."""
        architecture, position = self.architecture, self._position_bytes()
        activations = 100 * architecture.activations
        size = 32 * architecture.weights + stored * position + at_once * activations
        check_memory("Training with these settings", size)

    def _position_bytes(self) -> int:
        return 8 * int(np.prod(self.architecture.shape)) + 8 * self.num_actions + 64

    def begin(self, seed: int, steps: int) -> None:
        """Start new games, as of this many steps."""
        raise NotImplementedError

    def learn(self, fraction: float, rate: float) -> tuple[int, Mapping[str, float]]:
        """Play and learn a little. Returns the steps taken, and the metrics to log."""
        raise NotImplementedError

    def train(self, run: Run) -> NetworkModel:
        config = self.config
        run.watch(NetworkFaults(self.model, config))
        with _torch_settings(config.workers or count_cores()), ExitStack() as stack:
            if checkpoint := run.restore():
                self.restore(checkpoint[0])
                if checkpoint[1].get("has_logits", True):
                    self._keep_logits()
            source = self.imitation or self
            if not self.imitation:
                stack.enter_context(self.helpers(run))
            seed = derive_seed(config.seed, f"learner at step {run.steps}") >> 33
            torch.manual_seed(seed)
            source.begin(seed, run.steps)
            self._compile()
            board = stack.enter_context(_tensorboard(run)) if config.tensorboard else None
            self._evaluated, self._evaluation_seconds = int(run.fraction * config.evaluations), 0.0
            for fraction in run.slices(self.checkpoint):
                rate = config.learning_rate * (1 - (1 - config.final_rate) * fraction)
                steps, metrics = source.learn(fraction, rate)
                run.steps += steps
                for name, value in metrics.items():
                    if not math.isfinite(value):
                        run.fail(diverged(f"Its {name} is {value}", RATES).cause)
                if not run.log_due():
                    continue
                row = self._games_played() | {k: float(f"{v:.4g}") for k, v in metrics.items()}
                row |= self._evaluate_if_due(run.fraction)
                run.log(**row)
                for name, value in row.items() if board else ():
                    board.add_scalar(name, value, run.steps)  # type: ignore[union-attr]
            if run.fraction >= 1 and (scores := self._evaluate_if_due(1.0)):
                run.log(**scores)  # Its seconds ran out just after its last row.
        self.model.network.zero_grad()
        self.model.network.eval()
        self.model.to_cpu()
        return self.model

    def _evaluate_if_due(self, fraction: float) -> dict[str, float]:
        config, started = self.config, time.perf_counter()
        due = int(fraction * config.evaluations)
        allowed = _EVALUATING * fraction * (config.seconds or math.inf)
        if due <= self._evaluated or (fraction < 1 and self._evaluation_seconds > allowed):
            return {}
        scores, self._evaluated = self.evaluate(config.eval_max_moves), due
        self._evaluation_seconds += time.perf_counter() - started
        return scores

    def evaluate(self, max_moves: int) -> dict[str, float]:
        return {name: self._mean_score(env, max_moves) for name, env in self.eval_envs.items()}

    def best_actions(self, env: Any, observations: Array, legal: Array, playing: Array) -> Array:
        """The network's choices. Only those of the games that are still `playing` count."""
        if self.model.has_scores:
            return np.asarray(
                np.where(legal, self.model.action_scores(observations), -np.inf).argmax(1)
            )
        actions = np.zeros(env.num_envs, np.int64)
        self._greedy.choose_all(env.episodes.states, env.num_envs, actions, actions)
        return actions

    @cached_property
    def _greedy(self) -> Actor:
        return greedy_actor(NetworkValues(self.require_game(), self.model))

    def _mean_score(self, env: Any, max_moves: int) -> float:
        """Of one game in each of the envs."""
        if not self.game:  # New ones, since wrappers may remember an earlier evaluation.
            env = SyncVectorEnv(env.env_fns)
        has_score = own_game(env) is not None
        observations, info = env.reset(seed=derive_seed(self.config.seed, "evaluation"))
        scores, playing = np.zeros(env.num_envs), np.ones(env.num_envs, np.bool_)
        for _ in range(max_moves):
            actions = self.best_actions(env, observations, info["action_mask"], playing)
            observations, rewards, terminated, truncated, info = env.step(actions)
            scores[playing] = (info["score"] if has_score else scores + rewards)[playing]
            playing &= ~(terminated | truncated)
            if not playing.any():
                break
        if not self.game:
            env.close()
        return round(float(scores.mean()), 3)

    def _compile(self) -> None:
        """Run every kernel once, before the clock starts."""
        self.evaluate(1)
        observations = to_device(self.eval_env.reset(seed=0)[0], self.device)
        self.network(observations.repeat_interleave(2, 0)).sum().backward()
        self.network.zero_grad()

    def _games_played(self) -> dict[str, float]:
        scores = np.array(self.scores)
        self.scores.clear()
        return {"games": len(scores), "mean_score": round(scores.mean(), 3)} if len(scores) else {}

    def _keep_logits(self) -> None:
        """For weights that learned a softmax's outputs as logits, as in release 0.2.0.

        Read as probabilities they would be another policy, and a far sharper one.
        """
        model, network = self.model, self.network
        if not (isinstance(model, StoredModule) and isinstance(network, OwnNetwork)):
            return
        model.answers()
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            kept = {name: buffer.clone() for name, buffer in network.state_dict().items()}
            network(to_device(model.examples, self.device))  # It may have a softmax only now.
            network.load_state_dict(kept)
        readings = model.reading, *network.readings
        if any(reading.verdict for reading in readings):
            warnings.warn(
                "These weights learned the module's probabilities as logits, and go on doing so, "
                "which keeps the policy near uniform. A new run would learn better.",
                stacklevel=1,
            )
            model.info.architecture["probabilities"] = False
            for reading in readings:
                reading.declared = reading.verdict = False

    def checkpoint(self) -> Checkpoint:
        arrays = {f"network.{name}": array for name, array in self.model.weights().items()}
        for index, state in self.optimizer.state_dict()["state"].items():
            arrays |= {f"adam.{index}.{key}": value.cpu().numpy() for key, value in state.items()}
        is_declared = isinstance(self.model, StoredModule) and self.model.reading.declared is False
        return arrays, {"has_logits": is_declared}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.model.set_weights(below("network.", arrays))
        stored = self.optimizer.state_dict()
        for index, weights in enumerate(self.optimizer.param_groups[0]["params"]):
            if not (state := below(f"adam.{index}.", arrays)):
                continue
            shapes = {"step": (), "exp_avg": weights.shape, "exp_avg_sq": weights.shape}
            if {key: array.shape for key, array in state.items()} != shapes:
                raise PlygroundError("The checkpoint's optimizer does not match this config.")
            tensors = {key: torch.tensor(array) for key, array in state.items()}
            for key in ("exp_avg", "exp_avg_sq"):  # Fused Adam needs their weights' strides.
                tensors[key] = torch.empty_like(weights).copy_(tensors[key])
            stored["state"][index] = tensors
        self.optimizer.load_state_dict(stored)


def _defaults_for(game: AnyGame, config: DeepConfig) -> dict[str, Any]:
    """The game's own, but for those that were meant for another reward or observation."""
    defaults = dict(game.training_defaults())
    if users_reward(game) and "reward_scale" in defaults and not config.reward_scale:
        defaults["reward_scale"] = scale_for(game)
    if defaults.get("network") == "patterns" and not _shows_its_cells(game):
        defaults["network"] = "mlp"
    return defaults


def _shows_its_cells(game: AnyGame) -> bool:
    """Whether its observation is the game's own, with no more or fewer planes than levels."""
    shape, has_planes = game.observation_space.shape or (), game.arguments.get("planes")
    is_other = has_planes and len(shape) == 3 and shape[0] != Grid.of(game).levels
    return not (users_observation(game) or is_other)


def below(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _checked_device(name: str) -> torch.device:
    if name.lower() == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name.lower())
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:120]
        raise PlygroundError(f'Cannot use device {brief(name)} ({reason}). Try "auto".') from None
    return device


@contextmanager
def _torch_settings(threads: int) -> Iterator[None]:
    before = torch.get_num_threads(), torch.distributions.Distribution._validate_args
    torch.set_num_threads(threads)
    torch.distributions.Distribution.set_default_validate_args(False)
    torch.set_flush_denormal(True)  # Adam's averages for unseen patterns decay into denormals.
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before[0])
        torch.distributions.Distribution.set_default_validate_args(before[1])


def _tensorboard(run: Run) -> Any:
    """A writer that hides whatever an interrupted run logged after its last checkpoint."""
    writer = import_extra("torch.utils.tensorboard", "deep").SummaryWriter
    folder = run.folder / "tensorboard"
    before = set(folder.glob("events.*"))
    board = writer(folder, purge_step=run.steps + 1, flush_secs=10)
    for path in set(folder.glob("events.*")) - before:
        record(path)
    return board
