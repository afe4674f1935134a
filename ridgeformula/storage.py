"""Saved results: a ZIP archive of JSON and NumPy arrays. docs/saving.md has the format."""

from __future__ import annotations

import datetime
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.decomposition import Decomposition
from ridgeformula.core.inference import Fit
from ridgeformula.core.scaling import Block, Layout, Moments, Scaling
from ridgeformula.core.spectrum import Axes, Spectrum
from ridgeformula.design.spec import Design, Product, Run, Variable
from ridgeformula.design.vetting import for_saving, for_use
from ridgeformula.errors import RidgeError, brief
from ridgeformula.formula.expression import Expression, columns_of, parse_factor
from ridgeformula.formula.scope import Scope
from ridgeformula.formula.tokens import lex
from ridgeformula.record import Record, Setting
from ridgeformula.selection.base import Bootstrap, Curve, Selection
from ridgeformula.selection.procedure import Reweighting

FORMAT, VERSION = "ridgeformula", 1
_DOCUMENT = "results.json"

# The fields of these classes are the format. Changing one needs a new version and a migration.
_RECORDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(Record, Setting, Reweighting, Selection, Bootstrap, Curve),
        *(Design, Variable, Run, Product, Layout, Block, Moments),
        *(Fit, Scaling, Spectrum, Axes, Decomposition),
    )
}
# What else a level or a constant can be: its class, its plain parts, and how to rebuild it.
_VALUES: dict[str, tuple[type, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "tuple": (tuple, list, lambda *items: items),
    "dict": (dict, lambda v: [list(item) for item in v.items()], lambda *items: dict(items)),
    "float": (float, lambda v: [str(v)], float),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "timestamp": (datetime.datetime, lambda v: [v.isoformat()], pd.Timestamp),
    "date": (datetime.date, lambda v: [v.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda v: [v.isoformat()], datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda v: [str(pd.Timedelta(v))], pd.Timedelta),
    "period": (pd.Period, lambda v: [str(v), v.freqstr], pd.Period),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
    "expression": (
        Expression,
        lambda v: [v.text, columns_of(v)],
        lambda text, columns: parse_factor(lex(text), columns),
    ),
}


def write(record: Record, path: str | os.PathLike[str]) -> None:
    design = for_saving(record.setting.design)
    arrays: list[Any] = []
    body = _encode(
        replace(
            record, setting=replace(record.setting, design=design), fit=_without_rows(record.fit)
        ),
        arrays,
    )
    document = json.dumps({"format": FORMAT, "version": VERSION, "record": body}, allow_nan=False)
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(target.parent)!r} to save in.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(_DOCUMENT, document)
                for number, array in enumerate(arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _without_rows(fit: Fit) -> Fit:
    """U and the matrix would give the training rows away. d and V are the covariance."""
    axes = fit.spectrum.axes
    free, penalized = (
        Decomposition(part.d, None, part.v()) for part in (axes.free, axes.penalized)
    )
    spectrum = replace(fit.spectrum, axes=Axes(free, axes.overlap, penalized))
    return replace(fit, spectrum=spectrum)


def _encode(value: Any, arrays: list[Any]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if (
        value is None
        or isinstance(value, str | int)
        or (isinstance(value, float) and np.isfinite(value))
    ):
        return value
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(value)
        return {"type": "array", "file": f"{len(arrays) - 1}.npy"}
    name = type(value).__name__
    if _RECORDS.get(name) is type(value):
        return {
            "type": name,
            "fields": {f.name: _encode(getattr(value, f.name), arrays) for f in fields(value)},
        }
    for name, (kind, parts, _) in _VALUES.items():
        if isinstance(value, kind):
            return {"type": name, "parts": _encode(parts(value), arrays)}
    raise RidgeError(
        f"The model holds {brief(value)}, which a saved file cannot. Keep it with pickle."
    )


def read(path: str | os.PathLike[str], namespace: Mapping[str, Any]) -> Record:
    name = brief(os.fspath(path), 200)
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if (
                    sum(member.file_size for member in archive.infolist())
                    > 1000 * os.fstat(file.fileno()).st_size
                ):
                    raise ValueError("it unpacks to far more than its size")
                document = json.loads(archive.read(_DOCUMENT))
                if document["format"] != FORMAT:
                    raise ValueError("another format")
                if document["version"] > VERSION:
                    raise RidgeError(
                        f"{name} has format version {document['version']}, and this release reads "
                        f"up to {VERSION}. Upgrade ridgeformula."
                    )
                record: Record = _decode(document["record"], archive)
            design = record.setting.design
            design = for_use(replace(design, scope=Scope(design.scope)), namespace)
            design.to_params(
                record.fit.path(np.ones(1)), record.fit.scaling.origin
            )  # the shapes agree
        except RidgeError:
            raise
        except Exception as error:
            raise RidgeError(
                f"{name} is not a whole file from RidgeResults.save: it is cut short, damaged or "
                "of another kind. Save the results again."
            ) from error
    return replace(record, setting=replace(record.setting, design=design))


def _decode(node: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(node, list):
        return [_decode(item, archive) for item in node]
    if not isinstance(node, dict):
        return node
    if node["type"] == "array":
        with archive.open(node["file"]) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    if node["type"] in _VALUES:
        return _VALUES[node["type"]][2](*_decode(node["parts"], archive))
    return _RECORDS[node["type"]](
        **{name: _decode(part, archive) for name, part in node["fields"].items()}
    )
