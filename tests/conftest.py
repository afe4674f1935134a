import pandas as pd
import pytest

from ridgeformula import RidgePrK, datasets
from tests.helpers import mixed_table


@pytest.fixture
def d():
    return pd.DataFrame(
        {
            "y": [2, 3, 7, 8, 12, 13],
            "u": [1, 2, 3, 4, 5, 7],
            "v": [5, 1, 4, 2, 8, 3],
            "g": list("pqrpqr"),
        }
    )


@pytest.fixture
def mixed():
    return mixed_table(60)


@pytest.fixture
def pollution():
    return datasets.load("pollution")


@pytest.fixture
def model(pollution):
    return RidgePrK.from_formula("mort ~ .", pollution)
