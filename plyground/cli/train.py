"""`plyground train`."""

import shlex

from plyground.cli import options as o
from plyground.train.training import train_model
from plyground.util.settings import parse_assignments, read_config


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
    imports: o.Imports = None,
) -> None:
    """Train a model. Its folder is then a policy, a rollout policy and a value."""
    arguments = parse_assignments("--env", env_kwargs or [])
    overrides = parse_assignments("--set", sets or [])
    overrides |= {f"env_kwargs.{name}": value for name, value in arguments.items()}
    overrides |= o.given(seconds=seconds, workers=workers, seed=seed)
    module, _, _ = str(read_config(config, overrides).get("env", "")).rpartition(":")
    model = train_model(config, out, overrides=overrides, resume=resume, force=force, progress=True)
    words = ["plyground", "compare", model.info.env, str(out)]
    for name, value in model.info.env_kwargs.items():
        words += ["--env", f"{name}={_flag_value(value)}"]
    for name in dict.fromkeys(filter(None, [*(imports or []), module])):
        words += ["--import", name]
    print(f"Wrote {out}. To try it:\n  {shlex.join(words)}")


def _flag_value(value: object) -> str:
    return "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
