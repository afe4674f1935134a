"""Saved results. docs/saving.md describes the format."""

from __future__ import annotations

import os
from collections.abc import Mapping

from ridgeformula.errors import RidgeError, brief
from ridgeformula.record import Record
from ridgeformula.storage import archive, format1, format2
from ridgeformula.storage.fields import Field
from ridgeformula.storage.reading import read_records
from ridgeformula.storage.writing import describe, joint_design

__all__ = ["joint_design", "read", "write"]


def write(records: list[Record], path: str | os.PathLike[str]) -> None:
    """Save the fits of one or more responses on one design."""
    target = archive.writable(path)
    archive.write(describe(records), target)


def read(path: str | os.PathLike[str], namespace: Mapping[str, object]) -> list[Record]:
    """The fits in a file of any format. `namespace` has the user's own functions."""
    name = brief(os.fspath(path), 200)
    with open(os.path.expanduser(path), "rb") as file:
        try:
            version, content, unchanged = archive.read(file, name)
            content = format1.upgrade(content) if version == 1 else content
            content = format2.upgrade(content) if version <= 2 else content
            records = read_records(Field(content, "results"), namespace)
            if not unchanged:
                raise archive.Damage("its checksum is wrong")
        except RidgeError:
            raise
        except Exception as error:
            detail = f" ({error})" if isinstance(error, archive.Damage) else ""
            raise RidgeError(
                f"{name} is not a whole file from RidgeResults.save: it is cut short, damaged or "
                f"of another kind{detail}. Save the results again."
            ) from error
    return records
