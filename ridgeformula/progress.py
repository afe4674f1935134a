"""A progress bar that appears when a loop turns out to be long."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from ridgeformula.errors import check_choice

T = TypeVar("T")

PATIENCE = 2.0  # seconds before a bar appears by itself
_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def showing(progress: bool | None) -> Iterator[None]:
    """Force bars on or off inside the block. None keeps the setting of the block around it."""
    check_choice("progress", progress, (None, True, False))
    token = _wanted.set(_wanted.get() if progress is None else progress)
    try:
        yield
    finally:
        _wanted.reset(token)


def track(items: Sequence[T], label: str) -> Iterator[T]:
    """Yield the items, with a bar once that is worth it."""
    wanted, start = _wanted.get(), time.monotonic()
    for done, item in enumerate(items):
        if wanted or (wanted is None and time.monotonic() - start > PATIENCE and _watched()):
            from tqdm import tqdm

            yield from tqdm(items[done:], desc=label, initial=done, total=len(items), leave=False)
            return
        yield item


def _watched() -> bool:
    """Whether a person sees stderr: a terminal or a notebook, not a log or a pipe."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())
