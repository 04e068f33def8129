"""The bar shows in a terminal or a notebook, once work runs long, and nowhere else."""

import io
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from problems import regression

from regfast import _progress, cv_path, fit_path
from regfast._progress import Progress

SCRIPT = """
import multiprocessing, sys, threading
import numpy as np
import regfast

def fit(label, patience=0, **options):
    regfast._progress.PATIENCE = patience
    rng = np.random.default_rng(0)
    print(f"@{label}=", file=sys.stderr, flush=True)
    regfast.fit_path(rng.normal(size=(20, 3)), rng.normal(size=20), **options)

if __name__ == "__main__":
    fit("quick", patience=60)
    fit("off", progress=False)
    fit("long")
    fit("forced", patience=60, progress=True)
    assert threading.active_count() == 1
    multiprocessing.set_start_method("spawn")  # raises if the bar has fixed it
    worker = multiprocessing.Process(target=fit, args=("worker",))
    worker.start()
    worker.join()
    sys.exit(worker.exitcode)
"""


@pytest.fixture
def command(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    return [sys.executable, "-W", "error", script]


def fits_with_a_bar(output):
    sections = dict(part.split("=", 1) for part in output.split("@")[1:])
    assert list(sections) == ["quick", "off", "long", "forced", "worker"], output
    return [label for label, text in sections.items() if "regfast" in text]


def test_in_a_terminal(command):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with subprocess.Popen(command, stderr=terminal) as process, open(screen, "rb", 0) as reader:
        os.close(terminal)
        output = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := reader.read(4096):
                output += chunk
    assert process.returncode == 0, output
    assert fits_with_a_bar(output.decode()) == ["long", "forced"]


def test_in_a_log(command):
    log = subprocess.run(command, capture_output=True, check=True)
    assert fits_with_a_bar(log.stderr.decode()) == ["forced"]
    assert not log.stdout


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


class Logger:
    def write(self, text):
        raise AssertionError(text)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(_progress, "PATIENCE", 0)


@pytest.mark.parametrize(("stream", "shown"), [(Notebook, True), (io.StringIO, False)])
def test_a_notebook_is_known_by_its_stream(stream, shown, monkeypatch, impatient):
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    monkeypatch.setattr(sys, "stderr", stream())
    fit_path(*regression(20, 3))
    assert ("regfast" in sys.stderr.getvalue()) == shown


def test_unusual_streams_get_no_bar(monkeypatch, impatient):
    (closed := io.StringIO()).close()
    for stream in (None, closed, Logger()):
        monkeypatch.setattr(sys, "stderr", stream)
        assert Progress("auto", 10).bar is None


def test_the_bar_waits_two_seconds_and_keeps_the_count(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    now = 100
    monkeypatch.setattr(_progress, "monotonic", lambda: now)
    progress = Progress("auto", 10)
    progress.advance(1)
    assert progress.clock is None
    now = 101.9
    progress.advance(2)
    assert not sys.stderr.getvalue()
    now = 102.1
    progress.advance(4)
    assert "7/10" in str(progress.bar)
    progress.close()
    assert not sys.stderr.getvalue().rstrip("\r").split("\r")[-1].strip()


def test_the_bar_appears_during_work_that_reports_nothing(monkeypatch):
    written, now = threading.Event(), 0
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(sys.stderr, "write", lambda text: written.set())
    monkeypatch.setattr(_progress, "monotonic", lambda: now)
    progress = Progress("auto", 10)
    now = 0.1
    progress.advance(0)
    now = 3
    assert written.wait(30)
    progress.close()
    assert not progress.clock.is_alive()


def test_threads_count_together_and_extra_work_is_not_called_complete(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    progress = Progress(True, 1000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(progress.advance, [1] * 1000))
    assert "1000/1000" in str(progress.bar)
    progress.advance(1)
    assert "1001 fits" in str(progress.bar)
    assert "%" not in str(progress.bar)
    progress.close()


def test_the_bar_changes_no_result_and_is_wiped_after_an_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    X, y = regression(60, 5)
    shown, hidden = (cv_path(X, y, progress=mode) for mode in (True, False))
    assert np.array_equal(shown.fold_losses, hidden.fold_losses)
    with pytest.raises(ZeroDivisionError):
        cv_path(X, y, progress=True, scoring=lambda *_: 1 / 0)
    assert "/1100" in sys.stderr.getvalue()
    assert not sys.stderr.getvalue().rstrip("\r").split("\r")[-1].strip()
