"""How many threads a call may use. BLAS gets one each, since regfast shares out the work itself."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from _regfast.base.team import Team
from regfast._progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

SMALL_WORK = 20_000  # cells; below this neither regfast nor BLAS would use a second thread
BLOCK_CELLS = 1 << 17


@cache
def _blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _n_cores() -> int:
    """Those that this process may use, under its CPU affinity and any container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def spans(length: int, width: int, shortest: int = 1) -> Iterator[slice]:
    """Splits range(length) so that a block of this width stays in the cache."""
    step = max(shortest, BLOCK_CELLS // max(width, 1))
    return (slice(start, start + step) for start in range(0, length, step))


class _BlasLimit:
    """BLAS's limit is process-wide, so of overlapping calls the first sets it, the last resets."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.counts: list[int] = []

    def acquire(self) -> int:
        """Returns the number of threads that BLAS was allowed."""
        with self.lock:
            if not self.users:
                self.counts = [library.num_threads for library in _blas()]
                self._set([1] * len(self.counts))
            self.users += 1
            return min(self.counts, default=0) or _n_cores()

    def release(self) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self._set(self.counts)

    def forget_other_threads(self) -> None:
        """A forked child has none of the calls that its parent was running."""
        if self.users:
            self._set(self.counts)
        self.lock, self.users = threading.Lock(), 0

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(_blas(), counts, strict=True):
            library.set_num_threads(count)
        # From threadpoolctl 3.8, OpenBLAS obeys only the thread that last set its limit, until that
        # lets go. The call that resets the limit may be on another thread.
        for library in _blas():
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()


_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.forget_other_threads)


@contextmanager
def team_for(
    work: float, n_jobs: int | None = None, show: Any = False, n_fits: int = 0
) -> Iterator[Team]:
    """The threads for reading about this many cells, and a progress bar over this many fits."""
    progress = Progress(show, n_fits)
    with closing(progress):
        if work < SMALL_WORK:
            yield Team(1, progress.advance)
            return
        allowed = _limit.acquire()
        try:
            if n_jobs is not None:
                allowed = n_jobs if n_jobs > 0 else max(1, _n_cores() + 1 + n_jobs)
            with Team(allowed, progress.advance) as team:
                yield team
        finally:
            _limit.release()


class _Cancelled(Exception):
    """Another task failed, or the user pressed Ctrl-C."""


class _ThisThread(threading.local):
    """A worker of `share_out` sets its own way of noticing that the work was cancelled."""

    on_poll: Callable[[int], None] = staticmethod(lambda count: None)


_this_thread = _ThisThread()


def share_out(
    task: Callable[[Item, Team], Result], items: Sequence[Item], team: Team
) -> list[Result]:
    """[task(item, its share of the team) for item in items], on as many threads as `team` has."""
    if team.size == 1 or len(items) <= 1:
        return [task(item, team) for item in items]
    if len(items) % team.size == 1:  # the other threads would wait for the last item
        return [*share_out(task, items[:-1], team), task(items[-1], team)]
    cancelled = threading.Event()

    def on_poll(count: int) -> None:
        if cancelled.is_set():
            raise _Cancelled
        if team.on_poll is not None:
            team.on_poll(count)

    def run(item: Item) -> Result:
        _this_thread.on_poll = on_poll
        with Team(max(team.size // len(items), 1), on_poll) as own:
            result = task(item, own)
        own.report()
        return result

    pool = ThreadPoolExecutor(team.size, thread_name_prefix="regfast")
    try:
        return list(pool.map(run, items))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def interruptible(call: Callable[[], Result], size: int) -> Result:
    """Runs one long LAPACK call aside, where Ctrl-C can leave it behind."""
    if size < 1500:
        return call()
    pool = ThreadPoolExecutor(1, thread_name_prefix="regfast")
    try:
        future = pool.submit(call)
        while wait([future], timeout=0.05).not_done:
            _this_thread.on_poll(0)
        return future.result()
    finally:
        pool.shutdown(wait=False)
