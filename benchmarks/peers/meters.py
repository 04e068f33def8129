"""The clock and the memory gauge that the benchmarks share. The gauge needs Linux or macOS."""

import math
import os
import platform
import re
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def machine() -> dict[str, Any]:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return {
        "processor": named[1] if named else platform.processor(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
    }


def timed(call: Callable[[], Any], runs: int = 1, budget: float = math.inf) -> tuple[float, Any]:
    """The seconds of the fastest run, and the last result. None starts after `budget` seconds."""
    times = []
    while len(times) < runs and sum(times) < budget:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_bytes() -> int:
    """The most resident memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
