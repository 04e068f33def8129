"""Pickles of released versions still load: pickled classes keep their module, name and fields."""

import gzip
import pickle

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pickle_cases import FOLDER, readings

STORED = {
    f"{file.name.removesuffix('.pickle.gz')} {name}": case
    for file in sorted(FOLDER.glob("*.pickle.gz"))
    for name, case in pickle.loads(gzip.decompress(file.read_bytes())).items()
}


def test_the_first_release_is_stored():
    assert "0.1.0 LassoCV" in STORED


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", STORED)
def test_an_old_pickle_reads_as_it_did(name):
    pickled, X, expected = STORED[name]
    actual = readings(pickle.loads(pickled), X)
    for member, values in expected.items():
        if values.dtype.kind == "f":
            assert_allclose(actual[member], values, rtol=1e-6, atol=1e-12, err_msg=member)
        else:
            assert_array_equal(actual[member], values, err_msg=member)
