"""Whether a job fits in memory, known before it starts."""

from __future__ import annotations

import mmap

from ridgeformula.errors import RidgeError

_UNCHECKED = 2**27  # bytes


def has_memory(cells: float) -> bool:
    """Whether this many more numbers can be held."""
    size = int(8 * cells)
    if size < _UNCHECKED:
        return True
    import proclimits
    import psutil

    container = proclimits.get_memory_budget()  # psutil sees only the whole machine
    if size > min(psutil.virtual_memory().available, container.available if container else size):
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
