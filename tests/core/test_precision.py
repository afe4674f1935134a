"""Columns with few digits, and jobs that must stay within memory."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK
from ridgeformula.core import memory
from ridgeformula.errors import ConstantColumnWarning, SingularFitWarning
from tests.helpers import fit, mixed_table


@pytest.mark.parametrize("n", [60, 2000])
@pytest.mark.parametrize("dtype", ["float32", "Float32", "float16"])
def test_a_column_that_is_constant_to_its_own_precision_has_no_effect(dtype, n):
    table = mixed_table(n)
    u = table.u.to_numpy(dtype.lower())
    table["one"] = pd.array(np.sin(u) ** 2 + np.cos(u) ** 2, dtype)
    assert table["one"].nunique() > 1
    with pytest.warns(ConstantColumnWarning, match="one"):
        results = fit("y ~ v + one", table, k=0)
    assert_allclose(results.params, [*fit("y ~ v", table, k=0).params, 0])


def test_single_precision_columns_far_from_zero_keep_their_effect(mixed):
    years = mixed.assign(year=(2000 + mixed.u.round()).astype("float32"))
    formula = "y ~ year + I(year^2) + I(year^3)"
    assert_allclose(fit(formula, years, k=0).ssr, fit("y ~ poly(year, 3)", years, k=0).ssr)


def test_a_chosen_k_of_0_on_a_singular_design_names_its_cause(mixed):
    exact = mixed.assign(y=mixed.u - mixed.v, twice=2 * mixed.u)
    with pytest.warns(SingularFitWarning, match="k is 0 and some columns"):
        RidgePrK.from_formula("y ~ u + v + twice", exact).fit()


def test_a_containers_limit_counts_as_memory(monkeypatch, tmp_path):
    limit = tmp_path / "memory.max"
    monkeypatch.setattr(memory, "_LIMIT_FILES", [tmp_path / "absent", limit])
    cells = 2**25  # 256 MiB
    limit.write_text("max\n")
    assert memory.has_memory(cells)
    limit.write_text(f"{8 * cells + 1}\n")  # enough, but for what the process already holds
    assert not memory.has_memory(cells)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 101))).add_prefix("x")
    with pytest.raises(RidgeError, match="GB of memory"):
        RidgePrK.from_formula("x0 ~ .^2", table)
