"""Set-up for the tests and for the examples in docstrings."""

import matplotlib
import matplotlib.pyplot as plt
import pytest
from hypothesis import HealthCheck, settings

import ridgeformula

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(autouse=True)
def _docstring_names(request, doctest_namespace):
    """Examples in docstrings start from the pollution `data`, its `model` and its `results`."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        data = ridgeformula.datasets.load("pollution")
        model = ridgeformula.RidgePrK.from_formula("mort ~ .", data)
        public = {name: getattr(ridgeformula, name) for name in ridgeformula.__all__}
        doctest_namespace.update(public, data=data, model=model, results=model.fit())
