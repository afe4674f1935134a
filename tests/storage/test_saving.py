import copy
import json
import math
import os
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from stat import S_ISDIR

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK, RidgeWarning, datasets, load
from tests.helpers import DATA, ROOT, R, arrays, fit, r_model

FORMULA = "log(y + 9) ~ center(u) * g + bs(v, df=4) + poly(x, 2) + C(h, Sum)"

CENTER = '"center ( `u` )"'


@pytest.fixture
def results(mixed):
    return RidgePrK.from_formula(FORMULA, mixed.assign(secret="s3cret"), weights="w").fit("gcv")


@pytest.fixture
def path(results, tmp_path):
    results.save(tmp_path / "fit.ridge")
    return tmp_path / "fit.ridge"


def report(results, data):
    rows = results.get_prediction(data).summary_frame().round(9).to_csv(lineterminator="\n")
    return f"{results.summary()}\n{rows}"


def edited(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old.encode() in members["results.json"]
    members["results.json"] = members["results.json"].replace(old.encode(), new.encode(), 1)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_fresh_process_gives_the_same_predictions_and_summary(results, path, mixed):
    script = (
        "import sys; from ridgeformula import load; from tests.helpers import mixed_table\n"
        "r = load(sys.argv[1]); print(r.summary())\n"
        "rows = r.get_prediction(mixed_table(60)).summary_frame().round(9)\n"
        "print(rows.to_csv(lineterminator=chr(10)), end='')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, path], capture_output=True, text=True, cwd=ROOT
    )
    assert done.stdout == report(results, mixed), done.stderr


@pytest.mark.parametrize("options", [{}, {"individual": True}, {"k": np.inf}, {"method": "kfold"}])
def test_a_wide_fit_is_saved_whole(tmp_path, options):
    model, data = r_model("gasoline")
    results = model.fit(**options)
    results.save(tmp_path / "wide")
    loaded = load(tmp_path / "wide")
    assert str(loaded.summary()) == str(results.summary())
    for name in ("params", "bse", "penalties", "k_distribution", "msep_curve", "vif"):
        assert_allclose(getattr(loaded, name), getattr(results, name), rtol=1e-9)
    assert_allclose(loaded.predict(data, k=3), results.predict(data, k=3), rtol=1e-12)


def test_levels_of_any_usual_type_and_constants_are_saved(mixed, tmp_path):
    days = pd.to_datetime("2024-01-01") + pd.to_timedelta(mixed.index % 3, "D")
    data = mixed.assign(
        a=pd.cut(mixed.u, 3),
        b=days,
        c=days.to_period("D"),
        d=days.date,
        e=days - days[0],
        f=mixed.v > 0,
    )
    cut = 0.5  # noqa: F841
    results = fit(
        "y ~ a + C(b) + C(c) + C(d) + C(e) + f + pmax(v, cut) + as.factor(h) + isin(g, ['p'])", data
    )
    results.save(tmp_path / "fit")
    assert report(load(tmp_path / "fit"), data) == report(results, data)


def test_the_file_holds_no_rows_and_no_pickle(path, mixed):
    content = path.read_bytes()
    assert b"s3cret" not in content
    assert b"secret" not in content
    assert not any(
        value.tobytes() in content for value in mixed[["u", "x", "w", "y"]].to_numpy().ravel()
    )
    with np.load(path, allow_pickle=False) as archive:
        assert json.loads(archive["results.json"])["version"] == 3
        assert all(60 not in archive[name].shape for name in archive.files if name.isdigit())


def test_members_that_need_the_rows_say_so(path):
    loaded = load(path)
    for call in (
        lambda: loaded.resid,
        loaded.predict,
        loaded.get_influence,
        loaded.plot_diagnostics,
    ):
        with pytest.raises(RidgeError, match="training rows"):
            call()


def test_the_file_holds_no_label_of_a_group_or_a_time(mixed, tmp_path):
    schools = [f"school{at % 12}" for at in mixed.index]
    table = mixed.assign(school=schools, day=7654321 + mixed.index)
    for roles in ({"groups": "school"}, {"time": "day"}, {"groups": "school", "time": "day"}):
        results = RidgePrK.from_formula("y ~ u + g", table, **roles).fit()
        results.save(tmp_path / "fit")
        assert not re.search(rb"school\d|\b76543\d\d\b", (tmp_path / "fit").read_bytes())
        assert report(load(tmp_path / "fit"), table) == report(results, table)


def test_responses_share_their_decomposition_in_the_file_and_after_it(tmp_path):
    x = arrays(80, 60)[0]
    fits = RidgePrK(np.random.default_rng(0).normal(size=(80, 5)), x).fit("gcv")
    fits.save(tmp_path / "fits")
    with np.load(tmp_path / "fits") as archive:
        shapes = [archive[name].shape for name in archive.files if name.isdigit()]
    assert shapes.count((60, 60)) == 1
    loaded = load(tmp_path / "fits")
    records = [results._record for results in loaded.values()]
    assert len({id(fit.spectrum.axes) for r in records for fit in (r.fit, r.ols.fit)}) == 1
    assert_allclose(loaded.predict(x), fits.predict(x))


def test_a_block_that_reml_left_out_keeps_its_tests(mixed, tmp_path):
    design = np.c_[np.ones(60), mixed[["u", "v", "x"]]]
    table = mixed.assign(y=mixed.y - np.linalg.lstsq(design, mixed.y)[0][-1] * mixed.x)
    results = RidgePrK.from_formula("y ~ u + v + x", table).fit("reml", blocks="terms")
    assert results.penalties["x"] == np.inf
    results.save(tmp_path / "fit")
    loaded = load(tmp_path / "fit")
    assert_allclose(loaded.pvalues, sm.OLS(table.y, design).fit().pvalues)
    assert report(loaded, table) == report(results, table)


def test_a_path_may_start_at_the_home_folder(results, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    results.save("~/fit.ridge")
    assert load("~/fit.ridge").k == load(tmp_path / "fit.ridge").k == results.k


def test_a_read_only_file_is_refused_by_its_name_and_kept(path, model):
    before = path.read_bytes()
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*fit\.ridge"):
        model.fit().save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
    path.chmod(0o640)  # Windows cannot remove a read-only file


def test_a_folders_read_only_attribute_does_not_stop_a_save(results, tmp_path, monkeypatch):
    """As on Windows, where Documents has no write bits and can be written to."""
    stat = Path.stat

    def without_write_bits(place, **options):
        mode, *rest = stat(place, **options)
        return os.stat_result((mode & ~0o222 if S_ISDIR(mode) else mode, *rest))

    monkeypatch.setattr(Path, "stat", without_write_bits)
    results.save(tmp_path / "new.ridge")
    assert load(tmp_path / "new.ridge").k == results.k
    monkeypatch.setattr(os, "access", lambda place, mode: False)
    with pytest.raises(PermissionError, match="folder is read-only"):
        results.save(tmp_path / "other.ridge")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_a_replaced_file_keeps_its_mode(path, model):
    path.chmod(0o640)
    model.fit(k=3).save(path)
    assert (load(path).k, path.stat().st_mode & 0o777) == (3, 0o640)


def test_constants_and_names_that_need_quoting_come_back(mixed, tmp_path):
    table = mixed.rename(columns={"u": "a`b", "v": "type", "x": "_0"})
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index * 9, "D")
    formula = "y ~ log(Q('a`b'), base) + pmax(type, `_0`, na.rm=TRUE) + day.dt.month + I(w^2)"
    results = RidgePrK.from_formula(formula, table, eval_env={"base": None}).fit(k=1)
    results.save(tmp_path / "fit")
    assert report(load(tmp_path / "fit"), table) == report(results, table)


def test_a_save_that_fails_midway_leaves_the_old_file(path, model, monkeypatch):
    before, results = path.read_bytes(), model.fit()

    def full_disk(*args, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        results.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("~ center(u)", '~ __import__(\\"os\\")'),
        (CENTER, '"__import__(u)"'),
        (CENTER, '"eval(u)"'),
        (CENTER, '"np.load(u)"'),
        (CENTER, '"u.to_csv(\\"out\\")"'),
        (CENTER, '"np.add.__class__(u)"'),
        (CENTER, '"I([x for x in u])"'),
    ],
)
def test_a_file_edited_to_hold_code_is_refused(path, old, new):
    with pytest.raises(RidgeError, match="may use only"):
        load(edited(path, old, new))


def test_truncated_foreign_and_newer_files_are_named(path, results, tmp_path):
    for content in (path.read_bytes()[:-40], b"", pickle.dumps([1])):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(RidgeError, match="not a whole file"):
            load(tmp_path / "other")
    with pytest.raises(RidgeError, match=r"version 4.*Upgrade"):
        load(edited(path, '"version": 3', '"version": 4'))


def scale(x):
    return x / 10


def test_save_says_at_once_what_a_formula_needs(mixed, tmp_path):
    results = fit("y ~ scale(u)", mixed)
    with pytest.warns(RidgeWarning, match="namespace={'scale': scale}"):
        results.save(tmp_path / "fit")
    with pytest.raises(RidgeError, match="'scale'"):
        load(tmp_path / "fit")
    assert_allclose(load(tmp_path / "fit", {"scale": scale}).predict(mixed), results.fittedvalues)
    with pytest.raises(RidgeError, match=r"\.upper.*pickle"):
        fit("y ~ g.str.upper()", mixed).save(tmp_path / "fit")


def test_a_file_of_format_version_1_opens():
    """The file holds salary ~ . on hitters at k = 5, and one with every kind of state."""
    loaded, case = load(DATA / "hitters-v1.ridge"), r_model("hitters")[1]
    expected, prediction = R["cases"]["hitters"]["mgcv_k5"], loaded.get_prediction(case.head(3))
    assert_allclose(prediction.predicted_mean, expected["fitted3"], rtol=1e-8)
    assert_allclose(prediction.se_mean, expected["se_fit3"], rtol=1e-8)
    loaded, data = load(DATA / "transforms-v1.ridge"), datasets.load("mtcars")
    frozen = pd.read_csv(DATA / "transforms-v1.csv", index_col=0)
    assert_allclose(loaded.get_prediction(data).summary_frame()[frozen.columns], frozen, rtol=1e-10)
    assert len(loaded.k_distribution) == 200
    assert loaded.model.formula[:40] in str(loaded.summary())


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))]
)
def test_pickle_and_deepcopy_keep_everything(mixed, duplicate):
    model = RidgePrK.from_formula(
        FORMULA + " + scale(u * math.pi)",
        mixed.assign(secret="s3cret"),
        eval_env={"math": math, "scale": scale},
    )
    results = model.fit("gcv", individual=True)
    for other in (duplicate(results), duplicate(model).fit("gcv", individual=True)):
        assert report(other, mixed) == report(results, mixed)
        assert_allclose(other.resid, results.resid)
    assert b"s3cret" not in pickle.dumps(results)
