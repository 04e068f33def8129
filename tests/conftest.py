"""Runs the tests on one build of the leaf loops, and on any supported scikit-learn."""

from importlib.metadata import version

import pytest

from _regfast.base import kernels

# These take as the truth scikit-learn from 1.9, whose parameters and answers the estimators have.
AGAINST_SCIKIT_LEARN = (
    "test_bayes.py::test_it_agrees_with_scikit_learn",
    "test_estimators_parity.py::test_every_parameter_is_accepted_in_its_place",
    "test_estimators_parity.py::test_fitted_attributes",
    "test_families.py::test_classes_match_scikit_learn",
    "test_families.py::test_scores_match_scikit_learn",
)


def pytest_addoption(parser):
    builds = kernels.available()
    parser.addoption(
        "--kernels", choices=builds, default=builds[-1], help="the build of the leaf loops to test"
    )


def pytest_configure(config):
    kernels.use(config.getoption("kernels"))  # for the fits that modules make as they are imported


def pytest_report_header(config):
    return f"kernels: {config.getoption('kernels')}"


def pytest_collection_modifyitems(items):
    if version("scikit-learn").startswith(("1.7.", "1.8.")):
        for item in items:
            if f"{item.path.name}::{item.originalname}" in AGAINST_SCIKIT_LEARN:
                item.add_marker(pytest.mark.skip("needs scikit-learn 1.9 to compare with"))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    kernels.use(item.config.getoption("kernels"))  # an earlier test may have switched
