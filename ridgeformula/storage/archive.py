"""A tree of plain values and arrays, as a ZIP archive of JSON and .npy files."""

from __future__ import annotations

import datetime
import errno
import json
import math
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from ridgeformula.errors import RidgeError, brief

FORMAT, VERSION = "ridgeformula", 3
DOCUMENT = "results.json"
_MOST_EXPANSION = 1000  # files are saved uncompressed; one that unpacks to more could fill memory

# The values that JSON lacks: their class, their plain parts, and how to rebuild one.
_VALUES: dict[str, tuple[type, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "none": (type(None), lambda v: [], lambda: None),
    "tuple": (tuple, list, lambda *items: items),
    "float": (float, lambda v: [str(v)], float),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "timestamp": (datetime.datetime, lambda v: [v.isoformat()], pd.Timestamp),
    "date": (datetime.date, lambda v: [v.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda v: [v.isoformat()], datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda v: [str(pd.Timedelta(v))], pd.Timedelta),
    "period": (pd.Period, lambda v: [str(v), v.freqstr], pd.Period),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
}


class Damage(Exception):
    """What is wrong with a file."""


def writable(path: str | os.PathLike[str]) -> Path:
    """The file to replace. Renaming over it would ignore its permissions, so they are checked."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(target.parent)!r} to save in.")
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "This is a folder. Name a file in it", str(target))
    # 0o222 are the write bits, which count for a file since os.access lets root write anywhere.
    # A folder's do not: Windows clears them for Documents, and for any folder with its own icon.
    for what, place in (("file", target), ("file's folder", target.parent)):
        locked = place.is_file() and not place.stat().st_mode & 0o222
        if locked or (place.exists() and not os.access(place, os.W_OK)):
            message = f"This {what} is read-only. Save elsewhere, or make it writable"
            raise PermissionError(errno.EACCES, message, str(target))
    return target


def write(content: dict[str, Any], target: Path) -> None:
    """Replace the target once the new file is whole."""
    arrays: list[Any] = []
    body = _encode(content, arrays)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            with zipfile.ZipFile(file, "w") as archive:
                for number, array in enumerate(arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
                head = {"format": FORMAT, "version": VERSION, "checksum": checksum(body, archive)}
                archive.writestr(DOCUMENT, json.dumps(head | {"results": body}, allow_nan=False))
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def checksum(body: Any, archive: zipfile.ZipFile) -> int:
    """For the changes that no shape reveals, such as to a digit or a name."""
    arrays = {item.filename: item.CRC for item in archive.infolist() if item.filename != DOCUMENT}
    return zlib.crc32(json.dumps([body, arrays], sort_keys=True).encode())


def _encode(value: Any, arrays: list[Any]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, dict):
        return {key: _encode(item, arrays) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(value)
        return {"type": "array", "file": f"{len(arrays) - 1}.npy", "shape": list(value.shape)}
    for name, (kind, parts_of, _) in _VALUES.items():
        if isinstance(value, kind):
            parts = _encode(parts_of(value), arrays)
            return {"type": name, "parts": parts, "size": len(parts)}
    raise RidgeError(
        f"The model holds {brief(value)}, which a saved file cannot. Keep it with pickle."
    )


def read(file: IO[bytes], name: str) -> tuple[int, Any, bool]:
    """The file's version, its content, and whether its checksum is right."""
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > _MOST_EXPANSION * os.fstat(file.fileno()).st_size:
            raise Damage("it unpacks to far more than its size")
        document = json.loads(archive.read(DOCUMENT))
        version = document["version"]
        if document["format"] != FORMAT or type(version) is not int or version < 1:
            raise Damage("it does not name this format")
        if version > VERSION:
            raise RidgeError(
                f"{name} has format version {version}, and this release reads up to {VERSION}. "
                "Upgrade ridgeformula."
            )
        if version == 1:
            return version, _decode_format_1(document["record"], archive), True
        body = document["results"]
        return version, _decode(body, archive), document["checksum"] == checksum(body, archive)


def _array(node: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    with archive.open(node["file"]) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def _decode(node: Any, archive: zipfile.ZipFile) -> Any:
    if node is None:
        raise Damage("a field is null")
    if isinstance(node, list):
        return [_decode(item, archive) for item in node]
    if not isinstance(node, dict):
        return node
    if "type" not in node:
        return {key: _decode(item, archive) for key, item in node.items()}
    if node["type"] == "array":
        array = _array(node, archive)
        if list(array.shape) != node["shape"]:
            raise Damage(f"{node['file']} has the wrong shape")
        return array
    if len(node["parts"]) != node["size"]:
        raise Damage(f"a {node['type']} has the wrong size")
    return _VALUES[node["type"]][2](*_decode(node["parts"], archive))


def _decode_format_1(node: Any, archive: zipfile.ZipFile) -> Any:
    """Its records become dicts of their fields."""
    if isinstance(node, list):
        return [_decode_format_1(item, archive) for item in node]
    if not isinstance(node, dict):
        return node
    if node["type"] == "array":
        return _array(node, archive)
    if "fields" in node:
        return {key: _decode_format_1(item, archive) for key, item in node["fields"].items()}
    parts = _decode_format_1(node["parts"], archive)
    if node["type"] == "expression":
        return dict(zip(("text", "columns"), parts, strict=True))
    return dict(parts) if node["type"] == "dict" else _VALUES[node["type"]][2](*parts)
