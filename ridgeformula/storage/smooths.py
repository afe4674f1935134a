"""The smooth terms of a penalty in a file. A fit without any has no such field."""

from __future__ import annotations

from ridgeformula.core.arrays import Ints
from ridgeformula.storage.fields import Field


def read_smooths(penalty: Field, width: int) -> dict[str, Ints]:
    def columns(field: Field) -> Ints:
        at = field.integers(None, least=1, most=width - 1)
        field.require(len(set(at.tolist())) == len(at) > 1, "are not two or more distinct columns")
        return at

    return penalty["smooths"].mapping(columns) if "smooths" in penalty.value else {}
