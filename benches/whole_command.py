"""Time `windrow query` from start to exit, against Polars reading the same file and answering.

    python3 benches/whole_command.py path/to/windrow FOLDER

FOLDER holds what peers/workloads.py wrote. Polars is not charged for starting Python, nor for
sorting and indexing its frame. Exits 1 if windrow is slower.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import polars as pl

PEERS = Path(__file__).parent / "peers/peers.py"
QUERY = ["sum by (op) (rate(m[1h]))", "--start=1700000400", "--end=1700605200", "--step=10m", "--format=json"]


def median_ms(work: Callable[[], object]) -> float:
    return 1e3 * statistics.median(timeit.repeat(work, number=1, repeat=15))


def main() -> int:
    windrow, week = sys.argv[1], Path(sys.argv[2], "week.arrow")
    ours = median_ms(lambda: subprocess.check_output([windrow, "query", *QUERY, week]))
    reading = median_ms(lambda: pl.read_ipc(week))
    peer = [sys.executable, str(PEERS), sys.argv[2], "--json", "--only", "polars", "week-rate-1h"]
    answering = json.loads(subprocess.check_output(peer, stderr=subprocess.DEVNULL))[0]["ms"]
    print(f"windrow {ours:.1f} ms; Polars {reading:.1f} ms to read and {answering:.1f} ms to answer")
    return 0 if ours < reading + answering else 1


if __name__ == "__main__":
    sys.exit(main())
