"""Whether a job fits in memory, known before it starts."""

from __future__ import annotations

import mmap
from pathlib import Path

from ridgeformula.errors import RidgeError

_UNCHECKED = 2**27  # bytes; any machine has room for a job this small
# Where a container sees its limit in bytes, under versions 2 and 1 of Linux's cgroups.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _available() -> int:
    """The bytes that are free on the machine, and within a container's limit."""
    import psutil

    free = psutil.virtual_memory().available
    for file in map(Path, _LIMIT_FILES):
        if file.exists() and (limit := file.read_text().strip()) != "max":
            free = min(free, int(limit) - _in_use(file.with_name("memory.stat")))
    return free


def _in_use(statistics: Path) -> int:
    """The bytes that a container cannot give back. Cached and mapped files make way for a job."""
    import psutil

    lines = statistics.read_text().splitlines() if statistics.exists() else []
    sizes = dict(line.split() for line in lines)
    for private, shared in (("anon", "shmem"), ("total_rss", "total_shmem")):  # versions 2 and 1
        if private in sizes:
            return int(sizes[private]) + int(sizes.get(shared, 0))
    own = psutil.Process().memory_info()
    return int(own.rss - getattr(own, "shared", 0))


def has_memory(cells: float) -> bool:
    """Whether this many more numbers can be held."""
    size = int(8 * cells)
    if size < _UNCHECKED:
        return True
    if size > _available():
        return False
    try:
        mmap.mmap(-1, size).close()  # fails under `ulimit -v`, and touches no page
    except OSError:
        return False
    return True


def require_memory(cells: float, what: str, remedy: str) -> None:
    """Refuse a job for which there is no memory."""
    if not has_memory(cells):
        raise RidgeError(
            f"{what} needs about {8 * cells / 1e9:,.1f} GB of memory, more than there is. {remedy}"
        )
