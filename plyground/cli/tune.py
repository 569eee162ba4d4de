"""`plyground tune`."""

from plyground.cli import options as o
from plyground.cli.output import print_json
from plyground.runs.cluster import connect
from plyground.tuning.search import tune
from plyground.util.settings import parse_assignments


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
    as_json: o.Json = False,
    imports: o.Imports = None,
) -> None:
    """Search for a heuristic's weights. The last line printed is the winner's spec."""
    arguments = parse_assignments("--env", env_kwargs or [])
    overrides = parse_assignments("--set", sets or [])
    overrides |= {f"env_kwargs.{name}": value for name, value in arguments.items()}
    overrides |= o.given(seconds=seconds, workers=workers, seed=seed)
    with connect(cluster) as executor:
        result = tune(
            config,
            out,
            overrides=overrides,
            resume=resume,
            force=force,
            executor=executor,
            progress=True,
        )
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
