"""Whole queries, and datasets to ask them of."""

from collections.abc import Sequence
from datetime import datetime
from typing import Unpack

from . import _native
from ._arguments import (
    EPOCH,
    MILLISECOND,
    Dialect,
    Duration,
    EvaluationOptions,
    QueryOptions,
    ReadOptions,
    Time,
    flattened,
    times,
)
from ._data import Data, paths_or_table
from ._errors import warn
from ._result import Result


class Dataset:
    """Series in memory, which `load` gives. Several threads may query it at once."""

    def __init__(self, dataset: _native.Dataset) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        """The number of series."""
        return self._dataset.series

    @property
    def samples(self) -> int:
        """The number of samples."""
        return self._dataset.samples

    @property
    def span(self) -> tuple[datetime, datetime] | None:
        """The times of the first and the last sample."""
        span_ms = self._dataset.span_ms
        return span_ms and (EPOCH + span_ms[0] * MILLISECOND, EPOCH + span_ms[1] * MILLISECOND)

    def query(
        self,
        expression: str,
        *,
        start: Time | None = None,
        end: Time | None = None,
        step: Duration | None = None,
        time: Time | None = None,
        dialect: Dialect = "promql",
        per_point: bool = False,
        **options: Unpack[EvaluationOptions],
    ) -> Result:
        """Evaluate `expression` on these series. The arguments are those of the function `query`."""
        settings = [*times(start, end, step, time), ("per_point", per_point)]
        settings += flattened(options, EvaluationOptions.__optional_keys__)
        response, diagnostics = self._dataset.query(expression, dialect, settings)
        warn(diagnostics)
        return Result(response, diagnostics)

    def __repr__(self) -> str:
        return f"<Dataset: {len(self)} series, {self.samples} samples>"


def query(
    expression: str,
    data: Data | Dataset,
    *,
    start: Time | None = None,
    end: Time | None = None,
    step: Duration | None = None,
    time: Time | None = None,
    dialect: Dialect = "promql",
    per_point: bool = False,
    **options: Unpack[QueryOptions],
) -> Result:
    """Evaluate `expression` on `data`, at every `step` from `start` to `end`, or at one `time`.

    Args:
        expression: The query, such as `sum by (job) (rate(requests_total[5m]))`.
        data: A file, a folder, a Prometheus data directory, a URL that ends in `/api/v1/read` or `/api/v1/export`,
            a list of those, a table that speaks Arrow, or a `Dataset`. Of paths, only what the query needs is read.
            A table's samples are not copied if they are sorted by series and time.
        start: The first time. The default is the data's first.
        end: The last time, included. The default is the data's last, and for a server now.
        step: The distance between times. The default is a round step that gives about 250 points.
        time: The time of an instant query, in place of those three.
        dialect: Whose rules apply.
        per_point: Evaluate each point as its own instant query, as rules are.
        **options: See `ReadOptions` and `EvaluationOptions`.

    Raises:
        WindrowError: One of its subclasses, by what went wrong.
    """
    settings = [*times(start, end, step, time), ("per_point", per_point)]
    if isinstance(data, Dataset):
        settings += flattened(options, EvaluationOptions.__optional_keys__)
        response, diagnostics = data._dataset.query(expression, dialect, settings)
    else:
        settings += flattened(options, QueryOptions.__optional_keys__)
        response, diagnostics = _native.query(paths_or_table(data), expression, dialect, settings)
    warn(diagnostics)
    return Result(response, diagnostics)


def load(
    data: Data,
    *,
    match: str | Sequence[str] = (),
    start: Time | None = None,
    end: Time | None = None,
    **options: Unpack[ReadOptions],
) -> Dataset:
    """Read `data` into memory, to ask many queries of it.

    Args:
        data: As for `query`. Files may change afterwards. A table's memory is shared, so it must not be written to.
        match: Keep only the series that pass this selector, or one of these, such as `{job="api"}`.
        start: Keep no earlier samples. A server needs it.
        end: Keep no later samples.
        **options: See `ReadOptions`.

    Raises:
        WindrowError: One of its subclasses, by what went wrong.
    """
    settings = times(start, end) + flattened(options, ReadOptions.__optional_keys__)
    selectors = [match] if isinstance(match, str) else list(match)
    dataset, diagnostics = _native.load(paths_or_table(data), selectors, settings)
    warn(diagnostics)
    return Dataset(dataset)
