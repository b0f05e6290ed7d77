"""Check that pyarrow, Polars, DuckDB and pandas read what windrow writes, and that it reads their copies.

Usage: python tests/files/check_readers.py target/debug/windrow
"""

# pandas and pyarrow ship without types.
# mypy: disable-error-code="import-untyped"

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet

Sample = tuple[str, int, float]

START_MS = 1_706_702_400_000
TIMES_MS = [START_MS + 500 * i for i in range(3)]
SERIES = {
    "api": [1.0, 2.0, 3.0],
    'a "b", ü\nc': [0.1, -1e300, float("inf")],
}


def from_duckdb(query: str) -> pa.Table:
    return pa.table(duckdb.sql(query))


def arrow_in_duckdb(path: Path) -> pa.Table:
    """DuckDB reads Arrow files only through pyarrow or an extension."""
    return pa.table(duckdb.from_arrow(pyarrow.feather.read_table(path)))


READERS: dict[tuple[str, str], Callable[[Path], pa.Table]] = {
    ("pyarrow", "arrow"): pyarrow.feather.read_table,
    ("pyarrow", "parquet"): pyarrow.parquet.read_table,
    ("pyarrow", "csv"): pyarrow.csv.read_csv,
    ("Polars", "arrow"): lambda path: pl.read_ipc(path).to_arrow(),
    ("Polars", "parquet"): lambda path: pl.read_parquet(path).to_arrow(),
    ("Polars", "csv"): lambda path: pl.read_csv(path, try_parse_dates=True).to_arrow(),
    ("DuckDB", "arrow"): arrow_in_duckdb,
    ("DuckDB", "parquet"): lambda path: from_duckdb(f"FROM '{path}'"),
    ("DuckDB", "csv"): lambda path: from_duckdb(f"FROM '{path}'"),
    ("pandas", "arrow"): lambda path: pa.table(pd.read_feather(path)),
    ("pandas", "parquet"): lambda path: pa.table(pd.read_parquet(path)),
    ("pandas", "csv"): lambda path: pa.table(
        pd.read_csv(path, parse_dates=["timestamp"])
    ),
}


def samples_of(table: pa.Table) -> list[Sample]:
    times = table["timestamp"].cast(pa.timestamp("ms", "UTC")).cast(pa.int64())
    columns = (table["job"], times, table["value"])
    return sorted(zip(*(column.to_pylist() for column in columns), strict=True))


def copy_with_duckdb(source: Path, target: Path) -> None:
    duckdb.sql(f"COPY (FROM '{source}') TO '{target}' (FORMAT parquet)")


COPIERS: dict[str, Callable[[Path, Path], None]] = {
    "pyarrow": lambda source, target: pyarrow.feather.write_feather(
        pa.Table.from_pylist(pyarrow.parquet.read_table(source).to_pylist()), target
    ),
    "Polars": lambda source, target: pl.read_parquet(source).write_ipc(target),
    "DuckDB": copy_with_duckdb,
    "pandas": lambda source, target: pd.read_parquet(source).to_parquet(target),
}


def check_histograms(windrow: str, folder: Path) -> int:
    """Each library gives the struct column types of its own. Returns how many copies differ."""
    histogram = {"schema": 1, "count": 3, "sum": 4.5, "reset_hint": "gauge"}
    histogram |= {"positive_spans": [[-2, 2]], "positive_counts": [1, 2]}
    line = {"metric": {"__name__": "h"}, "values": [histogram, 1.5, histogram]}
    line |= {"timestamps": TIMES_MS, "start_timestamps": [START_MS - 1, 0, 0]}
    lines, source, copy = (folder / name for name in ("h.jsonl", "h.parquet", "copy"))
    lines.write_text(json.dumps(line))
    query = [windrow, "query", "h[1m]", "--start-timestamps", f"--time={START_MS // 1000 + 9}"]
    subprocess.run([*query, lines, "-o", source], check=True)
    expected = subprocess.check_output([*query, lines, "--format=jsonl"])
    failures = 0
    for library, write in COPIERS.items():
        write(source, copy)
        found = subprocess.check_output([*query, copy, "--format=jsonl"])
        failures += found != expected
        print(f"{library:8} histograms", "ok" if found == expected else found)
    return failures


def main(windrow: str) -> int:
    lines = "\n".join(
        json.dumps(
            {
                "metric": {"__name__": "m", "job": job},
                "timestamps": TIMES_MS,
                "values": [str(value) for value in values],
            }
        )
        for job, values in SERIES.items()
    )
    expected = sorted(
        (job, time, value)
        for job, values in SERIES.items()
        for time, value in zip(TIMES_MS, values, strict=True)
    )
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for (library, extension), read in READERS.items():
            path = Path(folder, f"result.{extension}")
            command = [windrow, "query", "m", "-", "--step", "500ms", "-o", str(path)]
            subprocess.run(command, input=lines, text=True, check=True)
            found = samples_of(read(path))
            failures += found != expected
            print(f"{library:8} {extension:8}", "ok" if found == expected else found)
        failures += check_histograms(windrow, Path(folder))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
