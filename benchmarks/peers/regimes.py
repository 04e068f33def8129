"""Times the hardest regimes beside the peers, and again on one thread for their serial share.

    python regimes.py [PATTERN ...] [--json FILE]

The serial share s is Amdahl's: on t threads, a job takes s + (1 - s) / t of its time on one.
Waiting for memory counts as serial.
"""

from __future__ import annotations

from dataclasses import replace

from joblib import cpu_count
from problems import Case, dense, words
from report import case_table, compared, duration, table
from results import Run
from run import arguments, conclude, measure

REGIMES = {
    "sparse-gaussian": Case(words(4000, 25_000, 70)),
    "sparse-logistic": Case(words(4000, 25_000, 70), family="binomial"),
    "near-square": Case(dense(900, 800, chain=0.5)),
    "wide-net": Case(dense(250, 12_000, chain=0.5), l1_ratio=0.2),
    "wide-poisson": Case(dense(250, 12_000, chain=0.5), family="poisson"),
    "tall-400": Case(dense(60_000, 400, chain=0.5)),
    "tall-logistic": Case(dense(30_000, 90, chain=0.9), family="binomial"),
    "small-table-cv": Case(dense(400, 25, chain=0.5), "cv"),
    "wide-logistic-cv": Case(dense(150, 8000, chain=0.5), "cv", family="binomial"),
    "tiny-path": Case(dense(80, 30)),
}
JOBS = {
    "regimes": REGIMES,
    "scaling": {f"{name}-alone": replace(case, threads=1) for name, case in REGIMES.items()},
}


def serial_table(run: Run, threads: int) -> str:
    rows = []
    for name, result in run.results.items():
        if (alone := run.results.get(f"{name}-alone")) and threads > 1:
            one, all_ = alone.ours.seconds, result.ours.seconds
            share = min((threads * all_ / one - 1) / (threads - 1), 1)
            rows.append([name, duration(one), duration(all_), f"{share:.0%}"])
    return table(f"Case,One thread:,{threads} threads:,Serial share:", rows)


if __name__ == "__main__":
    peers = "regfast*,glmstar,glmnet,adelie-2,sklearn"
    args = arguments(__doc__, JOBS, only=peers, limit=4, budget=0.4)
    run = measure(JOBS, args)
    print("", case_table(run, [*compared(run)]), "", serial_table(run, cpu_count()), "", sep="\n")
    conclude(run, args)
