"""Files of format 1 give the figures that they gave in the release that wrote them."""

import gzip
import json
import re
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK, load
from ridgeformula.storage.format1 import _respelt
from tests.data.format1.make import (
    FUNCTIONS,
    HERE,
    USUAL,
    figures,
    new_rows,
    plain_rows,
    with_types,
)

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


@pytest.mark.parametrize("name", ["method-reml", "standardize-columns", "individual"])
def test_an_old_factor_has_its_effects_and_a_mean_level(name):
    results, row = load(HERE / f"{name}.ridge"), new_rows().head(1)
    each = np.array([results.predict(row.assign(g=level)).item() for level in "pqrs"])
    assert_allclose(results.effects("g")["effect"], each - each.mean())
    unseen, seen = (results.get_prediction(row.assign(g=g), unknown="average") for g in "zp")
    assert_allclose(unseen.predicted_mean, each.mean())
    assert unseen.se_mean > seen.se_mean
    assert np.isnan(results.durbin_watson)


def test_an_old_factor_has_the_penalty_that_it_would_get_today():
    old = load(HERE / "method-reml.ridge")
    new = RidgePrK.from_formula(USUAL, plain_rows(60, 0)).fit(k=old.k)
    assert_allclose(old.variance_components, new.variance_components)
    rows = new_rows().head(3).assign(g="z")
    assert_allclose(*(fit.get_prediction(rows, unknown="average").se_mean for fit in (old, new)))


@pytest.mark.parametrize(
    ("text", "before"),
    [
        ("round(u > 4)", lambda d: d.u > 4),
        ("round(`house price`^2, 1)", lambda d: np.round(d.z**2, 1)),
        ("cut(i, c(4, 6, 8, 10), FALSE, FALSE)", lambda d: (d.i - 4) / 2),
        ("np.minimum(u, z, out=exp(v))", lambda d: np.minimum(d.u, d.z)),
        ("I(z * (i == digits))", lambda d: 0 * d.z),
        ("I(z * ('4' != i + 0))", lambda d: d.z),
        ("I(z * isin(i, c(4, '6')))", lambda d: 0 * d.z),
        ("I(z * (ifelse(j > 0, i, 'a') == '4'))", lambda d: 0 * d.z),  # NumPy wrote '4.0'
        ("I(z * (either == '1'))", lambda d: 0 * d.z),
        ("I(z * (1 != either))", lambda d: d.z * (d.j != 0)),
        ("I(z * isin(either, c('1', 'two')))", lambda d: d.z * (d.j == 1)),
        ("I(z * (cut(u, c(0, 4, 10)) != 'a'))", lambda d: d.z),
        ("sqrt(u, exp(v))", lambda d: d.u**0.5),
        ("I(z * (i == 4))", lambda d: d.z * (d.i == 4)),
    ],
)
def test_an_old_expression_is_spelt_to_compute_what_it_did(text, before):
    table = with_types(plain_rows(60, 0))
    table["digits"] = table.i.astype(str)
    kinds = dict.fromkeys(["u", "v", "z", "i", "j", "house price"], "number")
    kinds |= {"digits": "text", "either": "text"}
    spelt = _respelt({"text": text, "columns": list(kinds)}, {"kinds": kinds, "scope": {}})
    model = RidgePrK.from_formula(f"y ~ I({spelt} + x1)", table, check_data=False)
    assert all(f"Q({name!r})" in spelt for name in kinds if re.search(rf"\b{name}\b", text))
    assert_allclose(model.exog[:, 1], before(table) + table.x1)
