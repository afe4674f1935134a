import pytest

from ridgeformula import RidgeError, datasets

SHAPES = {
    "gasoline": (60, 402),
    "hald": (13, 5),
    "hitters": (322, 20),
    "longley": (16, 7),
    "mtcars": (32, 11),
    "pollution": (60, 16),
}


@pytest.mark.parametrize("name", datasets.NAMES)
def test_each_set_loads_and_credits_its_source(name):
    assert datasets.load(name).shape == SHAPES[name]
    assert "Source:" in datasets.describe(name)


def test_cars_are_indexed_by_name():
    assert datasets.load("mtcars").loc["Mazda RX4", "hp"] == 110


def test_an_unknown_name_lists_the_sets():
    with pytest.raises(RidgeError, match="'pollution'"):
        datasets.load("iris")
