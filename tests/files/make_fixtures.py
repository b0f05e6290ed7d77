"""Write the fixtures: one small table, as each library saves it by default.

Usage: python tests/files/make_fixtures.py

`libraries.rs` knows the samples. Every file in `fixtures/` must read as them.
"""

# pandas and pyarrow ship without types.
# mypy: disable-error-code="import-untyped"

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet

FOLDER = Path(__file__).parent / "fixtures"
TIMES = [
    datetime(2024, 1, 31, 12, tzinfo=UTC) + timedelta(milliseconds=15_250 * i)
    for i in range(3)
]
SERIES = {("api", 200): [1.5, 2.0, 4.25], ("web, eu", 500): [0.0, 0.1, -7.0]}


def long_table() -> pa.Table:
    """A row per sample, in time order, so that the series alternate."""
    return pa.Table.from_pylist(
        [
            {
                "metric": "requests",
                "job": job,
                "code": code,
                "timestamp": time,
                "value": values[i],
            }
            for i, time in enumerate(TIMES)
            for (job, code), values in SERIES.items()
        ]
    )


def list_table() -> pa.Table:
    """A row per series, with its labels in a map."""
    labels = [
        [("__name__", "requests"), ("job", job), ("code", str(code))]
        for job, code in SERIES
    ]
    return pa.table(
        {
            "labels": pa.array(labels, pa.map_(pa.string(), pa.string())),
            "timestamps": [TIMES] * len(SERIES),
            "values": list(SERIES.values()),
        }
    )


def replaced(table: pa.Table, **columns: Any) -> pa.Table:
    for name, column in columns.items():
        table = table.set_column(table.column_names.index(name), name, column)
    return table


def with_pyarrow(table: pa.Table) -> None:
    pyarrow.parquet.write_table(table, FOLDER / "pyarrow.parquet")
    pyarrow.feather.write_feather(table, FOLDER / "pyarrow.feather")
    pyarrow.csv.write_csv(table, FOLDER / "pyarrow.csv")
    pyarrow.parquet.write_table(list_table(), FOLDER / "pyarrow-lists.parquet")
    other_types = replaced(
        table,
        metric=table["metric"].dictionary_encode(),
        job=table["job"].cast(pa.large_string()),
        code=table["code"].cast(pa.float32()),
        timestamp=table["timestamp"].cast(pa.timestamp("ns", "Asia/Kolkata")),
        value=pa.array([Decimal(str(value)) for value in table["value"].to_pylist()]),
    )
    for name, content, compression in [
        ("pyarrow.arrows", table, None),
        ("pyarrow-types-zstd.arrows", other_types, "zstd"),
    ]:
        options = pa.ipc.IpcWriteOptions(compression=compression)
        with pa.ipc.new_stream(FOLDER / name, content.schema, options=options) as out:
            out.write_table(content, max_chunksize=4)


def with_polars(table: pa.Table) -> None:
    frame = pl.DataFrame(table)
    frame.write_parquet(FOLDER / "polars.parquet")
    frame.write_ipc(FOLDER / "polars.arrow")
    frame.write_ipc_stream(FOLDER / "polars.arrows")
    frame.write_csv(FOLDER / "polars.csv")
    frame.write_parquet(FOLDER / "polars-partitioned", partition_by="code")
    grouped = frame.group_by("metric", "job", "code", maintain_order=True).all()
    grouped.write_ipc(FOLDER / "polars-lists.arrow")
    labels = pl.struct("job", "code").alias("labels")
    nested = frame.select("metric", labels, "timestamp", "value")
    nested.write_parquet(FOLDER / "polars-struct.parquet")


def with_duckdb(table: pa.Table) -> None:
    connection = duckdb.connect()
    connection.register("samples", table)
    connection.execute("SET TimeZone = 'Europe/Berlin'")
    for name, options in [
        ("duckdb.parquet", ""),
        ("duckdb.csv", ""),
        ("duckdb.csv.gz", ""),
        ("duckdb-partitioned", "(FORMAT parquet, PARTITION_BY job, OVERWRITE)"),
    ]:
        connection.execute(f"COPY samples TO '{FOLDER / name}' {options}")


def with_pandas(table: pa.Table) -> None:
    frame: pd.DataFrame = table.to_pandas()
    frame.to_parquet(FOLDER / "pandas.parquet")
    frame.to_feather(FOLDER / "pandas.feather")
    frame.to_csv(FOLDER / "pandas.csv")
    frame.iloc[[3, 0, 5, 1, 4, 2]].to_parquet(FOLDER / "pandas-shuffled.parquet")
    wide = pd.DataFrame(
        {
            f'requests{{job="{job}", code="{code}"}}': values
            for (job, code), values in SERIES.items()
        },
        index=pd.DatetimeIndex(TIMES),
    )
    wide.to_csv(FOLDER / "pandas-wide.csv")
    wide.to_parquet(FOLDER / "pandas-wide.parquet")


def with_checksums() -> None:
    """For `tables.rs`, which damages it. Each number is stored once, as it is."""
    table = pa.table({"timestamp": [1_706_702_400_000, 1_706_702_415_000], "value": [1.5, 2.5]})
    plain: dict[str, Any] = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pyarrow.parquet.write_table(table, FOLDER.with_name("checksums.parquet"), write_page_checksum=True, **plain)


if __name__ == "__main__":
    with_checksums()
    for write in (with_pyarrow, with_polars, with_duckdb, with_pandas):
        write(long_table())
