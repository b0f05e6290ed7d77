"""Time `windrow query` on blocks beside Prometheus, and measure its memory on 500 million samples.

    PYTHONPATH=.ci python benches/stored_data.py path/to/windrow FOLDER

FOLDER holds what peers/workloads.py wrote, and gets 4 GB more. Needs prometheus on the PATH. windrow is timed from
start to exit, with printing the JSON. Prometheus serves the same two-hour blocks, has answered the query before, and is
timed from the request to the last byte. Exits 1 if an answer is wrong, or a figure misses its target.
"""

from __future__ import annotations

import json
import math
import resource
import shutil
import statistics
import subprocess
import sys
import time
import timeit
import urllib.parse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from servers import fetch, prometheus

sys.path.insert(0, str(Path(__file__).parent / "peers"))
from workloads import EPOCH_MS, QUERIES, SCRAPE_MS

WINDROW, FOLDER = sys.argv[1], Path(sys.argv[2])
ROUNDS = 7
GROUP_ROWS = 1_000_000
MEGABYTE = 1_000_000
MOST_HEAP = 300 * MEGABYTE


def run(*arguments: str | Path) -> bytes:
    return subprocess.run([WINDROW, *arguments], check=True, capture_output=True).stdout


def blocks_of(source: Path) -> Path:
    folder = source.with_suffix(".blocks")
    if not folder.exists():
        run("convert", source, "--format=tsdb", "-o", folder)
    return folder


def total(reply: bytes) -> float:
    return sum(float(value) for series in json.loads(reply)["data"]["result"] for _, value in series["values"])


def side_by_side(top: Callable[[], object], bottom: Callable[[], object]) -> tuple[float, float, float]:
    """The median ratio of their times, and those times in milliseconds."""
    rounds = [[1e3 * timeit.timeit(work, number=1) for work in (top, bottom)] for _ in range(ROUNDS)]
    return statistics.median_low((a / b, a, b) for a, b in rounds)


def beats_prometheus(name: str, least: float) -> bool:
    row = next(row for row in QUERIES if row.id == name)
    blocks = blocks_of(FOLDER / f"{row.dataset}.arrow")
    grid = {"start": row.start_ms // 1_000, "end": row.end_ms // 1_000, "step": row.step_ms // 1_000}
    flags = [f"--{flag}={value}" for flag, value in grid.items()]
    served = shutil.copytree(blocks, FOLDER / "served")
    try:
        # Without compaction, it keeps the blocks that we read, and takes no core from us.
        with prometheus(served, "--storage.tsdb.max-block-duration=2h") as url:
            request = f"{url}/api/v1/query_range?{urllib.parse.urlencode({'query': row.expression, **grid})}"

            def ours() -> bytes:
                return run("query", row.expression, blocks, *flags, "--format=json")

            # Prometheus 2 includes a window's left edge, which few samples lie on.
            is_right = math.isclose(total(fetch(request)), total(ours()), rel_tol=1e-4)
            ratio, their_ms, our_ms = side_by_side(lambda: fetch(request), ours)
    finally:
        shutil.rmtree(served)
    print(f"{name}: Prometheus {their_ms:.0f} ms / windrow {our_ms:.1f} ms = {ratio:.1f} (at least {least:g})", flush=True)
    return is_right and ratio >= least


def counters(name: str, series: int, scrapes: int) -> Path:
    """Parquet of `m{job, pod}`, sorted by series. Each counter rises by its pod's number modulo 7 in a second."""
    path = FOLDER / f"{name}.parquet"
    if path.exists():
        return path
    offsets = np.arange(scrapes) * SCRAPE_MS
    label_types = dict.fromkeys(("__name__", "job", "pod"), pa.dictionary(pa.int32(), pa.string()))
    schema = pa.schema({**label_types, "timestamp": pa.timestamp("ms", "UTC"), "value": pa.float64()})
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for pods in np.array_split(np.arange(series), max(1, series * scrapes // GROUP_ROWS)):
            keys = np.repeat(np.arange(len(pods), dtype=np.int32), scrapes)
            labels = [
                pa.DictionaryArray.from_arrays(keys * 0, ["m"]),
                pa.DictionaryArray.from_arrays(np.repeat(pods % 20, scrapes).astype(np.int32), [f"j{job}" for job in range(20)]),
                pa.DictionaryArray.from_arrays(keys, [f"p{pod}" for pod in pods]),
            ]
            times = (EPOCH_MS + pods[:, None] % SCRAPE_MS + offsets).ravel()
            values = (pods[:, None] % 7 * offsets / 1_000).ravel()
            writer.write_table(pa.table([*labels, times, values], schema=schema))
    return path


def selects_cheaply() -> bool:
    blocks = blocks_of(counters("many", 100_000, 720))
    flags: list[str | Path] = [blocks, f"--start={EPOCH_MS // 1_000}", f"--end={EPOCH_MS // 1_000 + 10_800}", "--step=1m", "--format=json"]
    pods = "|".join(f"p{9_973 * nth}" for nth in range(10))
    ratio, few_ms, all_ms = side_by_side(
        lambda: run("query", f'sum(rate(m{{pod=~"{pods}"}}[5m]))', *flags), lambda: run("query", "sum(rate(m[5m]))", *flags)
    )
    print(f"10 series {few_ms:.1f} ms / 100,000 series {all_ms:.0f} ms = {ratio:.1%} (under 5%)", flush=True)
    return ratio < 0.05


def fits(what: str, source: Path, series: int) -> bool:
    """Runs under a limit on all that the process allocates. Mapped files do not count, and stacks do."""
    command: list[str | Path] = [WINDROW, "query", "sum by (job) (rate(m[5m]))", source, "--step=5m", "--format=json", "--threads=2"]
    command += [f"--start={EPOCH_MS // 1_000 + 600}", f"--end={EPOCH_MS // 1_000 + 600 + 2_400 * 300}"]
    peak = 0
    started = time.perf_counter()
    with (FOLDER / "answer.json").open("wb") as out, subprocess.Popen(command, stdout=out) as process:
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (MOST_HEAP, MOST_HEAP))
        while process.poll() is None:
            fields = Path(f"/proc/{process.pid}/status").read_text().partition("VmData:")[2].split()
            peak = max(peak, int(fields[0]) * 1_024 if fields else 0)
            time.sleep(0.01)
    print(f"500 M samples in {what}: {time.perf_counter() - started:.1f} s, {peak / MEGABYTE:.0f} MB allocated (under 300)", flush=True)
    expected = 2_401 * sum(pod % 7 for pod in range(series))
    return process.returncode == 0 and math.isclose(total((FOLDER / "answer.json").read_bytes()), expected, rel_tol=1e-9)


def main() -> int:
    verdicts = [beats_prometheus("week-rate-1h", 10), beats_prometheus("fleet-sum-rate", 25), selects_cheaply()]
    large = counters("large", 10_000, 50_000)
    verdicts += [fits("sorted Parquet", large, 10_000), fits("blocks", blocks_of(large), 10_000)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
