"""Refuses work that cannot fit in memory before anything is allocated."""

import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import psutil

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def _machine_bytes() -> int:
    """psutil reports the host's memory, so the limits of our cgroup and of its parents are read too."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    groups = {Path(line.split(":", 2)[2].lstrip("/")) for line in lines}
    folders = {folder for group in groups for folder in (group, *group.parents)}
    files = [
        path
        for f in folders
        for path in (_CGROUPS / f / "memory.max", _CGROUPS / "memory" / f / "memory.limit_in_bytes")
    ]
    texts = [path.read_text().strip() for path in files if os.access(path, os.R_OK)]
    return min([psutil.virtual_memory().total, *(int(text) for text in texts if text.isdecimal())])


def memory_bytes() -> int:
    """The least of the machine's memory, the container's limit and the limit of ``ulimit -v``."""
    if sys.platform == "win32":
        return _machine_bytes()
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _machine_bytes() if limit == resource.RLIM_INFINITY else min(limit, _machine_bytes())


def require_memory(what: str | Callable[[], str], floats: float) -> None:
    """Raise a ValueError about `what` if this many float64 values are more than the process can hold."""
    if 8 * floats > memory_bytes():
        subject = what() if callable(what) else what
        raise ValueError(
            f"{subject} would need about {8 * min(floats, 1e300) / 1e9:,.6g} GB of memory, "
            f"and this machine has {memory_bytes() / 1e9:,.1f} GB."
        )
