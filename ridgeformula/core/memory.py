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
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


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
