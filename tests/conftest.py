"""`pytest --kernels NAME` runs the tests on one build of the leaf loops."""

import pytest

from _regfast.base import kernels


def pytest_addoption(parser):
    builds = kernels.available()
    parser.addoption(
        "--kernels", choices=builds, default=builds[-1], help="the build of the leaf loops to test"
    )


def pytest_configure(config):
    kernels.use(config.getoption("kernels"))  # for the fits that modules make as they are imported


def pytest_report_header(config):
    return f"kernels: {config.getoption('kernels')}"


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    kernels.use(item.config.getoption("kernels"))  # an earlier test may have switched
