"""One rollup of one series in two arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from ._arguments import Dialect, Duration, Options, Time, duration_text, times
from ._errors import InputError, warn

if TYPE_CHECKING:
    import numpy
    from numpy.typing import ArrayLike, NDArray


class Points(NamedTuple):
    """The result of `rollup`. Each array has an item for every time from the start to the end."""

    timestamps: NDArray[numpy.datetime64]
    """The times, in UTC."""
    values: NDArray[numpy.float64]
    """The values, with NaN where there is no point."""
    present: NDArray[numpy.bool_]
    """Whether there is a point, which tells a missing one from one whose value is NaN."""


class Call(NamedTuple):
    function: str
    window: str
    arguments: list[float | str]
    dialect: str
    unit: str
    options: Options


def rollup(
    function: str,
    timestamps: ArrayLike,
    values: ArrayLike,
    *,
    window: Duration = "",
    start: Time | None = None,
    end: Time | None = None,
    step: Duration | None = None,
    args: Sequence[float | str] = (),
    dialect: Dialect = "promql",
) -> Points:
    """Compute one rollup, such as `rate`, of the series whose samples are `timestamps` and `values`.

    The samples may be in any order. Sorted, contiguous arrays of 64 bits are read in place.

    Args:
        function: Any rollup of the dialect. PromQL's bare selector is `instant_selector`.
        timestamps: `datetime64` in UTC, or integers that count Unix milliseconds. A `NaT` is no sample.
        values: Numbers. A masked or null one is no sample. NaN is one, except in pandas, where it means missing.
        window: What a query has in brackets. A text may go on, as in `5m offset 1h`.
        start: The first time. The default is the first sample's.
        end: The last time, included. The default is the last sample's.
        step: The distance between times. The default is a round step that gives about 250 points.
        args: The function's other arguments, such as a quantile.
        dialect: Whose rules apply.

    Raises:
        WindrowError: One of its subclasses, if an argument is wrong, or in PromQL two values have the same time.
    """
    import numpy

    ticks, floats, unit = samples(timestamps, values)
    if unit == "ms" and len(ticks) > 0 and (10**9 <= ticks[0] < 10**10 or ticks[0] >= 10**14):
        warn([("warning", f"the timestamps count milliseconds, and start at {ticks[0].astype('datetime64[ms]')}")])
    call = Call(function, duration_text("window", window), list(args), dialect, unit, times(start, end, step))
    start_ms, step_ms, points, present = _native.rollup(ticks, floats, call)
    grid = (start_ms + step_ms * numpy.arange(len(present), dtype=numpy.int64)).view("datetime64[ms]")
    return Points(grid, numpy.frombuffer(points, numpy.float64), numpy.frombuffer(present, numpy.bool_))


def samples(timestamps: ArrayLike, values: ArrayLike) -> tuple[NDArray[numpy.int64], NDArray[numpy.float64], str]:
    """Both arrays without their missing samples, and what the timestamps count."""
    import numpy

    # A column of pandas that has a zone would become an array of objects.
    has_zone = getattr(getattr(timestamps, "dtype", None), "tz", None) is not None
    ticks = numpy.asarray(timestamps, dtype="datetime64[ns]" if has_zone else None)
    floats = numpy.asarray(values, dtype=numpy.float64)
    if ticks.ndim != 1 or ticks.shape != floats.shape:
        raise InputError(f"the arrays must be flat and equally long, but have the shapes {ticks.shape}, {floats.shape}")
    missing = nulls(timestamps) | nulls(values)
    unit = "ms"
    if ticks.dtype.kind == "M":
        own_unit = numpy.datetime_data(ticks.dtype)[0]
        unit = own_unit if own_unit in ("us", "ns") else "ms"
        missing = missing | numpy.isnat(ticks)
        ticks = ticks.astype(f"datetime64[{unit}]", copy=False).view(numpy.int64)
    elif ticks.dtype.kind not in "iu" and ticks.size > 0:
        raise TypeError(f"timestamps must be datetime64, or integers that count milliseconds, not {ticks.dtype}")
    if missing.any():
        ticks, floats = ticks[~missing], floats[~missing]
    return numpy.require(ticks, numpy.int64, ["C", "A"]), numpy.require(floats, numpy.float64, ["C", "A"]), unit


def nulls(array: Any) -> Any:
    """Which items Polars, pyarrow, pandas or a mask calls missing. A plain array of numpy forgets that."""
    import numpy

    is_null = getattr(array, "is_null", None) or getattr(array, "isna", None)
    return numpy.asarray(is_null(), dtype=bool) if is_null else numpy.ma.getmask(array)
