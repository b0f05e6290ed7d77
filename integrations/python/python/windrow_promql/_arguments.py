"""The types of arguments, and their forms for the native module."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, TypeAlias, TypedDict
from zoneinfo import ZoneInfo

from ._errors import QueryError

Dialect: TypeAlias = Literal["promql", "metricsql"]
Time: TypeAlias = str | datetime | date | timedelta | float
"""RFC 3339, a date, `now-6h`, Unix seconds, a datetime (UTC unless it has a zone), or a timedelta of either sign for that long ago."""
Duration: TypeAlias = str | timedelta | float
"""A text such as `1h30m`, a timedelta, or seconds."""

Value: TypeAlias = bool | int | float | str
Options: TypeAlias = list[tuple[str, Value]]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


class ReadOptions(TypedDict, total=False):
    """How to read the data. Each option does what the command's flag of that name does."""

    time_column: str
    """The column of times."""
    value_column: str
    """The column of values. Other numeric columns are then labels."""
    name_column: str
    """The column of metric names."""
    label_columns: Sequence[str]
    """Columns that are labels, whatever their names and types suggest."""
    ignore_columns: Sequence[str]
    """Columns to leave out."""
    time_unit: Literal["s", "ms", "us", "ns"]
    """What times that are numbers count. By default their magnitude tells."""
    time_zone: str | ZoneInfo
    """The zone of the data's times that name none, such as `Europe/Berlin`. The default is UTC."""
    date_order: Literal["dmy", "mdy"]
    """How to read a date such as 01/02/2024."""
    decimal_mark: Literal["point", "comma"]
    """How to read a number such as 1,234."""
    keep_nan: bool
    """Read the NaNs of promtool's dumps as values, not as staleness markers."""
    input_memory: int
    """The most bytes that samples from files may take."""
    replica_labels: Sequence[str]
    """External labels to leave out of blocks and servers, so that replicas merge."""
    headers: Mapping[str, str]
    """Headers for the requests to a URL that is read, such as `Authorization`."""


class EvaluationOptions(TypedDict, total=False):
    """How to evaluate. Each option does what the command's flag of that name does."""

    lookback: Duration
    """How old a sample PromQL's instant selectors accept. The default is 5m."""
    subquery_step: Duration
    """The step of a PromQL subquery that names none. The default is 1m."""
    duplicates: Literal["first", "last", "max"]
    """Which of two values at one time PromQL keeps. By default they are refused."""
    start_timestamps: bool
    """Use the samples' start times."""
    memory: int
    """The most bytes that results may take at one time. The default is 8 GiB."""


class QueryOptions(ReadOptions, EvaluationOptions, total=False):
    """How to read and how to evaluate."""


def plain(value: object) -> object:
    """A scalar of numpy as Python's own. At microseconds, its times and durations become datetime's."""
    dtype = getattr(value, "dtype", None)
    if dtype is None:
        return value
    scalar: Any = value
    return (scalar.astype(f"{dtype.kind}8[us]") if dtype.kind in "Mm" else scalar).item()


def time_text(name: str, time: object) -> str:
    """A time in whole milliseconds, as the library reads it. It is rounded so that a sample at it is not lost."""
    time = plain(time)
    if isinstance(time, str):
        return time
    if isinstance(time, timedelta):
        return f"now-{abs(time) // MILLISECOND}ms"
    if isinstance(time, datetime):
        aware = time.replace(tzinfo=UTC) if time.tzinfo is None else time
        # The times of pandas have nanoseconds, and its NaT has no number at all.
        ms = seconds(name, (aware - EPOCH) // MILLISECOND)
        is_whole = not (aware - EPOCH) % MILLISECOND
    elif isinstance(time, date):
        return time.isoformat()
    else:
        exact = seconds(name, time) * 1000
        ms = Decimal(math.floor(exact))
        is_whole = ms == exact
    return f"{Decimal(int(ms) + (not is_whole and name != 'start')).scaleb(-3):f}"


def duration_text(name: str, duration: object) -> str:
    """A duration as the library reads it, which refuses any part of a millisecond."""
    duration = plain(duration)
    if isinstance(duration, str):
        return duration
    if isinstance(duration, timedelta):
        return f"{Decimal(duration // timedelta(microseconds=1)).scaleb(-6).normalize():f}"
    return f"{seconds(name, duration):f}"


def seconds(name: str, number: object) -> Decimal:
    if isinstance(number, bool) or not isinstance(number, Real):
        raise TypeError(f"{name} cannot be a {type(number).__name__}")
    if not math.isfinite(number):
        raise QueryError(f"{name} cannot be {number}")
    # The shortest digits, since the float 0.3 is a little less than 300 ms.
    return Decimal(repr(float(number)))


def times(start: Time | None, end: Time | None, step: Duration | None = None, time: Time | None = None) -> Options:
    given = [("start", "start", start), ("end", "end", end), ("instant", "time", time)]
    options: Options = [(option, time_text(name, value)) for option, name, value in given if value is not None]
    return options if step is None else [*options, ("step", duration_text("step", step))]


def flattened(options: Mapping[str, Any], known: Iterable[str]) -> Options:
    """The options that are set, with a pair for each item of a list."""
    if unknown := sorted(options.keys() - set(known)):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    pairs: Options = []
    for name, value in options.items():
        if value is None:
            continue
        if name in ("lookback", "subquery_step"):
            pairs.append((name, duration_text(name, value)))
        elif name == "time_zone":
            pairs.append((name, str(value)))
        elif name == "headers":
            pairs += [(name, f"{header}: {text}") for header, text in value.items()]
        elif name in ("label_columns", "ignore_columns", "replica_labels") and not isinstance(value, str):
            pairs += [(name, item) for item in value]
        else:
            pairs.append((name, value))
    return pairs
