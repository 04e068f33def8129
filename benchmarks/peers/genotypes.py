"""Lasso paths on generated PLINK files with linked variants.

    python benchmarks/peers/genotypes.py 5000x50000 --peers adelie bigstatsr --folder /some/where
    python benchmarks/peers/genotypes.py 100000x500000 --peers  # alone: time and private memory

With `--folder`, the generated files and the peers' results are kept there, so that a later run
times only regfast. Delete the `.npz` files to time the peers again.

regfast's path ends at `--nonzero` variants, and adelie gets the same penalties. Both minimise the
same objective, which is then worked out from their coefficients. Times leave out the writing of
adelie's own file format, and include regfast's reading of the .bim and its pass for the means.
"""

import argparse
import re
import subprocess
import tempfile
import threading
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from launch import PEERS
from scipy import sparse

BLOCK, RECOMBINING, MISSING = 20, 0.1, 0.01  # variants in a linked block, and two shares of calls
CAUSAL, HERITABILITY = 1000, 0.5
LOW_BITS = 0x55


def generate(stem, n, p):
    """Within a block, each haplotype copies the variant before it, or else draws afresh.

    Random bits are cut from long pools at random places, which is fast enough for gigabytes.
    """
    rng, width = np.random.default_rng(0), -(-n // 4)

    def pool(share):
        bits = np.packbits(rng.random(8 * (width + (1 << 21)), np.float32) < share)
        return lambda: bits[(start := rng.integers(1 << 21)) : start + width]

    alleles = [pool(share) for share in np.geomspace(0.02, 0.5, 12)]
    recombining, missing = pool(RECOMBINING), pool(MISSING)
    with open(f"{stem}.bed", "wb") as file:
        file.write(b"l\x1b\x01")
        for j in range(p):
            if j % BLOCK == 0:
                fresh = alleles[rng.integers(len(alleles))]
                pairs = fresh()
            pairs = pairs ^ (pairs ^ fresh()) & recombining()
            a, b, gone = pairs, pairs >> 1, missing()
            file.write((~(a | b) | gone) & LOW_BITS | (~(a & b | gone) & LOW_BITS) << 1)
    Path(f"{stem}.bim").write_text("".join(f"1 rs{j} 0 {j + 1} A G\n" for j in range(p)))
    Path(f"{stem}.fam").write_text("".join(f"f{i} p{i} 0 0 0 -9\n" for i in range(n)))


def unpacked(stem, n, p):
    """Each variant as bytes, with -9 for a missing call, and its other calls."""
    by_byte = np.int8([2, -9, 1, 0])[np.arange(256)[:, None] >> [0, 2, 4, 6] & 3].view(np.int32)
    for stored in np.asarray(np.memmap(f"{stem}.bed", np.uint8, "r", 3)).reshape(p, -1):
        calls = by_byte.take(stored).view(np.int8)[:n]
        yield calls, calls[calls >= 0]


def filled(X):
    cells = X.to_numpy()
    return np.where(np.isnan(cells), np.nanmean(cells, axis=0), cells)


def liability(X):
    rng = np.random.default_rng(1)
    pieces = np.split(rng.choice(X.shape[1], CAUSAL, replace=False), 20)
    genetic = sum(filled(X[:, piece]) @ rng.normal(size=len(piece)) for piece in pieces)
    genetic = (genetic - genetic.mean()) / genetic.std()
    return HERITABILITY**0.5 * genetic + (1 - HERITABILITY) ** 0.5 * rng.normal(size=len(X))


def objective(X, y, family, alpha, coef, intercept):
    eta, norm, used = intercept, 0, np.flatnonzero(coef)
    for piece in np.array_split(used, len(used) // 100 + 1):
        cells = filled(X[:, piece])
        eta, norm = eta + cells @ coef[piece], norm + cells.std(axis=0) @ np.abs(coef[piece])
    losses = (y - eta) ** 2 / 2 if family == "gaussian" else np.logaddexp(0, eta) - y * eta
    return losses.mean() + alpha * norm


def measured(call):
    """The result, the seconds, and the most private memory in GB, which leaves out the file."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.02):
            kilobytes = re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]
            peak[0] = max(peak[0], int(kilobytes))

    threading.Thread(target=watch, daemon=True).start()
    start, result = time.perf_counter(), call()
    done.set()
    return result, time.perf_counter() - start, peak[0] * 1024 / 1e9


def serve_adelie(stem, n, p, family, threads):
    """In adelie's own environment. A penalty factor of one standard deviation standardises."""
    import adelie

    io = adelie.io.snp_unphased(f"{stem}.snpdat")
    if not Path(f"{stem}.spreads.npy").exists():
        calls, spreads = np.empty((p, n), np.int8), np.empty(p)
        for j, (calls[j], called) in enumerate(unpacked(stem, n, p)):
            spreads[j] = called.std() * (len(called) / n) ** 0.5
        io.write(calls.T, n_threads=threads)
        np.save(f"{stem}.spreads.npy", spreads)
        del calls
    job, spreads = np.load(f"{stem}.job.npz"), np.load(f"{stem}.spreads.npy")
    X = adelie.matrix.snp_unphased(io, n_threads=threads)
    options = {"lmda_path": job["alphas"], "penalty": spreads, "early_exit": False}
    glm = getattr(adelie.glm, family)(job["y"])
    state, seconds, _ = measured(
        lambda: adelie.grpnet(X, glm, n_threads=threads, progress_bar=False, **options)
    )
    assert len(state.lmdas) == len(job["alphas"]), "adelie stopped early"
    coef = sparse.csr_matrix(state.betas)[-1].toarray()[0]
    np.savez(f"{stem}.answer.npz", coef=coef, intercept=state.intercepts[-1], seconds=seconds)


def run_adelie(stem, X, y, family, alphas, threads):
    np.savez(f"{stem}.job.npz", y=y, alphas=alphas)
    job = ["x".join(map(str, X.shape)), f"--threads={threads}", "--families", family]
    subprocess.run([PEERS / "adelie/bin/python", __file__, *job, "--serve", stem], check=True)
    theirs = np.load(f"{stem}.answer.npz")
    value = objective(X, y, family, alphas[-1], theirs["coef"], theirs["intercept"])
    return {"seconds": theirs["seconds"], "size": np.count_nonzero(theirs["coef"]), "value": value}


def run_bigstatsr(stem, X, y, family, alphas, threads):
    """It takes a byte for each call, so a missing one gets the rounded mean. It uses one thread."""
    if not Path(f"{stem}.bk").exists():
        with open(f"{stem}.part", "wb") as file:
            for calls, called in unpacked(stem, *X.shape):
                file.write(np.where(calls < 0, np.int8(round(called.mean())), calls))
        Path(f"{stem}.part").rename(f"{stem}.bk")
    np.savetxt(f"{stem}.y", y)
    np.savetxt(f"{stem}.alphas", alphas)
    script = Path(__file__).with_name("bigstatsr.R")
    job = [PEERS / "bigstatsr/bin/Rscript", script, stem, *map(str, X.shape), family]
    seconds, size = subprocess.run(job, check=True, stdout=subprocess.PIPE).stdout.split()
    return {"seconds": float(seconds), "size": int(size), "value": np.nan}


RUNS = {"adelie": run_adelie, "bigstatsr": run_bigstatsr}


def compare(stem, n, p, arguments):
    import regfast

    if not Path(f"{stem}.fam").exists():
        generate(stem, n, p)
    X = regfast.Genotypes(stem)
    scores = liability(X)
    for family in arguments.families:
        y = scores if family == "gaussian" else 1.0 * (scores > 0.5)
        options = {"family": family, "max_nonzero": arguments.nonzero, "n_jobs": arguments.threads}
        path, seconds, memory = measured(
            lambda y=y, options=options: regfast.fit_path(regfast.Genotypes(stem), y, **options)
        )
        last = path[-1]
        print(
            f"{n:,} x {p:,} {family}: {len(path)} penalties, {last.n_nonzero:,} variants, largest "
            f"gap {path.gaps.max():.0e}\n  regfast {seconds:8.2f} s, {memory:.2f} GB private",
            flush=True,
        )
        for peer in arguments.peers:
            kept = Path(f"{stem}.{peer}.{family}.{len(path)}.{arguments.threads}.npz")
            if not (is_old := kept.exists()):
                np.savez(kept, **RUNS[peer](stem, X, y, family, path.alphas, arguments.threads))
            theirs, ours = (
                np.load(kept),
                objective(X, y, family, last.alpha, last.coef, last.intercept),
            )
            excess = f"; its objective over ours is 1{theirs['value'] / ours - 1:+.0e}"
            print(
                f"  {peer:9} {theirs['seconds']:6.2f} s{' in an earlier run' * is_old}, "
                f"{theirs['seconds'] / seconds:.1f} times as long, {theirs['size']:,} variants"
                f"{excess * bool(np.isfinite(theirs['value']))}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("size", nargs="?", default="5000x50000", help="people x variants")
    parser.add_argument("--nonzero", type=int, default=3000)
    parser.add_argument("--families", nargs="+", default=["gaussian", "binomial"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--peers", nargs="*", choices=RUNS, default=["adelie"])
    parser.add_argument("--folder", help="keeps the files and the peers' results")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    shape, kept = map(int, arguments.size.split("x")), arguments.folder
    if arguments.serve:
        serve_adelie(arguments.serve, *shape, *arguments.families, arguments.threads)
    else:
        with nullcontext(kept) if kept else tempfile.TemporaryDirectory() as folder:
            Path(folder).mkdir(parents=True, exist_ok=True)
            compare(f"{folder}/{arguments.size}", *shape, arguments)
