"""Compare the time to load Parquet and CSV with Polars's, at two sizes.

Usage: python benches/load.py target/release/windrow [--folder DIR]

The data is a week of 70 counters, scraped every 15 s, and then ten weeks of them.
The files take 3 GB. Each load runs in a new process, and the best of several counts.
Polars leaves the CSV's times as text, which is several times faster than parsing them.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SERIES = 70
SCRAPE_MS = 15_000
SAMPLES_A_WEEK = 7 * 86_400_000 // SCRAPE_MS
OPERATIONS = ["create", "read", "update", "delete", "list", "watch", "patch"]

POLARS = """
import json, sys, time
import polars as pl
path, started = sys.argv[1], time.perf_counter()
frame = pl.read_csv(path) if path.endswith("csv") else pl.read_parquet(path)
print(json.dumps({"load_ms": (time.perf_counter() - started) * 1e3}))
"""


@dataclass(frozen=True, order=True)
class Cost:
    ms: float
    peak_mb: float


def write_files(stem: Path, weeks: int) -> None:
    """Writes the files as Polars does by default."""
    # A child inherits its parent's peak memory, so the parent stays small.
    import numpy as np
    import polars as pl

    random, samples = np.random.default_rng(7), weeks * SAMPLES_A_WEEK
    scrapes = 1_700_000_000_000 + SCRAPE_MS * np.arange(samples)
    frame = pl.concat(
        pl.DataFrame(
            {
                "timestamp": scrapes + random.integers(0, 20, samples),
                "value": random.exponential(40.0, samples).cumsum(),
            }
        ).select(
            pl.lit("m").alias("__name__"),
            pl.lit(OPERATIONS[series % len(OPERATIONS)]).alias("op"),
            pl.lit(f"host-{series // len(OPERATIONS):06}").alias("instance"),
            pl.col("timestamp").cast(pl.Datetime("ms")),
            "value",
        )
        for series in range(SERIES)
    ).rechunk()
    frame.write_parquet(stem.with_suffix(".parquet"))
    frame.write_csv(stem.with_suffix(".csv"))


def cost_of(command: list[str]) -> Cost:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        report = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Cost(json.loads(report)["load_ms"], usage.ru_maxrss / 1024)


def compare(windrow: str, path: Path, runs: int) -> tuple[Cost, Cost]:
    bench = [windrow, "bench", "count(m)", str(path), "--runs=1", "--format=json"]
    polars = [sys.executable, "-c", POLARS, str(path)]
    pairs = [(cost_of(bench), cost_of(polars)) for _ in range(runs)]
    return min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow")
    parser.add_argument("--folder", type=Path, help="keep and reuse the files here")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print("| File | windrow | Polars | Ratio | windrow's peak | Polars's peak |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for weeks in (1, 10):
            stem = (arguments.folder or Path(scratch)) / f"weeks-{weeks}"
            if not stem.with_suffix(".csv").exists():
                writer = multiprocessing.Process(target=write_files, args=(stem, weeks))
                writer.start()
                writer.join()
            for path in (stem.with_suffix(".parquet"), stem.with_suffix(".csv")):
                ours, polars = compare(arguments.windrow, path, arguments.runs)
                print(
                    f"| {path.name} | {ours.ms:.0f} ms | {polars.ms:.0f} ms "
                    f"| {ours.ms / polars.ms:.2f} "
                    f"| {ours.peak_mb:.0f} MiB | {polars.peak_mb:.0f} MiB |"
                )


if __name__ == "__main__":
    main()
