"""The limits that Linux control groups set, as Docker, Kubernetes, Slurm and systemd use them.

A process is bound by its own group and by every group above it, in version 1 or 2.
"""

import math
import os
from contextlib import suppress
from functools import cache

PROC = "/proc/self"
# The limit, the use, and the prefix in memory.stat of figures that count subgroups too.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def _lines(folder: str, name: str) -> list[str]:
    with suppress(OSError), open(os.path.join(folder, name), "rb") as file:
        return os.fsdecode(file.read()).splitlines()
    return []


def _folders(controller: str) -> list[str]:
    """Of this process's group, and of the groups above it that are visible."""
    groups: dict[str, str] = {}  # By controller. Version 2 names none.
    for line in _lines(PROC, "cgroup"):
        _, names, group = line.split(":", 2)
        groups |= dict.fromkeys(names.split(","), group)
    version_1 = controller in groups
    group, folders = groups.get(controller if version_1 else "", "/"), []
    for line in _lines(PROC, "mountinfo"):
        mount, found, options = line.partition(" - cgroup " if version_1 else " - cgroup2 ")
        if found and (not version_1 or controller in options.split()[-1].split(",")):
            root, point = mount.split()[3:5]  # A container sees only the tree below `root`.
            steps = os.path.relpath(group, root).split("/")
            steps = [] if steps[0] in (".", "..") else steps
            folders += [os.path.join(point, *steps[:depth]) for depth in range(len(steps) + 1)]
    return folders


@cache
def cpu_quota() -> float:
    """How many cores' worth of time this process may use."""
    quotas = [math.inf]
    for folder in _folders("cpu"):
        names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        words = [word for name in names for line in _lines(folder, name) for word in line.split()]
        if len(words) == 2 and words[0].isdecimal():  # No quota is "max", or -1.
            quotas.append(int(words[0]) / int(words[1]))
    return min(quotas)


def memory_room() -> float:
    """Bytes left under the tightest limit. Cached files count as free: the kernel drops them."""
    rooms = [math.inf]
    for folder in _folders("memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            limit = "".join(_lines(folder, limit_file))
            if limit.isdecimal():
                figures = dict(line.split()[:2] for line in _lines(folder, "memory.stat"))
                lists = (f"{prefix}active_file", f"{prefix}inactive_file")
                cached = sum(int(figures.get(name, 0)) for name in lists)
                rooms.append(int(limit) - int("".join(_lines(folder, usage_file)) or 0) + cached)
    return min(rooms)
