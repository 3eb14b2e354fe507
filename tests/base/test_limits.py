"""Cores and memory under control groups, whose files are laid out in a scratch folder."""

import math
import os
import subprocess
import sys

import pytest

from csvm.base import cgroups, memory
from csvm.base.errors import CsvmError
from csvm.base.parallel import usable_cores

GB = 10**9
NESTED_V2 = {
    "cgroup": "0::/slurm/job/step",
    "mountinfo": "30 25 0:26 / {0}/v2 rw shared:4 - cgroup2 cgroup2 rw",
    "v2/slurm/cpu.max": "800000 100000",
    "v2/slurm/job/cpu.max": "150000 100000",
    "v2/slurm/job/memory.max": f"{4 * GB}",
    "v2/slurm/job/memory.current": f"{3 * GB}",
    "v2/slurm/job/memory.stat": f"anon {2 * GB}\nactive_file 0\ninactive_file {GB}",
    "v2/slurm/job/step/cpu.max": "max 100000",
    "v2/slurm/job/step/memory.max": "max",
}
DOCKER_V2 = {
    "cgroup": "0::/",
    "mountinfo": "30 25 0:26 / {0}/v2 ro - cgroup2 cgroup rw",
    "v2/cpu.max": "200000 100000",
    "v2/memory.max": f"{3 * GB}",
    "v2/memory.current": f"{GB}",
}
DOCKER_V1 = {
    "cgroup": "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n3:cpuset:/\n0::/",
    "mountinfo": "31 25 0:27 /docker/abc {0}/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
    "32 25 0:28 /docker/abc {0}/memory ro - cgroup cgroup rw,memory",
    "cpu/cpu.cfs_quota_us": "200000",
    "cpu/cpu.cfs_period_us": "100000",
    "memory/memory.limit_in_bytes": f"{4 * GB}",
    "memory/memory.usage_in_bytes": f"{3 * GB}",
    "memory/memory.stat": f"active_file 5\ntotal_active_file {GB}",
}


@pytest.fixture
def host(tmp_path, monkeypatch):
    """64 cores and 8 GB free of 100, with the given files."""

    def lay_out(files):
        meminfo = f"MemTotal: {100 * GB >> 10} kB\nMemAvailable: {8 * GB >> 10} kB"
        for name, text in {"meminfo": meminfo, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text.format(tmp_path) + "\n")

    monkeypatch.setattr(cgroups, "PROC", str(tmp_path))
    monkeypatch.setattr(memory, "MEMINFO", str(tmp_path / "meminfo"))
    monkeypatch.setattr(memory, "address_room", lambda: math.inf)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    cgroups.cpu_quota.cache_clear()
    yield lay_out
    cgroups.cpu_quota.cache_clear()


@pytest.mark.parametrize("files", [NESTED_V2, DOCKER_V2, DOCKER_V1])
def test_the_tightest_group_limits_cores_and_memory(host, files):
    host(files)
    assert (usable_cores(), memory.available_memory()) == (2, 2 * GB)
    with pytest.raises(CsvmError, match=r"2\.000 GB is available"):
        memory.require_memory(3 * GB, "it", "")


UNLIMITED = {"cpu/cpu.cfs_quota_us": "-1", "memory/memory.limit_in_bytes": str(2**63 - 4096)}


@pytest.mark.parametrize("files", [{}, DOCKER_V1 | UNLIMITED])
def test_without_limits_there_is_every_core_and_what_others_leave(host, files):
    host(files)
    assert (usable_cores(), memory.available_memory()) == (64, 8 * GB)


def test_the_estimators_work_without_the_resource_module():
    script = """
import sys
sys.modules["resource"] = None
from csvm import ClusteredSVC
assert ClusteredSVC().fit([[0.0], [1.0]], [3, 4]).predict([[0.1], [0.9]]).tolist() == [3, 4]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
