"""Files of formats 2 and 3 give the figures that their fits gave before they were saved."""

import gzip
import json
import zipfile

import pytest

from ridgeformula import load
from tests.data.format1.make import FUNCTIONS
from tests.data.format2.make import each_response
from tests.helpers import DATA
from tests.storage.test_format_1 import assert_same_figures

IN_BOTH = ["rich", "time", "several", "copied-rows", "functions", "array"]
FILES = {2: IN_BOTH, 3: [*IN_BOTH, "binomial", "poisson", "smooth-bounded", "debiased"]}


@pytest.mark.parametrize(("version", "name"), [(v, name) for v in FILES for name in FILES[v]])
def test_a_file_gives_the_figures_of_its_fit(version, name):
    path = DATA / f"format{version}" / f"{name}.ridge"
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("results.json"))["version"] == version
    expected = json.loads(gzip.decompress(path.with_suffix(".json.gz").read_bytes()))
    loaded = each_response(load(path, FUNCTIONS))
    assert list(loaded) == list(expected)
    for response, results in loaded.items():
        assert_same_figures(results, expected[response])
        assert expected[response]["method"] in str(results.summary())
