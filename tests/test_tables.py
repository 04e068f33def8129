"""Data frames: encoding, names, options by name, and the awkward tables."""

import datetime as dt
import io
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from problems_tables import buildings

from regfast import cv_path, fit_path

LIBRARIES = pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
NAMES = [
    *["area", "area is missing"],
    *["region=east", "region=island", "region=north", "region=south", "region=west"],
    *["age", "age is missing"],
    *["use=barn", "use=flat", "use=office", "use=shop", "use is missing"],
    "floors",
]


def fit(X, y, **options):
    return fit_path(X, y, **{"alphas": 0.02, "l1_ratio": 0.8, "tol": 1e-13} | options)[0]


def terms(model):
    return dict(zip(model.feature_names, model.coef, strict=True))


def by_hand(X):
    def feature(name):
        if name.endswith(" is missing"):
            return X[name.split()[0]].isna()
        column, _, level = name.partition("=")
        return X[column] == level if level else X[column].fillna(X[column].median())

    return np.column_stack([feature(name) for name in NAMES]).astype(float)


@LIBRARIES
def test_terms_are_named_and_in_the_users_units(library):
    X, y = buildings()
    frame = library(X.copy())
    model, expected = fit(frame, y), fit(by_hand(X), y)
    assert model.feature_names == NAMES
    assert_allclose(model.coef, expected.coef, atol=1e-7)
    assert_allclose(model.predict(frame), expected.predict(by_hand(X)), atol=1e-6)
    assert frame.equals(library(X))


def test_a_result_holds_no_rows():
    small, large = (len(pickle.dumps(fit(*buildings(n)))) for n in (200, 5000))
    assert large < 1.1 * small


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_complete_numbers_are_not_copied(dtype):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(50, 4)).astype(dtype)), rng.normal(size=50)
    model = fit(X, y)
    assert np.shares_memory(model._context.matrix(X), X.to_numpy())
    assert_array_equal(model.coef, fit(X.to_numpy(), y).coef)
    assert_allclose(model.predict(X[[3, 1, 0, 2]]), model.predict(X.to_numpy()))
    gap = X.head(1).copy()
    gap.iloc[0, 2] = np.nan
    with pytest.warns(UserWarning, match="empty cells in 2, which had none"):
        assert_allclose(model.predict(gap), model.predict(gap.fillna(X.mean())), rtol=1e-5)


def test_arrays_need_no_frame_library():
    code = (
        "import sys, regfast; regfast.fit_path([[1.], [2], [4]], [1, 2, 3])[-1].predict([[1]]);"
        "assert not {'narwhals', 'pandas', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@LIBRARIES
def test_columns_are_matched_by_name(library):
    X, y = buildings()
    model = fit(X, y)
    shuffled = library(X[X.columns[::-1]].assign(notes="anything"))
    assert_allclose(model.predict(shuffled), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks.*'age'.*other columns are 'Age'"):
        model.predict(library(X.rename(columns={"age": "Age"})))
    with pytest.raises(TypeError, match="must be a data frame"):
        model.predict(by_hand(X))


@LIBRARIES
def test_an_unseen_level_adds_nothing(library):
    X, y = buildings()
    model, row = fit(X, y), X.head(1)
    with pytest.warns(UserWarning, match="'region'.*'moon'.*adds nothing") as caught:
        unseen = model.predict(library(row.assign(region="moon")))
    assert caught[0].filename == __file__
    north = model.predict(row.assign(region="north"))
    assert_allclose(unseen, north - terms(model)["region=north"])


def test_types_may_drift_between_training_and_prediction():
    X, y = buildings()
    X["floors"] = X.floors.astype("category")
    model, row = fit(X, y), X.head(1).assign(area=np.nan, use=None, age=30.0, floors=2)
    expected = model.predict(row)
    for change in ({"floors": 2.0}, {"floors": "2"}, {"age": "30"}, {"area": None}, {"use": " "}):
        assert_allclose(model.predict(row.assign(**change)), expected)
    assert_allclose(model.predict(pl.DataFrame(row.to_dict("list"))), expected)
    with pytest.raises(ValueError, match=r"'age' held numbers.*'old'"):
        model.predict(row.assign(age="old"))
    with pytest.raises(ValueError, match=r"'age' held numbers.*dates"):
        model.predict(row.assign(age=pd.Timestamp("2020")))


@LIBRARIES
def test_wholly_empty_columns_and_rows(library):
    X, y = buildings()
    X = X.reindex(range(1, len(X) + 1))
    padded = library(X.assign(none=np.nan, blank=pd.Series(None, X.index, "str")))
    model, expected = fit(padded, y), fit(X, y)
    assert terms(model) == pytest.approx(terms(expected) | {"none": 0, "blank": 0}, abs=1e-7)
    assert_allclose(model.predict(X.assign(none="a", blank=1)), expected.predict(X), atol=1e-6)
    assert_allclose(fit(library(X[[]].assign(none=np.nan)), y).intercept, y.mean())


COUNTS = [3, 1, None, 4, 1, 5, 9, 2, 6, 5]
FLAGS = [None if k is None else k > 3 for k in COUNTS]
SPANS = [k and dt.timedelta(k) for k in COUNTS]
DAYS = [k and dt.date(1970, 1, 1) + k for k in SPANS]


@pytest.mark.parametrize(
    ("column", "numbers"),
    [
        (pd.Series(COUNTS, dtype="Int64"), COUNTS),
        (pd.Series(COUNTS, dtype="Float32"), COUNTS),
        (pd.Series(COUNTS, dtype=object), COUNTS),
        (pd.Series(COUNTS, dtype="int64[pyarrow]"), COUNTS),
        (pd.Series(COUNTS, dtype="Sparse[float]"), COUNTS),
        (pd.Series([k and Decimal(k) for k in COUNTS]), COUNTS),
        (pd.Series(FLAGS), FLAGS),
        (pd.Series(FLAGS, dtype="boolean"), FLAGS),
        (pd.Series(DAYS), COUNTS),
        (pd.Series(DAYS, dtype="date32[pyarrow]"), COUNTS),
        (pd.Series(DAYS, dtype="datetime64[ns]"), COUNTS),
        (pd.Series(pd.to_datetime(DAYS, utc=True).tz_convert("Asia/Tokyo")), COUNTS),
        (pd.Series(SPANS), COUNTS),
        (pl.Series(COUNTS), COUNTS),
        (pl.Series(COUNTS).cast(pl.Decimal(9, 2)), COUNTS),
        (pl.Series(COUNTS, dtype=pl.Float64).fill_null(np.nan), COUNTS),
        (pl.Series(FLAGS), FLAGS),
        (pl.Series(DAYS), COUNTS),
        (pl.Series(DAYS).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone("Asia/Tokyo"), COUNTS),
        (pl.Series(SPANS), COUNTS),
        (pl.Series([k and dt.time(k) for k in COUNTS]), [k and k / 24 for k in COUNTS]),
    ],
)
def test_column_types(column, numbers):
    y, other = np.sin(np.arange(10)), np.arange(10) % 3 == 0
    frame = pd.DataFrame if isinstance(column, pd.Series) else pl.DataFrame
    X = frame({"a": column, "b": other})
    plain = pd.DataFrame({"a": np.array(numbers, float), "b": other * 1.0})
    model, expected = fit(X, y), fit(plain, y)
    assert terms(model) == pytest.approx(terms(expected), abs=1e-6)
    assert_allclose(model.predict(X), expected.predict(plain), atol=1e-6)


@pytest.mark.parametrize(
    "read",
    [
        pd.read_csv,
        pl.read_csv,
        lambda file: pd.read_csv(file, dtype_backend="numpy_nullable"),
        lambda file: pd.read_csv(file, dtype_backend="pyarrow"),
        lambda file: pd.read_csv(file, dtype={"region": "category", "use": object}),
        lambda file: pl.read_csv(file, schema_overrides={"use": pl.Categorical}),
        lambda file: pl.read_csv(file).to_arrow(),
    ],
)
def test_readers_agree(read):
    X, y = buildings()
    frame = read(io.BytesIO(X.to_csv(index=False).encode()))
    assert terms(fit(frame, y)) == pytest.approx(terms(fit(X, y)), abs=1e-7)


@LIBRARIES
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["NORTH", "North ", "south"], "differ only in case.*'NORTH', 'North '"),
        (["north", "north.", "\uff4eorth"], "differ only in case.*'north', 'north.', '\uff4eorth'"),
        (["1.5", "2", "30"], "numbers stored as text"),
        (["1,200", "$3.50", "12%", "unknown"], "numbers stored as text.*'unknown'"),
        (["NA", "NA", "NA", "7"], "numbers stored as text.*'NA'"),
        (["2024-01-02", "2024-02-03 10:00"], "dates stored as text"),
        (["01/02/2024", "3 Feb 2024"], "dates stored as text"),
        (["TRUE", "FALSE", "NA"], "'NA'.*empty"),
        ([f"B-{i}" for i in range(120)], "identifier"),
    ],
)
def test_suspicious_text_is_named(library, cells, message):
    X, y = buildings()
    X["odd"] = np.resize(cells, len(X))
    with pytest.warns(UserWarning, match=f"column 'odd'.*{message}") as caught:
        cv = cv_path(library(X), y, cv=3, alphas=5)
    assert len(caught) == 1
    assert {f"odd={cell}" for cell in cells} <= set(cv.path.feature_names)
    fit(library(X.astype({"odd": "category"})), y)  # declared levels draw no warning


@pytest.mark.parametrize("name", ["id", "Unnamed: 0", "", "BuildingID", "parcel_id"])
def test_a_numeric_identifier_is_named(name):
    X, y = buildings()
    with pytest.warns(UserWarning, match=f"column '{name}' looks like an identifier"):
        fit(X.assign(**{name: range(len(X))}), y)
    fit(X.assign(paid=range(len(X)), **{name: X.floors}), y)


@pytest.mark.parametrize(
    ("y", "family"),
    [
        (pd.Series([1.0, None, 0, None]), "gaussian"),
        (pd.Series([True, None, False, None], dtype="boolean"), "binomial"),
        (pd.Series(["a", None, "b", None]), "multinomial"),
        (pl.Series([1, None, 0, None]), "poisson"),
        (pd.DataFrame({"time": [1, None, 2, 3], "event": [1, 1, 1, None]}), "cox"),
    ],
)
def test_missing_y_is_counted(y, family):
    with pytest.raises(ValueError, match=r"in 2 of 4 rows, first at row 1.*Remove those rows"):
        fit_path(pd.DataFrame({"a": range(4)}), y, family=family)


def test_two_encodings_of_one_accent_are_one_level():
    X = pd.DataFrame({"a": ["C\u00f4te", "Co\u0302te", "Nord"]})
    assert fit(X, [1, 2, 3]).feature_names == ["a=C\u00f4te", "a=Nord"]


def test_names_given_afterwards_are_matched_too():
    X, y = buildings()
    model = fit(by_hand(X), y).named(NAMES)
    frame = pd.DataFrame(by_hand(X), columns=NAMES)
    assert_allclose(model.predict(frame[NAMES[::-1]]), model.predict(by_hand(X)))


def test_an_index_in_another_order():
    X, y = buildings()
    with pytest.warns(UserWarning, match="index of y is in another order.*by position"):
        model = fit(X, pd.Series(y, X.index[::-1]))
    assert_array_equal(model.coef, fit(X, pd.Series(y, X.index + 500)).coef)


def test_tables_that_are_refused():
    X, y = buildings()
    for frame, error, message in [
        (X.assign(age=np.inf), ValueError, "infinity, first at row 0, column 'age'"),
        (X.assign(tags=[["a"]] * len(X)), TypeError, "'tags' holds lists"),
        (X.assign(z=1j), ValueError, "'z' is complex"),
        (X.rename(columns={"age": "area"}), ValueError, "'area'"),
        (X.head(0), ValueError, "no rows"),
        (X[[]], ValueError, "no columns"),
        (pl.from_pandas(X).lazy(), TypeError, "collect"),
    ]:
        with pytest.raises(error, match=message):
            fit(frame, y)


def laid_out(default, **starts):
    """A value for each of NAMES, from the first key that it starts with."""
    return [next((v for k, v in starts.items() if name.startswith(k)), default) for name in NAMES]


@pytest.mark.parametrize(
    "factors",
    [
        {"area": 0, "use": np.inf},
        pd.Series({"use": np.inf, "area": 0}),
        [0, 1, 1, np.inf, 1],
        laid_out(1, area=0, use=np.inf),
    ],
)
def test_penalty_factors_by_column(factors):
    X, y = buildings()
    expected = fit(by_hand(X), y, penalty_factor=laid_out(1, area=0, use=np.inf))
    assert_allclose(fit(X, y, penalty_factor=factors).coef, expected.coef, atol=1e-7)


def test_a_term_overrides_its_column_even_if_a_fold_lacks_it():
    X, y = buildings()
    cv = cv_path(X, y, cv=3, penalty_factor={"region": np.inf, "region=island": 0})
    used = [name for name, coef in terms(cv.path[-1]).items() if coef and "region" in name]
    assert used == ["region=island"]


@pytest.mark.parametrize(
    "bounds",
    [{"area": (0.1, None), "region": (None, 0)}, ({"area": 0.1}, {"region": 0})],
)
def test_bounds_by_column_leave_its_indicator_free(bounds):
    X, y = buildings()
    lower = [0.1] + [-np.inf] * (len(NAMES) - 1)
    expected = fit(by_hand(X), y, bounds=(lower, laid_out(np.inf, region=0)))
    assert_allclose(fit(X, y, bounds=bounds).coef, expected.coef, atol=1e-7)


def test_groups_by_column():
    X, y = buildings()
    path = fit_path(X, y, feature_groups="columns", alphas=20)
    regions = path.coefs[:, 2:7] != 0
    assert (regions.all(axis=1) == regions.any(axis=1)).all() and not regions[0].any()
    for groups, labels in [
        ("columns", laid_out(0, area=1, region=2, age=3, use=4)),
        ({"age": "a", "floors": "a"}, [*range(7), 7, 7, *range(9, 14), 7]),
    ]:
        expected = fit(by_hand(X), y, feature_groups=labels)
        assert_allclose(fit(X, y, feature_groups=groups).coef, expected.coef, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty_factor": {"aera": 0}}, "'aera'.*did you mean 'area'"),
        ({"penalty_factor": {"age": -1}}, "negative at 'age'"),
        ({"penalty_factor": [1, 2]}, "5 columns, which give 15 features"),
        ({"bounds": {"age": 0}}, r"bounds\['age'\] must be a pair"),
        ({"bounds": {"age": (2, 1)}}, "no value at 'age'"),
        ({"feature_groups": "rows"}, "'rows' is not supported"),
        ({"feature_groups": {"age": [1, 2]}}, "overlapping"),
        ({"feature_groups": [1, 2]}, "5 columns, which give 15 features"),
    ],
)
def test_bad_options_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        fit(*buildings(), **options)


@pytest.mark.parametrize("option", ["penalty_factor", "bounds", "feature_groups"])
def test_names_need_a_frame(option):
    with pytest.raises(ValueError, match=f"{option} can be given by name only"):
        fit(np.eye(2), [1, 2], **{option: {"a": 1, "b": 2}})


@pytest.mark.parametrize(
    "names", [[4, 3, 2, 1, 0], pd.MultiIndex.from_product([["a"], [*"vwxyz"]])]
)
def test_names_that_are_not_text(names):
    X, y = buildings()
    renamed = X.set_axis(names, axis=1)
    model = fit(renamed, y, penalty_factor={names[0]: 0})
    expected = fit(X, y, penalty_factor={"area": 0})
    assert_allclose(model.predict(renamed.iloc[:, ::-1]), expected.predict(X))


def test_an_array_with_gaps_is_matched_by_position():
    X, y = buildings()
    X = X[["area", "floors"]].assign(none=np.nan)
    model = fit(X, y)
    assert_allclose(model.predict(X.to_numpy()), model.predict(X))


def test_the_encoding_is_plain_data_whatever_scikit_learn_is_set_to():
    frame = pd.DataFrame({"size": [1, 2, np.nan, 4, 8, 3], "kind": list("ababca")})
    y = np.arange(6.0)
    with sklearn.config_context(transform_output="pandas"):
        saved = pickle.dumps(fit_path(frame, y))
    assert b"sklearn" not in saved
    np.testing.assert_array_equal(
        pickle.loads(saved).predict(frame), fit_path(frame, y).predict(frame)
    )
