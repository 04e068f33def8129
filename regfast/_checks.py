"""The one input check: turns what users pass into arrays that the core can trust."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from regfast._types import Floats, Matrix

LARGEST_SIDE = 2**31 - 1024


def _how_to_fill(name: str) -> str:
    if name == "X":
        return "Remove those rows, or fill them in with preprocess=sklearn.impute.SimpleImputer()."
    return "Remove those rows, or fill them in."


def place(index: tuple[int, ...], first: str = "row") -> str:
    return ", ".join(f"{axis} {i}" for axis, i in zip((first, "column"), index, strict=False))


def first_true(mask: Any) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(np.argmax(mask), np.shape(mask)))


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask array or data frame."""
    return hasattr(type(X), "__dask_graph__")


def is_frame(X: Any) -> bool:
    """Whether X has named columns, as the frames of pandas, polars and PyArrow do."""
    return not isinstance(X, np.ndarray) and hasattr(type(X), "columns")


def as_array(values: Any, name: str) -> Any:
    """Any dense array, with masked cells refused."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        where = place(first_true(np.ma.getmaskarray(values)))
        raise ValueError(f"{name} has masked cells, the first at {where}. {_how_to_fill(name)}")
    if sparse.issparse(values):
        raise TypeError(f"{name} must be dense; call .toarray() on it")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, but its rows differ in length") from error


def as_numbers(values: Any, name: str, *, keep_single: bool = False) -> Any:
    """An aligned array of native floats, copied only if it is not one already."""
    array = as_array(values, name)
    if array.dtype.kind == "c":
        where = place(first_true(array.imag != 0)) if array.size else "the start"
        raise ValueError(
            f"Complex data not supported: {name} is complex at {where}. Pass its real part."
        )
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations; convert them to numbers")
    # Single precision holds these types exactly, in half the memory.
    single = keep_single and array.dtype.itemsize <= (4 if array.dtype.kind == "f" else 2)
    try:
        array = array.astype(np.float32 if single else np.float64, copy=False)
    except (ValueError, TypeError) as error:
        raise type(error)(f"{name} must hold numbers{_first_non_number(array)}: {error}") from error
    return array if array.flags.aligned else array.copy()


def _first_non_number(array: Any) -> str:
    for index, cell in np.ndenumerate(array):
        try:
            float(cell)
        except (ValueError, TypeError):
            return f", but has {np.asarray(cell).tolist()!r:.40} at {place(index)}"
    return ""


def as_matrix(X: Any, keep_bytes: bool = False) -> Matrix:
    """A dense float array or a sound CSR or CSC array. Its values are checked as they are read."""
    if not sparse.issparse(X):
        X = as_array(X, "X")
        if not (keep_bytes and X.dtype in (bool, np.int8, np.uint8)):
            X = as_numbers(X, "X", keep_single=True)
    if X.ndim != 2:
        raise ValueError(
            f"X must have 2 dimensions, rows and columns, but has shape {X.shape}. Reshape your "
            "data with X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    require_shape(X.shape)
    return _as_sparse(X) if sparse.issparse(X) else X


def require_shape(shape: tuple[int, int]) -> None:
    if 0 in shape:
        what = "feature(s)" if shape[0] else "sample(s)"
        raise ValueError(
            f"X has no {'columns' if shape[0] else 'rows'}: 0 {what} (shape={shape}) "
            "while a minimum of 1 is required."
        )
    if max(shape) > LARGEST_SIDE:
        raise ValueError(f"X has shape {shape}; the limit is {LARGEST_SIDE:,} rows or columns")


def with_width(X: Matrix, n_columns: int) -> Matrix:
    if X.shape[1] != n_columns:
        raise ValueError(f"X has {X.shape[1]} columns but the model was fitted on {n_columns}")
    return X


def _as_sparse(X: Any) -> Matrix:
    """Rebuilds X around its own arrays, so that SciPy checks them and X itself stays as it is."""
    try:
        if X.format in ("csr", "csc", "bsr"):
            kind = getattr(sparse, f"{X.format}_array")
            X = kind((_entries(X.data), X.indices, X.indptr), shape=X.shape)
            if (np.diff(X.indptr) < 0).any():
                raise ValueError("indptr must not decrease")
            X.check_format(full_check=True)
        if X.format not in ("csr", "csc"):
            X = X.tocoo()
            X = sparse.coo_array((_entries(X.data), (X.row, X.col)), shape=X.shape).tocsc()
    except ValueError as error:
        raise ValueError(f"X is not a valid sparse matrix: {error}") from error
    return by_columns(X).astype(np.float32) if X.dtype == bool else X


def _entries(values: Any) -> Any:
    """Booleans stay as they are for now, since SciPy adds duplicates of them by "or"."""
    return values if values.dtype == bool else as_numbers(values, "X", keep_single=True)


def by_columns(X: Matrix) -> Matrix:
    """A checked sparse array as CSC without duplicate entries."""
    columns = X.tocsc()
    if not columns.has_canonical_format:
        columns = columns.copy() if columns is X else columns
        columns.sum_duplicates()
    return columns


def require_finite(values: Matrix, name: str, first_row: int = 0) -> None:
    """Names the first cell that is NaN or infinite."""
    if sparse.issparse(values):
        if np.isfinite(values.data).all():
            return
        cells = values.tocsr().tocoo()
        entry = np.argmin(np.isfinite(cells.data))
        index, value = (cells.row[entry], cells.col[entry]), cells.data[entry]
    elif values.size > 1 << 22 and len(values) > 1:
        half = len(values) // 2
        require_finite(values[:half], name, first_row)
        return require_finite(values[half:], name, first_row + half)
    elif (finite := np.isfinite(values)).all():
        return
    else:
        value = values[first_true(~finite)]
        index = first_true(~finite)  # type: ignore[assignment]
    what = "NaN" if np.isnan(value) else "infinity"
    where = place((index[0] + first_row, *index[1:]))
    raise ValueError(f"{name} contains {what}, first at {where}. {_how_to_fill(name)}")


def require_rows(values: Any, name: str, n_rows: int) -> None:
    if values.ndim == 0 or len(values) != n_rows:
        length = f"{len(values)} rows" if values.ndim else "a single value"
        raise ValueError(f"{name} has {length} but X has {n_rows} rows; give one for each row")


def as_columns(values: Any, name: str, n_rows: int) -> Floats:
    """Finite numbers for each row, returned with one contiguous row per column of the input."""
    array = as_numbers(values, name)
    require_rows(array, name, n_rows)
    if array.ndim > 2 or not array.size:
        raise ValueError(f"{name} must be a vector or have columns, but has shape {array.shape}")
    require_finite(array, name)
    return np.ascontiguousarray(array.reshape(n_rows, -1).T)


def _is_missing(cell: Any) -> bool:
    """None, NaN, NaT or pandas' NA, which is neither equal nor unequal to itself."""
    return cell is None or not isinstance(same := cell == cell, bool | np.bool_) or not same


def require_complete_y(y: Any) -> None:
    """Counts the rows in which y is missing."""
    cells = as_array(y, "y")
    if cells.dtype.kind not in "fO" or not cells.ndim or not cells.size:
        return
    missing = np.vectorize(_is_missing)(cells) if cells.dtype == object else np.isnan(cells)
    if count := np.count_nonzero(missing.reshape(len(cells), -1).any(axis=1)):
        raise ValueError(
            f"y contains NaN or missing values in {count} of {len(cells)} rows, first at "
            f"{place(first_true(missing))}. Remove those rows from both X and y."
        ) from None


def require_same_order(**by_row: Any) -> None:
    """pandas pairs rows by their index and NumPy by position, so the two must not disagree."""
    indexes = [
        (name, values.index)
        for name, values in by_row.items()
        if hasattr(getattr(values, "index", None), "equals") and not is_lazy(values)
    ]
    if indexes and hasattr(type(X := by_row.get("X")), "sample_ids"):  # as `Genotypes` have
        for name, theirs in indexes:
            require_people(name, theirs, X.sample_ids)  # type: ignore[union-attr]
    for name, theirs in indexes[1:]:
        first, ours = indexes[0]
        if len(ours) == len(theirs) and not ours.equals(theirs) and set(ours) == set(theirs):
            raise ValueError(
                f"the index of {name} has the labels of {first} in another order, so it is unclear "
                f"which rows belong together. To pair them by label, pass {name}.loc[{first}.index]"
                f"; to pair them by position, pass {name}.to_numpy()."
            )


def require_people(name: str, index: Any, ids: list[str]) -> None:
    if len(labels := list(map(str, index))) == len(ids) and labels != ids and {*labels} == {*ids}:
        raise ValueError(
            f"the index of {name} has the people of the genotypes in another order, so it is "
            f"unclear which rows belong together. To pair them by ID, put {name} in the order of "
            f"X.sample_ids; to pair them by position, pass {name}.to_numpy()."
        )


def as_labels(values: Any, name: str, n_rows: int) -> Any:
    """One label of any type for each row, none of them missing."""
    labels = as_array(values, name)
    if labels.dtype.kind in "SU" and isinstance(values, list | tuple):  # NumPy makes text of NaN
        cells = np.array(values, object)
        labels = cells if any(map(_is_missing, set(cells.flat))) else labels
    require_rows(labels, name, n_rows)
    if labels.size != n_rows:
        raise ValueError(f"{name} must have one column of labels, but has shape {labels.shape}")
    labels = labels.reshape(n_rows)
    if labels.dtype == object:
        kinds = set(map(type, labels))
        if not all(issubclass(kind, str) for kind in kinds):
            for row, label in enumerate(labels):
                if _is_missing(label):
                    raise ValueError(f"{name} is missing at row {row}; remove those rows")
        if all(issubclass(kind, Real | np.bool_) for kind in kinds):
            labels = np.array(labels.tolist())
    if labels.dtype.kind in "fc":
        require_finite(as_numbers(labels, name), name)
    return labels


def as_weights(sample_weight: Any, n_rows: int, whole: bool = True) -> Floats:
    """Unless these rows are the `whole` data, all their weights may be 0."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights, *others = as_columns(sample_weight, "sample_weight", n_rows)
    if others:
        raise ValueError("sample_weight must have one column: one weight for each row")
    if weights.min() < 0:
        where = place(first_true(weights < 0))
        raise ValueError(f"sample_weight is negative at {where}; use 0 to leave a row out")
    if (whole and not weights.any()) or weights.max() >= 1e300 / n_rows:
        raise ValueError("sample_weight must not be all zero, and must sum to less than 1e300")
    return weights


def per_column(values: Any, name: str, n_columns: int) -> Floats:
    """One number for each column, where one number stands for all. Infinity is allowed."""
    refuse_names(values, name)
    array = as_numbers(values, name)
    if array.shape not in ((), (n_columns,)):
        raise ValueError(
            f"{name} has shape {array.shape} but X has {n_columns} columns; "
            "give one number, or one for each column"
        )
    array = np.full(n_columns, array)
    if np.isnan(array).any():
        raise ValueError(f"{name} is NaN at column {np.isnan(array).argmax()}; give a number")
    return array


def refuse_names(values: Any, name: str) -> None:
    if isinstance(values, Mapping):
        raise ValueError(f"{name} can be given by name only if X is a data frame in memory")


def as_pair(values: Any, name: str) -> Any:
    refuse_names(values, name)
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != 2:
        raise ValueError(f"{name} must be a pair, (lower, upper)")
    return values


def require_flat_groups(labels: Any) -> None:
    refuse_names(labels, "feature_groups")
    if isinstance(labels, str) or not hasattr(labels, "__len__"):
        raise ValueError(f"feature_groups={labels!r} needs a data frame; give a label per column")
    if not isinstance(labels, np.ndarray) and any(np.ndim(label) for label in labels):
        raise ValueError(
            "feature_groups must give one label for each column, not lists of columns; "
            "for those, pass a dict such as {'a': [0, 1], 'b': [1, 2]}"
        )


def number(value: Any, name: str, low: float, high: float, *, open_ends: bool = False) -> float:
    if isinstance(value, float | Real) and not isinstance(value, bool):
        result = float(value)
        if low < result < high or (not open_ends and result in (low, high)):
            return result
    ends = "strictly between" if open_ends else "between"
    raise ValueError(f"{name} must be a number {ends} {low:g} and {high:g}, not {value!r}")


def count(value: Any, name: str, low: int, high: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)
