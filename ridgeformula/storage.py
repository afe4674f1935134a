"""Saved results."""

from __future__ import annotations

import os
from collections.abc import Mapping

from ridgeformula.record import Record


def write(records: list[Record], path: str | os.PathLike[str]) -> None:
    raise NotImplementedError


def read(path: str | os.PathLike[str], namespace: Mapping[str, object]) -> list[Record]:
    raise NotImplementedError
