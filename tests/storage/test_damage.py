"""A file with any one field nulled, removed or shortened is refused on loading."""

import io
import json
import zipfile

import numpy as np
import pytest

from ridgeformula import RidgeError, load
from ridgeformula.storage.archive import DOCUMENT, checksum
from tests.data.format1.make import FUNCTIONS
from tests.helpers import DATA

each_file = pytest.mark.parametrize("name", ["format2/array", "format3/rich", "format3/binomial"])


def members(name):
    with zipfile.ZipFile(DATA / f"{name}.ridge") as archive:
        arrays = {member: archive.read(member) for member in archive.namelist()}
    return json.loads(arrays.pop(DOCUMENT)), arrays


def edits(node, place=""):
    """Each edit's place and kind, and the node with that edit."""
    yield place, "nulled", None
    if isinstance(node, str | list) and node:
        yield place, "reworded" if isinstance(node, str) else "shortened", node[:-1]
    if isinstance(node, dict):
        for key, part in node.items():
            yield f"{place}.{key}", "removed", {k: v for k, v in node.items() if k != key}
            for *edit, new in edits(part, f"{place}.{key}"):
                yield *edit, node | {key: new}
    elif isinstance(node, list):
        for at, part in enumerate(node):
            yield f"{place}[{at}]", "removed", node[:at] + node[at + 1 :]
            for *edit, new in edits(part, f"{place}[{at}]"):
                yield *edit, [*node[:at], new, *node[at + 1 :]]


def array_nodes(node, place=""):
    if isinstance(node, dict) and node.get("type") == "array":
        yield place, node
    elif isinstance(node, dict | list):
        for key, part in node.items() if isinstance(node, dict) else enumerate(node):
            yield from array_nodes(part, f"{place}.{key}")


def loads(path, document, arrays, reseal):
    """`reseal` makes the checksum right, which leaves the file to the other checks."""
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in arrays.items():
            archive.writestr(member, content)
        if reseal:
            document = document | {"checksum": checksum(document["results"], archive)}
        archive.writestr(DOCUMENT, json.dumps(document))
    try:
        load(path, FUNCTIONS)
    except RidgeError:
        return False
    return True


def as_bytes(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@each_file
def test_every_edit_of_the_structure_is_refused_even_with_a_right_checksum(name, tmp_path):
    document, arrays = members(name)
    assert loads(tmp_path / "fit", document, arrays, reseal=True)
    tried = [edit for edit in edits(document["results"]) if edit[1] != "reworded"]
    assert len(tried) > 500
    assert [
        (place, kind)
        for place, kind, results in tried
        if loads(tmp_path / "fit", document | {"results": results}, arrays, reseal=True)
    ] == []


def test_every_shortened_text_and_every_edit_of_the_heading_is_refused(tmp_path):
    document, arrays = members("format3/rich")
    assert [
        (place, kind)
        for place, kind, edited in edits(document)
        if (kind == "reworded" or place.count(".") < 2)
        and loads(tmp_path / "fit", edited, arrays, reseal=False)
    ] == []


@each_file
def test_every_shortened_or_missing_array_is_refused(name, tmp_path):
    (document, arrays), path = members(name), tmp_path / "fit"
    for place, node in array_nodes(document):
        array = np.load(io.BytesIO(arrays[node["file"]]))
        others = {member: content for member, content in arrays.items() if member != node["file"]}
        assert not loads(path, document, others, reseal=True), place
        for axis in range(array.ndim):
            short = np.delete(array, -1, axis)
            edited = others | {node["file"]: as_bytes(short)}
            assert not loads(path, document, edited, reseal=True), place
            # The design fixes most shapes, so that declaring the shorter one does not help.
            free = any(word in place for word in ("transforms", "blocks", "best_ks", "bins"))
            if not (
                free or (axis == 1 and place.endswith(("meat", "lost_directions", "loadings")))
            ):
                node["shape"] = list(short.shape)
                assert not loads(path, document, edited, reseal=True), place
                node["shape"] = list(array.shape)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("scales", -1),
        ("ratios", np.nan),
        ("origin", np.inf),
        ("singular_values", 0),
        ("vectors", np.nan),
        ("pools", -2),
        ("recoding.rows", 999),
        ("variances", -1),
        ("best_ks", -1),
    ],
)
def test_a_value_out_of_range_is_refused(field, value, tmp_path):
    document, arrays = members("format3/rich")
    member = next(node["file"] for place, node in array_nodes(document) if place.endswith(field))
    array = np.load(io.BytesIO(arrays[member]))
    array.flat[-1] = value
    assert not loads(tmp_path / "fit", document, arrays | {member: as_bytes(array)}, reseal=True)


def test_a_changed_digit_fails_the_checksum(tmp_path):
    document, arrays = members("format3/rich")
    document["results"]["fits"][0]["k"] += 1
    assert not loads(tmp_path / "fit", document, arrays, reseal=False)
    with pytest.raises(RidgeError, match="checksum"):
        load(tmp_path / "fit", FUNCTIONS)
