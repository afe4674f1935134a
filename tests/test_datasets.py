import pandas as pd
import pytest

from ridgeformula import RidgeError, datasets

SHAPES = {
    "gasoline": (60, 402),
    "hald": (13, 5),
    "hitters": (322, 20),
    "hockey": (1083, 6),
    "insurance": (64, 5),
    "longley": (16, 7),
    "macro": (204, 13),
    "meats": (215, 103),
    "mice": (421, 349),
    "mtcars": (32, 11),
    "pima": (300, 8),
    "pollution": (60, 16),
    "states": (816, 11),
    "wages": (4000, 7),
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


def test_the_panel_has_each_state_in_each_year():
    states = datasets.load("states")
    counts = pd.crosstab(states["state"], states["year"])
    assert counts.shape == (48, 17)
    assert (counts == 1).all(axis=None)


def test_quarters_are_consecutive_periods():
    quarters = datasets.load("macro")["quarter"]
    assert list(quarters) == list(pd.period_range("1950Q1", "2000Q4", freq="Q"))


def test_games_have_dates_and_every_team_plays_on_both_sides():
    games = datasets.load("hockey")
    assert set(games["date"].dt.year) == {2009, 2010}
    assert set(games["home"]) == set(games["away"])


def test_markers_count_alleles_and_cages_are_labels():
    mice = datasets.load("mice")
    assert mice.filter(regex=r"^m\d").isin([0, 1, 2]).all(axis=None)
    assert mice["cage"].map(type).eq(str).all()


def test_the_meats_carry_the_note_that_their_terms_ask_for():
    assert "as long as this permission note is attached" in " ".join(
        datasets.describe("meats").split()
    )
