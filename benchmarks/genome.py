"""`raystab run` on a simulated PLINK file: `python benchmarks/genome.py PEOPLE VARIANTS`.

Twenty variants act, each by seven standard errors. Of a variant's calls 1% are missing on average.
Memory is that of all processes together, with shared pages counted once.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import records
from bed_reader import to_bed

import raystab
from raystab.simulate.designs import genotypes, linear, unit_variance

SIGNALS, CHROMOSOMES, MISSING = 20, 20, 0.01


def simulate(path: Path, n: int, p: int) -> np.ndarray:
    rng = np.random.default_rng(17)
    x, signals = genotypes(n, p, rng), np.isin(np.arange(p), rng.choice(p, SIGNALS, replace=False))
    y = 7 / np.sqrt(n) * linear(unit_variance(1.0 * x[:, signals]), rng) + rng.standard_normal(n)
    for calls in x.T:
        calls[rng.random(n) < rng.exponential(MISSING)] = -127  # bed_reader's gap
    chromosome, position = np.divmod(np.arange(p), -(-p // CHROMOSOMES))
    about = {"chromosome": chromosome + 1, "bp_position": 20_000 * (position + 1), "pheno": y}
    to_bed(path, x, properties=about)
    return signals


def memory(process: psutil.Process) -> int:
    total = 0
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            total += each.memory_full_info().pss
    return total


def run(n: int, p: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        signals = simulate(Path(folder) / "g.bed", n, p)
        command = [sys.executable, "-m", "raystab", "run", "g.bed", "--target", "phenotype"]
        start, peak = time.monotonic(), 0
        process = psutil.Popen([*command, "--out", "run"], cwd=folder)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, memory(process))
            time.sleep(2)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        seconds, found = time.monotonic() - start, raystab.load(Path(folder) / "run").filtered()
    inside, fdp = found.score(signals)
    sizes = np.bincount(found.groups)[found.selected]
    return {
        "minutes": round(seconds / 60, 1),
        "peak memory, GB": round(peak / 1e9, 1),
        "signals found": inside,
        "discoveries": len(sizes),
        "share false": fdp,
        "median size": np.median(sizes),
    }


if __name__ == "__main__":
    n, p = map(int, sys.argv[1:3])
    records.measure("genome", {"people x variants": f"{n:,} x {p:,}"}, lambda: run(n, p))
