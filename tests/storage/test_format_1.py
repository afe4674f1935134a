"""Files of format 1 give the figures that they gave in the release that wrote them."""

import gzip
import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, load
from tests.data.format1.make import FUNCTIONS, HERE, figures, new_rows

EXPECTED = json.loads(gzip.decompress((HERE / "figures.json.gz").read_bytes()))
each_file = pytest.mark.parametrize("name", EXPECTED)


def assert_same_figures(results, expected):
    assert list(results.params.index) == expected["names"]
    assert results.selection.method == expected["method"]
    calls = figures(results, new_rows(expected["inputs"]))
    for figure, value in expected["values"].items():
        actual = np.asarray(calls[figure](), float)
        assert actual.shape == np.shape(value), figure
        assert_allclose(actual, value, rtol=1e-7, atol=1e-10, err_msg=figure)
    for figure in expected["refused"]:
        with pytest.raises(RidgeError):
            calls[figure]()


def test_every_file_is_of_format_1_and_has_its_figures():
    versions = {}
    for path in HERE.glob("*.ridge"):
        with zipfile.ZipFile(path) as archive:
            versions[path.stem] = json.loads(archive.read("results.json"))["version"]
    assert versions == dict.fromkeys(EXPECTED, 1)


@each_file
def test_a_file_gives_the_figures_that_it_gave_when_it_was_written(name):
    results = load(HERE / f"{name}.ridge", FUNCTIONS)
    assert_same_figures(results, EXPECTED[name])
    assert EXPECTED[name]["method"] in str(results.summary())


@each_file
@pytest.mark.filterwarnings("ignore:The formula uses your own")
def test_saving_a_file_again_keeps_its_figures(name, tmp_path):
    load(HERE / f"{name}.ridge", FUNCTIONS).save(tmp_path / "again.ridge")
    assert_same_figures(load(tmp_path / "again.ridge", FUNCTIONS), EXPECTED[name])


def test_a_built_in_function_does_not_stand_in_for_the_users_own():
    others = {name: function for name, function in FUNCTIONS.items() if name != "sign"}
    with pytest.raises(RidgeError, match="'sign'"):
        load(HERE / "own-functions.ridge", others)
