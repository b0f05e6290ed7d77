"""Paths and tables, and their forms for the native module."""

import os
import sys
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias


class ArrowStream(Protocol):
    """A table of pyarrow, Polars, pandas or DuckDB, or anything else that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]
Data: TypeAlias = Paths | ArrowStream
"""A file, a folder, a Prometheus data directory, a URL, several of those, or a table."""


def paths(data: object) -> list[Path]:
    items: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    for item in items or [None]:
        if not isinstance(item, str | os.PathLike):
            raise TypeError(f"expected a path or a URL, not {type(item).__name__}")
    return [os.path.expanduser(item) for item in items]


def paths_or_table(data: object) -> object:
    """A list of paths; or the capsule of an Arrow stream, with the categories of the columns that need them."""
    polars = sys.modules.get("polars")
    if polars and isinstance(data, polars.DataFrame):
        return polars_table(polars, data)
    if hasattr(data, "__arrow_c_stream__"):
        return data.__arrow_c_stream__(), []
    if isinstance(data, str | os.PathLike | list | tuple):
        return paths(data)
    hint = "; call its collect() first" if hasattr(data, "collect") else ""
    raise TypeError(f"expected a path, a URL or a table with __arrow_c_stream__, not {type(data).__name__}{hint}")


def polars_table(polars: Any, frame: Any) -> object:
    columns = frame.get_columns()
    coded = []
    for index, column in enumerate(columns):
        if column.dtype == polars.Null:
            # Polars exports this type with a buffer that Arrow forbids.
            columns[index] = column.cast(polars.String)
        elif column.dtype == polars.Categorical and hasattr(column.dtype, "categories"):
            # Its own export numbers the categories anew, which takes ten times as long as most queries.
            columns[index] = column.to_physical().cast(polars.UInt32)
            coded.append((index, column.dtype.categories.to_series().rechunk().to_frame().__arrow_c_stream__()))
    return polars.DataFrame(columns).__arrow_c_stream__(), coded
