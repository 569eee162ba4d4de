"""`plyground train`."""

import shlex
import subprocess
import sys
from pathlib import Path

from plyground.cli import options as o
from plyground.models.model import Model
from plyground.runs.cluster import connect
from plyground.train.summary import beside_random
from plyground.train.training import train_model
from plyground.util.settings import read_config


def command(
    config: o.Config,
    out: o.RequiredOut,
    seconds: o.Seconds = None,
    workers: o.WorkerCount = None,
    seed: o.Seed = None,
    sets: o.Sets = None,
    env_kwargs: o.EnvKwargs = None,
    resume: o.Resume = False,
    force: o.Force = False,
    cluster: o.Cluster = None,
    imports: o.Imports = None,
) -> None:
    """Train a model. Its folder is then a policy and a rollout policy, and most are a value."""
    overrides = o.overrides(sets, env_kwargs, seconds=seconds, workers=workers, seed=seed)
    module, _, _ = str(read_config(config, overrides).get("env", "")).rpartition(":")
    with connect(cluster) as executor:
        model = train_model(
            config,
            out,
            overrides=overrides,
            resume=resume,
            force=force,
            progress=True,
            executor=executor,
        )
    print(f"Wrote {out}.", flush=True)  # First, since a slow player's games take minutes.
    print(beside_random(model, Path(out)))
    if not isinstance(model, Model) or model.kind == "module":  # A spec cannot name it.
        return
    words = ["plyground", "compare", model.info.env, str(out)]
    for name, value in model.info.env_kwargs.items():
        words += ["--env", f"{name}={_flag_value(value)}"]
    for name in dict.fromkeys(filter(None, [*(imports or []), module])):
        words += ["--import", name]
    print(f"To try it:\n  {_command_line(words)}")


def _command_line(words: list[str]) -> str:
    """cmd.exe takes only double quotes, and PowerShell takes those too."""
    if sys.platform != "win32":
        return shlex.join(words)
    quoted = (subprocess.list2cmdline([word]) for word in words)
    return " ".join(f'"{word}"' if _needs_quotes(word) else word for word in quoted)


def _needs_quotes(word: str) -> bool:
    return not word.startswith('"') and any(sign in word for sign in "&|<>^(),;{}'")


def _flag_value(value: object) -> str:
    return "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
