"""What the torch learners share: the network, the training loop, evaluation and the logs."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch

from plyground.core.actor import Actor
from plyground.core.game import AnyGame, Array
from plyground.core.streams import derive_seed
from plyground.envs.vector import GameVectorEnv
from plyground.models.model import ModelInfo
from plyground.models.network import NetworkModel, NetworkValues
from plyground.models.torch.architectures import (
    Head,
    Network,
    NetworkDesign,
    OwnNetwork,
    count_classes,
)
from plyground.models.torch.modules import load_weights, weights_of
from plyground.models.torch.patterns import fits_patterns
from plyground.models.torch.stored_module import ModuleDesign, StoredModule
from plyground.models.torch.trained import TrainedModel
from plyground.policies.simple import greedy_actor
from plyground.train.deep.any_env import make_batch
from plyground.train.deep.config import DeepConfig
from plyground.train.deep.own_network import describe, example_observations
from plyground.train.run import Run, Snapshot
from plyground.util.errors import PlygroundError, brief, import_extra
from plyground.util.ledger import record
from plyground.util.limits import check_memory, count_cores

_DIVERGED = "Training diverged. Lower learning_rate or reward_scale."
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
        self.defaults = defaults = game.training_defaults() if game else {}
        self.num_actions = int(env.single_action_space.n)  # type: ignore[attr-defined]
        #: A user's own, which is copied and never changed.
        self.module = None if isinstance(config.network, str) else config.network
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
        torch.manual_seed(derive_seed(config.seed, "network"))

    def _design(self, head: Head) -> NetworkDesign:
        config, space = self.config, self.eval_env.single_observation_space
        body = config.network if self.module is None else "own"
        body = self.defaults.get("network", "mlp") if body == "auto" else body
        if body == "patterns" and not (self.game and fits_patterns(self.game)):
            raise PlygroundError(_NO_PATTERNS.format(config.env))
        default_layers = [128, 128] if body == "mlp" else [32]
        keys: dict[str, Any] = {"head": head, "body": body, "shape": space.shape}
        keys |= {"actions": 0 if head == "value" else self.num_actions}
        keys |= {"layers": default_layers if config.layers is None else config.layers}
        spreads = body == "resnet" or (body, head) == ("mlp", "search")
        keys |= {"embedding": config.embedding, "classes": count_classes(space, spreads)}
        if body == "resnet":
            keys |= {"channels": config.channels, "blocks": config.blocks}
        return NetworkDesign.check(keys, "The network")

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
        self.model: NetworkModel
        if not isinstance(network, OwnNetwork):
            self.model = TrainedModel(network, self.info)
            return
        own = ModuleDesign(
            outputs=design.head if design.head in ("value", "q") else "policy_value",
            actions=design.actions,
            values_the_mover=True,
            head="search" if design.head == "search" else None,
        )
        info = self.info.model_copy(
            update={"kind": StoredModule.kind, "architecture": own.model_dump()}
        )
        self.model = StoredModule(network.module, info, example_observations(self.eval_env))

    def check_size(self, stored: int, at_once: int) -> None:
        """Refuse a run that keeps, or shows the network, more positions than memory holds."""
        shape, architecture = self.architecture.shape, self.architecture
        position = 8 * int(np.prod(shape)) + 8 * self.num_actions + 64
        activations = 100 * architecture.activations
        size = 32 * architecture.weights + stored * position + at_once * activations
        check_memory("Training with these settings", size)

    def begin(self, seed: int, steps: int) -> None:
        """Start new games, as of this many steps."""
        raise NotImplementedError

    def learn(self, fraction: float, rate: float) -> tuple[int, Mapping[str, float]]:
        """Play and learn a little. Returns the steps taken, and the metrics to log."""
        raise NotImplementedError

    def train(self, run: Run) -> NetworkModel:
        config = self.config
        with _torch_settings(config.workers or count_cores()), ExitStack() as stack:
            if checkpoint := run.restore():
                self.restore(checkpoint[0])
            seed = derive_seed(config.seed, f"learner at step {run.steps}") >> 33
            torch.manual_seed(seed)
            self.begin(seed, run.steps)
            self._compile()
            board = stack.enter_context(_tensorboard(run)) if config.tensorboard else None
            evaluated = int(run.fraction * config.evaluations)
            for fraction in run.slices(self.snapshot):
                rate = config.learning_rate * (1 - (1 - config.final_rate) * fraction)
                steps, metrics = self.learn(fraction, rate)
                run.steps += steps
                if not np.isfinite(list(metrics.values())).all():
                    raise PlygroundError(_DIVERGED)
                if not run.log_due():
                    continue
                row = self._games_played() | {k: float(f"{v:.4g}") for k, v in metrics.items()}
                if (due := int(run.fraction * config.evaluations)) > evaluated:
                    evaluated, row = due, row | self.evaluate(config.eval_max_moves)
                run.log(**row)
                for name, value in row.items() if board else ():
                    board.add_scalar(name, value, run.steps)  # type: ignore[union-attr]
        if not all(weights.isfinite().all() for weights in self.model.network.parameters()):
            raise PlygroundError(_DIVERGED)
        self.model.network.zero_grad()
        self.model.network.cpu().eval()
        return self.model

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
        observations, info = env.reset(seed=derive_seed(self.config.seed, "evaluation"))
        scores, playing = np.zeros(env.num_envs), np.ones(env.num_envs, np.bool_)
        for _ in range(max_moves):
            actions = self.best_actions(env, observations, info["action_mask"], playing)
            observations, rewards, terminated, truncated, info = env.step(actions)
            scores[playing] = (info["score"] if self.game else scores + rewards)[playing]
            playing &= ~(terminated | truncated)
            if not playing.any():
                break
        return round(float(scores.mean()), 3)

    def _compile(self) -> None:
        """Run every kernel once, before the clock starts."""
        self.evaluate(1)
        observations = torch.as_tensor(self.eval_env.reset(seed=0)[0], device=self.device)
        self.network(observations.repeat_interleave(2, 0)).sum().backward()
        self.network.zero_grad()

    def _games_played(self) -> dict[str, float]:
        scores = np.array(self.scores)
        self.scores.clear()
        return {"games": len(scores), "mean_score": round(scores.mean(), 3)} if len(scores) else {}

    def snapshot(self) -> Snapshot:
        arrays = {
            f"network.{name}": array for name, array in weights_of(self.model.network).items()
        }
        for index, state in self.optimizer.state_dict()["state"].items():
            arrays |= {f"adam.{index}.{key}": value.cpu().numpy() for key, value in state.items()}
        return arrays, {}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        load_weights(self.model.network, below("network.", arrays))
        stored = self.optimizer.state_dict()
        for index, weights in enumerate(self.optimizer.param_groups[0]["params"]):
            if not (state := below(f"adam.{index}.", arrays)):
                continue
            shapes = {"step": (), "exp_avg": weights.shape, "exp_avg_sq": weights.shape}
            if {key: array.shape for key, array in state.items()} != shapes:
                raise PlygroundError("The checkpoint's optimizer does not match this config.")
            stored["state"][index] = {key: torch.tensor(array) for key, array in state.items()}
        self.optimizer.load_state_dict(stored)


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
        record(path, made=True)
    return board
