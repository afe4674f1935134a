"""Files of format 2 give the figures that their fits gave before they were saved."""

import gzip
import json

import pytest

from ridgeformula import load
from tests.data.format1.make import FUNCTIONS
from tests.data.format2.make import HERE, each_response
from tests.storage.test_format_1 import assert_same_figures


@pytest.mark.parametrize("name", ["rich", "time", "several", "copied-rows", "functions", "array"])
def test_a_file_gives_the_figures_of_its_fit(name):
    expected = json.loads(gzip.decompress((HERE / f"{name}.json.gz").read_bytes()))
    loaded = each_response(load(HERE / f"{name}.ridge", FUNCTIONS))
    assert list(loaded) == list(expected)
    for response, results in loaded.items():
        assert_same_figures(results, expected[response])
        assert expected[response]["method"] in str(results.summary())
