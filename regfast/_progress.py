"""A progress bar that appears by itself when work runs long and somebody is watching."""

import sys
import threading
from time import monotonic
from typing import Any

PATIENCE = 2.0  # seconds


def _is_watched() -> bool:
    """A terminal or a notebook, and not a worker process."""
    from multiprocessing import current_process

    interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return interactive and current_process().name == "MainProcess"


class Progress:
    """Counts solved penalties. `mode` is "auto", True (show at once) or False."""

    def __init__(self, mode: Any, total: int) -> None:
        self.mode, self.total, self.done = mode, total, 0
        self.due = monotonic() + (PATIENCE if mode == "auto" else 0)
        self.lock = threading.Lock()
        self.bar: Any = None
        self.advance(0)

    def advance(self, count: int) -> None:
        with self.lock:
            self.done += count
            if self.bar is not None:
                self.bar.total = max(self.total, self.done)
                self.bar.update(count)
            elif self.mode and monotonic() >= self.due:
                if self.mode == "auto" and not _is_watched():
                    self.mode = False
                    return
                from tqdm.auto import tqdm

                self.bar = tqdm(
                    desc="regfast", total=self.total, initial=self.done, unit="fit", leave=False
                )

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
