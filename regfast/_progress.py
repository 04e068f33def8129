"""A progress bar that appears by itself when work runs long and somebody is watching."""

import sys
import threading
from functools import cache
from time import monotonic
from typing import Any

PATIENCE = 2.0  # seconds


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
        self.due = monotonic() + (PATIENCE if mode == "auto" else 0)
        self.lock = threading.Lock()
        self.bar: Any = None
        self.advance(0)

    def advance(self, count: int) -> None:
        """A count of 0 keeps the clock running through one slow penalty."""
        with self.lock:
            self.done += count
            # Relaxed fits and a longer grid are not foreseen; the bar then gives way to a count.
            total = self.total if self.done <= self.total else None
            if self.bar is not None:
                self.bar.total = total
                self.bar.update(count)
            elif self.mode and monotonic() >= self.due:
                if self.mode == "auto" and not _is_watched():
                    self.mode = False
                    return
                self.bar = _bar_type()(
                    desc="regfast",
                    total=total,
                    initial=self.done,
                    unit=" fits",
                    miniters=0,
                    leave=False,
                )

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
