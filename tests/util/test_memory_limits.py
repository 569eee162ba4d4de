"""The memory check sees each limit that would end the process."""

import sys

import pytest

from plyground import PlygroundError
from plyground.util import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")

GB = 10**9
JOB = "slurm/uid_1/job_7"
VERSIONS = {
    1: (f"5:cpu:/\n4:memory:/{JOB}/step_0\n0::/\n", "memory", "memory.limit_in_bytes", "total_rss"),
    2: (f"0::/{JOB}/step_0\n", "", "memory.max", "anon"),
}


@pytest.mark.parametrize("limited", ["", JOB, f"{JOB}/step_0"])
@pytest.mark.parametrize("version", VERSIONS)
def test_the_limit_of_any_cgroup_above_the_process_counts(version, limited, tmp_path, monkeypatch):
    memberships, mount, limit_file, used_key = VERSIONS[version]
    (tmp_path / "own").write_text(memberships)
    root = tmp_path / mount
    for group, limit in {
        f"{JOB}/step_0": "max" if version == 2 else 2**63 - 4096,
        "slurm/uid_1/job_8": 1,
        limited: 100 * GB,
    }.items():
        (root / group).mkdir(parents=True, exist_ok=True)
        (root / group / limit_file).write_text(f"{limit}\n")
    (root / limited / "memory.stat").write_text(f"file {GB}\n{used_key} {100 * GB - GB // 10}\n")
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    assert limits.available_memory() == GB // 10
    with pytest.raises(PlygroundError, match=r"0\.1 GB is available"):
        limits.check_memory("A table", GB // 5)


def test_ulimit_counts(python):
    room = python(
        "import psutil, resource\n"
        "from plyground.util.limits import available_memory\n"
        "limit = psutil.Process().memory_info().vms + 100_000_000\n"
        "resource.setrlimit(resource.RLIMIT_AS, (limit, limit))\n"
        "print(available_memory())"
    )
    assert int(room) == pytest.approx(100_000_000, rel=0.1)
