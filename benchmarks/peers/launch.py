"""Starts each library in a process of its own, and keeps it from one problem to the next.

A request is a line of tab-separated fields: solver, folder, tighter, budget, save. The worker
repeats the call for `budget` seconds, at most 25 times, and replies in lines that start
with "@": pid N, ready, ran (the first run), done SECONDS BYTES or error TEXT, and lastly end.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from threading import Timer

from results import Attempt

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("REGFAST_PEERS", Path.home() / ".cache" / "regfast-peers"))
# A pinned OpenBLAS kernel would slow some solvers and not others.
ENV = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
# Importing regfast makes glibc keep freed memory, as most sessions do. The peers get that too.
ENV |= {"MALLOC_MMAP_THRESHOLD_": str(31 << 20), "MALLOC_TRIM_THRESHOLD_": str(62 << 20)}
UNTIMED_LIMIT = 120  # seconds for loading and compiling, and for saving the answer
IMPORTS = {
    "regfast": ["regfast", "sklearn.linear_model", "pandas"],
    "sklearn": ["sklearn.linear_model", "pandas"],
    "glmstar": ["glmnet"],
    "himalaya": ["himalaya.ridge", "himalaya.kernel_ridge"],
    "sksurv": ["sksurv.linear_model"],
}


def command(library: str, warm: bool) -> list:
    if library == "glmnet":
        return [PEERS / "r/bin/Rscript", HERE / "glmnet.R", *["warm"] * warm]
    home = PEERS / ("adelie" if library == "adelie" else "python")
    python = sys.executable if library == "regfast" else home / "bin/python"
    return [python, HERE / "worker.py", *IMPORTS.get(library, [library]) * warm]


def kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


class Worker:
    """One that is not `warm` imports nothing ahead, and is timed from the start of its process."""

    def __init__(self, library: str, warm: bool) -> None:
        self.warm, self.born = warm, time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command(library, warm), env=ENV, text=True, **pipes)
        self.replies = self.listen(library)
        _, self.about = next(self.replies)

    def listen(self, library: str) -> Iterator[tuple[str, str]]:
        line = ""
        for line in self.process.stdout:
            if line.startswith("@ "):
                yield line[2:].strip().partition(" ")[::2]
        if self.process.wait() != -signal.SIGKILL:
            sys.exit(f"{library}'s process ended: {line}")
        yield "end", ""

    def ask(
        self, attempt: Attempt, folder: Path, patience: float, budget: float, save: bool
    ) -> None:
        """Fills in the attempt. It is stopped if its first run takes over `patience` seconds."""
        fields = attempt.solver, folder, attempt.tighter, budget, save
        print(*fields, sep="\t", file=self.process.stdin, flush=True)
        pid = int(next(self.replies)[1])
        word, attempt.status = "pid", "crashed, or took too long outside the timed call"
        while word != "end":
            running, start = word == "ready", time.perf_counter()
            alarm = Timer(patience if running else UNTIMED_LIMIT, kill, [pid])
            alarm.start()
            try:
                word, text = next(self.replies)
            finally:
                alarm.cancel()
            now = time.perf_counter()
            if word == "ran":
                age = now - self.born
            elif word == "done":
                seconds, attempt.memory = map(float, text.split())
                attempt.status, attempt.seconds = "done", seconds if self.warm else age
            elif word == "error":
                attempt.status = text[:200]
            elif running and now - start >= patience:
                attempt.status = "stopped"
                attempt.seconds = patience if self.warm else now - self.born

    def close(self) -> None:
        self.process.communicate()


class Workers(dict[str, Worker]):
    """The warm workers by library, each started when it is first needed."""

    def __init__(self) -> None:
        self.versions: dict[str, str] = {}

    def __missing__(self, library: str) -> Worker:
        self[library] = worker = Worker(library, warm=True)
        self.versions[library] = worker.about
        return worker

    def ask(self, attempt: Attempt, *request: object, warm: bool) -> None:
        library = attempt.solver.partition("-")[0]
        try:
            if warm:
                self[library].ask(attempt, *request)
                if self[library].process.poll() is not None:
                    self.pop(library).close()
            else:
                with closing(Worker(library, warm=False)) as worker:
                    worker.ask(attempt, *request)
        except FileNotFoundError:
            attempt.status = "not installed; run install-peers"

    def close(self) -> None:
        for worker in self.values():
            worker.close()
