"""Hold `windrow backfill` against its targets.

    PYTHONPATH=.ci python3 benches/backfill.py path/to/windrow FOLDER

It keeps its data in FOLDER, about 1.5 GB, and needs prometheus, promtool and GNU time on the PATH.
Exits 1 if a target is missed.
"""

from __future__ import annotations

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from servers import prometheus

START = 1_700_006_400
DAY = 86_400
SCRAPE = 15
COUNTERS, GAUGES = 600, 400

# None reads another, which promtool could not do.
EXPRESSIONS = [
    *(f"sum by (job) (rate(requests_total[{window}]))" for window in ("1m", "5m", "30m", "1h", "6h", "1d")),
    "sum by (instance) (rate(requests_total[5m]))",
    "sum by (job, code) (increase(requests_total[1h]))",
    'sum by (job) (rate(requests_total{code="500"}[5m])) / sum by (job) (rate(requests_total[5m]))',
    'rate(requests_total{code="500"}[5m])',
    "max by (job) (irate(requests_total[1m]))",
    "sum by (job) (resets(requests_total[1h]))",
    "sum by (job) (increase(requests_total[30d]))",
    "avg by (job) (memory_bytes)",
    "count by (job) (memory_bytes > 5e8)",
    "max by (job) (max_over_time(memory_bytes[1h]))",
    "avg by (instance) (avg_over_time(memory_bytes[10m]))",
    "max by (job) (stddev_over_time(memory_bytes[30m]))",
    "max by (job) (quantile_over_time(0.99, memory_bytes[10m]))",
    "topk(5, deriv(memory_bytes[15m]))",
]


def series(days: int) -> Iterator[pa.Table]:
    for number in range(COUNTERS + GAUGES):
        random, count = np.random.default_rng(number), days * DAY // SCRAPE
        times = (START + SCRAPE * np.arange(count)) * 1_000 + number * 13 + random.integers(0, 5, count)
        if number < COUNTERS:
            name, kind = "requests_total", ("code", ("200", "404", "500")[number % 3])
            values = random.poisson(20, count).cumsum() % 50_000
        else:
            name, kind = "memory_bytes", ("area", ("heap", "stack")[number % 2])
            values = 4_096 * (120_000 + random.integers(-200, 201, count).cumsum())
        host = number // 3 if number < COUNTERS else (number - COUNTERS) // 2
        labels = {"__name__": name, "job": f"job{host % 10}", "instance": f"host{host}", "code": "", "area": ""}
        keys = pa.array(np.zeros(count, np.int32))
        columns = {
            label: pa.DictionaryArray.from_arrays(keys, [text]) for label, text in (labels | dict([kind])).items()
        }
        yield pa.table(columns | {"timestamp": pa.array(times, pa.timestamp("ms")), "value": values.astype(float)})


def parquet(folder: Path, days: int) -> Path:
    """Sorted by series, so that no row group can be skipped for its times."""
    path = folder / f"{days}d.parquet"
    if not path.exists():
        tables = series(days)
        first, partial = next(tables), path.with_suffix(".partial")
        with pq.ParquetWriter(partial, first.schema, compression="zstd") as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
        partial.rename(path)
    return path


def blocks(folder: Path) -> Path:
    path = folder / "blocks"
    if not path.exists():
        text = folder / "1d.om"
        with text.open("w") as out:
            for table in series(1):
                first = table.slice(0, 1).drop_columns(["timestamp", "value"]).to_pylist()[0]
                name, labels = first.pop("__name__"), ",".join(f'{k}="{v}"' for k, v in first.items() if v)
                samples = zip(table["timestamp"].cast(pa.int64()).to_pylist(), table["value"].to_pylist())
                # The half keeps promtool from rounding a time down to the millisecond before.
                out.writelines(f"{name}{{{labels}}} {value} {(ms + 0.5) / 1e3:.4f}\n" for ms, value in samples)
            out.write("# EOF\n")
        subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "-q", text, path], check=True)
        text.unlink()
    return path


def measure(command: list[str], output: Path) -> tuple[float, float]:
    """The seconds that it takes, and the most megabytes that it has resident."""
    shutil.rmtree(output, ignore_errors=True)
    # Our own child would start with this process's memory on its account.
    report, started = output.with_suffix(".time"), time.perf_counter()
    subprocess.run(["time", "--format=%M", f"--output={report}", *command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started, int(report.read_text()) * 1_024 / 1e6


def main() -> int:
    windrow, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    rules, output = folder / "rules.yaml", folder / "output"
    entries = [{"record": f"rule:{number}", "expr": expr} for number, expr in enumerate(EXPRESSIONS)]
    rules.write_text(json.dumps({"groups": [{"name": "bench", "interval": "1m", "rules": entries}]}))

    def ours(source: Path, days: int, *flags: str) -> tuple[float, float]:
        span = [f"--start={START}", f"--end={START + days * DAY - 1}"]
        command = [windrow, "backfill", f"--rules={rules}", *span, f"--output={output}", *flags]
        return measure([*command, str(source)], output)

    with prometheus(blocks(folder)) as url:
        flags = [f"--url={url}", f"--start={START}", f"--end={START + DAY - 1}", f"--output-dir={output}"]
        theirs, _ = measure(["promtool", "tsdb", "create-blocks-from", "rules", "-q", *flags, str(rules)], output)
    in_blocks = statistics.median(ours(blocks(folder), 1, "--format=tsdb")[0] for _ in range(5))
    print(f"1 day, blocks to blocks: {in_blocks:.2f} s, promtool {theirs:.1f} s, {theirs / in_blocks:.0f} times")
    day = statistics.median(ours(parquet(folder, 1), 1)[0] for _ in range(5))
    print(f"1 day, Parquet: {day:.2f} s, promtool {theirs:.1f} s, {theirs / day:.0f} times (at least 50)", flush=True)
    # This comes last, since the disk is busy with its files for a while.
    seconds, resident = ours(parquet(folder, 30), 30, "--memory=512MB")
    print(f"30 days: {seconds:.1f} s, {resident:.0f} MB resident (under 1000)")
    return 0 if resident < 1_000 and theirs >= 50 * day else 1


if __name__ == "__main__":
    sys.exit(main())
