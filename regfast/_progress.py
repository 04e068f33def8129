"""A progress bar that appears by itself when work runs long and somebody is watching."""

import sys
import threading
from functools import cache
from time import monotonic
from typing import Any

PATIENCE = 2.0  # seconds
BRIEF = 0.04  # seconds; a shorter call pays for no check and no thread
TICK = 0.25  # seconds


def _is_watched() -> bool:
    """Errors go to a terminal or a notebook, and this is not a worker process."""
    from multiprocessing import current_process

    if current_process().name != "MainProcess":
        return False
    if type(sys.stderr).__module__.startswith("ipykernel."):
        return True
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # absent, closed, or a logger's stand-in
        return False


@cache
def _bar_type() -> Any:
    """tqdm, less its lasting thread and its process lock, which would fix the start method."""
    from tqdm import tqdm

    bar_type: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar_type.set_lock(threading.RLock())
    return bar_type


class Progress:
    """Counts solved penalties. `mode` is "auto", True (show at once) or False."""

    def __init__(self, mode: Any, total: int) -> None:
        self.mode, self.total, self.done = mode, total, 0
        self.start, self.patience = monotonic(), PATIENCE if mode == "auto" else 0
        self.lock, self.closed = threading.Lock(), threading.Event()
        self.clock: threading.Thread | None = None
        self.bar: Any = None
        self.advance(0)

    def advance(self, count: int) -> None:
        with self.lock:
            self.done += count
            elapsed = monotonic() - self.start
            if not self.mode or self.closed.is_set() or elapsed < min(BRIEF, self.patience):
                return
            if self.clock is None:
                if self.mode == "auto" and not _is_watched():
                    self.mode = False
                    return
                self.clock = threading.Thread(target=self._tick, name="regfast", daemon=True)
                self.clock.start()
            if elapsed >= self.patience:
                self._draw()

    def _tick(self) -> None:
        """One LAPACK call can take minutes, and reports nothing meanwhile."""
        while not self.closed.wait(TICK):
            self.advance(0)

    def _draw(self) -> None:
        # Relaxed fits and a longer grid are not foreseen; the bar then gives way to a count.
        total = self.total if self.done <= self.total else None
        if self.bar is None:
            style = {"desc": "regfast", "unit": " fits", "miniters": 0, "leave": False}
            self.bar = _bar_type()(total=total, initial=self.done, smoothing=0, **style)
        self.bar.total = total
        self.bar.update(self.done - self.bar.n)

    def close(self) -> None:
        with self.lock:
            self.closed.set()
        if self.clock is not None:
            self.clock.join()
        if self.bar is not None:
            self.bar.close()
