"""The keys that the torch learners share. docs/deep-rl.md explains them."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from plyground.models.model import ModelInfo
from plyground.models.named_networks import BUILT_IN, NETWORKS, OWN
from plyground.policies.kinds import Kind, kind_of
from plyground.train.config import PathText, RestartTiles, TrainConfig
from plyground.util.errors import PlygroundError, check_choice
from plyground.util.limits import MAX_BATCH
from plyground.util.settings import Count, Fraction, Natural, Positive

Batch = Annotated[Count, Field(le=MAX_BATCH)]


class DeepConfig(TrainConfig):
    #: "auto" is a CUDA GPU if there is one, and otherwise the CPU.
    device: str = "auto"
    #: Games played side by side.
    envs: Batch = 16
    #: A kind of network, a registered name or a torch module. "auto" is the game's choice.
    network: Any = "auto"
    embedding: Count = 16
    channels: Count = 32
    blocks: Natural = 2
    #: Hidden widths. Unset is [128, 128] for an MLP, and otherwise [32].
    layers: list[Count] | None = None
    #: Whether an mlp's or a resnet's hidden dense layers are normalised, so that none can die.
    normalize: bool = True
    learning_rate: Annotated[Positive, Field(le=1)] = 1e-3
    #: The learning rate falls in a straight line to this fraction of itself.
    final_rate: Fraction = 0.05
    adam_epsilon: Annotated[Positive, Field(le=1)] = 1e-8
    batch_size: Annotated[Batch, Field(ge=2)] = 256
    discount: Fraction = 0.99
    #: Multiplies rewards. Unset is 0.001 for 2048's score, and otherwise 1.
    reward_scale: Positive | None = None
    #: How many times in a run to play `eval_games` games with no exploration.
    evaluations: Annotated[Natural, Field(le=100)] = 10
    eval_games: Batch = 32
    eval_max_moves: Count = 10_000
    tensorboard: bool = True
    restart_tiles: RestartTiles = Field(default_factory=list)

    kept_on_resume: ClassVar[dict[str, Any]] = {"normalize": False}

    def keys_of_start(self, info: ModelInfo) -> dict[str, Any]:
        if info.kind not in ("torch", "module"):
            hint = " To copy its play, record it and give that as `data`, or make it a `teacher`."
            hint += " To train it further, use the config valuenet." * (info.kind == "nnue")
            raise PlygroundError(
                f"It is a model of the kind {info.kind}, not a torch network.{hint}"
            )
        made = info.architecture
        keys: dict[str, Any] = {
            "reward_scale": info.reward_scale,
            "discount": info.discount,
            "values": info.values,
        }
        if info.kind == "torch":
            sizes = "layers", "embedding", "channels", "blocks"
            keys |= {"network": made.get("body")} | {key: made[key] for key in sizes if key in made}
            keys["normalize"] = bool(made.get("normalize"))
        elif made.get("network"):
            keys["network"] = made["network"]
        if "observation" in info.env_kwargs:
            keys["env_kwargs"] = {"observation": info.env_kwargs["observation"]}
        return {key: value for key, value in keys.items() if key in type(self).model_fields}

    @field_validator("network")
    @classmethod
    def _known_network(cls, network: Any) -> Any:
        if kind_of(network) is Kind.TORCH_MODULE:
            return network
        if isinstance(network, str) and network == OWN:
            raise ValueError('give the module in Python, as overrides={"network": module}')
        try:
            return check_choice("network", network, (*BUILT_IN, *NETWORKS))
        except PlygroundError as error:
            raise PlygroundError(
                f"{error} For your own, --import the file that calls register_network."
            ) from None

    @field_serializer("network")
    def _network_name(self, network: Any) -> str:
        return network if isinstance(network, str) else OWN


class ImitatingConfig(DeepConfig):
    #: An .npz that `record` wrote, to learn from in place of self-play.
    data: PathText | None = None

    @model_validator(mode="after")
    def _plays_or_imitates(self) -> Self:
        given = {key for key in ("teacher", "restart_tiles") if getattr(self, key, None)}
        if self.data and (given := given | self.env_kwargs.keys() & {"starts"}):
            raise ValueError(f"a run with data plays no training games, so leave out {min(given)}")
        return self
