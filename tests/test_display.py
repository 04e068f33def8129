"""Results as text, HTML and data frames."""

import pickle
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from display_cases import AWKWARD, CASES, X, effects, validated, y
from numpy.testing import assert_allclose, assert_array_equal

from regfast import cv_path, fit_path
from regfast._display.table import Table, cell


def text_rows(result):
    rows = (re.split(r"\s{2,}", line.strip()) for line in repr(result).splitlines())
    return {row[0]: row[1:] for row in rows}


def html(result):
    return ElementTree.fromstring(result._repr_html_().replace("<br>", "\n"))


def numbers(cells):
    return [float(text.replace(",", "").rstrip("%")) for text in cells]


@pytest.mark.parametrize("case", CASES)
def test_summaries_are_short_and_agree_in_text_and_html(case):
    cv = validated(case)
    for result in (cv, cv.path, cv.best, cv.path[0]):
        text = repr(result)
        assert text.startswith(f"{type(result).__name__}: {cv.path.family} ")
        assert len(text.splitlines()) < 50
        assert max(map(len, text.splitlines())) <= 90
        assert not re.search(r"\bnan\b|np\.|-0\.0%", text)
        words = [word for piece in html(result).itertext() for word in piece.split()]
        assert words == text.split()


@pytest.mark.parametrize("case", CASES)
def test_both_chosen_models_stand_side_by_side(case):
    cv = validated(case)
    rows, chosen = text_rows(cv), [cv.index_min, cv.index_1se]
    assert_allclose(numbers(rows["alpha"][:2]), [cv.alpha_min, cv.alpha_1se], rtol=1e-3)
    assert_allclose(numbers(rows["validation loss"]), cv.mean_loss[chosen], rtol=1e-3)
    assert numbers(rows["non-zero"]) == [cv.best.n_nonzero, cv.one_se.n_nonzero]
    explained = 100 * cv.path.deviance_ratio[chosen]
    assert_allclose(numbers(rows["deviance explained"]), explained, atol=0.051)
    if cv.best.coef.ndim == 1:
        assert ("(intercept)" in rows) == (case not in ("cox", "no intercept"))
        sizes = effects(case, cv.best.coef)
        shown = [int(name[1:]) for name in rows if re.fullmatch(r"x\d+", name)]
        ranked = np.argsort(-abs(sizes))[: min(cv.best.n_nonzero, 15)]
        assert shown[: len(ranked)] == list(ranked)
        for j in shown:
            expected = cv.best.coef[j], cv.one_se.coef[j], sizes[j]
            assert_allclose(numbers(rows[f"x{j}"]), expected, rtol=1e-3)


def test_a_paths_rows_can_be_looked_up_by_index():
    path = validated("lasso").path
    rows = {int(key): numbers(row) for key, row in text_rows(path).items() if key.isdigit()}
    assert {0, len(path) - 1} <= set(rows)
    for k, row in rows.items():
        expected = path[k].alpha, path[k].n_nonzero, round(100 * path[k].deviance_ratio, 1)
        assert_allclose(row, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("case", "phrase"),
    [
        ("binomial", "log-odds of class yes"),
        ("binomial", "loss: minus roc_auc"),
        ("multinomial", "x0 [a]"),
        ("outputs", "x0 [y1]"),
        ("empty", "No feature is in use"),
        ("wide ridge", "19,985 more"),
        ("mixes, relaxed", "15 settings compared"),
        ("mixes, relaxed", "relaxed with gamma"),
    ],
)
def test_wording(case, phrase):
    assert phrase in repr(validated(case))


def test_the_loss_is_named_with_the_right_sign():
    def skill(model, X, y):
        return 1.0

    options = {"cv": 2, "alphas": 0.1}
    assert "loss: minus skill" in repr(cv_path(X, y, scoring=skill, **options))
    cv = cv_path(X, y, scoring="neg_mean_absolute_error", **options)
    assert "loss: mean absolute error" in repr(cv)


def test_names_stay_text():
    cv = validated("with zero").named(AWKWARD)
    for result in (cv, cv.path, cv.path[-1]):
        page = html(result)
        assert page.find(".//b") is None
        assert all(piece == "$" for piece in page.itertext() if "$" in piece)
        for name in AWKWARD[:2]:
            assert name in repr(result).replace("\n", " ")
            assert name in "".join(page.itertext()).replace("\n", " ")
        assert "w" * 41 not in repr(result)
    assert set(cv.path[-1].to_frame()["term"]) == set(AWKWARD)


def test_named_changes_only_the_names_of_a_copy():
    cv, names = validated("lasso"), list("abcdefgh")
    assert cv.best.feature_names[0] == "x0"
    named = pickle.loads(pickle.dumps(cv.named(np.array(names))))
    assert named.best.feature_names == named.path.feature_names == names
    assert cv.best.named(iter(names)).feature_names == names
    assert cv.path.feature_names[0] == "x0"
    assert_array_equal(named.one_se.predict(X), cv.one_se.predict(X))
    with pytest.raises(ValueError, match="names has 7 entries but there are 8"):
        cv.named(names[1:])
    for bad in ("abcdefgh", None, set(names), dict.fromkeys(names)):
        with pytest.raises(TypeError, match="names must be a list"):
            cv.named(bad)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("case", CASES)
def test_frames(case, library):
    cv = validated(case)
    path, model = cv.path, cv.best
    frame = path.to_frame(library)
    assert type(frame).__module__.startswith(library)
    assert_array_equal(frame["alpha"], path.alphas)
    assert_array_equal(frame["gap"], path.gaps)
    for name in ("n_nonzero", "deviance_ratio", "degrees_of_freedom", "aic", "bic"):
        assert_array_equal(frame[name], getattr(path, name))

    frame = cv.to_frame(library)
    for name in ("mean_loss", "se_loss", "train_loss"):
        assert_array_equal(frame[name], getattr(cv, name))
    assert list(cv.alphas[frame["best"].to_numpy()]) == [cv.alpha_min]
    assert list(cv.alphas[frame["one_se"].to_numpy()]) == [cv.alpha_1se]

    frame = model.to_frame(library)
    assert len(frame) == np.count_nonzero(model.coef)
    where = (np.array([int(name[1:]) for name in frame["term"]], int),)
    if model.coef.ndim == 2:
        outputs = frame["output"].to_numpy()
        where = (outputs if case == "outputs" else model.classes.searchsorted(outputs), *where)
    assert_array_equal(frame["coef"], model.coef[where])
    assert_allclose(frame["std_effect"], effects(case, model.coef)[where])
    assert np.all(np.diff(np.abs(frame["std_effect"].to_numpy())) <= 0)


def test_a_frame_is_the_callers_to_change():
    path = fit_path(X, y, alphas=[1, 0.1])
    frame = path.to_frame()
    frame.loc[0, "alpha"] = 5
    assert path.alphas[0] == 1


def test_the_frame_library_is_one_that_is_installed(monkeypatch):
    model = validated("lasso").best
    with pytest.raises(ValueError, match="library must be"):
        model.to_frame("os")
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert type(model.to_frame()).__module__.startswith("polars")
    with pytest.raises(ImportError, match="pip install pandas"):
        model.to_frame("pandas")
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(ImportError, match="pandas or polars"):
        model.to_frame()


def test_table_layout():
    assert Table(["name", "n"], [["a", 12345], ["long one", 0.123456]]).text().splitlines() == [
        "name           n",
        "a         12,345",
        "long one  0.1235",
    ]
    assert list(map(cell, [-0.0, 1234.56, 1e100, np.inf])) == ["0", "1,235", "1e+100", "inf"]


def test_the_quickstart_needs_no_optional_library():
    script = Path(__file__).parents[1] / "examples" / "quickstart.py"
    code = """if True:
        import runpy, sys

        class Hider:
            def find_spec(name, *_):
                if name in ("pandas", "polars", "matplotlib"):
                    raise ModuleNotFoundError(name=name)

        sys.meta_path.insert(0, Hider)
        runpy.run_path(sys.argv[1])
    """
    run = subprocess.run([sys.executable, "-W", "error", "-c", code, script], capture_output=True)
    assert run.returncode == 0, run.stderr
    assert re.search(r"^bmi +5\.\d+", run.stdout.decode(), re.MULTILINE)
