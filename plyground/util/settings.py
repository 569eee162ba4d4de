"""Reading TOML configs, shipped or a user's own, into checked settings."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
import tomli_w

from plyground.util.errors import PlygroundError, brief, unknown
from plyground.util.files import PathLike, read_text
from plyground.util.formats import check_format

CONFIG_FORMAT = 1


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    return value


#: Field types that take 1e6 and 1_000_000, and refuse true and false.
Count = Annotated[int, pydantic.BeforeValidator(_not_bool), pydantic.Field(gt=0, lt=2**62)]
Natural = Annotated[int, pydantic.BeforeValidator(_not_bool), pydantic.Field(ge=0, lt=2**63)]
Positive = Annotated[float, pydantic.BeforeValidator(_not_bool), pydantic.Field(gt=0)]
Fraction = Annotated[float, pydantic.BeforeValidator(_not_bool), pydantic.Field(ge=0, le=1)]


class Settings(pydantic.BaseModel):
    """Checked keys and values. Subclasses list the keys."""

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @classmethod
    def check(cls, values: Mapping[str, Any], source: str) -> Self:
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
        name = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            raise PlygroundError(f"{source}: {unknown('key', name, cls.model_fields)}")
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if name and problem["type"] != "missing":
            name += f" = {brief(problem['input'])}"
        raise PlygroundError(f"{source}: {name}{': ' if name else ''}{reason}.")


def shipped_configs() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel carries the folder inside the package; a checkout keeps it at the root.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def read_config(
    config: PathLike | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """A config's keys, in lower case. `overrides` reach into tables with dotted keys.

    `config` is a shipped config's name, a TOML file's path, or the keys themselves. A key set
    to "none" is unset, which TOML cannot otherwise say.
    """
    values = _lower_keys(config if isinstance(config, Mapping) else _parse(config))
    for key, value in (overrides or {}).items():
        *tables, name = key.lower().replace("-", "_").split(".")
        table = values
        for part in tables:
            table = table.setdefault(part, {})
            if not isinstance(table, dict):
                raise PlygroundError(f"Cannot set {brief(key)}: {part} is not a table.")
        table[name] = value
    check_format("The config", values.pop("format", CONFIG_FORMAT), CONFIG_FORMAT)
    return dict(_unset_nones(values))


def config_text(values: Mapping[str, Any]) -> str:
    """The TOML that `read_config` turns back into `values`."""
    return tomli_w.dumps({"format": CONFIG_FORMAT, **_spell_nones(values)})


def parse_assignments(flag: str, assignments: list[str]) -> dict[str, Any]:
    """`key=value` arguments. A value is TOML if it can be, and otherwise text."""
    values = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise PlygroundError(f"{flag} takes key=value, not {brief(assignment)}.")
        if re.fullmatch("true|false|none", text, re.IGNORECASE):
            text = text.lower()
        try:
            value = text if text.startswith("0x") else tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            value = None if text == "none" else text
        values[key.lower()] = value
    return values


def _parse(config: PathLike) -> dict[str, Any]:
    shipped = shipped_configs()
    path = shipped.get(config.lower(), Path(config)) if isinstance(config, str) else Path(config)
    if str(config) == path.stem and len(path.stem) < 200 and not path.exists():
        raise unknown("config", config, shipped)
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise PlygroundError(f"{path} is not valid TOML: {error}.") from None


def _lower_keys(table: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
    if depth > 16:
        raise PlygroundError("The config's tables are nested too deeply.")
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        name = str(key).lower()
        if name in lowered:
            raise PlygroundError(f"The config sets {brief(name)} twice.")
        lowered[name] = _lower_keys(value, depth + 1) if isinstance(value, Mapping) else value
    return lowered


def _unset_nones(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unset_nones(item) for key, item in value.items()}
    return None if isinstance(value, str) and value.lower() == "none" else value


def _spell_nones(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _spell_nones(item) for key, item in value.items()}
    return "none" if value is None else value
