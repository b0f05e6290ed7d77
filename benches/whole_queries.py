"""Time the dashboard queries of peers/speedup.py beside a running VictoriaMetrics.

    PYTHONPATH=.ci python3 benches/whole_queries.py path/to/windrow FOLDER

FOLDER holds the `cluster.arrow` that speedup.py wrote, and victoria-metrics must be on the PATH. The server is
timed from the request to the last byte of its reply. windrow is timed twice: as a whole command, which reads
the file and prints the same JSON, and on samples in memory. Both evaluate MetricsQL, so that the answers can
be compared. Exits 1 if they differ.
"""

from __future__ import annotations

import json
import math
import statistics
import subprocess
import sys
import tempfile
import timeit
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from servers import fetch, victoria_metrics

sys.path.insert(0, str(Path(__file__).parent / "peers"))
from speedup import ROWS, Row
from workloads import EPOCH_MS

RUNS = 5
SERIES_PER_REQUEST = 1_000


def import_lines(path: Path) -> Iterator[str]:
    table = pa.ipc.open_file(path).read_all().combine_chunks()
    times, values = table["timestamp"].cast(pa.int64()).to_numpy(), table["value"].to_numpy()
    labels = table.drop_columns(["timestamp", "value"])
    codes = (column.chunk(0).indices.fill_null(-1).to_numpy() for column in labels.columns)
    starts = np.flatnonzero(np.logical_or.reduce([np.diff(code, prepend=-2) != 0 for code in codes]))
    for start, end, row in zip(starts, [*starts[1:], len(times)], labels.take(starts).to_pylist(), strict=True):
        metric = {name: value for name, value in row.items() if value is not None}
        yield json.dumps({"metric": metric, "timestamps": times[start:end].tolist(), "values": values[start:end].tolist()})


def load(url: str, path: Path) -> None:
    lines = list(import_lines(path))
    for first in range(0, len(lines), SERIES_PER_REQUEST):
        fetch(f"{url}/api/v1/import", "\n".join(lines[first : first + SERIES_PER_REQUEST]).encode())
    fetch(f"{url}/internal/force_flush")


def median_ms(work: Callable[[], object]) -> float:
    return 1e3 * statistics.median(timeit.repeat(work, number=1, repeat=RUNS))


def checksum(reply: bytes) -> tuple[int, float]:
    values = [float(value) for series in json.loads(reply)["data"]["result"] for _, value in series["values"]]
    return len(values), math.fsum(values)


def compare(windrow: str, path: Path, url: str, row: Row) -> bool:
    query = row.query
    grid = {"start": EPOCH_MS // 1000, "end": (EPOCH_MS + row.span_ms) // 1000, "step": row.step_ms // 1000}
    request = f"{url}/api/v1/query_range?{urllib.parse.urlencode({'query': query, **grid})}"
    flags = ["--dialect=metricsql", "--format=json", *(f"--{key}={value}" for key, value in grid.items())]
    flags += [query, str(path)]

    def theirs() -> bytes:
        return fetch(request)

    def ours() -> bytes:
        return subprocess.check_output([windrow, "query", *flags], stderr=subprocess.DEVNULL)

    (their_points, their_sum), (our_points, our_sum) = checksum(theirs()), checksum(ours())
    # The server keeps about twelve digits of a sample.
    agrees = their_points == our_points and math.isclose(their_sum, our_sum, rel_tol=1e-6)
    in_memory = json.loads(subprocess.check_output([windrow, "bench", f"--runs={RUNS}", *flags]))["median_ms"]
    verdict = "" if agrees else f"  DIFFERS: {our_points} points, sum {our_sum}; want {their_points}, {their_sum}"
    print(
        f"{row.name:21} in memory {in_memory:6.1f} ms  whole command {median_ms(ours):5.0f} ms  "
        f"VictoriaMetrics {median_ms(theirs):5.0f} ms{verdict}",
        flush=True,
    )
    return agrees


def main() -> int:
    windrow, path = sys.argv[1], Path(sys.argv[2], "cluster.arrow")
    with tempfile.TemporaryDirectory() as folder, victoria_metrics(Path(folder, "data")) as url:
        load(url, path)
        verdicts = [compare(windrow, path, url, row) for row in ROWS if row.dataset == "cluster"]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
